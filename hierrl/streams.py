"""Random streams that depend only on (seed, run number, purpose).

The generator is Wang Yi's wyrand. Its whole state is one integer, so
kernels keep it in a register and hand it back when they pause.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from hierrl.jit import helper, i64, kernel, u64

_INCREMENT, _SALT = u64(0xA0761D6478BD642F), u64(0xE7037ED1A0B428DB)


class Purpose(IntEnum):
    TRAINING = 1
    EVALUATION = 2


@intrinsic
def _folded_product(context: Any, x: Any, y: Any) -> Any:
    """Return the high half of the 128-bit product x y, xor its low half."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        narrow = arguments[0].type
        wide = type(narrow)(128)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), narrow)

    return types.uint64(types.uint64, types.uint64), emit


@helper
def draw(rng: int) -> tuple[int, int]:
    """Return the stream's next state, and 64 random bits."""
    rng += _INCREMENT
    return rng, _folded_product(rng, rng ^ _SALT)


@helper
def below(bits: int, n: int) -> int:
    """Turn the high 32 bits into an integer in [0, n)."""
    return i64(((bits >> u64(32)) * u64(n)) >> u64(32))


@helper
def fraction(bits: int) -> float:
    """Turn the bits into a number in [0, 1)."""
    return i64(bits >> u64(11)) * 2.0**-53


@kernel
def _streams(seed: int, first: int, count: int, purpose: int, checkpoint: int) -> np.ndarray:
    states = np.zeros(count, np.uint64)
    for i in range(count):
        for part in (seed, first + i, purpose, checkpoint):
            states[i] = draw(draw(states[i] ^ u64(part))[1])[1]
    return states


def streams(seed: int, runs: range, purpose: Purpose, checkpoint: int = 0) -> np.ndarray:
    """Return the starting state of one stream per run."""
    return _streams(seed, runs.start, len(runs), int(purpose), checkpoint)
