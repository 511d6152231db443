"""Configs as plain mappings: where they come from, and how one is laid over another."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from hierrl.config.bundled import bundled_configs
from hierrl.config.schema import spelling
from hierrl.config.yaml_reader import parse_yaml
from hierrl.errors import InputError, located, suggest
from hierrl.files import read_text

Source = Any  # a path, a bundled name, a mapping, an environment or its id

NAMED_BLOCKS = ("environment", "algorithm")


def find_config(source: str | PathLike[str]) -> Path:
    """Return the file at this path, or else the bundled config with this name."""
    path = Path(source).expanduser()
    if path.is_file() or path.is_fifo():
        return path
    bundled = bundled_configs()
    # `configs/3door.yaml` works outside the checkout too, but a folder of the user's is theirs.
    if path.parent == Path() or (path.parent == Path("configs") and not path.parent.exists()):
        for name, file in bundled.items():
            if spelling(name) == spelling(path.name.removesuffix(".yaml")):
                return file
    if (path / "experiment.yaml").is_file():
        raise InputError(f"{path}: this is a results folder. Give {path / 'experiment.yaml'}.")
    raise InputError(f"{path}: no such file or bundled config. {suggest(path.stem, bundled)}")


def read_source(source: Source) -> tuple[Mapping[str, Any], str, str, Path]:
    """Return its keys, a name for its results, what errors call it, and where its paths start."""
    if isinstance(source, Mapping):
        return source, "experiment", "config", Path()
    if not isinstance(source, str | PathLike):
        name = type(getattr(source, "unwrapped", source)).__name__
        return {"environment": source}, name, "config", Path()
    if _is_environment_id(text := str(source)) and not Path(text).is_file():
        return {"environment": text}, re.sub(r"[^\w.-]", "-", text.rpartition(":")[2]), "", Path()
    if Path(source).suffix == ".py":
        raise InputError(f"{source}: name what makes the environment, as {source}:make_env.")
    path = find_config(source)
    text = read_text(path)
    origin = path.name if path.parent == next(iter(bundled_configs().values())).parent else path
    with located(origin):
        values = parse_yaml(text)
        if not isinstance(values, dict):
            raise InputError("a config is a mapping of keys, such as `environment: 3door`.")
    return values, path.stem, str(origin), path.parent


def _merged(base: Any, override: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(override, Mapping)):
        return override
    return {**base, **{key: _merged(base.get(key), value) for key, value in override.items()}}


def _is_environment_id(text: str) -> bool:
    """Such as FrozenLake-v1, my_module:Mine-v0 or my_file.py:make_env."""
    return re.fullmatch(r"[\w/.-]+-v\d+|.+:\w[\w./-]*", text) is not None


def as_block(value: Any) -> Any:
    """Return the block that a bare name, id or environment stands for."""
    if isinstance(value, str):
        return {"name": "gymnasium", "id": value} if _is_environment_id(value) else {"name": value}
    return {"name": "gymnasium", "env": value} if hasattr(value, "unwrapped") else value


def merge(base: Mapping[str, Any], override: Mapping[str, Any]) -> dict[str, Any]:
    """Merge mappings recursively, except that a different `name` replaces its whole block."""
    merged = dict(base)
    for key, value in override.items():
        old = base.get(key)
        if key in NAMED_BLOCKS:
            old, value = as_block(old), as_block(value)
            named = all(isinstance(block, Mapping) and "name" in block for block in (old, value))
            if named and spelling(old["name"]) != spelling(value["name"]):
                old = None
            elif isinstance(old, Mapping) and isinstance(value, Mapping):
                # A new `map` takes the place of an old `map_file`, and the other way round.
                new = {str(key).removesuffix("_file") for key in value}
                old = {
                    k: v for k, v in old.items() if k in value or k.removesuffix("_file") not in new
                }
        elif key == "machine" and isinstance(value, Mapping) and isinstance(old, Mapping):
            old = None if "file" in value or ("file" in old and "edges" in value) else old
        elif (
            key in ("reward", "baseline")
            and isinstance(old, Mapping)
            and isinstance(value, Mapping)
        ):
            # `key: 2` stands for `key: {amount: 2}`, so `key: {once: true}` keeps the 2.
            old, value = (
                {e: pay if isinstance(pay, Mapping) else {"amount": pay} for e, pay in side.items()}
                for side in (old, value)
            )
        merged[key] = _merged(old, value)
    return merged


def nested(path: str, value: Any) -> dict[str, Any]:
    """Turn ("reward.goal", 5) into {"reward": {"goal": 5}}."""
    for key in reversed(path.split(".")):
        value = {key.strip(): value}
    return value
