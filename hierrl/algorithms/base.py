"""What every algorithm provides: it trains once, and yields a policy at each checkpoint."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from hierrl.config.schema import Block
from hierrl.errors import InputError
from hierrl.evaluation.policy import Policy
from hierrl.mdp.model import MDP
from hierrl.rewards.task import Task
from hierrl.worlds.base import World


@dataclass(frozen=True)
class Snapshot:
    """A batch of runs at a checkpoint. It is valid until training goes on."""

    checkpoint: int
    policy: Policy
    train_steps: np.ndarray | int
    extras: Mapping[str, Any] = field(default_factory=dict)  # more columns for the results
    values: np.ndarray | None = None  # [S], where the policy's table holds no Q-values


class Algorithm(Block, ABC):
    """The `algorithm` block of a config."""

    name: str

    default_checkpoints: ClassVar[tuple[int, ...]] = (50, 100, 200, 400, 800, 1600)
    default_runs: ClassVar[int] = 100
    plans: ClassVar[bool] = False  # it reads the true model, so its ties are meant to be exact
    learns_quickly: ClassVar[bool] = True  # so that the audit can afford to train it

    @property
    def step_cost(self) -> float:
        """Roughly, in steps of Q-learning. It sizes the jobs."""
        return 1.0

    @property
    def unit(self) -> str:
        """What its checkpoints count."""
        return "sweeps" if self.plans else "episodes"

    def counting(self, unit: str | None) -> Self:
        if unit not in (None, self.unit):
            raise InputError(f"checkpoint_unit: {self.name} counts {self.unit}. Remove this key.")
        return self

    def check(self, task: Task, world: World) -> None:
        """Raise InputError, before any training, if the algorithm cannot run on the task."""

    def observe(self, world: World) -> Any:
        """Return whatever training needs of the world besides its MDP. It must pickle."""
        return None

    def batch_size(self, mdp: MDP) -> int:
        """Return the most runs to pass to `train` at once."""
        return 1

    @abstractmethod
    def train(
        self, task: Task, observed: Any, checkpoints: Sequence[int], rngs: np.ndarray
    ) -> Iterator[Snapshot]:
        """Train one run per random stream."""
