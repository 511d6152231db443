"""The config blocks of the deep learners. The defaults are the paper's Tables 7 and 8."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from hierrl.algorithms.base import Algorithm, Snapshot
from hierrl.algorithms.deep.patches import Patches, check_boards, patches_of
from hierrl.config.schema import Number, Share, Whole
from hierrl.errors import InputError
from hierrl.rewards.task import Task
from hierrl.worlds.base import World

Positive = Annotated[Number, Field(gt=0, le=1e6)]
Weight = Annotated[Number, Field(ge=0, le=1e6)]
Count = Annotated[Whole, Field(ge=1, le=4096)]

_LARGEST_REWARD = 1e12  # its square, in a loss, must still fit in 32 bits


class Deep(Algorithm):
    learning_rate: Positive = 0.001

    default_runs: ClassVar[int] = 10
    learns_quickly: ClassVar[bool] = False

    @property
    def step_cost(self) -> float:
        return 2000.0

    def check(self, task: Task, world: World) -> None:
        if not (find_spec("jax") and find_spec("optax")):
            raise InputError(
                f"algorithm: {self.name} needs JAX. In hierrl's folder: pip install '.[deep]'"
            )
        if np.abs(task.pay).max(initial=0) > _LARGEST_REWARD:
            raise InputError(f"reward: {self.name} takes amounts up to {_LARGEST_REWARD:g}.")
        check_boards(world)

    def observe(self, world: World) -> Patches:
        assert world.boards is not None
        return patches_of(world.boards(np.arange(world.mdp.n_states)))

    def train(
        self, task: Task, observed: Any, checkpoints: Sequence[int], rngs: np.ndarray
    ) -> Iterator[Snapshot]:
        from hierrl.algorithms.deep.training import train

        return train(self, task, observed, checkpoints, int(rngs[0]))


class DQN(Deep):
    epsilon: Share = 0.8
    batch: Count = 128
    buffer: Annotated[Whole, Field(ge=1, le=10**8)] = 100_000
    target_interval: Annotated[Whole, Field(ge=1, le=10**9)] = 100

    default_checkpoints: ClassVar[tuple[int, ...]] = (2000, 4000, 6000, 8000, 10_000)


class A2C(Deep):
    actors: Count = 10
    steps: Count = 5
    entropy_weight: Weight = 0.01
    value_weight: Weight = 0.5
    gae_lambda: Share = 0.95
    max_gradient_norm: Positive = 0.5

    default_checkpoints: ClassVar[tuple[int, ...]] = (100, 200, 300, 400, 500)


class PPO(A2C):
    steps: Count = 128
    batch: Count = 128
    epochs: Count = 4
    clip: Positive = 0.2

    def check(self, task: Task, world: World) -> None:
        if self.actors * self.steps % self.batch:
            raise InputError(
                f"algorithm.batch: {self.batch} does not divide actors x steps, which is "
                f"{self.actors * self.steps}. Choose one that does."
            )
        super().check(task, world)
