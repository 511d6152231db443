"""How much sooner than the first setting did each setting reach the target win rate?

A budget is the first checkpoint whose mean win rate meets the target. One that was never reached
is infinite, which makes the speed-up a bound and not a number.
"""

from collections.abc import Mapping
from typing import NamedTuple
from zlib import crc32

import numpy as np

from hierrl.experiments.columns import Row
from hierrl.experiments.settings import Setting
from hierrl.experiments.statistics import by_unit

RESAMPLES = 1000


def _baseline_of(cells: list[Setting]) -> dict[Setting, Setting]:
    """Pair each cell with the first setting's at the same point, or at its only ratio."""

    def point(cell: Setting, **changes: float) -> str:
        return repr({**cell.point, **changes})

    firsts = {point(c): c for c in cells if c.name == cells[0].name}
    found = {c: firsts.get(point(c)) or firsts.get(point(c, ratio=np.nan)) for c in cells}
    return {cell: baseline for cell, baseline in found.items() if baseline is not None}


def _resampled_wins(wins: list[np.ndarray], episodes: list[int]) -> list[np.ndarray]:
    """Reweight the runs of wins[runs, checkpoints], alike in every cell, since runs pair.

    This is Rubin's Bayesian bootstrap. A few runs may all miss a way to fail, so each cell also
    gets half a run that never wins and half a run that always does: Jeffreys' prior.
    """
    together = np.ascontiguousarray(np.hstack(wins))
    # Runs with the same outcomes are interchangeable, so many runs cost little more than a few.
    rows = together.view(f"V{together.shape[1] * together.itemsize}").ravel()
    _, kinds, counts = np.unique(rows, return_index=True, return_counts=True)
    distinct = np.column_stack([together[kinds], np.ones(kinds.size)])
    rng, shape = np.random.default_rng(0), (RESAMPLES // 10, counts.size)
    sums = np.vstack([rng.gamma(counts, size=shape) @ distinct for _ in range(10)])
    *totals, weight = np.hsplit(sums, np.cumsum([w.shape[1] for w in wins]))
    means = []
    for own, total, most in zip(wins, totals, episodes, strict=True):
        # Seeded by the results, so that equal cells get equal priors and others do not.
        prior = np.random.default_rng(crc32(own.tobytes()))
        never, always = prior.gamma(0.5, size=(2, RESAMPLES, 1))
        means.append((total + most * always) / (weight + never + always))
    return means


class Budget(NamedTuple):
    episodes: float  # infinite if the target was never reached
    resampled: np.ndarray
    last_checkpoint: int


class Speedup(NamedTuple):
    at_least: float  # these two are equal, unless a budget is infinite
    at_most: float
    low: float  # the 95% interval
    high: float

    @property
    def value(self) -> float:
        return self.at_least if self.at_least == self.at_most else np.nan


def successes(records: np.ndarray, measure: str) -> np.ndarray:
    """Return bool[runs, checkpoints, tries]."""
    return records["episodes"]["won"] if measure == "won" else records[measure][..., None] == 1


def budgets(
    records: list[np.ndarray], targets: list[float], layouts: int = 0, measure: str = "won"
) -> list[Budget]:
    """Each of records[runs, checkpoints] must have the same runs. `measure` may be `best_path`."""
    counts = [successes(found, measure) for found in records]
    wins = [by_unit(count.sum(axis=2, dtype=np.int32), layouts) for count in counts]
    episodes, result = [count.shape[2] for count in counts], []
    for i, resampled in enumerate(_resampled_wins(wins, episodes)):
        checkpoints = records[i]["checkpoint"][0]
        means = np.vstack([counts[i].sum(axis=2).mean(axis=0), resampled])
        reached = means / episodes[i] >= targets[i] - 1e-12
        first = np.where(reached.any(axis=1), checkpoints[reached.argmax(axis=1)], np.inf)
        result.append(Budget(float(first[0]), first[1:], int(checkpoints[-1])))
    return result


def speedup(before: Budget, after: Budget) -> Speedup:
    """A budget that was never reached may be any past the last checkpoint."""
    old, new = (np.append(budget.episodes, budget.resampled) for budget in (before, after))
    with np.errstate(divide="ignore", invalid="ignore"):
        least = np.minimum(old, before.last_checkpoint) / new
        most = old / np.minimum(new, after.last_checkpoint)
    least, most = (np.nan_to_num(ratio, nan=1.0, posinf=np.inf) for ratio in (least, most))
    tail = RESAMPLES // 40
    found = least[0], most[0], np.sort(least[1:])[tail], np.sort(most[1:])[-1 - tail]
    return Speedup(*map(float, found))


def speedups(records: Mapping[Setting, np.ndarray]) -> list[Row]:
    cells = [cell for cell in records if cell.checkpoints]  # others have no budget
    if len({cell.name for cell in cells}) < 2:
        return []
    budget: dict[Setting, Budget] = {}
    for runs, layouts in {(cell.runs, cell.layouts) for cell in cells}:
        alike = [cell for cell in cells if (cell.runs, cell.layouts) == (runs, layouts)]
        found = budgets(
            [records[c] for c in alike], [c.target_win_rate for c in alike], len(layouts)
        )
        budget |= zip(alike, found, strict=True)

    rows, baselines = [], _baseline_of(cells)
    for cell in cells:
        baseline, own = baselines.get(cell, cell), budget[cell]
        compared = baseline is not cell and baseline.algorithm.unit == cell.algorithm.unit
        gain = speedup(budget[baseline], own) if compared else Speedup(*[np.nan] * 4)
        rows.append(
            {
                "setting": cell.name,
                **cell.point,
                "target_win_rate": cell.target_win_rate,
                "unit": cell.algorithm.unit,
                "budget": own.episodes if np.isfinite(own.episodes) else np.nan,
                "last_checkpoint": own.last_checkpoint,
                "baseline": baseline.name if compared else None,
                "speedup": gain.value,
                **{f"speedup_{name}": bound for name, bound in gain._asdict().items()},
            }
        )
    return rows
