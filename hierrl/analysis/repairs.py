"""The smallest changes to a reward that end its farming and its detour, each checked again."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from hierrl.analysis.breakpoints import goal_regimes, round_between
from hierrl.analysis.optimum import Optimum
from hierrl.config.yaml_reader import dump_yaml
from hierrl.errors import InputError
from hierrl.problem import Problem
from hierrl.rewards.block import Payment
from hierrl.rewards.task import Shaping

Regimes = list[tuple[float, int | None]] | None

_RAISE = "raise the goal reward"


def _paying(problem: Problem, amounts: dict[str, float], once: bool | None = None) -> Problem:
    reward = dict(problem.reward)
    for event, amount in amounts.items():
        was_once = event in reward and reward[event].once
        reward[event] = Payment(amount=amount, once=was_once if once is None else once)
    return replace(problem, reward=reward)


def _optimum(problem: Problem) -> Optimum:
    return Optimum(problem.task(), problem.limit)


def _higher_goals(problem: Problem, regimes: Regimes) -> Iterator[Problem]:
    """Yield the problem with the least round goal reward that may mend it, if there is one."""
    task = problem.task()
    if regimes and (least := regimes[-1][0]):
        yield _paying(problem, {"goal": round_between(least, least * 1.25)})
    elif not task.mdp.predictable:
        goals = ((abs(task.goal_reward) or 1) * factor for factor in (3, 10, 100, 1000))
        tries = (_paying(problem, {"goal": min(goal, 1e300)}) for goal in goals)
        yield from islice((raised for raised in tries if _optimum(raised).sound), 1)


def _candidates(
    problem: Problem, farming: list[dict[str, Any]], regimes: Regimes
) -> Iterator[tuple[str, Problem]]:
    task, amounts = problem.task(), problem.amounts
    if farming:
        events = [entry["event"] for entry in farming]
        names = " and ".join(events)
        yield f"pay {names} once", _paying(problem, {e: amounts[e] for e in events}, once=True)
        limits = {f["event"]: (f["threshold"] or math.inf) / len(farming) for f in farming}
        lower = {e: round_between(0.8 * x, x) for e, x in limits.items() if x <= amounts[e]}
        if lower:
            yield f"pay less for {' and '.join(lower)}", _paying(problem, lower)
    for raised in _higher_goals(problem, regimes):
        yield _RAISE, raised
    if penalties := [event for event in ("step", "survive") if amounts.get(event, 0) < 0]:
        yield "drop the step penalty", _paying(problem, dict.fromkeys(penalties, 0.0))
    if subgoals := [event for event in task.intermediate_events if event != "native"]:
        potential = "distance" if task.mdp.subgoals is None else "subgoals"
        shaping = Shaping(potential=potential, scale=task.largest_intermediate)
        unpaid = _paying(problem, dict.fromkeys(subgoals, 0.0), once=False)
        yield "shape with a potential instead", replace(unpaid, shaping=shaping)


def _written(change: str, problem: Problem, optimum: Optimum) -> dict[str, Any]:
    config: dict[str, Any] = {"reward": {e: pay.model_dump() for e, pay in problem.reward.items()}}
    if problem.shaping is not None:
        config["shaping"] = problem.shaping.as_config()
    return {
        "change": change,
        "config": config,
        "yaml": dump_yaml(config),
        "steps": optimum.steps,
        "win_probability": optimum.expected.win_probability,
    }


def repairs(
    problem: Problem, farming: list[dict[str, Any]], regimes: Regimes
) -> list[dict[str, Any]]:
    """Return the repairs that pass a second audit. Two changes at once are a last resort."""
    found, not_enough = [], []
    for change, candidate in _candidates(problem, farming, regimes):
        try:
            optimum = _optimum(candidate)
        except InputError:  # `once` would make the world too large
            continue
        if optimum.sound:
            found.append(_written(change, candidate, optimum))
        elif change != _RAISE:
            not_enough.append((change, candidate))
    for change, candidate in not_enough if len(found) < 2 else []:
        for raised in _higher_goals(candidate, goal_regimes(candidate.task())):
            if (optimum := _optimum(raised)).sound:
                found.append(_written(f"{change}, and {_RAISE}", raised, optimum))
    return found
