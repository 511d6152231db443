"""A job trains and evaluates some runs of one cell. It needs nothing but its arguments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hierrl.algorithms.base import Algorithm, Snapshot
from hierrl.evaluation.chain import unroll
from hierrl.evaluation.exact import expectation
from hierrl.evaluation.rollouts import play
from hierrl.evaluation.success import is_beyond_precision, successful
from hierrl.experiments.settings import Evaluation, Setting
from hierrl.mdp.model import MDP
from hierrl.rewards.task import Shaping, Task
from hierrl.streams import Purpose, streams


class Arena(NamedTuple):
    """The large part of a job, which many jobs share."""

    mdp: MDP
    observed: Any


@dataclass(frozen=True)
class Job:
    amounts: Mapping[str, float]
    gamma: float
    shaping: Shaping | None
    algorithm: Algorithm
    checkpoints: tuple[int, ...]
    evaluation: Evaluation
    limit: int
    seed: int
    runs: range

    @classmethod
    def of(cls, s: Setting, runs: range) -> "Job":
        p = s.problem
        return cls(
            p.amounts,
            p.gamma,
            p.shaping,
            s.algorithm,
            s.checkpoints,
            s.evaluation,
            p.limit,
            s.seed,
            runs,
        )


def _evaluate(task: Task, job: Job, runs: range, snapshot: Snapshot) -> dict[str, Any]:
    mdp, policy = task.mdp, snapshot.policy
    rngs = streams(job.seed, runs, Purpose.EVALUATION, snapshot.checkpoint)
    found = {
        "checkpoint": snapshot.checkpoint,
        "episodes": play(task, policy, rngs, job.evaluation.episodes, job.limit),
        "successful": successful(mdp, policy),
        "train_steps": snapshot.train_steps,
        **snapshot.extras,
    }
    if job.algorithm.plans:
        chain = unroll(task.steady().mdp.tables, policy, 0, True)
        if is_beyond_precision(
            task, policy.table[0], chain, snapshot.checkpoint if job.checkpoints else np.inf
        ):
            found["successful"] = np.nan
    if job.evaluation.exact:
        chains = (unroll(mdp.tables, policy, run, False) for run in range(len(policy.table)))
        exact = np.array([expectation(mdp, chain, job.limit) for chain in chains])
        found["exact_win"], _, found["exact_steps"] = exact.T
    return found


def run_job(arena: Arena, job: Job) -> np.ndarray:
    """Return records[runs, checkpoints]: the `episodes`, and a number in each other field."""
    task = Task(arena.mdp, job.amounts, job.gamma, job.shaping)
    size = job.algorithm.batch_size(arena.mdp)
    records: np.ndarray = np.empty(0)
    for first in range(0, len(job.runs), size):
        runs = job.runs[first : first + size]
        rngs = streams(job.seed, runs, Purpose.TRAINING)
        snapshots = job.algorithm.train(task, arena.observed, job.checkpoints, rngs)
        for i, snapshot in enumerate(snapshots):
            found = _evaluate(task, job, runs, snapshot)
            if records.size == 0:
                episodes = found["episodes"]
                fields: list[Any] = [(name, "<f8") for name in found if name != "episodes"]
                fields.append(("episodes", episodes.dtype, episodes.shape[1:]))
                records = np.empty((len(job.runs), len(job.checkpoints) or 1), fields)
            for name, value in found.items():
                records[name][first : first + size, i] = value
        del snapshot  # or its table would live on beside the next batch's
    return records
