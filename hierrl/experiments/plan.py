"""An experiment: its cells (each setting at each point of the sweep), and their identity."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from hierrl.config.documents import nested
from hierrl.config.schema import Block, Number, validate
from hierrl.errors import InputError, located
from hierrl.experiments.settings import Resolver, Setting

MAX_CELLS = 10_000
MAX_ROWS = 20_000_000

_Plain = Annotated[Any, BeforeValidator(lambda x: x.item() if isinstance(x, np.generic) else x)]
Values = Annotated[list[_Plain], Field(min_length=1)]


class Sweep(Block):
    ratios: Annotated[list[Annotated[Number, Field(gt=0)]], Field(min_length=1)] | None = None
    over: dict[str, Values] = Field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Cell:
    setting: Setting
    point: Mapping[str, Any]  # each swept key's value. `ratio` is NaN without intermediate rewards

    @cached_property
    def key(self) -> str:
        """Names all that a run's results depend on, so that equal cells share their work."""
        config = self.setting.as_config()
        for ignored in ("runs", "target_win_rate"):
            del config[ignored]
        mdp = self.setting.problem.world.mdp
        config["environment"] = [mdp.digest, self.setting.environment.fingerprint]
        return hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()[:20]

    @property
    def title(self) -> str:
        shown = [f"{key}={value}" for key, value in self.point.items() if value == value]
        return ", ".join([self.setting.name, *shown])


@dataclass(frozen=True, eq=False)
class Experiment:
    name: str
    settings: list[Setting]
    cells: list[Cell]
    config: dict[str, Any]  # fully resolved

    @property
    def swept(self) -> list[str]:
        return list(self.cells[0].point)


def _resolved_config(settings: list[Setting], sweep: Sweep, files: Mapping[str, str]) -> dict:
    """Return a config with what the settings share on top, and the rest in each."""
    configs = {setting.name: setting.as_config() for setting in settings}
    first = configs[settings[0].name]
    shared = {k: v for k, v in first.items() if all(c[k] == v for c in configs.values())}
    own = {name: {k: v for k, v in c.items() if k not in shared} for name, c in configs.items()}
    config = shared | {"reward": shared.get("reward", {}), "settings": own}
    if sweep.ratios or sweep.over:
        config["sweep"] = sweep.model_dump(exclude_defaults=True)
    if files and any(key.startswith("environment") for key in sweep.over):
        config["files"] = dict(files)  # the sweep may name some, and they must travel with it
    return config


def _column_value(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else json.dumps(value, default=str)


def _cells(resolver: Resolver, setting: Setting, sweep: Sweep) -> list[Cell]:
    cells = []
    for values in product(*sweep.over.values()):
        changes = [nested(key, value) for key, value in zip(sweep.over, values, strict=True)]
        here = resolver.setting(setting.name, *changes) if changes else setting
        point = {key: _column_value(value) for key, value in zip(sweep.over, values, strict=True)}
        with resolver.blaming(setting.name):
            task = here.problem.task()
            here.algorithm.check(task, here.problem.world)
            if here.evaluation.exact and task.mdp.history is not None:
                raise InputError("evaluation.exact: this needs `state: markov`. Change either.")
            if sweep.ratios is None:
                cells.append(Cell(here, point))
            elif (b_i := task.largest_intermediate) == 0:
                cells.append(Cell(here, point | {"ratio": math.nan}))
            else:
                for ratio in sweep.ratios:
                    cells.append(Cell(here.with_goal(ratio * b_i), point | {"ratio": ratio}))
                richest = here.with_goal(max(sweep.ratios) * b_i).problem
                here.algorithm.check(richest.task(), richest.world)
    return cells


def read_sweep(resolver: Resolver) -> Sweep:
    with located(resolver.origin):
        sweep = validate(Sweep, resolver.sweep or {}, "sweep")
        size = len(resolver.changes) * math.prod(
            map(len, [sweep.ratios or [1], *sweep.over.values()])
        )
        if size > MAX_CELLS:
            raise InputError(f"sweep: {size:,} points; the limit is {MAX_CELLS:,}. Use fewer.")
        for key in sweep.over:
            if key == "runs":
                raise InputError("sweep.over: `runs` cannot be swept. Use --runs with the largest.")
            if sweep.ratios and key.startswith("reward.goal"):
                raise InputError(f"sweep.over: ratios set {key} too. Sweep one or the other.")
    ratios = sweep.ratios and sorted(set(sweep.ratios))
    over = {key: list({repr(v): v for v in values}.values()) for key, values in sweep.over.items()}
    return Sweep(ratios=ratios, over=over)


def plan(resolver: Resolver, sweep: Sweep) -> Experiment:
    settings = resolver.settings()
    cells = [cell for setting in settings for cell in _cells(resolver, setting, sweep)]
    rows = sum(cell.setting.runs * cell.setting.rows_per_run for cell in cells)
    if rows > MAX_ROWS:
        raise InputError(
            f"{resolver.origin}: runs: this would make {rows:,} rows of results; the limit is "
            f"{MAX_ROWS:,}. Use fewer runs, checkpoints or evaluation episodes."
        )
    config = _resolved_config(settings, sweep, resolver.files)
    return Experiment(resolver.document.name, settings, cells, config)
