"""The map language."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from hierrl.errors import InputError, shorten
from hierrl.worlds.base import holds, read_drawing

STARTS, KEYS, DOORS, GATES = ">v<^", "abcdef", "ABCDEF", "0123"
OBJECTS = "o" + KEYS + DOORS
LEGEND = (
    "# wall, . floor, G goal, > v < ^ or S start, "
    "o ball, a-f key, A-F door, ~ lava, * bonus, 0-3 gate"
)
MEANINGS = {
    "wall": "#",
    "floor": ".",
    "start": ">",
    "goal": "G",
    "lava": "~",
    "ball": "o",
    "bonus": "*",
}
MAX_MARKS = 64
_TAKEN = ("key", "door", "gate", "step", "lose", "bump", "closer", "farther", "machine", "native")
_FIRST_MARK = 128  # in a drawing, a cell that the legend makes an event is this plus its number
CELL_BITS = 22
MAX_OBJECTS = 63 - CELL_BITS - 2  # a state is one integer: direction, cell, a flag per object


@dataclass(frozen=True, eq=False)
class GridMap:
    drawing: np.ndarray  # uint8[height, width]
    start: tuple[int, int]
    heading: int
    objects: tuple[tuple[str, int, int], ...]  # (symbol, x, y) of each ball, key and door
    marks: Mapping[int, tuple[str, str]]  # by its value in the drawing: a symbol, and its event

    @property
    def letters(self) -> dict[str, str]:
        return dict(self.marks.values())


Legend = tuple[tuple[str, str], ...]


def _translation(legend: Legend) -> tuple[dict[str, int], dict[int, tuple[str, str]]]:
    """Return what each symbol becomes in a drawing, and the marks."""
    values = {symbol: ord(symbol) for symbol in "#.G~*" + STARTS + OBJECTS + GATES} | {
        "S": ord(">")
    }
    marks: dict[int, tuple[str, str]] = {}
    for symbol, name in legend:
        if len(symbol) != 1 or name in _TAKEN or not re.fullmatch(r"\w[\w-]*", name):
            raise InputError(
                f"the legend's {shorten(symbol)}: {shorten(name)} should give one character a "
                f"meaning: {', '.join(MEANINGS)}, or a word that is no event yet."
            )
        values[symbol] = ord(MEANINGS[name]) if name in MEANINGS else _FIRST_MARK + len(marks)
        if name not in MEANINGS:
            marks[values[symbol]] = symbol, name
    if len(marks) > MAX_MARKS:
        raise InputError(f"the legend names {len(marks):,} events; the limit is {MAX_MARKS}.")
    return values, marks


def without_spaces(text: str, legend: Legend) -> tuple[str, Legend]:
    """If spaces mean something, put a symbol in their place, so that nothing can trim them away."""
    if " " not in dict(legend):
        return text, legend
    used = {*text, *dict(legend)}
    stand_in = next(c for c in map(chr, [*b"._:", *range(0x2500, 0x10000)]) if c not in used)
    rows = [row for row in text.replace("\N{NO-BREAK SPACE}", " ").splitlines() if row]
    while rows and rows[-1].isspace() and len(rows[-1]) != len(rows[0]):
        rows.pop()
    # Editors strip spaces at the ends of lines, or leave some after a wall.
    width = max((len(row.rstrip()) for row in rows), default=0)
    width = max(width, min(map(len, rows), default=0))
    text = "\n".join(row[:width].ljust(width).replace(" ", stand_in) for row in rows)
    return text, tuple((stand_in if symbol == " " else symbol, name) for symbol, name in legend)


def _cure(symbol: str) -> str:
    guess = {" ": "floor", "H": "lava", "X": "wall", "W": "wall"}.get(symbol, "floor")
    return f'Use {LEGEND}. Or add `legend: {{"{symbol}": {guess}}}`.'


@lru_cache(maxsize=4)
def parse_map(text: str, legend: Legend = ()) -> GridMap:
    values, marks = _translation(legend)
    drawing = read_drawing(text, values, _cure, 2**CELL_BITS)
    starts = np.argwhere(holds(drawing, STARTS)).tolist()
    if not starts:
        raise InputError("there is no start. Mark one cell with > v < ^ or S.")
    if len(starts) > 1:
        y, x = starts[1]
        raise InputError(f"row {y + 1}, column {x + 1}: a second start. Keep only one.")
    places = np.argwhere(holds(drawing, OBJECTS))
    if len(places) > MAX_OBJECTS:
        raise InputError(f"{len(places):,} balls, keys and doors; the limit is {MAX_OBJECTS}.")
    objects = tuple((chr(drawing[y, x]), x, y) for y, x in places.tolist())
    symbols = {symbol for symbol, _, _ in objects}
    for symbol, x, y in objects:
        if symbol in DOORS and symbol.lower() not in symbols:
            raise InputError(
                f"row {y + 1}, column {x + 1}: door {symbol} has no key. "
                f"Add {symbol.lower()} to the map, or say what it is, "
                f"as in `legend: {{{symbol}: floor}}`."
            )
    y, x = starts[0]
    return GridMap(drawing, (x, y), STARTS.index(chr(drawing[y, x])), objects, marks)


def built_in_map(name: str) -> GridMap:
    return parse_map((Path(__file__).parent / "maps" / f"{name}.txt").read_text(encoding="utf-8"))
