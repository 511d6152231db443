"""A setting's model and its solution, as arrays."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from hierrl.errors import InputError
from hierrl.experiments.settings import Setting
from hierrl.solvers.solution import solve


class OverStates(ABC):
    """A policy over a setting's states, with their names."""

    def __init__(self, setting: Setting) -> None:
        self._world, self.actions = setting.world, list(setting.world.mdp.actions)

    @abstractmethod
    def _action(self, s: int) -> int: ...

    @cached_property
    def states(self) -> list[Any]:
        return [self._world.name(s) for s in range(self._world.mdp.n_states)]

    @cached_property
    def stages(self) -> list[str] | None:
        """The reward machine's state in each, if there is a machine."""
        stages = self._world.mdp.stages
        return None if stages is None else [stages.names[i] for i in stages.of_state]

    def act(self, env: Any) -> Any:
        """Return the action in a live environment's present state, for its `step`."""
        world = self._world
        if world.locate is None:
            raise InputError("this world has no live environment. Use policy[states.index(state)].")
        a = self._action(world.locate(env))
        return a if world.live_actions is None else world.live_actions[a]


class Solved(OverStates):
    """S states, all of them non-terminal, and A actions. Rewards and values are unshaped."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._solution, self.gamma = solve(setting.task()), setting.gamma

    def __repr__(self) -> str:
        size = f"{self._world.mdp.n_states:,} states, {len(self.actions)} actions"
        return f"<Solved: {size}, V*(start) = {self._solution.start_value:.7g}>"

    @cached_property
    def V(self) -> np.ndarray:
        """[S]"""
        return self._solution.values().copy()

    @cached_property
    def Q(self) -> np.ndarray:
        """[S, A]: -inf where an action is illegal."""
        return self._solution.values(of_actions=True).copy()

    @cached_property
    def policy(self) -> np.ndarray:
        """[S]: an optimal action."""
        return self._solution.q.argmax(axis=1)

    @property
    def error_bound(self) -> float:
        """No value is further than this from the true one."""
        return self._solution.error_bound

    @cached_property
    def start(self) -> np.ndarray:
        """[S]: the chance of starting in each state."""
        mdp = self._world.mdp
        return np.bincount(mdp.tables.start, mdp.start_probability, mdp.n_states)

    @cached_property
    def P(self) -> Any:
        """scipy CSR [S * A, S]. A row is short of 1 where the episode can end."""
        return self._world.mdp.transition_matrix()

    @cached_property
    def R(self) -> np.ndarray:
        """[S, A]: the expected reward; -inf where an action is illegal."""
        return self._world.mdp.per_pair(self._solution.reward).copy()

    def _action(self, s: int) -> int:
        return int(self.policy[s])
