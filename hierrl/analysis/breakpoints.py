"""Where the optimal path changes as one event's reward grows, in a world without chance.

A path's value is a line in that reward, and V*(start) is their upper envelope. Solving where two
known lines cross either shows a better line or proves a breakpoint (Eisner and Severance, 1976).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hierrl.algorithms.value_iteration import solve
from hierrl.jit import i64, kernel
from hierrl.mdp.bellman import backup
from hierrl.mdp.graph import goal_distance
from hierrl.mdp.model import Tables
from hierrl.rewards.task import Task

_LARGEST = 1e290
_SMALLEST_RATIO = 1e-6


class Line(NamedTuple):
    """A path's value, kept term by term so that what two paths share cancels exactly."""

    fixed: np.ndarray
    slope: np.ndarray
    steps: int | None  # None unless it wins
    loop: np.ndarray  # the edges that it repeats forever, if any


@kernel
def _best_path(
    t: Tables, reward: np.ndarray, gamma: float, v: np.ndarray
) -> tuple[np.ndarray, int]:
    """Return the greedy path's edges up to its end or first repeat, and where its loop starts."""
    reached_at = np.zeros(t.n_states, np.int32)
    path, s = [0][:0], i64(t.start[0])
    while s < t.n_states and reached_at[s] == 0:
        reached_at[s] = len(path) + 1
        best = s * t.n_actions
        for edge in range(best + 1, best + t.n_actions):
            if backup(t, reward, gamma, v, edge) > backup(t, reward, gamma, v, best):
                best = edge
        path.append(best)
        s = i64(t.successor[best])
    return np.array(path), reached_at[s] - 1 if s < t.n_states else len(path)


def _best_line(task: Task, event: str, amount: float) -> Line:
    mdp, gamma = task.mdp, task.gamma
    planner = solve(task.paying({event: amount}))
    path, loop_start = _best_path(mdp.tables, planner.edge_reward, gamma, planner.v)
    weight = gamma ** np.arange(path.size)
    if loop_start < path.size:
        weight[loop_start:] /= 1 - gamma ** (path.size - loop_start)
    label = mdp.tables.label[path]
    return Line(
        weight * task.paying({event: 0}).label_reward[label],
        weight * mdp.labels.count(event)[label],
        path.size if mdp.tables.successor[path[-1]] == mdp.won else None,
        path[loop_start:],
    )


def _minus(one: np.ndarray, other: np.ndarray) -> float:
    return math.fsum([*one[one != 0].tolist(), *(-other[other != 0]).tolist()])


def envelope(task: Task, event: str, low: float, high: float) -> Iterator[tuple[float, Line]]:
    """Yield each line that is optimal between two amounts, with the amount from which it is."""
    left = _best_line(task, event, low)
    yield low, left
    ahead = [_best_line(task, event, high)]
    while ahead:
        right = ahead[-1]
        steeper, lower = _minus(right.slope, left.slope), _minus(left.fixed, right.fixed)
        if steeper <= 1e-12 * abs(right.slope.sum()):
            ahead.pop()
            continue
        crossing = max(lower / steeper, low)
        middle = _best_line(task, event, crossing)
        gain = _minus(middle.fixed, left.fixed) + crossing * _minus(middle.slope, left.slope)
        if crossing > low and gain > 1e-9 * lower:
            ahead.append(middle)
        else:
            left = ahead.pop()
            yield crossing, left


def overwhelming(task: Task, event: str, steps: int) -> float:
    """Return an amount so large that, due in `steps`, a step's delay outweighs all else."""
    others = task.paying({event: 0}).label_reward
    size = np.abs(others[np.isfinite(others)]).max() or 1.0
    exponent = math.log(8 * size) - 2 * math.log(1 - task.gamma) - steps * math.log(task.gamma)
    return math.exp(min(exponent, math.log(_LARGEST)))


def goal_regimes(task: Task) -> list[tuple[float, int | None]] | None:
    """Return (goal reward, the optimal path's steps from there upward), starting at 0.

    Return None if the world has chance in it, or the last regime lies beyond what a float holds.
    """
    mdp = task.mdp
    if not mdp.predictable:
        return None
    shortest = int(goal_distance(mdp)[mdp.tables.start[0]])
    others = task.paying({"goal": 0}).label_reward
    if not (sizes := np.abs(others[np.isfinite(others)])).any():
        return [(0.0, shortest)]
    low, high = _SMALLEST_RATIO * sizes.max(), overwhelming(task, "goal", shortest)
    regimes = {
        0.0 if goal == low else goal: line.steps for goal, line in envelope(task, "goal", low, high)
    }
    return list(regimes.items()) if list(regimes.values())[-1] == shortest else None


def round_between(low: float, high: float) -> float:
    """Return a number with few digits, strictly between the two."""
    middle = 2 * low if high == math.inf else math.sqrt(low) * math.sqrt(high) or high / 2
    for digits in range(17):
        if low < (rounded := float(f"{middle:.{digits}e}")) < high:
            return rounded
    return middle
