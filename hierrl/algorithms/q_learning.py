"""Asynchronous, epsilon-greedy Q-learning.

    Q(s, a) += alpha (r + gamma max Q(s', .) - Q(s, a))

Epsilon is the chance of a random legal action, and ties are broken uniformly at random. A time
limit ends the episode, but the update still bootstraps.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from hierrl.algorithms.base import Algorithm, Snapshot
from hierrl.config.schema import Amount, Share
from hierrl.evaluation.policy import MARKOV, Keys, Policy, next_tag, pick
from hierrl.jit import helper, tight_kernel
from hierrl.mdp.model import CLOCK, MDP, Tables, sample_edge, sample_start
from hierrl.mdp.numbering import enlarged, number, numbering, room
from hierrl.progress import stop_if_asked
from hierrl.rewards import Task
from hierrl.streams import below, draw

_SLICE = 2**23  # steps per kernel call
_BATCH_BYTES = 2**23

# Where a run stands, so that the kernel can pause at any step.
_CURSOR = np.dtype([(name, "i8") for name in ("episodes", "steps", "left", "state", "tag")])


class _Lesson(NamedTuple):
    reward: np.ndarray  # float64[E]
    blank: np.ndarray  # float64[S, A]: the first Q-values, -inf where illegal
    gamma: float
    alpha: float
    epsilon: float
    initial_q: float
    max_steps: int


@helper
def _row(
    c: _Lesson, q: np.ndarray, v: np.ndarray, keys: Keys | None, s: np.uint64, tag: int
) -> np.uint64:
    """Return the row of the table for this state and history, starting a new one if need be."""
    if keys is None:
        return s
    used = keys.rows.used[0]
    row = np.uint64(number(keys.rows, tag << 32 | np.int64(s)))
    if row == used:
        v[row] = c.initial_q
        for a in range(q.shape[1]):
            q[row, a] = c.blank[s, a]
    return row


@helper
def _steps(
    t: Tables,
    c: _Lesson,
    q: np.ndarray,
    v: np.ndarray,
    keys: Keys | None,
    actions: tuple[int, ...],
    general: bool | None,
    s: np.uint64,
    tag: int,
    rng: np.uint64,
    most: int,
) -> tuple[np.uint64, int, np.uint64, int]:
    """Take up to `most` steps of an episode. `v` holds each row's maximum throughout.

    `general` is None if the world is deterministic and every action legal. numba compiles away
    the branches on it and on `keys`, and unrolls the loops over `actions`.
    """
    n, flat = np.uint64(len(actions)), q.reshape(-1)
    explores_below = np.uint64(c.epsilon * 2.0**32)
    row = _row(c, q, v, keys, s, tag)
    for step in range(most):
        rng, bits = draw(rng)
        if np.uint32(bits) < explores_below:
            a = np.uint64(below(bits, len(actions)))
            while general is not None and flat[row * n + a] == -np.inf:
                rng, bits = draw(rng)
                a = np.uint64(below(bits, len(actions)))
        else:
            ties = np.uint64(0)
            for b in range(len(actions)):
                ties |= np.uint64(flat[row * n + np.uint64(b)] == v[row]) << np.uint64(b)
            a = np.uint64(pick(ties, bits))

        edge = s * n + a
        if general is not None:
            rng, sampled = sample_edge(t, np.uint32(edge), rng)
            edge = np.uint64(sampled)
        s = np.uint64(t.successor[edge])
        ended = s >= np.uint64(t.n_states)
        if keys is not None:
            tag = next_tag(keys, tag, a)
        next_row = row if ended else _row(c, q, v, keys, s, tag)

        old, best = flat[row * n + a], v[row]
        # In this order the next state's value, which is the last to be ready, is needed last.
        new = (1 - c.alpha) * old + c.alpha * c.reward[edge]
        if not ended:
            new += c.alpha * c.gamma * v[next_row]
        flat[row * n + a] = new
        if general is not None or new < old:  # the maximum may have fallen
            best = new
            for b in range(len(actions)):
                best = max(best, flat[row * n + np.uint64(b)])
        v[row] = best if best > new else new

        if ended:
            return s, tag, rng, step + 1
        row = next_row
    return s, tag, rng, most


@tight_kernel
def _learn(
    t: Tables,
    c: _Lesson,
    q: np.ndarray,
    v: np.ndarray,
    keys: Keys | None,
    actions: tuple[int, ...],
    general: bool | None,
    cursors: np.ndarray,
    rngs: np.ndarray,
    episodes: int,
) -> bool:
    """Bring each run up to `episodes`. Return False on pausing, for time or for more rows."""
    budget = _SLICE
    for run in range(cursors.size):
        at = cursors[run]
        while at["episodes"] < episodes:
            if at["left"] == 0:
                rngs[run], at["state"] = sample_start(t, rngs[run])
                at["left"], at["tag"] = c.max_steps, 0
            most = min(at["left"], budget)
            if keys is not None:
                most = min(most, room(keys.rows) - 1)
            if most <= 0:
                return False
            s, tag = np.uint64(at["state"]), at["tag"]
            at["state"], at["tag"], rngs[run], taken = _steps(
                t, c, q[run], v[run], keys, actions, general, s, tag, rngs[run], most
            )
            budget -= taken
            at["steps"] += taken
            at["left"] = at["left"] - taken if at["state"] < t.n_states else 0
            at["episodes"] += at["left"] == 0
    return True


def _history_keys(task: Task) -> Keys | None:
    history = task.mdp.history
    if history is None:
        return None
    tick = CLOCK if task.amounts.get(history.clock_event) else 0
    return Keys(numbering(np.empty(0, np.int64), 2**13), history.keep, history.add + tick)


def _with_rows(table: np.ndarray, rows: int) -> np.ndarray:
    larger = np.empty((1, rows, *table.shape[2:]))
    larger[:, : table.shape[1]] = table
    return larger


class QLearning(Algorithm):
    alpha: Annotated[Share, Field(gt=0)] = 0.1
    epsilon: Share = 0.8
    initial_q: Amount = 0.0

    def batch_size(self, mdp: MDP) -> int:
        fit = _BATCH_BYTES // (8 * mdp.n_states * mdp.n_actions)
        return 1 if mdp.history else min(max(fit, 1), 256)

    def train(
        self, task: Task, observed: Any, checkpoints: Sequence[int], rngs: np.ndarray
    ) -> Iterator[Snapshot]:
        mdp, keys = task.mdp, _history_keys(task)
        blank = task.constant_q(self.initial_q)
        lesson = _Lesson(
            task.edge_reward,
            blank,
            task.gamma,
            self.alpha,
            self.epsilon,
            self.initial_q,
            mdp.max_steps,
        )
        q = np.tile(blank[:0] if keys else blank, (len(rngs), 1, 1))
        v = np.full(q.shape[:2], self.initial_q)
        kind = (0,) * mdp.n_actions, None if mdp.deterministic and mdp.legal.all() else True
        cursors = np.zeros(len(rngs), _CURSOR)
        for episodes in checkpoints:
            done = False
            while not done:
                stop_if_asked()
                if keys and room(keys.rows) <= 1:
                    keys = keys._replace(rows=enlarged(keys.rows, 3 * keys.rows.keys.size))
                if keys and q.shape[1] < keys.rows.keys.size:
                    q, v = (_with_rows(table, keys.rows.keys.size) for table in (q, v))
                done = _learn(mdp.tables, lesson, q, v, keys, *kind, cursors, rngs, episodes)
            yield Snapshot(episodes, Policy(q, keys=keys or MARKOV), cursors["steps"])
