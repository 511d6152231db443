"""For one thread and for a while: the global generators are a `Dice`'s, and printing is dropped."""

import random
import secrets
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from hierrl.errors import InputError
from hierrl.usercode.generators import Dice, Legacy, Modern, Python
from hierrl.usercode.loading import one_at_a_time

_thread = threading.local()


def _rerouted(original: Any, ours: Callable[..., Any]) -> Callable[..., Any]:
    def function(*arguments: Any, **keys: Any) -> Any:
        dice = getattr(_thread, "dice", None)
        return original(*arguments, **keys) if dice is None else ours(dice, *arguments, **keys)

    return function


def _rerouted_class(original: type, ours: Callable[..., Any]) -> type:
    make = _rerouted(original, lambda dice, seed=None, x=None: ours(dice, seed))

    class StandsIn(type):
        def __call__(cls, *arguments: Any, **keys: Any) -> Any:
            return (make if cls is stand_in else super().__call__)(*arguments, **keys)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, original) if cls is stand_in else cls in type(value).__mro__

    stand_in = StandsIn(original.__name__, (original,), {})
    return stand_in


def _method(generator: str, name: str) -> Callable[..., Any]:
    return lambda dice, *values, **keys: getattr(getattr(dice, generator), name)(*values, **keys)


def _system_entropy(dice: Dice, bits: int) -> int:
    """numpy asks for this when it makes a bit generator without a seed."""
    dice.system_entropy.add(entropy := secrets.randbits(bits))
    return entropy


def _default_rng(dice: Dice, seed: Any = None) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    entropy = getattr(getattr(seed, "seed_seq", seed), "entropy", None)
    if isinstance(entropy, int) and entropy in dice.system_entropy:  # no seed of the user's
        seed = None
    return dice.modern if seed is None else Modern(dice, seed)


def _patches() -> list[tuple[Any, str, Any]]:
    bits: Any = np.random.bit_generator
    patches = [
        (bits, "randbits", _rerouted(bits.randbits, _system_entropy)),
        (np.random, "default_rng", _rerouted(np.random.default_rng, _default_rng)),
        (np.random, "RandomState", _rerouted_class(np.random.RandomState, Legacy)),
        (np.random, "Generator", _rerouted_class(np.random.Generator, _default_rng)),
        (random, "SystemRandom", _rerouted_class(random.SystemRandom, lambda dice, _: dice.python)),
        (random, "Random", _rerouted_class(random.Random, Python)),
    ]
    for module, generator, kind in ((np.random, "legacy", Legacy), (random, "python", Python)):
        for name in module.__all__:
            if hasattr(kind, name):
                stand_in = _rerouted(getattr(module, name), _method(generator, name))
                patches.append((module, name, stand_in))
    return patches


_PATCHES = _patches()
# By the id of the original, for code that said `from random import choice`.
STAND_INS = {id(getattr(module, name)): stand_in for module, name, stand_in in _PATCHES}


class _Muffled:
    """Standard output, less what the thread that runs the user's code writes."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return len(text) if getattr(_thread, "dice", None) else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def replaced(owner: Any, name: str, stand_in: Any) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        if getattr(owner, name) is stand_in:  # or another thread has put its own there
            setattr(owner, name, original)


@contextmanager
def rolling(dice: Dice) -> Iterator[None]:
    patches = [*_PATCHES]
    if seeding := sys.modules.get("gymnasium.utils.seeding"):
        make = _rerouted(seeding.np_random, lambda dice, seed=None: (_default_rng(dice, seed), 0))
        patches.append((seeding, "np_random", make))
    with one_at_a_time, warnings.catch_warnings(action="ignore"), ExitStack() as stack:
        for patch in (*patches, (sys, "stdout", _Muffled(sys.stdout))):
            stack.enter_context(replaced(*patch))
        outer, _thread.dice = getattr(_thread, "dice", None), dice
        try:
            yield
        finally:
            _thread.dice = outer


@contextmanager
def refusing_torch_draws() -> Iterator[None]:
    """They cannot be listed, and the check against real episodes could miss a rare one."""
    torch = sys.modules.get("torch")
    before = torch and torch.get_rng_state()
    yield
    if torch and not torch.equal(before, torch.get_rng_state()):
        raise InputError("it draws from PyTorch, which hierrl cannot list. Use `self.np_random`.")
