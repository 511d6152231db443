"""The graph of all that a policy can do: every tie-break and every outcome, from the start."""

from typing import NamedTuple

import numpy as np

from hierrl.evaluation.policy import Policy, choices, contains, next_tag, weight
from hierrl.jit import helper, i64, kernel
from hierrl.mdp.model import CLOCK, Tables, chance, edges, state_edges
from hierrl.mdp.numbering import enlarged, number, numbering, room

WON_NODE, LOST_NODE, FIRST_NODE = range(3)  # the start states follow the endings, in order

LINK = np.dtype(
    [(name, "u4") for name in ("source", "target", "choice", "edge")]
    + [("probability", "f8"), ("action", "u1")]
)


class Chain(NamedTuple):
    keys: np.ndarray  # int64[nodes]: tag << 32 | state
    links: np.ndarray  # LINK[n]: together by source, and within it by choice (one per action)
    doomed: bool  # the search met a way to lose or to stand still for ever


@helper
def _unseen_tag(policy: Policy) -> int:
    """Return a clock reading past all in the table. Later ones need not be told apart."""
    rows, latest = policy.keys.rows, 0
    for i in range(rows.used[0]):
        latest = max(latest, rows.keys[i] >> 32)
    return (latest | CLOCK - 1) + 1


@kernel
def unroll(t: Tables, policy: Policy, run: int, stop_if_doomed: bool) -> Chain:
    """Search depth first, since that meets a doomed state long before it has seen them all."""
    stack = np.empty(t.start.size + 32, np.int64)
    stack[WON_NODE], stack[LOST_NODE] = t.n_states, t.n_states + 1
    nodes = numbering(stack[:FIRST_NODE], stack.size)
    for i in range(t.start.size):
        stack[i] = number(nodes, i64(t.start[i]))
    links = np.empty(64, LINK)
    height, n_links, n_choices, doomed = t.start.size, 0, 0, False
    last_tag = _unseen_tag(policy)
    while height and not (doomed and stop_if_doomed):
        height -= 1
        node = stack[height]
        tag, s = nodes.keys[node] >> 32, nodes.keys[node] & 0xFFFFFFFF
        start, end = state_edges(t, s)
        most = (end - start) * t.n_actions
        if room(nodes) < most:
            nodes = enlarged(nodes, most)
        while links.size < n_links + most:
            links = np.concatenate((links, links))
        while stack.size < height + most:
            stack = np.concatenate((stack, stack))
        mask = choices(t, policy, run, s, tag)
        for a in range(t.n_actions):
            if not contains(mask, a):
                continue
            start, end = edges(t, s, a)
            taken = weight(policy, run, s, a, mask)
            after, stands_still = min(next_tag(policy.keys, tag, a), last_tag), True
            for edge in range(start, end):
                to, known = i64(t.successor[edge]), nodes.used[0]
                target = number(nodes, after << 32 | to if to < t.n_states else to)
                if target == known:
                    stack[height], height = target, height + 1
                link = links[n_links]
                link["source"], link["target"], link["edge"] = node, target, edge
                link["choice"], link["action"] = n_choices, a
                link["probability"] = taken * chance(t, s * t.n_actions + a, edge)
                n_links += 1
                doomed |= target == LOST_NODE
                stands_still &= target == node
            doomed |= stands_still
            n_choices += 1
    return Chain(nodes.keys[: nodes.used[0]], links[:n_links], doomed)
