"""Breadth-first enumeration of a world whose rules are a Python function of state and action."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hierrl.errors import InputError, shorten, suggest
from hierrl.mdp.compiler import too_large
from hierrl.mdp.labels import Labels, Occurrence
from hierrl.mdp.model import MAX_ACTIONS, MDP, Tables
from hierrl.progress import tracked

Event = str | tuple[str, Hashable]


class Outcome(NamedTuple):
    """One thing that an action can lead to.

    An event is a name, or (name, object) when `once` should pay for each object separately.
    `step` happens by itself on every outcome, and `goal` on those that win.
    """

    state: Hashable = None  # if the episode ends, only the config's event functions see it
    events: Sequence[Event] = ()
    probability: float = 1.0
    won: bool = False
    lost: bool = False
    native: float = 0.0  # the world's own reward


class Happening(NamedTuple):
    """All about a transition but where it leads."""

    events: tuple[Event, ...] = ()
    amounts: tuple[tuple[str, float], ...] = ()  # rewards that the world's code pays, by event
    won: bool = False
    final: Hashable = None  # the state that an episode ends in

    def occurrences(self) -> list[Occurrence]:
        named = (*self.events, "step", *(["goal"] if self.won else []))
        pairs = [event if isinstance(event, tuple) else (event, None) for event in named]
        paid = [(event, None, amount) for event, amount in self.amounts if amount]
        return [*((event, thing, 1.0) for event, thing in pairs), *paid]


class Ends:
    """In place of the next state, when the episode ends."""


# The chance of each (next state, kind). A kind is any hashable account of what happened.
Distribution = Mapping[tuple[Any, Any], float]


@dataclass(frozen=True, eq=False)
class Listing:
    """Every state and transition, before the kinds of transition are given a meaning."""

    states: Sequence[Any]
    start_probability: np.ndarray  # of the first states
    n_actions: int
    first: np.ndarray  # as in `Tables`, but never empty
    successor: np.ndarray  # -1 where the episode ends
    probability: np.ndarray
    kind: np.ndarray  # an index into `kinds`. Kind 0 is that of an illegal action
    kinds: Sequence[Any]

    @cached_property
    def pair(self) -> np.ndarray:
        """int[E]: the pair that each edge belongs to."""
        return np.repeat(np.arange(self.first.size - 1), np.diff(self.first))

    @cached_property
    def arrival(self) -> np.ndarray:
        """int[S]: the last edge of a shortest way to each state, or -1 at a start."""
        states, edges = np.unique(self.successor, return_index=True)
        arrival = np.full(len(self.states), -1)
        later = states >= self.start_probability.size
        arrival[states[later]] = edges[later]
        return arrival

    def distribution(self, s: int, a: int) -> dict[tuple[int, Any], float]:
        low, high = self.first[s * self.n_actions + a : s * self.n_actions + a + 2]
        return {
            (int(self.successor[edge]), self.kinds[self.kind[edge]]): self.probability[edge]
            for edge in range(low, high)
        }


def list_transitions(
    outcomes: Callable[[Any, int], Distribution],
    starts: Mapping[Any, float],
    n_actions: int,
    max_states: int,
    after_layer: Callable[[Sequence[Any]], None] = lambda states: None,
) -> Listing:
    """Search from the starts. An illegal action has no outcomes."""
    if n_actions > MAX_ACTIONS:
        raise InputError(f"environment: {n_actions:,} actions; the limit is {MAX_ACTIONS}.")
    states = list(starts)
    numbers = {Ends: -1} | {state: s for s, state in enumerate(states)}
    kinds: dict[Any, int] = {None: 0}
    illegal = {(Ends, None): 1.0}
    first, successor, probability, kind = array("I", [0]), array("i"), array("d"), array("I")
    layer_end = len(states)
    with tracked("Enumerating states") as advance:
        for s, here in enumerate(states, start=1):  # the list grows as we go
            for a in range(n_actions):
                for (state, what), p in (outcomes(here, a) or illegal).items():
                    to = numbers.setdefault(state, len(states))
                    if to == len(states):
                        states.append(state)
                    successor.append(to)
                    probability.append(p)
                    kind.append(kinds.setdefault(what, len(kinds)))
                first.append(len(kind))
            if s == layer_end or len(states) > max_states:
                layer_end = len(states)
                after_layer(states)
            if len(states) > max_states:
                raise too_large(max_states)
            if s % 256 == 0:
                advance(256)
    return Listing(
        states,
        np.array(list(starts.values())),
        n_actions,
        np.array(first),
        np.array(successor),
        np.array(probability),
        np.array(kind),
        list(kinds),
    )


def _labels(
    happenings: Iterable[tuple[Happening, bool]], events: tuple[str, ...], coded: tuple[str, ...]
) -> Labels:
    rows, ends, finals = [list[Occurrence]()], [True], list[Hashable]([None])
    for happening, ending in happenings:
        rows.append(happening.occurrences())
        ends.append(ending)
        finals.append(happening.final)
        for event, _, count in rows[-1]:
            if event not in events:
                raise InputError(
                    f"environment.events: {shorten(event)} happened, but is not listed. "
                    + suggest(event, events)
                )
            if not np.isfinite(count):
                raise InputError(f"environment: `{event}` pays {count}. Pay a finite amount.")
    return Labels(events, rows, np.array(ends), coded=coded, finals=finals)


def assemble(
    listing: Listing,
    meaning: Callable[[Any], Happening],
    *,
    actions: tuple[str, ...],
    events: tuple[str, ...],
    max_steps: int,
    coded: tuple[str, ...] = (),
) -> MDP:
    """Return the MDP. Outcomes that turn out to be the same are added up."""
    n, ended = len(listing.states), listing.successor < 0
    rows: dict[tuple[Happening, bool], int] = {}
    codes, which = np.unique(2 * listing.kind.astype(int) + ended, return_inverse=True)
    row_of_code = [
        rows.setdefault((meaning(listing.kinds[kind]), bool(ends)), len(rows) + 1) if kind else 0
        for kind, ends in (divmod(code, 2) for code in codes.tolist())
    ]
    labels, label = _labels(rows, events, coded), np.array(row_of_code)[which]
    successor = np.where(ended, n + ~labels.wins[label], listing.successor)

    first: np.ndarray = np.empty(0)
    probability: np.ndarray = np.empty(0)
    if label.size > n * len(actions):
        edges = np.stack([listing.pair, successor, label], axis=1)
        _, kept, same = np.unique(edges, axis=0, return_index=True, return_inverse=True)
        order = np.argsort(kept)
        pair, successor, label = edges[kept[order]].T
        if label.size > n * len(actions):
            first = np.searchsorted(pair, np.arange(n * len(actions) + 1))
            probability = np.bincount(same.ravel(), listing.probability)[order]
    cumulative = np.cumsum(listing.start_probability, dtype=float)
    tables = Tables(
        n,
        len(actions),
        first.astype(np.uint32),
        successor.astype(np.uint32),
        probability,
        label.astype(np.uint32),
        np.arange(cumulative.size, dtype=np.uint32),
        cumulative / cumulative[-1],
    )
    mdp = MDP(tables, labels, actions, max_steps)
    if not (playable := mdp.legal.any(axis=1)).all():
        raise InputError(
            f"environment: state {shorten(listing.states[int(playable.argmin())])} has no legal "
            "action. Give it one, or end the episode on the way in."
        )
    return mdp


def check_total(probabilities: Sequence[float], what: Callable[[], str]) -> None:
    if min(probabilities, default=-1) < 0 or not abs(sum(probabilities) - 1) <= 1e-6:
        raise InputError(
            f"environment: the probabilities of {what()} are {shorten(list(probabilities))}. "
            "They must be positive and add up to 1."
        )


def distribution_of(outcomes: Iterable[Outcome]) -> Distribution:
    found: dict[tuple[Any, Any], float] = {}
    for state, events, p, won, lost, native in outcomes:
        if p:
            paid, final = (("native", float(native)),), state if won or lost else None
            happening = Happening(tuple(events), paid, bool(won), final)
            key = Ends if won or lost else state, happening
            found[key] = found.get(key, 0.0) + p
    return found


def enumerate_world(
    outcomes: Callable[[Any, int], Iterable[Outcome]],
    starts: Mapping[Any, float],
    *,
    actions: tuple[str, ...],
    events: tuple[str, ...],
    max_steps: int,
    max_states: int,
) -> tuple[MDP, Sequence[Any]]:
    """Return the MDP, and the state that has each number. An illegal action has no outcomes."""
    listing = list_transitions(
        lambda state, a: distribution_of(outcomes(state, a)), starts, len(actions), max_states
    )
    keys: dict[str, Any] = {"actions": actions, "events": events, "max_steps": max_steps}
    return assemble(listing, lambda kind: kind, **keys, coded=("native",)), listing.states
