"""The converged solver, the exact audit, and exact evaluation."""

import multiprocessing
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import hierrl
from benchmarks import peers
from benchmarks.measuring import SUBGOALS, Ratio, random_map, seconds, setting
from hierrl.audit.auditor import audit_setting
from hierrl.rewards.task import Task
from hierrl.solvers.solution import solve

FARM = SUBGOALS | {"step": -0.01, "bonus": 0.1}
_PATIENCE = 30  # seconds for one of Storm's methods


def with_a_bonus(states: int, seed: int = 2, **keys: Any) -> dict[str, Any]:
    world = random_map(states, seed, **keys)
    rows = [list(row) for row in world["map"].split()]
    rows[len(rows) // 2][len(rows) // 2] = "*"
    return world | {"map": "\n".join(map("".join, rows))}


def _storm_times(task: Task) -> Iterator[tuple[float, np.ndarray]]:
    for method in ("discounted", "topological", "policy_iteration"):
        with multiprocessing.Pool(1) as pool, suppress(multiprocessing.TimeoutError):
            yield pool.apply_async(peers.storm, (task, method)).get(_PATIENCE)


def _afresh(task: Task) -> np.ndarray:
    """With a new MDP object, so that nothing is remembered from an earlier solution."""
    return solve(replace(task, mdp=replace(task.mdp))).v[:-2]


def _solver() -> Iterator[Ratio]:
    plain, farm = random_map(10**5, 2, slip=0.2), with_a_bonus(10**5, slip=0.2)
    cases: list[tuple[str, Any, float, int]] = [
        ("100k states", plain, 0.9, 5),
        ("100k states", plain, 0.999, 5),
        ("farm 10k", with_a_bonus(10**4, slip=0.2), 0.999, 5),
        ("farm 100k", farm, 0.9, 5),
        ("farm 100k", farm, 0.99, 20),
        ("farm 100k", farm, 0.999, 20),
        ("farm 100k without slip", with_a_bonus(10**5), 0.999, 20),
        (
            "another farm, 30k, slip 0.4",
            with_a_bonus(30_000, 11, slip=0.4, moves="compass"),
            0.995,
            5,
        ),
        ("Pacman", "pacman", 0.99, 1),
    ]
    for name, world, gamma, target in cases:
        reward = {"goal": 10, "lose": -10, "food": 1} if world == "pacman" else FARM
        task = setting(world, reward=reward, gamma=gamma).task()
        theirs = list(_storm_times(task))
        by_storm = min(elapsed for elapsed, _ in theirs)
        theirs += peers.quantecon(task, by_storm)
        fastest, v = min(theirs, key=lambda found: found[0])
        np.testing.assert_allclose(_afresh(task), v, atol=1e-5)
        ours = seconds(partial(_afresh, task), 7)
        yield Ratio(
            f"Solving {name}, {gamma} / the fastest peer", 1 / ours, 1 / fastest, "solves/s", target
        )
        if world is farm and gamma == 0.999:
            audit = seconds(lambda: audit_setting(setting(farm, reward=FARM, gamma=0.999)), 2)
            yield Ratio(
                "  its exact audit / one solution by Storm", audit, by_storm, "s", at_most=1
            )


def _audits() -> Iterator[Ratio]:
    corridor = {"environment": {"name": "grid", "map": ">*..G", "moves": "compass"}}
    near, far = (
        seconds(
            partial(
                hierrl.audit,
                corridor | {"reward": {"goal": 10, "bonus": 2}, "gamma": gamma},
                learn=False,
            ),
            9,
        )
        for gamma in (0.9, 0.99999)
    )
    yield Ratio("Exact audit of a farmed corridor, 0.99999 / 0.9", far, near, "s", at_most=2)
    floor = "\n".join(["." * 1000] * 1000)
    room = {"name": "grid", "map": f">{floor[1:-1]}G", "moves": "compass"}
    for name, world in (("keys and doors", random_map(10**6, 4)), ("an empty room", room)):
        chosen = setting(world, reward=SUBGOALS, gamma=0.99)
        whole = seconds(partial(audit_setting, chosen), 1)
        once = seconds(partial(_afresh, chosen.task()), 3)
        yield Ratio(f"Exact audit, a million states, {name} / one solve", whole, once, "s")


def _untrained() -> Iterator[Ratio]:
    for limit in (None, 10**8):
        keys = {
            "environment": random_map(40_000, 6, max_steps=limit),
            "checkpoints": [0],
            "runs": 1,
        }
        exact = seconds(partial(hierrl.run, keys | {"evaluation": {"exact": True}}), 2)
        what = f"An untrained policy on 40k states, exactly, limit {limit or 'as usual'}"
        yield Ratio(what, exact, 10, "s", at_most=1)


def measure() -> Iterator[Ratio]:
    yield from _solver()
    yield from _audits()
    yield from _untrained()
