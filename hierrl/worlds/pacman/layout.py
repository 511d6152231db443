"""The reader of CS188 `.lay` files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hierrl.errors import InputError
from hierrl.worlds.base import holds, read_drawing

GHOSTS = "G1234"
LEGEND = "% wall, . food, P Pacman, G ghost, and spaces"
MAX_CELLS = 2**16

Position = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Layout:
    drawing: np.ndarray  # uint8[height, width]
    pacman: Position
    ghosts: tuple[Position, ...]  # in the order in which they move
    food: tuple[Position, ...]


def parse_layout(text: str) -> Layout:
    drawing = read_drawing(text, "%. Po" + GHOSTS, LEGEND, MAX_CELLS)

    def where(symbols: str) -> list[Position]:
        return [(x, y) for y, x in np.argwhere(holds(drawing, symbols)).tolist()]

    if capsules := where("o"):
        x, y = capsules[0]
        raise InputError(
            f"row {y + 1}, column {x + 1}: capsules are not supported, since ghosts here are "
            "never scared. Replace each o with a space."
        )
    if len(where("P")) != 1:
        raise InputError(f"there are {len(where('P'))} Pacmen. Mark exactly one cell with P.")
    if not where("."):
        raise InputError("there is no food, so no way to win. Mark a cell with a full stop.")

    def turn(ghost: Position) -> tuple[int, int, int]:
        x, y = ghost
        return int(chr(drawing[y, x]).replace("G", "1")), x, -y

    return Layout(drawing, where("P")[0], tuple(sorted(where(GHOSTS), key=turn)), tuple(where(".")))


def paper_layout() -> Layout:
    return parse_layout((Path(__file__).parent / "paper.lay").read_text(encoding="utf-8"))
