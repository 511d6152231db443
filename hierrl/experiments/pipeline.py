"""An experiment from start to finish."""

import platform
import sys
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hierrl.errors import InputError, JobsFailedError
from hierrl.experiments import executors
from hierrl.experiments.cluster import cluster
from hierrl.experiments.columns import column_names, write_csv, write_rows
from hierrl.experiments.folder import claim, default_folder, has_finished_results, publish
from hierrl.experiments.manifest import identity
from hierrl.experiments.plan import Experiment
from hierrl.experiments.results import Results, trial_blocks
from hierrl.experiments.runner import missing_work, run_work, saved_records
from hierrl.experiments.settings import Setting
from hierrl.experiments.speedups import speedups
from hierrl.experiments.statistics import summarise

MAX_WORKERS = 1024
_LIBRARIES = ("numpy", "numba", "gymnasium", "minigrid", "jax", "optax", "distributed")


@dataclass(frozen=True)
class RunOptions:
    """How to run an experiment. None of this changes its results."""

    out: Path | None = None
    workers: int | None = None
    cluster: str | None = None
    overwrite: bool = False
    plots: bool = False  # whether the caller will draw them

    def __post_init__(self) -> None:
        if self.workers is not None and not 1 <= self.workers <= MAX_WORKERS:
            raise InputError(f"--workers: {self.workers} should be from 1 to {MAX_WORKERS}.")

    def pool(self, layouts: int) -> AbstractContextManager[executors.Pool]:
        """Return where to run jobs that compile this many layouts."""
        return (
            cluster(self.cluster) if self.cluster else executors.local_pool(self.workers, layouts)
        )

    def in_default_folder(self, parent: Path, experiment: Experiment) -> "RunOptions":
        """Without `out`, choose a folder under `parent` that holds no other experiment."""
        if self.out is not None:
            return self
        return replace(self, out=default_folder(parent, experiment, self.plots, self.overwrite))


def _notes(records: dict[Setting, np.ndarray]) -> list[str]:
    notes = {note: None for cell in records for note in cell.notes}
    for cell, found in records.items():
        last, largest = found["episodes"][:, -1], cell.task().largest_intermediate
        if ((last["steps"] == cell.limit) & (last["intermediate"] > 10 * largest)).mean() > 0.5:
            notes[
                f"{cell.title}: the learner seems to be farming: it collects subgoal rewards until "
                "time runs out. `hierrl audit` shows the loop."
            ] = None
        if cell.algorithm.plans and np.isnan(found["successful"]).any():
            notes[
                f"{cell.title}: the goal is too far for a float to tell the actions apart, so its "
                "ties are rounding error and `successful` is left empty. Raise gamma."
            ] = None
    return list(notes)


def _described(experiment: Experiment, records: dict[Setting, np.ndarray]) -> dict[str, Any]:
    manifest = identity(experiment)
    used = {name: sys.modules[name].__version__ for name in _LIBRARIES if sys.modules.get(name)}
    manifest["versions"] |= {"python": platform.python_version(), **used}
    units = {cell.algorithm.unit: None for cell in experiment.cells}
    return manifest | {
        "swept": experiment.swept,
        "unit": " or ".join(units),
        "notes": _notes(records),
        "has_chance": not all(cell.world.mdp.deterministic for cell in experiment.cells),
    }


def _tables(experiment: Experiment, records: dict[Setting, np.ndarray]) -> dict[str, Any]:
    summaries = {cell: summarise(found, len(cell.layouts)) for cell, found in records.items()}
    summary = [
        {"setting": cell.name, **cell.point, **row}
        for cell, rows in summaries.items()
        for row in rows
    ]
    tables = {"summary": summary, "speedups": speedups(records)}
    if experiment.swept:
        from hierrl.experiments.sweep_tables import sweep_tables

        tables |= sweep_tables(summaries)
    return {name: rows for name, rows in tables.items() if rows}


def run_experiment(experiment: Experiment, how: RunOptions) -> Results:
    """Run what is missing, and write the tables."""
    began = time.perf_counter()
    with claim(how.out, experiment, how.plots, how.overwrite) as store:
        work, failures = missing_work(experiment.cells, store), []
        if work:
            with how.pool(sum(bool(part.part_of) for part, _ in work)) as pool:
                failures = run_work(work, pool, store)
        trained = time.perf_counter()
        saved = {cell: saved_records(cell.parts(), store) for cell in experiment.cells}
        records = {cell: found for cell, found in saved.items() if found is not None}
        manifest, tables = _described(experiment, records), _tables(experiment, records)
        manifest |= {
            "complete": not failures,
            "runs_computed": sum(len(runs) for _, runs in work),
            "timings": {"jobs": trained - began, "tables": time.perf_counter() - trained},
        }
        if how.out and records and not (failures and has_finished_results(how.out)):
            writers: dict[str, Any] = {
                f"{name}.csv": partial(write_rows, rows=rows) for name, rows in tables.items()
            }
            names = column_names(trial_blocks(records, slice(1)))
            writers["trials.csv"] = partial(write_csv, names=names, blocks=trial_blocks(records))
            publish(how.out, experiment, manifest, writers, how.plots)
            store.keep_only(part.key for cell in experiment.cells for part in cell.parts())
    if failures:
        kept = f" The rest is saved in {how.out}; the same command retries them." if how.out else ""
        raise JobsFailedError("\n".join([f"{len(failures)} jobs failed.{kept}", *failures[:20]]))
    return Results(manifest, tables, how.out, records)
