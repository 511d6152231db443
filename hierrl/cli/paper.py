"""`hierrl table` and `hierrl figure`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hierrl.cli import options as o
from hierrl.cli.run import RESULTS
from hierrl.errors import InputError

if TYPE_CHECKING:
    from hierrl.experiments.results import Results

Parent = Annotated[
    Path | None, Option("--out", metavar="DIR", help="Where to save. Default: results/.")
]


def _overrides(changes: list[str] | None, *fixed: str) -> dict[str, Any]:
    overrides = o.overrides(changes)
    for key in overrides:
        if key.split(".")[0] in ("settings", "sweep", *fixed):
            raise InputError(f"--set {key}: the paper's layout fixes this. Use `hierrl run`.")
    return overrides


def _results(name: str, out: Path | None, keys: dict[str, Any], *how_to_run: Any) -> "Results":
    """Run a bundled config in a folder of its name. The table or figure goes beside that folder."""
    from hierrl.config.bundled import bundled_configs
    from hierrl.experiments.config import Config
    from hierrl.experiments.pipeline import RunOptions, run_experiment
    from hierrl.experiments.plan import plan

    how = RunOptions(out and out / name, *how_to_run)
    experiment = plan(Config(bundled_configs()[name], **keys))
    return run_experiment(experiment, how.in_default_folder(RESULTS, experiment))


def table(
    number: Annotated[int, Argument(metavar="1|4|5", help="The table's number in the paper.")],
    out: Parent = None,
    runs: o.Runs = None,
    seed: o.Seed = None,
    changes: o.Set = None,
    workers: o.Workers = None,
    cluster: o.Cluster = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Reproduce a table of the paper, beside its values."""
    from hierrl.experiments.columns import write_rows
    from hierrl.paper.tables import TABLES
    from hierrl.reports.console import print_tables, saved

    if number not in TABLES:
        raise InputError(f"table: {number} holds no results. Choose from: 1, 4, 5.")
    keys = {
        "overrides": _overrides(changes, "checkpoints", "evaluation"),
        "runs": runs,
        "seed": seed,
    }
    results = _results(f"table{number}", out, keys, workers, cluster, overwrite)
    rows, tables = TABLES[number](results)
    print_tables(tables)
    saved(write_rows(Path(f"{results.folder}.csv"), rows))


def figure(
    number: Annotated[int, Argument(metavar="3..9", help="The figure's number in the paper.")],
    out: Parent = None,
    runs: o.Runs = None,
    seed: o.Seed = None,
    changes: o.Set = None,
    workers: o.Workers = None,
    cluster: o.Cluster = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Redraw a figure of the paper, as PNG and CSV.

    Figures 8 and 9 train the deep learners for several minutes. The options after --out are for
    them alone.
    """
    from hierrl.experiments.columns import write_rows
    from hierrl.paper import deep_figures, grid_figures
    from hierrl.reports.console import print_tables, saved
    from hierrl.reports.plots import save
    from hierrl.reports.terminal_boards import side_by_side

    if not 3 <= number <= 9:
        raise InputError(f"figure: {number} is not one that hierrl draws. Choose from 3 to 9.")
    stem = f"{out or RESULTS}/figure{number}"
    if number >= 8:
        keys = {"overrides": _overrides(changes), "runs": runs, "seed": seed}
        results = _results(f"figure{number}", out, keys, workers, cluster, overwrite)
        drawn, stem = deep_figures.draw(number, results), str(results.folder)
    elif changes:
        raise InputError(f"--set: figure {number} is fixed. To vary it: hierrl init figure{number}")
    else:
        drawn = grid_figures.draw(number)
    side_by_side(drawn.drawings)
    print_tables(drawn.tables)
    saved(save(drawn.figure, Path(f"{stem}.png")), write_rows(Path(f"{stem}.csv"), drawn.rows))
