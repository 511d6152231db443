"""The map language."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from hierrl.errors import InputError
from hierrl.worlds.base import holds, read_drawing

STARTS, KEYS, DOORS, GATES = ">v<^", "abcdef", "ABCDEF", "0123"
OBJECTS = "o" + KEYS + DOORS
LEGEND = (
    "# wall, . floor, G goal, > v < ^ start, o ball, a-f key, A-F door, ~ lava, * bonus, 0-3 gate"
)
CELL_BITS = 22
MAX_OBJECTS = 63 - CELL_BITS - 2  # a state is one integer: direction, cell, a flag per object


@dataclass(frozen=True, eq=False)
class GridMap:
    drawing: np.ndarray  # uint8[height, width]
    start: tuple[int, int]
    heading: int
    objects: tuple[tuple[str, int, int], ...]  # (symbol, x, y) of each ball, key and door


@lru_cache(maxsize=4)
def parse_map(text: str) -> GridMap:
    drawing = read_drawing(text, "#.G~*" + STARTS + OBJECTS + GATES, LEGEND, 2**CELL_BITS)
    starts = np.argwhere(holds(drawing, STARTS)).tolist()
    if not starts:
        raise InputError("there is no start. Mark one cell with > v < or ^.")
    if len(starts) > 1:
        y, x = starts[1]
        raise InputError(f"row {y + 1}, column {x + 1}: a second start. Keep only one.")
    if not holds(drawing, "G").any():
        raise InputError("there is no goal. Mark one cell with G.")
    places = np.argwhere(holds(drawing, OBJECTS))
    if len(places) > MAX_OBJECTS:
        raise InputError(f"{len(places):,} balls, keys and doors; the limit is {MAX_OBJECTS}.")
    objects = tuple((chr(drawing[y, x]), x, y) for y, x in places.tolist())
    symbols = {symbol for symbol, _, _ in objects}
    for symbol, x, y in objects:
        if symbol in DOORS and symbol.lower() not in symbols:
            raise InputError(
                f"row {y + 1}, column {x + 1}: door {symbol} has no key. "
                f"Add {symbol.lower()} to the map."
            )
    y, x = starts[0]
    return GridMap(drawing, (x, y), STARTS.index(chr(drawing[y, x])), objects)


def built_in_map(name: str) -> GridMap:
    return parse_map((Path(__file__).parent / "maps" / f"{name}.txt").read_text(encoding="utf-8"))
