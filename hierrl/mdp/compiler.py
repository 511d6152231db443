"""Breadth-first enumeration of a world whose states are 63-bit codes and whose rules are jitted.

A world supplies `outcomes(rules, code, action, out) -> n`, which writes the action's n outcomes
into `out` (none if it is illegal), and a one-line kernel that passes that function to `explore`.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hierrl.errors import InputError
from hierrl.jit import template
from hierrl.mdp.labels import ILLEGAL, Labels
from hierrl.mdp.model import Tables
from hierrl.mdp.numbering import Numbering, enlarged, number, numbering, room
from hierrl.progress import tracked

WON, LOST = -2, -1  # the codes of the two endings
EDGES_PER_STATE = 32  # at most this many times `max_states` edges


class Outcomes(NamedTuple):
    code: np.ndarray
    probability: np.ndarray
    label: np.ndarray

    @classmethod
    def empty(cls, most: int) -> "Outcomes":
        return cls(np.empty(most, np.int64), np.empty(most), np.empty(most, np.int64))


class Search(NamedTuple):
    """A search in progress. `first` and `probability` stay empty in a deterministic world."""

    n_actions: int
    states: Numbering
    out: Outcomes
    first: np.ndarray
    successor: np.ndarray
    probability: np.ndarray
    label: np.ndarray
    label_seen: np.ndarray


Explorer = Callable[[Any, Search, int, int], tuple[int, int]]


@template
def explore(
    outcomes: Callable[..., int], rules: Any, search: Search, s: int, edge: int
) -> tuple[int, int]:
    """Expand states from s on, until none is left or a buffer is full. Return where it got."""
    states, out = search.states, search.out
    most = search.n_actions * out.code.size
    stochastic = search.first.size > 0
    while s < states.used[0] and room(states) >= most and edge + most <= search.label.size:
        here = states.keys[s]
        for a in range(search.n_actions):
            n = outcomes(rules, here, a, out)
            if n == 0:
                out.code[0], out.probability[0], out.label[0], n = LOST, 1.0, ILLEGAL, 1
            for i in range(n):
                code = out.code[i]
                if code == here:
                    search.successor[edge] = s
                else:
                    search.successor[edge] = code if code < 0 else number(states, code)
                search.label[edge] = out.label[i]
                search.label_seen[out.label[i]] = True
                if stochastic:
                    search.probability[edge] = out.probability[i]
                edge += 1
            if stochastic:
                search.first[s * search.n_actions + a + 1] = edge
        s += 1
    return s, edge


def too_large(max_states: int, what: str = "") -> InputError:
    return InputError(
        f"environment.max_states: the world has more than {what or f'{max_states:,} states'}. "
        "Make it smaller, or raise max_states if you have the memory."
    )


def _at_least(array: np.ndarray, size: int, used: int) -> np.ndarray:
    """Return the array with room for `size` items. An empty one is not in use, and stays so."""
    if not 0 < array.size < size:
        return array
    larger = np.empty(size, array.dtype)  # pages that are never written cost no memory
    larger[:used] = array[:used]
    return larger


def _with_room(search: Search, s: int, edge: int) -> Search:
    most = search.n_actions * search.out.code.size
    states = enlarged(search.states, most) if room(search.states) < most else search.states
    pairs = states.keys.size * search.n_actions
    size = max(pairs, 3 * edge // 2 + most) if edge + most >= search.label.size else 0
    return search._replace(
        states=states,
        first=_at_least(search.first, pairs + 1, s * search.n_actions + 1),
        successor=_at_least(search.successor, size, edge),
        probability=_at_least(search.probability, size, edge),
        label=_at_least(search.label, size, edge),
    )


def compile_rules(
    explorer: Explorer,
    rules: Any,
    *,
    starts: np.ndarray,
    start_cumulative: np.ndarray,
    n_actions: int,
    most_outcomes: int,
    labels: Labels,
    max_states: int,
    expected_states: int = 4096,
) -> tuple[Tables, Labels, np.ndarray]:
    """Return the tables, the labels less the events that never happen, and each state's code."""
    seed = int(most_outcomes > 1)
    search = Search(
        n_actions,
        numbering(starts, min(expected_states, max_states // 2)),
        Outcomes.empty(most_outcomes),
        np.zeros(seed, np.uint32),
        np.zeros(1, np.int32),
        np.zeros(seed),
        np.zeros(1, np.uint32),
        np.zeros(len(labels.ends), bool),
    )
    s = edge = 0
    with tracked("Enumerating states") as advance:
        while s < search.states.used[0]:
            search = _with_room(search, s, edge)
            done, (s, edge) = s, explorer(rules, search, s, edge)
            advance(s - done)
            if search.states.used[0] > max_states:
                raise too_large(max_states)
            if edge > (limit := min(EDGES_PER_STATE * max(max_states, 10**6), 2**31)):
                raise too_large(max_states, f"{limit:,} transitions")
    successor = search.successor[:edge]
    probability = search.probability[:edge]
    label = search.label[:edge]
    successor[successor < 0] += s - WON
    tables = Tables(
        s,
        n_actions,
        search.first[: s * n_actions + 1],
        successor.view(np.uint32),
        probability,
        label,
        np.arange(starts.size, dtype=np.uint32),
        start_cumulative,
    )
    rows = [row if seen else () for row, seen in zip(labels.rows, search.label_seen, strict=True)]
    return tables, replace(labels, rows=rows), search.states.keys[:s]
