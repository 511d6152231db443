"""Farming and detours, against known answers and brute force in exact fractions."""

import json
from fractions import Fraction

import brute_force
import pytest
import small_worlds as w
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx
from support import DOORKEY, audit, config, function, grid, gym, unless_unwinnable

import hierrl
from hierrl import Outcome
from hierrl.config.yaml_writer import dump_yaml
from hierrl.evaluation import repeats


def compass(rows, slip=0.0, **keys):
    return grid(rows, moves="compass", slip=slip, **keys)


def paid(world, gamma=0.9, **reward):
    return audit(world, {"goal": 10, **reward}, gamma=gamma)


@pytest.mark.parametrize(
    ("world", "reward", "farmed", "ours", "theirs"),
    [
        (w.LEAKY_FARM, {"coin": 5}, True, 98.006, 0),
        (w.DEADLY_FARM, {"coin": 5}, True, 630.673, 0),
        (compass("*.>..G", 0.3), {"bonus": 0.8}, True, 1.561, 0.002),
        (compass(">*G", 0.1), {"bonus": 5}, True, 8.221, 0.030),
        (w.as_function(">*G", 0.1, max_steps=12), {"bonus": 5}, True, 8.221, 0.030),
        (compass(">***.G", 0.5), {"bonus": 0.1}, False, 1.344, 1.344),
        (compass(">.*. .##. ...G", 0.2), {"bonus": 0.3}, False, 0.075, 0.039),
    ],
)
def test_repeats_under_chance(world, reward, farmed, ours, theirs):
    (entry,) = paid(world, **reward)["farming"]
    assert entry["farmed"] is farmed and not entry["repeats_sampled"]
    assert entry["baseline_repeats"] == approx(theirs, abs=6e-4)
    assert entry["repeats"] + entry["baseline_repeats"] == approx(ours, abs=6e-4)


def test_sampled_repeats_agree_with_exact_ones(monkeypatch):
    monkeypatch.setattr(repeats, "_EXACT_WORK", 0)
    (entry,) = paid(compass("*.>..G", 0.3), bonus=0.8)["farming"]
    assert entry["repeats_sampled"] and entry["repeats"] == approx(1.559, abs=0.1)


@pytest.mark.parametrize(
    ("world", "reward", "threshold", "until", "farmed"),
    [
        (w.LEAKY_FARM, {"coin": 5}, (9.5 * 0.109 - 0.1) / 0.99, None, True),
        (w.WINDOW, {"coin": 5, "die": -100}, 20, 200, False),
        (w.NATIVE_AND_COIN, {"goal": 0, "native": 1, "coin": 0.1}, 1, None, False),
        (compass(">" + "." * 298 + "G"), {"step": 2}, 10 / 9, None, True),
        (w.STAY, {"coin": 1}, 1, None, True),
    ],
)
def test_thresholds(world, reward, threshold, until, farmed):
    (entry,) = paid(world, **reward)["farming"]
    assert (entry["threshold"], entry["until"], entry["farmed"]) == (
        approx(threshold, rel=1e-6),
        until and approx(until, rel=1e-6),
        farmed,
    )


@pytest.mark.parametrize(
    ("world", "reward", "event"),
    [
        (gym("FrozenLake-v1"), {"native": 1}, "step"),
        (compass("*.>..G", 0.3), {"goal": 10}, "bonus"),
    ],
)
def test_a_threshold_is_where_the_verdict_changes(world, reward, event):
    def entry(amount):
        return audit(world, {**reward, event: amount})["farming"][0]

    threshold = entry(0.1)["threshold"]
    assert threshold > 1e-4
    assert [entry(threshold * factor)["farmed"] for factor in (0.9999, 1.0001)] == [False, True]


@pytest.mark.parametrize(("bonus", "farmed"), [(0.5, False), (2, True)])
def test_a_bonus_in_the_worlds_own_reward_gets_the_factor_on_it(bonus, farmed):
    moves = {0: {"finish": Outcome(won=True, native=10), "stay": Outcome(0, native=bonus)}}
    (entry,) = audit(w.drawn(moves))["farming"]
    assert (entry["threshold"], entry["farmed"]) == (approx(1 / bonus), farmed)


