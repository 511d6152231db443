"""The audit of one setting, as the plain data that `hierrl audit --json` prints."""

from typing import Any

from hierrl.analysis.breakpoints import goal_regimes
from hierrl.analysis.farming import farmable_events
from hierrl.analysis.optimum import Optimum, shortest_steps
from hierrl.analysis.repairs import repairs
from hierrl.analysis.structure import Structure
from hierrl.analysis.sweeps import Sweeps, sweeps_to_success
from hierrl.analysis.theorems import HOLDS, NOT_APPLICABLE, Finding, Theorems
from hierrl.analysis.verdicts import verdicts
from hierrl.errors import InputError
from hierrl.problem import Problem
from hierrl.rewards.task import Task

# What stays null when a float cannot resolve the values.
_ANSWERS = (
    *("sweeps_to_success", "sweeps_to_lasting_success", "sweeps_with_goal_alone"),
    *("goal_alone", "detour", "prefers_to_lose"),
    *("breakpoints", "steps_below_breakpoints", "least_goal_for_shortest_path"),
)


def _speed(problem: Problem, sweeps: Sweeps) -> dict[str, Any]:
    paid = {event for event, amount in problem.amounts.items() if amount}
    alone = sweeps
    if paid != {"goal"} or problem.amounts["goal"] < 0 or problem.shaping is not None:
        sparse = Task(problem.base.mdp, {"goal": 1.0}, problem.gamma)
        alone = sweeps_to_success(sparse, first_only=True)
    return {
        "sweeps_to_success": sweeps.first,
        "sweeps_to_lasting_success": sweeps.lasting,
        "sweeps_with_goal_alone": alone.first,
    }


def _outcome(optimum: Optimum) -> dict[str, Any]:
    return {"win_probability": optimum.expected.win_probability, "steps": optimum.steps}


def _path(problem: Problem, optimum: Optimum, farming: list[dict[str, Any]]) -> dict[str, Any]:
    task = optimum.task
    regimes, b_i = goal_regimes(task), task.largest_intermediate
    found = {
        "optimal": {"value": optimum.value, **_outcome(optimum)},
        "goal_alone": None if task.mdp.predictable else _outcome(optimum.sparse),
        "detour": optimum.detour,
        "prefers_to_lose": optimum.prefers_to_lose,
        "repairs": [] if optimum.sound else repairs(problem, farming, regimes),
    }
    if regimes is None:
        return found
    changes = regimes[1:] if b_i else []
    return found | {
        "breakpoints": [{"ratio": b / b_i, "goal": b, "steps": steps} for b, steps in changes],
        "steps_below_breakpoints": regimes[0][1],
        "least_goal_for_shortest_path": regimes[-1][0],
    }


def audit_problem(problem: Problem) -> dict[str, Any]:
    if problem.gamma == 1:
        raise InputError("gamma: at 1 no path is better for being shorter. Audit a gamma below 1.")
    world, task = problem.world, problem.task()
    structure, sweeps = Structure(task), sweeps_to_success(task)
    optimum = Optimum(task, problem.limit, sweeps.planner)
    theorems = Theorems(task, structure, sweeps, world.describe)
    blurred = Finding(NOT_APPLICABLE, "a float cannot resolve the values")
    findings = {name: check() for name, check in theorems.assumptions().items()} | {
        name: check() if optimum.resolved else blurred for name, check in theorems.results().items()
    }
    farming, b_i = farmable_events(structure, optimum, world.describe), task.largest_intermediate
    report = {
        "states": task.mdp.n_states,
        "dead_ends": int((~structure.alive).sum()),
        "shortest_path": shortest_steps(task.mdp),
        "structure": structure.kind,
        "min_gap": structure.min_gap,
        "deterministic": task.mdp.predictable,
        "slip": task.mdp.slip,
        "max_steps": problem.limit,
        "goal_reward": task.goal_reward,
        "ratio": task.goal_reward / b_i if b_i else None,
        "resolved": optimum.resolved,
        "sweeps_bound": structure.bound,
        "bound_guaranteed": any(findings[f"Proposition 4.{n}"].status == HOLDS for n in (1, 2)),
        **dict.fromkeys(_ANSWERS),
        "optimal": {"value": optimum.value, "win_probability": None, "steps": None},
        "farming": farming,
        "statements": {name: finding._asdict() for name, finding in findings.items()},
        "repairs": [],
        "notes": list(world.notes),
    }
    if optimum.resolved:
        report |= _speed(problem, sweeps) | _path(problem, optimum, farming)
    return {"verdicts": verdicts(report), **report}
