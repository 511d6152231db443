"""Any world as a Gymnasium environment that steps through its compiled model."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np

from hierrl.envs.base import Episode, read_spec
from hierrl.worlds.paint import paint


class ModelEnv(gymnasium.Env):
    """Takes `reward` and the keys of an `environment` block. It observes the state's number."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self, reward: Mapping[str, Any] | None = None, render_mode: str | None = None, **keys: Any
    ) -> None:
        self.world_spec, self.render_mode = read_spec(keys), render_mode
        world = self.world_spec.build()
        self._mdp, self.letters, self._final = world.mdp, world.letters, None
        rules = SimpleNamespace(labels=world.mdp.labels, start=0, subgoals=None)
        self.episode = Episode(rules, world.mdp.max_steps, reward or world.default_reward)
        self.action_space = gymnasium.spaces.Discrete(world.mdp.n_actions)
        self.observation_space = gymnasium.spaces.Discrete(world.mdp.n_states)
        self._boards = None
        if render_mode and world.boards:
            self._boards = world.boards(np.arange(world.mdp.n_states))

    def ended_in(self, final: Any) -> bool:
        return final == self._final

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.episode.reset()
        start = self.np_random.choice(self._mdp.tables.start, p=self._mdp.start_probability)
        self.episode.code = int(start)
        return self.episode.code, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        mdp, s, a = self._mdp, self.episode.code, self.episode.check(action, self.action_space)
        if not mdp.legal[s, a]:
            raise ValueError(f"The action {mdp.actions[a]} is illegal in state {s}.")
        _, edges, chances = mdp.outcomes(np.array([s * mdp.n_actions + a]))
        edge = self.np_random.choice(edges, p=chances / chances.sum())
        to, label = int(mdp.tables.successor[edge]), mdp.tables.label[edge]
        result = self.episode.advance(to if to < mdp.n_states else -1, label)
        self._final = mdp.labels.finals[label]
        return self.episode.code, *result

    def render(self) -> Any:
        return None if self._boards is None else paint(self._boards[self.episode.code])
