"""A reward block on a live environment, so that an audited reward can train any library's agent."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from hierrl.config.schema import validate
from hierrl.errors import InputError
from hierrl.mdp.enumeration import Outcome, occurrences
from hierrl.mdp.graph import goal_distance
from hierrl.mdp.model import Occurrence
from hierrl.rewards import Ledger, Shaping
from hierrl.worlds.base import World
from hierrl.worlds.imported import minigrid, toy_text
from hierrl.worlds.imported.spec import Gymnasium, is_minigrid


class _Own:
    """Each reader tells the events of a step, and where the environment stands in its model."""

    def __init__(self, env: Any) -> None:
        self._episode = env.unwrapped.episode
        self.events = self._episode.labels.events

    def begin(self, observation: Any) -> None:
        pass

    def read(self, action: int, observation: Any, reward: Any, ended: bool) -> list[Occurrence]:
        return self._episode.happened

    def subgoals(self) -> int:
        return self._episode.subgoals()

    def state(self, world: World, numbers: Mapping[Any, int]) -> int:
        return numbers[self._episode.code]


class _ToyText:
    events = toy_text.EVENTS

    def __init__(self, env: Any) -> None:
        self._env, self._wins = env, toy_text.win_rule(env.unwrapped)

    def begin(self, observation: Any) -> None:
        self._state = toy_text.state_of(self._env, observation)

    def read(self, action: int, observation: Any, reward: Any, ended: bool) -> list[Occurrence]:
        self.begin(observation)
        return occurrences(Outcome(won=ended and self._wins(self._state, reward), native=reward))

    def subgoals(self) -> int:
        raise InputError("shaping.potential: this world defines no subgoals. Use `distance`.")

    def state(self, world: World, numbers: Mapping[Any, int]) -> int:
        return numbers[self._state]


class _MiniGrid:
    events = minigrid.EVENTS

    def __init__(self, env: Any) -> None:
        self._env = env.unwrapped

    def begin(self, observation: Any) -> None:
        self._witness, self._state = minigrid.Witness(self._env), 0
        self._unfollowed: list[int] = []

    def read(self, action: int, observation: Any, reward: Any, ended: bool) -> list[Occurrence]:
        outcome = self._witness.outcome(reward, ended)
        self._witness.look()
        self._unfollowed.append(action)
        return occurrences(outcome)

    def subgoals(self) -> int:
        return self._witness.subgoals()

    def state(self, world: World, numbers: Mapping[Any, int]) -> int:
        while self._unfollowed:
            edge = self._state * world.mdp.n_actions + self._unfollowed.pop(0)
            self._state = int(world.mdp.tables.successor[edge])
        return self._state


class EventReward(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Replace the reward of a MiniGrid, toy-text or hierrl environment with a reward block.

    `reward`, `shaping` and `gamma` mean what they do in a config. With `layout_seed`, a MiniGrid
    world resets to that layout every time. `info` gains `events` and `unshaped_reward`.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        reward: Mapping[str, Any],
        shaping: Mapping[str, Any] | None = None,
        gamma: float = 0.9,
        layout_seed: int | None = None,
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, reward=reward, shaping=shaping, gamma=gamma, layout_seed=layout_seed
        )
        gymnasium.Wrapper.__init__(self, env)
        own = getattr(env.unwrapped, "world_spec", None)
        if not (own or is_minigrid(env) or hasattr(env.unwrapped, "P")):
            raise InputError(f"{env} is neither a MiniGrid world nor one with a toy-text `P`.")
        self._reader = _Own(env) if own else _MiniGrid(env) if is_minigrid(env) else _ToyText(env)
        self._ledger = Ledger(reward, self._reader.events)
        self._shaping = None if shaping is None else validate(Shaping, shaping, "shaping")
        self._gamma = gamma
        self._layout_seed = layout_seed if isinstance(self._reader, _MiniGrid) else None
        if self._shaping is not None and self._shaping.potential == "distance":
            if isinstance(self._reader, _MiniGrid) and layout_seed is None:
                raise InputError("shaping.potential: distances need one layout. Give layout_seed.")
            spec = own or Gymnasium(name="gymnasium", env=env, layout_seed=layout_seed or 0)
            self._world = spec.build()
            self._numbers = {
                name: s for s, name in enumerate(np.asarray(self._world.names).tolist())
            }
            self._by_state = self._shaping.of_distance(goal_distance(self._world.mdp), gamma)

    def _potential(self) -> float:
        if self._shaping is None:
            return 0.0
        if self._shaping.potential == "subgoals":
            return self._shaping.scale * self._reader.subgoals()
        return float(self._by_state[self._reader.state(self._world, self._numbers)])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        seed = seed if self._layout_seed is None else self._layout_seed
        observation, info = self.env.reset(seed=seed, options=options)
        self._ledger.reset()
        self._reader.begin(observation)
        self._phi = self._potential()
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, native, ended, truncated, info = self.env.step(action)
        happened = self._reader.read(int(action), observation, native, ended)
        reward, before = self._ledger.pay(happened), self._phi
        self._phi = 0.0 if ended else self._potential()
        info = info | {"events": tuple(e for e, _, _ in happened), "unshaped_reward": reward}
        return observation, reward + self._gamma * self._phi - before, ended, truncated, info
