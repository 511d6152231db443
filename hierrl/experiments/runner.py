"""Runs what an experiment still lacks, and saves each job as it finishes."""

import math
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Any

import numpy as np

from hierrl.errors import InputError
from hierrl.experiments.executors import Pool
from hierrl.experiments.jobs import Arena, Job, run_job
from hierrl.experiments.plan import Cell
from hierrl.experiments.store import Store
from hierrl.progress import tracked

_JOB_STEPS = 2e8  # the most work to lose to a crash, in steps of Q-learning: about a second
_ROW_STEPS = 200  # what a row of results counts as, at least; this bounds a job's size

Work = list[tuple[Cell, range]]


def missing_work(cells: list[Cell], store: Store) -> Work:
    by_key = {cell.key: cell for cell in sorted(cells, key=lambda cell: cell.setting.runs)}
    return [
        (cell, runs)
        for cell in cells
        if by_key[cell.key] is cell
        for runs in store.missing(cell.key, cell.setting.runs)
    ]


def _split(work: Work, workers: int) -> Iterator[tuple[Cell, range]]:
    """Cut the work into jobs: enough to keep all workers busy to the end, and none very long."""
    left = sum(len(runs) for _, runs in work)
    for cell, runs in work:
        setting, mdp = cell.setting, cell.setting.problem.world.mdp
        episode = min(mdp.max_steps, 1000)
        training = setting.algorithm.step_cost * max(setting.checkpoints, default=0) * episode
        testing = setting.rows_per_run * max(episode, _ROW_STEPS)
        longest = max(int(_JOB_STEPS / (training + testing)), 1)
        while runs:
            fair = left if setting.algorithm.plans else math.ceil(left / (2 * workers))
            part = runs[: min(longest, max(fair, 4))]
            yield cell, part
            runs, left = runs[len(part) :], left - len(part)


def run_work(work: Work, pool: Pool, store: Store) -> list[str]:
    """Return a line for each job that failed."""
    arenas: dict[tuple[int, type], Any] = {}

    def submit(cell: Cell, runs: range) -> Future[np.ndarray]:
        world, algorithm = cell.setting.problem.world, cell.setting.algorithm
        key = id(world), type(algorithm)
        if key not in arenas:
            arenas[key] = pool.share(Arena(world.mdp, algorithm.observe(world)))
        return pool.executor.submit(run_job, arenas[key], Job.of(cell.setting, runs))

    jobs = _split(work, pool.workers())
    failures: list[str] = []
    running: dict[Future[np.ndarray], tuple[Cell, range]] = {}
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
