"""One run's policy, trained again from its seed."""

from functools import cached_property
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hierrl.algorithms.base import Snapshot
from hierrl.errors import InputError
from hierrl.experiments.settings import Setting
from hierrl.experiments.solved import OverStates
from hierrl.files import write_bytes
from hierrl.streams import Purpose, streams


def on_its_layout(setting: Setting, run: int) -> tuple[Setting, int]:
    """Return the setting that a run belongs to, and its number there."""
    if not (layouts := setting.layouts):
        return setting, run
    run, which = divmod(run, len(layouts))
    return setting.on_layout(layouts[which], name=f"{setting.name}, layout {layouts[which]}"), run


def train_one(setting: Setting, run: int, checkpoint: int | None) -> Snapshot:
    """Train as `hierrl run` would; by default, to the last checkpoint."""
    algorithm, world, task = setting.algorithm, setting.world, setting.task()
    algorithm.check(task, world)
    checkpoints = setting.checkpoints[-1:] if checkpoint is None else (checkpoint,)
    rngs = streams(setting.seed, range(run, run + 1), Purpose.TRAINING)
    return next(algorithm.train(task, algorithm.observe(world), checkpoints, rngs))


class Trained(OverStates):
    """`Q` is [S, A], with -inf where an action is illegal. A2C and PPO have `probabilities`."""

    def __init__(self, setting: Setting, run: int, checkpoint: int | None) -> None:
        setting, run = on_its_layout(setting, run)
        super().__init__(setting)
        snapshot = train_one(setting, run, checkpoint)
        policy, table = snapshot.policy, snapshot.policy.table[0]
        self.checkpoint, self._tolerance = snapshot.checkpoint, policy.tolerance
        self.keys: np.ndarray | None = None  # with `state: cs188`: each row's state and history
        if policy.keys.add.size:
            keys = policy.keys.rows.keys[: policy.keys.rows.used[0]]
            table, self.keys = table[: keys.size], np.column_stack([keys & 0xFFFFFFFF, keys >> 32])
        self.table = table.copy()
        self.Q = None if policy.samples else self.table
        self.probabilities = self.table if policy.samples else None
        self._rng = np.random.default_rng([setting.seed, run])

    def __repr__(self) -> str:
        return f"<Policy at checkpoint {self.checkpoint:,}: a table of shape {self.table.shape}>"

    @cached_property
    def policy(self) -> np.ndarray:
        """[S]: the first of the best actions, or of the likeliest."""
        return self.table.argmax(axis=1)

    def _action(self, s: int) -> int:
        """As in evaluation: ties are broken at random, and A2C and PPO sample."""
        if self.keys is not None:
            raise InputError(
                "with `state: cs188` a policy also reads its own history. Use `markov`."
            )
        weights = row = self.table[s]
        if self.probabilities is None:
            weights = row >= row.max() - self._tolerance * abs(row.max())
        return int(self._rng.choice(row.size, p=weights / weights.sum()))

    def save(self, path: str | PathLike[str]) -> Path:
        """Write an .npz that `numpy.load` reads without pickle."""
        arrays: dict[str, Any] = {"policy": self.policy, "actions": self.actions}
        arrays["states"] = list(map(str, self.states))
        for name in ("Q", "probabilities", "keys", "stages"):
            if (found := getattr(self, name)) is not None:
                arrays[name] = found
        np.savez_compressed(file := BytesIO(), **arrays)
        return write_bytes(Path(path), file.getvalue())
