"""What the optimal policy does: whether it finishes, by what path, and what it can repeat."""

from functools import cached_property

import numpy as np

from hierrl.evaluation.chain import WON_NODE, Chain, unroll
from hierrl.evaluation.exact import Expectation, expectation
from hierrl.evaluation.policy import greedy
from hierrl.evaluation.repeats import Repeats
from hierrl.evaluation.success import NEVER, is_beyond_precision, longest_win
from hierrl.mdp.graph import endless, on_cycle
from hierrl.rewards.task import Task
from hierrl.solvers.solution import Solution, solve


class Optimum:
    def __init__(self, task: Task, limit: int, solution: Solution | None = None) -> None:
        self.task, self.limit, self.solution = task, limit, solution or solve(task)
        self._repeats: dict[bytes, Repeats] = {}

    @cached_property
    def chain(self) -> Chain:
        return unroll(self.task.mdp.tables, greedy(self.solution.q), 0, False)

    @cached_property
    def longest(self) -> int:
        """As `longest_win`."""
        return longest_win(self.chain, self.task.mdp.tables.start.size)

    @cached_property
    def expected(self) -> Expectation:
        return expectation(self.task.mdp, self.chain, self.limit)

    @property
    def steps(self) -> float | None:
        """The longest path over ties (None if one never wins); with chance, the mean."""
        if not self.task.mdp.predictable:
            return self.expected.steps
        return None if self.longest == NEVER else self.longest

    @cached_property
    def can_win(self) -> bool:
        return bool((self.chain.links["target"] == WON_NODE).any())

    @cached_property
    def _endless(self) -> np.ndarray:
        links = self.chain.links
        if self.longest != NEVER:
            return np.zeros(links.size, bool)
        return endless(links["source"], links["choice"], links["target"], self.chain.keys.size)

    def endless_links(self, paid_edges: np.ndarray) -> np.ndarray:
        """Return the paid links that some tie-break repeats for ever."""
        paid = paid_edges[self.chain.links["edge"]]
        return np.flatnonzero(paid & self._endless if paid.any() else paid)

    def repeats(self, paid_edges: np.ndarray) -> Repeats:
        if (key := np.packbits(paid_edges).tobytes()) not in self._repeats:
            self._repeats[key] = Repeats(self.task.mdp, self.chain, paid_edges, self.limit)
        return self._repeats[key]

    @cached_property
    def resolved(self) -> bool:
        """False if rounding error, and not the reward, may decide what the policy does."""
        if not is_beyond_precision(self.task, self.solution.q, self.chain):
            return True
        # Far from the goal it may wander, but if it turns back wherever it can see, it farms.
        paid = self.task.paid_edges() & on_cycle(self.task.mdp)
        return not self.can_win and self.endless_links(paid).size > 0
