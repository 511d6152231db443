"""Rebuilding the settings of saved results, if they are still what made those results."""

from dataclasses import replace

import numpy as np

from hierrl.config.documents import read_document
from hierrl.errors import InputError
from hierrl.experiments.jobs import Arena, Job, run_job
from hierrl.experiments.manifest import CONFIG, config_was_edited, made_by_this_version
from hierrl.experiments.plan import Cell, plan, read_sweep
from hierrl.experiments.results import Results, trial_blocks
from hierrl.experiments.settings import Resolver, Setting


def _replays(cell: Cell, results: Results) -> bool:
    """Whether the cell's first run comes out as it was saved."""
    setting, trials = cell.setting, results.trials
    world = setting.problem.world
    found = run_job(Arena(world.mdp, setting.algorithm.observe(world)), Job.of(setting, range(1)))
    again = next(trial_blocks({cell: found}))
    saved = trials[(trials["setting"] == setting.name) & (trials["run"] == 0)]
    return len(saved) >= again["steps"].size and all(
        np.allclose(saved[column][: again[column].size], again[column])
        for column in ("won", "steps", "return", "train_steps")
    )


def _belongs(cells: list[Cell], results: Results) -> bool:
    saved = results.manifest["cells"]
    if not all(cell.title in saved for cell in cells):
        return False
    if all(saved[cell.title][0] == cell.key for cell in cells):
        return True
    # Keys compare only within a version.
    return not made_by_this_version(results.manifest) and _replays(cells[0], results)


def saved_settings(results: Results, run_code: bool) -> list[Setting]:
    """Raise UntrustedError if that needs the folder's code, and InputError if they changed."""
    assert results.folder is not None
    if config_was_edited(results.folder, results.manifest):
        raise InputError(f"{CONFIG} was edited after these results were made.")
    document = read_document(results.folder / CONFIG)
    resolver = Resolver(replace(document, origin=CONFIG, trusted=run_code))
    experiment = plan(resolver, read_sweep(resolver))
    for name in resolver.changes:
        if not _belongs([cell for cell in experiment.cells if cell.setting.name == name], results):
            raise InputError(f"the world or the config of {name} has changed since it was run.")
    return experiment.settings
