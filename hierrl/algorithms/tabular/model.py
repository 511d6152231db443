"""Dyna's model of the world: what has been tried, and how often each outcome has followed."""

from typing import NamedTuple

import numpy as np

from hierrl.algorithms.tabular.table import Agent, Step, pair_of
from hierrl.evaluation.policy import Keys, next_tag, pick
from hierrl.jit import helper, i64, u64
from hierrl.mdp.model import MDP, Tables, edges
from hierrl.mdp.numbering import find
from hierrl.streams import below, draw, fraction


class Model(NamedTuple):
    visited: np.ndarray  # uint32[runs, rows]: the rows, in the order of their first steps
    n_visited: np.ndarray  # int64[runs, 1]
    tried: np.ndarray  # [runs, rows]: masks of actions
    counts: np.ndarray  # int64[runs, outcomes]: empty without chance


def empty_model(mdp: MDP, runs: int, rows: int) -> Model:
    outcomes = mdp.tables.successor.size * (mdp.n_actions if mdp.tables.slip else 1)
    return Model(
        np.zeros((runs, rows), np.uint32),
        np.zeros((runs, 1), np.int64),
        np.zeros((runs, rows), mdp.legal_masks.dtype),
        np.zeros((runs, 0 if mdp.deterministic else outcomes), np.int64),
    )


@helper
def _outcome(t: Tables, action: int, edge: int) -> int:
    """With slip, a state's actions share their edges, and each counts them apart."""
    return i64(edge) * t.n_actions + i64(action) if t.slip else i64(edge)


@helper
def remember(model: Model, agent: Agent, step: Step) -> None:
    run = agent.run
    if model.tried[run, step.row] == 0:
        model.visited[run, model.n_visited[run, 0]] = step.row
        model.n_visited[run, 0] += 1
    model.tried[run, step.row] |= u64(1) << step.action
    if model.counts.size:
        model.counts[run, _outcome(agent.t, step.action, step.edge)] += 1


@helper
def _seen_edge(counts: np.ndarray, t: Tables, s: int, action: int, bits: int) -> int:
    edge, end = edges(t, i64(s), i64(action))
    total = 0
    for other in range(edge, end):
        total += counts[_outcome(t, action, other)]
    left = i64(fraction(bits) * total) - counts[_outcome(t, action, edge)]
    while left >= 0:
        edge += 1
        left -= counts[_outcome(t, action, edge)]
    return u64(edge)


@helper
def imagine(model: Model, agent: Agent, keys: Keys | None, rng: int) -> tuple[int, Step, float]:
    """Draw a visited row, an action tried there, and an outcome. Return max Q(s', .) too."""
    t, run, (rng, bits) = agent.t, agent.run, draw(rng)
    s = row = u64(model.visited[run, u64(below(bits, model.n_visited[run, 0]))])
    action = u64(pick(u64(model.tried[run, row]), bits << u64(32)))
    if keys is not None:
        s = u64(keys.rows.keys[row] & 0xFFFFFFFF)
    edge = pair_of(agent.c, s, action)
    if agent.chance is not None:
        edge = u64(edges(t, i64(s), i64(action))[0])
        if model.counts.size:
            rng, bits = draw(rng)
            edge = _seen_edge(model.counts[run], t, s, action, bits)
    after = u64(t.successor[edge])
    ended = after >= u64(t.n_states)
    step = Step(s, row, action, edge, after, row if ended else after, ended)
    if keys is not None:
        tag = next_tag(keys, keys.rows.keys[row] >> 32, action)
        found = find(keys.rows, tag << 32 | i64(after))
        return rng, step, agent.c.initial_q if found < 0 else agent.table.v[found]
    return rng, step, agent.table.v[step.next_row]
