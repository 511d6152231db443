"""Compiled MiniGrid, audits over layouts, and what `design` finds."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import hierrl
from benchmarks.commands import python
from benchmarks.measuring import Ratio, random_map, seconds, setting

# Recorded with hierrl 0.1.0, which ran MiniGrid's code in every state.
_OLD_STATES_A_SECOND, _OLD_SECONDS_A_LAYOUT = 10_000, 1.1


def measure() -> Iterator[Ratio]:
    large = "MiniGrid-DoorKey-16x16-v0"
    rate = setting(large).world.mdp.n_states / seconds(partial(setting, large), 5)
    yield Ratio("Importing DoorKey-16x16 / 0.1.0", rate, _OLD_STATES_A_SECOND, "states/s", 100)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        words = "-m hierrl audit MiniGrid-DoorKey-8x8-v0 --no-learn --layouts"
        few, many = (python(f"{words} {count}", folder) for count in (100, 1000))
        old = 60 * _OLD_SECONDS_A_LAYOUT
        yield Ratio(
            "Audit of 1,000 layouts / 0.1.0 importing 60", many.seconds, old, "s", at_most=1
        )
        yield Ratio("  its memory / that of 100", many.megabytes, few.megabytes, "MB")
        run, design = (python(f"-m hierrl {w}", folder, 3) for w in ("run 3door", "design 4door"))
        yield Ratio("design 4door / run 3door", design.seconds, run.seconds, "s", at_most=15)


def measure_designs() -> Iterator[Ratio]:
    """Where the baseline never gets there, it is given the episodes that it was trained for."""
    worlds: dict[str, Any] = {name: name for name in ("3door", "4door", "maze", "maze-plain")}
    worlds |= {f"random map {seed}": random_map(4000, seed, max_steps=500) for seed in range(2)}
    for family in ("DoorKey-6x6", "Unlock", "LavaGapS7", "MultiRoom-N2-S4", "KeyCorridorS3R1"):
        worlds[family] = {"name": "gymnasium", "id": f"MiniGrid-{family}-v0", "layouts": 20}
    for name, world in worlds.items():
        found = hierrl.design({"environment": world})["settings"]["default"]
        alone = found["yours"]["baseline_budget"] or found["yours"]["baseline_episodes"]
        best = next((design["budget"] for design in found["designs"]), alone)
        yield Ratio(f"{name}: the goal alone / the best design", alone, best, "episodes")
