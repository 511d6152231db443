"""Policy iteration where each action has one outcome.

A policy then leads from each state along one path, to an ending or into a loop, so its values have
a closed form. Improvements spread backward through a queue, a long way in each round.
"""

import math
from typing import NamedTuple

import numpy as np

from hierrl.jit import helper, i64, kernel
from hierrl.mdp.graph import Groups
from hierrl.progress import stop_if_asked
from hierrl.solvers.bellman import SMALLEST_VALUE

PRECISION = 1e-14  # relative: a smaller gain is rounding error
_VISITS = 3  # per state and round. Values that climb round a new loop are left to the closed form
_NEW, _ON_THE_PATH, _DONE = range(3)


class Moves(NamedTuple):
    """Move s * A + a is action a in state s."""

    n_actions: int
    successor: np.ndarray
    reward: np.ndarray


@helper
def _worth(moves: Moves, gamma: float, v: np.ndarray, move: int) -> float:
    q = moves.reward[move] + gamma * v[moves.successor[move]]
    return q if abs(q) >= SMALLEST_VALUE else 0.0


@kernel
def follow(moves: Moves, gamma: float, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the policy's values [S + 2], and each state's steps to its ending or its loop."""
    n = chosen.size
    v, depth = np.zeros(n + 2), np.zeros(n + 2, np.uint32)
    mark, path = np.zeros(n + 2, np.uint8), np.empty(n, np.uint32)
    mark[n] = mark[n + 1] = _DONE
    for first in range(n - 1, -1, -1):
        s, length = first, 0
        while mark[s] == _NEW:
            mark[s], path[length] = _ON_THE_PATH, s
            s, length = i64(moves.successor[chosen[s]]), length + 1
        if mark[s] == _ON_THE_PATH:  # a loop: V(s) = (what one turn pays) / (1 - gamma^steps)
            turn, steps = 0.0, 0
            while steps == 0 or path[length - steps] != s:
                steps += 1
                turn = moves.reward[chosen[path[length - steps]]] + gamma * turn
            v[s], mark[s] = turn / -math.expm1(steps * math.log(gamma)), _DONE
        for i in range(length - 1, -1, -1):
            here = path[i]
            if mark[here] != _DONE:
                v[here], mark[here] = _worth(moves, gamma, v, chosen[here]), _DONE
                depth[here] = depth[moves.successor[chosen[here]]] + 1
    return v, depth[:n]


@kernel
def _improve(moves: Moves, into: Groups, gamma: float, chosen: np.ndarray, v: np.ndarray) -> bool:
    """Raise values and switch moves, from each state that gains to those that lead to it."""
    n, n_actions = chosen.size, moves.n_actions
    queue, waiting = np.empty(n, np.uint32), np.ones(n, np.bool_)  # the queue is a ring
    for i in range(n):
        queue[i] = n - 1 - i
    head, size, switched = 0, n, False
    for _ in range(_VISITS * n):
        if size == 0:
            break
        s = i64(queue[head])
        head, size = head + 1 if head + 1 < n else 0, size - 1
        best = _worth(moves, gamma, v, chosen[s])
        for move in range(s * n_actions, (s + 1) * n_actions):
            q = _worth(moves, gamma, v, move)
            if q - best > PRECISION * abs(q):
                best, chosen[s], switched = q, move, True
        if best - v[s] > PRECISION * abs(best):
            v[s] = best
            for i in range(into.first[s], into.first[s + 1]):
                before = into.members[i] // np.uint32(n_actions)
                if not waiting[before]:
                    tail = head + size if head + size < n else head + size - n
                    waiting[before], queue[tail], size = True, before, size + 1
        waiting[s] = False
    return switched


def best_moves(
    moves: Moves, into: Groups, gamma: float, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Improve `chosen`, in place, until it is optimal. Return as `follow`, and the rounds too."""
    for rounds in range(1, chosen.size + 1000):
        stop_if_asked()
        v, depth = follow(moves, gamma, chosen)
        if not _improve(moves, into, gamma, chosen, v):
            return v, depth, rounds
    raise RuntimeError("policy iteration did not settle")
