"""Timing, and the inputs that the benchmarks share."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hierrl.experiments.config import Config
from hierrl.experiments.settings import Setting
from hierrl.streams import Purpose, streams

SUBGOALS = {"goal": 10, "key": 2, "door": 2}


@dataclass(frozen=True)
class Ratio:
    what: str
    ours: float
    baseline: float
    unit: str
    at_least: float | None = None  # of ours / baseline
    at_most: float | None = None

    @property
    def verdict(self) -> str:
        ratio = self.ours / self.baseline
        if self.at_least is not None:
            return f"{'met' if ratio >= self.at_least else 'MISSED'} (>= {self.at_least:g})"
        if self.at_most is not None:
            return f"{'met' if ratio <= self.at_most else 'MISSED'} (<= {self.at_most:.3g})"
        return ""

    def as_row(self) -> dict[str, Any]:
        return asdict(self) | {"ratio": self.ours / self.baseline, "verdict": self.verdict}

    def __str__(self) -> str:
        amounts = f"{self.ours:.4g} / {self.baseline:.4g} {self.unit}"
        return f"  {self.what:62} {amounts:34} {self.ours / self.baseline:9.2f}x {self.verdict}"


def seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    """Return the best time. With repeats, the first call's compilation drops out."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def millions_per_second(work: Callable[[], float], repeats: int = 5) -> float:
    """`work` returns how many things it did, which must be the same each time."""
    return work() / seconds(work, repeats) / 1e6


def setting(environment: Any, **keys: Any) -> Setting:
    return Config({"environment": environment, **keys}).setting().compiled()


def trainer(chosen: Setting, episodes: int, runs: int) -> Callable[[], float]:
    """Return a function that trains these runs on one core, and returns the steps taken."""
    task, algorithm = chosen.task(), chosen.algorithm
    observed, size = algorithm.observe(chosen.world), algorithm.batch_size(task.mdp)

    def train() -> float:
        steps = 0.0
        for first in range(0, runs, size):
            rngs = streams(0, range(runs)[first : first + size], Purpose.TRAINING)
            (snapshot,) = algorithm.train(task, observed, [episodes], rngs)
            steps += float(np.sum(snapshot.train_steps))
        return steps

    return train


def random_map(states: int, seed: int, **keys: Any) -> dict[str, Any]:
    """Return a grid of about this many states: scattered walls, and two locked doors in turn."""
    rng = np.random.default_rng(seed)
    side = round((states / 10.1) ** 0.5)
    cells = np.where(rng.random((side, side)) < 0.15, "#", ".")

    def put(symbol: str, y: int, x: int) -> None:
        cells[y - 1 : y + 2, x - 1 : x + 2] = "."
        cells[y, x] = symbol

    third = side // 3
    put(">", 2, 2)
    put("G", side - 3, side - 3)
    for room, key in enumerate("ab"):
        put(key, int(rng.integers(5, side - 2)), room * third + int(rng.integers(3, third - 2)))
        y, x = int(rng.integers(2, side - 2)), (room + 1) * third
        put(".", y, x)
        cells[:, x] = "#"
        cells[y, x] = key.upper()
    return {"name": "grid", "map": "\n".join(map("".join, cells)), **keys}
