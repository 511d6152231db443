"""Summaries of one cell's records. The run, not the episode, is the independent unit."""

from statistics import NormalDist

import numpy as np

from hierrl.experiments.columns import Row

_Z = NormalDist().inv_cdf(0.975)
_COLUMNS_OF_THEIR_OWN = ("checkpoint", "episodes", "successful", "best_path")


def difference_interval(by_run: np.ndarray) -> tuple[float, float, float]:
    """Return the mean of paired differences and its 95% Student interval, unknown for one run."""
    from scipy.special import stdtrit

    mean, runs = float(by_run.mean()), by_run.size
    half = float(stdtrit(runs - 1, 0.975)) * _sd(by_run) / runs**0.5
    return mean, mean - half, mean + half


def _lower_limit(mean: float, variance: float, runs: int) -> float:
    """The least true mean of a number in [0, 1] that a score test does not reject.

    Runs that were not seen may be as low as 0. Mixed in to bring the mean down to m, they make
    the variance m (k - m), where k = E[x^2] / E[x]. If x is 0 or 1, k is 1: Wilson's interval.
    """
    if mean <= 0:
        return 0.0
    k, share = min(mean + variance / mean, 1.0), _Z**2 / runs
    spread = (share * mean * max(k - mean, 0) + (share * k / 2) ** 2) ** 0.5
    return (mean + share * k / 2 - spread) / (1 + share)


def bounded_interval(mean: float, sd: float, runs: int, most: float) -> tuple[float, float]:
    """Return a 95% interval for the mean of a number from 0 to `most`, given one per run."""
    mean, variance = mean / most, np.nan_to_num(sd / most) ** 2
    low, high = _lower_limit(mean, variance, runs), 1 - _lower_limit(1 - mean, variance, runs)
    return float(most * low), float(most * high)


def by_unit(by_run: np.ndarray, layouts: int) -> np.ndarray:
    """Runs on one layout are alike, so where there are several, return the mean of each."""
    if not 1 < layouts < len(by_run):
        return by_run
    return np.array([by_run[i::layouts].mean(axis=0) for i in range(layouts)])


def win_interval(won: np.ndarray, layouts: int = 0) -> tuple[float, float]:
    """Return a 95% interval for the win rate, from won[runs, episodes]."""
    rates = by_unit(won.mean(axis=1), layouts)
    return bounded_interval(float(won.mean()), _sd(rates), len(rates), 1.0)


def _sd(values: np.ndarray) -> float:
    return float(values.std(ddof=1)) if values.size > 1 else np.nan


def _mean_of_known(values: np.ndarray) -> float:
    """A run has no online return where none of its episodes has ended since the last checkpoint."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else np.nan


def summarise(records: np.ndarray, layouts: int) -> list[Row]:
    """Return a row for each checkpoint of records[runs, checkpoints]."""
    rows = []
    for at in records.T:
        won, steps, intermediate, total = (
            np.ascontiguousarray(at["episodes"][name])
            for name in ("won", "steps", "intermediate", "return")
        )
        wins, (low, high) = np.count_nonzero(won), win_interval(won, layouts)
        others = [name for name in at.dtype.names if name not in _COLUMNS_OF_THEIR_OWN]
        rows.append(
            {
                "checkpoint": int(at["checkpoint"][0]),
                "runs": len(won),
                "trials": won.size,
                "wins": int(wins),
                "win_rate": float(wins / won.size),
                "win_low": low,
                "win_high": high,
                "steps_mean": float(steps.mean()),
                "steps_sd": _sd(steps),
                "intermediate_mean": float(intermediate.mean()),
                "intermediate_sd": _sd(intermediate),
                "return_mean": float(total.mean()),
                "successful": float(at["successful"].mean()),
                **{f"{name}_mean": _mean_of_known(at[name]) for name in others},
                "best_path": float(at["best_path"].mean()),
                **({"layouts": min(layouts, len(won))} if layouts else {}),
            }
        )
    return rows
