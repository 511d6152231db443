"""Environments and rewards of the kinds that users write."""

import gymnasium
import minigrid  # noqa: F401
import numpy as np
from gymnasium import spaces
from minigrid.core.world_object import Box
from minigrid.envs import CrossingEnv, DoorKeyEnv
from minigrid.wrappers import NoDeath

DOORKEY = "MiniGrid-DoorKey-5x5-v0"
COMPASS = np.array([[0, -1], [1, 0], [0, 1], [-1, 0]])


class PayForKey(gymnasium.Wrapper):
    def __init__(self, env, once=False):
        super().__init__(env)
        self.once, self.given = once, []

    def reset(self, **keys):
        del self.given[:]
        return super().reset(**keys)

    def step(self, action):
        held = self.unwrapped.carrying
        seen, reward, ended, late, info = super().step(action)
        if held is None and self.unwrapped.carrying is not None and not self.given:
            reward += 0.5
            self.given += ["key"] * self.once
        return seen, reward, ended, late, info


class Stages(DoorKeyEnv):
    """Pays 0.1 for the key, 0.5 for the door and 1 for the goal."""

    def __init__(self, once=True):
        super().__init__(size=5)
        self.once = once

    def _gen_grid(self, width, height):
        super()._gen_grid(width, height)
        self.door = next(cell for cell in self.grid.grid if cell and cell.type == "door")
        self.due = {"key": 0.1, "door": 0.5}

    def step(self, action):
        before = {"key": self.carrying is not None, "door": self.door.is_open}
        seen, reward, ended, late, info = super().step(action)
        reward = 1.0 if reward else 0.0
        for stage, now in (("key", self.carrying is not None), ("door", self.door.is_open)):
            if now and not before[stage] and stage in self.due:
                reward += self.due.pop(stage) if self.once else self.due[stage]
        return seen, reward, ended, late, info


class Onward(CrossingEnv):
    def step(self, action):
        x, y = self.agent_pos
        seen, reward, ended, late, info = super().step(action)
        gained = self.agent_pos[0] > x or self.agent_pos[1] > y
        return seen, reward + (0.1 if gained else 0), ended, late, info


class Boxed(DoorKeyEnv):
    def _gen_grid(self, width, height):
        super()._gen_grid(width, height)
        key = next(thing for thing in self.grid.grid if thing and thing.type == "key")
        self.put_obj(Box("grey", contains=key), *key.cur_pos)


class Knocker(DoorKeyEnv):
    """Forward works only after two `done` actions: state that no picture shows."""

    def reset(self, **options):
        self.knocks = 0
        return super().reset(**options)

    def step(self, action):
        self.knocks = min(self.knocks + int(action == 6), 2)
        return super().step(6 if action == 2 and self.knocks < 2 else action)


def without_drop():
    env = gymnasium.make(DOORKEY)
    return gymnasium.wrappers.TransformAction(env, lambda a: a + (a == 4), spaces.Discrete(5))


class Tolls(gymnasium.Wrapper):
    def step(self, action):
        cell, reward, ended, late, info = self.env.step(action)
        if not reward:
            reward = -1 if ended else -0.01
        return cell, reward, ended, late, info


class Fare(gymnasium.Wrapper):
    def step(self, action):
        taxi = self.unwrapped
        _, _, was, _ = taxi.decode(taxi.s)
        seen, reward, ended, late, info = self.env.step(action)
        _, _, now, _ = taxi.decode(seen)
        return seen, reward + (10 if was != now == 4 else 0), ended, late, info


class Table(gymnasium.Env):
    """A toy-text table in which a move costs 1, and an ending cell leads to itself for nothing."""

    def __init__(self, shape, goals, pits=(), starts=None):
        (width, height), ends = shape, [*goals, *pits]
        self.observation_space = spaces.Discrete(width * height)
        self.action_space = spaces.Discrete(4)
        self.starts = starts or [s for s in range(width * height) if s not in ends]

        def row(s, move):
            x, y = np.clip(np.array(divmod(s, width)[::-1]) + move, 0, np.array(shape) - 1)
            to = int(x + width * y)
            return (1, s, 0, True) if s in ends else (1, to, -100 if to in pits else -1, to in ends)

        self.P = [[[row(s, move)] for move in COMPASS] for s in range(width * height)]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = self.starts[self.np_random.integers(len(self.starts))]
        return self.s, {}

    def step(self, action):
        ((_, self.s, reward, ended),) = self.P[self.s][action]
        return self.s, reward, ended, False, {}


class Hall(gymnasium.Env):
    """Cross a square, at a cost of 1 a step, for 10."""

    action_names = ("north", "east", "south", "west")

    def __init__(self, slip=0.0, side=5):
        self.slip, self.last = slip, side - 1
        self.action_space = spaces.Discrete(4)
        self.observation_space = spaces.Box(0, self.last, (2,), np.int64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.xy, self.t = np.array([0, 0]), 0
        return self.xy.copy(), {}

    def step(self, action):
        slipped = self.np_random.uniform() < self.slip
        move = COMPASS[self.action_space.sample() if slipped else action]
        self.xy[:] = (self.xy + move).clip(0, self.last)
        self.t += 1
        across = self.xy.min() == self.last
        return self.xy.copy(), 10 if across else -1, across, self.t == 100, {}


class Chase(gymnasium.Env):
    """The hunter and its prey start on any two different cells of 25."""

    action_space = spaces.Discrete(4)
    observation_space = spaces.Dict(
        dict.fromkeys(("hunter", "prey"), spaces.Box(0, 4, (2,), np.int64))
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hunter = self.np_random.integers(5, size=2)
        while True:
            self.prey = self.np_random.integers(5, size=2)
            if (self.prey != self.hunter).any():
                return {"hunter": self.hunter, "prey": self.prey}, {}

    def step(self, action):
        self.hunter = (self.hunter + COMPASS[action]).clip(0, 4)
        caught = (self.hunter == self.prey).all()
        return {"hunter": self.hunter, "prey": self.prey}, int(caught), caught, False, {}


for name, make in {
    "PayForKey": lambda once=False: PayForKey(gymnasium.make(DOORKEY), once),
    "Stages": Stages,
    "Onward": Onward,
    "Boxed": lambda: Boxed(size=5),
    "Knocker": lambda: Knocker(size=5),
    "WithoutDrop": without_drop,
    "WarmLava": lambda: NoDeath(gymnasium.make("MiniGrid-LavaGapS5-v0"), ("lava",)),
    "Tolls": lambda: Tolls(gymnasium.make("FrozenLake-v1")),
    "Fare": lambda: Fare(gymnasium.make("Taxi-v4")),
    "Table": Table,
    "Hall": Hall,
    "Chase": Chase,
}.items():
    gymnasium.register(f"{name}-v0", make)
