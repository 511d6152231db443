"""A task: an MDP with a price on each event."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hierrl.mdp.labels import ILLEGAL
from hierrl.mdp.model import MDP
from hierrl.rewards.block import event_of, price_key


@dataclass(frozen=True, eq=False)
class Task:
    """An MDP with a price on each event. `once` is already part of the MDP's states."""

    mdp: MDP
    amounts: Mapping[str, float]
    gamma: float
    phi: np.ndarray | None = None  # [S]: the shaping potential
    _constant_q: dict[float, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def paying(self, amounts: Mapping[str, float]) -> "Task":
        """Return the task with these amounts changed."""
        return replace(self, amounts={**self.amounts, **amounts})

    def goal_alone(self) -> "Task":
        """Return the sparse task. Where the goal's amount is not positive, it gets 1."""
        return Task(
            self.mdp, {"goal": self.goal_reward if self.goal_reward > 0 else 1.0}, self.gamma
        )

    @cached_property
    def pay(self) -> np.ndarray:
        """float64[L, keys]: what each key of `amounts` pays."""
        labels = self.mdp.labels
        priced_by = [price_key(self.amounts, event, thing) for event, thing in labels.pairs]
        pay = np.zeros((len(labels.rows), len(self.amounts)))
        for column, (key, amount) in enumerate(self.amounts.items()):
            pay[:, column] = labels.totals(amount * (key == other) for other in priced_by)
        return pay

    def pay_of(self, key: str) -> np.ndarray:
        """float64[L]"""
        return self.pay[:, list(self.amounts).index(key)]

    @cached_property
    def label_reward(self) -> np.ndarray:
        """float64[L]: unshaped. Illegal actions pay -inf, so no maximum picks them."""
        reward = self.pay.sum(axis=1)
        reward[ILLEGAL] = -np.inf
        return reward

    @property
    def largest_reward(self) -> float:
        """The size of the largest reward or penalty on one transition, or 0."""
        return float(np.abs(self.pay.sum(axis=1)).max(initial=0))

    @cached_property
    def intermediate_pay(self) -> np.ndarray:
        """float64[L, events]: the positive rewards of non-terminal events."""
        labels = self.mdp.labels
        # The last pellet is still a pellet, but a world's own final reward is no subgoal.
        counts_at_end = labels.midway.difference(labels.coded)
        also_at_the_end = np.array([event_of(key) in counts_at_end for key in self.amounts], bool)
        return np.maximum(self.pay, 0) * (~labels.ends[:, None] | also_at_the_end)

    @cached_property
    def label_intermediate(self) -> np.ndarray:
        return self.intermediate_pay.sum(axis=1)

    @property
    def intermediate_events(self) -> list[str]:
        paid = self.intermediate_pay.max(axis=0) > 0
        return [event for event, pays in zip(self.amounts, paid, strict=True) if pays]

    @property
    def largest_intermediate(self) -> float:
        """The paper's B_I, or 0."""
        return float(self.intermediate_pay.max(initial=0))

    @property
    def goal_reward(self) -> float:
        """The paper's B."""
        return self.amounts.get("goal", 0.0)

    def paid_edges(self, event: str | None = None) -> np.ndarray:
        """bool[E]: the non-terminal edges that pay this intermediate reward, or any."""
        labels = self.mdp.labels
        pay = self.label_intermediate
        if event is not None:
            pay = self.intermediate_pay[:, list(self.amounts).index(event)]
        return ((pay > 0) & ~labels.ends)[self.mdp.tables.label]

    @cached_property
    def potential(self) -> np.ndarray | None:
        """float64[S + 2]: the shaping potential, which is 0 at termination."""
        return None if self.phi is None else np.append(self.phi, [0.0, 0.0])

    @cached_property
    def unshaped_reward(self) -> np.ndarray:
        """float64[E]"""
        return self.label_reward[self.mdp.tables.label]

    @cached_property
    def edge_reward(self) -> np.ndarray:
        """float64[E]: what learners see, r + gamma Phi(s') - Phi(s)."""
        t, phi = self.mdp.tables, self.potential
        reward = self.label_reward[t.label] if phi is not None else self.unshaped_reward
        return (
            reward if phi is None else reward + self.gamma * phi[t.successor] - phi[self.mdp.source]
        )

    def constant_q(self, value: float) -> np.ndarray:
        """Return Q[S, A] with this value for each legal action. Do not write to it."""
        if value not in self._constant_q:
            self._constant_q[value] = np.where(self.mdp.legal, value, -np.inf)
        return self._constant_q[value]
