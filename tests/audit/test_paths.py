"""Exact answers about a reward, against known values and brute force."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    SUBGOALS,
    audit,
    grid,
    gym,
    maps,
    task,
    unless_unwinnable,
)

from hierrl.algorithms.value_iteration import planner_for
from hierrl.evaluation.policy import greedy
from hierrl.evaluation.success import NEVER, longest_wins

DOORKEY = gym("MiniGrid-DoorKey-5x5-v0")


def corridor(length, inside=""):
    return grid(">" + inside.ljust(length - 1, ".") + "G", moves="compass")


@pytest.mark.parametrize(
    ("world", "structure", "h", "sweeps", "alone", "bound"),
    [
        ("maze-plain", "sparse", None, 20, 20, 20),
        ("maze", "OWSP", 4, 7, 24, 7),
        ("3door", "OWMP", 2, 8, 16, None),
        ("4door", "OWMP", 2, 8, 12, None),
    ],
)
def test_structure_of_the_built_in_worlds(world, structure, h, sweeps, alone, bound):
    report = audit(world, SUBGOALS)
    assert (report["structure"], report["min_gap"], report["dead_ends"]) == (structure, h, 0)
    assert (report["sweeps_to_success"], report["sweeps_with_goal_alone"]) == (sweeps, alone)
    assert (report["sweeps_bound"] if report["bound_guaranteed"] else None) == bound
    assert report["farming"] == []


@pytest.mark.parametrize(
    ("world", "lowest", "changes"),
    [
        ("3door", 46, {0.947375: 21, 7.792070: 18, 10.254150: 16}),
        ("4door", 50, {1.422797: 38, 1.470889: 24, 5.178442: 13, 25.064810: 12}),
    ],
)
def test_breakpoints(world, lowest, changes):
    report = audit(world, SUBGOALS)
    assert report["steps_below_breakpoints"] == lowest
    assert [b["steps"] for b in report["breakpoints"]] == list(changes.values())
    assert [b["ratio"] for b in report["breakpoints"]] == pytest.approx(list(changes), abs=1e-6)
    assert report["least_goal_for_shortest_path"] == pytest.approx(2 * max(changes), abs=1e-5)


@given(maps("....#oo*~aA"), st.sampled_from([0, -0.05]), st.floats(-2, 2.5))
def test_breakpoints_predict_the_path_at_any_ratio(rows, step, log_ratio):
    world, reward = grid(rows), {"goal": 1, "ball": 1, "key": 1, "bonus": 0.07, "step": step}
    report, goal = unless_unwinnable(audit, world, reward), 1.0137 * 10**log_ratio
    passed = [b["steps"] for b in report["breakpoints"] if b["goal"] < goal]
    if report["ratio"] is not None:
        predicted = [report["steps_below_breakpoints"], *passed][-1]
        swept = planner_for(task(world, reward | {"goal": goal})).converge()
        (steps,) = longest_wins(swept.mdp.tables, greedy(swept.next_q()))
        assert (None if steps == NEVER else steps) == predicted


def test_farming_thresholds_and_loops():
    report = audit(DOORKEY, {"goal": 10, "key": 2, "door": 1})
    key, door = report["farming"]
    assert report["structure"] == "NOW"
    assert (key["threshold"], door["threshold"]) == pytest.approx((0.908764, 1.385100), abs=1e-6)
    assert (key["loop"], door["loop"]) == (["drop", "pickup"], ["toggle", "toggle"])
    assert (key["farmed"], door["farmed"]) == (True, False)


@pytest.mark.parametrize("slip", [0, 1e-9])
@pytest.mark.parametrize(("bonus", "farmed"), [(0.99, False), (1.01, True)])
def test_a_bonus_beside_the_goal_is_farmed_above_1_minus_gamma_times_b(bonus, farmed, slip):
    (entry,) = audit(grid(">*G", moves="compass", slip=slip), {"goal": 10, "bonus": bonus})[
        "farming"
    ]
    assert (entry["threshold"], entry["farmed"]) == (pytest.approx(1, rel=1e-3), farmed)


def test_a_policy_that_prefers_to_lose():
    report = audit(grid("~>....G", moves="compass"), {"goal": 1, "step": -1})
    assert report["prefers_to_lose"] and "prefers to lose" in report["verdicts"]["same_path"]
    assert (report["optimal"]["win_probability"], report["structure"]) == (0, "sparse")
    # Finishing costs four more steps, and pays on the fifth.
    assert report["least_goal_for_shortest_path"] == pytest.approx(
        (0.9 + 0.81 + 0.729 + 0.6561) / 0.6561
    )


def test_dead_ends_and_a_subgoal_that_leads_to_one():
    report = audit(grid(">...G 1#### .####", moves="compass"), {"goal": 1, "gate": 5})
    assert (report["dead_ends"], report["optimal"]["steps"]) == (2, None)
    assert report["statements"]["Proposition 4.2"]["detail"] == "a subgoal leads to a dead end"


def test_statements_give_witnesses():
    loop = audit(corridor(5, "*"), {"goal": 10, "bonus": 0.1})["statements"]["Assumption 3.2"]
    assert loop["status"] == "fails" and "(1,0)" in loop["detail"]
    bare = audit(grid("o>G", moves="compass"), SUBGOALS)["statements"]["Assumption 3.3 (b)"]
    assert bare == {"status": "fails", "detail": "this wins with no subgoal: east"}


def test_theorem_4_3_applies_once_subgoals_are_far_apart():
    statements = audit(corridor(60, "0" + "." * 29 + "0"), {"goal": 1, "gate": 1})["statements"]
    assert statements["Theorem 4.3"]["status"] == statements["Proposition 4.2"]["status"] == "holds"


def test_a_path_thousands_of_steps_long():
    report = audit(corridor(5000, "o"), SUBGOALS)
    assert (report["optimal"]["steps"], report["detour"], report["sweeps_to_success"]) == (
        5001,
        False,
        5000,
    )


def test_a_breakpoint_far_from_the_start_survives_cancellation():
    rows = f">o{'.' * 1000}.G {'#' * 1002}.# {'#' * 1002}o#"
    (change,) = audit(grid(rows, moves="compass"), SUBGOALS)["breakpoints"]
    # At the fork the goal pays B at once; the ball's way pays 0.9 + 0.9^3 B.
    assert (change["ratio"], change["steps"]) == (pytest.approx(0.9 / (1 - 0.9**3)), 1004)


@pytest.mark.parametrize(
    ("length", "reward"), [(400, {"goal": 10, "step": -0.1}), (8000, {"goal": 10})]
)
def test_it_says_when_a_float_cannot_tell(length, reward):
    report = audit(corridor(length), reward)
    assert (report["resolved"], report["detour"], report["optimal"]["steps"]) == (False, None, None)
    assert "Cannot tell" in report["verdicts"]["same_path"]
    json.dumps(report, allow_nan=False)


def test_fail_on_and_json(cli):
    found = json.loads(cli("audit", "4door", "--json", "--fail-on", "farming").stdout)
    assert found["settings"]["intermediate"]["optimal"] == {
        "value": pytest.approx(6.735374),
        "win_probability": 1,
        "steps": 24,
        "steps_to_win": 24,
    }
    assert "detour" in cli("audit", "4door", "--fail-on", "farming,detour", status=1).stderr
    cli("audit", "4door", "--fail-on", "detour", "--set", "reward.goal=51")
    assert "farming" in cli("audit", "4door", "--fail-on", "farm", status=2).stderr
