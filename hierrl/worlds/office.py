"""The Office of Toro Icarte and others: twelve rooms, with walls between the cells.

Nothing is used up, and nothing ends the episode. A reward machine says what the task is.
"""

from typing import NamedTuple

import numpy as np

from hierrl.config.schema import Steps
from hierrl.mdp.enumeration import Outcome, enumerate_world
from hierrl.worlds import tiles
from hierrl.worlds.base import World, WorldSpec, first_two, locator
from hierrl.worlds.tiles import Colour, Tile

# The lines between the rooms are no cells: a move goes straight through an opening in one.
PLAN = [
    "#################",
    "#...#...#...#...#",
    "#.b...n...n...c.#",
    "#...#f..#...#...#",
    "##.###.###.###.##",
    "#...#...#...#...#",
    "#.n.#.g.#.e.#.n.#",
    "#...#...#...#...#",
    "##.###########.##",
    "#...#...#..f#...#",
    "#.a...n...n...d.#",
    "#...#...#...#...#",
    "#################",
]
LETTERS = {**{x: x for x in "abcd"}, "e": "mail", "f": "coffee", "g": "office", "n": "plant"}
_MOVES = {"up": (0, -1), "right": (1, 0), "down": (0, 1), "left": (-1, 0)}


class Cell(NamedTuple):
    x: int
    y: int

    @property
    def on_the_plan(self) -> tuple[int, int]:
        return self.x + self.x // 3 + 1, self.y + self.y // 3 + 1


START = Cell(2, 7)


def _step(cell: Cell, action: int) -> list[Outcome]:
    (dx, dy), (x, y) = list(_MOVES.values())[action], cell.on_the_plan
    if PLAN[y + dy][x + dx] != "#":
        cell = Cell(cell.x + dx, cell.y + dy)
    x, y = cell.on_the_plan
    return [Outcome(cell, [LETTERS[PLAN[y][x]]] if PLAN[y][x] in LETTERS else [])]


class Office(WorldSpec):
    max_steps: Steps = 1000

    def build(self) -> World:
        mdp, cells = enumerate_world(
            _step,
            {START: 1.0},
            actions=tuple(_MOVES),
            events=("goal", *LETTERS.values(), "step"),
            max_steps=self.max_steps,
            max_states=self.most_states,
        )
        positions = np.array([cell.on_the_plan for cell in cells])
        drawing = np.array([list(row.encode()) for row in PLAN], np.uint8)
        legend = {"#": tiles.WALL} | {x: tiles.marked(i, x) for i, x in enumerate(LETTERS)}

        def boards(states: np.ndarray) -> np.ndarray:
            boards = tiles.copies(drawing, legend, len(states))
            tiles.place(boards, positions[states], Tile.AGENT, Colour.RED, tiles.NO_DIRECTION)
            return boards

        return World(
            mdp,
            lambda s: "({},{})".format(*cells[s]),
            cells.__getitem__,
            positions.__getitem__,
            boards,
            locate=locator(np.arange(mdp.n_states)),
            cell_of=first_two,
            to_scale=False,
            letters=LETTERS,
        )
