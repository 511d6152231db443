"""The grid worlds as MiniGrid environments. They step by the compiler's rules, not MiniGrid's."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np
from gymnasium import spaces
from minigrid.core.constants import COLORS, DIR_TO_VEC
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Floor, Wall, WorldObj
from minigrid.minigrid_env import MiniGridEnv
from minigrid.utils.rendering import fill_coords, point_in_triangle, rotate_fn

from hierrl.envs.base import Episode, read_spec
from hierrl.worlds.grid.rules import TURN_ACTIONS, step
from hierrl.worlds.grid.world import scenery
from hierrl.worlds.tiles import DIRECTIONS, Tile

PAPER_REWARD = {"goal": 10, "ball": 1, "key": 2, "door": 2}
_WORLD_KEYS = ("map", "map_file", "legend", "moves", "slip", "max_steps")

Compass = IntEnum("Compass", DIRECTIONS, start=0)  # type: ignore[misc]
Turning = IntEnum("Turning", TURN_ACTIONS[:3], start=0)  # type: ignore[misc]
TurningWithKeys = IntEnum("TurningWithKeys", TURN_ACTIONS, start=0)  # type: ignore[misc]


class Gate(Floor):
    def __init__(self, direction: int) -> None:
        super().__init__("blue")
        self.direction = direction

    def encode(self) -> tuple[int, int, int]:
        tile, colour, _ = super().encode()
        return tile, colour, self.direction

    def render(self, image: np.ndarray) -> None:
        arrow = point_in_triangle((0.25, 0.2), (0.8, 0.5), (0.25, 0.8))
        fill_coords(image, rotate_fn(arrow, 0.5, 0.5, np.pi / 2 * self.direction), COLORS["blue"])


def _thing(tile: int, colour: int, state: int) -> WorldObj | None:
    if tile == Tile.GATE:
        return Gate(state)
    state = 0 if tile == Tile.FLOOR else state
    return Floor("yellow") if tile == Tile.BONUS else WorldObj.decode(tile, colour, state)


def _mission() -> str:
    return "get to the green goal square"


class GridEnv(MiniGridEnv):
    """Takes `reward`, the keys of its `environment` block, and MiniGridEnv's own arguments."""

    def __init__(self, name: str, reward: Mapping[str, Any] | None = None, **options: Any) -> None:
        keys = {key: options.pop(key) for key in _WORLD_KEYS if key in options}
        self.world_spec = read_spec({"name": name, **keys})
        self._world = self.world_spec.grid()
        self.letters = self._world.map.letters
        max_steps = self.world_spec.max_steps or self._world.default_max_steps
        self.episode = Episode(self._world, max_steps, PAPER_REWARD if reward is None else reward)
        # MiniGrid needs three cells a side. The added ones are walls, as the map's edge is.
        size = {"width": max(self._world.width, 3), "height": max(self._world.height, 3)}
        super().__init__(MissionSpace(_mission), max_steps=max_steps, **size, **options)
        known = (Compass, Turning, TurningWithKeys)
        self.actions = next(
            kind for kind in known if tuple(kind.__members__) == self._world.actions
        )
        self.action_space = spaces.Discrete(len(self._world.actions))

    def _gen_grid(self, width: int, height: int) -> None:
        self.episode.reset()
        self.grid = Grid(width, height)
        self.grid.grid[:] = [Wall()] * (width * height)
        self._board = np.zeros((self._world.width, self._world.height, 3), np.uint8)
        self._show_scenery()
        self._show_agent()

    def _show_scenery(self) -> None:
        board = scenery(self._world, np.array([self.episode.code]))[0]
        for x, y in np.argwhere((board != self._board).any(axis=2)).tolist():
            self.grid.set(x, y, _thing(*board[x, y].tolist()))
        self._board = board

    def _show_agent(self) -> None:
        self.agent_pos = tuple(self._world.positions(self.episode.code).tolist())
        self.agent_dir = self.episode.code & 3

    def ended_in(self, final: Any) -> bool:
        return tuple(final[:2]) == self.agent_pos

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        action, achieved = self.episode.check(action, self.action_space), self.episode.subgoals()
        slip = getattr(self.world_spec, "slip", None)
        if slip and slip.chance and self.np_random.random() < slip.chance:
            others = slip.actions(action, int(self.action_space.n))
            action = others[self.np_random.integers(len(others))]
        result = self.episode.advance(*step(self._world.rules, self.episode.code, action))
        self.step_count = self.episode.steps
        self._show_agent()
        if self.episode.over:  # the rules keep no last state, but the picture should show it
            toward = action if self._world.rules.compass else self.agent_dir
            self.agent_pos = tuple((self.agent_pos + DIR_TO_VEC[toward]).tolist())
        if self.episode.subgoals() != achieved:
            self._show_scenery()
        if self.render_mode == "human":
            self.render()
        return self.gen_obs(), *result
