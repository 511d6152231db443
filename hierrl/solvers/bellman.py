"""Synchronous value iteration, Eq. (2.1): V_k(s) = max_a E[r + gamma V_{k-1}(s')].

States are swept in blocks. A block is skipped when no value that it reads changed in the sweep
before, which leaves every V_k exactly as it would be otherwise.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hierrl.errors import InputError
from hierrl.jit import helper, i64, kernel, tight_kernel, u64
from hierrl.mdp.graph import UNREACHABLE, Groups, goal_distance, group_by
from hierrl.mdp.memo import per_mdp
from hierrl.mdp.model import MDP, Tables, own_edges
from hierrl.progress import stop_if_asked

TIE_TOLERANCE = 1e-12  # relative: planners' values this close count as equal
SMALLEST_VALUE = 1e-300  # less is 0: subnormal floats are slow, and stop shrinking with gamma
MAX_SWEEPS = 10**7
BLOCK = 32
_SLICE = 2**19  # blocks per kernel call


class _Workspace(NamedTuple):
    reward: np.ndarray  # float64[E]
    common_reward: np.ndarray  # float64[blocks]: what all of a block's edges pay, or NaN
    readers: Groups  # the blocks that read each block's values
    v: np.ndarray  # float64[S + 2]
    fresh: np.ndarray  # float64[S]: the next V, in the pending blocks
    pending: np.ndarray  # uint32[blocks]: the blocks that the next sweep must visit
    changed: np.ndarray  # uint32[blocks]
    is_pending: np.ndarray  # bool[blocks]
    stale: np.ndarray  # bool[blocks]: its Q-values have changed since they were last asked for
    watched: np.ndarray  # bool[blocks]: pause when one of these becomes pending


@helper
def block_states(t: Tables, block: int) -> tuple[int, int]:
    return u64(block * BLOCK), u64(min((block + 1) * BLOCK, t.n_states))


@helper
def _block_edges(t: Tables, block: int) -> tuple[int, int]:
    low, high = block * BLOCK, min((block + 1) * BLOCK, t.n_states)
    return own_edges(t, low * t.n_actions)[0], own_edges(t, high * t.n_actions - 1)[1]


@kernel
def _block_links(t: Tables, n_blocks: int) -> tuple[np.ndarray, np.ndarray]:
    reader, read = np.empty(t.label.size, np.uint32), np.empty(t.label.size, np.uint32)
    last_reader = np.full(n_blocks, -1)
    n = 0
    for block in range(n_blocks):
        start, end = _block_edges(t, block)
        for to in t.successor[start:end]:
            if to < t.n_states and last_reader[to // BLOCK] != block:
                last_reader[to // BLOCK], reader[n], read[n] = block, block, to // BLOCK
                n += 1
    return reader[:n], read[:n]


@per_mdp
def _readers(mdp: MDP) -> Groups:
    n_blocks = -(-mdp.n_states // BLOCK)
    reader, read = _block_links(mdp.tables, n_blocks)
    first, links = group_by(read, n_blocks)
    return Groups(first, reader[links])


def _common_rewards(t: Tables, reward: np.ndarray) -> np.ndarray:
    pairs = np.arange(0, t.n_states, BLOCK) * t.n_actions
    starts = t.first[pairs] if t.first.size else pairs
    least, most = np.minimum.reduceat(reward, starts), np.maximum.reduceat(reward, starts)
    return np.where(least == most, least, np.nan)


@helper
def backup(t: Tables, reward: np.ndarray, gamma: float, v: np.ndarray, pair: int) -> float:
    """Return Q(s, a) = E[r + gamma V(s')], if the action does not slip."""
    if t.first.size == 0:
        return reward[pair] + gamma * v[t.successor[pair]]
    q = 0.0
    for edge in range(t.first[pair], t.first[pair + 1]):
        q += t.probability[edge] * (reward[edge] + gamma * v[t.successor[edge]])
    return q


@helper
def _best_outcome(
    t: Tables,
    w: _Workspace,
    reward: np.ndarray | None,
    gamma: float,
    s: int,
    actions: tuple[int, ...],
    slip: float | None,
) -> float:
    """Return the best r + gamma V(s') in the compact layout; without `reward`, V(s').

    Slip mixes the chosen action with a random one, and so the maximum with the mean.
    """
    best = total = 0.0
    for a in range(len(actions)):  # a tuple's length is a constant, so this loop is unrolled
        edge = s * u64(len(actions)) + u64(a)
        q = w.v[t.successor[edge]]
        if reward is not None:
            q = reward[edge] + gamma * q
        best = best if a and best > q else q
        total = total + q if a else q
    if slip is None:
        return best
    return (1 - slip) * best + slip / len(actions) * total


@helper
def _sweep_block(
    t: Tables, w: _Workspace, gamma: float, block: int, actions: tuple[int, ...], slip: float | None
) -> None:
    low, high = block_states(t, block)
    common = w.common_reward[block]
    if t.first.size:
        for s in range(i64(low), i64(high)):
            best = -np.inf
            for a in range(len(actions)):
                best = max(best, backup(t, w.reward, gamma, w.v, s * len(actions) + a))
            w.fresh[s] = best
    elif np.isnan(common):
        for s in range(low, high):
            w.fresh[s] = _best_outcome(t, w, w.reward, gamma, u64(s), actions, slip)
    else:
        for s in range(low, high):
            best = _best_outcome(t, w, None, gamma, u64(s), actions, slip)
            w.fresh[s] = common + gamma * best


@tight_kernel
def _sweep(
    t: Tables,
    w: _Workspace,
    gamma: float,
    actions: tuple[int, ...],
    slip: float | None,
    n_pending: int,
    sweeps: int,
) -> tuple[int, int]:
    """Do up to `sweeps` sweeps. Return how many were done, and how many blocks are pending."""
    done, work, paused = 0, 0, False
    while done < sweeps and n_pending and work < _SLICE and not paused:
        for i in range(n_pending):
            _sweep_block(t, w, gamma, w.pending[i], actions, slip)
        n_changed = 0
        for i in range(n_pending):
            low, high = block_states(t, w.pending[i])
            differs = False
            for s in range(low, high):
                fresh = w.fresh[s] if abs(w.fresh[s]) >= SMALLEST_VALUE else 0.0
                differs |= w.v[s] != fresh
                w.v[s] = fresh
            w.changed[n_changed] = w.pending[i]
            n_changed += differs
        done, work = done + 1, work + n_pending

        if 2 * n_changed > w.pending.size:  # then it is cheaper to visit them all, in order
            n_pending = w.pending.size
            for block in range(n_pending):
                w.pending[block] = block
        else:
            n_pending, (first, readers) = 0, w.readers
            for block in w.changed[:n_changed]:
                for reader in readers[first[block] : first[block + 1]]:
                    if not w.is_pending[reader]:
                        w.is_pending[reader], w.pending[n_pending] = True, reader
                        n_pending += 1
        for block in w.pending[:n_pending]:
            w.is_pending[block], w.stale[block] = False, True
            paused |= w.watched[block]
    return done, n_pending


@tight_kernel
def _look_ahead(
    t: Tables, reward: np.ndarray, gamma: float, v: np.ndarray, blocks: np.ndarray, q: np.ndarray
) -> None:
    for block in blocks:
        low, high = block_states(t, block)
        for s in range(i64(low), i64(high)):
            total = 0.0
            for a in range(t.n_actions):
                q[s, a] = backup(t, reward, gamma, v, s * t.n_actions + a)
                total += q[s, a]
            for a in range(t.n_actions if t.slip else 0):
                q[s, a] = (1 - t.slip) * q[s, a] + t.slip / t.n_actions * total


def look_ahead(t: Tables, reward: np.ndarray, gamma: float, v: np.ndarray) -> np.ndarray:
    """Return Q[S, A], given each edge's reward and V[S + 2]."""
    q = np.empty((t.n_states, t.n_actions))
    _look_ahead(t, reward, gamma, v, np.arange(-(-t.n_states // BLOCK)), q)
    return q


class ValueIteration:
    """V_k, one sweep after another. `rewards` holds what each label pays (-inf if illegal)."""

    def __init__(
        self, mdp: MDP, rewards: np.ndarray, gamma: float, initial: np.ndarray | None = None
    ) -> None:
        self.mdp, self.rewards, self.gamma = mdp, rewards, gamma
        self.sweeps = 0
        readers, reward = _readers(mdp), rewards[mdp.tables.label]
        self._n_pending = n_blocks = readers.first.size - 1
        self._work = _Workspace(
            reward,
            _common_rewards(mdp.tables, reward),
            readers,
            np.zeros(mdp.n_states + 2) if initial is None else initial.copy(),
            np.empty(mdp.n_states),
            np.arange(n_blocks, dtype=np.uint32),
            np.empty(n_blocks, np.uint32),
            np.zeros(n_blocks, bool),
            np.ones(n_blocks, bool),
            np.zeros(n_blocks, bool),
        )
        # After this many sweeps, discounting has shrunk the largest reward below the rounding
        # error of the smallest.
        sizes = np.abs(np.append(rewards, np.abs(self._work.v).max()))
        sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
        self._fading = float(MAX_SWEEPS)
        if gamma < 1 and sizes.size:
            spread = math.log(sizes.min()) - math.log(sizes.max())
            self._fading = (math.log(1e-17 * (1 - gamma)) + spread) / math.log(gamma)

    @property
    def v(self) -> np.ndarray:
        """float64[S + 2]"""
        return self._work.v

    @property
    def start_value(self) -> float:
        return float(self.v[self.mdp.tables.start] @ self.mdp.start_probability)

    def watch(self, states: np.ndarray) -> None:
        """From now on, `advance` returns after any sweep that may change these states' Q."""
        self._work.watched[:] = False
        self._work.watched[states // BLOCK] = True

    @cached_property
    def _horizon(self) -> float:
        distance = goal_distance(self.mdp)
        farthest = int(distance[distance < UNREACHABLE].max())
        return self._fading + farthest * (1 if self.mdp.deterministic else 4)

    @property
    def converged(self) -> bool:
        """Whether no value changes any more, or none can by more than rounding error.

        The second case ends values that decay toward 0 or flicker in their last bit.
        """
        if self._n_pending == 0:
            return True
        return self.gamma < 1 and self.sweeps >= self._fading and self.sweeps >= self._horizon

    def advance(self, until: int) -> "ValueIteration":
        """Sweep until `sweeps` reaches `until`, or the values converge."""
        t = self.mdp.tables
        arguments = t, self._work, self.gamma, (0,) * t.n_actions, t.slip or None
        while self.sweeps < until and not self.converged:
            stop_if_asked()
            pause = math.ceil(self._fading if self.sweeps < self._fading else self._horizon)
            sweeps = (until if self.gamma == 1 else min(until, pause)) - self.sweeps
            done, self._n_pending = _sweep(*arguments, self._n_pending, sweeps)
            self.sweeps += done
            if (self._work.stale & self._work.watched).any():
                break
        return self

    def converge(self) -> "ValueIteration":
        if not self.advance(MAX_SWEEPS).converged:
            raise InputError(
                f"gamma: value iteration has not converged after {MAX_SWEEPS:,} sweeps. "
                "Lower gamma, or give checkpoints."
            )
        return self

    @cached_property
    def _q(self) -> np.ndarray:
        return np.empty((self.mdp.n_states, self.mdp.n_actions))

    def _refresh(self, blocks: np.ndarray) -> None:
        _look_ahead(self.mdp.tables, self._work.reward, self.gamma, self._work.v, blocks, self._q)
        self._work.stale[blocks] = False

    def next_q(self) -> np.ndarray:
        """Return Q[S, A] of the next sweep. Every call updates and returns the same array."""
        self._refresh(np.flatnonzero(self._work.stale))
        return self._q

    def refresh_watched(self) -> np.ndarray:
        """Update that array for the watched states alone. Return the states that it took."""
        blocks = np.flatnonzero(self._work.stale & self._work.watched)
        self._refresh(blocks)
        states = (blocks[:, None] * BLOCK + np.arange(BLOCK)).ravel()
        return states[states < self.mdp.n_states]
