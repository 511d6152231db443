"""The grid rules, against recorded episodes and a second implementation."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from minigrid.minigrid_env import MiniGridEnv
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper, RGBImgObsWrapper
from support import SUBGOALS, dense, grid, maps, reference, setting, task, unless_unwinnable

from hierrl.mdp.graph import goal_distance

IDS = {"maze": "Maze", "maze-plain": "MazePlain", "3door": "ThreeDoor", "4door": "FourDoor"}
PRICES = {"goal": 1, "ball": 2, "key": 4, "door": 8, "lava": 16, "gate": 32, "bonus": 64}


def make(name, **options):
    return gymnasium.make(f"hierrl.envs:hierrl/{name}-v0", **options)


@pytest.mark.parametrize(
    ("name", "states", "shortest", "limit"),
    [
        ("maze-plain", 64, 20, 196),
        ("maze", 184, 24, 196),
        ("3door", 3452, 16, 324),
        ("4door", 4180, 12, 324),
    ],
)
def test_built_in_worlds(name, states, shortest, limit):
    mdp = task(name).mdp
    assert (mdp.n_states, goal_distance(mdp)[0], mdp.max_steps) == (states, shortest, limit)


@pytest.mark.parametrize("name", IDS)
def test_recorded_episodes_replay_in_the_environment_and_the_tables(name):
    traces = reference("grid_traces.csv").query("world == @name")
    assert len(traces)
    env, compiled = make(IDS[name]), task(name, SUBGOALS)
    for _, episode in traces.groupby("episode"):
        env.reset()
        s = 0
        for row in episode.itertuples():
            _, reward, ended, _, _ = env.step(row.action)
            seen = *env.unwrapped.agent_pos, env.unwrapped.agent_dir, reward, ended
            assert seen == (row.x, row.y, row.direction, row.reward, row.terminated)
            edge = s * compiled.mdp.n_actions + row.action
            s = int(compiled.mdp.tables.successor[edge])
            assert (compiled.edge_reward[edge], s == compiled.mdp.won) == (reward, ended)


class ByTheBook:
    """The rules again, on a dictionary of cells that changes as objects are used."""

    def __init__(self, rows, compass):
        self.cells = {(x, y): c for y, row in enumerate(rows.split()) for x, c in enumerate(row)}
        ((self.at, symbol),) = [(p, c) for p, c in self.cells.items() if c in ">v<^"]
        self.heading, self.compass, self.keys = ">v<^".index(symbol), compass, set()

    def step(self, action):
        verbs = {"forward", "pickup", "toggle"}
        if self.compass:
            self.heading = action
        elif action < 2:
            self.heading, verbs = (self.heading + (-1, 1)[action]) % 4, set()
        else:
            verbs = {("forward", "pickup", "toggle")[action - 2]}
        dx, dy = ((1, 0), (0, 1), (-1, 0), (0, -1))[self.heading]
        ahead = self.at[0] + dx, self.at[1] + dy
        here, there, events = self.cells[self.at], self.cells.get(ahead, "#"), []
        gates_allow = all(c not in "0123" or int(c) == self.heading for c in (here, there))
        if there == "a" and "pickup" in verbs:
            self.cells[ahead], events, self.keys = ".", ["key"], {"a"}
        elif there == "A" and "toggle" in verbs and self.keys:
            self.cells[ahead], events = ".", ["door"]
        elif there == "o" and "forward" in verbs:
            self.cells[ahead], events = ".", ["ball"]
        elif there not in "#aAo" and "forward" in verbs and gates_allow:
            self.at = ahead
            events = {"G": ["goal"], "~": ["lava"]}.get(there, ["gate"] * there.isdigit())
        return events + ["bonus"] * (self.cells[self.at] == "*")


@given(maps(), st.booleans(), st.integers(0, 999))
def test_the_compiler_follows_the_rules(rows, compass, seed):
    world = grid(rows, moves="compass" if compass else "turn")
    problem = unless_unwinnable(setting, world, PRICES)
    compiled, rng = problem.task(), np.random.default_rng(seed)
    for _ in range(10):
        book, s = ByTheBook(rows, compass), 0
        for action in rng.integers(compiled.mdp.n_actions, size=60):
            events, edge = book.step(action), s * compiled.mdp.n_actions + action
            s = int(compiled.mdp.tables.successor[edge])
            assert compiled.edge_reward[edge] == sum(PRICES[event] for event in events)
            assert (s == compiled.mdp.won, s == compiled.mdp.lost) == (
                "goal" in events,
                "lava" in events,
            )
            if s >= compiled.mdp.n_states:
                break
            assert tuple(problem.world.positions(np.array([s]))[0]) == book.at


@given(maps(), st.floats(0.01, 1))
def test_slip_mixes_the_chosen_action_with_a_random_one(rows, slip):
    steady = dense(unless_unwinnable(task, grid(rows), PRICES))
    for found, plain in zip(dense(task(grid(rows, slip=slip), PRICES)), steady, strict=True):
        np.testing.assert_allclose(
            found, (1 - slip) * plain + slip * plain.mean(axis=1, keepdims=True)
        )


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize("name", IDS.values())
def test_they_are_minigrid_environments(name):
    env = make(name, render_mode="rgb_array")
    assert isinstance(env.unwrapped, MiniGridEnv)
    check_env(env.unwrapped, skip_render_check=True)
    side, _ = env.unwrapped.width, env.reset()
    assert env.render().shape == (32 * side, 32 * side, 3)
    assert RGBImgObsWrapper(env).reset()[0]["image"].shape == (8 * side, 8 * side, 3)


def test_the_full_observation_is_the_board_that_deep_learners_see():
    env, problem = ImgObsWrapper(FullyObsWrapper(make("ThreeDoor"))), setting("3door")
    (image, _), s = env.reset(), 0
    for action in (2, 1, 3, 2, 2, 2, 2, 4, 2, 2):
        np.testing.assert_array_equal(image, problem.world.boards(np.array([s]))[0])
        image, s = env.step(action)[0], problem.world.mdp.tables.successor[s * 5 + action]
    assert tuple(image[6, 6]) == (4, 3, 0)  # the purple door, now open


def test_an_environment_takes_a_map_a_reward_and_a_time_limit():
    reward = {"bonus": {"amount": 3, "once": True}, "gate": 1}
    env = make(
        "Grid", map=">*0.G", moves="compass", reward=reward, max_steps=3, render_mode="rgb_array"
    )
    for _ in range(2):
        env.reset()
        assert [env.step(a)[1:4] for a in (0, 1, 0)] == [
            (3, False, False),
            (0, False, False),
            (1, False, True),
        ]
    assert env.render().shape == (96, 160, 3)


def test_an_environment_slips_as_often_as_its_model():
    env, wins = make("Grid", map=">G", moves="compass", slip=0.4), 0
    for seed in range(1000):
        env.reset(seed=seed)
        wins += env.step(0)[2]
    assert wins / 1000 == pytest.approx(0.7, abs=0.06)
