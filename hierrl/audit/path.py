"""The optimal policy's path, beside the baseline's and the best that there is."""

from dataclasses import replace

from hierrl.audit.judge import Judge
from hierrl.audit.report import Breakpoint, Paths, Play, finite
from hierrl.evaluation.detour import CHANCE_MARGIN, margin_of
from hierrl.evaluation.optimum import Optimum
from hierrl.mdp.graph import UNREACHABLE, goal_distance
from hierrl.rewards.task import Task
from hierrl.solvers.bellman import MAX_SWEEPS, ValueIteration
from hierrl.solvers.breakpoints import Regimes

_PATIENT_GAMMA = 0.9999


def _play(optimum: Optimum) -> Play:
    wins, value = optimum.win_probability, finite(optimum.solution.start_value)
    to_win = optimum.steps if optimum.task.mdp.predictable and wins > 1 - 1e-9 else None
    return Play(value, wins, optimum.steps, to_win or finite(optimum.expected.steps_to_win))


def best_win_probability(judge: Judge) -> float:
    """Return the most that any policy reaches in time, even one that reads a clock."""
    mdp = judge.baseline.world.mdp
    if mdp.deterministic:
        in_reach = goal_distance(mdp)[mdp.tables.start] <= judge.limit
        return round(float(in_reach @ mdp.start_probability), 12)
    if judge.baseline_optimum.win_probability > 1 - 1e-9:
        return 1.0
    sweeps = ValueIteration(mdp, Task(mdp, {"goal": 1.0}, 1.0).label_reward, 1.0)
    return round(sweeps.advance(min(judge.limit, MAX_SWEEPS)).start_value, 12)


def _prefers_to_lose(judge: Judge, optimum: Optimum, best: float) -> bool:
    mdp, losses = optimum.task.mdp, optimum.loss_probability
    if mdp.deterministic:
        hopeless = (goal_distance(mdp)[mdp.tables.start] == UNREACHABLE) @ mdp.start_probability
        return losses > hopeless + 1e-9
    theirs = judge.baseline_optimum.loss_probability
    return losses > max(0.5, min(theirs, 1 - best) + CHANCE_MARGIN) and bool(judge.detour(optimum))


def _gamma_costs_wins(judge: Judge, optimum: Optimum, best: float) -> bool:
    wins, task = optimum.win_probability + margin_of(optimum.task.mdp), optimum.task
    if best <= wins or task.gamma >= _PATIENT_GAMMA:
        return False
    patient = judge.optimum(replace(task, gamma=_PATIENT_GAMMA))
    return patient.win_probability > wins


def paths(judge: Judge, optimum: Optimum, regimes: Regimes | None, resolved: bool) -> Paths:
    task, best = optimum.task, best_win_probability(judge)
    if not resolved:
        return Paths(optimal=Play(finite(optimum.solution.start_value)), best_win_probability=best)
    found = Paths(optimal=_play(optimum), best_win_probability=best)
    if (detour := judge.detour(optimum)) is None:
        return found
    sparse = judge.baseline_optimum
    if not (task.mdp.predictable or list(sparse.task.amounts) == ["goal"]):
        sparse = judge.optimum(task.goal_alone())
    loops = optimum.endless_links(task.mdp.tables.label >= 0).size > 0
    found = replace(
        found,
        baseline=_play(judge.baseline_optimum),
        goal_alone=None if task.mdp.predictable else _play(sparse),
        gamma_costs_wins=not detour and _gamma_costs_wins(judge, optimum, best),
        detour=detour,
        prefers_to_lose=bool(_prefers_to_lose(judge, optimum, best)),
        tie=task.mdp.predictable and optimum.can_win and loops,
    )
    if regimes is None:
        return found
    b_i = task.largest_intermediate
    return replace(
        found,
        breakpoints=[Breakpoint(b / b_i if b_i else None, b, steps) for b, steps in regimes[1:]],
        steps_below_breakpoints=regimes[0][1],
        least_goal_for_shortest_path=regimes[-1][0],
    )
