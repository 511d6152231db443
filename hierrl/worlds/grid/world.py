"""The config blocks of the grid worlds, and the `World` that they build."""

from collections.abc import Callable
from typing import Annotated, Self

import numpy as np

from hierrl.config.schema import FileName, Share, one_of
from hierrl.errors import InputError
from hierrl.mdp.compiler import compile_rules
from hierrl.mdp.model import MDP, with_slip
from hierrl.worlds import tiles
from hierrl.worlds.base import World, WorldSpec, locator
from hierrl.worlds.grid.language import DOORS, GATES, KEYS, built_in_map, parse_map
from hierrl.worlds.grid.rules import Grid, explore_grid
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
    boards = tiles.copies(grid.map.drawing, LEGEND, len(codes))
    for i, (symbol, x, y) in enumerate(grid.map.objects):
        opened = (Tile.DOOR, LEGEND[symbol][1], tiles.OPEN)
        boards[grid.used(codes, i), x, y] = opened if symbol in DOORS else tiles.EMPTY
    return boards


def _world(grid: Grid, spec: WorldSpec, slip: float = 0.0) -> World:
    tables, labels, codes = compile_rules(
        explore_grid,
        grid.rules,
        starts=np.array([grid.start]),
        start_cumulative=np.ones(1),
        n_actions=len(grid.actions),
        most_outcomes=1,
        labels=grid.labels,
        max_states=spec.max_states,
        expected_states=grid.map.drawing.size
        * (len(grid.map.objects) + 1)
        * (1 if grid.rules.compass else 3),
    )
    max_steps = spec.max_steps or grid.default_max_steps
    mdp = MDP(
        with_slip(tables, slip), labels, grid.actions, max_steps, subgoals=grid.subgoals(codes)
    )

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

    return World(
        mdp,
        describe,
        lambda s: grid.pose(codes[s]),
        positions,
        boards,
        locate=locator(codes),
    )


class BuiltInGrid(WorldSpec):
    def grid(self) -> Grid:
        return Grid(built_in_map(self.name))

    def build(self) -> World:
        return _world(self.grid(), self)


class CustomGrid(WorldSpec):
    map: str | None = None
    map_file: FileName | None = None
    moves: Annotated[str, one_of("turn", "compass")] = "turn"
    slip: Share = 0.0

    def inlined(self, read: Callable[[str], str]) -> Self:
        if self.map is None and self.map_file is None:
            raise InputError("environment.map: a grid needs one. Give `map: |` or `map_file`.")
        return self._inline("map", read, parse_map)

    def grid(self) -> Grid:
        return Grid(parse_map(self.map or ""), self.moves == "compass")

    def build(self) -> World:
        return _world(self.grid(), self, self.slip)
