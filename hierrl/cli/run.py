"""`hierrl run` and `hierrl sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hierrl.cli import options as o

if TYPE_CHECKING:
    from hierrl.experiments.pipeline import RunOptions
    from hierrl.experiments.plan import Experiment

RESULTS = Path("results")


def _carry_out(experiment: "Experiment", how: "RunOptions") -> None:
    from hierrl.experiments.pipeline import run_experiment
    from hierrl.reports.console import print_tables, saved
    from hierrl.reports.tables import result_tables

    results = run_experiment(experiment, how.in_default_folder(RESULTS, experiment))
    print_tables(result_tables(results))
    if how.plots:
        from hierrl.reports.plots import save_plots

        save_plots(results)
    saved(results.folder)


def run(
    config: o.Config,
    out: o.Out = None,
    runs: o.Runs = None,
    seed: o.Seed = None,
    layouts: o.Layouts = None,
    changes: o.Set = None,
    workers: o.Workers = None,
    cluster: o.Cluster = None,
    overwrite: o.Overwrite = False,
    no_plot: o.NoPlot = False,
) -> None:
    """Train, evaluate, print the table and save the results."""
    from hierrl.experiments.config import Config
    from hierrl.experiments.pipeline import RunOptions
    from hierrl.experiments.plan import plan

    how = RunOptions(out, workers, cluster, overwrite, not no_plot)
    read = Config(config, o.overrides(changes), runs=runs, seed=seed, layouts=layouts)
    _carry_out(plan(read), how)


def sweep(
    config: o.Config = "4door",
    ratios: Annotated[
        str | None,
        Option(metavar="LIST", help="Values of B/B_I: 1,5,50. Default: one for each optimal path."),
    ] = None,
    over: Annotated[
        list[str] | None,
        Option(metavar="KEY=LIST", help="Sweep a key: gamma=0.8,0.9. Repeat it for a grid."),
    ] = None,
    out: o.Out = None,
    runs: o.Runs = None,
    seed: o.Seed = None,
    layouts: o.Layouts = None,
    changes: o.Set = None,
    workers: o.Workers = None,
    cluster: o.Cluster = None,
    overwrite: o.Overwrite = False,
    no_plot: o.NoPlot = False,
) -> None:
    """Vary the ratio of goal to subgoal reward, or any key."""
    from dataclasses import replace

    from hierrl.api import plan_sweep
    from hierrl.experiments.config import Config
    from hierrl.experiments.pipeline import RunOptions

    how = RunOptions(out, workers, cluster, overwrite, not no_plot)
    read = Config(config, o.overrides(changes), runs=runs, seed=seed, layouts=layouts)
    listed = None if ratios is None else o.values(ratios, "--ratios")
    experiment = plan_sweep(read, listed, o.grid(over))
    _carry_out(replace(experiment, name=experiment.name + "-sweep"), how)
