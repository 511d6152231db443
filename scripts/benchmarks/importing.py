"""Importing an environment, beside a search that makes a deep copy for each step."""

import copy
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any

import gymnasium
import minigrid  # noqa: F401  (it registers its ids)
import numpy as np

from benchmarks.measuring import Ratio, millions_per_second, random_map, seconds, setting, trainer

DOORKEY = "MiniGrid-DoorKey-8x8-v0"


class PaysForTheKey(gymnasium.Wrapper):
    def step(self, action: Any) -> Any:
        inner: Any = self.unwrapped
        empty_handed = inner.carrying is None
        observation, reward, *rest = self.env.step(action)
        return observation, float(reward) + 0.1 * (empty_handed and bool(inner.carrying)), *rest


class PaysForSeeingTheGoal(gymnasium.Wrapper):
    def step(self, action: Any) -> Any:
        observation, reward, *rest = self.env.step(action)
        return observation, float(reward) + 0.01 * (observation["image"][..., 0] == 8).any(), *rest


class Courier(gymnasium.Env):
    """Fetch three parcels in a room, and leave by the far corner."""

    def __init__(self) -> None:
        self.action_space = gymnasium.spaces.Discrete(4)
        self.observation_space = gymnasium.spaces.Box(0, 29, (3,), np.int64)

    def reset(self, **keys: Any) -> Any:
        super().reset(**keys)
        self.place, self.parcels = np.zeros(2, int), {(3, 20), (15, 15), (25, 4)}
        return np.append(self.place, 3), {}

    def step(self, action: Any) -> Any:
        self.place = np.clip(self.place + [(1, 0), (0, 1), (-1, 0), (0, -1)][action], 0, 29)
        self.parcels.discard(tuple(self.place.tolist()))
        done = not self.parcels and bool((self.place == 29).all())
        return np.append(self.place, len(self.parcels)), float(done), done, False, {}


def _minigrid_state(env: Any) -> Hashable:
    return env.grid.encode().tobytes(), *map(int, env.agent_pos), env.agent_dir


def _courier_state(env: Any) -> Hashable:
    return env.place.tobytes(), frozenset(env.parcels)


def copying_search(start: Any, state_of: Callable[[Any], Hashable]) -> int:
    start.reset(seed=0)
    seen, waiting = {state_of(start.unwrapped)}, [start]
    while waiting:
        here = waiting.pop()
        for action in range(start.action_space.n):
            env = copy.deepcopy(here)
            if not env.step(action)[2] and (state := state_of(env.unwrapped)) not in seen:
                seen.add(state)
                waiting.append(env)
    return len(seen)


def measure() -> Iterator[Ratio]:
    cases: list[tuple[str, Any, Any, int]] = [
        ("DoorKey-8x8 in a wrapper", PaysForTheKey(gymnasium.make(DOORKEY)), _minigrid_state, 25),
        (
            "  that reads observations",
            PaysForSeeingTheGoal(gymnasium.make(DOORKEY)),
            _minigrid_state,
            8,
        ),
        ("a plain environment", Courier(), _courier_state, 5),
    ]
    for name, env, state_of, target in cases:
        ours = seconds(partial(setting, env), 3)
        theirs = seconds(partial(copying_search, env, state_of), 1)
        yield Ratio(
            f"Importing {name} / a deep copy per step", 1 / ours, 1 / theirs, "imports/s", target
        )
    imported, own = (
        millions_per_second(trainer(setting(world), 1000, 30))
        for world in (DOORKEY, random_map(9152, 5, max_steps=640))
    )
    yield Ratio("Q-learning on DoorKey-8x8 / on a map of its size", imported, own, "M steps/s", 0.9)