def test_exact_shaping_in_the_worlds_own_reward_is_not_farmable():
    for reward in ({"native": 1}, {"native": 1, "goal": 1}):
        report = audit(w.POTENTIAL, reward, gamma=0.99)
        assert (report["farming"], report["detour"]) == ([], False)
        assert report["verdicts"]["farmable"].startswith("No.")


@pytest.mark.parametrize(
    ("world", "reward", "detour", "steps_to_win"),
    [
        (w.HALF_DOOMED, {"coin": 2, "step": -0.01}, True, 22),
        (compass("~2>..G", 0.1), {"lava": -10}, False, 3.2716),
        (compass(">....G", max_steps=3), {}, True, None),
        (w.DEADLY_FARM, {"coin": 5}, True, None),
    ],
)
def test_detours(world, reward, detour, steps_to_win):
    report = paid(world, **reward)
    assert report["detour"] is detour
    assert report["optimal"]["steps_to_win"] == (steps_to_win and approx(steps_to_win, abs=1e-4))
    assert report["verdicts"]["same_path"].startswith("No" if detour else "Yes")


def test_a_goal_that_is_punished_is_a_detour():
    report = paid(compass(">...G", 0.1), goal=-10)
    assert report["detour"] and report["baseline_reward"] == {"goal": 1}


def test_a_baseline_block_overrides_the_default():
    reward = {"goal": 10, "coin": 2}
    assert not audit(w.HALF_DOOMED, reward, baseline=reward)["detour"]
    with pytest.raises(hierrl.InputError, match=r"baseline\.con: .* 'coin'"):
        audit(w.HALF_DOOMED, reward, baseline={"con": 1})


def test_it_says_when_gamma_makes_a_gamble_pay():
    report = paid(w.GAMBLE)
    assert (report["optimal"]["win_probability"], report["best_win_probability"]) == (0.5, 1)
    text = report["verdicts"]["same_path"]
    assert "100.0% is possible, but gamma 0.9" in text and not text.startswith("Yes")


def test_an_exact_tie_is_called_so():
    assert "exact tie" in paid(w.STAY, coin=1)["verdicts"]["same_path"]


def test_a_breakpoint_without_an_intermediate_reward():
    (change,) = paid(compass("~>........G"), step=-1)["breakpoints"]
    assert change == {"ratio": None, "goal": approx(11.9075, abs=1e-4), "steps": 9}


def test_gamma_1():
    assert paid(compass(">..G"), 1, step=-1)["optimal"] == {
        **{"value": 7, "win_probability": 1, "steps": 3, "steps_to_win": 3}
    }
    losing, gaining = (paid(DOORKEY, 1, key=key, drop=-5) for key in (1, 6))
    assert (losing["optimal"]["value"], losing["detour"]) == (11, False)
    assert [
        (r["farming"][0]["farmed"], r["farming"][0]["threshold"]) for r in (losing, gaining)
    ] == [
        (False, 5),
        (True, 5),
    ]
    assert gaining["optimal"]["value"] is None
    json.dumps(gaining, allow_nan=False)


def test_two_objects_on_one_transition_each_pay():
    world = w.drawn({0: {"go": Outcome(1, [("coin", 1), ("coin", 2)])}, 1: {"go": w.WIN}})
    for coin in (1, {"amount": 1, "once": True}):
        assert paid(world, coin=coin)["optimal"]["value"] == approx(11)


def test_a_task_with_no_win_is_audited_for_value_and_farming():
    world = function(
        lambda s, a: Outcome(1 - s if a == "move" else s, ["coin"] * s),
        0,
        ["move", "stay"],
        events=["coin"],
    )
    report = audit(world, {"coin": 1}, learn=True)
    assert (report["optimal"]["value"], report["farming"][0]["farmed"]) == (approx(9), True)
    assert (report["detour"], report["learning"]) == (None, None)
    assert (
        hierrl.run(config(world, {"coin": 1}, runs=2, checkpoints=[5])).summary.return_mean[0]
        == 999
    )


