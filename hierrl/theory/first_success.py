"""How many sweeps of value iteration it takes until the greedy policy is successful."""

from typing import NamedTuple

import numpy as np

from hierrl.algorithms.value_iteration import planner_for
from hierrl.evaluation.chain import FIRST_NODE, unroll
from hierrl.evaluation.optimum import Optimum
from hierrl.evaluation.policy import greedy, greedy_masks
from hierrl.evaluation.success import NEVER, longest_win
from hierrl.mdp.graph import UNREACHABLE, goal_distance
from hierrl.rewards.task import Task
from hierrl.solvers.bellman import MAX_SWEEPS, TIE_TOLERANCE, ValueIteration


class SuccessBySweep(NamedTuple):
    changes: list[tuple[int, int | None]]  # from this sweep on: the longest path, or None
    last: int  # the last sweep that was tested

    @property
    def first(self) -> int | None:
        return next((k for k, steps in self.changes if steps is not None), None)

    @property
    def lasting(self) -> int | None:
        """The sweep from which the policy stays successful."""
        since = None
        for k, steps in self.changes:
            since = None if steps is None else since or k
        return since


def _ties_changed(q: np.ndarray, states: np.ndarray, ties: np.ndarray) -> bool:
    """`ties` is 0 in the states that are not watched."""
    watched = states[ties[states] != 0]
    return bool((ties[watched] != greedy_masks(q, watched)).any())


def _is_settled(planner: ValueIteration, optimum: Optimum) -> bool:
    """Whether V_k is so near V* that on the optimal paths no worse action is ever greedy again."""
    q = optimum.solution.q[optimum.chain.keys[FIRST_NODE:]]
    best = q.max(axis=1, keepdims=True)
    gaps = (best - q)[q < best - TIE_TOLERANCE * np.abs(best)]
    return bool(np.ptp(planner.v - optimum.solution.v) < gaps.min(initial=np.inf))


def success_by_sweep(task: Task, optimum: Optimum | None = None) -> SuccessBySweep:
    """Test the policy of every sweep; without the task's `optimum`, only up to the first success.

    The paper counts sweeps only where actions have one outcome, and gamma is below 1. The verdict
    can change only when the ties do in a state that the last test visited, so the sweeps in
    between run at full speed. Values on a loop creep on for ever, so sweeping stops once value has
    had time to cross the world twice, unless success is still to come.
    """
    if not task.mdp.deterministic or task.gamma == 1 or not task.mdp.labels.wins.any():
        return SuccessBySweep([], 0)
    planner, t, distance = planner_for(task), task.mdp.tables, goal_distance(task.mdp)
    changes: list[tuple[int, int | None]] = []
    ties, states = np.zeros(t.n_states, np.uint64), np.empty(0, np.int64)
    q = planner.next_q()  # always the same array
    patience = 100 + 2 * int(distance[distance < UNREACHABLE].max())
    while True:
        if not changes or _ties_changed(q, planner.refresh_watched(), ties):
            q, ties[states] = planner.next_q(), 0
            chain = unroll(t, greedy(q), 0, True)
            longest, states = longest_win(chain, t.start.size), chain.keys[FIRST_NODE:]
            steps = None if longest == NEVER else longest
            if not changes or changes[-1][1] != steps:
                changes.append((planner.sweeps + 1, steps))
            ties[states] = greedy_masks(q, states)
            planner.watch(states)
        if planner.converged or planner.sweeps >= MAX_SWEEPS or (steps and not optimum):
            break
        if planner.sweeps >= patience:
            if optimum and optimum.longest == NEVER:
                changes += [(planner.sweeps + 2, None)] if steps else []
                break
            if optimum and _is_settled(planner, optimum):
                break
            patience *= 2
        planner.advance(patience)
    return SuccessBySweep(changes, planner.sweeps + 1)
