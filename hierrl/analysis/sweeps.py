"""How many sweeps of value iteration it takes until the greedy policy is successful."""

from typing import NamedTuple

import numpy as np

from hierrl.algorithms.value_iteration import greedy, planner_for
from hierrl.evaluation.chain import FIRST_NODE, unroll
from hierrl.evaluation.policy import best_actions
from hierrl.evaluation.success import NEVER, longest_win
from hierrl.jit import kernel
from hierrl.mdp.bellman import MAX_SWEEPS, TIE_TOLERANCE, ValueIteration
from hierrl.rewards import Task


class Sweeps(NamedTuple):
    changes: list[tuple[int, int | None]]  # from this sweep on: the longest path, or None
    planner: ValueIteration  # converged, unless only the first success was asked for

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


@kernel
def _ties(q: np.ndarray, states: np.ndarray) -> np.ndarray:
    ties = np.empty(states.size, np.uint64)
    for i in range(states.size):
        ties[i] = best_actions(q, states[i], TIE_TOLERANCE)
    return ties


def sweeps_to_success(task: Task, first_only: bool = False) -> Sweeps:
    """Test the policy of every sweep. With slip, test the path that it means to take.

    The verdict can change only when the ties do in a state that the last test visited, so the
    sweeps in between run at full speed.
    """
    planner, t = planner_for(task), task.steady().mdp.tables
    changes: list[tuple[int, int | None]] = []
    while True:
        q = planner.next_q()
        chain = unroll(t, greedy(q), 0, True)
        longest = longest_win(chain, t.start.size)
        steps = None if longest == NEVER else longest
        if not changes or changes[-1][1] != steps:
            changes.append((planner.sweeps + 1, steps))
        if first_only and steps is not None:
            return Sweeps(changes, planner)
        states = chain.keys[FIRST_NODE:]
        ties = _ties(q, states)
        planner.watch(states)
        while np.array_equal(ties, _ties(q, states)):
            if planner.converged or planner.sweeps >= MAX_SWEEPS:
                planner.watch(states[:0])
                return Sweeps(changes, planner.converge())
            planner.advance(MAX_SWEEPS).next_q(watched_only=True)
