"""Each command on a user's own task, at a usual size and at ten times that."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import hierrl
from benchmarks.commands import python
from benchmarks.measuring import Ratio, random_map, seconds
from hierrl.config.yaml_writer import dump_yaml

_CODE = Path(__file__).with_name("user_code.py")
_COMMANDS = ("audit --no-learn", "audit", "design", "run", "show --optimal", "list")
_FUNCTIONS: dict[str, Callable[[Path], Any]] = {
    "audit(learn=False)": partial(hierrl.audit, learn=False),
    "audit()": hierrl.audit,
    "solve()": hierrl.solve,
    "run().policy()": lambda path: hierrl.run(path).policy(),
}


def _warehouse(scale: int) -> dict[str, Any]:
    options = {"side": round(12 * scale**0.5)}
    return {"environment": {"name": "gymnasium", "id": f"{_CODE}:Warehouse", "options": options}}


def _layouts(scale: int) -> dict[str, Any]:
    return {"environment": {"name": "gymnasium", "id": f"{_CODE}:rooms", "layouts": 20 * scale}}


def _machine(scale: int) -> dict[str, Any]:
    edges = [["start", "keyed", "key", 0.1], ["keyed", "inside", "door", 0.1]]
    world = random_map(4000 * scale, 9, slip=0.1, max_steps=1000)
    return {"environment": world, "machine": {"edges": [*edges, ["inside", "win", "goal", 1]]}}


_TASKS = {
    "a plain environment": _warehouse,
    "a wrapper on layouts": _layouts,
    "a machine": _machine,
}


def measure() -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for task, config in _TASKS.items():
            paths = [folder / "large.yaml", folder / "small.yaml"]
            for path, scale in zip(paths, (10, 1), strict=True):
                path.write_text(dump_yaml(config(scale) | {"gamma": 0.99}))
            for words in _COMMANDS:
                python(f"-m hierrl {words} {paths[1]}", folder)  # compiles
                large, small = (python(f"-m hierrl {words} {p}", folder).seconds for p in paths)
                yield Ratio(f"{task}: {words}, ten times the size", large, small, "s", at_most=10)
            for words, function in _FUNCTIONS.items():
                function(paths[1])
                large, small = (seconds(partial(function, path), 1) for path in paths)
                yield Ratio(f"{task}: hierrl.{words}", large, small, "s")
