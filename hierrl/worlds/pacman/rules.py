"""The rules of Pacman, for the compiler and the Gymnasium environment alike.

- Pacman may stop, or move anywhere but into a wall. He eats what he lands on.
- The last pellet wins at once. Otherwise sharing a cell with a ghost loses.
- Then each ghost moves in turn, and landing on Pacman loses. A ghost never stops, and reverses
  only in a dead end. A random ghost is uniform over its moves. A directional one is so with
  chance 0.2, and otherwise uniform over those that end nearest to Pacman.
- A capsule scares every ghost for 40 of its moves. A scared ghost goes half a cell a move, and a
  directional one flees. Within half a cell of Pacman it is eaten, and goes back to its start.

From the lowest bit, a state's code holds Pacman's cell, each ghost, a flag for each capsule that is
left, and one for each pellet. Cells number the places that are not walls. A ghost is its cell and
heading; and, if the board has capsules, whether it is half a cell on, and its scared moves left.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hierrl.errors import InputError
from hierrl.jit import helper, inlined_kernel, tight_kernel
from hierrl.mdp.compiler import LOST, WON, Outcomes, Search, explore
from hierrl.mdp.labels import Labels, Occurrence
from hierrl.worlds.pacman.layout import Layout, Position
from hierrl.worlds.tiles import DIRECTIONS

EVENTS = ("goal", "lose", "food", "survive", "capsule", "ghost")
ACTIONS = (*DIRECTIONS, "stop")
STOP = 4
ATTACK = 0.8
SCARED_MOVES = 40
_EAST, _SOUTH, _WEST, _NORTH = range(4)
_GOES_ON, _CAUGHT, _CLEARED = range(3)


class PacmanRules(NamedTuple):
    neighbour: np.ndarray  # int64[cells, 5]: the cell that each action leads to, or -1
    xy: np.ndarray  # int64[cells, 2]
    pellet: np.ndarray  # int64[cells]: the flag of the cell's pellet or capsule in a code, or 0
    pellet_number: np.ndarray  # int64[cells]: from 1 in reading order, the capsules last
    homes: np.ndarray  # int64[ghosts]: each as it starts
    n_pellets: int
    n_capsules: int
    cell_bits: int
    n_ghosts: int
    attack: float  # the chance that a ghost heads for Pacman


class _Ghost(NamedTuple):
    cell: int
    heading: int
    halfway: int  # 1 if it is half a cell past `cell`
    scared: int


@helper
def _label(p: PacmanRules, ending: int, ate: int, ghosts_eaten: int) -> int:
    """`ate` is the number of the pellet or capsule, or 0."""
    return 1 + ending + 3 * (ate + ghosts_eaten * (p.n_pellets + p.n_capsules + 1))


@helper
def ghost_shift(p: PacmanRules, ghost: int) -> int:
    """Return where the ghost's bits start. The flags start where one more ghost would."""
    return p.cell_bits + ghost * (p.cell_bits + (10 if p.n_capsules else 3))


@helper
def _ghost(p: PacmanRules, code: int, ghost: int) -> _Ghost:
    bits = (code & (1 << ghost_shift(p, ghost + 1)) - 1) >> ghost_shift(p, ghost)
    rest = bits >> p.cell_bits
    return _Ghost(bits & (1 << p.cell_bits) - 1, rest & 7, rest >> 3 & 1, rest >> 4)


@helper
def _with_ghost(p: PacmanRules, code: int, ghost: int, new: _Ghost) -> int:
    bits = new.cell | (new.heading | new.halfway << 3 | new.scared << 4) << p.cell_bits
    mask = (1 << ghost_shift(p, ghost + 1)) - (1 << ghost_shift(p, ghost))
    return code & ~mask | bits << ghost_shift(p, ghost)


@helper
def _half_cells(p: PacmanRules, ghost: _Ghost, pacman: int) -> int:
    """Return twice the Manhattan distance."""
    ahead = p.neighbour[ghost.cell, ghost.heading] if ghost.halfway else ghost.cell
    across = p.xy[ghost.cell, 0] + p.xy[ahead, 0] - 2 * p.xy[pacman, 0]
    return abs(across) + abs(p.xy[ghost.cell, 1] + p.xy[ahead, 1] - 2 * p.xy[pacman, 1])


@helper
def _moved(p: PacmanRules, ghost: _Ghost, move: int) -> _Ghost:
    if ghost.scared and not ghost.halfway and move != STOP:
        return _Ghost(ghost.cell, move, 1, ghost.scared)
    return _Ghost(p.neighbour[ghost.cell, move], move, 0, ghost.scared)


@helper
def _calmer(p: PacmanRules, ghost: _Ghost) -> _Ghost:
    """One that recovers between two cells goes to the eastern or northern one."""
    if ghost.scared != 1 or not ghost.halfway:
        return _Ghost(ghost.cell, ghost.heading, ghost.halfway, max(ghost.scared - 1, 0))
    onward = ghost.heading == _EAST or ghost.heading == _NORTH
    return _Ghost(p.neighbour[ghost.cell, ghost.heading if onward else STOP], ghost.heading, 0, 0)


