"""One small task, written in many styles.

A lane has the cells 0 to 4, and actions 0 and 1 move left and right. Reaching 4 pays 1 and ends the
episode. The coin pays 0.5, on the first arrival at cell 2.
"""

import collections
import dataclasses
import enum
import types

import gymnasium
import numpy as np
from gymnasium import spaces


class Lane(gymnasium.Env):
    """The task without its coin."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 0
        return self.x, {}

    def step(self, action):
        self.x = max(self.x + (1 if action else -1), 0)
        return self.x, float(self.x == 4), self.x == 4, False, {}


def wrapped(step, reset=lambda self: None, env=None):
    """Return a lane whose wrapper adds `step(self, x)` to each reward."""

    class Extra(gymnasium.Wrapper):
        def reset(self, **keys):
            result = self.env.reset(**keys)
            reset(self)
            return result

        def step(self, action):
            x, reward, *rest = self.env.step(action)
            return x, reward + (step(self, x) or 0), *rest

    return Extra(env or Lane())


def remembering(fresh, has_paid, mark):
    """The coin, with its memory made by `fresh` and changed in place by `mark`."""

    def step(self, x):
        if x == 2 and not has_paid(self.memory):
            mark(self.memory)
            return 0.5

    return lambda: wrapped(step, lambda self: setattr(self, "memory", fresh()))


@dataclasses.dataclass
class Coin:
    taken: bool = False


class Slim:
    __slots__ = ("taken",)

    def __init__(self):
        self.taken = False


class Phase(enum.Enum):
    BEFORE = 0
    AFTER = 1


@dataclasses.dataclass(frozen=True)
class Snapshot:
    phase: Phase = Phase.BEFORE


def replacing(before, after, has_paid):
    def step(self, x):
        if x == 2 and not has_paid(self.memory):
            self.memory = after()
            return 0.5

    return lambda: wrapped(step, lambda self: setattr(self, "memory", before()))


PAID = set()
TAKEN = False


def by_global_set():
    return wrapped(
        lambda self, x: x == 2 and x not in PAID and (PAID.add(x) or 0.5), lambda _: PAID.clear()
    )


def by_global_name():
    def step(self, x):
        global TAKEN
        due, TAKEN = x == 2 and not TAKEN, TAKEN or x == 2
        return 0.5 * due

    def reset(self):
        global TAKEN
        TAKEN = False

    return wrapped(step, reset)


def by_closure():
    left = 0.5

    def step(self, x):
        nonlocal left
        if x == 2:
            due, left = left, 0
            return due

    def reset(self):
        nonlocal left
        left = 0.5

    return wrapped(step, reset)


def by_closure_made_in_reset():
    def reset(self):
        coins = [0.5]
        self.take = lambda: coins.pop() if coins else 0

    return wrapped(lambda self, x: x == 2 and self.take(), reset)


def by_class_attribute():
    class Till:
        open = True

    def step(self, x):
        if x == 2 and Till.open:
            Till.open = False
            return 0.5

    return wrapped(step, lambda self: setattr(Till, "open", True))


def by_attribute_made_in_step():
    def step(self, x):
        if x == 2 and not hasattr(self, "paid"):
            self.paid = True
            return 0.5

    def reset(self):
        if hasattr(self, "paid"):
            del self.paid

    return wrapped(step, reset)


def by_alias():
    def reset(self):
        self.rooms = [[0], [0.5]]
        self.here = self.rooms[1]

    def step(self, x):
        if x == 2:
            due, self.here[0] = self.rooms[1][0], 0
            return due

    return wrapped(step, reset)


def by_lambda_that_reads_the_environment():
    class Marked(Lane):
        def reset(self, **keys):
            self.farthest = self.before = 0
            return super().reset(**keys)

        def step(self, action):
            result = super().step(action)
            self.fresh = self.x == 2 and not self.farthest
            self.farthest |= self.x == 2
            return result

    env = Marked()
    return gymnasium.wrappers.TransformReward(env, lambda reward: reward + 0.5 * env.fresh)


def take(coin):
    coin.taken = True


def fill(container, key=0):
    container[key] = 1


COINS = {
    "list": remembering(list, len, lambda m: m.append("coin")),
    "set": remembering(set, lambda m: "coin" in m, lambda m: m.add("coin")),
    "dict": remembering(dict, lambda m: m.get(0) is not None, fill),
    "dict of None": remembering(lambda: {0: None}, lambda m: m[0] is not None, fill),
    "defaultdict": remembering(lambda: collections.defaultdict(int), lambda m: m[0], fill),
    "deque": remembering(lambda: collections.deque(maxlen=2), bool, lambda m: m.append(2)),
    "array": remembering(lambda: np.zeros(3), np.any, fill),
    "bytearray": remembering(lambda: bytearray(2), any, fill),
    "nested lists": remembering(lambda: [[0], [0]], lambda m: m[1][0], lambda m: fill(m[1])),
    "a large grid": remembering(
        lambda: [[0] * 40 for _ in range(40)], lambda m: m[9][0], lambda m: fill(m[9])
    ),
    "dataclass": remembering(Coin, lambda m: m.taken, take),
    "objects in a list": remembering(lambda: [Coin()], lambda m: m[0].taken, lambda m: take(m[0])),
    "slots": remembering(Slim, lambda m: m.taken, take),
    "namespace": remembering(lambda: types.SimpleNamespace(taken=0), lambda m: m.taken, take),
    "None": replacing(lambda: None, lambda: 2, lambda m: m is not None),
    "number or None": replacing(lambda: 2, lambda: None, lambda m: m is None),
    "text": replacing(lambda: "", lambda: "coin", lambda m: f"<{m}>" == "<coin>"),
    "frozen": replacing(Snapshot, lambda: Snapshot(Phase.AFTER), lambda m: m.phase is Phase.AFTER),
    "global set": by_global_set,
    "global name": by_global_name,
    "closure": by_closure,
    "closure made in reset": by_closure_made_in_reset,
    "class attribute": by_class_attribute,
    "attribute made in step": by_attribute_made_in_step,
    "alias": by_alias,
    "lambda": by_lambda_that_reads_the_environment,
}