@settings(max_examples=150)
@given(
    brute_force.tables(),
    st.sampled_from([0.25, 1, 3, 40]),
    st.sampled_from([0, -0.125]),
    st.sampled_from([0.5, 0.875]),
)
def test_verdicts_match_brute_force(table, coin, step, gamma):
    reward, limit, exact_gamma = {"goal": 8, "coin": coin, "step": step}, 9, Fraction(gamma)
    assume(
        any(
            len(outcomes) > 1 and len({x[1:] for x in outcomes}) > 1
            for row in table
            for outcomes in row
        )
    )
    report = audit(brute_force.as_world(table, max_steps=limit), reward, gamma=gamma)
    base = brute_force.play(
        table, brute_force.optimal_actions(table, {"goal": 8}, exact_gamma), limit
    )

    def judged(amount):
        actions = brute_force.optimal_actions(table, reward | {"coin": amount}, exact_gamma)
        won, steps, again = brute_force.play(table, actions, limit)
        q = brute_force.optimal_q(table, {"coin": 1}, exact_gamma)
        matters = any(len(set(row)) > 1 for row in q)
        farmed = brute_force.loops_for_ever(table, actions) or again - base[2] >= 0.5
        return won, steps, again - base[2], matters and farmed

    won, steps, excess, farmed = judged(coin)
    assert report["optimal"]["win_probability"] == approx(float(won))
    assert report["best_win_probability"] == approx(float(brute_force.most_wins(table, limit)))
    fewer = won < max(base[0] - Fraction(1, 100), base[0] / 2)
    assert report["detour"] == (fewer or not won or steps > base[1] * Fraction(101, 100))
    assert any(entry["farmed"] for entry in report["farming"]) == farmed
    threshold = report["farming"][0]["threshold"] if report["farming"] else None
    for entry in report["farming"]:
        assert entry["repeats"] == approx(float(excess), abs=1e-6)
    below = [x for x in (0.013, 0.37, 2.3, 11.3, 977) if threshold is None or x < threshold]
    assert not any(judged(x)[3] for x in below)
    assert not threshold or judged(threshold * 1.00001)[3] or report["farming"][0]["until"]


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from("...*#~"), min_size=4, max_size=4).flatmap(
        lambda cells: st.permutations([*cells, ">", "G"])
    ),
    st.sampled_from([0, 0.1, 0.5]),
    st.sampled_from([0.05, 0.7, 5]),
)
def test_a_grid_and_the_same_world_as_a_function_get_one_report(cells, slip, bonus):
    rows, reward = "".join([*cells[:3], " ", *cells[3:]]), {"goal": 10, "bonus": bonus, "lava": -1}

    def rounded(report):
        for entry in report["farming"]:
            del entry["at"]
        for key in ("slip", "statements"):  # these tell how the world was written
            del report[key]
        return json.loads(json.dumps(report), parse_float=lambda x: approx(float(x), 1e-6, 1e-8))

    drawn = unless_unwinnable(audit, compass(rows, slip), reward)
    written = audit(w.as_function(rows, slip, max_steps=24), reward)
    expected = rounded(drawn)
    rounded(written)
    assert written == expected


def test_every_point_of_a_sweep_is_audited(cli, tmp_path):
    swept = config(
        compass(">*G"), {"goal": 10, "bonus": 0.5}, sweep={"over": {"gamma": [0.9, 0.99]}}
    )
    (tmp_path / "c.yaml").write_text(dump_yaml(swept))
    done = cli("audit", "c.yaml", "--fail-on", "farming", "--no-learn", "--json", status=1)
    assert done.stderr.count("Failed") == 1 and "gamma=0.99" in done.stderr
    assert len(json.loads(done.stdout)["settings"]) == 2
