"""The config blocks of the grid worlds, and the `World` that they build."""

from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field

from hierrl.config.schema import FileName, one_of
from hierrl.errors import InputError
from hierrl.mdp.compiler import compile_rules
from hierrl.mdp.model import MDP
from hierrl.worlds import tiles
from hierrl.worlds.base import World, WorldSpec, first_two, locator
from hierrl.worlds.grid.language import DOORS, GATES, KEYS, built_in_map, parse_map, without_spaces
from hierrl.worlds.grid.rules import Grid, Pose, explore_grid
from hierrl.worlds.grid.slip import Slip
from hierrl.worlds.tiles import Colour, Tile

LEGEND: dict[str, tuple[int, int, int]] = {
    "#": tiles.WALL,
    "G": tiles.GOAL,
    "~": tiles.LAVA,
    "o": (Tile.BALL, Colour.BLUE, 0),
    "*": (Tile.BONUS, Colour.YELLOW, 0),
    **{key: (Tile.KEY, colour, 0) for colour, key in enumerate(KEYS)},
    **{door: (Tile.DOOR, colour, tiles.LOCKED) for colour, door in enumerate(DOORS)},
    **{gate: (Tile.GATE, Colour.BLUE, direction) for direction, gate in enumerate(GATES)},
}


def scenery(grid: Grid, codes: np.ndarray) -> np.ndarray:
    """Return each state's board without the agent."""
    marks = {chr(v): tiles.marked(i, s) for i, (v, (s, _)) in enumerate(grid.map.marks.items())}
    boards = tiles.copies(grid.map.drawing, LEGEND | marks, len(codes))
    for i, (symbol, x, y) in enumerate(grid.map.objects):
        opened = (Tile.DOOR, LEGEND[symbol][1], tiles.OPEN)
        boards[grid.used(codes, i), x, y] = opened if symbol in DOORS else tiles.EMPTY
    return boards


def _world(grid: Grid, spec: WorldSpec, slip: Slip) -> World:
    stages, headings = len(grid.map.objects) + 1, 1 if grid.rules.compass else 3
    tables, labels, codes = compile_rules(
        explore_grid,
        grid.rules,
        starts=np.array([grid.start]),
        start_cumulative=np.ones(1),
        n_actions=len(grid.actions),
        most_outcomes=1,
        labels=grid.labels,
        max_states=spec.most_states,
        expected_states=grid.map.drawing.size * stages * headings,
    )
    max_steps = spec.max_steps or grid.default_max_steps
    tables, carried_out = slip.applied_to(tables)
    mdp = MDP(tables, labels, grid.actions, max_steps, subgoals=grid.subgoals(codes))

    def positions(states: np.ndarray) -> np.ndarray:
        return grid.positions(codes[states])

    def boards(states: np.ndarray) -> np.ndarray:
        boards = scenery(grid, codes[states])
        direction = tiles.NO_DIRECTION if grid.rules.compass else codes[states] & 3
        tiles.place(boards, positions(states), Tile.AGENT, Colour.RED, direction)
        return boards

    def describe(s: int) -> str:
        x, y, direction, used = grid.pose(codes[s])
        facing = "" if direction is None else f" facing {tiles.DIRECTIONS[direction]}"
        return f"({x},{y}){facing}" + (f" after {' '.join(used)}" if used else "")

    def name_final(edge: int, _: Any) -> Pose:
        s, outcome = divmod(edge, carried_out.size)
        return grid.pose_after_an_ending(codes[s], carried_out[outcome])

    return World(
        mdp,
        describe,
        lambda s: grid.pose(codes[s]),
        positions,
        boards,
        locate=locator(codes),
        cell_of=first_two,
        name_final=name_final,
        letters=grid.map.letters,
    )


class BuiltInGrid(WorldSpec):
    def grid(self) -> Grid:
        return Grid(built_in_map(self.name))

    def build(self) -> World:
        return _world(self.grid(), self, Slip())


def _as_text(rows: Any) -> Any:
    if not isinstance(rows, list | tuple):
        return rows
    try:
        return "\n".join(map("".join, rows))
    except TypeError:
        raise ValueError("should be a list of rows. Put each row in quotes") from None


class CustomGrid(WorldSpec):
    map: Annotated[str | None, BeforeValidator(_as_text)] = None
    map_file: FileName | None = None
    legend: dict[Annotated[str, BeforeValidator(str)], str] | None = None
    moves: Annotated[str, one_of("turn", "compass")] = "turn"
    slip: Slip = Field(default_factory=Slip)

    @property
    def slip_chance(self) -> float:
        return self.slip.chance

    def inlined(self, read: Callable[[str], str]) -> Self:
        if self.map is None and self.map_file is None:
            raise InputError("environment.map: a grid needs one. Give `map: |` or `map_file`.")
        if self.slip.to == "sideways" and self.moves != "compass":
            raise InputError("environment.slip.to: `sideways` needs `moves: compass`. Add that.")
        legend = tuple((self.legend or {}).items())

        def tidy(text: str) -> str:
            nonlocal legend
            text, legend = without_spaces(text, legend)
            parse_map(text, legend)
            return text

        return self._inline("map", read, tidy).model_copy(update={"legend": dict(legend) or None})

    def grid(self) -> Grid:
        legend = tuple((self.legend or {}).items())
        return Grid(parse_map(self.map or "", legend), self.moves == "compass")

    def build(self) -> World:
        return _world(self.grid(), self, self.slip)
