"""Gauss-Seidel sweeps, for a world with chance.

States are put in order of how far they are from their ending or their loop, so that one sweep
carries a value the whole way. A state's chance of staying where it is gets solved for, not
iterated on: V = (r + gamma P_onward V) / (1 - gamma p_stay). Values start below V* and only rise.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hierrl.jit import helper, i64, kernel, template, tight_kernel, u64
from hierrl.mdp.graph import group_by
from hierrl.mdp.model import Tables, state_edges
from hierrl.solvers.bellman import SMALLEST_VALUE
from hierrl.solvers.paths import PRECISION

_WINDOW = 44  # layers of equal depth that are swept together; those beyond must wait
_STRIDE = 10  # sweeps between the snapshots from which a slow window is extrapolated
_LARGEST_RATIO = 0.98  # a longer jump would magnify rounding errors


class _Order(NamedTuple):
    states: np.ndarray  # [S]: the state at each place
    place: np.ndarray  # [S + 2]: the inverse. Place S holds 0, for endings and for staying
    first_reader: np.ndarray  # [S + 1]: the first place whose backup reads this one
    window_end: np.ndarray  # [S]: of a window that starts at this place


class _Rows(NamedTuple):
    """Q(pair) = constant[pair] + the sum of weight x V(target) over its entries."""

    n_actions: int
    constant: np.ndarray
    first: np.ndarray
    target: np.ndarray
    weight: np.ndarray


class _SlipRows(NamedTuple):
    """All that a state's actions share is worked out once."""

    actions: tuple[int, ...]  # its length is a constant, so that loops over it are unrolled
    gamma: float
    aimed: float  # the chance that the chosen action is carried out as such
    astray: float  # gamma x the chance of each action as a slip
    target: np.ndarray  # [S * A]
    reward: np.ndarray  # [S * A]: -inf for an action that stays
    shared: np.ndarray  # [S, 4]: the slips' reward; the best stay's; 1 / (1 - gamma p_stay) twice


@kernel
def _order(t: Tables, depth: np.ndarray, deepest: int) -> _Order:
    n = t.n_states
    layers, states = group_by(depth, deepest + 1)
    place, window_end = np.full(n + 2, n, np.uint32), np.empty(n, np.uint32)
    for i in range(n):
        place[states[i]] = i
        window_end[i] = layers[min(depth[states[i]] + _WINDOW, deepest + 1)]
    first_reader = np.full(n + 1, n, np.uint32)
    for s in range(n):
        start, end = state_edges(t, s)
        for edge in range(start, end):
            to = place[t.successor[edge]]
            first_reader[to] = min(first_reader[to], place[s])
    return _Order(states, place, first_reader, window_end)


@kernel
def _rows(t: Tables, reward: np.ndarray, gamma: float, order: _Order) -> _Rows:
    pairs = t.n_states * t.n_actions
    constant, first = np.empty(pairs), np.zeros(pairs + 1, np.uint32)
    target, weight = np.empty(reward.size, np.uint32), np.empty(reward.size)
    row = used = 0
    for s in order.states:
        for pair in range(s * t.n_actions, (s + 1) * t.n_actions):
            paid = leaves = 0.0
            for edge in range(t.first[pair], t.first[pair + 1]):
                to, p = t.successor[edge], t.probability[edge]
                paid, leaves = paid + p * reward[edge], leaves + p * (to != s)
                target[used], weight[used] = order.place[to], gamma * p
                used += to != s and to < t.n_states
            scale = 1 / (1 - gamma + gamma * leaves)
            for i in range(first[row], used):
                weight[i] *= scale
            constant[row], first[row + 1], row = paid * scale, used, row + 1
    return _Rows(t.n_actions, constant, first, target, weight)


@kernel
def _slip_rows(
    t: Tables, reward: np.ndarray, gamma: float, order: _Order, actions: tuple[int, ...]
) -> _SlipRows:
    n, aimed, each = t.n_actions, max(1 - t.slip, SMALLEST_VALUE), t.slip / t.n_actions
    target, onward = np.empty(reward.size, np.uint32), np.empty(reward.size)
    shared = np.empty((t.n_states, 4))
    for i in range(t.n_states):
        s = order.states[i]
        paid, best_stay, leaves = 0.0, -np.inf, 0.0
        for a in range(n):
            to, r = t.successor[s * n + a], reward[s * n + a]
            target[i * n + a] = t.n_states if to == s else order.place[to]
            onward[i * n + a] = -np.inf if to == s else r
            best_stay = max(best_stay, r if to == s else -np.inf)
            paid, leaves = paid + each * r, leaves + each * (to != s)
        shared[i, 0], shared[i, 1] = paid, aimed * best_stay
        shared[i, 2] = 1 / (1 - gamma + gamma * leaves)
        shared[i, 3] = 1 / (1 - gamma + gamma * (leaves + aimed))
    return _SlipRows(actions, gamma, aimed, gamma * each, target, onward, shared)


