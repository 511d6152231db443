"""How many sweeps of value iteration it takes until the greedy policy is successful."""

from typing import NamedTuple

import numpy as np

from hierrl.algorithms.value_iteration import greedy, planner_for
from hierrl.evaluation.chain import FIRST_NODE, unroll
from hierrl.evaluation.policy import best_actions
from hierrl.evaluation.success import NEVER, longest_win
from hierrl.jit import tight_kernel
from hierrl.mdp.bellman import BLOCK, MAX_SWEEPS, TIE_TOLERANCE, ValueIteration
from hierrl.rewards.task import Task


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


@tight_kernel
def _record_ties(q: np.ndarray, states: np.ndarray, ties: np.ndarray) -> None:
    for s in states:
        ties[s] = best_actions(q, s, TIE_TOLERANCE)


@tight_kernel
def _ties_changed(q: np.ndarray, blocks: np.ndarray, ties: np.ndarray) -> bool:
    """`ties` is 0 in the states that are not watched."""
    for block in blocks:
        for s in range(block * BLOCK, min((block + 1) * BLOCK, ties.size)):
            if ties[s] and ties[s] != best_actions(q, s, TIE_TOLERANCE):
                return True
    return False


def sweeps_to_success(task: Task, first_only: bool = False) -> Sweeps:
    """Test the policy of every sweep. With slip, test the path that it means to take.

    The verdict can change only when the ties do in a state that the last test visited, so the
    sweeps in between run at full speed.
    """
    planner, t = planner_for(task), task.steady().mdp.tables
    changes: list[tuple[int, int | None]] = []
    ties = np.zeros(t.n_states, np.uint64)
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
        _record_ties(q, states, ties)
        planner.watch(states)
        while not _ties_changed(q, planner.refresh_watched(), ties):
            if planner.converged or planner.sweeps >= MAX_SWEEPS:
                planner.watch(states[:0])
                return Sweeps(changes, planner.converge())
            planner.advance(MAX_SWEEPS)
        ties[states] = 0
