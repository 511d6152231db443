"""Counted sweeps, against closed forms and dense linear algebra."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SUBGOALS, config, dense, grid, maps, task, unless_unwinnable

import hierrl
from hierrl.algorithms.value_iteration import planner_for
from hierrl.evaluation.optimum import Optimum
from hierrl.theory.first_success import success_by_sweep

GOAL = {"goal": 10}
REWARDS = st.fixed_dictionaries(
    {e: st.sampled_from([0, 1, 2.5, -0.5]) for e in ("goal", "key", "bonus", "step", "lava")}
)


@pytest.mark.parametrize(
    ("world", "reward", "value", "paths"),
    [
        ("maze-plain", GOAL, 1.350851718, {20: 20}),
        ("maze", GOAL, 0.886293812, {24: 24}),
        ("maze", SUBGOALS, 2.682105420, {7: 24}),
        ("3door", GOAL, 2.058911321, {16: 16}),
        ("3door", SUBGOALS, 5.298958742, {8: 21, 10: 18, 11: 21, 13: 16, 17: 18, 20: 21}),
        ("4door", GOAL, 3.138105961, {12: 12}),
        ("4door", SUBGOALS, 6.735374029, {8: 24, 11: 12, 12: 13, 22: 24}),
        ("4door", SUBGOALS | {"goal": 1000}, 316.07938989, {8: 24, 11: 12}),
    ],
)
def test_values_and_longest_paths_sweep_by_sweep(world, reward, value, paths):
    optimum = Optimum(task(world, reward), 1000)
    assert optimum.solution.start_value == pytest.approx(value, abs=1e-8)
    assert planner_for(optimum.task).converge().start_value == pytest.approx(value, abs=1e-8)
    assert dict(success_by_sweep(optimum.task, optimum).changes) == {1: None} | paths


@pytest.mark.parametrize("k", [0, 1, 40, 99, 100, 101])
def test_sparse_value_spreads_one_cell_per_sweep(k):
    corridor = task(grid(">" + "." * 99 + "G", moves="compass"))
    d = np.arange(100, 0, -1)
    expected = np.where(d <= k, 10 * 0.9 ** (d - 1.0), 0)  # Eq. (4.2)
    np.testing.assert_allclose(planner_for(corridor).advance(k).v[:100], expected, rtol=1e-12)


@given(maps(), REWARDS, st.sampled_from([0, 0.3]), st.integers(1, 25))
def test_sweeps_match_dense_value_iteration(rows, reward, slip, k):
    problem = unless_unwinnable(task, grid(rows, slip=slip), reward)
    (p, r), v = dense(problem), np.zeros(problem.mdp.n_states + 2)
    for _ in range(k):
        q = r + 0.9 * p @ v
        v[:-2] = q.max(axis=1)
    planner = planner_for(problem)
    np.testing.assert_allclose(planner.advance(k - 1).next_q(), q, atol=1e-12)
    np.testing.assert_allclose(planner.advance(k).v, v, atol=1e-12)


def test_without_checkpoints_it_converges_on_a_long_path():
    corridor = grid(">" + "." * 2999 + "G", moves="compass")
    (row,) = hierrl.run(config(corridor, algorithm="value-iteration", runs=1)).rows["summary"]
    assert row["checkpoint"] >= 3000
    assert (row["steps_mean"], row["successful"]) == (3000, 1)


def test_ties_that_are_rounding_error_give_no_verdict():
    corridor = grid(">" + "." * 499 + "G", moves="compass")
    results = hierrl.run(
        config(corridor, {"goal": 10, "step": -0.1}, algorithm="value-iteration", runs=1)
    )
    assert results.summary.successful.isna().all()
    assert "rounding error" in results.manifest["notes"][0]
