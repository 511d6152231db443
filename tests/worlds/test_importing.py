"""Users' own environments, against known values and a deep copy per step."""

import copy
import csv
import ctypes
import io
import itertools
import operator
import os
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import styles
import user_worlds
from gymnasium import spaces, wrappers
from hypothesis import given
from hypothesis import strategies as st
from minigrid import wrappers as minigrid_wrappers
from styles import Lane, wrapped
from support import DOORKEY, gym, optimal_value, task, world_of

import hierrl
from hierrl.experiments.config import Config
from hierrl.mdp.graph import goal_distance

CORNERS = {"shape": [4, 4], "goals": [0, 15]}
CLIFF = {"shape": [12, 4], "goals": [47], "pits": list(range(37, 47)), "starts": [36]}


@pytest.mark.parametrize(
    ("name", "options", "states", "value", "shortest"),
    [
        ("PayForKey", {}, 260, 24.874372, 11),
        ("PayForKey", {"once": True}, 264, 1.399382, 11),
        ("Stages", {}, 264, 1.478877, 11),
        ("Stages", {"once": False}, 260, 23.993222, 11),
        ("Onward", {}, None, 4.411309, 14),
        ("WithoutDrop", {}, 60, 10 * 0.99**10, 11),
        ("WarmLava", {}, 32, 0.950990, 5),
        ("Tolls", {}, 11, 0.0840519, 6),
        ("Fare", {}, 400, 380.0632, None),
        ("Table", CORNERS, 14, -1.987171, 2),
        ("Table", CORNERS | {"starts": [0, 1]}, None, -0.5, 1),
        ("Table", CLIFF, 37, -12.247898, 13),
        ("Hall", {}, 24, 2.527188, 8),
        ("Hall", {"slip": 0.2}, 24, 0.772647, 8),
        ("Chase", {}, 600, 0.976948, 10 / 3),
    ],
)
def test_the_reward_that_the_code_pays(name, options, states, value, shortest):
    found = task(gym(f"user_worlds:{name}-v0", options=options), gamma=0.99)
    mdp = found.mdp
    assert optimal_value(found) == pytest.approx(value, rel=1e-6)
    assert states in (None, mdp.n_states)
    steps = goal_distance(mdp)[mdp.tables.start] @ mdp.start_probability
    assert shortest is None or steps == pytest.approx(shortest)


def test_a_wrapper_is_an_event_and_actions_keep_their_names():
    assert task(gym("user_worlds:PayForKey-v0")).amounts == {"native": 1, "PayForKey": 1}
    assert task(DOORKEY).amounts == {"goal": 10}
    assert task(gym("user_worlds:WithoutDrop-v0")).mdp.actions[3:] == ("pickup", "toggle")
    assert task(user_worlds.Hall()).mdp.actions[0] == "north"
    twice = wrapped(lambda self, x: x == 1, env=wrapped(lambda self, x: 2 * (x == 3)))
    found = task(wrappers.RecordEpisodeStatistics(twice), {"Extra_2": 1})
    assert found.mdp.labels.coded == ("native", "Extra", "Extra_2")
    assert optimal_value(found) == pytest.approx(1 / (1 - 0.81))


@pytest.mark.parametrize("make", styles.COINS.values(), ids=styles.COINS)
def test_state_is_found_wherever_it_is_kept(make):
    found = task(make())
    assert (found.mdp.n_states, optimal_value(found)) == (6, pytest.approx(0.45 + 0.729))


def counting(step, **first):
    return wrapped(step, lambda self: vars(self).update(copy.deepcopy(first)))


def log_totals(self, x):
    self.total += x / 7
    self.best = max(self.best, self.total)
    self.last = x


def log_path(self, x):
    self.path.append(x)
    self.visits[x] = self.visits.get(x, 0) + 1


def log_and_read(self, x):
    self.path.append(x)
    self.summary = f"{len(self.path)} steps, {np.mean(self.path):.2f}"


