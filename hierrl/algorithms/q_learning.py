"""Asynchronous, epsilon-greedy Q-learning.

    Q(s, a) <- (1 - alpha) Q(s, a) + alpha (r + gamma max Q(s', .))

Epsilon is the chance of a random legal action, and ties are broken uniformly at random. A time
limit ends the episode, but the update still bootstraps.

Each row's maximum and its greedy actions are kept beside Q. The next action then seldom waits for
the last update, and the processor can overlap several steps.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from hierrl.algorithms.base import Algorithm, Snapshot
from hierrl.config.schema import Amount, Share, one_of
from hierrl.errors import InputError
from hierrl.evaluation.policy import MARKOV, Keys, Policy, lowest, next_tag, pick
from hierrl.jit import helper, i64, prefetch, tight_kernel, u32, u64
from hierrl.mdp.graph import Groups, group_by, per_mdp
from hierrl.mdp.model import CLOCK, MDP, Tables, own_edges, sample_edge, sample_start
from hierrl.mdp.numbering import enlarged, number, numbering, room
from hierrl.progress import stop_if_asked
from hierrl.rewards.task import Task
from hierrl.streams import below, draw
from hierrl.worlds.base import World

_SLICE = 2**23  # steps per kernel call
_BATCH_BYTES = 2**22
_TIED = u64(255)
_NO_LIMIT = 2**62

# Where a run stands, so that the kernel can pause at any step.
_CURSOR = np.dtype([(name, "i8") for name in ("episodes", "steps", "left", "state", "tag")])


class _Constants(NamedTuple):
    """numba compiles one kernel for each length of `actions`, with its loops unrolled."""

    reward: np.ndarray  # float64[E]
    blank: np.ndarray  # float64[S * A]: the first Q-values, -inf where illegal
    legal: np.ndarray  # [S]: masks
    actions: tuple[int, ...]
    gamma: float
    alpha: float
    epsilon: float
    initial_q: float
    max_steps: int


class _Table(NamedTuple):
    q: np.ndarray  # float64[rows * A]
    v: np.ndarray  # float64[rows]: max Q
    ties: np.ndarray  # [rows]: the mask of the actions that have it
    greedy: np.ndarray  # uint8[rows]: the one that does, or _TIED. Unused if `general`


class _Twins(NamedTuple):
    """States that differ only in the state of the reward machine."""

    group: np.ndarray  # [S]
    members: Groups


@helper
def _rescan(c: _Constants, table: _Table, general: bool | None, row: int) -> None:
    first = row * u64(len(c.actions))
    best, ties = table.q[first], u64(0)
    for a in range(1, len(c.actions)):
        best = best if best > table.q[first + u64(a)] else table.q[first + u64(a)]
    for a in range(len(c.actions)):
        ties |= u64(table.q[first + u64(a)] == best) << u64(a)
    table.v[row], table.ties[row] = best, ties
    if general is None:
        table.greedy[row] = _TIED if ties & (ties - u64(1)) else lowest(ties)


@helper
def _row(c: _Constants, table: _Table, keys: Keys | None, s: int, tag: int) -> int:
    """Return the row for this state and history, starting a new one if need be."""
    if keys is None:
        return s
    used, n = keys.rows.used[0], u64(len(c.actions))
    row = u64(number(keys.rows, tag << 32 | i64(s)))
    if row == used:
        table.v[row], table.ties[row] = c.initial_q, c.legal[s]
        for a in range(len(c.actions)):
            table.q[row * n + u64(a)] = c.blank[s * n + u64(a)]
    return row


@helper
def _prefetch_state(t: Tables, c: _Constants, table: _Table, keys: Keys | None, s: int) -> None:
    """Ask for all that the next step will read, so that its cache misses overlap."""
    pair = i64(s) * len(c.actions)
    prefetch(table.q if keys is None else c.blank, pair)
    first, last = own_edges(t, u32(pair))[0], own_edges(t, u32(pair + len(c.actions) - 1))[0]
    for edge in (first, last):
        prefetch(t.probability, edge)
        prefetch(t.successor, edge)
        prefetch(c.reward, edge)


@helper
def _move_toward(
    c: _Constants,
    table: _Table,
    general: bool | None,
    row: int,
    a: int,
    edge: int,
    next_row: int,
    ended: bool,
) -> None:
    """Q(s, a) <- (1 - alpha) Q(s, a) + alpha (r + gamma max Q(s', .)), with no s' at an ending."""
    q, v, pair = table.q, table.v, row * u64(len(c.actions)) + a
    old, best = q[pair], v[row]
    new = (1 - c.alpha) * old + c.alpha * c.reward[edge]
    if not ended:
        new += c.alpha * c.gamma * v[next_row]
    q[pair], v[row] = new, best if best > new else new
    # Without chance, the maximum seldom falls or passes to another action.
    overtakes = (new >= best) & (new > old) & (a != u64(table.greedy[row]))
    if general is not None or ((new < old) & (old == best)) | overtakes:
        _rescan(c, table, general, row)


@helper
def _update_every_stage(
    t: Tables,
    c: _Constants,
    table: _Table,
    general: bool | None,
    twins: _Twins,
    s: int,
    a: int,
    edge: int,
) -> None:
    """CRM: learn what the same step would have brought in each state of the machine."""
    n, group = u64(len(c.actions)), twins.group[s]
    outcome = edge - u64(own_edges(t, u32(s * n))[0]) if general is not None else a
    for i in range(twins.members.first[group], twins.members.first[group + u32(1)]):
        twin = u64(twins.members.members[i])
        its_edge = outcome + (
            u64(own_edges(t, u32(twin * n))[0]) if general is not None else twin * n
        )
        after = u64(t.successor[its_edge])
        _move_toward(c, table, general, twin, a, its_edge, after, after >= u64(t.n_states))


@helper
def _steps(
    t: Tables,
    c: _Constants,
    table: _Table,
    keys: Keys | None,
    general: bool | None,
    twins: _Twins | None,
    s: int,
    tag: int,
    rng: int,
    most: int,
) -> tuple[int, int, int, int]:
    """Take up to `most` steps of an episode.

    `general` is None if the world is deterministic and every action legal. numba compiles away
    the branches on it, on `keys` and on `twins`.
    """
    ties, greedy = table.ties, table.greedy
    n, explores_below = u64(len(c.actions)), u64(c.epsilon * 2.0**32)
    row = _row(c, table, keys, s, tag)
    for step in range(most):
        rng, bits = draw(rng)
        explores = -u64(u32(bits) < explores_below)  # all ones or none: a branch would miss
        usual = u64(greedy[row])
        if general is None:
            a = u64(below(bits, len(c.actions))) & explores | usual & ~explores
            a = u64(pick(u64(ties[row]), bits)) if a == _TIED else a
            edge = s * n + a
        else:
            a = u64(pick(u64(ties[row]) | u64(c.legal[s]) & explores, bits))
            rng, sampled = sample_edge(t, u32(s * n + a), rng)
            edge = u64(sampled)
        s = u64(t.successor[edge])
        ended = s >= u64(t.n_states)
        if general is not None and not ended:
            _prefetch_state(t, c, table, keys, s)
        if keys is not None:
            tag = next_tag(keys, tag, a)
        next_row = row if ended else _row(c, table, keys, s, tag)

        if twins is None:
            _move_toward(c, table, general, row, a, edge, next_row, ended)
        else:
            _update_every_stage(t, c, table, general, twins, row, a, edge)
        if ended:
            return s, tag, rng, step + 1
        row = next_row
    return s, tag, rng, most


@tight_kernel
def _learn(
    t: Tables,
    c: _Constants,
    tables: _Table,
    keys: Keys | None,
    general: bool | None,
    twins: _Twins | None,
    cursors: np.ndarray,
    rngs: np.ndarray,
    episodes: int,
    steps: int,
) -> bool:
    """Bring each run up to `episodes` or `steps`. Return False on pausing for time or rows."""
    budget = _SLICE
    for run in range(cursors.size):
        at, table = (
            cursors[run],
            _Table(tables.q[run], tables.v[run], tables.ties[run], tables.greedy[run]),
        )
        while at["episodes"] < episodes and at["steps"] < steps:
            if at["left"] == 0:
                rngs[run], at["state"] = sample_start(t, rngs[run])
                at["left"], at["tag"] = c.max_steps, 0
            most = min(at["left"], budget, steps - at["steps"])
            if keys is not None:
                most = min(most, room(keys.rows) - 1)
            if most <= 0:
                return False
            at["state"], at["tag"], rngs[run], taken = _steps(
                t, c, table, keys, general, twins, u64(at["state"]), at["tag"], rngs[run], most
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
    rows = numbering(np.empty(0, np.int64), 2**15 if tick else 2**14)
    return Keys(rows, history.keep, history.add + tick)


def _with_room(old: _Table, rows: int, n_actions: int) -> _Table:
    """Return one run's table with more rows. `_row` fills each in when it is first needed."""
    sizes = rows * n_actions, rows, rows, rows
    new = _Table(*(np.empty((1, size), a.dtype) for size, a in zip(sizes, old, strict=True)))
    for larger, smaller in zip(new, old, strict=True):
        larger[:, : smaller.shape[1]] = smaller
    return new


class QLearning(Algorithm):
    alpha: Annotated[Share, Field(gt=0)] = 0.1
    epsilon: Share = 0.8
    initial_q: Amount = 0.0
    checkpoint_unit: Annotated[str, one_of("episodes", "steps")] = "episodes"

    @property
    def unit(self) -> str:
        return self.checkpoint_unit

    def counting(self, unit: str | None) -> Self:
        return self.model_copy(update={"checkpoint_unit": unit or self.unit})

    def _twins(self, mdp: MDP) -> _Twins | None:
        return None

    def batch_size(self, mdp: MDP) -> int:
        fit = _BATCH_BYTES // (8 * mdp.n_states * mdp.n_actions)
        return 1 if mdp.history else min(max(fit, 1), 256)

    def train(
        self, task: Task, observed: Any, checkpoints: Sequence[int], rngs: np.ndarray
    ) -> Iterator[Snapshot]:
        mdp, keys = task.mdp, _history_keys(task)
        blank, actions = task.constant_q(self.initial_q).ravel(), (0,) * mdp.n_actions
        legal = mdp.legal_masks
        rates = task.gamma, self.alpha, self.epsilon, self.initial_q
        constants = _Constants(task.edge_reward, blank, legal, actions, *rates, mdp.max_steps)
        shape = len(rngs), 0 if keys else mdp.n_states
        tables = _Table(
            np.tile(blank[: shape[1] * mdp.n_actions], (len(rngs), 1)),
            np.full(shape, self.initial_q),
            np.tile(legal[: shape[1]], (len(rngs), 1)),
            np.full(shape, _TIED, np.uint8),
        )
        general = None if mdp.deterministic and mdp.legal.all() and not keys else True
        cursors, twins = np.zeros(len(rngs), _CURSOR), self._twins(mdp)
        for checkpoint in checkpoints:
            done, until = False, (checkpoint, _NO_LIMIT)[:: 1 if self.unit == "episodes" else -1]
            while not done:
                stop_if_asked()
                if keys and room(keys.rows) <= 1:
                    keys = keys._replace(rows=enlarged(keys.rows, 1))
                if keys and tables.v.size < keys.rows.keys.size:
                    tables = _with_room(tables, keys.rows.keys.size, mdp.n_actions)
                done = _learn(
                    mdp.tables, constants, tables, keys, general, twins, cursors, rngs, *until
                )
            q = tables.q.reshape(len(rngs), -1, mdp.n_actions)
            yield Snapshot(checkpoint, Policy(q, keys=keys or MARKOV), cursors["steps"])


@per_mdp
def _twins_of(mdp: MDP) -> _Twins | None:
    if mdp.stages is None:
        return None
    distinct, group = np.unique(mdp.stages.rest, return_inverse=True)
    return _Twins(group.astype(np.uint32), group_by(group.astype(np.uint32), distinct.size))


class CRM(QLearning):
    """Counterfactual experiences for reward machines (Toro Icarte and others, 2022)."""

    def check(self, task: Task, world: World) -> None:
        if task.mdp.stages and task.mdp.history:
            raise InputError("algorithm: crm needs `state: markov`. Change either.")

    def _twins(self, mdp: MDP) -> _Twins | None:
        return _twins_of(mdp)
