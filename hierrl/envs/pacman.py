"""Pacman as a Gymnasium environment. It steps by the compiler's rules."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from hierrl.envs.base import Episode, read_spec
from hierrl.mdp.compiler import Outcomes
from hierrl.worlds.pacman.rules import ACTIONS, STOP, outcomes
from hierrl.worlds.pacman.world import draw_boards
from hierrl.worlds.paint import paint
from hierrl.worlds.tiles import Tile

PAPER_REWARD = {"goal": 10, "lose": -10, "food": 1}
_SYMBOLS = {
    Tile.WALL: "%",
    Tile.PELLET: ".",
    Tile.GHOST: "G",
    Tile.PACMAN: "P",
    Tile.EMPTY: " ",
    Tile.BALL: "o",
}


class PacmanEnv(gymnasium.Env):
    """Observes the board. `info["action_mask"]` marks the legal actions; any other means stop."""

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self, reward: Mapping[str, Any] | None = None, render_mode: str | None = None, **keys: Any
    ) -> None:
        self.world_spec = read_spec({"name": "pacman", **keys})
        self._game = self.world_spec.game()
        reward = PAPER_REWARD if reward is None else reward
        self.episode = Episode(self._game, self.world_spec.max_steps, reward)
        self.render_mode = render_mode
        self.action_space = gymnasium.spaces.Discrete(len(ACTIONS))
        self.observation_space = gymnasium.spaces.Box(0, 255, self._board().shape, np.uint8)

    def _board(self) -> np.ndarray:
        return draw_boards(self._game, np.array([self.episode.code]))[0]

    def ended_in(self, final: Any) -> bool:
        return True  # his own move fixes where he ends

    def action_masks(self) -> np.ndarray:
        rules = self._game.rules
        return (rules.neighbour[self.episode.code % 2**rules.cell_bits] >= 0).astype(np.int8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.episode.reset()
        return self._board(), {"action_mask": self.action_masks()}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        action = self.episode.check(action, self.action_space)
        out = Outcomes.empty(self._game.most_outcomes)
        n = outcomes(
            self._game.rules,
            self.episode.code,
            action if self.action_masks()[action] else STOP,
            out,
        )
        i = self.np_random.choice(n, p=out.probability[:n])
        reward, ended, truncated, info = self.episode.advance(int(out.code[i]), out.label[i])
        return self._board(), reward, ended, truncated, info | {"action_mask": self.action_masks()}

    def render(self) -> Any:
        if self.render_mode == "ansi":
            rows = self._board()[..., 0].T.tolist()
            return "".join("".join(_SYMBOLS[tile] for tile in row) + "\n" for row in rows)
        return paint(self._board()) if self.render_mode == "rgb_array" else None
