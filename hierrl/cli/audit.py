import json
from pathlib import Path
from typing import Annotated, Any

import typer

from hierrl.cli import options as o
from hierrl.cli.process import CHECK_FAILED

FAULTS = ("farming", "detour")


def _has(report: dict[str, Any], fault: str) -> bool:
    """A question that a float cannot settle fails the check too."""
    if fault == "detour":
        return report["detour"] is not False
    return any(entry["farmed"] is not False for entry in report["farming"])


def audit(
    config: o.Config,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON for programs.")] = False,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help="Exit with 1 on these faults: farming,detour."),
    ] = None,
    changes: o.Set = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save DIR/audit.json.")
    ] = None,
) -> int:
    """Is it faster, is the path the same, can it be farmed?"""
    from hierrl import api
    from hierrl.config.schema import match_name
    from hierrl.files import write_text
    from hierrl.reports.audit import print_audit

    names = ",".join(fail_on).split(",") if fail_on else []
    faults = [match_name(name, FAULTS, "--fail-on") for name in names]
    found = api.audit(config, set=o.overrides(changes))
    text = json.dumps(found, indent=2, allow_nan=False)
    if out is not None:
        write_text(out / "audit.json", text + "\n")
    if as_json:
        typer.echo(text)
    else:
        print_audit(found)
    failed = [
        f"Failed: {fault} in setting {name!r}."
        for name, report in found["settings"].items()
        for fault in faults
        if _has(report, fault)
    ]
    if failed:
        typer.echo("\n".join(failed), err=True)
    return CHECK_FAILED if failed else 0
