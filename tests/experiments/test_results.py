"""Summaries, speed-ups and sweeps."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import config, grid

import hierrl
from hierrl.experiments.columns import read_csv, write_csv
from hierrl.worlds.grid.world import BuiltInGrid

COLUMNS = (
    "setting checkpoint runs trials wins win_rate win_low win_high steps_mean steps_sd "
    "intermediate_mean intermediate_sd return_mean successful train_steps_mean "
    "train_return_mean best_path"
)


def test_the_summary_is_what_pandas_makes_of_the_trials():
    results = hierrl.run("3door", runs=30, set={"evaluation.episodes": 3, "reward.step": -0.01})
    assert list(results.summary) == COLUMNS.split()
    expected = results.trials.groupby(["setting", "checkpoint"], sort=False).agg(
        wins=("won", "sum"),
        steps_mean=("steps", "mean"),
        steps_sd=("steps", "std"),
        intermediate_sd=("intermediate", "std"),
        return_mean=("return", "mean"),
        successful=("successful", "mean"),
    )
    np.testing.assert_allclose(results.summary[list(expected)], expected)
    t = results.trials
    np.testing.assert_allclose(t["return"], 10 * t.won + t.intermediate - 0.01 * t.steps, atol=1e-9)
    assert t.steps.max() == 200


def test_speedups_of_a_planner_are_its_sweeps():
    base = config(
        "maze",
        algorithm="value-iteration",
        checkpoints=list(range(1, 25)),
        runs=20,
        evaluation={"max_steps": 24},
        target_win_rate=1,
    )
    settings = {"sparse": {}, "balls": {"reward": {"ball": 1}}, "never": {"reward": {"goal": 0}}}
    _, balls, never = hierrl.run(base | {"settings": settings}).speedups.to_dict("records")
    assert (
        balls["budget"] == 7 and balls["speedup_low"] <= balls["speedup"] <= balls["speedup_high"]
    )
    assert balls["speedup"] > 2.5
    assert (
        np.isnan(never["budget"]) and np.isnan(never["speedup"]) and never["speedup_at_most"] <= 1
    )


def test_the_bootstrap_pairs_runs_and_bounds_an_unreached_baseline():
    twins = config(
        "maze-plain", checkpoints=list(range(20, 400, 5)), runs=30, settings={"a": {}, "b": {}}
    )
    twin = hierrl.run(twins).speedups.iloc[1]
    assert (twin.speedup_low, twin.speedup, twin.speedup_high) == (1, 1, 1)
    row = hierrl.run("3door").speedups.iloc[1]
    assert row.speedup_at_least == 160 / row.budget and row.speedup_high == np.inf


def test_the_bare_sweep_meets_every_optimal_path(monkeypatch):
    builds, build = [], BuiltInGrid.build
    monkeypatch.setattr(BuiltInGrid, "build", lambda self: builds.append(1) or build(self))
    results = hierrl.sweep(runs=4)
    paid = results.sweep.query("setting == 'intermediate'")
    assert set(paid.optimal_steps) == {50, 38, 24, 13, 12}
    assert list(paid.goal) == list(2 * paid.ratio) and set(paid.sweeps_to_success) == {8}
    assert results.summary.query("setting == 'sparse'").ratio.isna().sum() == 9  # it ran once
    assert len(results.breakpoints) == 5 and len(builds) == 1


def test_a_sweep_point_is_the_run_that_it_stands_for():
    over = {"gamma": [0.8, 0.9], "algorithm.alpha": [0.1, 0.5]}
    swept = hierrl.sweep("3door", ratios=[3], over=over, runs=5).summary
    assert len(swept) == 2 * 4 * 4
    alone = hierrl.run(
        "3door", runs=5, set={"gamma": 0.8, "algorithm.alpha": 0.5, "reward.goal": 6}
    ).summary
    point = swept[(swept.gamma == 0.8) & (swept["algorithm.alpha"] == 0.5) & (swept.ratio == 3)]
    assert list(point.steps_mean) == list(alone.query("setting == 'intermediate'").steps_mean)


def test_a_sweep_over_files_reruns_without_them(tmp_path):
    for name, rows in {"a.txt": ">.G", "b.txt": ">...G"}.items():
        (tmp_path / name).write_text(rows)
    (tmp_path / "c.yaml").write_text(
        "environment: {name: grid, map_file: a.txt}\nruns: 2\n"
        "sweep: {over: {environment.map_file: [a.txt, b.txt]}}"
    )
    first = hierrl.run(tmp_path / "c.yaml", out=tmp_path / "out")
    assert list(first.sweep.optimal_steps) == [2, 4]
    assert hierrl.run(tmp_path / "out" / "experiment.yaml").summary.equals(first.summary)


def test_a_sweep_of_ratios_needs_an_intermediate_reward():
    with pytest.raises(hierrl.InputError, match="no ratio to sweep"):
        hierrl.sweep(config(grid(">G")))


@given(
    st.lists(st.floats(), min_size=1, max_size=40),
    st.text(st.characters(codec="utf-8", categories=["L", "N", "P", "S", "Zs"]), min_size=1),
)
def test_csv_files_read_back_exactly(tmp_path_factory, numbers, name):
    path = tmp_path_factory.mktemp("csv") / "t.csv"
    write_csv(path, ["setting", "x"], [{"setting": name, "x": np.array(numbers)}])
    found = read_csv(path)
    assert list(found.setting) == [name] * len(numbers)
    np.testing.assert_array_equal(found.x, numbers)


def test_saved_results_load_as_they_were(tmp_path):
    results = hierrl.sweep("3door", ratios=[1, 20], runs=3, out=tmp_path)
    loaded = hierrl.load(tmp_path)
    for table in ("summary", "trials", "sweep", "breakpoints"):
        pd.testing.assert_frame_equal(
            getattr(loaded, table), getattr(results, table), check_dtype=False
        )
