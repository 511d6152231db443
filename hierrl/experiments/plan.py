"""An experiment: its cells (each setting at each point of the sweep), and their identity."""

import json
import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from hierrl.config.documents import nested
from hierrl.config.schema import Block, Number, validate
from hierrl.errors import InputError, located
from hierrl.experiments.config import Config
from hierrl.experiments.settings import Setting

MAX_CELLS = 10_000
MAX_ROWS = 20_000_000

_Plain = Annotated[Any, BeforeValidator(lambda x: x.item() if isinstance(x, np.generic) else x)]
Values = Annotated[list[_Plain], Field(min_length=1)]


class SweepBlock(Block):
    ratios: Annotated[list[Annotated[Number, Field(gt=0)]], Field(min_length=1)] | None = None
    over: dict[str, Values] = Field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Experiment:
    name: str
    settings: list[Setting]
    cells: list[Setting]
    config: dict[str, Any]  # fully resolved

    @property
    def swept(self) -> list[str]:
        return list(self.cells[0].point)


def resolved_config(settings: list[Setting]) -> dict[str, Any]:
    """Return a config with what the settings share on top, and the rest in each."""
    configs = {setting.name: setting.as_config() for setting in settings}
    first = configs[settings[0].name]
    shared = {k: v for k, v in first.items() if all(c[k] == v for c in configs.values())}
    own = {name: {k: v for k, v in c.items() if k not in shared} for name, c in configs.items()}
    return shared | {"reward": shared.get("reward", {}), "settings": own}


def _column_value(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else json.dumps(value, default=str)


def _cells(config: Config, setting: Setting, sweep: SweepBlock) -> list[Setting]:
    cells = []
    for values in product(*sweep.over.values()):
        changes = [nested(key, value) for key, value in zip(sweep.over, values, strict=True)]
        here = (config.setting(setting.name, *changes) if changes else setting).compiled()
        point = {key: _column_value(value) for key, value in zip(sweep.over, values, strict=True)}
        if sweep.ratios is None:
            cells.append(replace(here, point=point))
        elif (b_i := here.task().largest_intermediate) == 0:
            cells.append(replace(here, point=point | {"ratio": math.nan}))
        else:
            with here.blamed():
                cells += [
                    replace(here.with_goal(ratio * b_i), point=point | {"ratio": ratio})
                    for ratio in sweep.ratios
                ]
    return cells


def read_sweep(config: Config) -> SweepBlock:
    with located(config.origin):
        sweep = validate(SweepBlock, config.sweep or {}, "sweep")
        size = len(config.names) * math.prod(map(len, [sweep.ratios or [1], *sweep.over.values()]))
        if size > MAX_CELLS:
            raise InputError(f"sweep: {size:,} points; the limit is {MAX_CELLS:,}. Use fewer.")
        for key in sweep.over:
            if key == "runs":
                raise InputError("sweep.over: `runs` cannot be swept. Use --runs with the largest.")
            if sweep.ratios and key.startswith("reward.goal"):
                raise InputError(f"sweep.over: ratios set {key} too. Sweep one or the other.")
    ratios = sweep.ratios and sorted(set(sweep.ratios))
    over = {key: list({repr(v): v for v in values}.values()) for key, values in sweep.over.items()}
    return SweepBlock(ratios=ratios, over=over)


def cells_of(config: Config) -> list[Setting]:
    """Return each setting at each point of the sweep, compiled."""
    sweep = read_sweep(config)
    return [cell for setting in config.settings() for cell in _cells(config, setting, sweep)]


def plan(config: Config) -> Experiment:
    cells, settings = cells_of(config), [setting.compiled() for setting in config.settings()]
    for cell in cells:
        with cell.blamed():
            cell.algorithm.check(cell.task(), cell.world)
            if cell.evaluation.exact and cell.world.mdp.history is not None:
                raise InputError("evaluation.exact: this needs `state: markov`. Change either.")
    rows = sum(cell.runs * cell.rows_per_run for cell in cells)
    if rows > MAX_ROWS:
        raise InputError(
            f"{config.origin}: runs: this would make {rows:,} rows of results; the limit is "
            f"{MAX_ROWS:,}. Use fewer runs, checkpoints or evaluation episodes."
        )
    resolved, sweep = resolved_config(settings), read_sweep(config)
    if sweep.ratios or sweep.over:
        resolved["sweep"] = sweep.model_dump(exclude_defaults=True)
    if config.files and any(key.startswith(("environment", "machine")) for key in sweep.over):
        resolved["files"] = dict(config.files)  # the sweep may name some, which must travel with it
    return Experiment(config.name, settings, cells, resolved)
