"""Could the paper's runs and ours come from one distribution?

Both tests pool the runs and ask how often a random split differs as much as the real one. They
assume no normal distribution, so with few runs they lose power and not validity.
"""

import numpy as np
from scipy.special import chdtri
from scipy.stats import fisher_exact

LEVEL = 0.01
_SPLITS = 20_000


def p_of_counts(wins: int, runs: int, paper_wins: int, paper_runs: int) -> float:
    """Fisher's exact test, two-sided."""
    return float(fisher_exact([[wins, runs - wins], [paper_wins, paper_runs - paper_wins]]).pvalue)


def p_of_means(ours: np.ndarray, paper_mean: float, paper_sd: float, paper_runs: int) -> float:
    """A two-sided permutation test. The paper's runs are rebuilt from their mean and deviation."""
    spread = paper_sd * (1 - 1 / paper_runs) ** 0.5
    theirs = paper_mean + spread * np.resize([-1.0, 1.0], paper_runs)
    values, counts = np.unique(np.append(ours, theirs), return_counts=True)
    splits = np.random.default_rng(0).multivariate_hypergeometric(counts, paper_runs, _SPLITS)
    means = splits @ values / paper_runs
    tail = min((means <= paper_mean + 1e-9).sum(), (means >= paper_mean - 1e-9).sum())
    return min(2 * (int(tail) + 1) / (_SPLITS + 1), 1.0)


def widest_plausible_sd(ours: np.ndarray, paper_percent: float) -> float:
    """Stand in for a deviation that the paper does not give: a 99.5% upper bound from our runs,
    but no more than keeps the rebuilt runs between 0 and 100."""
    room = min(paper_percent, 100 - paper_percent)
    if ours.size < 2:
        return room
    return min(
        room, float(ours.std(ddof=1) * ((ours.size - 1) / chdtri(ours.size - 1, 0.995)) ** 0.5)
    )
