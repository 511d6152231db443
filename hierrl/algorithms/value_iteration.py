"""Synchronous value iteration as an algorithm. After k sweeps its policy looks k steps ahead."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from hierrl.algorithms.base import Algorithm, Snapshot
from hierrl.evaluation.policy import greedy
from hierrl.mdp.model import MDP
from hierrl.rewards.task import Task
from hierrl.solvers.bellman import ValueIteration
from hierrl.solvers.solution import solve


def planner_for(task: Task) -> ValueIteration:
    """Sweeping shaped rewards from zero ranks actions just as sweeping the unshaped ones from the
    potential does. We do the second, in which no rounding error blurs a tie."""
    return ValueIteration(task.mdp, task.label_reward, task.gamma, task.potential)


class Planner(Algorithm):
    default_checkpoints: ClassVar[tuple[int, ...]] = ()  # until convergence
    plans: ClassVar[bool] = True
    learns_quickly: ClassVar[bool] = False

    @property
    def step_cost(self) -> float:
        return 0.0

    def batch_size(self, mdp: MDP) -> int:
        return 10**9  # the plan is the same in every run

    def train(
        self, task: Task, observed: Any, checkpoints: Sequence[int], rngs: np.ndarray
    ) -> Iterator[Snapshot]:
        planner = planner_for(task)
        if not checkpoints and task.gamma == 1:  # sweeps would tie dawdling with finishing
            solution = solve(task)
            yield Snapshot(solution.sweeps, greedy(solution.q), 0)
        elif not checkpoints:
            yield Snapshot(planner.converge().sweeps, greedy(planner.next_q()), 0)
        for k in checkpoints:
            q = planner.advance(k - 1).next_q() if k else task.constant_q(0.0)
            yield Snapshot(k, greedy(q), 0)
