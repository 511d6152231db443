"""Small changes to a reward that end its farming and its detour, each audited and tried again."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from hierrl.audit.judge import Judge
from hierrl.audit.report import Farming, Learning, Repair
from hierrl.audit.speed import Race
from hierrl.config.yaml_reader import dump_yaml
from hierrl.errors import InputError
from hierrl.evaluation.optimum import Optimum
from hierrl.experiments.settings import Setting
from hierrl.rewards.block import OWN_REWARDS, Payment, as_written
from hierrl.rewards.machine import LOSE, MachineBlock
from hierrl.rewards.potentials import Shaping
from hierrl.solvers.breakpoints import goal_regimes, round_between

_RAISE = "raise the goal reward"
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


def _candidates(setting: Setting, farming: list[Farming]) -> Iterator[Candidate]:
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


class _Search:
    def __init__(self, judge: Judge, race: Race | None, setting: Setting) -> None:
        self._judge, self._race, self._amounts = judge, race, setting.task().amounts
        self.found: list[Repair] = []

    def _sound(self, candidate: Setting) -> Optimum | None:
        with suppress(InputError):  # such as `once` making the world too large
            if self._judge.is_sound(optimum := self._judge.optimum(candidate.task())):
                return optimum
        return None

    def _config(self, candidate: Setting) -> dict[str, Any]:
        config: dict[str, Any] = {"reward": as_written(candidate.reward)}
        if candidate.shaping is not None:
            config["shaping"] = candidate.shaping.as_config()
        if candidate.machine is not self._judge.baseline.machine and candidate.machine:
            config["machine"] = candidate.machine.model_dump(mode="json", exclude_defaults=True)
        # Once pasted, it must be judged against the same baseline as here.
        if candidate.baseline.reward.keys() != self._judge.baseline.reward.keys():
            config["baseline"] = as_written(self._judge.baseline.reward)
        return config

    def offer(self, change: str, candidate: Setting) -> bool:
        """Return whether it passes the exact audit."""
        if (optimum := self._sound(candidate)) is None:
            return False
        config, learning = (
            self._config(candidate),
            self._race.run(candidate, patience=2) if self._race else None,
        )
        new = {k: x for k, x in optimum.task.amounts.items() if x and x != self._amounts.get(k)}
        played = optimum.steps, optimum.expected.win_probability
        self.found.append(
            Repair(change, config, dump_yaml(config), new, *played, learning, _objection(learning))
        )
        return True

    def offer_with_a_higher_goal(self, change: str, setting: Setting) -> None:
        """Try the least round goal reward that may mend it."""
        task = setting.task()
        if task.mdp.predictable:
            if (regimes := goal_regimes(task)) and (least := regimes[-1][0]):
                self.offer(change, _paying(setting, {"goal": round_between(least, least * 1.25)}))
        elif task.mdp.labels.wins.any():
            size = task.goal_reward if task.goal_reward > 0 else task.largest_reward or 1.0
            tries = [
                _paying(setting, {"goal": min(float(f"{size * n:.2g}"), 1e300)}) for n in _RAISES
            ]
            if self._sound(tries[-1]):
                any(self.offer(change, raised) for raised in tries)

    @property
    def recommended(self) -> list[Repair]:
        def budget(repair: Repair) -> float:
            return (repair.learning and repair.learning.budget) or math.inf

        return sorted((repair for repair in self.found if not repair.rejected), key=budget)


def _objection(learning: Learning | None) -> str | None:
    if learning and learning.farming_share > _TOLERATED_FARMING:
        return "the learner still farms"
    return (
        "it learns slower than the baseline" if learning and learning.verdict == "slower" else None
    )


def repairs(
    judge: Judge, race: Race | None, setting: Setting, farming: list[Farming]
) -> tuple[list[Repair], list[Repair]]:
    """Return those to recommend, the fastest first, and those that the learner speaks against."""
    search = _Search(judge, race, setting)
    not_enough = [pair for pair in _candidates(setting, farming) if not search.offer(*pair)]
    search.offer_with_a_higher_goal(_RAISE, setting)
    for change, candidate in not_enough if len(search.recommended) < 2 else []:
        with suppress(InputError):
            search.offer_with_a_higher_goal(f"{change}, and {_RAISE}", candidate)
    baseline = judge.baseline.reward
    if not search.recommended and ("native" in baseline or "native" not in setting.reward):
        plain = _unpaid(setting, list(setting.reward))
        search.offer(
            "pay the baseline alone", plain.with_reward({**plain.reward, **baseline}, shaping=None)
        )
    return search.recommended, [repair for repair in search.found if repair.rejected]
