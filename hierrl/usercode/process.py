"""For one thread and for a while: the global generators are a `Dice`'s, and printing is dropped."""

import random
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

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


def _default_rng(dice: Dice, seed: Any = None) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    return dice.modern if seed is None else Modern(dice, seed)


def _patches() -> list[tuple[Any, str, Any]]:
    patches = [
        (np.random, "default_rng", _rerouted(np.random.default_rng, _default_rng)),
        (np.random, "RandomState", _rerouted_class(np.random.RandomState, Legacy)),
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
