"""Breadth-first enumeration of a world whose rules are a Python function of state and action."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hierrl.errors import InputError, shorten, suggest
from hierrl.mdp.compiler import LOST, WON, too_large
from hierrl.mdp.model import ILLEGAL, MAX_ACTIONS, MDP, Labels, Occurrence, Tables
from hierrl.progress import tracked

Event = str | tuple[str, Hashable]


class Outcome(NamedTuple):
    """One thing that an action can lead to.

    An event is a name, or (name, object) when `once` should pay for each object separately.
    `step` happens by itself on every outcome, and `goal` on those that win.
    """

    state: Hashable = None  # ignored if the episode ends
    events: Sequence[Event] = ()
    probability: float = 1.0
    won: bool = False
    lost: bool = False
    native: float = 0.0  # the world's own reward


def occurrences(outcome: Outcome) -> list[Occurrence]:
    """Return all that happens in an outcome, the events that happen by themselves included."""
    named = (*outcome.events, "step", *(["goal"] if outcome.won else []))
    pairs = [event if isinstance(event, tuple) else (event, None) for event in named]
    native = [("native", None, float(outcome.native))] if outcome.native else []
    return [*((name, thing, 1.0) for name, thing in pairs), *native]


def _labels(kinds: Iterable[tuple[Any, ...]], events: tuple[str, ...], n_labels: int) -> Labels:
    count = np.zeros((n_labels, len(events)))
    thing = np.zeros(count.shape, np.int64)
    ends = np.ones(n_labels, bool)
    things: dict[Hashable, int] = {}
    for row, (happened, won, lost, native) in enumerate(kinds, start=ILLEGAL + 1):
        ends[row] = won or lost
        for name, which, amount in occurrences(Outcome(None, happened, 1, won, lost, native)):
            if name not in events:
                raise InputError(
                    f"environment.events: {shorten(name)} happened, but is not listed. "
                    + suggest(name, events)
                )
            count[row, events.index(name)] = amount
            thing[row, events.index(name)] = things.setdefault(which, len(things))
    if not np.isfinite(count).all():
        raise InputError("environment: one of its own rewards is NaN or infinite.")
    return Labels(events, count, thing, ends)


def _check_total(probabilities: Sequence[float], what: str) -> None:
    if min(probabilities) < 0 or not abs(sum(probabilities) - 1) <= 1e-6:
        raise InputError(
            f"environment: the probabilities of {what} are {shorten(list(probabilities))}. "
            "They must be positive and add up to 1."
        )


def enumerate_world(
    outcomes: Callable[[Any, int], Sequence[Outcome]],
    starts: Mapping[Any, float],
    *,
    actions: tuple[str, ...],
    events: tuple[str, ...],
    max_steps: int,
    max_states: int,
) -> tuple[MDP, list[Any]]:
    """Return the MDP, and the state that has each number. An illegal action has no outcomes."""
    if len(actions) > MAX_ACTIONS:
        raise InputError(f"environment: {len(actions)} actions; the limit is {MAX_ACTIONS}.")
    _check_total(list(starts.values()) or [0.0], "the start states")
    starts = {state: p for state, p in starts.items() if p > 0}
    states = list(starts)
    numbers = {state: s for s, state in enumerate(states)}
    kinds: dict[tuple[Any, ...], int] = {}
    first, successor, probability, label = array("I", [0]), array("i"), array("d"), array("I")

    def add_edge(to: int, p: float, row: int) -> None:
        successor.append(to)
        probability.append(p)
        label.append(row)

    with tracked("Enumerating states") as advance:
        for s, here in enumerate(states):  # the list grows as we go
            for a, action in enumerate(actions):
                possible = outcomes(here, a)
                if not possible:
                    add_edge(LOST, 1.0, ILLEGAL)
                elif len(possible) > 1 or possible[0].probability != 1:
                    chances = [outcome.probability for outcome in possible]
                    _check_total(chances, f"action {action!r} in state {shorten(here)}")
                for state, happened, p, won, lost, native in possible:
                    if p == 0:
                        continue
                    to = WON if won else LOST if lost else numbers.setdefault(state, len(states))
                    if to == len(states):
                        states.append(state)
                    kind = (tuple(happened), won, lost, native)
                    add_edge(to, p, kinds.setdefault(kind, len(kinds) + 1))
                first.append(len(label))
            if len(states) > max_states:
                raise too_large(max_states)
            if s % 256 == 255:
                advance(256)

    n, to_state = len(states), np.array(successor)
    stochastic = len(label) > n * len(actions)
    cumulative = np.cumsum(list(starts.values()), dtype=float)
    tables = Tables(
        n,
        len(actions),
        np.array(first if stochastic else [], np.uint32),
        np.where(to_state < 0, to_state + n - WON, to_state).astype(np.uint32),
        np.array(probability if stochastic else [], float),
        np.array(label, np.uint32),
        np.arange(len(starts), dtype=np.uint32),
        cumulative / cumulative[-1],
    )
    mdp = MDP(tables, _labels(kinds, events, len(kinds) + 1), actions, max_steps)
    if not (playable := mdp.legal.any(axis=1)).all():
        raise InputError(
            f"environment: state {shorten(states[playable.argmin()])} has no legal action. "
            "Give it one, or end the episode on the way in."
        )
    return mdp, states
