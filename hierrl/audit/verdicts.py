"""The audit's three answers, in plain language."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from hierrl.audit.report import Farming, LayoutsReport, Learning, Play, Report, Reports
from hierrl.evaluation.detour import CHANCE_MARGIN
from hierrl.mdp.graph import spell
from hierrl.rewards.block import OWN_REWARDS

_BLURRED = (
    "Cannot tell. The goal is so far away that a step's delay changes the values by less than a "
    "float resolves. Raise gamma, or drop any step penalty."
)
_NO_WIN = "Does not apply: no ending counts as a win. If one should, see `environment.won`."
_ANSWERS = {"faster": "Yes", "slower": "No, slower", "same": "No change", "unclear": "Unclear"}


def baseline_name(report: Report) -> str:
    names = {"goal": "the goal alone", "native": "`native` alone"}
    return names.get(" ".join(report.baseline_reward), "the baseline")


def factor(learning: Learning) -> str | None:
    """Say how much faster or slower, with the 95% interval."""
    ratio, low, high = learning.speedup, learning.speedup_low, learning.speedup_high
    if learning.verdict == "slower":  # then it reads better upside down
        ratio, low, high = (1 / x if x else None for x in (ratio, high, low))
    if ratio and low and high:
        return f"{ratio:.3g}x ({low:.2g} to {high:.2g})" if low < high else None
    return f"at least {low:.3g}x" if low and low > 1 else None


def _budget(budget: int | None, episodes: int) -> str:
    return f"over {episodes:,}" if budget is None else f"{budget:,}"


def _faster(r: Report) -> str:
    if not r.paths.best_win_probability:
        return "Does not apply: no policy wins within the time limit." if r.has_win else _NO_WIN
    if (found := r.learning) is None:
        return "Not measured, since learning was skipped."
    if not found.episodes:
        return "Unclear. Episodes are too long to train on here. Use `hierrl run`."
    by, ours = factor(found), _budget(found.budget, found.episodes)
    needs = f"{found.learner} needs {ours} episode{'s' * (ours != '1')} to win {found.target:.0%}"
    if found.verdict == "same" and not by and found.budget == found.baseline_budget:
        return f"No change from {baseline_name(r)}: {needs}."
    theirs = _budget(found.baseline_budget, found.baseline_episodes)
    more = " To train for longer, use `hierrl run`." if found.verdict == "unclear" else ""
    answer = _ANSWERS[found.verdict] + (f", {by}" if by else "")
    return f"{answer}: {needs}, and {theirs} with {baseline_name(r)}.{more}"


def _wins(play: Play) -> str:
    if not play.win_probability:
        return "never wins"
    return f"wins {play.win_probability:.1%} of episodes, in {play.steps_to_win:,.2f} steps"


def _path_with_chance(r: Report, ours: Play, theirs: Play) -> str:
    wins, best = ours.win_probability or 0, r.paths.best_win_probability
    answer = "No." if r.paths.detour else "Yes."
    if r.paths.detour and wins > (theirs.win_probability or 0) + CHANCE_MARGIN:
        answer = "No: longer, though safer."
    elif not r.paths.detour and wins < min(best - CHANCE_MARGIN, 0.5 + 1e-9):
        answer = "Unchanged, but it often fails."
    subject = "The optimal policy" + " prefers to lose. It" * bool(r.paths.prefers_to_lose)
    same = _wins(ours) == _wins(theirs)
    versus = (
        f", as with {baseline_name(r)}" if same else f"; with {baseline_name(r)} it {_wins(theirs)}"
    )
    text = f"{answer} {subject} {_wins(ours)}{versus}."
    if best > wins + CHANCE_MARGIN and not r.paths.detour:
        why = f", but gamma {r.gamma:g} makes a quick gamble worth more" * r.paths.gamma_costs_wins
        text += f" Winning {best:.1%} is possible{why}."
    return text


def _path_without_chance(r: Report, ours: Play, theirs: Play) -> str:
    steps, shortest, paths = ours.steps, r.shortest_path, r.paths
    if not paths.detour and steps == shortest:
        return f"Yes. The optimal policy takes the shortest path, {steps:,} steps."
    if steps is not None:
        does = f"takes {steps:,} steps"
        if steps > r.max_steps:
            does += f", past the time limit of {r.max_steps:,}, so it never wins"
    elif paths.tie:
        does = "may never finish, since looping and finishing are an exact tie"
    else:
        does = "prefers to lose" if paths.prefers_to_lose else "never finishes"
    answer = "No" if paths.detour else "Yes"
    text = f"{answer}. The optimal policy {does}; the shortest path has {shortest:,}"
    text += "." if steps else " steps."
    if theirs.steps != shortest:
        text += f" With {baseline_name(r)} it " + (
            f"takes {theirs.steps:,}." if theirs.steps else "may never win."
        )
    if paths.detour and paths.least_goal_for_shortest_path and (shortest or 0) <= r.max_steps:
        text += f" A goal reward above {paths.least_goal_for_shortest_path:.6g} restores it."
    return text


def _same_path(r: Report) -> str:
    if not r.has_win or not r.resolved or r.paths.baseline is None:
        return _BLURRED if r.has_win else _NO_WIN
    describe = _path_without_chance if r.deterministic else _path_with_chance
    return describe(r, r.paths.optimal, r.paths.baseline)


def _loop(entry: Farming) -> str:
    text = f"`{entry.event}` repeats ({spell(entry.loop)})"
    if entry.farmed is None:
        return text + "."
    if entry.threshold is None:
        return text + ", though only together with the other rewards."
    if entry.threshold == 0 and entry.until is None:
        return text + ", and is farmed at any amount."
    unit = "" if entry.kind == "event" else "a factor of "
    span = f"above {unit}{entry.threshold:.6g}"
    if entry.until is not None:
        span = f"from {unit}{entry.threshold:.6g} to {entry.until:.6g}"
    if entry.kind in OWN_REWARDS:
        return f"{text}: its bonuses in mid-episode are farmed {span}."
    pays = "" if unit and entry.amount == 1 else f", and it pays {entry.amount:g}"
    return f"{text}: by itself it is farmed {span}{pays}."


def _farmable(r: Report) -> str:
    without = f" without {' and '.join(f'`{e}`' for e in r.left_out)}" if r.left_out else ""
    if r.farmed:
        answer = "Yes, and the optimal policy does it."
    elif any(entry.farmed is None for entry in r.farming):
        answer = "Perhaps: a float cannot tell whether it pays to."
    elif r.farming:
        answer = f"Yes, but not at these amounts{without}."
    elif r.harmless_loops:
        names = " and ".join(f"`{event}`" for event in r.harmless_loops)
        answer = f"No{without}. {names} can pay again, but no amount makes a loop worth it."
    else:
        answer = f"No{without}. No paid event lies on a cycle."
    parts = [answer, *map(_loop, r.farming)]
    if r.learning and r.learning.farming_share >= 0.05:
        share, episodes = r.learning.farming_share, r.learning.episodes
        parts.append(f"After {episodes:,} episodes, the learner farms in {share:.0%} of its tests.")
    return " ".join(parts)


def _on(seeds: list[int], report: LayoutsReport) -> str:
    share = f"{len(seeds):,} of {report.across.count:,} layouts"
    if len(seeds) == report.across.count:
        return share
    return f"{share} ({', '.join(map(str, seeds[:6]))}{', ...' * (len(seeds) > 6)})"


def _across(r: LayoutsReport) -> dict[str, str]:
    across, first = r.across, next(iter(r.layouts.values()))
    faster = _faster(replace(first, learning=across.learning))
    if across.learning:
        faster += f" Its runs are spread over {across.raced_layouts:,} layouts."

    def example(seeds: list[int], verdict: Callable[[Report], str]) -> str:
        seed = across.worst if across.worst in seeds else seeds[0]
        return f" Layout {seed}: {verdict(r.layouts[seed or 0])}"

    same_path = f"Yes, on all {across.count:,} layouts." if first.has_win else _NO_WIN
    if across.detour:
        losing = len(across.prefers_to_lose)
        loses = f" It prefers to lose on {losing:,}." if losing else ""
        same_path = f"No, on {_on(across.detour, r)}.{loses}{example(across.detour, _same_path)}"
    elif open_ones := [seed for seed, one in r.layouts.items() if one.paths.detour is None]:
        same_path = f"Unsettled on {_on(open_ones, r)}.{example(open_ones, _same_path)}"
    farmable = f"On none of {across.count:,} layouts."
    if first.left_out:
        farmable += example(list(r.layouts), _farmable)
    if across.farmed:
        farmable = f"Farmed on {_on(across.farmed, r)}.{example(across.farmed, _farmable)}"
    elif could := [seed for seed, one in r.layouts.items() if one.farming]:
        farmable = f"It could be, on {_on(could, r)}.{example(could, _farmable)}"
    return {"faster": faster, "same_path": same_path, "farmable": farmable}


def verdicts(report: Report | LayoutsReport) -> dict[str, str]:
    if isinstance(report, LayoutsReport):
        return _across(report)
    return {
        "faster": _faster(report),
        "same_path": _same_path(report),
        "farmable": _farmable(report),
    }


def _as_data(report: Report | LayoutsReport) -> dict[str, Any]:
    if isinstance(report, Report):
        return {"verdicts": verdicts(report), **report.as_data()}
    layouts = {str(seed): _as_data(one) for seed, one in report.layouts.items()}
    return {"layouts": layouts, "across": {"verdicts": verdicts(report), **asdict(report.across)}}


def as_json(reports: Reports) -> dict[str, Any]:
    return {"settings": {name: _as_data(report) for name, report in reports.items()}}
