"""The tabular rules and schedules, against the textbook and against each other."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import audit, config, function, grid, maps, setting, train, unless_unwinnable

import hierrl
from hierrl import Outcome

RULES = ["sarsa", "expected-sarsa", "double-q", "dyna-q"]
ONE_STEP = function(lambda s, a: Outcome(won=True))


def assert_agrees(by_run, mean, error):
    """Within four standard errors of an independent simulation, or its rounding."""
    assert abs(by_run.mean() - mean) <= 4 * np.hypot(by_run.sem(), error)


@pytest.mark.parametrize(
    ("name", "first", "last", "steps"),
    [
        ("q-learning", (-80.6, 0.2), (-50.2, 0.2), 13),
        ("sarsa", (-71.7, 0.3), (-26.9, 0.2), 17),
        ("expected-sarsa", (-56.2, 0.1), (-20.73, 0.06), 15),
    ],
)
def test_cliff_walking(name, first, last, steps):
    trials = hierrl.run("cliff").trials.query("setting == @name").set_index("checkpoint")
    assert_agrees(trials.train_return[100], *first)
    assert_agrees(trials.train_return[500], *last)
    assert trials.steps[500].median() == steps


@pytest.mark.parametrize(
    ("name", "by_episode", "settled"),
    [
        ("no planning", {2: (672, 27), 3: (546, 22), 5: (285, 10), 10: (130, 5)}, 17.9),
        ("5 steps", {2: (145, 3), 3: (63, 2), 5: (23.3, 0.5), 10: (17.2, 0.1)}, 16.9),
        ("50 steps", {2: (39.8, 0.4), 3: (17.4, 0.1), 5: (17.0, 0.1), 10: (17.1, 0.1)}, 16.8),
    ],
)
def test_the_dyna_maze(name, by_episode, settled):
    trials = hierrl.run("dyna-maze").trials.query("setting == @name")
    so_far = trials.pivot_table("train_steps", "run", "checkpoint")
    assert_agrees(so_far[1], 868.73, 0)
    for episode, expected in by_episode.items():
        assert_agrees(so_far[episode] - so_far[episode - 1], *expected)
    assert_agrees((so_far[50] - so_far[40]) / 10, settled, 0.1)


@given(maps(), st.sampled_from([0, 0.2]), st.sampled_from([("expected-sarsa", 0), ("dyna-q", 0.3)]))
def test_the_rules_that_reduce_to_q_learning(rows, slip, rule):
    name, epsilon = rule
    keys = {"planning_steps": 0} if name == "dyna-q" else {}
    ours, plain = (
        unless_unwinnable(setting, grid(rows, slip=slip), algorithm=block | {"epsilon": epsilon})
        for block in ({"name": name, **keys}, {"name": "q-learning"})
    )
    assert np.array_equal(train(ours, [30]).policy.table, train(plain, [30]).policy.table)


def test_double_q_has_no_maximisation_bias():
    """Eight fair bets are worth 0. The best of their estimates is worth more."""

    def step(state, action):
        bets = [Outcome(events=[e], won=True, probability=0.5) for e in ("up", "down")]
        return bets if state else Outcome(1)

    world = function(step, actions=tuple("abcdefgh"), events=["up", "down"])

    def estimate(name):
        chosen = setting(
            world, {"goal": 0, "up": 1, "down": -1}, algorithm={"name": name, "epsilon": 1}
        )
        return train(chosen, [3000], range(200)).policy.table[:, 0].mean()

    assert estimate("q-learning") > 0.25 and abs(estimate("double-q")) < 0.02


@pytest.mark.parametrize(
    ("alpha", "rates"),
    [
        ({"start": 0.5, "end": 0.1, "episodes": 2}, [0.5, 0.3, 0.1, 0.1]),
        ({"start": 0.8, "end": 0.15, "decay": 0.5}, [0.8, 0.4, 0.2, 0.15]),
    ],
)
def test_a_schedule_of_alpha(alpha, rates):
    found = train(setting(ONE_STEP, algorithm={"name": "q-learning", "alpha": alpha}), [4])
    assert found.policy.table.item() == pytest.approx(10 * (1 - np.prod(1 - np.array(rates))))


def test_a_schedule_of_epsilon_shows_in_the_online_return():
    world = function(
        lambda s, a: Outcome(won=a == "good", lost=a == "bad"), actions=("good", "bad")
    )
    algorithm = {"name": "q-learning", "epsilon": {"start": 1, "end": 0, "episodes": 1000}}
    summary = hierrl.run(config(world, algorithm=algorithm, checkpoints=[500, 1000, 1100])).summary
    assert list(summary.train_return_mean) == pytest.approx([6.25, 8.75, 10], abs=0.1)


@pytest.mark.parametrize("name", ["q-learning", "rmax"])
def test_the_online_return_is_unshaped(name):
    shaped = config(
        grid("S..G", moves="compass", max_steps=9999), shaping={"potential": "distance"}
    )
    assert hierrl.run(shaped | {"algorithm": name}).summary.train_return_mean.iloc[-1] == 10


@pytest.mark.parametrize(
    ("epsilon", "message"),
    [
        (2, "algorithm.epsilon: 2 should be less"),
        ({"start": 1, "end": 0}, "algorithm.epsilon: .* either `episodes` or `decay`"),
        ({"start": 1, "end": 0, "episode": 5}, "algorithm.epsilon.episode: unknown key.*episodes"),
        ({"start": 0, "end": 1, "decay": 0.9}, "cannot rise"),
    ],
)
def test_a_bad_schedule(epsilon, message):
    with pytest.raises(hierrl.InputError, match=message):
        hierrl.run(config("maze", algorithm={"name": "sarsa", "epsilon": epsilon}))


@pytest.mark.parametrize("name", RULES)
def test_a_pause_changes_nothing_even_as_the_table_grows(name):
    world, reward = {"name": "pacman", "state": "cs188"}, {"goal": 10, "survive": 1}
    chosen = setting(world, reward, algorithm=name, checkpoint_unit="steps")
    whole, paused = (train(chosen, stops) for stops in ([400_000], [1, 777, 40_001, 400_000]))
    rows = whole.policy.keys.rows.used[0]
    assert rows > 2**15 and np.array_equal(
        whole.policy.table[0, :rows], paused.policy.table[0, :rows]
    )


@pytest.mark.parametrize("name", RULES)
def test_audit_and_design_use_the_configs_rule(name):
    found = audit("maze", {"goal": 10, "ball": 1}, learn=True, algorithm=name)["learning"]
    assert found["learner"] == name and found["budget"]
    designed = hierrl.design(config(grid("S.#. .... #.#G", moves="compass"), algorithm=name))
    assert designed["settings"]["default"]["yours"]["learner"] == name
