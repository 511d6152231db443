"""Policy iteration where each action has one outcome.

A policy then leads from each state along one path, to an ending or into a loop, so its values have
a closed form. Improvements spread backward through a queue, a long way in each round.
"""

import math
from typing import NamedTuple

import numpy as np

from hierrl.jit import helper, i64, kernel, tight_kernel, u64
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
def _worth(moves: Moves, gamma: float, v: np.ndarray, s: int, move: int) -> float:
    """A move that stays where it is counts as made for ever."""
    reward, to = moves.reward[move], moves.successor[move]
    return reward * (1 / (1 - gamma)) if to == s else reward + gamma * v[to]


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
                q = _worth(moves, gamma, v, here, chosen[here])
                v[here], mark[here] = q if abs(q) >= SMALLEST_VALUE else 0.0, _DONE
                depth[here] = depth[moves.successor[chosen[here]]] + 1
    return v, depth[:n]


@helper
def _is_a_gain(old: float, new: float) -> bool:
    return new - old > max(PRECISION * abs(new), SMALLEST_VALUE)


@tight_kernel
def _improve(
    moves: Moves,
    into: Groups,
    gamma: float,
    chosen: np.ndarray,
    v: np.ndarray,
    queue: np.ndarray,
    waiting: np.ndarray,
) -> bool:
    """Raise values and switch moves, from each state that gains to those that lead to it.

    Return whether nothing is left to gain.
    """
    n, n_actions = u64(chosen.size), u64(moves.n_actions)
    mask = u64(queue.size - 1)  # the queue is a ring
    for i in range(n):
        queue[i], waiting[i] = n - u64(1) - i, True
    head, tail, switched = u64(0), n, False
    while head < tail and head < u64(_VISITS) * n:
        s, head = u64(queue[head & mask]), head + u64(1)
        best, top = u64(chosen[s]), -np.inf
        present = _worth(moves, gamma, v, s, best)
        for move in range(s * n_actions, (s + u64(1)) * n_actions):
            q = _worth(moves, gamma, v, s, move)
            best, top = move if q > top else best, q if q > top else top
        if _is_a_gain(present, top):
            chosen[s], switched = best, True
        if _is_a_gain(v[s], top):
            v[s] = top
            for i in range(into.first[s], into.first[s + u64(1)]):
                before = into.members[i]
                queue[tail & mask] = before
                tail, waiting[before] = tail + u64(not waiting[before]), True
        waiting[s] = False
    return head == tail or not switched


def best_moves(
    moves: Moves, into: Groups, gamma: float, chosen: np.ndarray
) -> tuple[np.ndarray, int]:
    """Improve `chosen`, in place, until it is optimal. Return V[S + 2], and the rounds.

    `into` lists the states that lead to each.
    """
    scratch = np.empty(2 ** chosen.size.bit_length(), np.uint32), np.empty(chosen.size, bool)
    for rounds in range(1, chosen.size + 1000):
        stop_if_asked()
        v = follow(moves, gamma, chosen)[0]
        if _improve(moves, into, gamma, chosen, v, *scratch):
            return v, rounds
    raise RuntimeError("policy iteration did not settle")
