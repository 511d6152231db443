"""`hierrl list` and `hierrl init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from hierrl.errors import InputError


def list_everything(
    config: Annotated[
        str | None,
        Argument(metavar="CONFIG", help="List its world's events and objects instead."),
    ] = None,
) -> None:
    """List the bundled configs, worlds and algorithms."""
    from hierrl.algorithms import ALGORITHMS
    from hierrl.config.bundled import bundled_configs
    from hierrl.files import read_text
    from hierrl.reports.console import print_tables
    from hierrl.reports.tables import Table
    from hierrl.worlds import WORLDS

    if config is not None:
        from hierrl.experiments.config import Config
        from hierrl.reports.events import event_tables

        return print_tables(event_tables(Config(config).settings()))
    configs = {
        n: read_text(file).splitlines()[0].lstrip("# ") for n, file in bundled_configs().items()
    }
    worlds, algorithms = ({n: about for n, (_, about) in r.items()} for r in (WORLDS, ALGORITHMS))
    print_tables(
        Table(title, ["name", "what it is"], list(entries.items()), text_columns=2)
        for title, entries in (("Configs", configs), ("Worlds", worlds), ("Algorithms", algorithms))
    )


def init(
    name: Annotated[str, Argument(metavar="NAME", help="A bundled config (see `hierrl list`).")],
    path: Annotated[
        Path | None, Argument(metavar="FILE", help="Where to put it. Default: NAME.yaml.")
    ] = None,
) -> None:
    """Copy a bundled config here, to edit."""
    from hierrl.config.bundled import bundled_configs
    from hierrl.config.schema import match_name
    from hierrl.files import read_text, write_text
    from hierrl.reports.console import say_verbatim

    configs = bundled_configs()
    source = configs[match_name(name.removesuffix(".yaml"), configs, "init")]
    path = path / source.name if path and path.is_dir() else path or Path(source.name)
    if path.exists():
        raise InputError(f"{path}: it exists already. Name another file: hierrl init {name} FILE")
    write_text(path, read_text(source))
    say_verbatim(f"Wrote {path}. Edit it, then: hierrl run {path}")
