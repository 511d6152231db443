"""The audit of a setting on each of its layouts, and the repairs that hold on all of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, TypeVar

from hierrl.audit.auditor import audit_setting
from hierrl.audit.judge import Judge
from hierrl.audit.repairs import (
    LAST_RESORT,
    RAISE,
    Candidate,
    Shortlist,
    baseline_alone,
    candidates,
    higher_goals,
    sound_play,
)
from hierrl.audit.report import Across, Farming, LayoutsReport, Report, finite
from hierrl.audit.speed import Course, Race, Trainer, kept_layouts
from hierrl.experiments.executors import Pool
from hierrl.experiments.settings import Setting

Result = TypeVar("Result")
Played = tuple[float | None, float]


def _on_each(
    pool: Pool, work: Callable[[Any], Result], jobs: Sequence[Any], advance: Callable[[int], Any]
) -> list[Result]:
    futures = [pool.executor.submit(work, job) for job in jobs]
    return [(future.result(), advance(1))[0] for future in futures]


def _audit(part: Setting) -> Report:
    setting = replace(part).compiled()  # a copy, so that the caller's keeps no world
    with setting.blamed():
        return audit_setting(setting, mends=False)


def _try(parts: list[Setting]) -> list[Played | None]:
    judge = Judge(replace(parts[0]))
    return [sound_play(judge, replace(candidate)) for candidate in parts[1:]]


def sound_on_all(pool: Pool, setting: Setting, tried: Sequence[Setting]) -> list[Played | None]:
    """Return the mean steps and win probability of each that passes the audit on every layout."""
    if not setting.layouts:
        return _try([setting, *tried])
    jobs = [[one.on_layout(seed) for one in (setting, *tried)] for seed in setting.layouts]
    by_candidate: Any = zip(*_on_each(pool, _try, jobs, lambda amount: None), strict=True)
    return [
        (fmean(steps or math.nan for steps, _ in found), fmean(wins for _, wins in found))
        if all(found)
        else None
        for found in by_candidate
    ]


def _badness(report: Report) -> tuple[float, ...]:
    ours, theirs = report.paths.optimal, report.paths.baseline
    stretch = (ours.steps_to_win or math.inf) / ((theirs and theirs.steps_to_win) or 1)
    return report.farmed, bool(report.paths.prefers_to_lose), -(ours.win_probability or 0), stretch


def _lowest_thresholds(reports: Sequence[Report]) -> list[Farming]:
    entries = [entry for report in reports for entry in report.farming]
    entries.sort(key=lambda entry: -abs(math.inf if entry.threshold is None else entry.threshold))
    return list({entry.event: entry for entry in entries}.values())


def _repairs(
    pool: Pool, race: Race | None, setting: Setting, reports: dict[int, Report], worst: int
) -> Shortlist:
    there, shortlist = setting.on_layout(worst), Shortlist(setting, race)
    least = [report.paths.least_goal_for_shortest_path for report in reports.values()]
    known = None if None in least else max(goal or 0 for goal in least)
    tried: list[Candidate] = [
        *candidates(there, _lowest_thresholds(list(reports.values()))),
        *((RAISE, raised) for raised in higher_goals(there, known)),
        *baseline_alone(there),
    ]
    judge = Judge(there)  # most of those that fail anywhere fail there, so try it first
    tried = [(change, setting.paying_as(one)) for change, one in tried if sound_play(judge, one)]
    offered = set()
    for (change, one), played in zip(
        tried, sound_on_all(pool, setting, [one for _, one in tried]), strict=True
    ):
        if (
            played
            and change not in offered
            and not (change == LAST_RESORT and shortlist.recommended)
        ):
            offered.add(change)
            shortlist.add(change, one, (finite(played[0] or math.nan), played[1]))
    return shortlist


def audit_layouts(
    setting: Setting, pool: Pool, learner: Trainer | None, advance: Callable[[int], Any]
) -> LayoutsReport:
    seeds = setting.layouts
    found = _on_each(pool, _audit, [setting.on_layout(seed) for seed in seeds], advance)
    reports = dict(zip(seeds, found, strict=True))
    faulty = [seed for seed, report in reports.items() if report.farmed or report.paths.detour]
    worst = max(faulty, key=lambda seed: _badness(reports[seed]), default=None)
    raced = kept_layouts(setting, seeds)
    target = setting.target_win_rate * fmean(
        reports[seed].paths.best_win_probability for seed in raced
    )
    race = Race(Course(learner, target, layouts=raced), setting) if learner and target else None
    with setting.blamed():
        shortlist = (
            Shortlist(setting, race)
            if worst is None
            else _repairs(pool, race, setting, reports, worst)
        )
        learning = race.run(setting) if race else None
    across = Across(
        count=len(seeds),
        farmed=[seed for seed in seeds if reports[seed].farmed],
        detour=[seed for seed in seeds if reports[seed].paths.detour],
        prefers_to_lose=[seed for seed in seeds if reports[seed].paths.prefers_to_lose],
        unsettled=[seed for seed in seeds if not reports[seed].resolved],
        worst=worst,
        learning=learning,
        raced_layouts=len(raced) if race else 0,
        repairs=shortlist.recommended,
        rejected_repairs=shortlist.rejected,
    )
    return LayoutsReport(setting.name, reports, across)
