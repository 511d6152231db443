"""Worlds imported from Gymnasium and MiniGrid, and the wrapper that pays a reward block live."""

import gymnasium
import minigrid  # noqa: F401
import numpy as np
import pytest
import user_worlds
from support import audit, config, function, gym, setting, task

import hierrl
from hierrl import Outcome
from hierrl.algorithms.value_iteration import planner_for
from hierrl.envs import EventReward
from hierrl.mdp.graph import UNREACHABLE, goal_distance


@pytest.mark.parametrize(
    ("env_id", "steps", "best"),
    [
        ("FrozenLake-v1", 100, 0.744190),
        ("FrozenLake-v1", None, 0.823529),
        ("FrozenLake8x8-v1", 200, 0.913220),
        ("Taxi-v4", 200, 7.93),
        ("CliffWalking-v1", None, -13),
        ("CliffWalkingSlippery-v1", None, -64.709),
    ],
)
def test_best_returns_of_toy_text(env_id, steps, best):
    planner = planner_for(task(gym(env_id), gamma=1))
    planner = planner.advance(steps) if steps else planner.converge()
    assert planner.start_value == pytest.approx(best, rel=1e-5)


def test_taxi_has_300_starts_and_always_wins():
    assert task(gym("Taxi-v4")).mdp.tables.start.size == 300
    report = audit(gym("Taxi-v4"))
    assert (report["optimal"]["win_probability"], report["detour"]) == (1, False)
    assert report["optimal"]["steps"] == pytest.approx(21 - 7.93) == report["shortest_path"]


def test_a_hole_ends_without_winning_and_the_last_reward_is_no_subgoal():
    report = audit(gym("FrozenLake-v1"), gamma=0.99)
    assert report["structure"] == "sparse" and 0.7 < report["optimal"]["win_probability"] < 0.744190


def test_a_users_table_with_repeated_and_impossible_entries():
    problem = task(gym("user_worlds:Chain-v0"))
    step = 0.8 / (1 - 0.2 * 0.9)  # the worth now of a move that works 80% of the time
    assert planner_for(problem).converge().start_value == pytest.approx(step**3 * 0.81)
    assert problem.mdp.max_steps == 50


@pytest.mark.parametrize(
    ("env_id", "states", "shortest", "dead_ends"),
    [
        ("MiniGrid-DoorKey-5x5-v0", 260, 11, 0),
        ("MiniGrid-DoorKey-6x6-v0", 1272, 14, 0),
        ("MiniGrid-DoorKey-8x8-v0", 9152, 17, 0),
        ("MiniGrid-UnlockPickup-v0", 17_164, 16, 8324),
        ("MiniGrid-Empty-16x16-v0", (14 * 14 - 1) * 4, 27, 0),
        ("MiniGrid-KeyCorridorS3R1-v0", None, 15, 0),
        ("user_worlds:Knocker-v0", 3 * 260, 13, 0),
    ],
)
def test_minigrid_worlds(env_id, states, shortest, dead_ends):
    mdp = task(gym(env_id)).mdp
    distance = goal_distance(mdp)[: mdp.n_states]
    assert (distance[0], (distance == UNREACHABLE).sum()) == (shortest, dead_ends)
    assert states in (None, mdp.n_states)