@pytest.mark.parametrize(
    ("step", "first", "sampled"),
    [
        (log_totals, {"total": 0.0, "best": 0.0, "last": None}, False),
        (log_path, {"path": [], "visits": {}}, False),
        (log_and_read, {"path": []}, True),
    ],
)
def test_bookkeeping_is_not_state(step, first, sampled):
    world = world_of(wrappers.TimeLimit(counting(step, **first), 40))
    assert (world.mdp.n_states, world.mdp.max_steps) == (4, 40)
    assert any("samples: `Extra.path`" in note for note in world.notes) == sampled


def timed(first, tick, is_late):
    class Timed(Lane):
        def reset(self, **keys):
            self.clock = copy.deepcopy(first)
            return super().reset(**keys)

        def step(self, action):
            self.clock = tick(self.clock)
            x, reward, ended, _, info = super().step(action)
            return x, reward, ended, is_late(self.clock), info

    return Timed()


def tick_in_a_dict(clock):
    clock["t"] += 1
    return clock


@pytest.mark.parametrize(
    ("env", "limit"),
    [
        (timed(0, lambda t: t + 1, lambda t: t >= 30), 30),
        (timed(0, lambda t: t + 1, lambda t: bool(t > 30)), 31),
        (timed(30, lambda t: t - 1, lambda t: not t), 30),
        (timed(0, lambda t: t + 1, lambda t: int(t) / 30 >= 1), 30),
        (timed(np.int64(0), lambda t: t + 1, lambda t: np.greater_equal(t, 30)), 30),
        (timed({"t": 0}, tick_in_a_dict, lambda c: c["t"] == 30), 30),
        (timed((0, "a"), lambda c: (c[0] + 1, *c[1:]), lambda c: c[0] >= 30), 30),
        (timed([], lambda c: [*c, 0], lambda c: len(c) >= 30), 30),
        (timed(0, lambda t: t + 1, lambda t: t >= 5_000_000), 5_000_000),
        (wrappers.TimeLimit(wrappers.TimeLimit(Lane(), 20), 50), 20),
        (wrappers.TimeLimit(timed(0, lambda t: t + 1, lambda t: t >= 30), 25), 25),
        (Lane(), 1000),
    ],
)
def test_a_counter_that_only_truncates_is_the_time_limit(env, limit):
    mdp = task(env).mdp
    assert (mdp.n_states, mdp.max_steps) == (4, limit)


def at_step_37(self, x):
    self.t += 1
    return 500 if self.t == 37 and x == 1 else 0


class LatePenalty(gymnasium.Wrapper):
    def step(self, action):
        x, reward, ended, late, info = self.env.step(action)
        return x, -1 if late else reward, ended, late, info


def test_a_reward_that_reads_the_clock_makes_it_state():
    found = task(wrappers.TimeLimit(counting(at_step_37, t=0), 60))
    assert optimal_value(found) == pytest.approx(500 * 0.9**36 + 0.9**39)
    world = world_of(LatePenalty(wrappers.TimeLimit(Lane(), 12)))
    assert world.mdp.max_steps == 12 and np.unique(world.mdp.timeless).size == 4
    assert "`TimeLimit._elapsed_steps` changes what happens" in world.notes[0]


def test_minigrids_clock_is_frozen_only_for_its_own_goal():
    class Hurry(gymnasium.Wrapper):
        def step(self, action):
            seen, reward, *rest = self.env.step(action)
            return seen, reward - 0.01 * self.unwrapped.step_count, *rest

    found = task(Hurry(gymnasium.make("MiniGrid-Empty-5x5-v0", max_steps=20)), gamma=1)
    assert optimal_value(found) == pytest.approx(1 - 0.9 * 5 / 20 - 0.15)


def test_a_counter_that_truncates_on_bumps_is_state():
    class Clumsy(Lane):
        def reset(self, **keys):
            self.bumps = 0
            return super().reset(**keys)

        def step(self, action):
            self.bumps += self.x == action == 0
            return *super().step(action)[:3], self.bumps >= 3, {}

    world = world_of(Clumsy())
    assert world.mdp.n_states == 12 and "counts as a loss" in world.notes[0]


def test_a_wrapper_that_reads_the_observation():
    class SeesKey(gymnasium.Wrapper):
        def step(self, action):
            image, reward, *rest = self.env.step(action)
            return image, reward + (image[3, 6, 0] == 5), *rest  # the key, in hand

    env = SeesKey(minigrid_wrappers.ImgObsWrapper(gymnasium.make(user_worlds.DOORKEY)))
    assert optimal_value(task(env, {"SeesKey": 1})) == pytest.approx(0.9 / 0.1)


