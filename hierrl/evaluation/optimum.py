"""What the optimal policy does: whether it finishes, by what path, and what it can repeat."""

from copy import copy
from functools import cached_property

import numpy as np

from hierrl.evaluation.chain import WON_NODE, Chain, unroll
from hierrl.evaluation.exact import Expectation, expectation, follow_to_the_end
from hierrl.evaluation.flow import Visits, Walk
from hierrl.evaluation.policy import greedy
from hierrl.evaluation.repeats import Repeats
from hierrl.evaluation.success import NEVER, is_beyond_precision, longest_win
from hierrl.mdp.graph import UNREACHABLE, endless, on_cycle, steps_until
from hierrl.mdp.memo import per_mdp
from hierrl.mdp.model import MDP
from hierrl.rewards.task import Task
from hierrl.solvers.solution import Solution, solve


@per_mdp
def _can_never_end(mdp: MDP) -> np.ndarray:
    return steps_until(mdp, mdp.tables.successor >= mdp.n_states) == UNREACHABLE


class Optimum:
    def __init__(self, task: Task, limit: int, solution: Solution | None = None) -> None:
        self.task, self.limit, self.solution = task, limit, solution or solve(task)
        self._repeats: dict[bytes, Repeats] = {}

    def for_task(self, task: Task) -> "Optimum":
        """Return this optimum for another task that has the same unshaped rewards."""
        same = copy(self)
        same.task = task
        return same

    @cached_property
    def chain(self) -> Chain:
        return unroll(self.task.mdp.tables, greedy(self.solution.q), 0, False)

    @cached_property
    def longest(self) -> int:
        """As `longest_win`."""
        return longest_win(self.chain, self.task.mdp.tables.start.size)

    @cached_property
    def _followed(self) -> tuple[Walk, Visits]:
        return follow_to_the_end(self.task.mdp, self.chain, self.limit)

    @cached_property
    def expected(self) -> Expectation:
        return expectation(self.task.mdp, self.chain, self.limit, self._followed)

    @property
    def always_wins(self) -> bool:
        """Whether no chance and no tie-break can keep it from a win in time. This is cheap."""
        return self.task.mdp.deterministic and self.longest != NEVER and self.longest <= self.limit

    @property
    def win_probability(self) -> float:
        return 1.0 if self.always_wins else self.expected.win_probability

    @property
    def loss_probability(self) -> float:
        return 0.0 if self.always_wins else self.expected.loss_probability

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
        mdp = self.task.mdp
        if mdp.actions_share_outcomes:  # then only a trap that no slip leaves is for ever
            trapped = _can_never_end(mdp)[self.chain.keys[links["source"]]]
            if not trapped.any():
                return trapped
        elif self.longest != NEVER:
            return np.zeros(links.size, bool)
        return endless(links["source"], links["choice"], links["target"], self.chain.keys.size)

    def endless_links(self, paid_edges: np.ndarray) -> np.ndarray:
        """Return the paid links that some tie-break repeats for ever."""
        paid = paid_edges[self.chain.links["edge"]]
        return np.flatnonzero(paid & self._endless if paid.any() else paid)

    def repeats(self, paid_edges: np.ndarray) -> Repeats:
        if (key := np.packbits(paid_edges).tobytes()) not in self._repeats:
            self._repeats[key] = Repeats(
                self.task.mdp, self.chain, paid_edges, self.limit, lambda: self._followed
            )
        return self._repeats[key]

    @cached_property
    def resolved(self) -> bool:
        """False if rounding error, and not the reward, may decide what the policy does."""
        if not is_beyond_precision(self.task, self.solution.q, self.chain):
            return True
        # Far from the goal it may wander, but if it turns back wherever it can see, it farms.
        paid = self.task.paid_edges() & on_cycle(self.task.mdp)
        return not self.can_win and self.endless_links(paid).size > 0
