"""Every state's observation, as a tree of shared patches.

Each output of a layer depends on a 2 x 2 block of the layer below. States look much alike, so few
of those blocks are distinct. We number them in advance, and the network evaluates each once.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hierrl.errors import InputError
from hierrl.worlds.base import World
from hierrl.worlds.tiles import WALL

MIN_SIDE = 7  # smaller boards are padded with walls, or nothing would be left after Table 6
MAX_SIDE = 64
MAX_CELLS = 3 * 10**7  # over all states


class Patches(NamedTuple):
    """From `pools` on, each row lists the rows of the field before it that make up one patch."""

    pixels: np.ndarray  # float32[n, 12]: the inputs of the first convolution
    pools: np.ndarray  # int32[n, 4]
    seconds: np.ndarray  # int32[n, 4]: the inputs of the second convolution
    thirds: np.ndarray  # int32[n, 4]
    states: np.ndarray  # int32[S, k]: the inputs of the hidden layer
    layout: np.ndarray  # int32[S, w, h]: each state's pools, in their places


def check_boards(world: World) -> None:
    if world.boards is None:
        raise InputError("algorithm: this world has no grid image for a network. Use q-learning.")
    width, height = world.boards(np.zeros(1, int)).shape[1:3]
    if max(width, height) > MAX_SIDE or world.mdp.n_states * width * height > MAX_CELLS:
        raise InputError(
            f"algorithm: deep learners take boards up to {MAX_SIDE} cells a side, and "
            f"{MAX_CELLS:,} cells over all states. Use a smaller world, or q-learning."
        )


def padded(boards: np.ndarray) -> np.ndarray:
    """Add walls up to an odd size, at which pooling drops no row or column of the board."""
    n, width, height, _ = boards.shape
    larger = np.empty((n, max(width | 1, MIN_SIDE), max(height | 1, MIN_SIDE), 3), np.uint8)
    larger[:] = WALL
    larger[:, :width, :height] = boards
    return larger


def corners(grids: Any, stride: int = 1) -> list[Any]:
    """Return the four members of every 2 x 2 block of grids[n, w, h], in the order (x, y)."""
    sides = slice(None, -1, stride), slice(1, None, stride)
    return [grids[:, x, y] for x in sides for y in sides]


def _numbered(grids: np.ndarray, stride: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Return the number of each 2 x 2 block, and the members [n, 4] of each distinct one."""
    members = corners(grids, stride)
    numbers = np.zeros(members[0].size, np.int64)
    for member in members:
        numbers = pd.factorize(numbers << 32 | member.ravel())[0]
    distinct = np.empty((numbers.max() + 1, 4), np.int32)
    for i, member in enumerate(members):
        distinct[numbers, i] = member.ravel()
    return numbers.astype(np.int32).reshape(members[0].shape), distinct


def patches_of(boards: np.ndarray) -> Patches:
    cells = np.pad(padded(boards), [(0, 0)] * 3 + [(0, 1)]).view(np.int32)[..., 0]
    grids, blocks = _numbered(cells)
    pixels = blocks.view(np.uint8).reshape(-1, 4, 4)[..., :3].reshape(-1, 12).astype(np.float32)
    layout, pools = _numbered(grids, stride=2)
    grids, seconds = _numbered(layout)
    grids, thirds = _numbered(grids)
    return Patches(pixels, pools, seconds, thirds, grids.reshape(len(boards), -1), layout)
