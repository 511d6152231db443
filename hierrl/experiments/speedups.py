"""How much sooner than the first setting did each setting reach the target win rate?

A budget is the first checkpoint whose mean win rate meets the target. One that was never reached
is infinite, which makes the speed-up a bound and not a number.
"""

from collections.abc import Mapping
from zlib import crc32

import numpy as np

from hierrl.experiments.columns import Row
from hierrl.experiments.plan import Cell

RESAMPLES = 1000


def _baseline_of(cells: list[Cell]) -> dict[Cell, Cell]:
    """Pair each cell with the first setting's at the same point, or at its only ratio."""

    def point(cell: Cell, **changes: float) -> str:
        return repr({**cell.point, **changes})

    firsts = {point(c): c for c in cells if c.setting.name == cells[0].setting.name}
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
        never, always = np.random.default_rng(crc32(own.tobytes())).gamma(
            0.5, size=(2, RESAMPLES, 1)
        )
        means.append((total + most * always) / (weight + never + always))
    return means


def _budgets(cell: Cell, checkpoints: np.ndarray, wins: np.ndarray) -> np.ndarray:
    """Return a budget for each row of mean wins per run."""
    setting = cell.setting
    reached = wins / setting.evaluation.episodes >= setting.target_win_rate - 1e-12
    return np.where(reached.any(axis=1), checkpoints[reached.argmax(axis=1)], np.inf)


def _interval(before: np.ndarray, after: np.ndarray, lasts: tuple[float, float]) -> list[float]:
    """Return the 95% range of before / after. An unreached budget may be any past the last."""
    with np.errstate(divide="ignore", invalid="ignore"):
        least = np.nan_to_num(np.minimum(before, lasts[0]) / after, nan=1.0, posinf=np.inf)
        most = np.nan_to_num(before / np.minimum(after, lasts[1]), nan=1.0, posinf=np.inf)
    tail = len(before) // 40
    return [float(np.sort(least)[tail]), float(np.sort(most)[-1 - tail])]


def speedups(records: Mapping[Cell, np.ndarray]) -> list[Row]:
    cells = [cell for cell in records if cell.setting.checkpoints]  # others have no budget
    if len({cell.setting.name for cell in cells}) < 2:
        return []
    wins = {c: records[c]["episodes"]["won"].sum(axis=2, dtype=np.int32) for c in cells}
    checkpoints = {c: records[c]["checkpoint"][0] for c in cells}
    budget = {c: _budgets(c, checkpoints[c], wins[c].mean(axis=0)[None]) for c in cells}
    resampled = {}
    for runs in {cell.setting.runs for cell in cells}:
        alike = [cell for cell in cells if cell.setting.runs == runs]
        episodes = [c.setting.evaluation.episodes for c in alike]
        for c, means in zip(
            alike, _resampled_wins([wins[c] for c in alike], episodes), strict=True
        ):
            resampled[c] = _budgets(c, checkpoints[c], means)

    rows, baselines = [], _baseline_of(cells)
    for cell in cells:
        setting, baseline = cell.setting, baselines.get(cell, cell)
        row: Row = {
            "setting": setting.name,
            **cell.point,
            "target_win_rate": setting.target_win_rate,
            "unit": setting.algorithm.unit,
            "budget": budget[cell][0] if np.isfinite(budget[cell][0]) else np.nan,
            "last_checkpoint": int(checkpoints[cell][-1]),
            "baseline": None,
            **dict.fromkeys(("speedup", "speedup_at_least", "speedup_at_most"), np.nan),
            **dict.fromkeys(("speedup_low", "speedup_high"), np.nan),
        }
        if baseline is not cell and baseline.setting.algorithm.unit == setting.algorithm.unit:
            lasts = checkpoints[baseline][-1], checkpoints[cell][-1]
            least, most = _interval(budget[baseline], budget[cell], lasts)
            low, high = _interval(resampled[baseline], resampled[cell], lasts)
            row |= {
                "baseline": baseline.setting.name,
                "speedup": least if least == most else np.nan,
                "speedup_at_least": least,
                "speedup_at_most": most,
                "speedup_low": low,
                "speedup_high": high,
            }
        rows.append(row)
    return rows
