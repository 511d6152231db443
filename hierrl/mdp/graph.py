"""Distances and cycles in an MDP's transition graph. All are iterative and take linear time."""

from typing import NamedTuple

import numpy as np

from hierrl.jit import i64, kernel
from hierrl.mdp.memo import per_mdp
from hierrl.mdp.model import MDP

UNREACHABLE = 2**30


class Groups(NamedTuple):
    """Group g holds members[first[g]] to members[first[g + 1] - 1]."""

    first: np.ndarray
    members: np.ndarray


@kernel
def group_by(keys: np.ndarray, n_groups: int) -> Groups:
    """Group the indices of `keys` by their key, with a counting sort."""
    first = np.zeros(n_groups + 2, np.uint32)
    for key in keys:
        first[key + 2] += 1
    for group in range(n_groups):
        first[group + 2] += first[group + 1]
    members = np.empty(keys.size, np.uint32)
    for i in range(keys.size):
        members[first[keys[i] + 1]] = i
        first[keys[i] + 1] += 1
    return Groups(first[:-1], members)


@per_mdp
def _edges_into(mdp: MDP) -> Groups:
    return group_by(mdp.tables.successor, mdp.n_states + 2)


@kernel
def spread_back(
    into: Groups, source: np.ndarray, last: np.ndarray, usable: np.ndarray
) -> np.ndarray:
    """Return the fewest steps in which each node can take one of the edges listed in `last`.

    `usable` is a mask of the edges allowed on the way, or is empty to allow all.
    """
    steps = np.full(into.first.size - 1, UNREACHABLE, np.int32)
    queue = np.empty(steps.size, np.uint32)
    head = tail = 0
    for edge in last:
        if steps[source[edge]] == UNREACHABLE:
            steps[source[edge]], queue[tail] = 1, source[edge]
            tail += 1
    while head < tail:
        s = queue[head]
        head += 1
        for edge in into.members[into.first[s] : into.first[s + 1]]:
            if steps[source[edge]] == UNREACHABLE and (usable.size == 0 or usable[edge]):
                steps[source[edge]], queue[tail] = steps[s] + 1, source[edge]
                tail += 1
    return steps


def steps_until(mdp: MDP, last: np.ndarray, usable: np.ndarray | None = None) -> np.ndarray:
    """Return the fewest steps [S + 2] in which each state can take one of the edges `last`.

    `last` and `usable`, the edges allowed on the way, are masks over edges.
    """
    listed = np.flatnonzero(last).astype(np.uint32)
    usable = np.empty(0, bool) if usable is None else usable
    return spread_back(_edges_into(mdp), mdp.source, listed, usable)


@per_mdp
def goal_distance(mdp: MDP) -> np.ndarray:
    """Return D(s, S_T) of Definition 2.1 for all S + 2 indices. It is 0 at `won`."""
    steps = steps_until(mdp, mdp.tables.successor == mdp.won)
    steps[mdp.won] = 0
    return steps


@kernel
def path_of(successor: np.ndarray, chosen: np.ndarray, s: int) -> tuple[np.ndarray, int]:
    """Take each state's chosen edge, from s to an ending or a repeat.

    Return those edges, and how many of them come before the loop.
    """
    reached_at, path = np.zeros(chosen.size, np.uint32), np.empty(chosen.size, np.uint32)
    length = 0
    while s < chosen.size and reached_at[s] == 0:
        reached_at[s], path[length] = length + 1, chosen[s]
        s, length = i64(successor[chosen[s]]), length + 1
    return path[:length], reached_at[s] - 1 if s < chosen.size else length


def shortest_path(
    mdp: MDP, s: int, last: np.ndarray, usable: np.ndarray | None = None
) -> list[int] | None:
    """Return the fewest edges that lead from s over `usable` edges and end with one of `last`."""
    steps, successor = steps_until(mdp, last, usable), mdp.tables.successor
    if steps[s] == UNREACHABLE:
        return None
    left = steps[mdp.source] - 1
    onward = (steps[successor] == left) & (True if usable is None else usable)
    nearer = np.flatnonzero(np.where(left == 0, last, onward))[::-1]
    chosen = np.zeros(mdp.n_states, np.uint32)
    chosen[mdp.source[nearer]] = nearer  # the last write stays, which is the state's first edge
    return path_of(successor, chosen, s)[0][: steps[s]].tolist()


def within_components(source: np.ndarray, target: np.ndarray, n_nodes: int) -> np.ndarray:
    """Return which of the edges source -> target lie on a cycle."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    moves = source != target
    links = (np.ones(np.count_nonzero(moves), bool), (source[moves], target[moves]))
    component = connected_components(csr_array(links, (n_nodes, n_nodes)), connection="strong")[1]
    return component[source] == component[target]


@per_mdp
def on_cycle(mdp: MDP) -> np.ndarray:
    """Return which edges can be taken twice in an episode, if at different times."""
    source, target = (but_for_the_clock(mdp, s) for s in (mdp.source, mdp.tables.successor))
    return within_components(source, target, int(max(source.max(), target.max())) + 1)


def but_for_the_clock(mdp: MDP, states: np.ndarray) -> np.ndarray:
    """Number the states and endings so that those that differ only in a clock are equal."""
    return states if mdp.timeless is None else _timeless_numbers(mdp)[states]


@per_mdp
def _timeless_numbers(mdp: MDP) -> np.ndarray:
    assert mdp.timeless is not None
    return np.unique(np.append(mdp.timeless, [-2, -1]), return_inverse=True)[1]


def shortest_win(mdp: MDP) -> float | None:
    """Return the fewest steps that can win, averaged over the starts; None if some cannot."""
    distance = goal_distance(mdp)[mdp.tables.start]
    if (distance == UNREACHABLE).any():
        return None
    return int(distance[0]) if distance.size == 1 else float(distance @ mdp.start_probability)


def loop_through(mdp: MDP, edge: int) -> list[int]:
    """Return a shortest cycle that ends with this edge."""
    last = np.arange(mdp.tables.label.size) == edge
    return shortest_path(mdp, int(mdp.tables.successor[edge]), last) or []


def endless(source: np.ndarray, choice: np.ndarray, target: np.ndarray, n_nodes: int) -> np.ndarray:
    """Return which edges some policy can repeat forever: those of the graph's end components.

    Edges with the same `choice` are the outcomes of one action, so they stand or fall together.
    """
    kept = np.arange(source.size)
    spoilt = np.zeros(choice.max(initial=0) + 1, bool)
    while kept.size:
        cyclic = within_components(source[kept], target[kept], n_nodes)
        spoilt[choice[kept[~cyclic]]] = True
        survives = ~spoilt[choice[kept]]
        kept = kept[survives]
        if (survives == cyclic).all():
            break
    return np.bincount(kept, minlength=source.size) > 0


def action_names(mdp: MDP, path: list[int]) -> list[str]:
    return [mdp.actions[a] for a in mdp.pair_of_edge[path] % mdp.n_actions]


def spell(actions: list[str], most: int = 12) -> str:
    more = f", ... ({len(actions):,} steps)" if len(actions) > most else ""
    return ", ".join(actions[:most]) + more
