"""A setting: one world, one reward and one learner. Its world is compiled when first needed."""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from hierrl.algorithms.base import Algorithm
from hierrl.config.schema import Block, Steps, Whole, validate
from hierrl.errors import InputError, located
from hierrl.experiments.lazy_worlds import LazyWorld, PassingLayout, Worlds
from hierrl.rewards.block import (
    Payment,
    Reward,
    amounts_of,
    as_written,
    check_names,
    event_of,
    paying,
)
from hierrl.rewards.events import Events, usual_events
from hierrl.rewards.machine import LOSE, MachineBlock
from hierrl.rewards.potentials import Shaping, potentials
from hierrl.rewards.scheme import Scheme
from hierrl.rewards.task import Task
from hierrl.usercode.loading import importing_from
from hierrl.worlds.base import World, WorldSpec

DEFAULT_GAMMA = 0.9
_SEED_STRIDE = 0x9E3779B97F4A7C15  # far from any small difference between two seeds


class Evaluation(Block):
    episodes: Annotated[Whole, Field(ge=1, le=10**6)] = 1
    max_steps: Steps | None = None
    exact: bool = False


@dataclass(frozen=True, eq=False)
class Setting:
    name: str
    origin: str  # what error messages call it
    folder: Path  # where the code that it names may lie
    environment: WorldSpec
    compile_world: Callable[[], World]  # settings with one environment share it, and its result
    algorithm: Algorithm
    given_gamma: float | None
    given_reward: Reward
    extends_default_reward: bool
    given_baseline: Reward | None
    events: Events
    machine: MachineBlock | None
    shaping: Shaping | None
    checkpoints: tuple[int, ...]  # empty: until convergence
    runs: int
    seed: int
    evaluation: Evaluation
    target_win_rate: float
    point: Mapping[str, Any] = field(default_factory=dict)  # in a sweep: each swept key's value
    also_labelled: frozenset[str] = frozenset()  # what the reward that this one came from pays
    part_of: str | None = None  # if it is one layout of a setting that has several: that one's key

    def blamed(self) -> AbstractContextManager[None]:
        return located(self.origin)

    @property
    def title(self) -> str:
        """A `ratio` is NaN where there is no intermediate reward, and is then left out."""
        shown = [f"{key}={value}" for key, value in self.point.items() if value == value]
        return ", ".join([self.name, *shown])

    @property
    def gamma(self) -> float:
        return self.given_gamma or DEFAULT_GAMMA

    @property
    def rows_per_run(self) -> int:
        return (len(self.checkpoints) or 1) * self.evaluation.episodes

    @property
    def names_code(self) -> bool:
        """In its events or its shaping."""
        functions = any(block.function for block in self.events.values())
        return functions or bool(self.shaping and self.shaping.names_code)

    @property
    def looks_at_states(self) -> bool:
        """Whether its reward or its baseline needs more of the world than the MDP."""
        named = {*self.world.mdp.labels.events, *map(event_of, self.baseline.reward)}
        by_place = self.shaping and self.shaping.potential == "manhattan"
        return bool(self.events or self.names_code or by_place or named & {"closer", "farther"})

    def _finding_code(self) -> AbstractContextManager[None]:
        return importing_from(self.folder) if self.names_code else nullcontext()

    @cached_property
    def reward(self) -> Reward:
        default = dict(self.compile_world().default_reward) if self.extends_default_reward else {}
        if self.machine and self.machine.as_written.can_win:
            default.pop("goal", None)  # the machine says what a win pays
        return {**paying(default), **self.given_reward}

    @cached_property
    def scheme(self) -> Scheme:
        return Scheme(self.reward, self.events, self.machine, self.also_labelled)

    @cached_property
    def world(self) -> World:
        """With every event labelled, and its states extended by what the reward remembers."""
        plain, is_one_of_many = self.compile_world(), bool(self.layouts or self.part_of)
        with self._finding_code():
            return self.scheme.applied_to(plain, self.environment.most_states, is_one_of_many)

    @cached_property
    def phi(self) -> np.ndarray | None:
        if self.shaping is None:
            return None
        world, machine = self.world, self.machine.as_written if self.machine else None
        with self._finding_code():
            return potentials(self.shaping, world, self.gamma, machine)

    @property
    def limit(self) -> int:
        """The most steps in an evaluation episode."""
        own = self.compile_world().mdp.max_steps
        return min(self.evaluation.max_steps or own, own)

    def task(self) -> Task:
        """Return a new task, whose large arrays live only as long as the caller needs them."""
        return Task(self.world.mdp, amounts_of(self.reward), self.gamma, self.phi)

    def compiled(self) -> "Setting":
        """Compile the world, and refuse a reward that does not fit it."""
        with self.blamed():
            plain, mdp = self.compile_world(), self.task().mdp
            own = *plain.mdp.labels.events, *usual_events(plain)
            check_names(self.given_baseline or {}, self.scheme.available(own), "baseline")
            if self.environment.needs_a_win and not mdp.labels.wins.any():
                raise InputError(self._why_nothing_wins())
        return self

    def _why_nothing_wins(self) -> str:
        if self.machine and (self.machine.as_written.can_win or self.machine.unmatched == LOSE):
            hint = ", and whether `unmatched` should be `stay`" * (self.machine.unmatched == LOSE)
            return f"machine: a win is unreachable: no list of actions wins. Check its edges{hint}."
        if self.environment.name != "pacman" and not self.compile_world().has_goal_cells:
            return (
                "environment: there is no goal. Give a `machine` that wins, or on a map mark a G."
            )
        return (
            "environment: the goal is unreachable: no list of actions wins. Check for walls, "
            "gates and keys behind their own doors."
        )

    def with_reward(self, reward: Reward, **changes: Any) -> "Setting":
        changes |= {
            "extends_default_reward": False,
            "also_labelled": self.also_labelled.union(self.reward),
        }
        return replace(self, given_reward=reward, **changes)

    @property
    def layouts(self) -> tuple[int, ...]:
        """If there are any, `world` is the first of them."""
        return self.environment.layout_seeds

    @property
    def layout(self) -> int | None:
        """Its seed, if this is one layout of a world that has many."""
        return getattr(self.environment, "layout_seed", 0) if self.world.has_layouts else None

    @property
    def notes(self) -> list[str]:
        """The world's. Of several layouts, only what is not about the first alone."""
        return [
            note for note in self.world.all_notes if not (self.layouts and "layout_seed" in note)
        ]

    def on_layout(
        self, seed: int, world: Callable[[], World] | None = None, **changes: Any
    ) -> "Setting":
        """Each layout has random streams of its own. Without `world`, it is soon forgotten."""
        source = self.compile_world
        assert isinstance(source, LazyWorld)
        return replace(
            self,
            origin=f"{self.origin}, layout {seed}".removeprefix(", "),
            environment=source.on_layout(seed).spec,
            compile_world=world or PassingLayout(source.name, seed, source),
            seed=(self.seed + (seed + 1) * _SEED_STRIDE) % 2**63,
            part_of=self.key,
            **changes,
        )

    def parts(self, worlds: Worlds | None = None) -> list["Setting"]:
        """Return a setting for each layout. Of n layouts, run r is on number r mod n."""
        seeds = list(worlds or self.layouts)[: self.runs]
        return [
            self.on_layout(
                seed, worlds[seed] if worlds else None, runs=len(range(i, self.runs, len(seeds)))
            )
            for i, seed in enumerate(seeds)
        ] or [self]

    def paying_as(self, other: "Setting") -> "Setting":
        return self.with_reward(
            other.reward, events=other.events, machine=other.machine, shaping=other.shaping
        )

    def with_goal(self, amount: float) -> "Setting":
        return self.with_reward({**self.reward, "goal": validate(Payment, amount, "reward.goal")})

    @cached_property
    def baseline(self) -> "Setting":
        """The task before the user's additions."""
        reward, task = self.given_baseline, self.task()
        if reward is None:
            paid = {key for key in task.amounts if task.pay_of(key).any()}
            if "native" in paid and (len(paid) > 1 or self.shaping):
                reward = {"native": self.reward["native"]}
            else:
                reward = paying(task.goal_alone().amounts)
        return self.with_reward(reward, given_baseline=reward, shaping=None)

    def as_config(self) -> dict[str, Any]:
        """Return every key, with the defaults filled in and the files read in."""
        return {
            "environment": self.environment.as_config(),
            "algorithm": self.algorithm.as_config(),
            "gamma": self.gamma,
            "reward": as_written(self.reward),
            "events": {name: block.as_config() for name, block in self.events.items()},
            "machine": self.machine and self.machine.as_config(),
            "shaping": self.shaping and self.shaping.as_config(),
            "baseline": None if self.given_baseline is None else as_written(self.given_baseline),
            "checkpoints": list(self.checkpoints) or None,
            "runs": self.runs,
            "seed": self.seed,
            "evaluation": self.evaluation.as_config(),
            "target_win_rate": self.target_win_rate,
        }

    @cached_property
    def key(self) -> str:
        """Names all that a run's results depend on, so that equal settings share their work."""
        if self.part_of:
            return f"{self.part_of}/{self.seed}"
        config = self.as_config()
        for ignored in ("runs", "target_win_rate"):
            del config[ignored]
        config["environment"] = [self.world.mdp.digest, self.environment.fingerprint]
        config["shaping"] = self.phi is not None and hashlib.sha256(self.phi.tobytes()).hexdigest()
        return hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()[:20]