@pytest.mark.parametrize(
    "env_id",
    [
        "MiniGrid-GoToDoor-5x5-v0",  # needs `done`
        "MiniGrid-PutNear-8x8-N3-v1",  # many loose objects, but dropping one ends it
        "MiniGrid-LavaGapS5-v0",  # can end without winning
        "MiniGrid-RedBlueDoors-6x6-v0",  # the order matters
        "user_worlds:Boxed-v0",  # the key is in a box
        "BabyAI-OpenDoorsOrderN2-v0",  # a mission with progress
    ],
)
def test_the_plan_wins_in_the_real_environment(env_id):
    mdp, env = task(gym(env_id, layout_seed=1)).mdp, gymnasium.make(env_id)
    env.reset(seed=1)
    distance, s = goal_distance(mdp), 0
    while s != mdp.won:
        successors = mdp.tables.successor.reshape(-1, mdp.n_actions)[s]
        action = distance[successors].argmin()
        (_, reward, ended, _, _), s = env.step(action), successors[action]
        assert ended == (s == mdp.won)
    assert reward > 0


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        (gym("Taxi-v4", options={"fickle_passenger": True}), "not in `P`"),
        (gym("user_worlds:Chain-v0", options={"real": 0.5}), "probabilities"),
        (gym("Blackjack-v1"), "no toy-text `P`"),
        (gym("CartPole-v1"), "observations are continuous"),
        (gym("Pendulum-v1"), "actions are continuous"),
        (gym("Taxi-v3"), "retired"),
        (gym("FrozenLak-v1"), "FrozenLake"),
        (gym("nowhere:Thing-v0"), "not installed"),
        (gym("FrozenLake-v1", options={"slipery": True}), "check `options`"),
        (gym("FrozenLake-v1", options={"desc": ["SH", "HG"]}), "unreachable"),
        (gym("MiniGrid-Dynamic-Obstacles-5x5-v0"), "random dynamics"),
        (gym("MiniGrid-DoorKey-8x8-v0", max_states=500), "max_states"),
        (gym("BabyAI-GoToLocal-v0"), "max_states"),
        (gym("user_worlds:Timed-v0"), "hidden state"),
        (gym("user_worlds:Diary-v0"), "`visited` is changed in place"),
        (gym("user_worlds:Haunted-v0"), "hidden state"),
        (gym("hierrl.envs:hierrl/Maze-v0"), "environment: maze"),
        (function(lambda s, a: s + 1), "Return hierrl.Outcome"),
        (function(lambda s, a: Outcome(s + 1), max_states=100), "max_states"),
        (function(lambda s, a: None), "no legal action"),
        (function(lambda s, a: Outcome(won=True, probability=0.5)), "add up to 1"),
        (function(lambda s, a: Outcome(0, ["coin"], won=True)), "not listed"),
    ],
)
def test_refusals_name_the_cause(environment, cause):
    with pytest.raises(hierrl.InputError, match=cause):
        setting(environment)


def test_an_instance_is_the_same_world_as_its_id():
    by_id = task(gym("MiniGrid-DoorKey-5x5-v0")).mdp
    assert task(gymnasium.make("MiniGrid-DoorKey-5x5-v0")).mdp.digest == by_id.digest
    assert task(user_worlds.Chain()).mdp.n_states == 3


def test_a_wrapper_that_changes_the_dynamics_is_noticed():
    env = gymnasium.make("MiniGrid-Empty-5x5-v0")
    with pytest.raises(hierrl.InputError, match="disagree"):
        setting(gymnasium.wrappers.TransformAction(env, lambda a: (1, 0, 2, 3, 4, 5, 6)[a], None))


def test_results_say_that_the_layout_is_fixed():
    results = hierrl.run(config(gym("MiniGrid-Empty-5x5-v0"), runs=1))
    assert "layout is fixed" in results.manifest["notes"][0]


ONCE = {"amount": 2, "once": True}


@pytest.mark.parametrize(
    ("env_id", "world", "reward", "potential"),
    [
        ("MiniGrid-DoorKey-5x5-v0", None, {"goal": 10, "key": ONCE, "door": 1, "drop": -0.5}, None),
        ("MiniGrid-DoorKey-5x5-v0", None, {"goal": 10, "door": ONCE, "step": -0.1}, "subgoals"),
        ("MiniGrid-LavaGapS5-v0", None, {"goal": 10, "lava": -3}, "distance"),
        ("MiniGrid-KeyCorridorS3R1-v0", None, {"goal": 1, "door": ONCE, "ball": 3}, "distance"),
        ("CliffWalking-v1", None, {"native": 0.5, "goal": 7}, "distance"),
        ("hierrl/ThreeDoor-v0", "3door", {"goal": 10, "key": ONCE}, "distance"),
        ("hierrl/Maze-v0", "maze", {"goal": 10}, "subgoals"),
    ],
)
def test_the_wrapper_pays_what_the_model_does(env_id, world, reward, potential):
    shaping = potential and {"potential": potential, "scale": 1.5}
    model = task(world or gym(env_id), reward, shaping=shaping, gamma=0.95)
    env = EventReward(gymnasium.make(env_id), reward, shaping, gamma=0.95, layout_seed=0)
    mdp, rng, endings = model.mdp, np.random.default_rng(0), 0
    toward = goal_distance(mdp)[mdp.tables.successor].reshape(-1, mdp.n_actions).argmin(axis=1)
    for _ in range(12):
        env.reset()
        s, over = 0, False
        while not over:
            action = rng.integers(mdp.n_actions) if rng.random() < 0.6 else toward[s]
            _, paid, ended, truncated, info = env.step(int(action))
            edge = s * mdp.n_actions + action
            assert paid == pytest.approx(model.edge_reward[edge])
            assert info["unshaped_reward"] == pytest.approx(
                model.label_reward[mdp.tables.label[edge]]
            )
            s, over, endings = int(mdp.tables.successor[edge]), ended or truncated, endings + ended
    assert endings
