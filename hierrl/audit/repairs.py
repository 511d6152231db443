"""Small changes to a reward that end its farming and its detour, each audited and tried again."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from hierrl.audit.judge import Judge
from hierrl.audit.report import Farming, Learning, Repair
from hierrl.audit.speed import Race
from hierrl.config.yaml_writer import dump_yaml
from hierrl.errors import InputError
from hierrl.experiments.settings import Setting
from hierrl.rewards.block import OWN_REWARDS, Payment, amounts_of, as_written
from hierrl.rewards.machine import LOSE, MachineBlock
from hierrl.rewards.potentials import Shaping
from hierrl.solvers.breakpoints import goal_regimes, round_between

RAISE, LAST_RESORT = "raise the goal reward", "pay the baseline alone"
_RAISES = (3, 10, 100, 1000, 10_000)  # times the largest reward
_TOLERATED_FARMING = 0.1  # of the trained learner's episodes

Candidate = tuple[str, Setting]


def _paying(setting: Setting, amounts: dict[str, float], once: bool | None = None) -> Setting:
    reward = dict(setting.reward)
    for event, amount in amounts.items():
        was_once = event in reward and reward[event].once
        reward[event] = Payment(amount=amount, once=was_once if once is None else once)
    return setting.with_reward(reward)


def _unpaid(setting: Setting, events: list[str]) -> Setting:
    return _paying(setting, dict.fromkeys(events, 0.0), once=False)


def candidates(setting: Setting, farming: list[Farming]) -> Iterator[Candidate]:
    """None of these takes away what the task's own reward pays for a win."""
    task, labels = setting.task(), setting.world.mdp.labels
    if loops := [entry for entry in farming if entry.kind != "native"]:
        names = " and ".join(entry.event for entry in loops)
        yield f"pay {names} once", _paying(setting, {e.event: e.amount for e in loops}, once=True)
        limits = {e.event: (abs(e.threshold or math.inf) / len(loops), e.amount) for e in loops}
        lower = {
            event: math.copysign(round_between(0.8 * limit, limit), amount)
            for event, (limit, amount) in limits.items()
            if limit <= abs(amount) and event not in OWN_REWARDS
        }
        if lower:
            yield f"pay less for {' and '.join(lower)}", _paying(setting, lower)
    if penalties := [event for event in ("step", "survive") if task.amounts.get(event, 0) < 0]:
        yield "drop the step penalty", _unpaid(setting, penalties)
    added = [key for key in task.amounts if key not in OWN_REWARDS]
    subgoals = [key for key in added if key in task.intermediate_events]
    losses = labels.ends & ~labels.wins
    if paid := [k for k in added if k not in subgoals and (task.pay_of(k)[losses] > 0).any()]:
        yield f"stop paying {' and '.join(paid)} for a loss", _unpaid(setting, paid)
    if (machine := setting.machine) and (task.pay_of("machine")[losses] > 0).any():
        edges = tuple(
            (*e[:3], min(e[3], 0.0) if e[1] == LOSE else e[3]) for e in machine.edges or ()
        )
        mended = MachineBlock.model_validate(machine.model_dump() | {"edges": edges})
        yield "stop the machine paying for a loss", replace(setting, machine=mended)
    if subgoals and labels.wins.any():
        unpaid = _unpaid(setting, subgoals)
        if task.mdp.subgoals is not None and task.mdp.subgoals.any():
            shaping = Shaping(potential="subgoals", scale=task.largest_intermediate)
            yield "shape with a potential instead", replace(unpaid, shaping=shaping)
        win = float(unpaid.task().label_reward[unpaid.world.mdp.labels.wins].max())
        shaping = Shaping(potential="distance", scale=win if win > 0 else 1.0)
        yield "shape by distance instead", replace(unpaid, shaping=shaping)


def higher_goals(setting: Setting, least: float | None) -> list[Setting]:
    """Return it with round goal rewards that may mend it, lowest first. `least` is known to."""
    task = setting.task()
    if least:
        return [_paying(setting, {"goal": round_between(least, least * 1.25)})]
    size = task.goal_reward if task.goal_reward > 0 else task.largest_reward or 1.0
    goals = (min(float(f"{size * factor:.2g}"), 1e300) for factor in _RAISES)
    return [_paying(setting, {"goal": goal}) for goal in goals if task.mdp.labels.wins.any()]


