"""The converged solver, against exact fractions, closed forms and dense linear algebra."""

from fractions import Fraction

import brute_force
import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DOORKEY, SUBGOALS, config, dense, function, grid, maps, task, unless_unwinnable

import hierrl
from hierrl import Outcome
from hierrl.algorithms.value_iteration import planner_for
from hierrl.envs import EventReward
from hierrl.solvers.solution import solve

AMOUNTS = st.sampled_from([0, 1, 2.5, -0.5])
REWARDS = st.fixed_dictionaries(dict.fromkeys(("goal", "key", "bonus", "step", "lava"), AMOUNTS))
COINS = st.fixed_dictionaries(dict.fromkeys(("goal", "coin", "step"), AMOUNTS))


@given(
    brute_force.tables() | brute_force.tables(chance=False),
    COINS,
    st.sampled_from([0.5, 0.9, 0.99999]),
)
def test_values_match_exact_fractions(table, reward, gamma):
    solved = hierrl.solve(config(brute_force.as_world(table), reward, gamma=gamma))
    exact = np.array(brute_force.optimal_q(table, reward, Fraction(gamma)), float)[solved.states]
    np.testing.assert_allclose(solved.Q, exact, rtol=1e-8, atol=1e-12)
    assert (
        np.abs(solved.V - exact.max(axis=1)).max() <= solved.error_bound + 1e-15 / (1 - gamma) ** 2
    )


@given(brute_force.tables() | brute_force.tables(chance=False), COINS)
def test_gamma_1_is_the_limit(table, reward):
    solved = hierrl.solve(config(brute_force.as_world(table), reward, gamma=1))
    exact = np.array(brute_force.optimal_q(table, reward, 1 - Fraction(1, 10**30)))[solved.states]
    v = exact.max(axis=1).astype(float)
    np.testing.assert_allclose(
        solved.V, np.where(abs(v) > 1e20, np.copysign(np.inf, v), v), 1e-5, 1e-5
    )


@given(maps(), REWARDS, REWARDS, st.sampled_from([0, 0.3, 1]), st.sampled_from([0.9, 0.9999]))
def test_the_bellman_equation_holds_from_any_earlier_solution(rows, reward, other, slip, gamma):
    problem = unless_unwinnable(task, grid(rows, slip=slip), reward, gamma=gamma)
    p, r = dense(problem)
    for near in (None, solve(problem.paying(other))):
        v = solve(problem, near).v
        np.testing.assert_allclose((r + gamma * p @ v).max(axis=1), v[:-2], 1e-11, 1e-11)


@pytest.mark.parametrize("slip", [0, 0.2])
def test_tiny_values_keep_their_relative_precision(slip):
    corridor = task(grid("~>" + "." * 2000 + "G", moves="compass", slip=slip))
    v = solve(corridor).v
    assert 0 < v[0] < 1e-90
    np.testing.assert_allclose(v, planner_for(corridor).converge().v, rtol=1e-10)


@pytest.mark.parametrize("gamma", [0.999, 0.999999, 1 - 1e-8])
def test_a_farmed_loop_on_a_slippery_map_matches_a_linear_solve(gamma):
    rows = ">" + "." * 11 + " ....#..*...." + " ............" * 8 + " ..~........G"
    farm = task(grid(rows, slip=0.2), {"goal": 10, "bonus": 0.1, "step": -0.01}, gamma=gamma)
    (p, r), solution = dense(farm), solve(farm)
    chosen = np.arange(len(r)), solution.q.argmax(axis=1)
    v = np.linalg.solve(np.eye(len(r)) - gamma * p[chosen][:, :-2], r[chosen])
    np.testing.assert_allclose(solution.v[:-2], v, rtol=1e-12 / (1 - gamma))
    assert (r + gamma * p[..., :-2] @ v).max(axis=1) == pytest.approx(v, rel=1e-11)


@pytest.mark.parametrize("slip", [0, 0.1])
def test_a_huge_earlier_solution_leaves_no_trace(slip):
    sparse = task(grid(">.*.G", moves="compass", slip=slip), gamma=1)
    after_a_farm = solve(sparse, solve(sparse.paying({"bonus": 0.37})))
    np.testing.assert_allclose(after_a_farm.v, solve(sparse).v, rtol=1e-13)


def test_converged_value_iteration_at_gamma_1_takes_the_shortest_path():
    (row,) = hierrl.run(config("3door", algorithm="value-iteration", gamma=1)).rows["summary"]
    assert (row["win_rate"], row["steps_mean"]) == (1, 16)


@pytest.mark.parametrize("source", ["FrozenLake-v1", "pacman", "grid"])
def test_the_arrays_are_a_model_and_its_solution(source):
    s = hierrl.solve(config(grid(">.~ ..G", slip=0.1) if source == "grid" else source))
    q = s.R + s.gamma * (s.P @ s.V).reshape(s.R.shape)
    np.testing.assert_allclose(s.Q, q, atol=1e-12)
    np.testing.assert_allclose(q[np.arange(len(s.states)), s.policy], s.V, atol=1e-12)
    assert s.start.sum() == pytest.approx(1) and s.Q.shape == (len(s.states), len(s.actions))
    assert s.P.sum(axis=1).min() < 1 and s.P.sum(axis=1).max() == pytest.approx(1)


def test_states_have_the_names_that_a_user_would_give():
    def first(world):
        solved = hierrl.solve(config(world))
        return solved.states[solved.start.argmax()]

    assert first("CliffWalking-v1") == 36
    assert first(function(lambda s, a: Outcome(won=True), start=("a", 1))) == ("a", 1)
    assert (first(grid(".>G")).x, first(DOORKEY).y) == (1, 3)


ONCE = {"goal": 10, "key": {"amount": 2, "once": True}}


@pytest.mark.parametrize(
    ("world", "reward", "make", "steps"),
    [
        ("CliffWalking-v1", None, lambda: gymnasium.make("CliffWalking-v1"), 13),
        ("4door", SUBGOALS, lambda: gymnasium.make("hierrl.envs:hierrl/FourDoor-v0"), 24),
        (DOORKEY, ONCE, lambda: EventReward(gymnasium.make(DOORKEY["id"]), ONCE), 11),
    ],
)
def test_act_plays_a_live_environment(world, reward, make, steps):
    solved, env = hierrl.solve(config(world, reward)), make()
    env.reset(seed=0)
    assert [env.step(solved.act(env))[2] for _ in range(steps)] == [False] * (steps - 1) + [True]


def test_a_config_with_several_settings_needs_one_named():
    with pytest.raises(hierrl.InputError, match="sparse, intermediate"):
        hierrl.solve("4door")
    assert hierrl.solve("4door", setting="sparse").V[0] == pytest.approx(10 * 0.9**11)
