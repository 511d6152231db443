"""Where the optimal path changes as one event's reward grows, in a world without chance.

A path's value is a line in that reward, and V*(start) is their upper envelope. Solving where two
known lines cross either shows a better line or proves a breakpoint (Eisner and Severance, 1976).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hierrl.mdp.graph import UNREACHABLE, goal_distance, path_of, shortest_win
from hierrl.mdp.model import MDP
from hierrl.rewards.task import Task
from hierrl.solvers.solution import Solution, discount, solve_rewards

_LARGEST = 1e290
_SMALLEST_RATIO = 1e-6

Regimes = list[tuple[float, int | None]]  # (a goal reward, the optimal path's steps from it upward)


class Line(NamedTuple):
    """A path's value, kept term by term so that what two paths share cancels exactly."""

    fixed: np.ndarray
    slope: np.ndarray
    steps: int | None  # None unless it wins
    loop: np.ndarray  # the edges that it repeats forever, if any


def levelled(mdp: MDP, reward: np.ndarray, gamma: float) -> np.ndarray:
    """Take from each label's reward what every step pays, if the goal is far enough to need it.

    That lowers all values by one constant, beside which a distant goal would be rounding error.
    """
    distance, labels = goal_distance(mdp), mdp.labels
    every_step = reward[labels.occurs & ~labels.ends]
    if not every_step.size or gamma ** distance[distance < UNREACHABLE].max() > 1e-6:
        return reward
    rate = every_step[np.abs(every_step).argmin()]
    return reward - np.where(labels.ends, rate / (1 - gamma), rate)


class _Lines:
    def __init__(self, task: Task, key: str, sign: float, near: Solution | None) -> None:
        self._mdp, self._gamma, self._last = task.mdp, discount(task.gamma), near
        fixed, slope = task.paying({key: 0}).label_reward, task.paying({key: sign}).pay_of(key)
        self._fixed, self._slope = (levelled(task.mdp, x, task.gamma) for x in (fixed, slope))

    def best_at(self, amount: float) -> Line:
        mdp, gamma, t = self._mdp, self._gamma, self._mdp.tables
        reward = (self._fixed + amount * self._slope)[t.label]
        self._last = solve_rewards(mdp, reward, gamma, self._last)
        path, loop_start = path_of(t.successor, self._last.chosen, int(t.start[0]))
        weight = gamma ** np.arange(path.size)
        if loop_start < path.size:
            weight[loop_start:] /= -math.expm1((path.size - loop_start) * math.log(gamma))
        return Line(
            weight * self._fixed[t.label[path]],
            weight * self._slope[t.label[path]],
            path.size if t.successor[path[-1]] == mdp.won else None,
            path[loop_start:].copy(),
        )


def _minus(one: np.ndarray, other: np.ndarray) -> float:
    return math.fsum([*one[one != 0].tolist(), *(-other[other != 0]).tolist()])


def envelope(
    task: Task, key: str, low: float, high: float, near: Solution | None, sign: float = 1.0
) -> Iterator[tuple[float, Line]]:
    """Yield each line that is optimal between two amounts, with the amount from which it is."""
    lines = _Lines(task, key, sign, near)
    left = lines.best_at(low)
    yield low, left
    ahead = [lines.best_at(high)]
    while ahead:
        right = ahead[-1]
        steeper, lower = _minus(right.slope, left.slope), _minus(left.fixed, right.fixed)
        if steeper <= 1e-12 * max(abs(right.slope.sum()), abs(left.slope.sum())):
            ahead.pop()
            continue
        crossing = max(lower / steeper, low)
        middle = lines.best_at(crossing)
        gain = _minus(middle.fixed, left.fixed) + crossing * _minus(middle.slope, left.slope)
        if crossing > low and gain > 1e-9 * lower:
            ahead.append(middle)
        else:
            left = ahead.pop()
            yield crossing, left


def overwhelming(task: Task, key: str, steps: int) -> float:
    """Return an amount so large that, due in `steps`, a step's delay outweighs all else."""
    size, gamma = task.paying({key: 0}).largest_reward or 1.0, discount(task.gamma)
    exponent = math.log(8 * size) - 2 * math.log(1 - gamma) - steps * math.log(gamma)
    return math.exp(min(exponent, math.log(_LARGEST)))


def goal_regimes(task: Task, near: Solution | None = None) -> Regimes | None:
    """Return the optimal path's steps at each goal reward, from 0 upward.

    Return None if the world has chance in it, or no goal reward brings the shortest path about.
    """
    if not task.mdp.predictable or (shortest := shortest_win(task.mdp)) is None:
        return None
    if (size := task.paying({"goal": 0}).largest_reward) == 0:
        return [(0.0, int(shortest))]
    low, high = _SMALLEST_RATIO * size, overwhelming(task, "goal", int(shortest))
    if task.gamma == 1:  # what lies beyond comes of the stand-in for 1, and grows with it
        high = size / _SMALLEST_RATIO
    lines = envelope(task, "goal", low, high, near)
    regimes = {0.0 if goal == low else goal: line.steps for goal, line in lines}
    return list(regimes.items()) if list(regimes.values())[-1] == shortest else None


def round_between(low: float, high: float) -> float:
    """Return a number with few digits, strictly between the two."""
    middle = 2 * low if high == math.inf else math.sqrt(low) * math.sqrt(high) or high / 2
    for digits in range(17):
        if low < (rounded := float(f"{middle:.{digits}e}")) < high:
            return rounded
    return middle
