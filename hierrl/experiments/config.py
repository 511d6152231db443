"""A config, and the settings that it stands for. Reading one compiles nothing and runs no code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hierrl.algorithms import ALGORITHMS, algorithm_block
from hierrl.config.documents import Source, as_block, merge, nested, read_source
from hierrl.config.schema import Block, Number, Share, Whole, match_name, one_of, validate
from hierrl.errors import InputError, UntrustedError, located, shorten, suggest
from hierrl.experiments.lazy_worlds import LazyWorld
from hierrl.experiments.settings import DEFAULT_GAMMA, Evaluation, Setting
from hierrl.files import read_text
from hierrl.rewards.block import Payment, paying
from hierrl.rewards.events import EventBlock
from hierrl.rewards.machine import MachineBlock
from hierrl.rewards.potentials import Shaping
from hierrl.worlds import WORLDS, world_block
from hierrl.worlds.base import WorldSpec

MAX_SETTINGS = 1000
CONFIG_KEYS = ("settings", "sweep", "files")  # those that belong to no one setting

Overrides = Mapping[str, Any]  # by key path, such as {"reward.goal": 100}
Checkpoints = Annotated[
    list[Annotated[Whole, Field(ge=0, le=10**9)]],
    Field(min_length=1, max_length=10_000),
    BeforeValidator(lambda value: [value] if isinstance(value, int) else value),
]


class _Keys(Block):
    environment: Any
    algorithm: Any = "q-learning"
    gamma: Annotated[Number, Field(gt=0, le=1)] = DEFAULT_GAMMA
    reward: dict[str, Payment] = Field(default_factory=dict)
    baseline: dict[str, Payment] | None = None
    events: dict[str, EventBlock] = Field(default_factory=dict)
    machine: MachineBlock | None = None
    shaping: Shaping | None = None
    checkpoints: Checkpoints | None = None
    checkpoint_unit: Annotated[str, one_of("episodes", "steps")] | None = None
    runs: Annotated[Whole, Field(ge=1)] | None = None
    seed: Annotated[Whole, Field(ge=0, le=2**63 - 1)] = 0
    evaluation: Evaluation = Field(default_factory=Evaluation)
    target_win_rate: Annotated[Share, Field(gt=0)] = 0.9


class _Files(Block):
    files: dict[str, str]


def _identity(value: object) -> object:
    return str(value) if isinstance(value, Path) else id(value)


def _named_block(value: Any, key: str, names: Mapping[str, Any]) -> dict[str, Any]:
    value = as_block(value)
    if not isinstance(value, Mapping) or "name" not in value:
        raise InputError(f"{key}: give a name, or a block with `name`. {suggest('', names)}")
    return {**value, "name": match_name(value["name"], names, f"{key}.name")}


def _changes(settings: Any) -> dict[str, Mapping[str, Any]]:
    if settings is None or settings == {}:
        return {"default": {}}
    if not isinstance(settings, Mapping):
        raise InputError("settings: should map names to changes, such as `sparse: {}`.")
    if len(settings) > MAX_SETTINGS:
        raise InputError(f"settings: {len(settings):,} of them; the limit is {MAX_SETTINGS:,}.")
    for name, change in settings.items():
        if not (0 < len(str(name).strip()) <= 200 and str(name).isprintable()):
            raise InputError(f"settings: {shorten(name)} must be 1 to 200 printable characters.")
        if not isinstance(change, Mapping | None):
            raise InputError(f"settings.{name}: should be a mapping, such as {{gamma: 0.8}}.")
    return {str(name): change or {} for name, change in settings.items()}


class Config:
    """`overrides` and `keys` win over the settings too; a key that is None is not given.

    A config that is not `trusted` may neither name code nor read other files.
    """

    def __init__(
        self, source: Source, overrides: Overrides | None = None, trusted: bool = True, **keys: Any
    ) -> None:
        found, self.name, self.origin, self._folder = read_source(source)
        if overrides:
            self.origin = f"{self.origin or self.name} with {', '.join(overrides)} set"
        keys["environment.layouts"] = keys.pop("layouts", None)
        given = {**(overrides or {}), **{k: v for k, v in keys.items() if v is not None}}
        values, self._overrides, self._trusted = dict(found), [], trusted
        for override in (nested(path, value) for path, value in given.items()):
            values = merge(values, {k: v for k, v in override.items() if k in CONFIG_KEYS})
            self._overrides.append({k: v for k, v in override.items() if k not in CONFIG_KEYS})
        with located(self.origin):
            self._changes = _changes(values.pop("settings", None))
            self.sweep = values.pop("sweep", None)
            self._embedded = validate(_Files, {"files": values.pop("files", {})}).files
            known = [*_Keys.model_fields, "settings", "sweep"]
            for key in values:
                if key not in known:
                    raise InputError(f"{key}: unknown key. {suggest(key, known)}")
        self._base = values
        self.names = list(self._changes)
        self.files: dict[str, str] = {}  # those read so far
        self._worlds: dict[str, tuple[WorldSpec, LazyWorld]] = {}

    def settings(self) -> list[Setting]:
        return [self.setting(name) for name in self.names]

    def setting(self, name: str = "default", *more: Mapping[str, Any]) -> Setting:
        if name not in self.names:
            raise InputError(
                f"{self.origin}: no setting {shorten(name)}. {suggest(name, self.names)}"
            )
        several = self.names != ["default"]
        origin = f"{self.origin} (setting {shorten(name)})" if several else self.origin
        with located(origin):
            values = self._base
            for change in (self._changes[name], *self._overrides, *more):
                values = merge(values, change)
            keys = validate(_Keys, values)
            block = _named_block(keys.algorithm, "algorithm", ALGORITHMS)
            algorithm = validate(algorithm_block(block["name"]), block, "algorithm")
            algorithm = algorithm.counting(keys.checkpoint_unit)
            environment, compile_world = self._environment(keys.environment)
            machine = keys.machine and keys.machine.inlined(self._read)
        setting = Setting(
            name,
            origin,
            self._folder.resolve(),
            environment,
            compile_world,
            algorithm,
            given_gamma=keys.gamma if "gamma" in values else None,
            given_reward={**paying({"machine": 1.0} if machine else {}), **keys.reward},
            events=keys.events,
            machine=machine,
            extends_default_reward="reward" not in self._base,
            given_baseline=keys.baseline,
            shaping=keys.shaping,
            checkpoints=tuple(sorted(set(keys.checkpoints or algorithm.default_checkpoints))),
            runs=keys.runs or max(algorithm.default_runs, len(environment.layout_seeds)),
            seed=keys.seed,
            evaluation=keys.evaluation,
            target_win_rate=keys.target_win_rate,
        )
        if not self._trusted and (environment.names_code() or setting.names_code):
            raise UntrustedError("it names Python code")
        return setting

    def _read(self, name: str) -> str:
        if name not in self.files:
            if not (self._trusted or self._embedded.get(name)):
                raise UntrustedError(f"it names the file {shorten(name)}")
            path = self._folder / Path(name.replace("\\", "/")).expanduser()
            self.files[name] = self._embedded.get(name) or read_text(path)
        return self.files[name]

    def _environment(self, value: Any) -> tuple[WorldSpec, LazyWorld]:
        block = _named_block(value, "environment", WORLDS)
        key = json.dumps(block, default=_identity, skipkeys=True)
        if key not in self._worlds:
            spec = validate(world_block(block["name"]), block, "environment").inlined(self._read)
            self._worlds[key] = spec, LazyWorld(spec, self._folder.resolve())
        return self._worlds[key]
