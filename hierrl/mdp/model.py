"""A finite MDP whose transitions carry events, not rewards.

States are numbered from 0 and are all non-terminal. An episode ends on a transition into one of
two extra indices: `won` = S and `lost` = S + 1. The pair (s, a) has the index s * A + a, and one
or more edges. An illegal pair has one edge, into `lost`, with the label ILLEGAL.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hierrl.jit import helper, i64, u32, u64
from hierrl.mdp.labels import ILLEGAL, Labels
from hierrl.streams import below, draw, fraction

MAX_ACTIONS = 64  # a set of actions is a 64-bit mask
MAX_ONCE_OBJECTS = 31  # their flags share a 63-bit code with a 32-bit state


class Tables(NamedTuple):
    """The arrays that kernels read.

    In the compact layout `first` and `probability` are empty, and edge i belongs to pair i. There,
    with chance `slip`, the edge of a uniformly random action of the same state is taken instead.
    """

    n_states: int
    n_actions: int
    first: np.ndarray  # uint32[S * A + 1]: pair i owns the edges first[i] to first[i + 1] - 1
    successor: np.ndarray  # uint32[E]
    probability: np.ndarray  # float64[E]
    label: np.ndarray  # uint32[E]: a row of `Labels`
    start: np.ndarray  # uint32[starts]
    start_cumulative: np.ndarray  # float64[starts]
    slip: float = 0.0


class History(NamedTuple):
    """What a tabular learner adds to the state in its key, though the dynamics ignore it.

    It is a tag that starts at 0. Action a turns it into (tag & keep[a]) + add[a].
    """

    keep: np.ndarray  # int64[A]
    add: np.ndarray  # int64[A]
    clock_event: str  # while this event pays, the tag also counts the steps, from CLOCK upward


CLOCK = 8


class Stages(NamedTuple):
    """A reward machine's part in each state."""

    names: tuple[str, ...]
    of_state: np.ndarray  # [S]: an index into `names`
    rest: np.ndarray  # [S]: equal for states that differ in nothing else


