"""Epsilon-greedy: a random legal action with chance epsilon, and otherwise one of the best."""

import numpy as np

from hierrl.algorithms.tabular.table import TIED, Agent, pair_of
from hierrl.evaluation.policy import pick
from hierrl.jit import helper, u32, u64
from hierrl.streams import below, draw


@helper
def epsilon_greedy(agent: Agent, s: int, row: int, rng: int) -> tuple[int, int]:
    """Return the stream's next state, and the action."""
    table = agent.table
    rng, bits = draw(rng)
    explores = -u64(u32(bits) < u64(agent.epsilon * 2.0**32))  # a mask: a branch would miss
    if agent.general is not None:
        return rng, u64(pick(u64(table.ties[row]) | u64(agent.c.legal[s]) & explores, bits))
    a = u64(below(bits, len(agent.c.actions))) & explores | u64(table.greedy[row]) & ~explores
    return rng, u64(pick(u64(table.ties[row]), bits)) if a == TIED else a


@helper
def expected_value(agent: Agent, row: int) -> float:
    """Return the mean Q-value of the action that `epsilon_greedy` would take."""
    total, legal = 0.0, 0
    for a in range(len(agent.c.actions)):
        q = agent.table.q[pair_of(agent.c, row, a)]
        if agent.general is None or q > -np.inf:
            total, legal = total + q, legal + 1
    return (1 - agent.epsilon) * agent.table.v[row] + agent.epsilon / legal * total
