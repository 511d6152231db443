"""What the commands do, as functions. A config is a path, a bundled name or a mapping."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from hierrl.config.documents import Source, nested, read_document
from hierrl.errors import located
from hierrl.experiments.pipeline import RunOptions, run_experiment
from hierrl.experiments.plan import Experiment, plan, read_sweep
from hierrl.experiments.results import Results, load_results
from hierrl.experiments.settings import Resolver
from hierrl.progress import tracked

Folder = str | PathLike[str]
Overrides = Mapping[str, Any]  # by key path, such as {"reward.goal": 100}


def resolver_for(config: Source, overrides: Overrides | None = None, **keys: Any) -> Resolver:
    given = {
        **(overrides or {}),
        **{key: value for key, value in keys.items() if value is not None},
    }
    document = read_document(config)
    if overrides:
        document = replace(document, origin=f"{document.origin} with {', '.join(overrides)} set")
    return Resolver(document, [nested(path, value) for path, value in given.items()])


def plan_run(resolver: Resolver) -> Experiment:
    return plan(resolver, read_sweep(resolver))


def plan_sweep(
    resolver: Resolver, ratios: Iterable[float] | None, over: Mapping[str, Sequence[Any]] | None
) -> Experiment:
    """Ratios and keys given here are laid over the config's own `sweep` block."""
    from hierrl.experiments.sweeps import default_ratios

    if ratios is not None or over:
        own = read_sweep(resolver)
        resolver.sweep = {
            "ratios": own.ratios if ratios is None else ratios,
            "over": {**own.over, **(over or {})},
        }
    elif not resolver.sweep:
        settings = resolver.settings()
        with located(resolver.origin):
            resolver.sweep = {"ratios": default_ratios(settings)}
    return plan_run(resolver)


def _results(experiment: Experiment, out: Folder | None, *options: Any) -> Results:
    how = RunOptions(None if out is None else Path(out), *options)
    results = run_experiment(experiment, how)
    if out is not None and how.plots:
        from hierrl.reports.plots import save_plots

        save_plots(results)
    return results


def run(
    config: Source,
    *,
    out: Folder | None = None,
    runs: int | None = None,
    seed: int | None = None,
    set: Overrides | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    overwrite: bool = False,
    plot: bool = True,
) -> Results:
    """Train and evaluate. With `out`, save the results there, and resume from what is there."""
    experiment = plan_run(resolver_for(config, set, runs=runs, seed=seed))
    return _results(experiment, out, workers, cluster, overwrite, plot)


def sweep(
    config: Source = "4door",
    *,
    ratios: Iterable[float] | None = None,
    over: Mapping[str, Sequence[Any]] | None = None,
    out: Folder | None = None,
    runs: int | None = None,
    seed: int | None = None,
    set: Overrides | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    overwrite: bool = False,
    plot: bool = True,
) -> Results:
    """As `run`, at each ratio B/B_I and each combination of the values in `over`."""
    experiment = plan_sweep(resolver_for(config, set, runs=runs, seed=seed), ratios, over)
    return _results(experiment, out, workers, cluster, overwrite, plot)


def audit(config: Source, *, set: Overrides | None = None) -> dict[str, Any]:
    """Return exact answers about each setting's reward: what `hierrl audit --json` prints."""
    from hierrl.analysis.audit import audit_problem

    resolver, reports = resolver_for(config, set), {}
    settings = resolver.settings()
    with tracked("Auditing", len(settings)) as advance:
        for setting in settings:
            with resolver.blaming(setting.name):
                reports[setting.name] = audit_problem(setting.problem)
            advance(1)
    return {"settings": reports}


def load(folder: Folder) -> Results:
    """Read the results that a run or a sweep saved."""
    return load_results(Path(folder))