@dataclass(frozen=True, eq=False)
class MDP:
    tables: Tables
    labels: Labels
    actions: tuple[str, ...]
    max_steps: int
    subgoals: np.ndarray | None = None  # [S]: how many are achieved, if the world has any
    history: History | None = None
    timeless: np.ndarray | None = None  # [S]: equal for states that differ only in a clock
    stages: Stages | None = None

    @property
    def n_states(self) -> int:
        return self.tables.n_states

    @property
    def n_actions(self) -> int:
        return self.tables.n_actions

    @property
    def won(self) -> int:
        return self.n_states

    @property
    def lost(self) -> int:
        return self.n_states + 1

    @property
    def deterministic(self) -> bool:
        """Whether each action has one outcome. The start may still be random."""
        return self.tables.first.size == 0 and self.tables.slip == 0

    @property
    def actions_share_outcomes(self) -> bool:
        """True only if whatever one action can lead to, each of the others can too."""
        return self.tables.slip > 0

    @property
    def predictable(self) -> bool:
        """Whether a list of actions fixes the whole episode, as the paper assumes."""
        return self.deterministic and self.tables.start.size == 1

    @property
    def start_probability(self) -> np.ndarray:
        return np.diff(self.tables.start_cumulative, prepend=0.0)

    @cached_property
    def pair_of_edge(self) -> np.ndarray:
        """uint32[E]: the pair that owns each edge."""
        first, pairs = self.tables.first, np.arange(self.n_states * self.n_actions, dtype=np.uint32)
        return np.repeat(pairs, np.diff(first)) if first.size else pairs

    @cached_property
    def source(self) -> np.ndarray:
        """uint32[E]: the state that each edge leaves."""
        return self.pair_of_edge // self.n_actions

    @cached_property
    def legal(self) -> np.ndarray:
        """bool[S, A]"""
        t = self.tables
        label = t.label[t.first[:-1]] if t.first.size else t.label
        return (label != ILLEGAL).reshape(self.n_states, self.n_actions)

    @cached_property
    def legal_masks(self) -> np.ndarray:
        """[S]: the same as bits, in the smallest type that holds them."""
        bits = np.uint64(1) << np.arange(self.n_actions, dtype=np.uint64)
        return self.legal @ bits.astype(np.min_scalar_type(2**self.n_actions - 1))

    @cached_property
    def digest(self) -> str:
        """Changes whenever the dynamics or the events do."""
        rows = [[(event, str(thing), n) for event, thing, n in row] for row in self.labels.rows]
        *arrays, slip = self.tables[2:]
        digest = hashlib.sha256(repr((self.labels.events, rows, self.max_steps, slip)).encode())
        for array in arrays:
            digest.update(array.data)
        return digest.hexdigest()[:16]

    def per_pair(self, per_edge: np.ndarray) -> np.ndarray:
        """Return the expectation [S, A] of a number given for each edge."""
        t = self.tables
        if t.first.size:
            per_edge = np.add.reduceat(per_edge * t.probability, t.first[:-1])
        own = per_edge.reshape(self.n_states, self.n_actions)
        return (1 - t.slip) * own + t.slip * own.mean(axis=1, keepdims=True) if t.slip else own

    @property
    def n_outcomes(self) -> int:
        """Over all pairs."""
        return self.tables.label.size * (self.n_actions if self.tables.slip else 1)

    def outcomes(self, pairs: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """Return (first, edge, probability): pair i can take edge[first[i]:first[i + 1]]."""
        t, n = self.tables, self.n_actions
        pairs = np.arange(self.n_states * n) if pairs is None else pairs
        if t.first.size:
            start, counts = t.first[pairs].astype(int), np.diff(t.first)[pairs].astype(int)
        else:
            start = pairs - pairs % n * (t.slip > 0)
            counts = np.full(pairs.size, n if t.slip else 1)
        first = np.append(0, np.cumsum(counts))
        edge = np.arange(first[-1]) + np.repeat(start - first[:-1], counts)
        if t.first.size:
            return first, edge, t.probability[edge]
        return first, edge, t.slip / n + (1 - t.slip) * (edge == np.repeat(pairs, counts))

    def transition_matrix(self, pairs: np.ndarray | None = None) -> Any:
        """Return P as scipy CSR [pairs, S]. A row is short of 1 where the episode can end."""
        from scipy.sparse import csr_matrix

        first, edge, probability = self.outcomes(pairs)
        shape = first.size - 1, self.n_states + 2
        matrix = csr_matrix((probability, self.tables.successor[edge], first), shape)
        matrix.sum_duplicates()
        return matrix[:, : self.n_states]


def with_slip(t: Tables, slip: float) -> Tables:
    """With chance `slip`, a uniformly random action replaces the chosen one."""
    return t._replace(slip=float(slip))


@helper
def own_edges(t: Tables, pair: int) -> tuple[int, int]:
    """Return the range of the edges that the pair owns."""
    if t.first.size == 0:
        return pair, pair + 1
    return i64(t.first[pair]), i64(t.first[pair + 1])


@helper
def state_edges(t: Tables, s: int) -> tuple[int, int]:
    return own_edges(t, s * t.n_actions)[0], own_edges(t, (s + 1) * t.n_actions - 1)[1]


@helper
def edges(t: Tables, s: int, a: int) -> tuple[int, int]:
    """Return the range of the edges that the action can take."""
    return state_edges(t, s) if t.slip else own_edges(t, s * t.n_actions + a)


@helper
def chance(t: Tables, pair: int, edge: int) -> float:
    if t.first.size:
        return t.probability[edge]
    return t.slip / t.n_actions + (1 - t.slip) * (edge == pair)


@helper
def sample_edge(t: Tables, first_pair: int, a: int, rng: int) -> tuple[int, int]:
    """`first_pair` is that of the state. No branch predictor can guess a draw, so few branch."""
    if t.first.size == 0:
        if not t.slip:
            return rng, first_pair + a
        rng, bits = draw(rng)
        slips = -i64(fraction(bits << u64(24)) < t.slip)
        return rng, first_pair + (below(bits, t.n_actions) & slips | a & ~slips)
    rng, bits = draw(rng)
    edge, end = own_edges(t, u32(first_pair + a))
    after_one = fraction(bits) - t.probability[u32(edge)]
    left = after_one - t.probability[u32(min(edge + 1, end - 1))]
    edge = min(edge + (after_one >= 0) + (left >= 0), end - 1)
    while (edge + 1 < end) & (left >= t.probability[u32(edge)]):
        left -= t.probability[u32(edge)]
        edge += 1
    return rng, edge


@helper
def sample_start(t: Tables, rng: int) -> tuple[int, int]:
    rng, bits = draw(rng)
    u, low, high = fraction(bits), 0, t.start.size - 1
    while low < high:
        middle = (low + high) // 2
        if t.start_cumulative[middle] > u:
            high = middle
        else:
            low = middle + 1
    return rng, i64(t.start[low])
