"""`once` and shaping."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    SUBGOALS,
    audit,
    config,
    dense,
    function,
    grid,
    gym,
    maps,
    task,
    unless_unwinnable,
)

import hierrl
from hierrl import Outcome
from hierrl.algorithms.value_iteration import planner_for
from hierrl.solvers.solution import solve

DOORKEY = gym("MiniGrid-DoorKey-5x5-v0")


@pytest.mark.parametrize("slip", [0, 0.2])
def test_once_pays_for_each_object_once(slip):
    world = grid(">**.G", moves="compass", slip=slip)
    reward = {"goal": 10, "bonus": {"amount": 3, "once": True}}
    trials = hierrl.run(config(world, reward, checkpoints=[0, 300], runs=20)).trials
    assert set(trials.query("won == 1").intermediate) == {6} and trials.intermediate.max() == 6
    assert audit(world, reward)["farming"] == []


def test_once_tells_a_functions_objects_apart():
    def step(s, action):
        return Outcome(won=True) if action == "leave" else Outcome(s, [("coin", action)])

    world = function(step, actions=("gold", "silver", "leave"), events=["coin"])
    report = audit(world, {"goal": 1, "coin": {"amount": 5, "once": True}})
    assert (report["states"], report["optimal"]["value"]) == (4, pytest.approx(5 + 4.5 + 0.81))


@given(
    maps(), st.sampled_from(["distance", "subgoals"]), st.floats(-5, 5), st.sampled_from([0, 0.2])
)
def test_shaping_leaves_the_optimal_actions_unchanged(rows, potential, scale, slip):
    shaping = {"potential": potential, "scale": scale}
    shaped = unless_unwinnable(task, grid(rows, slip=slip), SUBGOALS, shaping=shaping)
    (p, r), v = dense(shaped), np.zeros(shaped.mdp.n_states + 2)
    for k in range(300):
        q = r + 0.9 * p @ v
        v[:-2] = q.max(axis=1)
        if k == 3:  # the planner's own way of shaping ranks the actions alike at every sweep
            unshifted = planner_for(shaped).advance(3).next_q()
            np.testing.assert_allclose(q + shaped.potential[:-2, None], unshifted, atol=1e-9)
    plain = solve(task(grid(rows, slip=slip), SUBGOALS)).q
    np.testing.assert_allclose(q + shaped.potential[:-2, None], plain, atol=1e-9)
    assert list(shaped.potential[-2:]) == [0, 0]


@pytest.mark.parametrize("potential", ["distance", "subgoals"])
def test_shaping_is_not_farmable_and_not_in_the_return(potential):
    shaping = {"potential": potential, "scale": 1}
    report = audit(DOORKEY, shaping=shaping)
    assert (report["farming"], report["detour"]) == ([], False)
    trials = hierrl.run(config(DOORKEY, shaping=shaping, checkpoints=[400], runs=5)).trials
    assert set(trials["return"]) == {10} and set(trials.intermediate) == {0}


def test_a_price_on_one_object_overrides_its_event():
    assert task("3door", {"key": 1, "key/a": 5}).largest_intermediate == 5
    with pytest.raises(hierrl.InputError, match=r"reward\.key/z: .* no such object"):
        task("3door", {"key/z": 5})
