"""Runs what an experiment still lacks, and saves each job as it finishes."""

import math
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Any

import numpy as np

from hierrl.errors import InputError
from hierrl.experiments.executors import Pool
from hierrl.experiments.jobs import Job, run_job
from hierrl.experiments.settings import Setting
from hierrl.experiments.store import Store
from hierrl.mdp.model import MDP
from hierrl.progress import tracked

_JOB_STEPS = 2e8  # the most work to lose to a crash, in steps of Q-learning: about a second
_ROW_STEPS = 200  # what a row of results counts as, at least; this bounds a job's size

Work = list[tuple[Setting, range]]


def missing_work(cells: list[Setting], store: Store) -> Work:
    by_key = {cell.key: cell for cell in sorted(cells, key=lambda cell: cell.runs)}
    return [
        (cell, runs)
        for cell in cells
        if by_key[cell.key] is cell
        for runs in store.missing(cell.key, cell.runs)
    ]


def _split(work: Work, workers: int) -> Iterator[tuple[Setting, range]]:
    """Cut the work into jobs: enough to keep all workers busy to the end, and none very long."""
    left = sum(len(runs) for _, runs in work)
    for cell, runs in work:
        episode = min(cell.world.mdp.max_steps, 1000)
        steps = max(cell.checkpoints, default=0) * (
            1 if cell.algorithm.unit == "steps" else episode
        )
        training = cell.algorithm.step_cost * steps
        testing = cell.rows_per_run * max(episode, _ROW_STEPS)
        longest = max(int(_JOB_STEPS / (training + testing)), 1)
        while runs:
            fair = left if cell.algorithm.plans else math.ceil(left / (2 * workers))
            part = runs[: min(longest, max(fair, 4))]
            yield cell, part
            runs, left = runs[len(part) :], left - len(part)


def run_work(work: Work, pool: Pool, store: Store, judges_paths: bool = True) -> list[str]:
    """Return a line for each job that failed."""
    shared: dict[tuple[MDP, type], tuple[Any, Any]] = {}

    def submit(cell: Setting, runs: range) -> Future[np.ndarray]:
        key = cell.world.mdp, type(cell.algorithm)
        if key not in shared:
            shared[key] = pool.share(cell.world.mdp), pool.share(cell.algorithm.observe(cell.world))
        return pool.executor.submit(run_job, Job.of(cell, runs, judges_paths), *shared[key])

    jobs = _split(work, pool.workers())
    failures: list[str] = []
    running: dict[Future[np.ndarray], tuple[Setting, range]] = {}
    with tracked("Training", sum(len(runs) for _, runs in work)) as advance:
        while True:
            for job in islice(jobs, max(3 * pool.workers() - len(running), 0)):
                running[submit(*job)] = job
            if not running:
                return failures
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                cell, runs = running.pop(future)
                try:
                    records = future.result()
                except InputError:
                    raise
                except Exception as error:
                    failures.append(
                        f"{cell.title}, runs {runs.start} to {runs.stop - 1}: "
                        f"{type(error).__name__}: {error}"
                    )
                else:
                    store.save(cell.key, runs, records)
                advance(len(runs))
