"""Each 95% interval's coverage, by simulation from a known truth."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binomtest, norm
from support import config, grid

import hierrl
from hierrl.experiments.speedups import speedups
from hierrl.experiments.statistics import bounded_interval, difference_interval, win_interval

TRIES = 400


def coverage(interval, truth):
    rng = np.random.default_rng(0)
    return np.mean([low <= truth <= high for low, high in (interval(rng) for _ in range(TRIES))])


@pytest.mark.parametrize("wins", [0, 1, 37, 100])
def test_with_one_episode_a_run_the_interval_is_wilsons(wins):
    expected = binomtest(wins, 100).proportion_ci(method="wilson")
    assert win_interval((np.arange(100) < wins)[:, None]) == pytest.approx(expected)


@pytest.mark.parametrize("runs", [3, 10, 200])
@pytest.mark.parametrize("failing", [0, 0.03, 0.1, 0.5])
@pytest.mark.parametrize("spread", [0.3, 300])
def test_the_win_interval(runs, failing, spread):
    def interval(rng):
        skill = rng.beta(0.9 * spread, 0.1 * spread, runs) * (rng.random(runs) >= failing)
        return win_interval(rng.random((runs, 100)) < skill[:, None])

    assert coverage(interval, 0.9 * (1 - failing)) >= 0.9


def test_with_many_runs_the_win_interval_is_no_wider_than_students():
    won = np.random.default_rng(0).random((20_000, 20)) < 0.7
    low, high = win_interval(won)
    assert high - low == pytest.approx(2 * 1.96 * (0.21 / won.size) ** 0.5, rel=0.05)


def test_the_win_interval_of_a_learner_that_sometimes_fails_outright():
    world = config(grid(">..#. ...A. .a~#G", moves="compass", slip=0.1), checkpoints=[200])
    trials = hierrl.run(world | {"evaluation": {"episodes": 100}}, runs=2000).trials
    won = trials.won.to_numpy().reshape(200, 10, 100)
    assert np.mean([low <= won.mean() <= high for low, high in map(win_interval, won)]) >= 0.9


def steps(rng, runs, failing):
    return np.where(rng.random(runs) < failing, 300, rng.integers(15, 26, runs))


@pytest.mark.parametrize("runs", [5, 100])
@pytest.mark.parametrize("failing", [0, 0.03, 0.3])
def test_the_intervals_of_steps_and_of_their_paired_difference(runs, failing):
    def band(rng):
        found = steps(rng, runs, failing)
        return bounded_interval(found.mean(), found.std(ddof=1), runs, 300)

    def difference(rng):
        return difference_interval(steps(rng, runs, failing) - steps(rng, runs, failing))[1:]

    assert coverage(band, 300 * failing + 20 * (1 - failing)) >= 0.9
    assert coverage(difference, 0) >= 0.9


CHECKPOINTS = np.unique(np.round(10 * 1.2 ** np.arange(25)))


class Learner:
    """Each run wins from a log-normal time on, unless it fails outright."""

    def __init__(self, name, runs, median, spread, failing):
        self.median, self.spread, self.failing, self.point = median, spread, failing, {}
        self.name, self.runs, self.checkpoints, self.target_win_rate = name, runs, [1], 0.9
        self.layouts = ()
        self.algorithm = SimpleNamespace(unit="episodes")
        rate = (1 - failing) * norm.cdf(np.log(CHECKPOINTS / median) / spread)
        self.budget = CHECKPOINTS[rate >= 0.9].min(initial=np.inf)

    def records(self, rng):
        runs, kind = self.runs, [("checkpoint", "f8"), ("episodes", [("won", "?")], (1,))]
        time = self.median * np.exp(self.spread * rng.standard_normal(runs))
        time[rng.random(runs) < self.failing] = np.inf
        found = np.empty((runs, CHECKPOINTS.size), kind)
        found["checkpoint"] = CHECKPOINTS
        found["episodes"]["won"][..., 0] = time[:, None] <= CHECKPOINTS
        return found


@pytest.mark.parametrize("runs", [5, 10, 100])
@pytest.mark.parametrize(("spread", "failing"), [(0.6, 0), (0.4, 0.07), (0.3, 0.13)])
def test_the_interval_of_a_speedup(runs, spread, failing):
    slow, quick = Learner("slow", runs, 100, 0.2, 0), Learner("quick", runs, 50, spread, failing)

    def interval(rng):
        row = speedups({slow: slow.records(rng), quick: quick.records(rng)})[1]
        return row["speedup_low"], row["speedup_high"]

    assert coverage(interval, slow.budget / quick.budget) >= 0.9
