"""The options that commands share, and the reading of their values."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hierrl.errors import InputError, located

Config = Annotated[
    str,
    Argument(
        metavar="CONFIG",
        help="A YAML file, a bundled config (see `hierrl list`), or an environment: "
        "FrozenLake-v1, my_module:MyEnv-v0 or my_file.py:make_env.",
    ),
]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Where to save. Default: a folder under results/.")
]
Runs = Annotated[int | None, Option(metavar="N", help="Independent runs of each setting.")]
Seed = Annotated[int | None, Option(metavar="N", help="Seed of every random stream.")]
Layouts = Annotated[
    int | None, Option(metavar="N", help="Use the layouts with seeds 0 to N - 1, not just one.")
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a key in every setting: reward.goal=100."),
]
Workers = Annotated[int | None, Option(metavar="N", help="Cores to use. Default: all.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run the jobs on this Dask scheduler.")
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace a different experiment that --out holds.")
]
NoPlot = Annotated[bool, Option("--no-plot", help="Draw no PNG.")]


def _yaml(text: str, option: str) -> Any:
    from hierrl.config.yaml_reader import parse_yaml

    with located(option):
        return parse_yaml(text)


def _pairs(items: list[str] | None, option: str, example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for item in items or []:
        key, equals, value = (part.strip() for part in item.partition("="))
        if not (key and equals):
            raise InputError(f"{option} {item}: write it as key=value, such as {example}.")
        if key in pairs:
            raise InputError(f"{option} {key}: given twice. Keep one.")
        pairs[key] = value
    return pairs


def overrides(items: list[str] | None) -> dict[str, Any]:
    pairs = _pairs(items, "--set", "reward.goal=100")
    return {key: _yaml(value, f"--set {key}") for key, value in pairs.items()}


def values(text: str, option: str) -> list[Any]:
    """Read `1,5,50`."""
    listed = _yaml(f"[{text}]", option)
    is_bracketed = len(listed) == 1 and isinstance(listed[0], list)
    return listed[0] if is_bracketed else listed


def grid(items: list[str] | None) -> dict[str, list[Any]]:
    pairs = _pairs(items, "--over", "gamma=0.8,0.9")
    return {key: values(text, f"--over {key}") for key, text in pairs.items()}
