"""The paper's section 3, for rewards that lie on transitions.

An *arrival* is where a paid, non-terminal transition leads: the paper's intermediate state.
"""

from functools import cached_property

import numpy as np

from hierrl.jit import i64, kernel
from hierrl.mdp.graph import UNREACHABLE, goal_distance, on_cycle, steps_until
from hierrl.mdp.model import Tables, state_edges
from hierrl.rewards.task import Task


@kernel
def _fewest_paid(t: Tables, paid: np.ndarray) -> int:
    """Return the fewest paid edges on a winning path, by searching one layer of them at a time."""
    seen = np.zeros(t.n_states + 2, np.bool_)
    layer, n_paid = [i64(s) for s in t.start], 0
    while layer:
        stack, layer = layer, layer[:0]
        while stack:
            s = stack.pop()
            if s == t.n_states:
                return n_paid
            if s < t.n_states and not seen[s]:
                seen[s] = True
                start, end = state_edges(t, s)
                for edge in range(start, end):
                    if not seen[t.successor[edge]]:
                        (layer if paid[edge] else stack).append(i64(t.successor[edge]))
        n_paid += 1
    return 0


class Structure:
    def __init__(self, task: Task) -> None:
        self.task, self.mdp = task, task.mdp
        self.paid = self.task.paid_edges()
        self.arrivals = np.unique(self.mdp.tables.successor[self.paid])
        self.to_goal = goal_distance(self.mdp)
        self.alive = self.to_goal[: self.mdp.n_states] < UNREACHABLE

    @cached_property
    def repeatable(self) -> np.ndarray:
        """The paid edges that lie on a cycle, against Assumption 3.2."""
        return (
            np.flatnonzero(self.paid & on_cycle(self.mdp)) if self.arrivals.size else self.arrivals
        )

    @cached_property
    def to_subgoal(self) -> np.ndarray:
        """D(s, S_I), Eq. (4.4)."""
        return steps_until(self.mdp, self.paid)

    @cached_property
    def straight_to_goal(self) -> np.ndarray:
        """The distance to the goal by way of no subgoal (Definition 3.4)."""
        return steps_until(self.mdp, self.mdp.tables.successor == self.mdp.won, ~self.paid)

    @cached_property
    def fewest_subgoals(self) -> int:
        """The n of Assumption 3.3 (b)."""
        return _fewest_paid(self.mdp.tables, self.paid)

    @cached_property
    def kind(self) -> str:
        if not self.arrivals.size:
            return "sparse"
        if self.repeatable.size:
            return "NOW"
        # No arrival can come twice, so paths that each take them all take them in one order.
        return "OWSP" if self.fewest_subgoals == self.alive[self.arrivals].sum() else "OWMP"

    @property
    def one_way(self) -> bool:
        return self.kind in ("OWSP", "OWMP")

    @cached_property
    def _to_next_reward(self) -> np.ndarray:
        return np.minimum(self.to_subgoal, self.to_goal)

    @cached_property
    def min_gap(self) -> int | None:
        """The h of Assumption 3.5."""
        if not self.one_way:
            return None
        gap = int(self._to_next_reward[self.arrivals].min())
        return gap if gap < UNREACHABLE else None

    @cached_property
    def bound(self) -> int | None:
        """The sweeps that the paper says suffice: Proposition 4.1, Eq. (4.3), or section 5."""
        if self.kind == "NOW" or not self.mdp.deterministic:
            return None
        start = self.mdp.tables.start
        if self.kind == "sparse":
            gaps = self.to_goal[start]
        elif self.kind == "OWSP":
            gaps = self._to_next_reward[np.append(start, self.arrivals)]
        else:
            gaps = self._to_next_reward[: self.mdp.n_states][self.alive]
        return int(gaps[gaps < UNREACHABLE].max(initial=0)) or None
