"""`hierrl design`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from hierrl.cli import options as o
from hierrl.errors import InputError


def design(
    config: o.Config,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON for programs.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a config with the best design.")
    ] = None,
    layouts: o.Layouts = None,
    seed: o.Seed = None,
    changes: o.Set = None,
) -> None:
    """Search for subgoal rewards that find the best path soonest."""
    from hierrl.audit import design as designing
    from hierrl.config.yaml_writer import dump_yaml
    from hierrl.experiments.config import Config
    from hierrl.experiments.plan import resolved_config
    from hierrl.files import write_text
    from hierrl.reports.console import saved
    from hierrl.reports.design import print_designs

    if out is not None and out.exists():
        raise InputError(f"{out}: it exists already. Give --out a new file.")
    settings = Config(config, o.overrides(changes), seed=seed, layouts=layouts).settings()
    found = designing.design_settings(settings)
    if as_json:
        typer.echo(json.dumps(designing.as_json(found), indent=2, allow_nan=False))
    else:
        print_designs(found)
    if out is not None:
        best = [next((d.setting for d in found[s.name].designs), s.baseline) for s in settings]
        saved(write_text(out, dump_yaml(resolved_config(best))))
