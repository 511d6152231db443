"""MiniGrid's own rules, over states packed into one integer.

From the lowest bit, a code holds the agent's direction and cell, then each door (open, closed or
locked), then each loose object's place: a cell, or one of the three below. Cells number the places
that are not walls.
"""

from typing import NamedTuple

import numpy as np

from hierrl.jit import helper, i64, tight_kernel
from hierrl.mdp.compiler import LOST, WON, Outcomes, Search, explore
from hierrl.worlds.tiles import CLOSED, LOCKED, OPEN, Tile

LEFT, RIGHT, FORWARD, PICKUP, DROP, TOGGLE, DONE = range(7)
CARRIED, BOXED, GONE, FIRST_CELL = range(4)
PLAIN, WINS, BURNS, FIRST_EVENT = range(1, 5)  # labels; then a door opens, a pick-up, a drop


class StockRules(NamedTuple):
    ahead: np.ndarray  # int64[cells, 4]: the cell in each direction, or -1 at a wall
    tile: np.ndarray  # uint8[cells]: what never moves
    door: np.ndarray  # int64[cells]: its number
    fits: np.ndarray  # bool[doors, objects]: which keys unlock it
    holds: np.ndarray  # int64[objects]: what a box holds; -1 if it is empty, -2 if it is no box
    cell_bits: int
    winning_door: int  # to open it wins; or -1
    winning_object: int  # to pick it up wins; or -1


@helper
def door_shift(r: StockRules, door: int) -> int:
    return 2 + r.cell_bits + 2 * door


@helper
def object_shift(r: StockRules, thing: int) -> int:
    return door_shift(r, len(r.fits)) + thing * r.cell_bits


@helper
def _with(code: int, shift: int, bits: int, value: int) -> int:
    return code & ~((1 << bits) - 1 << shift) | value << shift


@helper
def _placed(r: StockRules, code: int, thing: int, place: int) -> int:
    return _with(code, object_shift(r, thing), r.cell_bits, place)


@helper
def _object_at(r: StockRules, code: int, place: int) -> int:
    found = -1
    for thing in range(r.holds.size):
        found = thing if code >> object_shift(r, thing) & (1 << r.cell_bits) - 1 == place else found
    return found


@helper
def _toggled(r: StockRules, code: int, door: int) -> tuple[int, int]:
    state, held = code >> door_shift(r, door) & 3, _object_at(r, code, CARRIED)
    if state == OPEN:
        return _with(code, door_shift(r, door), 2, CLOSED), PLAIN
    if state == LOCKED and not (held >= 0 and r.fits[door, held]):
        return code, PLAIN
    after = WON if door == r.winning_door else _with(code, door_shift(r, door), 2, OPEN)
    return after, FIRST_EVENT + door


@helper
def _step(r: StockRules, code: int, action: int) -> tuple[int, int]:
    """Return the next code, or WON or LOST, and the label."""
    if action <= RIGHT:
        return _with(code, 0, 2, (code + 2 * action - 1) & 3), PLAIN
    cell = r.ahead[code >> 2 & (1 << r.cell_bits) - 1, code & 3]
    if action == DONE or cell < 0:
        return code, PLAIN
    tile, thing = r.tile[cell], _object_at(r, code, cell)
    if action == FORWARD:
        shut = tile == Tile.DOOR.value and code >> door_shift(r, r.door[cell]) & 3 != OPEN
        if tile == Tile.GOAL.value or tile == Tile.LAVA.value:
            return (WON, WINS) if tile == Tile.GOAL.value else (LOST, BURNS)
        return code if shut or thing >= 0 else _with(code, 2, r.cell_bits, cell), PLAIN
    if action == TOGGLE and tile == Tile.DOOR.value:
        return _toggled(r, code, r.door[cell])
    if action == TOGGLE and thing >= 0 and r.holds[thing] >= -1:
        code = _placed(r, code, thing, GONE)
        return _placed(r, code, r.holds[thing], cell) if r.holds[thing] >= 0 else code, PLAIN
    held, first = _object_at(r, code, CARRIED), FIRST_EVENT + len(r.fits)
    if action == PICKUP and thing >= 0 and held < 0:
        return WON if thing == r.winning_object else _placed(r, code, thing, CARRIED), first + thing
    if action == DROP and held >= 0 and thing < 0 and tile == Tile.EMPTY.value:
        return _placed(r, code, held, cell), first + r.holds.size + held
    return code, PLAIN


@helper
def _outcomes(r: StockRules, code: int, action: int, out: Outcomes) -> int:
    out.code[0], out.label[0] = _step(r, i64(code), action)
    return 1


@tight_kernel
def explore_stock(r: StockRules, search: Search, s: int, edge: int) -> tuple[int, int]:
    return explore(_outcomes, r, search, s, edge)
