from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hierrl.cli.show import MAX_PANELS
from hierrl.errors import InputError

if TYPE_CHECKING:
    from hierrl.experiments.episode import Episode


class Format(StrEnum):
    CONSOLE = "console"
    MARKDOWN = "markdown"
    LATEX = "latex"


def _examine(config: Path) -> tuple[dict[str, Any], list["Episode"], list[str]]:
    """Return each setting's audit and an episode, and why any of them had to be left out."""
    from hierrl.analysis.audit import audit_problem
    from hierrl.api import resolver_for
    from hierrl.experiments.episode import watch
    from hierrl.progress import tracked

    audits, episodes, omissions = {}, [], []
    resolver = resolver_for(config)
    names = list(resolver.changes)
    if len(names) > MAX_PANELS:
        omissions.append(f"Only the first {MAX_PANELS} settings are audited and drawn.")
    with tracked("Auditing and drawing", len(names[:MAX_PANELS])) as advance:
        for name in names[:MAX_PANELS]:
            try:
                setting = resolver.setting(name)
                episodes.append(watch(setting))
                audits[name] = audit_problem(setting.problem)
            except InputError as error:
                why = str(error).replace(str(config), config.name)
                omissions.append(f"{name} has no audit: {why}")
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
) -> None:
    """Reprint saved results, and write them as one HTML page."""
    from hierrl.api import load
    from hierrl.experiments.folder import CONFIG
    from hierrl.files import read_text, write_text
    from hierrl.reports import export
    from hierrl.reports.console import print_tables, saved, say_verbatim
    from hierrl.reports.tables import result_tables

    results = load(folder)
    if form != Format.CONSOLE:
        write = export.markdown if form == Format.MARKDOWN else export.latex
        say_verbatim("\n".join(map(write, result_tables(results))))
        return
    from hierrl.reports.html import page

    print_tables(result_tables(results))
    html = page(results, read_text(folder / CONFIG), *_examine(folder / CONFIG))
    saved(write_text((out or folder) / "report.html", html))
