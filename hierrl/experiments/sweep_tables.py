"""The exact side of a sweep: its default ratios, and the optimal path at each point."""

import math
from collections.abc import Iterable, Mapping
from itertools import pairwise

from hierrl.errors import InputError
from hierrl.evaluation.optimum import Optimum
from hierrl.experiments.columns import Row
from hierrl.experiments.settings import Setting
from hierrl.progress import tracked
from hierrl.solvers.breakpoints import goal_regimes, round_between
from hierrl.theory.first_success import success_by_sweep

_USUAL_RATIOS = (1.0, 5.0, 50.0, 500.0)  # the paper's two are 5 and 500
_LEARNT = (
    "checkpoint",
    "runs",
    "win_rate",
    "win_low",
    "win_high",
    "steps_mean",
    "steps_sd",
    "layouts",
)


def _regimes(setting: Setting) -> list[tuple[float, int | None]]:
    """Return (ratio, the optimal path's steps from there upward), starting at ratio 0."""
    task = setting.task()
    if not (b_i := task.largest_intermediate):
        return []
    if not (optimum := Optimum(task, setting.limit)).resolved:
        return []
    return [(goal / b_i, steps) for goal, steps in goal_regimes(task, optimum.solution) or []]


def default_ratios(settings: Iterable[Setting]) -> list[float]:
    """Return the usual ratios, and one more for each optimal path that they miss."""
    paid = [setting for setting in settings if setting.task().largest_intermediate]
    if not paid:
        raise InputError(
            "reward: no setting has an intermediate reward, so there is no ratio to sweep. "
            "Add one, or sweep another key with --over."
        )
    ratios = list(_USUAL_RATIOS)
    for setting in paid:
        for low, high in pairwise([*(ratio for ratio, _ in _regimes(setting)), math.inf]):
            if not any(low < ratio < high for ratio in ratios):
                ratios.append(round_between(low, high))
    return sorted(ratios)


def sweep_tables(summaries: Mapping[Setting, list[Row]]) -> dict[str, list[Row]]:
    """Return a row per cell, with the learner at its last checkpoint, and the breakpoints."""
    points, breakpoints, seen = [], [], set()
    with tracked("Solving each point", len(summaries)) as advance:
        for cell, summary in summaries.items():
            task = cell.task()
            row = {"setting": cell.name, **cell.point, "goal": task.goal_reward}
            exact = dict.fromkeys(("optimal_steps", "optimal_win", "sweeps_to_success"), math.nan)
            if not cell.layouts and (optimum := Optimum(task, cell.limit)).resolved:
                first = success_by_sweep(task, optimum).first
                found = optimum.steps, optimum.win_probability, first
                exact |= {k: v for k, v in zip(exact, found, strict=True) if v is not None}
            points.append(row | exact | {k: summary[-1][k] for k in _LEARNT if k in summary[-1]})

            others = {"setting": cell.name} | {k: v for k, v in cell.point.items() if k != "ratio"}
            if "ratio" in cell.point and not cell.layouts and repr(others) not in seen:
                seen.add(repr(others))
                breakpoints += [
                    others | {"ratio": ratio, "optimal_steps": math.nan if steps is None else steps}
                    for ratio, steps in _regimes(cell)
                ]
            advance(1)
    return {"sweep": points, "breakpoints": breakpoints}
