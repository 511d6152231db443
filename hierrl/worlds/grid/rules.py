"""The rules of the grid worlds, for the compiler and the Gymnasium environments alike.

- Walls, keys and locked doors block the way. So does the edge of the map.
- Pickup takes the key ahead; any number can be held. Toggle opens the door ahead if its key is
  held, and it stays open. With compass moves, bumping a key or a door does both jobs.
- Moving into a ball collects it, and does not move the agent.
- Lava ends the episode as a loss. A bonus cell pays on every step that ends there, and so
  does a cell that the legend makes an event.
- A gate is entered and left only in its own direction, and pays on entry.

A state's code is direction | cell << 2 | flags << 24. An object's flag says that it has been
collected or opened. Cells are numbered on the map with a wall border added.
"""

from typing import Any, NamedTuple

import numpy as np

from hierrl.jit import helper, i64, inlined_kernel, tight_kernel, u32
from hierrl.mdp.compiler import LOST, WON, Outcomes, Search, explore
from hierrl.mdp.labels import Labels, Named, Occurrence
from hierrl.mdp.model import MAX_ONCE_OBJECTS
from hierrl.worlds.base import holds
from hierrl.worlds.grid.language import CELL_BITS, DOORS, GATES, KEYS, GridMap
from hierrl.worlds.tiles import DIRECTIONS

EVENTS = ("goal", "ball", "key", "door", "lava", "gate", "bonus", "step")
TURN_ACTIONS = ("left", "right", "forward", "pickup", "toggle")
LEFT, RIGHT, FORWARD, PICKUP, TOGGLE = range(5)
FLAGS = CELL_BITS + 2

_WALL, _GOAL, _LAVA, _BONUS, _BALL, _GATE = b"#G~*o0"
_FIRST_KEY, _LAST_KEY, _FIRST_DOOR, _LAST_DOOR = b"afAF"
_WON_LABEL, _LAVA_LABEL, _PLAIN_LABEL = 1, 2, 3


class GridRules(NamedTuple):
    symbol: np.ndarray  # uint8[cells]
    which: np.ndarray  # uint16[cells]: which object it holds, or which paying cell it is (from 1)
    offset: np.ndarray  # int64[4]: the change in cell number for each direction
    keys_of: np.ndarray  # int64[objects]: for a door, the flags of the keys that open it
    compass: bool


@helper
def _is_gate_against(symbol: int, direction: int) -> bool:
    return _GATE <= symbol < _GATE + 4 and symbol - _GATE != direction


@inlined_kernel
def step(g: GridRules, code: int, action: int) -> tuple[int, int]:
    """Return the next code, or WON or LOST, and the label of what happened."""
    direction, cell, flags = code & 3, u32(code >> 2 & (1 << CELL_BITS) - 1), code >> FLAGS
    used = paying = 0
    if not g.compass and action <= RIGHT:
        direction = (direction + 2 * action - 1) & 3
    else:
        toward = action if g.compass else direction
        moving = g.compass or action == FORWARD
        ahead = u32(cell + g.offset[toward])
        symbol, i = g.symbol[ahead], i64(g.which[ahead])
        is_key, is_door = _FIRST_KEY <= symbol <= _LAST_KEY, _FIRST_DOOR <= symbol <= _LAST_DOOR
        if (is_key or is_door or symbol == _BALL) and not flags >> i & 1:
            if is_key:
                works = g.compass or action == PICKUP
            elif is_door:
                works = (g.compass or action == TOGGLE) and flags & g.keys_of[i] != 0
            else:
                works = moving
            if works:
                flags, used = flags | 1 << i, i + 1
        elif (
            moving
            and symbol != _WALL
            and not _is_gate_against(g.symbol[cell], toward)
            and not _is_gate_against(symbol, toward)
        ):
            if symbol == _GOAL:
                return WON, _WON_LABEL
            if symbol == _LAVA:
                return LOST, _LAVA_LABEL
            cell = ahead
            if _GATE <= symbol < _GATE + 4:
                paying = i
    if g.symbol[cell] == _BONUS:
        paying = i64(g.which[cell])
    label = _PLAIN_LABEL + paying * (g.keys_of.size + 1) + used
    return direction | i64(cell) << 2 | flags << FLAGS, label


@helper
def _outcomes(g: GridRules, code: int, action: int, out: Outcomes) -> int:
    out.code[0], out.label[0] = step(g, code, action)
    return 1


