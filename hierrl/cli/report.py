"""`hierrl report`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hierrl.cli.show import MAX_PANELS
from hierrl.errors import InputError, UntrustedError

if TYPE_CHECKING:
    from hierrl.experiments.replay import Replay
    from hierrl.experiments.results import Results


class Format(StrEnum):
    CONSOLE = "console"
    MARKDOWN = "markdown"
    LATEX = "latex"


class Axis(StrEnum):
    CHECKPOINT = "checkpoint"
    TRAIN_STEPS = "train_steps"


def _examine(
    results: "Results", run_code: bool
) -> tuple[dict[str, Any], list["Replay"], list[str]]:
    """Return each setting's audit and an episode, and why any of them had to be left out."""
    from hierrl.audit.settings import audit_settings
    from hierrl.experiments.replay import watch
    from hierrl.experiments.revisit import saved_experiment
    from hierrl.progress import tracked

    try:
        settings = saved_experiment(results, run_code).settings
    except UntrustedError as error:
        return {}, [], [f"No audit or pictures: {error}. If you trust the folder, add --run-code."]
    except InputError as error:
        return {}, [], [f"No audit or pictures: {error}"]
    audits, episodes, omissions = dict[str, Any](), [], []
    if len(settings) > MAX_PANELS:
        omissions.append(f"Only the first {MAX_PANELS} settings are audited and drawn.")
    with tracked("Auditing and drawing", len(settings[:MAX_PANELS])) as advance:
        for setting in settings[:MAX_PANELS]:
            try:
                episodes.append(watch(setting))
                audits |= audit_settings([setting])
            except InputError as error:
                omissions.append(f"{setting.name} has no audit: {error}")
            advance(1)
    return audits, episodes, omissions


def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="A results folder.")],
    form: Annotated[
        Format,
        Option("--format", help="How to print the tables. Only `console` also writes the page."),
    ] = Format.CONSOLE,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where to put report.html. Default: with the results."),
    ] = None,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save the curves instead: .png, .pdf or .svg."),
    ] = None,
    x: Annotated[Axis, Option("--x", help="The x axis of --plot.")] = Axis.CHECKPOINT,
    run_code: Annotated[
        bool,
        Option("--run-code", help="Run the Python code that the folder names, to audit its world."),
    ] = False,
) -> None:
    """Reprint saved results, and write them as one HTML page."""
    from hierrl.api import load
    from hierrl.experiments.manifest import CONFIG, PAGE, config_was_edited, is_own_page
    from hierrl.files import read_text, write_text
    from hierrl.reports import export
    from hierrl.reports.console import print_tables, saved, say, say_verbatim
    from hierrl.reports.manuscript import manuscript_tables
    from hierrl.reports.tables import result_tables

    results = load(folder)
    if plot is not None:
        from hierrl.reports.plots import learning_curves, save

        saved(save(learning_curves(results, x), plot))
    if form == Format.MARKDOWN:
        say_verbatim("\n".join(map(export.markdown, result_tables(results))))
    elif form == Format.LATEX:
        say_verbatim("\n".join(map(export.latex, manuscript_tables(results))))
    if plot is not None or form != Format.CONSOLE:
        return
    from hierrl.reports.html import page

    path = (out or folder) / PAGE
    if path.exists() and not is_own_page(path):
        raise InputError(f"{path}: hierrl did not write this file. Move it, or choose --out.")
    print_tables(result_tables(results))
    audits, episodes, omissions = _examine(results, run_code)
    for omission in omissions:
        say(omission, "dim")
    is_as_run = (folder / CONFIG).is_file() and not config_was_edited(folder, results.manifest)
    config = read_text(folder / CONFIG) if is_as_run else None
    saved(write_text(path, page(results, config, audits, episodes, omissions)))
