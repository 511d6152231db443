"""A job trains and evaluates some runs of one setting. It needs nothing but its arguments."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hierrl.algorithms.base import Algorithm, Snapshot
from hierrl.errors import InputError
from hierrl.evaluation.chain import unroll
from hierrl.evaluation.detour import Record, standard_of, takes_best_path
from hierrl.evaluation.exact import expectations
from hierrl.evaluation.rollouts import play
from hierrl.evaluation.success import is_beyond_precision, successful
from hierrl.experiments.settings import Evaluation, Setting
from hierrl.mdp.model import MDP
from hierrl.rewards.block import amounts_of
from hierrl.rewards.task import Task
from hierrl.streams import Purpose, streams


@dataclass(frozen=True, eq=False)
class Job:
    """All but the MDP and what the learner observes, which are large, and which jobs share."""

    amounts: Mapping[str, float]
    gamma: float
    phi: np.ndarray | None
    algorithm: Algorithm
    checkpoints: tuple[int, ...]
    evaluation: Evaluation
    limit: int
    seed: int
    runs: range
    standard: Record | None  # what `best_path` is judged against

    @classmethod
    def of(cls, s: Setting, runs: range, judges_paths: bool = True) -> "Job":
        standard = None
        if judges_paths:
            with suppress(InputError):  # the baseline is past a limit, so `best_path` stays empty
                standard = standard_of(s.baseline.task(), s.limit)
        reward = amounts_of(s.reward), s.gamma, s.phi
        return cls(
            *reward, s.algorithm, s.checkpoints, s.evaluation, s.limit, s.seed, runs, standard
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
    if job.evaluation.exact:
        exact = expectations(mdp, policy, np.arange(len(policy.table)), job.limit)
        found["exact_win"], found["exact_steps"] = exact.win_probability, exact.steps
    found["best_path"] = takes_best_path(task, policy, job.standard, job.limit)
    if job.algorithm.plans:
        chain = unroll(mdp.tables, policy, 0, mdp.deterministic)
        sweeps = snapshot.checkpoint if job.checkpoints else np.inf
        if is_beyond_precision(task, policy.table[0], chain, sweeps):
            found["successful"] = found["best_path"] = np.nan
    return found


def run_job(job: Job, mdp: MDP, observed: Any) -> np.ndarray:
    """Return records[runs, checkpoints]: the `episodes`, and a number in each other field."""
    task = Task(mdp, job.amounts, job.gamma, job.phi)
    size = job.algorithm.batch_size(mdp)
    records: np.ndarray = np.empty(0)
    for first in range(0, len(job.runs), size):
        runs = job.runs[first : first + size]
        rngs = streams(job.seed, runs, Purpose.TRAINING)
        snapshots = job.algorithm.train(task, observed, job.checkpoints, rngs)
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


def run_on_a_layout(part: Setting, runs: range) -> np.ndarray:
    """Compile the world here, since it would take longer to send, and too much room to keep."""
    setting = replace(part).compiled()
    with setting.blamed():
        setting.algorithm.check(setting.task(), setting.world)
        observed = setting.algorithm.observe(setting.world)
        return run_job(Job.of(setting, runs), setting.world.mdp, observed)
