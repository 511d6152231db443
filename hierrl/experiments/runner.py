"""Runs what an experiment still lacks, and saves each job as it finishes."""

import math
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Any

import numpy as np

from hierrl.errors import InputError
from hierrl.experiments.executors import Pool
from hierrl.experiments.jobs import Job, run_job, run_on_a_layout
from hierrl.experiments.lazy_worlds import PassingLayout
from hierrl.experiments.settings import Setting
from hierrl.experiments.store import Store
from hierrl.mdp.model import MDP
from hierrl.progress import tracked

_JOB_STEPS = 2e8  # the most work to lose to a crash, in steps of Q-learning: about a second
_ROW_STEPS = 200  # what a row of results counts as, at least; this bounds a job's size

Work = list[tuple[Setting, range]]


def missing_work(cells: list[Setting], store: Store) -> Work:
    """Those on one layout come together, so that it is compiled as seldom as can be."""
    parts = [part for cell in cells for part in cell.parts()]
    by_key = {part.key: part for part in sorted(parts, key=lambda part: part.runs)}
    wanted = [part for part in parts if by_key[part.key] is part]
    wanted.sort(key=lambda part: getattr(part.compile_world, "seed", -1))
    return [(part, runs) for part in wanted for runs in store.missing(part.key, part.runs)]


def saved_records(parts: list[Setting], store: Store) -> np.ndarray | None:
    """Return all the runs of these parts in turn, or None if any is missing."""
    if any(store.missing(part.key, part.runs) for part in parts):
        return None
    first, *others = (store.load(part.key, part.runs) for part in parts)
    if not others:
        return first
    records = np.empty((sum(part.runs for part in parts), first.shape[1]), first.dtype)
    for i, found in enumerate((first, *others)):
        records[i :: len(parts)] = found
    return records


def _is_passing(cell: Setting) -> bool:
    return isinstance(cell.compile_world, PassingLayout)


def _split(work: Work, workers: int) -> Iterator[tuple[Setting, range]]:
    """Cut the work into jobs: enough to keep all workers busy to the end, and none very long."""
    left = sum(len(runs) for _, runs in work)
    for cell, runs in work:
        episode = 1000 if _is_passing(cell) else min(cell.world.mdp.max_steps, 1000)
        steps_per_unit = 1 if cell.algorithm.unit == "steps" else episode
        steps = max(cell.checkpoints, default=0) * steps_per_unit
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
        if _is_passing(cell):
            return pool.executor.submit(run_on_a_layout, cell, runs)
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
