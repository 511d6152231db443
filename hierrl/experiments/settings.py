"""A setting: one world, one reward and one learner. Its world is compiled when first needed."""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field

from hierrl.algorithms.base import Algorithm
from hierrl.config.schema import Block, Steps, Whole, validate
from hierrl.errors import InputError, located
from hierrl.rewards.automaton import Automaton
from hierrl.rewards.block import Payment, Reward, amounts_of, as_written, check_events, paying
from hierrl.rewards.product import remembering
from hierrl.rewards.task import Shaping, Task
from hierrl.worlds.base import World, WorldSpec

DEFAULT_GAMMA = 0.9


class Evaluation(Block):
    episodes: Annotated[Whole, Field(ge=1, le=10**6)] = 1
    max_steps: Steps | None = None
    exact: bool = False


@dataclass(frozen=True, eq=False)
class Setting:
    name: str
    origin: str  # what error messages call it
    environment: WorldSpec
    compile_world: Callable[[], World]  # settings with one environment share it, and its result
    algorithm: Algorithm
    given_gamma: float | None
    given_reward: Reward
    extends_default_reward: bool
    given_baseline: Reward | None
    shaping: Shaping | None
    checkpoints: tuple[int, ...]  # empty: until convergence
    runs: int
    seed: int
    evaluation: Evaluation
    target_win_rate: float
    point: Mapping[str, Any] = field(default_factory=dict)  # in a sweep: each swept key's value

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

    @cached_property
    def reward(self) -> Reward:
        default = self.compile_world().default_reward if self.extends_default_reward else {}
        return {**paying(default), **self.given_reward}

    @cached_property
    def world(self) -> World:
        """With its states extended by what the reward remembers."""
        check_events(self.reward, self.compile_world().mdp.labels)
        return remembering(
            self.compile_world(), Automaton(self.reward), self.environment.max_states
        )

    @property
    def limit(self) -> int:
        """The most steps in an evaluation episode."""
        own = self.compile_world().mdp.max_steps
        return min(self.evaluation.max_steps or own, own)

    def task(self) -> Task:
        """Return a new task, whose large arrays live only as long as the caller needs them."""
        return Task(self.world.mdp, amounts_of(self.reward), self.gamma, self.shaping)

    def compiled(self) -> "Setting":
        """Compile the world, and refuse a reward that does not fit it."""
        with self.blamed():
            mdp = self.world.mdp
            check_events(self.given_baseline or {}, mdp.labels, "baseline")
            if self.shaping and self.shaping.potential == "subgoals" and mdp.subgoals is None:
                raise InputError(
                    "shaping.potential: this world defines no subgoals. Use `distance`."
                )
        return self

    def with_reward(self, reward: Reward, **changes: Any) -> "Setting":
        return replace(self, given_reward=reward, extends_default_reward=False, **changes)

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
        config = self.as_config()
        for ignored in ("runs", "target_win_rate"):
            del config[ignored]
        config["environment"] = [self.world.mdp.digest, self.environment.fingerprint]
        return hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()[:20]
