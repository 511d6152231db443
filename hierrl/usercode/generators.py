"""Random generators of the three usual kinds, whose draws can be real or listed."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count, islice
from typing import Any

import numpy as np

from hierrl.usercode.draws import MAX_RUNS, Draws
from hierrl.usercode.uniform import Uniform

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_TAIL = 1e-13  # of a distribution with endless support, this much is left out


@cache
def _even(n: int) -> tuple[float, ...]:
    return (1 / n,) * n


def _below(draws: Draws, n: int) -> int:
    if n <= 0:
        raise ValueError("there is nothing to draw from")
    if n > MAX_RUNS:
        draws.refuse(f"draws one of {n:,} values", "Draw from fewer, or use `self.np_random`.")
    return draws.choose(_even(n))


def _weighted(draws: Draws, weights: Sequence[float]) -> int:
    possible = [i for i, weight in enumerate(weights) if weight > 0]
    total = math.fsum(weights)
    return possible[draws.choose(tuple([weights[i] / total for i in possible]))]


def _sized(size: Any, kind: Any, one: Callable[..., Any], *parameters: Any) -> Any:
    """Draw one value, or an array of them with the parameters broadcast, as numpy does."""
    if size is None and all(map(np.isscalar, parameters)):
        return one(*parameters)
    drawn = np.empty(np.broadcast(*parameters).shape if size is None else size, kind)
    each = [np.broadcast_to(parameter, drawn.shape).flat for parameter in parameters]
    for i in range(drawn.size):
        drawn.flat[i] = one(*(parameter[i] for parameter in each))
    return drawn


def _random(draws: Draws, size: Any = None, dtype: Any = None) -> Any:
    return Uniform(draws) if size is None else _sized(size, object, lambda: Uniform(draws))


def _uniform(draws: Draws, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    return _sized(size, object, lambda a, b: Uniform(draws, b - a, a), low, high)


def _randint(draws: Draws, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
    low, high = (0, low) if high is None else (low, high)
    return _sized(size, dtype, lambda a, b: int(a) + _below(draws, int(b) - int(a)), low, high)


def _integers(
    draws: Draws,
    low: Any,
    high: Any = None,
    size: Any = None,
    dtype: Any = np.int64,
    endpoint: bool = False,
) -> Any:
    low, high = (0, low) if high is None else (low, high)
    return np.dtype(dtype).type(_randint(draws, low, np.add(high, int(endpoint)), size, dtype))


def _choice(
    draws: Draws, a: Any, size: Any = None, replace: bool = True, p: Any = None, axis: int = 0
) -> Any:
    items = np.asarray(a)
    n = int(items) if items.ndim == 0 else items.shape[axis]
    weights = [1.0] * n if p is None else np.asarray(p, float).tolist()
    if len(weights) != n or (p is not None and abs(sum(weights) - 1) > 1e-6):
        raise ValueError("`p` must have one probability for each choice, and add up to 1")

    def one() -> int:
        i = _below(draws, n) if p is None and replace else _weighted(draws, weights)
        weights[i] *= replace
        return i

    index = _sized(size, np.int64, one)
    return index if items.ndim == 0 else items.take(index, axis)


def _shuffle(draws: Draws, x: Any) -> None:
    shuffled = [x[i] for i in _choice(draws, len(x), len(x), replace=False)]
    x[:] = np.array(shuffled) if isinstance(x, np.ndarray) else shuffled


def _permutation(draws: Draws, x: Any) -> np.ndarray:
    return _choice(draws, x, x if np.ndim(x) == 0 else len(x), replace=False)


def _counting(chance_of: Callable[..., float], names: Sequence[str]) -> Callable[..., Any]:
    """Return the method of a distribution over 0, 1, 2..., given its chance of k."""

    def one(draws: Draws, *parameters: Any) -> int:
        def chances() -> Iterator[float]:
            left = 1.0
            for k in count():
                yield (chance := chance_of(k, *parameters))
                if (left := left - chance) < _TAIL:
                    return

        weights = list(islice(chances(), 1000))
        if len(weights) == 1000:
            draws.refuse("can draw over 1,000 values", "Draw from fewer, with `choice`.")
        return _weighted(draws, weights)

    def method(draws: Draws, *arguments: Any, **keys: Any) -> Any:
        given = {"lam": 1.0} | dict(zip([*names, "size"], arguments, strict=False)) | keys
        parameters = [given[name] for name in names]
        return _sized(given.get("size"), np.int64, lambda *x: one(draws, *x), *parameters)

    return method


def _multinomial(draws: Draws, n: int, pvals: Any) -> np.ndarray:
    return np.bincount(_choice(draws, len(pvals), n, p=pvals), minlength=len(pvals))


_NUMPY: dict[str, Callable[..., Any]] = {
    "random": _random,
    "uniform": _uniform,
    "choice": _choice,
    "shuffle": _shuffle,
    "permutation": _permutation,
    "multinomial": _multinomial,
    "binomial": _counting(lambda k, n, p: math.comb(n, k) * p**k * (1 - p) ** (n - k), "np"),
    "geometric": _counting(lambda k, p: k and p * (1 - p) ** (k - 1), "p"),
    "poisson": _counting(
        lambda k, lam: math.exp(k * math.log(lam or 1e-300) - lam - math.lgamma(k + 1)), ["lam"]
    ),
}
_LEGACY: dict[str, Callable[..., Any]] = {
    "randint": _randint,
    "rand": lambda draws, *shape: _random(draws, shape or None),
    "random_sample": _random,
}
# Python's other methods are written in terms of these, and so are listed through them.
_PYTHON: dict[str, Callable[..., Any]] = {
    "random": _random,
    "_randbelow": _below,
    "getrandbits": lambda draws, k: _below(draws, 2**k),
}
_NO_DRAWS = ("seed", "get_state", "set_state", "getstate", "setstate", "spawn")


class Dice:
    """The source of all generators that some code may use."""

    def __init__(self, seed: int = 0) -> None:
        self.draws = Draws()
        self.listing = False  # or the draws are real
        self.call = 0  # counts the steps and resets
        self.used = False  # whether a draw was made that no seed of the user's fixed
        self.system_entropy: set[int] = set()  # what unseeded bit generators started from
        self._seeds = np.random.SeedSequence(seed)
        self.modern, self.legacy, self.python = Modern(self), Legacy(self), Python(self)

    def fresh_seed(self) -> int:
        return int(self._seeds.spawn(1)[0].generate_state(1)[0])

    @contextmanager
    def fixed_by(self, seed: int) -> Iterator[None]:
        """For a while, make the draws real, and dependent on this seed alone."""
        before = self.listing, self._seeds, self.used
        self.listing, self._seeds = False, np.random.SeedSequence(seed)
        self._reseed()
        try:
            yield
        finally:
            self.listing, self._seeds, self.used = before
            self._reseed()

    def _reseed(self) -> None:
        for generator in (self.modern, self.legacy, self.python):
            generator.seeded_in = -1  # so it takes a fresh seed before its next draw

    def like(self, generator: Any) -> Any:
        if isinstance(generator, np.random.Generator):
            return self.modern
        return self.python if isinstance(generator, random.Random) else self.legacy


class _Switched:
    """A seed that the code gives fixes the draws until that step or reset returns.

    So a layout made from a constant seed stays one layout, and noise after it is still chance.
    """

    dice: Dice
    seeded_in: int | None = None

    def _reseed(self, seed: Any) -> None:
        raise NotImplementedError

    def seed(self, seed: Any = None, **_: Any) -> None:
        self.seeded_in = None if seed is None else self.dice.call
        self._reseed(self.dice.fresh_seed() if seed is None else seed)

    def is_listed(self) -> bool:
        if self.seeded_in is not None:
            if self.seeded_in == self.dice.call:
                return False
            self.seed(None)
        self.dice.used = True
        return self.dice.listing and self.dice.draws.playing


def _switching(listed: dict[str, Callable[..., Any]], every: bool) -> Callable[[Any], Any]:
    """Give a subclass of a generator the listed methods. With `every`, the rest are refused."""

    def switch(name: str, real: Any) -> Callable[..., Any]:
        def method(self: Any, *arguments: Any, **keys: Any) -> Any:
            if not self.is_listed():
                return real(self, *arguments, **keys)
            if name not in listed:
                self.dice.draws.refuse(
                    f"calls `{name}`, whose values are not a finite set that hierrl knows",
                    "Draw with `choice` or `integers`; for noise on a reward, pay its mean.",
                )
            return listed[name](self.dice.draws, *arguments, **keys)

        return method

    def decorate(kind: Any) -> Any:
        base = kind.__bases__[-1]
        public = [n for n in dir(base) if n[0] != "_" and callable(getattr(base, n))]
        for name in {*listed, *(public if every else ())} - set(_NO_DRAWS):
            setattr(kind, name, switch(name, getattr(base, name)))
        return kind

    return decorate


@_switching(_NUMPY | {"integers": _integers}, every=True)
class Modern(_Switched, np.random.Generator):
    def __init__(self, dice: Dice, seed: Any = None) -> None:
        self.dice, self.seeded_in = dice, None if seed is None else dice.call
        if not isinstance(seed, np.random.BitGenerator):
            seed = np.random.PCG64(dice.fresh_seed() if seed is None else seed)
        super().__init__(seed)

    def _reseed(self, seed: Any) -> None:
        self.bit_generator.state = type(self.bit_generator)(seed).state


@_switching(_NUMPY | _LEGACY, every=True)
class Legacy(_Switched, np.random.RandomState):
    def __init__(self, dice: Dice, seed: Any = None) -> None:
        super().__init__(0)
        self.dice = dice
        self.seed(seed)

    def _reseed(self, seed: Any) -> None:
        GENERATORS[1].seed(self, seed)


@_switching(_PYTHON, every=False)
class Python(_Switched, random.Random):  # type: ignore[misc]
    def __new__(cls, *_: Any) -> "Python":
        return super().__new__(cls)

    def __init__(self, dice: Dice, seed: Any = None) -> None:
        self.dice = dice
        super().__init__(seed)

    def _reseed(self, seed: Any) -> None:
        GENERATORS[2].seed(self, seed)
