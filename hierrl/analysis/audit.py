"""The audit of one setting, as the plain data that `hierrl audit --json` prints."""

from typing import Any

from hierrl.analysis.breakpoints import goal_regimes
from hierrl.analysis.farming import farmable_events
from hierrl.analysis.optimum import Optimum, shortest_steps
from hierrl.analysis.repairs import repairs
from hierrl.analysis.structure import Structure
from hierrl.analysis.sweeps import sweeps_to_success
from hierrl.analysis.theorems import HOLDS, NOT_APPLICABLE, Finding, Theorems
from hierrl.analysis.verdicts import verdicts
from hierrl.errors import InputError
from hierrl.mdp.graph import per_mdp
from hierrl.mdp.model import MDP
from hierrl.problem import Problem
from hierrl.rewards import Task


@per_mdp
def _sparse_sweeps(mdp: MDP) -> dict[float, int | None]:
    """By gamma: the sweeps to success with the goal reward alone, which settings share."""
    return {}


def _sweeps_with_goal_alone(problem: Problem) -> int | None:
    known, gamma = _sparse_sweeps(problem.base.mdp), problem.gamma
    if gamma not in known:
        known[gamma] = sweeps_to_success(Task(problem.base.mdp, {"goal": 1.0}, gamma), True).first
    return known[gamma]


def audit_problem(problem: Problem) -> dict[str, Any]:
    if problem.gamma == 1:
        raise InputError("gamma: at 1 no path is better for being shorter. Audit a gamma below 1.")
    world, task = problem.world, problem.task()
    structure, sweeps = Structure(task), sweeps_to_success(task)
    optimum = Optimum(task, problem.limit, sweeps.planner)
    resolved = optimum.resolved

    def unless_blurred(value: Any) -> Any:
        return value if resolved else None

    findings = Theorems(task, structure, sweeps, world.describe).findings()
    if not resolved:
        blurred = Finding(NOT_APPLICABLE, "a float cannot resolve the values")
        findings |= {name: blurred for name in findings if not name.startswith("Assumption")}
    farming = farmable_events(structure, optimum)
    for entry in farming:
        entry["at"] = world.describe(structure.mdp.source[entry.pop("loop_edges")[0]])
    regimes = goal_regimes(task) if resolved else None
    b_i = task.largest_intermediate
    changes = regimes[1:] if regimes and b_i else []
    breakpoints = [{"ratio": goal / b_i, "goal": goal, "steps": steps} for goal, steps in changes]
    sparse = None if task.mdp.predictable else optimum.sparse.expected
    bound_proved = any(findings[f"Proposition {n}"].status == HOLDS for n in ("4.1", "4.2"))
    report = {
        "states": task.mdp.n_states,
        "dead_ends": int((~structure.alive).sum()),
        "deterministic": task.mdp.predictable,
        "slip": task.mdp.slip,
        "max_steps": problem.limit,
        "shortest_path": shortest_steps(task.mdp),
        "structure": structure.kind,
        "min_gap": structure.min_gap,
        "goal_reward": task.goal_reward,
        "ratio": task.goal_reward / b_i if b_i else None,
        "resolved": resolved,
        "sweeps_to_success": unless_blurred(sweeps.first),
        "sweeps_to_lasting_success": unless_blurred(sweeps.lasting),
        "sweeps_with_goal_alone": _sweeps_with_goal_alone(problem),
        "sweeps_bound": structure.bound,
        "bound_guaranteed": bound_proved,
        "optimal": {
            "value": optimum.value,
            "win_probability": unless_blurred(optimum.expected.win_probability),
            "steps": unless_blurred(optimum.steps),
        },
        "goal_alone": sparse and {"win_probability": sparse.win_probability, "steps": sparse.steps},
        "detour": unless_blurred(optimum.detour),
        "prefers_to_lose": unless_blurred(optimum.prefers_to_lose),
        "breakpoints": None if regimes is None else breakpoints,
        "steps_below_breakpoints": regimes and regimes[0][1],
        "least_goal_for_shortest_path": regimes and regimes[-1][0],
        "farming": farming,
        "statements": {name: finding._asdict() for name, finding in findings.items()},
        "repairs": repairs(problem, farming, regimes) if resolved and not optimum.sound else [],
        "notes": list(world.notes),
    }
    return {"verdicts": verdicts(report), **report}