def test_multi_discrete_actions_and_tuple_observations():
    class Plane(gymnasium.Env):
        action_space = spaces.MultiDiscrete([3, 2], start=[-1, 0])
        observation_space = spaces.Tuple([spaces.Discrete(3)] * 2)

        def reset(self, *, seed=None, options=None):
            self.at = [0, 0]
            return tuple(self.at), {}

        def step(self, action):
            self.at = np.clip(self.at + action, 0, 2)
            return tuple(self.at), 0, sum(self.at) == 4, False, {}

    world = world_of(Plane())
    assert (world.mdp.n_states, goal_distance(world.mdp)[0], world.name(0)) == (8, 2, (0, 0))
    assert world.mdp.actions[1] == "[-1 1]"


class Generated(gymnasium.Env):
    def __init__(self, rng):
        self.to, self.pay = rng.integers(6, size=(5, 3)), rng.integers(-2, 3, (5, 3))
        self.action_space, self.observation_space = spaces.Discrete(3), spaces.Discrete(6)

    def reset(self, *, seed=None, options=None):
        self.memory = [0]
        return 0, {}

    def step(self, action):
        s = self.memory.pop()
        self.memory.append(int(self.to[s, action]))
        return self.memory[0], self.pay[s, action], self.memory == [5], False, {}


class Layer(gymnasium.Wrapper):
    """Has a small memory, and may change the action, the reward and the ending."""

    def __init__(self, env, rng):
        super().__init__(env)
        self.turn, self.next = rng.integers(3, size=2), rng.integers(2, size=(2, 6))
        self.bonus, self.scale = rng.integers(3, size=(2, 6)), rng.choice([1, 1, 0.5, 0])
        self.stops, self.repeats = rng.random((2, 6)) < 0.1, rng.integers(1, 3)

    def reset(self, **keys):
        self.memory, self.calls = [0], 0
        return self.env.reset(**keys)

    def step(self, action):
        (m,), total, self.calls = self.memory, 0, self.calls + 1
        for _ in range(self.repeats):
            s, reward, ended, late, info = self.env.step(int(action + self.turn[m]) % 3)
            total += reward
            if ended:
                break
        self.memory[0] = int(self.next[m, s])
        return s, total * self.scale + self.bonus[m, s], ended or self.stops[m, s], late, info


def value_by_copying(env):
    def key(env):
        return (*env.memory, *(key(env.env) if hasattr(env, "env") else ()))

    env.reset()
    table, waiting = {}, [env]
    while waiting:
        if key(here := waiting.pop()) not in table:
            row = table[key(here)] = []
            for action in range(3):
                _, reward, ended, _, _ = (there := copy.deepcopy(here)).step(action)
                row.append((reward, None if ended else key(there)))
                waiting += [] if ended else [there]
    v = dict.fromkeys([*table, None], 0.0)
    for _ in range(300):
        v |= {s: max(r + 0.9 * v[to] for r, to in row) for s, row in table.items()}
    return v[key(env)]


@given(st.integers(0, 10**6), st.integers(0, 3))
def test_generated_stacks_match_a_deep_copy_per_step(seed, depth):
    rng = np.random.default_rng(seed)
    env = Generated(rng)
    for _ in range(depth):
        env = Layer(env, rng)
    assert optimal_value(task(env)) == pytest.approx(value_by_copying(env), abs=1e-9)


def count_visits(self, x):
    self.visits[x] += 1
    return 1 / self.visits[x]


def drift(self, x):
    self.where += 0.1 * (x - 1.3)
    return self.where > 1e9


def after_a_thousand(self, x):
    self.coins += x == 2
    return self.coins > 1000


def never_reset():
    env = wrapped(lambda self, x: x == 2 and not self.seen and (self.seen.append(x) or 1))
    env.seen = []
    return env


def holding(thing, bonus):
    env = wrapped(bonus)
    env.held = thing
    return env


def count_in_c(self, x):
    self.held.value = (self.held.value + 1) % 7
    return self.held.value


