"""The rules of Pacman, for the compiler and the Gymnasium environment alike.

- Pacman may stop, or move anywhere but into a wall. He eats what he lands on.
- The last pellet wins at once. Otherwise sharing a cell with a ghost loses.
- Then each ghost moves in turn, and landing on Pacman loses. A ghost never stops, and reverses
  only in a dead end. A random ghost is uniform over its moves. A directional one is so with
  chance 0.2, and otherwise uniform over those that end nearest to Pacman.

From the lowest bit, a state's code holds Pacman's cell, each ghost's cell and heading, and a
flag for each pellet that is left. Cells number the places that are not walls.
"""

from typing import Any, NamedTuple

import numpy as np

from hierrl.errors import InputError
from hierrl.jit import helper, tight_kernel
from hierrl.mdp.compiler import LOST, WON, Outcomes, Search, explore
from hierrl.mdp.labels import Labels, Occurrence
from hierrl.worlds.pacman.layout import Layout, Position
from hierrl.worlds.tiles import DIRECTIONS

EVENTS = ("goal", "lose", "food", "survive")
ACTIONS = (*DIRECTIONS, "stop")
STOP = 4
ATTACK = 0.8
_GOES_ON, _CAUGHT, _CLEARED = range(3)


class PacmanRules(NamedTuple):
    neighbour: np.ndarray  # int64[cells, 5]: the cell that each action leads to, or -1
    xy: np.ndarray  # int64[cells, 2]
    pellet: np.ndarray  # int64[cells]: the flag of the cell's pellet in a code, or 0
    pellet_number: np.ndarray  # int64[cells]: in reading order, from 1
    cell_bits: int
    n_ghosts: int
    attack: float  # the chance that a ghost heads for Pacman


@helper
def _label(ending: int, ate: int) -> int:
    """`ate` is the pellet's number, from 1, or 0."""
    return 1 + ending + 3 * ate


@helper
def ghost_shift(p: PacmanRules, ghost: int) -> int:
    """Return where the ghost's bits start. The pellets start where one more ghost would."""
    return p.cell_bits + ghost * (p.cell_bits + 3)


@helper
def _distance(p: PacmanRules, one: int, other: int) -> int:
    return abs(p.xy[one, 0] - p.xy[other, 0]) + abs(p.xy[one, 1] - p.xy[other, 1])


@helper
def _ghost_moves(p: PacmanRules, cell: int, heading: int, pacman: int) -> tuple[int, int, int, int]:
    """Return the ghost's moves as a mask and their number, then the same for its best moves."""
    moves = n_moves = 0
    for move in range(STOP):
        if p.neighbour[cell, move] >= 0 and move != heading ^ 2:
            moves, n_moves = moves | 1 << move, n_moves + 1
    if n_moves == 0:  # a dead end, or walled in from the start
        moves, n_moves = 1 << (STOP if heading == STOP else heading ^ 2), 1
    best, n_best, nearest = 0, 0, 1 << 30
    for move in range(STOP + 1):
        if moves >> move & 1:
            distance = _distance(p, p.neighbour[cell, move], pacman)
            if distance < nearest:
                best, n_best, nearest = 0, 0, distance
            if distance == nearest:
                best, n_best = best | 1 << move, n_best + 1
    return moves, n_moves, best, n_best


@helper
def outcomes(p: PacmanRules, code: int, action: int, out: Outcomes) -> int:
    cell_mask = (1 << p.cell_bits) - 1
    pacman = p.neighbour[code & cell_mask, action]
    if pacman < 0:
        return 0
    ate = p.pellet_number[pacman] if code & p.pellet[pacman] else 0
    code = code & ~p.pellet[pacman] & ~cell_mask | pacman
    out.code[0], out.probability[0], out.label[0] = code, 1.0, _label(_GOES_ON, ate)
    if code >> ghost_shift(p, p.n_ghosts) == 0:
        out.code[0], out.label[0] = WON, _label(_CLEARED, ate)
        return 1
    for ghost in range(p.n_ghosts):
        if code >> ghost_shift(p, ghost) & cell_mask == pacman:
            out.code[0], out.label[0] = LOST, _label(_CAUGHT, ate)
            return 1

    # Each ghost splits every outcome so far by its own moves. Those that catch Pacman are pooled.
    n, caught, free = 1, 0.0, 1.0
    for ghost in range(p.n_ghosts):
        shift = ghost_shift(p, ghost)
        cell, heading = code >> shift & cell_mask, code >> shift + p.cell_bits & 7
        moves, n_moves, best, n_best = _ghost_moves(p, cell, heading, pacman)
        before, after, catches = n, n, 0.0
        for move in range(STOP + 1):
            if not moves >> move & 1:
                continue
            chance = (1 - p.attack) / n_moves + (best >> move & 1) * p.attack / n_best
            to = p.neighbour[cell, move]
            if to == pacman:
                catches = chance
                continue
            change = (cell ^ to | (heading ^ move) << p.cell_bits) << shift
            for i in range(before):
                out.code[after] = out.code[i] ^ change
                out.probability[after] = out.probability[i] * chance
                after += 1
        n, caught, free = after - before, caught + free * catches, free * (1 - catches)
        for i in range(n):
            out.code[i], out.probability[i] = out.code[before + i], out.probability[before + i]
    for i in range(n):
        out.label[i] = _label(_GOES_ON, ate)
    if caught > 0:
        out.code[n], out.probability[n], out.label[n] = LOST, caught, _label(_CAUGHT, ate)
        n += 1
    return n


