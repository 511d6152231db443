"""Worlds imported from Gymnasium and MiniGrid."""

import gymnasium
import minigrid  # noqa: F401
import pytest
from support import audit, config, gym, task

import hierrl
from hierrl.algorithms.value_iteration import planner_for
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


@pytest.mark.parametrize(
    ("env_id", "states", "shortest", "dead_ends"),
    [
        ("MiniGrid-DoorKey-5x5-v0", 260, 11, 0),
        ("MiniGrid-DoorKey-6x6-v0", 1272, 14, 0),
        ("MiniGrid-DoorKey-8x8-v0", 9152, 17, 0),
        ("MiniGrid-UnlockPickup-v0", 17_164, 16, 8324),
        ("MiniGrid-Empty-16x16-v0", (14 * 14 - 1) * 4, 27, 0),
        ("MiniGrid-KeyCorridorS3R1-v0", None, 15, 0),
        ("MiniGrid-ObstructedMaze-1Dlh-v0", 4164, 15, None),
        ("user_worlds:Knocker-v0", None, 13, 0),
    ],
)
def test_minigrid_worlds(env_id, states, shortest, dead_ends):
    mdp = task(gym(env_id)).mdp
    distance = goal_distance(mdp)[: mdp.n_states]
    assert distance[0] == shortest and dead_ends in (None, (distance == UNREACHABLE).sum())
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


def test_results_say_that_the_layout_is_fixed():
    results = hierrl.run(config(gym("MiniGrid-Empty-5x5-v0"), runs=1))
    assert "layout is fixed" in results.manifest["notes"][1]
