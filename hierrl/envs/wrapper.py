"""A reward block on a live environment, so that an audited reward can train any library's agent."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np

from hierrl.config.schema import validate
from hierrl.envs.readers import Model, reader_for
from hierrl.errors import InputError
from hierrl.mdp.graph import goal_distance
from hierrl.rewards.automaton import Automaton, Memory
from hierrl.rewards.block import check_names, event_of, read_reward
from hierrl.rewards.task import Shaping


class EventReward(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Replace an environment's reward with a reward block, in which `native` keeps its own.

    `reward`, `shaping`, `gamma` and `won` mean what they do in a config. With `layout_seed`, a
    MiniGrid world resets to that layout every time. `info` gains `events` and `unshaped_reward`.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        reward: Mapping[str, Any],
        shaping: Mapping[str, Any] | None = None,
        gamma: float = 0.9,
        layout_seed: int | None = None,
        won: Callable[[Any], Any] | None = None,
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, reward=reward, shaping=shaping, gamma=gamma, layout_seed=layout_seed, won=won
        )
        gymnasium.Wrapper.__init__(self, env)
        self._automaton, self.memory = Automaton(read_reward(reward)), Memory()
        self._shaping = None if shaping is None else validate(Shaping, shaping, "shaping")
        self._gamma, self._phi = gamma, 0.0
        self._model = Model(layout_seed or 0, won)
        self._reader = reader_for(env, self._model, "goal" in map(event_of, reward))
        check_names(reward, self._reader.events)
        self._layout_seed = layout_seed if self._reader.has_layouts else None
        if self._shaping is not None and self._shaping.potential == "distance":
            if self._reader.has_layouts and layout_seed is None:
                raise InputError("shaping.potential: distances need one layout. Give layout_seed.")
            distance = goal_distance(self._model.world(env).mdp)
            self._by_state = self._shaping.of_distance(distance, gamma)

    def _potential(self, action: Any = None) -> float:
        if self._shaping is None:
            return 0.0
        if self._shaping.potential == "subgoals":
            if (achieved := self._reader.subgoals()) is None:
                raise InputError(
                    "shaping.potential: this world defines no subgoals. Use `distance`."
                )
            return self._shaping.scale * achieved
        return float(self._by_state[self._reader.state(action)])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._layout_seed is None:
            result = self.env.reset(seed=seed, options=options)
        else:
            # The layout's seed must not fix the noise that comes after it.
            noise = self.np_random if seed is None else np.random.default_rng(seed)
            result = self.env.reset(seed=self._layout_seed, options=options)
            self.np_random = noise
        self.memory = Memory()
        self._reader.begin()
        self._phi = self._potential()
        return result

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        (observation, _, ended, truncated, info), happened = self._reader.step(action)
        self.memory, counted = self._automaton.step(self.memory, happened)
        reward, before = self._automaton.pay(counted), self._phi
        self._phi = 0.0 if ended else self._potential(action)
        info = info | {"events": tuple(e for e, _, _ in happened), "unshaped_reward": reward}
        return observation, reward + self._gamma * self._phi - before, ended, truncated, info
