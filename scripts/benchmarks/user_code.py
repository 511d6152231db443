"""Environments and wrappers as users write them, for `wide`."""

from typing import Any

import gymnasium
import minigrid  # noqa: F401  (it registers its ids)


class DoorBonus(gymnasium.Wrapper):
    def step(self, action: Any) -> Any:
        inner: Any = self.unwrapped
        ahead = inner.grid.get(*inner.front_pos)
        was_shut = ahead is not None and ahead.type == "door" and not ahead.is_open
        observation, reward, *rest = self.env.step(action)
        return observation, float(reward) + 0.2 * (was_shut and ahead.is_open), *rest


def rooms() -> gymnasium.Env:
    return DoorBonus(gymnasium.make("MiniGrid-MultiRoom-N2-S4-v0"))


class Warehouse(gymnasium.Env):
    """Carry a crate to the dock over a wet floor. Lifting it pays, and it can be put down again."""

    def __init__(self, side: int) -> None:
        self.side, self.shelf = side, (side - 2, 1)
        self.action_space = gymnasium.spaces.Discrete(5)
        self.observation_space = gymnasium.spaces.MultiDiscrete([side, side, 2])

    def reset(self, **keys: Any) -> Any:
        super().reset(**keys)
        self.x, self.y, self.loaded, self.steps = 0, 0, False, 0
        return (0, 0, 0), {}

    def step(self, action: Any) -> Any:
        self.steps, reward = self.steps + 1, 0.0
        if action == 4 and (self.x, self.y) == self.shelf:
            self.loaded = not self.loaded
            reward = 0.1 * self.loaded
        elif action < 4 and self.np_random.random() > 0.1:
            dx, dy = [(1, 0), (0, 1), (-1, 0), (0, -1)][action]
            self.x, self.y = (min(max(z, 0), self.side - 1) for z in (self.x + dx, self.y + dy))
        done = self.loaded and (self.x, self.y) == (1, self.side - 2)
        late = self.steps >= 20 * self.side
        return (self.x, self.y, int(self.loaded)), reward + done, done, late, {}
