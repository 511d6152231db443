"""The audit's three answers, in plain language."""

from collections.abc import Mapping
from typing import Any

from hierrl.analysis.optimum import CHANCE_MARGIN
from hierrl.analysis.theorems import spell

Report = Mapping[str, Any]

_BLURRED = (
    "Cannot tell. The goal is so far away that a step's delay changes the values by less than a "
    "float resolves. Raise gamma, or drop any step penalty."
)


def _sweeps(n: int) -> str:
    return "1 sweep" if n == 1 else f"{n:,} sweeps"


def _faster(r: Report) -> str:
    first, lasting = r["sweeps_to_success"], r["sweeps_to_lasting_success"]
    alone, bound = r["sweeps_with_goal_alone"], r["sweeps_bound"]
    if first is None and alone is None:
        return (
            "Does not apply: no sweep's policy is certain to win here, with this reward or with "
            "the goal alone. Compare win rates with `hierrl run`."
        )
    without = (
        f"with the goal reward alone it takes {alone:,}"
        if alone
        else "with the goal reward alone it never is"
    )
    if first is None:
        return f"No. The policy is successful at no sweep; {without}."
    if lasting is None:
        answer, stays = "No.", ", but does not stay so"
    else:
        later = lasting > (alone or lasting)
        answer = "No, slower." if later else "No change." if lasting == alone else "Yes."
        stays = " and stays so" if lasting == first else f" and stays so from {lasting:,}"
    text = f"{answer} The policy is successful after {_sweeps(first)}{stays}; {without}."
    if bound:
        unproved = "" if r["bound_guaranteed"] else ", but no theorem guarantees it here"
        text += f" The paper's bound is {bound:,}{unproved}."
    return text + (" (Success is of the path without slips.)" if r["slip"] else "")


def _same_path(r: Report) -> str:
    steps, win = r["optimal"]["steps"], r["optimal"]["win_probability"]
    shortest, alone = r["shortest_path"], r["goal_alone"]
    answer = "No." if r["detour"] else "Yes."
    if r["prefers_to_lose"]:
        answer += " The optimal policy prefers to lose."
    if not r["deterministic"]:
        if not r["detour"] and steps > alone["steps"] * (1 + CHANCE_MARGIN):
            answer = "Longer, but safer."
        return (
            f"{answer} The optimal policy wins {win:.1%} of episodes, in {steps:,.2f} steps on "
            f"average; with the goal reward alone, {alone['win_probability']:.1%} in "
            f"{alone['steps']:,.2f}."
        )
    if not r["detour"]:
        text = f"Yes. The optimal policy takes the shortest path, {steps:,} steps."
    elif steps is not None:
        text = f"No. The optimal policy takes {steps:,} steps; the shortest path has {shortest:,}."
    else:
        fails = "is not certain to finish" if win else "never finishes"
        text = answer if r["prefers_to_lose"] else f"No. The optimal policy {fails}."
        text += f" The shortest path has {shortest:,} steps."
    if steps is not None and steps > r["max_steps"]:
        text += f" That is past the time limit of {r['max_steps']:,}, so it never wins."
    if r["detour"] and (least := r["least_goal_for_shortest_path"]) is not None:
        text += f" A goal reward above {least:.6g} restores it."
    elif r["detour"]:
        text += " The goal reward that would restore it is more than a float holds."
    return text


def _farmable(r: Report) -> str:
    if not r["farming"]:
        return "No. No paid event lies on a cycle."
    farmed = any(entry["farmed"] for entry in r["farming"])
    answer = "Yes, and the optimal policy does it." if farmed else "Yes, but not at these amounts."
    parts = [answer if r["resolved"] else "Yes, though a float cannot tell whether it pays to."]
    for entry in r["farming"]:
        text = f"`{entry['event']}` repeats ({spell(entry['loop'])})"
        if entry["threshold"] is not None:
            text += f": by itself, looping beats finishing above {entry['threshold']:.6g}"
            text += f", and it pays {entry['amount']:g}"
        elif r["resolved"]:
            text += ", but by itself at no amount forever"
        parts.append(text + ".")
    return " ".join(parts)


def verdicts(report: Report) -> dict[str, str]:
    resolved = report["resolved"]
    return {
        "faster": _faster(report) if resolved else _BLURRED,
        "same_path": _same_path(report) if resolved else _BLURRED,
        "farmable": _farmable(report),
    }
