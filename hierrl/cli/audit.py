"""`hierrl audit`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from hierrl.cli import options as o
from hierrl.cli.process import CHECK_FAILED

FAULTS = ("farming", "detour")


def audit(
    config: o.Config,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON for programs.")] = False,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help="Exit with 1 on these faults: farming,detour."),
    ] = None,
    no_learn: Annotated[
        bool, typer.Option("--no-learn", help="Give the exact answers alone, and train nothing.")
    ] = False,
    theory: Annotated[
        bool, typer.Option("--theory", help="Also test the paper's statements on each setting.")
    ] = False,
    layouts: o.Layouts = None,
    changes: o.Set = None,
    workers: o.Workers = None,
    cluster: o.Cluster = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save DIR/audit.json.")
    ] = None,
) -> int:
    """Is it faster, is the path the same, can it be farmed?"""
    from hierrl.audit import verdicts
    from hierrl.audit.settings import audit_settings
    from hierrl.config.schema import match_name
    from hierrl.experiments.config import Config
    from hierrl.experiments.pipeline import RunOptions
    from hierrl.experiments.plan import cells_of
    from hierrl.files import write_text
    from hierrl.reports.audit import print_audit

    names = ",".join(fail_on).split(",") if fail_on else []
    faults = [match_name(name, FAULTS, "--fail-on") for name in names]
    cells = cells_of(read := Config(config, o.overrides(changes), layouts=layouts))
    reports = audit_settings(cells, not no_learn, RunOptions(None, workers, cluster))

    def command_to_show(setting: str, seed: int) -> str:
        keys = [c for c in changes or [] if not c.startswith("environment.layouts")]
        words = [
            word for key in (*keys, f"environment.layouts=[{seed}]") for word in ("--set", key)
        ]
        named = ["--setting", setting] * (len(read.names) > 1)
        return shlex.join(["hierrl", "show", config, *named, "--optimal", *words])

    text = json.dumps(verdicts.as_json(reports), indent=2, allow_nan=False)
    if out is not None:
        write_text(out / "audit.json", text + "\n")
    if as_json:
        typer.echo(text)
    else:
        print_audit(reports, theory, command_to_show)
    failed = [
        f"Failed: {fault} in setting {name!r}."
        for name, report in reports.items()
        for fault in faults
        if report.fails(fault)
    ]
    if failed:
        typer.echo("\n".join(failed), err=True)
    return CHECK_FAILED if failed else 0
