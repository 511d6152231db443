"""A board is uint8[W, H, 3]: each cell's (tile, colour, state) in MiniGrid's encoding.

The tiles after AGENT are ours. The state of an agent, a gate or a ghost is its direction.
"""

from collections.abc import Mapping
from enum import IntEnum

import numpy as np


class Tile(IntEnum):
    UNSEEN = 0
    EMPTY = 1
    WALL = 2
    FLOOR = 3
    DOOR = 4
    KEY = 5
    BALL = 6
    BOX = 7
    GOAL = 8
    LAVA = 9
    AGENT = 10
    GATE = 11
    BONUS = 12
    PELLET = 13
    GHOST = 14
    PACMAN = 15


class Colour(IntEnum):
    RED = 0
    GREEN = 1
    BLUE = 2
    PURPLE = 3
    YELLOW = 4
    GREY = 5


OPEN, CLOSED, LOCKED = range(3)
DIRECTIONS = ("east", "south", "west", "north")
NO_DIRECTION = 4
SCARED = 8  # added to a ghost's direction

EMPTY = (Tile.EMPTY, 0, 0)
WALL = (Tile.WALL, Colour.GREY, 0)
GOAL = (Tile.GOAL, Colour.GREEN, 0)
LAVA = (Tile.LAVA, Colour.RED, 0)


def marked(number: int, symbol: str) -> tuple[int, int, int]:
    """Return a walkable cell that shows a letter."""
    letter = symbol if symbol.isascii() and symbol.isprintable() else "?"
    return Tile.FLOOR, (number + 2) % len(Colour), ord(letter)


def copies(drawing: np.ndarray, legend: Mapping[str, tuple[int, int, int]], n: int) -> np.ndarray:
    """Return n boards of a drawing. Symbols that are not in the legend become empty cells."""
    table = np.tile(np.array(EMPTY, np.uint8), (256, 1))
    for symbol, cell in legend.items():
        table[ord(symbol)] = cell
    return np.tile(table[drawing.T], (n, 1, 1, 1))


def place(
    boards: np.ndarray, xy: np.ndarray, tile: int, colour: np.ndarray | int, state: np.ndarray | int
) -> None:
    """Put a tile on each board, at that board's row of `xy`."""
    for channel, value in enumerate((tile, colour, state)):
        boards[np.arange(len(boards)), xy[:, 0], xy[:, 1], channel] = value
