"""From a config to its settings: each merged, validated, and joined to its compiled world."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hierrl.algorithms import ALGORITHMS, algorithm_block
from hierrl.algorithms.base import Algorithm
from hierrl.config.documents import Document, as_block, merge
from hierrl.config.schema import Block, Number, Share, Steps, Whole, match_name, validate
from hierrl.errors import InputError, UntrustedError, located, shorten, suggest
from hierrl.files import read_text
from hierrl.problem import Problem
from hierrl.rewards.block import Payment, check_events
from hierrl.rewards.task import Shaping
from hierrl.usercode.loading import importing_from
from hierrl.worlds import WORLDS, world_block
from hierrl.worlds.base import World, WorldSpec

MAX_SETTINGS = 1000

Checkpoints = Annotated[
    list[Annotated[Whole, Field(ge=0, le=10**9)]],
    Field(min_length=1, max_length=10_000),
    BeforeValidator(lambda value: [value] if isinstance(value, int) else value),
]


class Evaluation(Block):
    episodes: Annotated[Whole, Field(ge=1, le=10**6)] = 1
    max_steps: Steps | None = None
    exact: bool = False


class _Keys(Block):
    environment: Any
    algorithm: Any = "q-learning"
    gamma: Annotated[Number, Field(gt=0, le=1)] = 0.9
    reward: dict[str, Payment] = Field(default_factory=dict)
    shaping: Shaping | None = None
    checkpoints: Checkpoints | None = None
    runs: Annotated[Whole, Field(ge=1)] | None = None
    seed: Annotated[Whole, Field(ge=0, le=2**63 - 1)] = 0
    evaluation: Evaluation = Field(default_factory=Evaluation)
    target_win_rate: Annotated[Share, Field(gt=0)] = 0.9


CONFIG_KEYS = ("settings", "sweep", "files")  # those that belong to no one setting


@dataclass(frozen=True, eq=False)
class Setting:
    name: str
    environment: WorldSpec
    algorithm: Algorithm
    problem: Problem
    checkpoints: tuple[int, ...]  # empty: until convergence
    runs: int
    seed: int
    evaluation: Evaluation
    target_win_rate: float

    @property
    def rows_per_run(self) -> int:
        return (len(self.checkpoints) or 1) * self.evaluation.episodes

    def with_goal(self, amount: float) -> "Setting":
        reward = {**self.problem.reward, "goal": validate(Payment, amount, "reward.goal")}
        return replace(self, problem=replace(self.problem, reward=reward))

    def as_config(self) -> dict[str, Any]:
        """Return every key, with the defaults filled in and the files read in."""
        problem = self.problem
        return {
            "environment": self.environment.as_config(),
            "algorithm": self.algorithm.as_config(),
            "gamma": problem.gamma,
            "reward": {event: payment.model_dump() for event, payment in problem.reward.items()},
            "shaping": problem.shaping and problem.shaping.as_config(),
            "checkpoints": list(self.checkpoints) or None,
            "runs": self.runs,
            "seed": self.seed,
            "evaluation": self.evaluation.as_config(),
            "target_win_rate": self.target_win_rate,
        }


def _identity(value: object) -> object:
    return str(value) if isinstance(value, Path) else id(value)


def _named_block(value: Any, key: str, names: Mapping[str, Any]) -> dict[str, Any]:
    value = as_block(value)
    if not isinstance(value, Mapping) or "name" not in value:
        raise InputError(f"{key}: give a name, or a block with `name`. {suggest('', names)}")
    return {**value, "name": match_name(value["name"], names, f"{key}.name")}


class Resolver:
    """Makes the settings of one config, and compiles each of its worlds once."""

    def __init__(self, document: Document, overrides: Sequence[Mapping[str, Any]] = ()) -> None:
        self.document = document
        values = dict(document.values)
        self._overrides = []  # these win over the settings too
        for override in overrides:
            values = merge(values, {k: v for k, v in override.items() if k in CONFIG_KEYS})
            self._overrides.append({k: v for k, v in override.items() if k not in CONFIG_KEYS})
        self.origin = document.origin
        with located(self.origin):
            self.changes = _changes(values.pop("settings", None))
            self.sweep = values.pop("sweep", None)
            self._embedded = validate(_Files, {"files": values.pop("files", {})}).files
            known = [*_Keys.model_fields, "settings", "sweep"]
            for key in values:
                if key not in known:
                    raise InputError(f"{key}: unknown key. {suggest(key, known)}")
        self._base = values
        self.files: dict[str, str] = {}  # those read so far
        self._worlds: dict[str, tuple[WorldSpec, World]] = {}

    def settings(self) -> list[Setting]:
        return [self.setting(name) for name in self.changes]

    @contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        several = list(self.changes) != ["default"]
        with located(f"{self.origin} (setting {shorten(name)})" if several else self.origin):
            yield

    def setting(self, name: str, *more: Mapping[str, Any]) -> Setting:
        with self.blaming(name):
            values = self._base
            for change in (self.changes[name], *self._overrides, *more):
                values = merge(values, change)
            keys = validate(_Keys, values)
            block = _named_block(keys.algorithm, "algorithm", ALGORITHMS)
            algorithm = validate(algorithm_block(block["name"]), block, "algorithm")
            environment, world = self._world(keys.environment)

            reward = keys.reward
            if "reward" not in self._base:
                reward = {e: Payment(amount=x) for e, x in world.default_reward.items()} | reward
            check_events(reward, world.mdp.labels.events)
            limit = min(keys.evaluation.max_steps or world.mdp.max_steps, world.mdp.max_steps)
            problem = Problem(
                world, reward, keys.shaping, keys.gamma, limit, environment.max_states
            )
            problem.task().check()
            return Setting(
                name,
                environment,
                algorithm,
                problem,
                tuple(sorted(set(keys.checkpoints or algorithm.default_checkpoints))),
                keys.runs or algorithm.default_runs,
                keys.seed,
                keys.evaluation,
                keys.target_win_rate,
            )

    def _read(self, name: str) -> str:
        if name not in self.files:
            if not (self.document.trusted or self._embedded.get(name)):
                raise UntrustedError(f"it names the file {shorten(name)}")
            path = self.document.folder / Path(name.replace("\\", "/")).expanduser()
            self.files[name] = self._embedded.get(name) or read_text(path)
        return self.files[name]

    def _world(self, value: Any) -> tuple[WorldSpec, World]:
        block = _named_block(value, "environment", WORLDS)
        key = json.dumps(block, default=_identity, skipkeys=True)
        if key not in self._worlds:
            spec = validate(world_block(block["name"]), block, "environment").inlined(self._read)
            if not self.document.trusted and spec.names_code():
                raise UntrustedError("it names Python code")
            with importing_from(self.document.folder) if spec.names_code() else nullcontext():
                world = spec.build()
            if spec.needs_a_win and not world.mdp.labels.wins.any():
                raise InputError(
                    "environment: the goal is unreachable: no list of actions wins. Check for "
                    "walls, gates and keys behind their own doors."
                )
            self._worlds[key] = spec, world
        return self._worlds[key]


class _Files(Block):
    files: dict[str, str]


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
