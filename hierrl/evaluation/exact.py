"""What rollouts estimate, computed exactly: under the same time limit and uniform tie-breaks."""

from typing import NamedTuple

import numpy as np

from hierrl.evaluation.chain import FIRST_NODE, LOST_NODE, WON_NODE, Chain
from hierrl.jit import i64, kernel
from hierrl.mdp.graph import group_by
from hierrl.mdp.model import MDP

_NEGLIGIBLE = 1e-18  # of probability in one state; dropping it keeps the work local


class Expectation(NamedTuple):
    win_probability: float
    loss_probability: float
    steps: float


@kernel
def _can_end(chain: Chain) -> np.ndarray:
    into = group_by(chain.links["target"].copy(), chain.keys.size)
    can_end = np.arange(chain.keys.size) < FIRST_NODE
    queue = [WON_NODE, LOST_NODE]
    while queue:
        node = queue.pop()
        for i in into.members[into.first[node] : into.first[node + 1]]:
            source = i64(chain.links[i]["source"])
            if not can_end[source]:
                can_end[source] = True
                queue.append(source)
    return can_end


@kernel
def _flow(chain: Chain, start: np.ndarray, limit: int) -> tuple[float, float, float]:
    """Push the distribution over states forward, one step at a time."""
    n_nodes, links = chain.keys.size, chain.links
    out, can_end = group_by(links["source"].copy(), n_nodes), _can_end(chain)
    mass, arriving = np.zeros(n_nodes), np.zeros(n_nodes)
    active, reached = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)
    for i in range(start.size):
        active[i], mass[FIRST_NODE + i] = FIRST_NODE + i, start[i]
    n_active, step = start.size, 0
    won = lost = steps = 0.0
    while n_active and step < limit:
        n_reached = 0
        for node in active[:n_active]:
            # What can never end is sure to use up the time that is left.
            steps += mass[node] * (1 if can_end[node] else limit - step)
            if can_end[node] and mass[node] > _NEGLIGIBLE:
                for j in range(out.first[node], out.first[node + 1]):
                    link = links[out.members[j]]
                    target, flow = link["target"], mass[node] * link["probability"]
                    if arriving[target] == 0 and target >= FIRST_NODE and flow > 0:
                        reached[n_reached], n_reached = target, n_reached + 1
                    arriving[target] += flow
            mass[node] = 0.0
        won, lost = won + arriving[WON_NODE], lost + arriving[LOST_NODE]
        arriving[WON_NODE] = arriving[LOST_NODE] = 0.0
        mass, arriving, active, reached = arriving, mass, reached, active
        n_active, step = n_reached, step + 1
    return won, lost, steps


def expectation(mdp: MDP, chain: Chain, limit: int) -> Expectation:
    """`chain` must be whole: unrolled without stopping if doomed."""
    return Expectation(*(round(x, 12) for x in _flow(chain, mdp.start_probability, limit)))