@tight_kernel
def explore_pacman(p: PacmanRules, search: Search, s: int, edge: int) -> tuple[int, int]:
    return explore(outcomes, p, search, s, edge)


def _labels(n_pellets: int) -> Labels:
    endings: list[list[Occurrence]] = [[], [("lose", None, 1.0)], [("goal", None, 1.0)]]
    meals: list[list[Occurrence]] = [[]]
    meals += [[("food", n + 1, 1.0)] for n in range(n_pellets)]
    rows = [[*ending, *meal, ("survive", None, 1.0)] for meal in meals for ending in endings]
    ends = np.array([True, *[bool(ending) for ending in endings] * len(meals)])
    return Labels(EVENTS, [[], *rows], ends, ("food",))


class Pose(NamedTuple):
    x: int
    y: int
    ghosts: tuple[tuple[Any, ...], ...]  # (x, y, heading)
    food: tuple[Position, ...]  # that is left


class Game:
    """A layout made ready for `outcomes`, and the meaning of its codes."""

    def __init__(self, layout: Layout, n_ghosts: int, directional: bool) -> None:
        self.layout, self.labels = layout, _labels(len(layout.food))
        places = [(x, y) for y, x in np.argwhere(layout.drawing != ord("%")).tolist()]
        self._cells = cells = {place: cell for cell, place in enumerate(places)}
        steps = ((1, 0), (0, 1), (-1, 0), (0, -1), (0, 0))
        neighbour = [[cells.get((x + dx, y + dy), -1) for dx, dy in steps] for x, y in places]
        self.rules = rules = PacmanRules(
            np.array(neighbour),
            np.array(places),
            np.zeros(len(places), np.int64),
            np.zeros(len(places), np.int64),
            len(places).bit_length(),
            n_ghosts,
            ATTACK if directional else 0.0,
        )
        self._shifts = [ghost_shift(rules, ghost) for ghost in range(n_ghosts + 1)]
        if self._shifts[-1] + len(layout.food) > 63:
            raise InputError(
                f"environment.max_states: a board with {len(layout.food)} pellets and {n_ghosts} "
                "ghosts is too large for any max_states. Use fewer pellets or ghosts."
            )
        for i, place in enumerate(layout.food):
            rules.pellet[cells[place]] = 1 << self._shifts[-1] + i
            rules.pellet_number[cells[place]] = i + 1
        # Room for a ghost's four moves, beside the outcomes that they split.
        self.most_outcomes = 4**n_ghosts + 4**n_ghosts // 4 + (n_ghosts > 0)
        ghosts = [(place, STOP) for place in layout.ghosts[:n_ghosts]]
        self.start = self.encode(layout.pacman, ghosts, layout.food)

    def encode(
        self, pacman: Position, ghosts: list[tuple[Position, int]], food: tuple[Position, ...]
    ) -> int:
        code = self._cells[pacman]
        for shift, (place, heading) in zip(self._shifts, ghosts, strict=False):
            code |= (self._cells[place] | heading << self.rules.cell_bits) << shift
        return code | sum(int(self.rules.pellet[self._cells[place]]) for place in food)

    def positions(self, codes: np.ndarray) -> np.ndarray:
        return self.rules.xy[codes & (1 << self.rules.cell_bits) - 1]

    def ghosts(self, codes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each ghost's positions and headings."""
        return [
            (self.positions(codes >> shift), codes >> shift + self.rules.cell_bits & 7)
            for shift in self._shifts[:-1]
        ]

    def has_pellet(self, codes: np.ndarray, place: Position) -> np.ndarray:
        return codes & self.rules.pellet[self._cells[place]] != 0

    def pose(self, code: Any) -> Pose:
        ghosts = ((*xy.tolist(), ACTIONS[heading]) for xy, heading in self.ghosts(code))
        food = (place for place in self.layout.food if self.has_pellet(code, place))
        x, y = self.positions(code).tolist()
        return Pose(x, y, tuple(ghosts), tuple(food))

    def subgoals(self, codes: np.ndarray) -> np.ndarray:
        return len(self.layout.food) - np.bitwise_count(codes >> self._shifts[-1])
