"""The reader of CS188 `.lay` files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hierrl.errors import InputError
from hierrl.worlds.base import holds, read_drawing, rows_of

GHOSTS = "G1234"
LEGEND = "% wall, . food, o capsule, P Pacman, G ghost, and spaces"
MAX_CELLS = 2**16

Position = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Layout:
    drawing: np.ndarray  # uint8[height, width]
    pacman: Position
    ghosts: tuple[Position, ...]  # in the order in which they move
    food: tuple[Position, ...]
    capsules: tuple[Position, ...]


def trimmed(text: str) -> str:
    """CS188 takes the width from the first row, and one of its boards has a row that is longer."""
    first, *others = rows_of(text)
    return "\n".join([first, *(row[:-1] if len(row) == len(first) + 1 else row for row in others)])


def parse_layout(text: str) -> Layout:
    values = {symbol: ord(symbol) for symbol in "%. Po" + GHOSTS}
    drawing = read_drawing(trimmed(text), values, lambda symbol: f"Use {LEGEND}.", MAX_CELLS)

    def where(symbols: str) -> list[Position]:
        return [(x, y) for y, x in np.argwhere(holds(drawing, symbols)).tolist()]

    if len(where("P")) != 1:
        raise InputError(f"there are {len(where('P'))} Pacmen. Mark exactly one cell with P.")
    if not where("."):
        raise InputError("there is no food, so no way to win. Mark a cell with a full stop.")

    def turn(ghost: Position) -> tuple[int, int, int]:
        x, y = ghost
        return int(chr(drawing[y, x]).replace("G", "1")), x, -y

    ghosts = tuple(sorted(where(GHOSTS), key=turn))
    return Layout(drawing, where("P")[0], ghosts, tuple(where(".")), tuple(where("o")))


def paper_layout() -> Layout:
    return parse_layout((Path(__file__).parent / "paper.lay").read_text(encoding="utf-8"))
