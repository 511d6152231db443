"""The command line. Each command imports what it needs when it runs, so `--help` is quick."""

from typing import Annotated

import typer

from hierrl import __version__
from hierrl.cli import audit, catalogue, design, paper, report, run, show, verify
from hierrl.cli.process import guarded, run_process

app = typer.Typer(
    help="Do my subgoal rewards speed learning up, do they bend the path, and can they be "
    "farmed?\n\nTry `hierrl run 3door`, or `hierrl audit my_file.py:make_env`.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (run.run, run.sweep, audit.audit, design.design, show.show, report.report):
    app.command()(guarded(_command))
for _other in (paper.table, paper.figure, verify.verify, catalogue.init):
    app.command()(guarded(_other))
app.command("list")(guarded(catalogue.list_everything))


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"hierrl {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    run_process(app)
