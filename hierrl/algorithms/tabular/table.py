"""The table of Q-values, and the few things that a rule can do with it.

Each row's maximum and its greedy actions are kept beside Q. The next action then seldom waits for
the last update, and the processor can overlap several steps.
"""

from typing import NamedTuple

import numpy as np

from hierrl.evaluation.policy import Keys, lowest
from hierrl.jit import helper, i64, u64
from hierrl.mdp.model import Tables
from hierrl.mdp.numbering import number

TIED = u64(255)


class Constants(NamedTuple):
    """numba compiles one kernel for each length of `actions`, with its loops unrolled."""

    reward: np.ndarray  # float64[E]: what the learner sees
    unshaped: np.ndarray  # float64[E]
    blank: np.ndarray  # float64[S * A]: the first Q-values, -inf where illegal
    legal: np.ndarray  # [S]: masks
    actions: tuple[int, ...]
    gamma: float
    initial_q: float
    max_steps: int


class Table(NamedTuple):
    q: np.ndarray  # float64[rows * A]
    v: np.ndarray  # float64[rows]: max Q
    ties: np.ndarray  # [rows]: the mask of the actions that have it
    greedy: np.ndarray  # uint8[rows]: the one that does, or TIED. Unused if `general`


class Agent(NamedTuple):
    """One run in one episode. numba compiles away the branches on whether a field is None."""

    t: Tables
    c: Constants
    table: Table
    keys: Keys | None  # None if the rows are the states
    general: bool | None  # None if, besides, every action is legal
    chance: bool | None  # None if each action has one outcome
    run: int
    alpha: float
    epsilon: float


class Step(NamedTuple):
    state: int
    row: int
    action: int
    edge: int
    next_state: int
    next_row: int  # `row` again at an ending, so that it is always safe to read
    ended: bool


@helper
def pair_of(c: Constants, row: int, action: int) -> int:
    return row * u64(len(c.actions)) + u64(action)


@helper
def _rescan(c: Constants, table: Table, general: bool | None, row: int) -> None:
    first = row * u64(len(c.actions))
    best, ties = table.q[first], u64(0)
    for a in range(1, len(c.actions)):
        best = best if best > table.q[first + u64(a)] else table.q[first + u64(a)]
    for a in range(len(c.actions)):
        ties |= u64(table.q[first + u64(a)] == best) << u64(a)
    table.v[row], table.ties[row] = best, ties
    if general is None:
        table.greedy[row] = TIED if ties & (ties - u64(1)) else lowest(ties)


@helper
def row_of(c: Constants, table: Table, keys: Keys | None, s: int, tag: int) -> int:
    """Return the row for this state and history, starting a new one if need be."""
    if keys is None:
        return s
    used = keys.rows.used[0]
    row = u64(number(keys.rows, tag << 32 | i64(s)))
    if row == used:
        table.v[row], table.ties[row] = c.initial_q, c.legal[s]
        for a in range(len(c.actions)):
            table.q[pair_of(c, row, a)] = c.blank[pair_of(c, s, a)]
    return row


@helper
def set_q(c: Constants, table: Table, general: bool | None, row: int, a: int, new: float) -> None:
    pair = row * u64(len(c.actions)) + a
    old, best = table.q[pair], table.v[row]
    table.q[pair], table.v[row] = new, best if best > new else new
    # The maximum seldom falls or passes to another action. `general` keeps no `greedy` to go by.
    overtakes = (new >= best) & (new > old) & (a != u64(table.greedy[row]))
    if general is not None or ((new < old) & (old == best)) | overtakes:
        _rescan(c, table, general, row)


@helper
def move_toward(agent: Agent, step: Step, future: float) -> None:
    """Q(s, a) <- (1 - alpha) Q(s, a) + alpha (r + gamma future), with no future at an ending."""
    c, alpha = agent.c, agent.alpha
    old = agent.table.q[step.row * u64(len(c.actions)) + step.action]
    new = (1 - alpha) * old + alpha * c.reward[step.edge]
    if not step.ended:
        new += alpha * c.gamma * future
    set_q(c, agent.table, agent.general, step.row, step.action, new)
