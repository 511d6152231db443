"""What hierrl's own environments share."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from hierrl.config.schema import validate
from hierrl.files import read_text
from hierrl.mdp.labels import Labels, Occurrence
from hierrl.rewards.automaton import Automaton, Memory
from hierrl.rewards.block import check_names, read_reward
from hierrl.worlds import world_block


def read_spec(keys: Mapping[str, Any]) -> Any:
    """Return the `environment` block with these keys."""
    spec = validate(world_block(keys["name"]), keys, "environment")
    return spec.inlined(read_text)


class Episode:
    """The state of play in a world whose rules work on codes."""

    def __init__(self, rules: Any, max_steps: int, reward: Mapping[str, Any]) -> None:
        self._rules, self._max_steps = rules, max_steps
        self.labels: Labels = rules.labels
        check_names(reward, self.labels.events)
        self._automaton = Automaton(read_reward(reward))
        self.reset()

    def reset(self) -> None:
        self.code: int = self._rules.start
        self.steps, self.over = 0, False
        self.happened: list[Occurrence] = []
        self.memory = Memory()

    def subgoals(self) -> int | None:
        return self._rules.subgoals and int(self._rules.subgoals(np.int64(self.code)))

    def check(self, action: Any, space: gymnasium.Space) -> int:
        if self.over:
            raise gymnasium.error.ResetNeeded("The episode has ended. Call reset().")
        if not space.contains(int(action)):
            raise ValueError(f"Unknown action {action}: the action space is {space}.")
        return int(action)

    def advance(self, code: int, label: int) -> tuple[float, bool, bool, dict[str, Any]]:
        """Take on a step's outcome. Return its reward, terminated, truncated and info."""
        self.steps, self.over = self.steps + 1, code < 0
        self.code = self.code if self.over else code
        self.happened = list(self.labels.rows[label])
        self.memory, counted, _ = self._automaton.step(self.memory, self.happened, self.over)
        info = {"events": tuple(event for event, _, _ in self.happened)}
        truncated = not self.over and self.steps >= self._max_steps
        return self._automaton.pay(counted), self.over, truncated, info
