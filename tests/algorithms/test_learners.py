"""Q-learning and Rmax, and the contract that every algorithm and world keeps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from support import (
    SUBGOALS,
    config,
    dense,
    function,
    grid,
    gym,
    maps,
    setting,
    train,
    unless_unwinnable,
)

import hierrl
from hierrl import Outcome
from hierrl.algorithms import ALGORITHMS
from hierrl.algorithms.rmax import solve_induced
from hierrl.experiments.config import Config
from hierrl.solvers.solution import solve
from hierrl.streams import Purpose, streams
from hierrl.worlds import WORLDS


def loop_or_nothing(state, action):
    """Only the self-loop matters. The way out exists because every world needs a goal."""
    return Outcome(state, ["spin"]) if action == "spin" else Outcome(won=True)


SPINNER = function(loop_or_nothing, actions=("spin", "leave"), events=["spin"], max_steps=5)
EXAMPLES = {
    **{name: name for name in ("maze", "maze-plain", "3door", "4door")},
    "grid": grid(">.a.. ..#A# *~#.G", slip=0.1),
    "pacman": {"name": "pacman", "layout": "%P. %\n% %G%\n%.  %"},
    "gymnasium": gym("FrozenLake-v1"),
    "function": SPINNER,
    "office": "office",
}


def test_a_time_limit_is_not_a_terminal_state():
    q = train(setting(SPINNER, {"spin": 1}), [3000]).policy.table
    assert q[0, 0, 0] == pytest.approx(10)


def test_the_update_rule_step_by_step():
    chosen = setting(
        function(lambda s, a: Outcome(1) if s == 0 else Outcome(won=True)),
        algorithm={"name": "q-learning", "alpha": 0.5},
    )
    # Replay 1: (0, 5). Replay 2: (2.25, 7.5). Replay 3: (1.125 + 3.375, 8.75).
    np.testing.assert_allclose(train(chosen, [3]).policy.table.ravel(), [4.5, 8.75])


@given(maps("....#*"), st.sampled_from([0, 50, -50]), st.sampled_from([0, -0.3]))
def test_q_learning_converges_to_q_star_from_above_and_below(rows, initial_q, step):
    algorithm = {"name": "q-learning", "alpha": 1, "epsilon": 1, "initial_q": initial_q}
    reward = {"goal": 10, "key": 1, "step": step}
    chosen = unless_unwinnable(
        setting, grid(rows, moves="compass", max_steps=200), reward, algorithm=algorithm
    )
    found = train(chosen, [5000]).policy.table[0]
    np.testing.assert_allclose(found[0], solve(chosen.task()).q[0], atol=1e-4)


@pytest.mark.parametrize(("epsilon", "tries"), [(0.0, 1), (0.6, 1 / 0.6), (1.0, 3)])
def test_epsilon_is_the_chance_of_a_uniform_legal_action(epsilon, tries):
    def step(state, action):
        return {"win": Outcome(won=True), "banned": None}.get(action, Outcome(state))

    world = function(step, actions=("wait", "banned", "win", "idle"))
    chosen = setting(world, algorithm={"name": "q-learning", "epsilon": epsilon})
    assert train(chosen, [30_000]).train_steps[0] / 30_000 == pytest.approx(tries, rel=0.02)


def test_ties_are_broken_uniformly():
    world = function(lambda s, a: Outcome(won=True), actions=tuple("abcdefg"))
    chosen = setting(world, algorithm={"name": "q-learning", "epsilon": 0})
    first_choices = train(chosen, [1], range(7000)).policy.table.argmax(axis=2).ravel()
    assert chisquare(np.bincount(first_choices, minlength=7)).pvalue > 0.001


def test_streams_differ_by_seed_run_purpose_and_checkpoint():
    keys = [
        (seed, range(500), purpose, k) for seed in (0, 1, 2) for purpose in Purpose for k in (0, 1)
    ]
    assert np.unique([streams(*key) for key in keys]).size == 500 * len(keys)


def rmax(**keys):
    return {"name": "rmax", **keys}


@pytest.mark.parametrize("replan", ["episode", "known"])
@pytest.mark.parametrize(
    ("world", "steps"), [("maze-plain", 20), ("maze", 24), ("3door", 21), ("4door", 24)]
)
def test_rmax_ends_on_the_optimal_path(world, steps, replan):
    results = hierrl.run(
        config(world, SUBGOALS, algorithm=rmax(replan=replan), checkpoints=[3000], runs=2)
    )
    assert list(results.trials.steps) == [steps, steps]
    assert results.summary.successful[0] == 1


@pytest.mark.parametrize(
    ("replan", "before", "after"), [("known", 75, 115), ("episode", 800, 1400)]
)
def test_rmax_explores_3door_for_about_as_long_as_an_independent_run(replan, before, after):
    results = hierrl.run(
        config("3door", algorithm=rmax(replan=replan), checkpoints=[before, after, 3000], runs=1)
    )
    early, late, last = results.summary.known_mean
    assert early < late == last


def test_an_unknown_pair_is_worth_v_max():
    q = train(setting("maze", {"goal": 1}, algorithm=rmax(r_max=1)), [0]).policy.table
    np.testing.assert_allclose(q, 10)


def test_r_max_is_at_least_0_and_the_largest_reward():
    with pytest.raises(hierrl.InputError, match="at least 10"):
        hierrl.run(config("maze", algorithm=rmax(r_max=9)))
    cliff = hierrl.run(
        config(gym("CliffWalking-v1"), algorithm="rmax", checkpoints=[0, 200], runs=2)
    )
    assert cliff.summary.return_mean[1] == -13


def explored(chosen, episodes):
    problem = chosen.task()
    model = chosen.algorithm.new_model(problem)
    chosen.algorithm.explore(problem, model, streams(0, range(1), Purpose.TRAINING), episodes)
    return problem, model


@given(
    maps(), st.integers(1, 30), st.sampled_from(["episode", "known"]), st.sampled_from([0, -0.2])
)
def test_rmax_is_optimistic_and_its_lazy_plan_is_the_full_one(rows, episodes, replan, step):
    reward = {"goal": 10, "bonus": 0.3, "step": step}
    problem, model = explored(
        unless_unwinnable(setting, grid(rows), reward, algorithm=rmax(replan=replan)), episodes
    )
    induced = solve_induced(model, problem.mdp)
    assert (induced.v >= solve(problem).v - 1e-9).all()
    assert (model.v >= induced.v - 1e-9).all()
    settled = model.states["settled"] == model.totals["epoch"]
    np.testing.assert_allclose(model.v[:-2][settled], induced.v[:-2][settled], atol=1e-9)


def test_with_a_large_m_rmax_is_near_optimal_on_a_slippery_grid():
    world = grid(">... .~.. ...G", moves="compass", slip=0.3)
    problem, model = explored(setting(world, algorithm=rmax(m=2000)), 20_000)
    assert model.pairs["tries"].max() == 2000  # counts freeze
    (p, r), n = dense(problem), problem.mdp.n_states
    chosen = np.arange(n), solve_induced(model, problem.mdp).q.argmax(axis=1)
    value = np.linalg.solve(np.eye(n) - 0.9 * p[chosen][:, :n], r[chosen])[0]
    assert value >= solve(problem).start_value - 0.001 * model.v_max


def test_every_world_has_an_example():
    assert set(EXAMPLES) == set(WORLDS)


@pytest.mark.parametrize("world", EXAMPLES.values(), ids=EXAMPLES)
def test_world_contract(world):
    built = Config(config(world)).setting().world
    mdp, states = built.mdp, np.arange(built.mdp.n_states)
    np.testing.assert_allclose(mdp.per_pair(np.ones(mdp.tables.label.size)), 1)
    ends = mdp.tables.successor >= mdp.n_states
    np.testing.assert_array_equal(mdp.labels.ends[mdp.tables.label], ends)
    wins = mdp.labels.wins[mdp.tables.label]
    np.testing.assert_array_equal(wins, mdp.tables.successor == mdp.won)
    assert mdp.legal.any(axis=1).all() and built.describe(0)
    assert mdp.digest == Config(config(world)).setting().world.mdp.digest
    if built.boards:
        x, y = built.positions(states).T
        assert set(built.boards(states)[states, x, y, 0]) <= {10, 15}  # the agent, or Pacman


@pytest.mark.parametrize("name", ALGORITHMS)
@pytest.mark.parametrize("world", ["grid", "pacman"])
def test_algorithm_contract(name, world):
    """A run does not depend on the workers, the other runs or the other checkpoints."""
    base = config(EXAMPLES[world], algorithm=name, evaluation={"episodes": 3})
    many = hierrl.run(base | {"checkpoints": [0, 7, 60]}, runs=3, workers=2).trials
    few = hierrl.run(base | {"checkpoints": [60]}, runs=2, workers=1).trials
    same = few.columns.drop("train_return", errors="ignore")  # it is since the last checkpoint
    assert many.query("checkpoint == 60 and run < 2").reset_index(drop=True)[same].equals(few[same])
    assert np.isfinite(many["return"]).all()  # an illegal action would pay -inf
    assert not hierrl.run(base | {"checkpoints": [0, 7, 60]}, runs=3, seed=1).trials.equals(many)


FADING = {"start": 0.5, "end": 0.002, "decay": 0.9995}
LONG_TRAINING = {
    "value-iteration": ({}, 300),
    "rmax": ({"m": 3000}, 20_000),
    "dqn": ({"epsilon": 1, "target_interval": 20}, 3000),
    # These learn the values of how they act, so they must come to act greedily.
    "sarsa": ({"alpha": FADING, "epsilon": {"start": 1, "end": 0.02, "decay": 0.9998}}, 2_000_000),
}
LONG_TRAINING["expected-sarsa"] = LONG_TRAINING["sarsa"]


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_algorithm_learns_a_world_with_chance(name):
    world = grid("S.~ ..G", moves="compass", slip=0.3)
    keys, episodes = LONG_TRAINING.get(name, ({"alpha": FADING, "epsilon": 1}, 40_000))
    if name in ("a2c", "ppo"):
        keys, episodes = {}, 6000
    chosen = setting(world, {"goal": 1}, algorithm={"name": name, **keys})
    found, best = train(chosen, [episodes]), solve(chosen.task())
    if found.policy.samples:  # it has no Q, so weigh the true one by its chances
        np.testing.assert_allclose(
            (found.policy.table[0] * best.q).sum(axis=1), best.v[:-2], atol=0.05
        )
    else:
        np.testing.assert_allclose(
            found.policy.table[0], best.q, atol=0.1 if name == "dqn" else 0.05
        )
