"""What a policy does, against enumeration, matrix powers and closed forms."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import config, dense, function, grid, maps, task, unless_unwinnable

import hierrl
from hierrl import Outcome
from hierrl.evaluation import detour, flow
from hierrl.evaluation.chain import unroll
from hierrl.evaluation.exact import expectation
from hierrl.evaluation.policy import Policy, greedy
from hierrl.evaluation.rollouts import play
from hierrl.evaluation.success import successful
from hierrl.streams import Purpose, streams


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


def untrained(world, limit):
    mdp = task(world).mdp
    return expectation(
        mdp, unroll(mdp.tables, Policy(np.zeros((1, *mdp.legal.shape))), 0, False), limit
    )


@pytest.mark.parametrize("period", [1, 2, 7])
@pytest.mark.parametrize("limit", [500, 10**5 + 3, 10**8])
def test_a_long_time_limit_is_a_geometric_series(period, limit):
    def step(s, a):
        leaks = [Outcome(won=True, probability=1e-7), Outcome(0, probability=1 - 1e-7)]
        return leaks if s == period - 1 else Outcome(s + 1)

    turns = limit // period
    stays = np.exp(turns * np.log1p(-1e-7))
    found = untrained(function(step), limit)
    assert found.win_probability == pytest.approx(1 - stays, rel=1e-6)
    assert found.steps == pytest.approx(
        period * (1 - stays) / 1e-7 + stays * (limit % period), rel=1e-6
    )


def test_a_walk_that_mixes_slowly_is_solved_for_or_refused(monkeypatch):
    corridor = grid(">" + "." * 399 + "G", moves="compass")
    monkeypatch.setattr(flow, "QUICK_WORK", 10**4)
    # A fair walk from a wall takes n (n + 1) steps, and half the actions bump.
    assert untrained(corridor, 10**8).steps_to_win == pytest.approx(2 * 400 * 401)
    monkeypatch.setattr(flow, "MAX_WORK", 10**7)
    with pytest.raises(hierrl.InputError, match="Set a shorter limit"):
        untrained(corridor, 10**6)


@pytest.mark.parametrize(
    ("world", "episodes"),
    [("3door", 150), (grid(">.~ ... ..G", moves="compass", slip=0.1), 300), ("pacman", 4000)],
)
def test_best_path_is_the_share_of_runs_without_a_detour(world, episodes):
    keys = {"checkpoints": [0, episodes], "runs": 20, "evaluation": {"exact": True}}
    results = hierrl.run(config(world, **keys))
    best = hierrl.run(
        config(world, {"goal": 10}, algorithm="value-iteration", runs=1, evaluation={"exact": True})
    )
    (optimal,), trials = best.rows["summary"], results.trials
    assert (optimal["best_path"], results.summary.best_path[0]) == (1, 0)
    assert list(results.summary.best_path) == list(trials.groupby("checkpoint").best_path.mean())
    assert (trials.query("best_path == 1").exact_win >= optimal["exact_win_mean"] - 0.01).all()
    if world == "3door":
        assert list(trials.best_path == 1) == list(
            (trials.successful == 1) & (trials.exact_steps == 16)
        )
        assert 0 < results.summary.best_path[1] < 1


def test_screening_runs_changes_no_verdict_on_their_paths(monkeypatch):
    room = grid(" ".join([">....", *["....."] * 3, "....G"]), slip=0.05, max_steps=200)
    learner = {"name": "q-learning", "alpha": 0.03}
    planned = config(room, algorithm=learner, checkpoints=[1, 4, 16, 64, 256, 4000], runs=40)
    exact = hierrl.run(planned).trials["best_path"]
    monkeypatch.setattr(detour, "_SCREENED_STATES", 0)
    assert hierrl.run(planned).trials["best_path"].equals(exact) and 0.05 < exact.mean() < 0.95