@helper
def _ghost_moves(p: PacmanRules, ghost: _Ghost, pacman: int) -> tuple[int, int, int, int]:
    """Return the ghost's moves as a mask and their number, then the same for its best moves."""
    moves = n_moves = 0
    for move in range(STOP):
        if (
            move == ghost.heading
            if ghost.halfway
            else p.neighbour[ghost.cell, move] >= 0 and move != ghost.heading ^ 2
        ):
            moves, n_moves = moves | 1 << move, n_moves + 1
    if n_moves == 0:  # a dead end, or walled in from the start
        moves, n_moves = 1 << (STOP if ghost.heading == STOP else ghost.heading ^ 2), 1
    best, n_best, lowest = 0, 0, 1 << 30
    for move in range(STOP + 1):
        if moves >> move & 1:
            cost = _half_cells(p, _moved(p, ghost, move), pacman) * (-1 if ghost.scared else 1)
            if cost < lowest:
                best, n_best, lowest = 0, 0, cost
            if cost == lowest:
                best, n_best = best | 1 << move, n_best + 1
    return moves, n_moves, best, n_best


@helper
def _after_his_move(p: PacmanRules, code: int, pacman: int) -> tuple[int, int, int, int]:
    """Return the code, the ending, what he ate, and how many ghosts."""
    ate = p.pellet_number[pacman] if code & p.pellet[pacman] else 0
    code = (code & ~p.pellet[pacman]) >> p.cell_bits << p.cell_bits | pacman
    ending, eaten = _GOES_ON, 0
    for i in range(p.n_ghosts):
        ghost = _ghost(p, code, i)
        if ate > p.n_pellets:
            ghost = _Ghost(ghost.cell, ghost.heading, ghost.halfway, SCARED_MOVES)
        if _half_cells(p, ghost, pacman) <= 1:
            ending, eaten = (ending, eaten + 1) if ghost.scared else (_CAUGHT, eaten)
            ghost = _Ghost(p.homes[i], STOP, 0, 0)
        code = _with_ghost(p, code, i, ghost)
    cleared = code >> ghost_shift(p, p.n_ghosts) + p.n_capsules == 0
    return code, _CLEARED if cleared else ending, ate, eaten


@inlined_kernel
def outcomes(p: PacmanRules, code: int, action: int, out: Outcomes) -> int:
    pacman = p.neighbour[code & (1 << p.cell_bits) - 1, action]
    if pacman < 0:
        return 0
    code, ending, ate, eaten = _after_his_move(p, code, pacman)
    out.code[0], out.probability[0], out.label[0] = code, 1.0, eaten
    if ending != _GOES_ON or p.n_ghosts == 0:
        out.code[0], out.label[0] = (code, LOST, WON)[ending], _label(p, ending, ate, eaten)
        return 1

    # Each ghost splits every outcome so far by its own moves. Until the end, a label counts the
    # ghosts eaten, and the last places pool the chances of being caught after each such count.
    n, pools = 1, out.code.size - p.n_ghosts - 1
    for count in range(p.n_ghosts + 1):
        out.probability[pools + count] = 0.0
    for i in range(p.n_ghosts):
        ghost, after = _ghost(p, code, i), n
        moves, n_moves, best, n_best = _ghost_moves(p, ghost, pacman)
        for move in range(STOP + 1):
            if not moves >> move & 1:
                continue
            chance = (1 - p.attack) / n_moves + (best >> move & 1) * p.attack / n_best
            new = _calmer(p, _moved(p, ghost, move))
            meets = _half_cells(p, new, pacman) <= 1
            for j in range(n):
                if meets and not new.scared:
                    out.probability[pools + out.label[j]] += out.probability[j] * chance
                    continue
                placed = _Ghost(p.homes[i], STOP, 0, 0) if meets else new
                out.code[after] = _with_ghost(p, out.code[j], i, placed)
                out.label[after] = out.label[j] + meets
                out.probability[after], after = out.probability[j] * chance, after + 1
        for j in range(after - n):
            out.code[j], out.label[j] = out.code[n + j], out.label[n + j]
            out.probability[j] = out.probability[n + j]
        n = after - n
    for j in range(n):
        out.label[j] = _label(p, _GOES_ON, ate, out.label[j])
    for count in range(p.n_ghosts + 1):
        if out.probability[pools + count] > 0:
            out.code[n], out.label[n] = LOST, _label(p, _CAUGHT, ate, count)
            out.probability[n], n = out.probability[pools + count], n + 1
    return n


@tight_kernel
def explore_pacman(p: PacmanRules, search: Search, s: int, edge: int) -> tuple[int, int]:
    return explore(outcomes, p, search, s, edge)


def _labels(layout: Layout, n_ghosts: int) -> Labels:
    endings: list[list[Occurrence]] = [[], [("lose", None, 1.0)], [("goal", None, 1.0)]]
    meals: list[list[Occurrence]] = [[]]
    for event, places in (("food", layout.food), ("capsule", layout.capsules)):
        meals += [[(event, n + 1, 1.0)] for n in range(len(places))]
    edible = range(1, n_ghosts + 1 if layout.capsules else 0)
    meals += [[*meal, ("ghost", None, float(n))] for n in edible for meal in meals]
    rows = [[*ending, *meal, ("survive", None, 1.0)] for meal in meals for ending in endings]
    ends = np.array([True, *[bool(ending) for ending in endings] * len(meals)])
    return Labels(EVENTS, [[], *rows], ends, ("food", "capsule"))