def baseline_alone(setting: Setting) -> list[Candidate]:
    """Return the last resort, unless it would erase the world's own reward."""
    baseline, plain = setting.baseline.reward, _unpaid(setting, list(setting.reward))
    if "native" in setting.reward and "native" not in baseline:
        return []
    return [(LAST_RESORT, plain.with_reward({**plain.reward, **baseline}, shaping=None))]


def changes_to(setting: Setting, candidate: Setting) -> dict[str, Any]:
    """Return the keys that turn the setting into the candidate."""
    config: dict[str, Any] = {"reward": as_written(candidate.reward)}
    if candidate.events != setting.events:
        config["events"] = candidate.as_config()["events"]
    if candidate.shaping is not None:
        config["shaping"] = candidate.shaping.as_config()
    if candidate.machine is not setting.machine and candidate.machine:
        config["machine"] = candidate.machine.model_dump(mode="json", exclude_defaults=True)
    # Once pasted, it must be judged against the same baseline as here.
    once_pasted = replace(candidate, given_baseline=setting.given_baseline).baseline
    if once_pasted.reward.keys() != setting.baseline.reward.keys():
        config["baseline"] = as_written(setting.baseline.reward)
    return config


def sound_play(judge: Judge, candidate: Setting) -> tuple[float | None, float] | None:
    """Return its optimal policy's steps and win probability, or None if it fails the audit."""
    with suppress(InputError):  # such as `once` making the world too large
        if judge.is_sound(optimum := judge.optimum(candidate.task())):
            return optimum.steps, optimum.win_probability
    return None


class Shortlist:
    """The repairs that have passed the exact audit, each tried on the learner."""

    def __init__(self, setting: Setting, race: Race | None) -> None:
        self._setting, self._race, self._found = setting, race, list[Repair]()

    def add(self, change: str, candidate: Setting, played: tuple[float | None, float]) -> None:
        config, old = changes_to(self._setting, candidate), amounts_of(self._setting.reward)
        new = {key: x for key, x in amounts_of(candidate.reward).items() if x and x != old.get(key)}
        learning = self._race.run(candidate, patience=2) if self._race else None
        self._found.append(
            Repair(change, config, dump_yaml(config), new, *played, learning, _objection(learning))
        )

    @property
    def recommended(self) -> list[Repair]:
        """The fastest first."""

        def budget(repair: Repair) -> float:
            return (repair.learning and repair.learning.budget) or math.inf

        return sorted((repair for repair in self._found if not repair.rejected), key=budget)

    @property
    def rejected(self) -> list[Repair]:
        return [repair for repair in self._found if repair.rejected]


def _objection(learning: Learning | None) -> str | None:
    if learning and learning.farming_share > _TOLERATED_FARMING:
        return "the learner still farms"
    if learning and learning.verdict == "slower":
        return "it learns slower than the baseline"
    return None


def repairs(
    judge: Judge, race: Race | None, setting: Setting, farming: list[Farming]
) -> tuple[list[Repair], list[Repair]]:
    """Return those to recommend, and those that the learner speaks against."""
    shortlist = Shortlist(setting, race)

    def offer(change: str, candidate: Setting) -> bool:
        if played := sound_play(judge, candidate):
            shortlist.add(change, candidate, played)
        return played is not None

    def offer_with_a_higher_goal(change: str, candidate: Setting) -> None:
        regimes = goal_regimes(candidate.task())
        if regimes and regimes[-1][0]:
            offer(change, *higher_goals(candidate, regimes[-1][0]))
        elif not candidate.world.mdp.predictable:
            tries = higher_goals(candidate, None)
            if tries and sound_play(judge, tries[-1]):
                any(offer(change, raised) for raised in tries)

    not_enough = [pair for pair in candidates(setting, farming) if not offer(*pair)]
    offer_with_a_higher_goal(RAISE, setting)
    for change, candidate in not_enough if len(shortlist.recommended) < 2 else []:
        with suppress(InputError):
            offer_with_a_higher_goal(f"{change}, and {RAISE}", candidate)
    for pair in [] if shortlist.recommended else baseline_alone(setting):
        offer(*pair)
    return shortlist.recommended, shortlist.rejected
