"""Slippery actions."""

from dataclasses import replace

import numpy as np

from hierrl.jit import i64, kernel
from hierrl.mdp.model import MDP, Tables


@kernel
def _slipped(t: Tables, slip: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `first`, each new edge's probability, and the old edge that it copies."""
    n = t.n_actions
    twin = np.empty(t.label.size, np.uint32)  # the state's first action with the same outcome
    n_edges = 0
    for pair in range(t.label.size):
        other = pair - pair % n
        while t.successor[other] != t.successor[pair] or t.label[other] != t.label[pair]:
            other += 1
        twin[pair] = other
        n_edges += n * (other == pair)
    first = np.zeros(t.label.size + 1, np.uint32)
    probability, copied = np.zeros(n_edges), np.empty(n_edges, np.uint32)
    for pair in range(t.label.size):
        end = first[pair] + 1
        probability[first[pair]], copied[first[pair]] = 1 - slip, twin[pair]
        for other in range(pair - pair % n, pair - pair % n + n):
            edge = i64(first[pair])
            while edge < end and copied[edge] != twin[other]:
                edge += 1
            end += edge == end
            probability[edge] += slip / n
            copied[edge] = twin[other]
        first[pair + 1] = end
    return first, probability, copied


def with_slip(steady: MDP, slip: float) -> MDP:
    """With chance `slip`, a uniformly random action replaces the chosen one."""
    if slip == 0:
        return steady
    t = steady.tables
    first, probability, copied = _slipped(t, slip)
    tables = t._replace(
        first=first, successor=t.successor[copied], probability=probability, label=t.label[copied]
    )
    return replace(steady, tables=tables, slip=slip, steady=steady)