class Pose(NamedTuple):
    x: int
    y: int
    ghosts: tuple[tuple[Any, ...], ...]  # (x, y, heading); with capsules, scared moves too
    food: tuple[Position, ...]  # that is left
    capsules: tuple[Position, ...] = ()


class Game:
    """A layout made ready for `outcomes`, and the meaning of its codes."""

    def __init__(self, layout: Layout, n_ghosts: int, directional: bool) -> None:
        self.layout, self.labels = layout, _labels(layout, n_ghosts)
        places = [(x, y) for y, x in np.argwhere(layout.drawing != ord("%")).tolist()]
        self._cells = cells = {place: cell for cell, place in enumerate(places)}
        steps = ((1, 0), (0, 1), (-1, 0), (0, -1), (0, 0))
        neighbour = [[cells.get((x + dx, y + dy), -1) for dx, dy in steps] for x, y in places]
        self.rules = rules = PacmanRules(
            np.array(neighbour),
            np.array(places),
            np.zeros(len(places), np.int64),
            np.zeros(len(places), np.int64),
            np.array([cells[place] for place in layout.ghosts[:n_ghosts]], np.int64),
            len(layout.food),
            len(layout.capsules),
            len(places).bit_length(),
            n_ghosts,
            ATTACK if directional else 0.0,
        )
        self._shifts = [ghost_shift(rules, ghost) for ghost in range(n_ghosts + 1)]
        if self._shifts[-1] + len(layout.food) + len(layout.capsules) > 63:
            raise InputError(
                f"environment.max_states: a board with {len(layout.food)} pellets and {n_ghosts} "
                "ghosts is too large for any max_states. Use fewer pellets or ghosts."
            )
        for i, place in enumerate((*layout.capsules, *layout.food)):
            rules.pellet[cells[place]] = 1 << self._shifts[-1] + i
        for i, place in enumerate((*layout.food, *layout.capsules)):
            rules.pellet_number[cells[place]] = i + 1
        # Room for a ghost's four moves, beside the outcomes that they split, and for the pools.
        self.most_outcomes = 4**n_ghosts + 4**n_ghosts // 4 + (n_ghosts + 1) * (n_ghosts > 0)
        ghosts = [(place, STOP) for place in layout.ghosts[:n_ghosts]]
        self.start = self.encode(layout.pacman, ghosts, (*layout.food, *layout.capsules))

    def encode(
        self, pacman: Position, ghosts: list[tuple[Position, int]], food: tuple[Position, ...]
    ) -> int:
        code = self._cells[pacman]
        for shift, (place, heading) in zip(self._shifts, ghosts, strict=False):
            code |= (self._cells[place] | heading << self.rules.cell_bits) << shift
        return code | sum(int(self.rules.pellet[self._cells[place]]) for place in food)

    def positions(self, codes: np.ndarray) -> np.ndarray:
        return self.rules.xy[codes & (1 << self.rules.cell_bits) - 1]

    def ghosts(self, codes: Any) -> list[tuple[np.ndarray, ...]]:
        """Return each ghost's positions, headings and scared moves left."""
        found: list[tuple[np.ndarray, ...]] = []
        for shift, end in pairwise(self._shifts):
            rest = (codes & (1 << end) - 1) >> shift + self.rules.cell_bits
            found.append((self.positions(codes >> shift), rest & 7, rest >> 4))
        return found

    def has_pellet(self, codes: np.ndarray, place: Position) -> np.ndarray:
        return codes & self.rules.pellet[self._cells[place]] != 0

    def pose(self, code: Any) -> Pose:
        layout, ghosts = self.layout, []
        for i in range(self.rules.n_ghosts):
            cell, heading, halfway, scared = _ghost(self.rules, int(code), i)
            ends = self.rules.xy[[cell, self.rules.neighbour[cell, heading]]]
            place = (ends.mean(axis=0) if halfway else ends[0]).tolist()
            ghosts.append((*place, ACTIONS[heading], *([scared] if layout.capsules else [])))
        left = (
            tuple(p for p in places if self.has_pellet(code, p))
            for places in (layout.food, layout.capsules)
        )
        x, y = self.positions(code).tolist()
        return Pose(x, y, tuple(ghosts), *left)

    def pose_after_his_move(self, code: Any, action: int) -> Pose:
        bits = self.rules.cell_bits
        cell = self.rules.neighbour[code & (1 << bits) - 1, action]
        return self.pose((code & ~self.rules.pellet[cell]) >> bits << bits | cell)

    def subgoals(self, codes: np.ndarray) -> np.ndarray:
        pellets = codes >> self._shifts[-1] + len(self.layout.capsules)
        return len(self.layout.food) - np.bitwise_count(pellets)
