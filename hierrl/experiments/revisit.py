"""Rebuilding the settings of saved results, if they are still what made those results."""

import numpy as np

from hierrl.errors import InputError
from hierrl.experiments.config import Config
from hierrl.experiments.jobs import Job, run_job
from hierrl.experiments.manifest import CONFIG, config_was_edited, made_by_this_version
from hierrl.experiments.plan import Experiment, plan
from hierrl.experiments.results import Results, trial_blocks
from hierrl.experiments.settings import Setting


def _replays(cell: Setting, results: Results) -> bool:
    """Whether the cell's first run comes out as it was saved."""
    cell = cell.parts()[0]
    trials, job = results.trials, Job.of(cell, range(1), judges_paths=False)
    found = run_job(job, cell.world.mdp, cell.algorithm.observe(cell.world))
    again = next(trial_blocks({cell: found}))
    saved = trials[(trials["setting"] == cell.name) & (trials["run"] == 0)]
    return len(saved) >= again["steps"].size and all(
        np.allclose(saved[column][: again[column].size], again[column])
        for column in ("won", "steps", "return", "train_steps")
    )


def _belongs(cells: list[Setting], results: Results) -> bool:
    saved = results.manifest["cells"]
    if not all(cell.title in saved for cell in cells):
        return False
    if all(saved[cell.title][0] == cell.key for cell in cells):
        return True
    # Keys compare only within a version.
    return not made_by_this_version(results.manifest) and _replays(cells[0], results)


def saved_experiment(results: Results, run_code: bool) -> Experiment:
    """Raise UntrustedError if that needs the folder's code, and InputError if they changed."""
    assert results.folder is not None
    if config_was_edited(results.folder, results.manifest):
        raise InputError(f"{CONFIG} was edited after these results were made.")
    config = Config(results.folder / CONFIG, trusted=run_code)
    config.origin = CONFIG  # a page is for sending, so it names no path of ours
    experiment = plan(config)
    for name in config.names:
        if not _belongs([cell for cell in experiment.cells if cell.name == name], results):
            raise InputError(f"the world or the config of {name} has changed since it was run.")
    return experiment