def by_iterator():
    turns = itertools.cycle([0, 0, 1])
    return wrapped(lambda self, x: next(turns))


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        (
            counting(count_visits, visits=[0] * 5),
            "`Extra.visits` took a new value.*leave Extra out",
        ),
        (counting(drift, where=0.0), "no bound: `Extra.where`"),
        (counting(after_a_thousand, coins=0), "no bound: `Extra.coins`"),
        (minigrid_wrappers.PositionBonus(gymnasium.make(user_worlds.DOORKEY)), "PositionBonus.co"),
        (wrappers.NormalizeReward(Lane()), "no bound.*leave NormalizeReward out"),
        (
            holding(io.StringIO("1"), lambda self, x: self.held.getvalue() == "1"),
            "reads an open file",
        ),
        (holding(ctypes.c_int(), count_in_c), "disagree"),
        (never_reset(), "`reset` does not bring `Extra.seen` back"),
        (by_iterator(), r"next\(turns\).* advances an iterator"),
        (wrapped(lambda self, x: os.urandom(1)[0] < 128), "disagree"),
        (wrapped(lambda self, x: 1 // (3 - x)), r"action 1 in state 2 raised ZeroD.*3 - x"),
        (wrapped(lambda self, x: np.nan), "pays nan"),
        (gym("CartPole-v1"), "continuous random number.*fixed_reset"),
        (gym("CartPole-v1", fixed_reset=True, max_states=20_000), "`CartPoleEnv.state`"),
        (gym("Pendulum-v1"), "actions are continuous"),
        (gym("Taxi-v3"), "retired"),
        (gym("FrozenLak-v1"), "FrozenLake"),
        (gym("nowhere:Thing-v0"), "not installed"),
        (gym("FrozenLake-v1", options={"slipery": True}), "Check `options`"),
        (gym("MiniGrid-Dynamic-Obstacles-5x5-v0"), "cannot be listed: minigrid_env.py, line"),
        (gym("MiniGrid-Fetch-8x8-N3-v0", max_states=100), "states.*max_states, which is 100"),
        (gym("BabyAI-GoToLocal-v0"), "by an estimate.*max_states"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(environment, cause):
    with pytest.raises(hierrl.InputError, match=cause):
        world_of(environment)


@pytest.mark.parametrize(
    "generator",
    [
        lambda: random.SystemRandom(),
        lambda: np.random.Generator(np.random.PCG64()),
        lambda: np.random.default_rng(np.random.Philox()),
        lambda: np.random.default_rng(np.random.SeedSequence()),
    ],
)
def test_a_draw_too_rare_for_any_sample_is_still_found(generator):
    jackpot = wrapped(lambda self, x: 1e9 * (x == 1 and generator().random() < 1e-9))
    sure = wrapped(lambda self, x: x == 1)
    assert optimal_value(task(jackpot)) == pytest.approx(optimal_value(task(sure)))


def test_a_long_seed_is_still_a_seed():
    def draw():
        return np.random.Generator(np.random.PCG64(2**127 + 5)).integers(1000)

    seeded = wrapped(lambda self, x: draw() * (x == 1))
    same = wrapped(lambda self, x, drawn=draw(): drawn * (x == 1))  # noqa: B008
    assert optimal_value(task(seeded)) == optimal_value(task(same))


def test_draws_from_pytorch_are_refused(monkeypatch):
    draws = itertools.count()
    torch = SimpleNamespace(
        get_rng_state=lambda: repr(draws), equal=operator.eq, rand=draws.__next__
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    world_of(wrapped(lambda self, x: 0))
    with pytest.raises(hierrl.InputError, match="PyTorch"):
        world_of(wrapped(lambda self, x: sys.modules["torch"].rand() < 0))


def test_the_cure_for_an_unbounded_count_works():
    def capped(self, x):
        self.visits[x] = min(self.visits[x] + 1, 3)
        return 1 / self.visits[x]

    assert task(counting(capped, visits=[0] * 5)).mdp.n_states < 4 * 4**4


def ends(pays, step=0.0, info=lambda a: {}):
    """Each action but the first ends the episode, and pays its amount."""

    class Doors(Lane):
        action_space = spaces.Discrete(len(pays) + 1)

        def step(self, action):
            return action, [step, *pays][action], action > 0, False, info(action)

    return Doors()


@pytest.mark.parametrize(
    ("environment", "wins"),
    [
        (ends([1, 0, -1]), [1]),
        (ends([1, 10]), [1, 2]),
        (ends([1, 0.1], step=0.1), [1]),
        (ends([-1, -100], step=-1), [1]),
        (ends([-10], step=1), []),
        (wrapped(lambda self, x: 5 * (x == 2), env=ends([1, 0])), [1]),
        (ends([5, 1], info=lambda a: {"is_success": a == 2}), [2]),
        ({"name": "gymnasium", "env": ends([1, 0]), "won": lambda env: False}, []),
    ],
)
def test_wins_come_from_the_worlds_own_ending(environment, wins):
    mdp = task(environment).mdp
    assert np.flatnonzero(mdp.tables.successor[: mdp.n_actions] == mdp.won).tolist() == wins


def test_a_note_says_when_states_look_alike():
    def has_note(env):
        return any("look alike" in note for note in world_of(env).notes)

    seen_whole = minigrid_wrappers.FullyObsWrapper
    assert has_note(styles.COINS["set"]()) and not has_note(Lane())
    assert has_note(seen_whole(gymnasium.make("PayForKey-v0", once=True)))
    assert not has_note(seen_whole(gymnasium.make("PayForKey-v0")))


def test_importing_leaves_everything_as_it_was(capsys):
    log, file, stdout = [], io.StringIO(), sys.stdout
    writer = csv.writer(file)

    def step(self, x):
        print("chatter")
        log.append(x)
        writer.writerow([x])
        return (random.random() < 0.5) + np.random.randint(2)

    env = wrappers.RecordEpisodeStatistics(wrapped(step))
    env.lock = threading.Lock()
    env.reset(seed=0)
    env.step(1)
    capsys.readouterr()

    def everything():
        own = env.unwrapped
        draws = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
        return own.x, own.np_random.bit_generator.state, env.episode_lengths, draws, file.getvalue()

    before, functions = everything(), (random.random, np.random.default_rng, random.Random)
    with ThreadPoolExecutor(2) as pool:
        imports = [pool.submit(task, env) for _ in range(4)]
        print("mine")
    assert {round(optimal_value(done.result()), 9) for done in imports} == {10}
    assert (everything(), log, sys.stdout) == (before, [1], stdout)
    assert (random.random, np.random.default_rng, random.Random) == functions
    assert capsys.readouterr().out == "mine\n"
    assert "x" not in vars(Lane)


def test_a_map_made_at_random_is_fixed_by_its_seed():
    def lake(seed):
        return world_of(gym("FrozenLake-v1", options={"map_name": None}, layout_seed=seed))

    assert lake(1).mdp.digest == lake(1).mdp.digest != lake(2).mdp.digest
    assert "layout_seed 1: S" in lake(1).notes[0]


@pytest.mark.parametrize(("word", "slippery"), [("no", False), ("Off", False), ("'no'", True)])
def test_no_is_false_in_options(tmp_path, word, slippery):
    path = tmp_path / "lake.yaml"
    path.write_text(
        f"environment: {{name: gymnasium, id: FrozenLake-v1, options: {{is_slippery: {word}}}}}"
    )
    hierrl.run(path, runs=1, out=tmp_path / "out", plot=False)
    for config in (path, tmp_path / "out" / "experiment.yaml"):
        assert Config(config).setting().task().mdp.deterministic != slippery


def test_an_instance_is_the_same_world_as_its_id():
    assert task(gymnasium.make(user_worlds.DOORKEY)).mdp.digest == task(DOORKEY).mdp.digest


@pytest.mark.parametrize("make", [lambda: gymnasium.make("Stages-v0"), styles.COINS["dataclass"]])
def test_a_live_environment_is_found_in_its_model(make):
    world, env, rng = world_of(make()), make(), np.random.default_rng(0)
    s = world.mdp.won
    for action in rng.integers(world.mdp.n_actions, size=200).tolist():
        if s >= world.mdp.won:
            s, _ = 0, env.reset(seed=0)
        assert world.locate(env) == s
        env.step(action)
        s = int(world.mdp.tables.successor[s * world.mdp.n_actions + action])
