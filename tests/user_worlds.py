"""Environments of the kind that users write, some of them with faults."""

import itertools

import gymnasium
from minigrid.core.world_object import Box
from minigrid.envs import DoorKeyEnv, EmptyEnv


class Chain(gymnasium.Env):
    """Four states in a row. Action 1 moves on, with chance `real` though P says 0.8."""

    def __init__(self, real=0.8):
        self.real = real
        self.action_space = gymnasium.spaces.Discrete(2)
        self.observation_space = gymnasium.spaces.Discrete(4)
        self.P = {
            s: {
                0: [(1.0, s, 0, False), (0.0, 3, 99, True)],
                1: [(0.8, s + 1, float(s == 2), s == 2), (0.1, s, 0, False), (0.1, s, 0, False)],
            }
            for s in range(3)
        }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = 0
        return 0, {}

    def step(self, action):
        self.s += int(action == 1 and self.np_random.random() < self.real)
        return self.s, float(self.s == 3), self.s == 3, False, {}


class Timed(EmptyEnv):
    """Forward stops working after a while."""

    def step(self, action):
        return super().step(6 if action == 2 and self.step_count > 20 else action)


class Diary(EmptyEnv):
    """It changes a set in place."""

    def reset(self, **options):
        self.visited = set()
        return super().reset(**options)

    def step(self, action):
        self.visited.add(tuple(self.agent_pos))
        return super().step(action)


class Haunted(EmptyEnv):
    """Its state is partly outside it."""

    calls = itertools.count()

    def step(self, action):
        return super().step(0 if next(Haunted.calls) % 11 == 0 else action)


class Knocker(DoorKeyEnv):
    """The goal counts only after two `done` actions: state that no picture shows."""

    def reset(self, **options):
        self.knocks = 0
        return super().reset(**options)

    def step(self, action):
        self.knocks = min(self.knocks + int(action == 6), 2)
        observation, reward, *rest = super().step(action)
        return observation, reward * (self.knocks == 2), *rest


class Boxed(DoorKeyEnv):
    def _gen_grid(self, width, height):
        super()._gen_grid(width, height)
        key = next(thing for thing in self.grid.grid if thing and thing.type == "key")
        self.put_obj(Box("grey", contains=key), *key.cur_pos)


gymnasium.register("Chain-v0", Chain, max_episode_steps=50)
for kind in (Timed, Diary, Haunted, Knocker, Boxed):
    gymnasium.register(f"{kind.__name__}-v0", kind, kwargs={"size": 5})
