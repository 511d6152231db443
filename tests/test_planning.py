"""Value iteration and evaluation, against closed forms and dense linear algebra."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SUBGOALS, config, dense, function, grid, maps, task, unless_unwinnable

import hierrl
from hierrl import Outcome
from hierrl.algorithms.value_iteration import greedy, planner_for, solve
from hierrl.analysis.sweeps import sweeps_to_success
from hierrl.evaluation.chain import unroll
from hierrl.evaluation.exact import expectation
from hierrl.evaluation.policy import Policy
from hierrl.evaluation.rollouts import play
from hierrl.evaluation.success import successful
from hierrl.streams import Purpose, streams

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
    sweeps = sweeps_to_success(task(world, reward))
    assert sweeps.planner.start_value == pytest.approx(value, abs=1e-8)
    assert dict(sweeps.changes) == {1: None} | paths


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


@given(maps(), REWARDS, st.sampled_from([0, 0.3]))
def test_converged_values_solve_the_bellman_equation(rows, reward, slip):
    problem = unless_unwinnable(task, grid(rows, slip=slip), reward)
    (p, r), v = dense(problem), solve(problem).v
    np.testing.assert_allclose((r + 0.9 * p @ v).max(axis=1), v[:-2], atol=1e-12)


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


@given(st.integers(0, 10**6), st.booleans())
def test_success_means_that_every_tie_break_wins(seed, stochastic):
    rng = np.random.default_rng(seed)
    ends = [*map(Outcome, range(4)), Outcome(won=True), Outcome(won=True), Outcome(lost=True)]
    table = rng.choice(7, (4, 2, 1 + stochastic), p=[0.17] * 4 + [0.15, 0.15, 0.02])

    def step(s, a):
        return [ends[i]._replace(probability=1 / table.shape[2]) for i in table[s, int(a)]]

    problem = unless_unwinnable(task, function(step, actions=("0", "1")))
    n, (p, _) = problem.mdp.n_states, dense(problem)
    q = rng.integers(2, size=(n, 2)).astype(float)
    worst = 1.0
    for choice in itertools.product(*(np.flatnonzero(row == row.max()) for row in q)):
        chain = np.vstack([p[np.arange(n), choice], np.eye(n + 2)[n:]])
        worst = min(worst, np.linalg.matrix_power(chain, 2**14)[0, n])
    assert successful(problem.mdp, Policy(q[None]))[0] == (worst > 1 - 1e-9)


@given(maps(), st.sampled_from([0, 0.2]), st.booleans(), st.integers(0, 999))
def test_exact_evaluation_matches_matrix_powers_and_rollouts(rows, slip, samples, seed):
    problem = unless_unwinnable(task, grid(rows, slip=slip, moves="compass"))
    mdp, (p, _) = problem.mdp, dense(problem)
    scores = np.random.default_rng(seed).integers(1, 3, (mdp.n_states, 4)).astype(float)
    weights = scores if samples else scores == scores.max(axis=1, keepdims=True)
    weights = weights / weights.sum(axis=1, keepdims=True)
    policy = Policy((weights if samples else scores)[None], samples=samples)
    move, here, won, steps = np.einsum("sa,sat->st", weights, p), np.eye(mdp.n_states)[0], 0, 0
    for _ in range(15):
        steps, after = steps + here.sum(), here @ move
        won, here = won + after[mdp.won], after[:-2]
    exact = expectation(mdp, unroll(mdp.tables, policy, 0, False), 15)
    assert (exact.win_probability, exact.steps) == pytest.approx((won, steps), abs=1e-10)
    episodes = play(problem, policy, streams(seed, range(1), Purpose.EVALUATION), 4000, 15)
    assert episodes["won"].mean() == pytest.approx(won, abs=0.04)
    assert episodes["steps"].mean() == pytest.approx(steps, abs=0.6)


def test_planners_tie_within_a_tolerance_and_learners_only_when_equal():
    mdp = task(
        function(lambda s, a: Outcome(won=a == "win", lost=a == "lose"), actions=("win", "lose"))
    ).mdp
    q = np.array([[1e-200 * (1 + 1e-14), 1e-200]])
    assert successful(mdp, Policy(q[None]))[0]
    assert not successful(mdp, greedy(q))[0]
    assert successful(mdp, greedy(q * [2, 1]))[0]


@pytest.mark.parametrize(
    ("rows", "reward"), [(">*G", {"bonus": 1}), (">.G #1# #.#", {"goal": 1, "step": -1})]
)
def test_gamma_1_is_refused_where_values_diverge(rows, reward):
    with pytest.raises(hierrl.InputError, match=r"gamma: .* diverge"):
        task(grid(rows), reward, gamma=1)


def test_gamma_1_counts_steps():
    assert solve(task("4door", {"step": -1}, gamma=1).paying({"goal": 0})).start_value == -12
