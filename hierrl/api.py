"""What the commands do, as functions. A config is a path, a bundled name or a mapping."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from hierrl.config.documents import Source
from hierrl.errors import InputError, located, suggest
from hierrl.experiments.config import Config, Overrides
from hierrl.experiments.pipeline import RunOptions, run_experiment
from hierrl.experiments.plan import Experiment, cells_of, plan, read_sweep
from hierrl.experiments.results import load_results
from hierrl.experiments.solved import Solved
from hierrl.findings import Audit, Results

Folder = str | PathLike[str]
Layouts = int | Sequence[int] | None  # a count, or the seeds


def plan_sweep(
    config: Config, ratios: Iterable[float] | None, over: Mapping[str, Sequence[Any]] | None
) -> Experiment:
    """Ratios and keys given here are laid over the config's own `sweep` block."""
    from hierrl.experiments.sweep_tables import default_ratios

    if ratios is not None or over:
        own = read_sweep(config)
        config.sweep = {
            "ratios": own.ratios if ratios is None else ratios,
            "over": {**own.over, **(over or {})},
        }
    elif not config.sweep:
        settings = [setting.compiled() for setting in config.settings()]
        with located(config.origin):
            config.sweep = {"ratios": default_ratios(settings)}
    return plan(config)


def _results(experiment: Experiment, out: Folder | None, *options: Any) -> Results:
    how = RunOptions(None if out is None else Path(out), *options)
    results = run_experiment(experiment, how)
    if out is not None and how.plots:
        from hierrl.reports.plots import save_plots

        save_plots(results)
    return Results.of(results)


def run(
    config: Source,
    *,
    out: Folder | None = None,
    runs: int | None = None,
    seed: int | None = None,
    layouts: Layouts = None,
    set: Overrides | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    overwrite: bool = False,
    plot: bool = True,
) -> Results:
    """Train and evaluate. With `out`, save the results there, and resume from what is there."""
    experiment = plan(Config(config, set, runs=runs, seed=seed, layouts=layouts))
    return _results(experiment, out, workers, cluster, overwrite, plot)


def sweep(
    config: Source = "4door",
    *,
    ratios: Iterable[float] | None = None,
    over: Mapping[str, Sequence[Any]] | None = None,
    out: Folder | None = None,
    runs: int | None = None,
    seed: int | None = None,
    layouts: Layouts = None,
    set: Overrides | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    overwrite: bool = False,
    plot: bool = True,
) -> Results:
    """As `run`, at each ratio B/B_I and each combination of the values in `over`."""
    experiment = plan_sweep(
        Config(config, set, runs=runs, seed=seed, layouts=layouts), ratios, over
    )
    return _results(experiment, out, workers, cluster, overwrite, plot)


def audit(
    config: Source,
    *,
    set: Overrides | None = None,
    learn: bool = True,
    layouts: Layouts = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> dict[str, Any]:
    """Return the answers about each setting's reward: what `hierrl audit --json` prints."""
    from hierrl.audit.settings import audit_settings
    from hierrl.audit.verdicts import as_json

    cells = cells_of(Config(config, set, layouts=layouts))
    return Audit(as_json(audit_settings(cells, learn, RunOptions(None, workers, cluster))))


def design(
    config: Source,
    *,
    set: Overrides | None = None,
    seed: int | None = None,
    layouts: Layouts = None,
) -> dict[str, Any]:
    """Search for subgoal rewards. Return what `hierrl design --json` prints."""
    from hierrl.audit.design import as_json, design_settings

    return as_json(design_settings(Config(config, set, seed=seed, layouts=layouts).settings()))


def solve(config: Source, setting: str | None = None, *, set: Overrides | None = None) -> Solved:
    """Return a setting's model, its optimal values and an optimal policy."""
    read = Config(config, set)
    if setting is None and len(read.names) > 1:
        raise InputError(f"{read.origin}: say which setting to solve. {suggest('', read.names)}")
    return Solved(read.setting(setting or read.names[0]).compiled())


def load(folder: Folder) -> Results:
    """Read the results that a run or a sweep saved."""
    return Results.of(load_results(Path(folder)))
