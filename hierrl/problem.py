"""A world together with a reward block: all that an audit is about, and a learner is given."""

from dataclasses import dataclass
from functools import cached_property

from hierrl.rewards.automaton import Automaton
from hierrl.rewards.block import Reward
from hierrl.rewards.product import product, tracked_objects
from hierrl.rewards.task import Shaping, Task
from hierrl.worlds.base import World


@dataclass(frozen=True, eq=False)
class Problem:
    base: World
    reward: Reward
    shaping: Shaping | None
    gamma: float
    limit: int  # the most steps in an evaluation episode
    max_states: int

    @cached_property
    def world(self) -> World:
        """The base world, with its states extended to remember which objects have paid."""
        base, events = self.base, tracked_objects(self.base.mdp, Automaton(self.reward))
        if not events:
            return base
        if events not in base.extensions:
            base.extensions[events] = base.over(
                *product(base.mdp, Automaton(self.reward), self.max_states)
            )
        return base.extensions[events]

    @property
    def amounts(self) -> dict[str, float]:
        return {event: payment.amount for event, payment in self.reward.items()}

    def task(self) -> Task:
        """Return a new task, whose large arrays live only as long as the caller needs them."""
        return Task(self.world.mdp, self.amounts, self.gamma, self.shaping)
