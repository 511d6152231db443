"""The audit of a setting on each of its layouts, and the repairs that hold on all of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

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
from hierrl.experiments.lazy_worlds import BareWorld, Worlds
from hierrl.experiments.settings import Setting

_KEPT_EDGES = 3 * 10**7  # over all layouts; about 8 bytes each
Played = tuple[float | None, float]


def _audit(part: Setting, most_edges: float) -> tuple[Report, BareWorld | None]:
    """Return the world too, if it has few enough edges."""
    setting = replace(part).compiled()  # a copy, so that the caller's keeps no world
    with setting.blamed():
        report, world = audit_setting(setting, mends=False), setting.compile_world()
    return report, BareWorld(world) if world.mdp.tables.label.size <= most_edges else None


def _audit_each(
    setting: Setting, pool: Pool, advance: Callable[[int], Any]
) -> tuple[dict[int, Report], Worlds]:
    """Keep the worlds that ran the user's code, so that repairs and races need not run it again."""
    seeds, reports, worlds = setting.layouts, {}, dict[int, BareWorld]()
    worth_keeping = setting.environment.names_code() and not setting.looks_at_states
    audit = partial(_audit, most_edges=_KEPT_EDGES / len(seeds) * worth_keeping)
    found = pool.each(audit, map(setting.on_layout, seeds))
    for seed, (report, world) in zip(seeds, found, strict=True):
        reports[seed] = report
        worlds |= {seed: world} if world else {}
        advance(1)
    return reports, worlds


def _try(parts: list[Setting]) -> list[Played | None]:
    """Work on copies, so that the caller's keep nothing that is worked out here."""
    source = parts[0].compile_world
    source = BareWorld(source()) if isinstance(source, BareWorld) else source
    first, *tried = (replace(part, compile_world=source) for part in parts)
    judge = Judge(first)
    return [sound_play(judge, candidate) for candidate in tried]


def sound_on_all(
    pool: Pool, setting: Setting, tried: Sequence[Setting], worlds: Worlds
) -> list[Played | None]:
    """Return the mean steps and win probability of each that passes the audit on every layout."""
    if not setting.layouts:
        return _try([setting, *tried])
    jobs = (
        [one.on_layout(seed, worlds.get(seed)) for one in (setting, *tried)]
        for seed in setting.layouts
    )
    by_candidate: Any = zip(*pool.each(_try, jobs), strict=True)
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
    pool: Pool,
    race: Race | None,
    setting: Setting,
    reports: dict[int, Report],
    worlds: Worlds,
    worst: int,
) -> Shortlist:
    there, shortlist = setting.on_layout(worst, worlds.get(worst)), Shortlist(setting, race)
    least = [report.paths.least_goal_for_shortest_path for report in reports.values()]
    known = None if None in least else max(goal or 0 for goal in least)
    tried: list[Candidate] = [
        *candidates(there, _lowest_thresholds(list(reports.values()))),
        *((RAISE, raised) for raised in higher_goals(there, known)),
        *baseline_alone(there),
    ]
    judge = Judge(there)  # most of those that fail anywhere fail there, so try it first
    tried = [(change, setting.paying_as(one)) for change, one in tried if sound_play(judge, one)]
    offered, proved = set(), sound_on_all(pool, setting, [one for _, one in tried], worlds)
    for (change, one), played in zip(tried, proved, strict=True):
        needless = change in offered or (change == LAST_RESORT and shortlist.recommended)
        if played and not needless:
            offered.add(change)
            shortlist.add(change, one, (finite(played[0] or math.nan), played[1]))
    return shortlist


def audit_layouts(
    setting: Setting, pool: Pool, learner: Trainer | None, advance: Callable[[int], Any]
) -> LayoutsReport:
    seeds, (reports, worlds) = setting.layouts, _audit_each(setting, pool, advance)
    faulty = [seed for seed, report in reports.items() if report.farmed or report.paths.detour]
    worst = max(faulty, key=lambda seed: _badness(reports[seed]), default=None)
    raced = {seed: worlds.get(seed, lazy) for seed, lazy in kept_layouts(setting, seeds).items()}
    target = setting.target_win_rate * fmean(
        reports[seed].paths.best_win_probability for seed in raced
    )
    race = Race(Course(learner, target, layouts=raced), setting) if learner and target else None
    with setting.blamed():
        shortlist = (
            Shortlist(setting, race)
            if worst is None
            else _repairs(pool, race, setting, reports, worlds, worst)
        )
        learning = race.run_with_reserve(setting) if race else None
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