@tight_kernel
def explore_grid(g: GridRules, search: Search, s: int, edge: int) -> tuple[int, int]:
    return explore(_outcomes, g, search, s, edge)


class Pose(NamedTuple):
    x: int
    y: int
    direction: int | None  # None with compass moves
    used: tuple[str, ...]  # the symbols of the objects collected or opened


class Grid:
    """A map made ready for `step`, and the meaning of the codes and labels that it returns."""

    def __init__(self, grid_map: GridMap, compass: bool = False) -> None:
        self.map = grid_map
        self.height, self.width = grid_map.drawing.shape
        symbols = [symbol for symbol, _, _ in grid_map.objects]
        has_keys = any(symbol in KEYS for symbol in symbols)
        self.actions = DIRECTIONS if compass else TURN_ACTIONS[: 5 if has_keys else 3]
        self.default_max_steps = 4 * self.width * self.height
        self.start = grid_map.heading | self._cell(*grid_map.start) << 2

        symbol = np.pad(grid_map.drawing, 1, constant_values=_WALL).ravel()
        index = np.zeros(symbol.size, np.uint16)
        for i, (_, x, y) in enumerate(grid_map.objects):
            index[self._cell(x, y)] = i
        # Only `once` tells paying cells apart, and it refuses more than this many.
        paying: list[Occurrence] = []
        cells_of = {"gate": holds(symbol, GATES), "bonus": symbol == _BONUS}
        for value, (_, event) in grid_map.marks.items():
            cells_of[event] = cells_of.get(event, False) | (symbol == value)
        symbol[np.isin(symbol, list(grid_map.marks))] = _BONUS
        for event, cells in cells_of.items():
            which = np.minimum(np.arange(np.count_nonzero(cells)), MAX_ONCE_OBJECTS)
            index[cells] = len(paying) + 1 + which
            paying += [(event, n + 1, 1.0) for n in range(which.max(initial=-1) + 1)]
        keys_of = [
            sum(1 << i for i, key in enumerate(symbols) if key == door.lower()) for door in symbols
        ]
        offset = np.array([1, self.width + 2, -1, -self.width - 2])
        self.rules = GridRules(symbol, index, offset, np.array(keys_of, np.int64), compass)
        self.labels = _labels(tuple(dict.fromkeys((*EVENTS, *cells_of))), paying, symbols)

    def _cell(self, x: int, y: int) -> int:
        return (y + 1) * (self.width + 2) + x + 1

    def positions(self, codes: np.ndarray | int) -> np.ndarray:
        y, x = np.divmod(codes >> 2 & (1 << CELL_BITS) - 1, self.width + 2)
        return np.stack([x - 1, y - 1], axis=-1)

    def used(self, codes: np.ndarray, i: int) -> np.ndarray:
        """Return whether object i has been collected or opened."""
        return codes >> FLAGS + i & 1 == 1

    def pose(self, code: Any) -> Pose:
        used = (symbol for i, (symbol, _, _) in enumerate(self.map.objects) if self.used(code, i))
        x, y = self.positions(code).tolist()
        return Pose(x, y, None if self.rules.compass else int(code & 3), tuple(used))

    def pose_after_an_ending(self, code: Any, action: int) -> Pose:
        toward = action if self.rules.compass else code & 3
        return self.pose(code + (self.rules.offset[toward] << 2))

    def subgoals(self, codes: np.ndarray) -> np.ndarray:
        return np.bitwise_count(codes >> FLAGS)


def _labels(events: tuple[str, ...], paying: list[Occurrence], symbols: list[str]) -> Labels:
    objects: list[Occurrence] = [
        ("ball", symbols[: i + 1].count(symbol), 1.0)
        if symbol not in KEYS + DOORS
        else ("key" if symbol in KEYS else "door", Named(symbol, i), 1.0)
        for i, symbol in enumerate(symbols)
    ]
    rows: list[list[Occurrence]] = [[("goal", None, 1.0)], [("lava", None, 1.0)]]
    for cell in [[], *([occurrence] for occurrence in paying)]:
        rows += [cell, *([*cell, occurrence] for occurrence in objects)]
    rows = [[], *([*row, ("step", None, 1.0)] for row in rows)]
    return Labels(events, rows, np.arange(len(rows)) < _PLAIN_LABEL, ("ball", "key", "door"))
