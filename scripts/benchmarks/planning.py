"""Compiling a world, and counted sweeps of value iteration."""

import tracemalloc
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.measuring import (
    SUBGOALS,
    Ratio,
    millions_per_second,
    random_map,
    seconds,
    setting,
)
from benchmarks.peers import quantecon_model
from hierrl.algorithms.value_iteration import planner_for
from hierrl.rewards.task import Task
from hierrl.worlds.grid.world import CustomGrid

SWEEPS = 200


def dict_search(text: str) -> int:
    """Enumerate a map of walls, keys and doors with a dict of tuples, keeping its transitions."""
    cells = {(x, y): c for y, row in enumerate(text.split()) for x, c in enumerate(row)}
    states = [next((*place, 0, "") for place, symbol in cells.items() if symbol == ">")]
    numbers, table = {states[0]: 0}, []
    for state in states:
        x, y, heading, used = state
        dx, dy = ((1, 0), (0, 1), (-1, 0), (0, -1))[heading]
        ahead = cells.get((x + dx, y + dy), "#")
        free = ahead in ".>" or ahead in used
        takes = ahead in "ab" and not free
        opens = ahead in "AB" and not free and ahead.lower() in used
        changed = (x, y, heading, "".join(sorted(used + ahead))) if takes or opens else state
        for after in (
            (x, y, (heading - 1) % 4, used),
            (x, y, (heading + 1) % 4, used),
            (x + dx, y + dy, heading, used) if free else state,
            changed if takes else state,
            changed if opens else state,
        ):
            table.append(numbers.setdefault(after, len(states)))
            if table[-1] == len(states):
                states.append(after)
    return len(states)


def quantecon_sweeps(task: Task) -> Any:
    model, n = quantecon_model(task), task.mdp.n_states + 1

    def sweep() -> np.ndarray:
        v, fresh = np.zeros(n), np.zeros(n)
        for _ in range(SWEEPS):
            v, fresh = model.bellman_operator(v, Tv=fresh), v
        return v

    np.testing.assert_allclose(sweep(), planner_for(task).advance(SWEEPS).v[:n], atol=1e-9)
    return sweep


def _value_iteration() -> Iterator[Ratio]:
    for kind, slip, target in (("deterministic", 0, 5), ("slippery", 0.2, 2)):
        # A step penalty changes every value in every sweep, so no block can be skipped.
        for name, reward in (("subgoals", SUBGOALS), ("step penalty", SUBGOALS | {"step": -0.01})):
            task = setting(random_map(10**5, 2, slip=slip), reward=reward, gamma=0.99).task()
            backups = SWEEPS * task.mdp.n_states * task.mdp.n_actions / 1e6
            ours = seconds(lambda task=task: planner_for(task).advance(SWEEPS))  # type: ignore[misc]
            theirs = seconds(quantecon_sweeps(task), 3)
            what = f"Value iteration, {kind}, {name} / QuantEcon"
            yield Ratio(what, backups / ours, backups / theirs, "M backups/s", target)


def _compiler() -> Iterator[Ratio]:
    keys = random_map(10**6, 3)
    spec = CustomGrid(**keys)
    n_states = spec.build().mdp.n_states
    ours = millions_per_second(lambda: spec.build().mdp.n_states)
    theirs = millions_per_second(lambda: dict_search(keys["map"]), 1)
    yield Ratio(f"Compiling {n_states:,} states / a dict of tuples", ours, theirs, "M states/s", 20)
    for name, slip in (("its peak memory", 0), ("with slip", 0.1)):
        tracemalloc.start()
        CustomGrid.model_validate(keys | {"slip": slip}).build()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield Ratio(f"  {name} / the limit", peak / n_states, 300, "bytes/state", at_most=1)


def measure() -> Iterator[Ratio]:
    yield from _value_iteration()
    yield from _compiler()
