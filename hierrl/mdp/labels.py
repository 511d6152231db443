"""What happens on a transition: a set of (event, object, count). Edges share rows of this table."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

ILLEGAL = 0  # the row of an action that may not be taken

# The count is usually 1. For `native` and for a wrapper, it is the amount that the code pays.
Occurrence = tuple[str, Hashable, float]


class Named(NamedTuple):
    """One of several objects that may share a name. Each pays `once` by itself."""

    name: str
    number: int

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Labels:
    events: tuple[str, ...]
    rows: Sequence[Sequence[Occurrence]]  # a row that no edge has is empty
    ends: np.ndarray  # bool[L]: the episode ends on these edges
    single_use: tuple[str, ...] = ()  # events that no object can cause twice in an episode
    coded: tuple[str, ...] = ()  # events whose count is a reward that the world's code pays
    finals: Sequence[Hashable] = ()  # if known, for each row that ends: the state that it ends in

    @classmethod
    def none(cls) -> "Labels":
        """For an MDP whose labels only index a table of rewards."""
        return cls((), (), np.empty(0, bool))

    @cached_property
    def _entries(self) -> tuple[list[tuple[str, Hashable]], np.ndarray, np.ndarray, np.ndarray]:
        """The distinct (event, object) pairs; then each occurrence's row, pair and count."""
        pairs: dict[tuple[str, Hashable], int] = {}
        found = [
            (row, pairs.setdefault((event, thing), len(pairs)), count)
            for row, happened in enumerate(self.rows)
            for event, thing, count in happened
        ]
        row, pair, count = np.array(found, float).reshape(-1, 3).T
        return list(pairs), row.astype(int), pair.astype(int), count

    @property
    def pairs(self) -> list[tuple[str, Hashable]]:
        """Each (event, object) that happens somewhere."""
        return self._entries[0]

    def totals(self, weights: Iterable[float]) -> np.ndarray:
        """Return each row's sum of count x weight, given a weight for each of `pairs`."""
        _, row, pair, count = self._entries
        return np.bincount(row, count * np.fromiter(weights, float)[pair], len(self.rows))

    def count(self, event: str) -> np.ndarray:
        """float64[L]"""
        return self.totals(name == event for name, _ in self.pairs)

    @cached_property
    def occurs(self) -> np.ndarray:
        """bool[L]: the rows that some legal edge has."""
        return np.array([bool(happened) for happened in self.rows])

    @cached_property
    def wins(self) -> np.ndarray:
        """bool[L]"""
        return self.count("goal") > 0

    @cached_property
    def midway(self) -> frozenset[str]:
        """The events that can happen without ending the episode."""
        _, row, pair, _ = self._entries
        return frozenset(self.pairs[i][0] for i in set(pair[~self.ends[row]].tolist()))