@helper
def _best_row(rows: _Rows, v: np.ndarray, i: int) -> float:
    best = -np.inf
    for row in range(i * u64(rows.n_actions), (i + u64(1)) * u64(rows.n_actions)):
        q = rows.constant[row]
        for entry in range(rows.first[row], rows.first[row + u64(1)]):
            q += rows.weight[entry] * v[rows.target[entry]]
        best = best if best > q else q
    return best


@helper
def _best_slip_row(rows: _SlipRows, v: np.ndarray, i: int) -> float:
    best, total = -np.inf, 0.0
    for a in range(len(rows.actions)):
        row = i * u64(len(rows.actions)) + u64(a)
        after = v[rows.target[row]]
        q = rows.reward[row] + rows.gamma * after
        best, total = best if a and best > q else q, total + after if a else after
    slips = rows.shared[i, 0] + rows.astray * total
    stays = (rows.shared[i, 1] + slips) * rows.shared[i, 2]
    moves = (rows.aimed * best + slips) * rows.shared[i, 3]
    return moves if moves > stays else stays


@helper
def _extrapolate(order: _Order, v: np.ndarray, older: np.ndarray, old: np.ndarray, end: int) -> int:
    """Jump ahead along the last rises, and return the first place that must be swept again.

    If each value's second rise is at least `ratio` times its first, all later ones keep that up,
    since a sweep is convex and monotone. So the sum of their series does not overshoot.
    """
    ratio, front = _LARGEST_RATIO, end
    for i in range(end):
        if old[i] > older[i]:
            ratio = min(ratio, (v[i] - old[i] + PRECISION * abs(v[i])) / (old[i] - older[i]))
    for i in range(end):
        limit = older[i] + (old[i] - older[i]) / (1 - ratio)
        if limit > v[i]:
            v[i], front = limit, min(front, i, i64(order.first_reader[i]))
    return front


@template
def _sweep_windows(
    backup: Callable[..., float],
    rows: Any,
    order: _Order,
    v: np.ndarray,
    past: np.ndarray,
    most: int,
) -> tuple[bool, int]:
    """All places before `front` have settled. Return whether all have, and the backups done."""
    n, front, end, done, stuck = order.states.size, 0, 0, 0, 0
    while front < n and done < most:
        stuck = stuck + 1 if order.window_end[front] <= end else 0
        end = max(end, i64(order.window_end[front]))
        if stuck == 3 * _STRIDE:
            front, stuck = min(front, _extrapolate(order, v, past[0], past[1], end)), 0
        elif stuck and stuck % _STRIDE == 0:
            for i in range(end):
                past[stuck // _STRIDE - 1, i] = v[i]
        back = end
        for i in range(u64(front), u64(end)):
            new = backup(rows, v, i)
            new = new if abs(new) >= SMALLEST_VALUE else 0.0
            rises = new - v[i] > PRECISION * abs(new)
            v[i] = new if rises else v[i]
            back = min(back, i64(order.first_reader[i]) if rises else end)
        done, front = done + end - front, back
    return front == n, done


@tight_kernel
def _sweep_rows(
    rows: _Rows, order: _Order, v: np.ndarray, past: np.ndarray, most: int
) -> tuple[bool, int]:
    return _sweep_windows(_best_row, rows, order, v, past, most)


@tight_kernel
def _sweep_slip_rows(
    rows: _SlipRows, order: _Order, v: np.ndarray, past: np.ndarray, most: int
) -> tuple[bool, int]:
    return _sweep_windows(_best_slip_row, rows, order, v, past, most)


def raise_values(
    t: Tables, reward: np.ndarray, gamma: float, v: np.ndarray, depth: np.ndarray, most: int
) -> tuple[bool, int]:
    """Raise V[S + 2] in place, by up to `most` backups. Return if it settled, and how many."""
    order = _order(t, depth, int(depth.max()))
    in_order, past = np.append(v[order.states], 0.0), np.empty((2, v.size))
    if t.slip:
        rows = _slip_rows(t, reward, gamma, order, (0,) * t.n_actions)
        result = _sweep_slip_rows(rows, order, in_order, past, most)
    else:
        result = _sweep_rows(_rows(t, reward, gamma, order), order, in_order, past, most)
    v[order.states] = in_order[:-1]
    return result
