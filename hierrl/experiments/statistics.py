"""Summaries of one cell's records. The run, not the episode, is the independent unit."""

from statistics import NormalDist

import numpy as np

from hierrl.experiments.columns import Row

_Z = NormalDist().inv_cdf(0.975)
_COLUMNS_OF_THEIR_OWN = ("checkpoint", "episodes", "successful")


def t_quantile(runs: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(runs - 1, 0.975))


def mean_interval(by_run: np.ndarray) -> tuple[float, float, float]:
    """Return the mean and its 95% Student interval, which one run leaves unknown."""
    mean, runs = float(by_run.mean()), by_run.size
    half = t_quantile(runs) * _sd(by_run) / runs**0.5
    return mean, mean - half, mean + half


def win_interval(won: np.ndarray) -> tuple[float, float]:
    """Return a 95% Wilson interval for the win rate, from won[runs, episodes].

    A run's episodes are not independent, so the sample size is the effective one of Korn and
    Graubard (1998). It lies between the number of runs and the number of episodes.
    """
    runs, episodes = won.shape
    p, n = float(won.mean()), float(runs)
    if episodes > 1 and runs > 1 and 0 < p < 1:
        variance = max(won.mean(axis=1).var(ddof=1) / runs, p * (1 - p) / won.size)
        n = max(p * (1 - p) / variance * (_Z / t_quantile(runs)) ** 2, n)
    centre = p + _Z**2 / (2 * n)
    spread = _Z * (p * (1 - p) / n + (_Z / (2 * n)) ** 2) ** 0.5
    low, high = ((centre + side * spread) / (1 + _Z**2 / n) for side in (-1, 1))
    return (low if p > 0 else 0.0), (high if p < 1 else 1.0)


def _sd(values: np.ndarray) -> float:
    return float(values.std(ddof=1)) if values.size > 1 else np.nan


def summarise(records: np.ndarray) -> list[Row]:
    """Return a row for each checkpoint of records[runs, checkpoints]."""
    rows = []
    for at in records.T:
        won, steps, intermediate, total = (
            np.ascontiguousarray(at["episodes"][name])
            for name in ("won", "steps", "intermediate", "return")
        )
        wins, (low, high) = np.count_nonzero(won), win_interval(won)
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
                **{f"{name}_mean": float(at[name].mean()) for name in others},
            }
        )
    return rows
