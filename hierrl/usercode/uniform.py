"""A uniform random number that has no value yet. Its range splits only where it is compared."""

import math
from itertools import pairwise
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from hierrl.usercode.draws import MAX_RUNS, Draws
from hierrl.usercode.objects import Atom

_SLIVER = 1e-13  # a list of chances may fall this short of 1 by rounding error


class Uniform(Atom):
    """offset + scale u, where u is known to lie in `bounds`."""

    __array_ufunc__ = None  # so numpy leaves a comparison with an array to us

    def __init__(
        self, draws: Draws, scale: float = 1, offset: float = 0, bounds: list[float] | None = None
    ) -> None:
        self._draws, self._scale, self._offset = draws, scale, offset
        self._bounds = bounds or [0.0, 1.0]

    def _unlistable(self, *_: Any, **__: Any) -> NoReturn:
        self._draws.refuse(
            "uses a continuous random number for more than a comparison",
            "Compare it as it is drawn, or draw from a finite set with `choice` or `integers`.",
        )

    def _number(self, other: Any) -> float:
        return float(other) if isinstance(other, Real) else self._unlistable()

    def _settled(self, values: list[float]) -> float:
        """Narrow the range until none of the values is inside it. Return a number that is."""
        low, high = self._bounds
        cuts = {(value - self._offset) / self._scale for value in values} if self._scale else ()
        edges = [low, *sorted(u for u in cuts if low < u < min(high, 1 - _SLIVER)), high]
        if len(edges) > 2:
            i = self._draws.choose(tuple([(b - a) / (high - low) for a, b in pairwise(edges)]))
            self._bounds[:] = low, high = edges[i : i + 2]
        return self._offset + self._scale * (low + high) / 2

    def _beside(self, other: Any) -> float:
        if isinstance(other, Uniform):
            self._unlistable()
        return self._settled(other.ravel().tolist() if isinstance(other, np.ndarray) else [other])

    def __lt__(self, other: Any) -> Any:
        return other is not self and self._beside(other) < other

    def __gt__(self, other: Any) -> Any:
        return other is not self and self._beside(other) > other

    __le__, __ge__ = __lt__, __gt__  # equality has no chance

    def _affine(self, scale: float, offset: float) -> "Uniform":
        return Uniform(
            self._draws, self._scale * scale, self._offset * scale + offset, self._bounds
        )

    def __add__(self, other: Any) -> "Uniform":
        return self._affine(1, self._number(other))

    def __sub__(self, other: Any) -> "Uniform":
        return self._affine(1, -self._number(other))

    def __rsub__(self, other: Any) -> "Uniform":
        return self._affine(-1, self._number(other))

    def __mul__(self, other: Any) -> "Uniform":
        return self._affine(self._number(other), 0)

    def __truediv__(self, other: Any) -> "Uniform":
        return self._affine(1 / self._number(other), 0)

    def __neg__(self) -> "Uniform":
        return self._affine(-1, 0)

    __radd__, __rmul__ = __add__, __mul__

    def _between_integers(self) -> float:
        if abs(self._scale) > MAX_RUNS:
            self._unlistable()
        low, high = sorted((self._offset, self._offset + self._scale))
        return self._settled(list(range(math.floor(low), math.ceil(high))))

    def __floor__(self) -> int:
        return math.floor(self._between_integers())

    def __ceil__(self) -> int:
        return math.ceil(self._between_integers())

    def __int__(self) -> int:
        return int(self._between_integers())

    def __round__(self, digits: int | None = None) -> int:
        return math.floor(self + 0.5) if digits is None else self._unlistable()

    __float__ = __abs__ = __pow__ = __mod__ = __floordiv__ = __rtruediv__ = _unlistable
    __hash__ = __format__ = __bool__ = _unlistable
