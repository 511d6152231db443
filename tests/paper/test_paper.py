"""The paper's tables against large independent samples, and the tests of agreement."""

import numpy as np
import pandas as pd
import pytest
from support import reference

from hierrl.paper import published
from hierrl.paper.agreement import LEVEL, p_of_counts, p_of_means, widest_plausible_sd


def table(cli, tmp_path, number, runs):
    printed = cli("table", number, "--runs", runs, "--out", "t").stdout
    assert max(map(len, printed.splitlines())) <= 80
    return pd.read_csv(tmp_path / "t" / f"table{number}.csv")


def assert_within_four_errors(ours, theirs, sd, runs, their_runs):
    assert (np.abs(ours - theirs) <= 4 * sd * np.sqrt(1 / runs + 1 / their_runs) + 1e-9).all()


def assert_win_rates_match(ours, theirs):
    n, m = ours.runs, theirs.reference_runs
    pooled = (ours.wins + theirs.reference_win_rate * m) / (n + m)
    assert_within_four_errors(
        ours.win_rate, theirs.reference_win_rate, np.sqrt(pooled * (1 - pooled)), n, m
    )
    assert list(ours.paper_wins_of_100) == list(theirs.paper_wins_of_100)


def test_table_4(cli, tmp_path):
    theirs, ours = reference("table4.csv"), table(cli, tmp_path, 4, 2000)
    assert_win_rates_match(ours, theirs)
    assert ours.agrees.sum() >= 15


def test_table_5(cli, tmp_path):
    theirs, ours = reference("table5.csv"), table(cli, tmp_path, 5, 2000)
    assert_win_rates_match(ours, theirs)
    for name in ("reward", "steps"):
        mean, sd = theirs[f"reference_{name}_mean"], theirs[f"reference_{name}_sd"]
        assert_within_four_errors(ours[f"{name}_mean"], mean, sd, 2000, theirs.reference_runs)
        for column in (f"paper_{name}_mean", f"paper_{name}_sd"):
            assert list(ours[column]) == list(theirs[column])


def test_table_1(cli, tmp_path):
    theirs, ours = reference("table1.csv"), table(cli, tmp_path, 1, 500)
    assert_within_four_errors(
        ours.win_pct, theirs.reference_win_pct, theirs.reference_sd_between_runs, 500, 5000
    )
    assert list(ours.paper_win_pct) == list(theirs.paper_win_pct)
    assert (ours.agrees == (theirs.paper_outside_99pct_range == 0)).sum() >= 26


@pytest.mark.parametrize("number", [1, 4, 5])
def test_one_run_makes_a_table(cli, tmp_path, number):
    cells = {1: 7 * len(published.TABLE_1), 4: 16, 5: 12}[number]
    assert len(table(cli, tmp_path, number, 1)) == cells


def test_fisher_on_a_table_that_can_be_counted():
    assert p_of_counts(3, 3, 0, 3) == pytest.approx(2 / 20)


@pytest.mark.parametrize("runs", [1, 3, 10, 30])
def test_the_test_of_means_rarely_rejects_what_is_true(runs):
    rng, rejections = np.random.default_rng(runs), 0
    for _ in range(100):
        steps = np.where(rng.random(runs + 100) < 0.02, 200, rng.choice([12, 13, 24], runs + 100))
        ours, paper = steps[:runs], steps[runs:]
        rejections += p_of_means(ours, paper.mean(), paper.std(ddof=1), 100) < LEVEL
        percent = rng.binomial(100, rng.beta(1.2, 0.9, runs + 10))
        ours, paper = percent[:runs], percent[runs:].mean()
        rejections += p_of_means(ours, paper, widest_plausible_sd(ours, paper), 10) < LEVEL
    assert rejections <= 6  # of 200; the level allows 2 on average


def test_the_test_of_means_finds_a_real_difference():
    ours = np.random.default_rng(0).normal(20, 3, 200)
    assert p_of_means(ours, 22, 3, 100) < LEVEL < p_of_means(ours, 20.2, 3, 100)


@pytest.mark.parametrize(("number", "first"), [(3, 8), (4, 3), (5, None), (6, 1)])
def test_figures_of_the_value_function(cli, tmp_path, number, first):
    assert "reconstruction" in cli("figure", number).stdout
    values = pd.read_csv(tmp_path / "results" / f"figure{number}.csv")
    assert min(values.query("successful").sweep, default=None) == first
    assert (tmp_path / "results" / f"figure{number}.png").read_bytes().startswith(b"\x89PNG")


def test_figure_7(cli, tmp_path):
    cli("figure", 7, "--out", ".")
    assert list(pd.read_csv(tmp_path / "figure7.csv").shortest_path) == [20, 24, 16, 12]


def test_figure_9_in_brief(cli, tmp_path):
    printed = cli(
        "figure", 9, "--runs", 2, "--set", "checkpoints=[5,10]", "--set", "environment=maze-plain"
    ).stdout
    rows = pd.read_csv(tmp_path / "results" / "figure9.csv")
    assert len(rows) == 12 and (rows.steps_low <= rows.steps_mean).all()
    assert "not shown" in printed
