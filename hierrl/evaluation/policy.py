"""A policy is a table with a row per state."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hierrl.jit import helper, i64, kernel, u64
from hierrl.mdp.labels import ILLEGAL
from hierrl.mdp.model import Tables, own_edges
from hierrl.mdp.numbering import Numbering, find
from hierrl.solvers.bellman import TIE_TOLERANCE
from hierrl.streams import below, draw, fraction

# Row m starts with the members of the mask m. A look-up beats a loop of random length.
_MEMBERS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.uint8)


class Keys(NamedTuple):
    """The rows of a table whose key holds a tag of history (`mdp.History`) beside the state."""

    rows: Numbering  # of tag << 32 | state
    keep: np.ndarray
    add: np.ndarray


MARKOV = Keys(
    Numbering(np.empty(0, np.int64), np.empty(0, np.uint32), np.zeros(1, np.int64)),
    np.empty(0, np.int64),
    np.empty(0, np.int64),
)


class Policy(NamedTuple):
    """The policies of several runs. Illegal actions hold -inf, or 0 if the policy samples."""

    table: np.ndarray  # float64[runs, rows, A]: Q-values, or probabilities. One table may serve all
    tolerance: float = 0.0  # greedy: actions this close to the best, relatively, are tied
    samples: bool = False
    keys: Keys = MARKOV


def greedy(q: np.ndarray) -> Policy:
    """Return a planner's policy, whose values tie within rounding error."""
    return Policy(q[None], TIE_TOLERANCE)


@helper
def next_tag(keys: Keys, tag: int, action: int) -> int:
    return (tag & keys.keep[action]) + keys.add[action] if keys.add.size else 0


@helper
def best_actions(table: np.ndarray, row: int, tolerance: float) -> int:
    """Return the mask of the actions that tie for the best in a row of Q-values."""
    best = -np.inf
    for a in range(table.shape[1]):
        best = max(best, table[row, a])
    mask = u64(0)
    for a in range(table.shape[1]):
        mask |= u64(table[row, a] >= best - tolerance * abs(best)) << u64(a)
    return mask


@kernel
def greedy_masks(q: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Return a planner's `best_actions` in each of these states."""
    masks = np.empty(states.size, np.uint64)
    for i in range(states.size):
        masks[i] = best_actions(q, states[i], TIE_TOLERANCE)
    return masks


@helper
def contains(mask: int, action: int) -> bool:
    return mask >> u64(action) & u64(1) != 0


@helper
def size(mask: int) -> int:
    n = 0
    while mask:
        mask &= mask - u64(1)
        n += 1
    return n


@helper
def lowest(mask: int) -> int:
    return trailing_zeros(i64(mask))


@helper
def pick(mask: int, bits: int) -> int:
    """Return a uniformly random member of the mask."""
    n = u64(below(bits, size(mask)))
    if mask < len(_MEMBERS):
        return i64(_MEMBERS[mask, n])
    for _ in range(n):
        mask &= mask - u64(1)
    return lowest(mask)


@helper
def choices(t: Tables, policy: Policy, run: int, s: int, tag: int) -> int:
    """Return the mask of the actions that the policy may take."""
    table = policy.table[min(run, len(policy.table) - 1)]
    row = find(policy.keys.rows, tag << 32 | s) if policy.keys.add.size else s
    if row >= 0 and not policy.samples:
        return best_actions(table, row, policy.tolerance)
    mask = u64(0)
    for a in range(t.n_actions):
        legal = t.label[own_edges(t, s * t.n_actions + a)[0]] != ILLEGAL
        mask |= u64(legal and (row < 0 or table[row, a] > 0)) << u64(a)
    return mask


@helper
def weight(policy: Policy, run: int, s: int, action: int, mask: int) -> float:
    """Return the chance that the policy takes this one of its choices."""
    if policy.samples:
        return policy.table[min(run, len(policy.table) - 1), s, action]
    return 1 / size(mask)


@helper
def act(t: Tables, policy: Policy, run: int, s: int, tag: int, rng: int) -> tuple[int, int]:
    mask = choices(t, policy, run, s, tag)
    rng, bits = draw(rng)
    if not policy.samples:
        return rng, pick(mask, bits)
    left, action = fraction(bits), 0
    for a in range(t.n_actions):
        if contains(mask, a) and left >= 0:
            left, action = left - weight(policy, run, s, a, mask), a
    return rng, action


@kernel
def state_values(policy: Policy, n_states: int) -> np.ndarray:
    """Return the first run's best Q-value in each state, over all of the state's rows."""
    table, keys = policy.table[0], policy.keys
    values = np.full(n_states, np.nan)
    for row in range(keys.rows.used[0] if keys.add.size else n_states):
        s = keys.rows.keys[row] & 0xFFFFFFFF if keys.add.size else row
        values[s] = np.fmax(values[s], table[row].max())
    return values
