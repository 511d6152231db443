"""The amounts between which an event is farmed, with the other intermediate events at 0."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from hierrl.audit.judge import Judge
from hierrl.rewards.block import OWN_REWARDS, event_of
from hierrl.rewards.task import Task
from hierrl.solvers.breakpoints import envelope, overwhelming

_SMALL_WORLD = 2000  # states
_SPAN = 1e7  # amounts are searched this far either side of those that could matter


class _Probe(NamedTuple):
    amount: float
    farmed: bool
    behaviour: tuple[float, ...]


def by_itself(task: Task, key: str) -> Task:
    """Return the task with the other intermediate events at 0. The world's own reward stays."""
    others = (k for k in task.intermediate_events if k != key and event_of(k) not in OWN_REWARDS)
    return Task(task.mdp, {**task.amounts, **dict.fromkeys(others, 0.0)}, task.gamma)


def _exact_changes(task: Task, key: str, sign: float) -> Iterator[float]:
    high = overwhelming(task, key, 2 * task.mdp.n_states)
    if task.gamma == 1:
        high = _SPAN * (task.paying({key: 0}).largest_reward or 1.0)
    paid, farmed = task.paid_edges(key), False
    for amount, line in dict(envelope(task, key, 0.0, high, None, sign)).items():
        if paid[line.loop].any() != farmed:
            farmed = not farmed
            yield amount


class _Fineness(NamedTuple):
    digits: int  # of a threshold
    narrowest: float  # the ratio of the ends of the narrowest range that is looked for
    alike: float  # two policies that differ by less than this count as one


_FINE, _COARSE = _Fineness(7, 1.1, 1e-9), _Fineness(3, 4, 0.05)


def _changes(
    probe: Callable[[float], _Probe], low: _Probe, high: _Probe, fineness: _Fineness
) -> Iterator[float]:
    """Yield each amount at which the verdict changes, in order.

    Values are linear in the amount, so a policy that is optimal at both ends is so between them.
    """
    middle, ratio = math.sqrt(low.amount) * math.sqrt(high.amount), high.amount / low.amount
    digits, narrowest, alike = fineness
    if low.farmed == high.farmed:
        if ratio < narrowest or np.allclose(low.behaviour, high.behaviour, alike, alike):
            return
    elif ratio < 1 + 10.0**-digits:
        yield float(f"{middle:.{digits}g}")
        return
    between = probe(middle)
    yield from _changes(probe, low, between, fineness)
    yield from _changes(probe, between, high, fineness)


def _searched_changes(
    judge: Judge, task: Task, key: str, sign: float, as_in: tuple[Task, str] | None
) -> Iterator[float]:
    def probe(amount: float) -> _Probe:
        optimum = judge.optimum(task.paying({key: sign * amount}), level=True)
        paid = optimum.repeats(optimum.task.paid_edges(key)).most
        return _Probe(amount, judge.farms(optimum, key, as_in), (*optimum.expected[:3], paid))

    # The event starts to matter near where it balances the rest: on one step, or from the start.
    rest, unit = task.paying({key: 0}), task.paying({key: sign}).pay_of(key).max()
    balances = [(rest.largest_reward or 1.0) / unit]
    theirs = judge.optimum(rest, level=True).solution.mean_at_start
    if theirs and (ours := judge.by_itself(task, key)[1]):
        balances.append(abs(theirs / ours))
    low, high = probe(max(min(balances) / _SPAN, 1e-290)), probe(min(max(balances) * _SPAN, 1e290))
    if low.farmed:
        yield 0.0
    yield from _changes(probe, low, high, _FINE if task.mdp.n_states < _SMALL_WORLD else _COARSE)


def farmed_range(
    judge: Judge, task: Task, key: str, as_in: tuple[Task, str] | None = None
) -> tuple[float | None, float | None]:
    """Return the least amount that is farmed, and the next that is not. `task` is `by_itself`."""
    sign = math.copysign(1.0, task.amounts[key])
    if judge.by_itself(task, key)[0]:
        return None, None
    if task.mdp.predictable and task.mdp.timeless is None:
        changes = _exact_changes(task, key, sign)
    else:
        changes = _searched_changes(judge, task, key, sign, as_in)
    found: list[float | None] = [sign * _as_limit(task, amount) for amount in islice(changes, 2)]
    return (*found, None, None)[0], (*found, None, None)[1]


def _as_limit(task: Task, amount: float) -> float:
    """At gamma 1, drop the digits that come of standing just below it."""
    if task.gamma < 1:
        return amount
    return round(amount, 5 - math.floor(math.log10(task.largest_reward)))
