"""The audit of one setting, from start to finish."""

from dataclasses import replace

from hierrl.audit.farming import farming
from hierrl.audit.judge import Judge, repeatable_events
from hierrl.audit.path import paths
from hierrl.audit.repairs import repairs
from hierrl.audit.report import Report, Theory
from hierrl.audit.speed import Course, Race, Trainer
from hierrl.evaluation.optimum import Optimum
from hierrl.experiments.settings import Setting
from hierrl.mdp.graph import shortest_win
from hierrl.rewards.block import as_written
from hierrl.rewards.task import Task
from hierrl.solvers.breakpoints import goal_regimes
from hierrl.theory.first_success import SuccessBySweep, success_by_sweep
from hierrl.theory.structure import Structure
from hierrl.theory.theorems import HOLDS, NOT_APPLICABLE, Finding, Theorems

_USUAL_GAMMA = 0.99  # what most libraries train with


def _theory(setting: Setting, optimum: Optimum, structure: Structure) -> Theory:
    task, sweeps = optimum.task, SuccessBySweep([], 0)
    alone = sweeps
    if optimum.resolved:
        alone = sweeps = success_by_sweep(task, optimum)
        paid = {key for key, amount in task.amounts.items() if amount}
        if paid != {"goal"} or task.goal_reward < 0 or setting.shaping:
            alone = success_by_sweep(Task(setting.baseline.world.mdp, {"goal": 1.0}, task.gamma))
    theorems = Theorems(task, structure, sweeps, setting.world.describe)
    blurred = Finding(NOT_APPLICABLE, "a float cannot resolve the values")
    findings = {name: check() for name, check in theorems.assumptions().items()} | {
        name: check() if optimum.resolved else blurred for name, check in theorems.results().items()
    }
    return Theory(
        structure=structure.kind,
        min_gap=structure.min_gap,
        sweeps_to_success=sweeps.first,
        sweeps_to_lasting_success=sweeps.lasting,
        sweeps_with_goal_alone=alone.first,
        sweeps_bound=structure.bound,
        bound_guaranteed=any(findings[f"Proposition 4.{n}"].status == HOLDS for n in (1, 2)),
        statements=findings,
    )


def _left_out(setting: Setting) -> list[str]:
    labels = setting.world.mdp.labels
    coded = [event for event in labels.coded if event in setting.world.default_reward]
    return [event for event in coded if event not in setting.reward and labels.count(event).any()]


def _at_the_usual_gamma(setting: Setting) -> list[str]:
    """A loop pays more at a higher gamma, so the default one alone could pass it as safe."""
    if setting.given_gamma:
        return []
    judge = Judge(patient := replace(setting, given_gamma=_USUAL_GAMMA))
    if not (events := repeatable_events(patient.task())):
        return []
    optimum = judge.optimum(patient.task())
    farmed = " and ".join(f"`{key}`" for key in events if judge.farms(optimum, key))
    advice = "Give the one that you train with, as in --set gamma=0.99."
    return [f"At gamma {_USUAL_GAMMA}, {farmed} would be farmed. {advice}"] if farmed else []


def audit_setting(setting: Setting, learner: Trainer | None = None, mends: bool = True) -> Report:
    """Without a `learner`, the answers are the exact ones alone."""
    world, task, judge = setting.world, setting.task(), Judge(setting)
    mdp, optimum, structure = task.mdp, judge.optimum(task), Structure(task)
    has_win = bool(mdp.labels.wins.any())
    resolved = judge.can_tell(optimum) and (judge.standard is not None or not has_win)
    found = paths(
        judge, optimum, goal_regimes(task, optimum.solution) if resolved else None, resolved
    )
    entries, harmless = farming(judge, optimum, world)
    farmed, left_out = any(entry.farmed for entry in entries), _left_out(setting)
    warnings = [] if farmed else _at_the_usual_gamma(setting)
    if left_out:
        names = " and ".join(f"`{event}`" for event in left_out)
        warnings.append(
            f"The reward block leaves out {names}, which the code pays, so these answers are not "
            f"about the code as it is. To include it, add `{left_out[0]}: 1`."
        )
    best = found.best_win_probability
    race = (
        Race(Course(learner, setting.target_win_rate * best), setting) if learner and best else None
    )
    mended = (
        repairs(judge, race, setting, entries) if mends and (farmed or found.detour) else ([], [])
    )
    b_i = task.largest_intermediate
    return Report(
        states=mdp.n_states,
        dead_ends=int((~structure.alive).sum()) if has_win else None,
        shortest_path=shortest_win(mdp),
        deterministic=mdp.predictable,
        slip=getattr(setting.environment, "slip_chance", 0.0),
        gamma=task.gamma,
        max_steps=setting.limit,
        goal_reward=task.goal_reward,
        ratio=task.goal_reward / b_i if b_i else None,
        baseline_reward=as_written(judge.baseline.reward),
        has_win=has_win,
        win_rule=world.win_rule and str(world.win_rule),
        layout=setting.layout,
        resolved=resolved,
        paths=found,
        farming=entries,
        harmless_loops=harmless,
        left_out=left_out,
        learning=race.run_with_reserve(setting) if race else None,
        repairs=mended[0],
        rejected_repairs=mended[1],
        theory=_theory(setting, optimum, structure),
        warnings=warnings,
        notes=world.all_notes,
    )
