"""Events that follow from a transition's states: the config's own, and those that people expect."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from hierrl.config.schema import Block, Whole
from hierrl.errors import InputError, located, shorten
from hierrl.mdp.graph import but_for_the_clock
from hierrl.mdp.labels import ILLEGAL, Occurrence
from hierrl.mdp.memo import remembered
from hierrl.mdp.model import MDP
from hierrl.usercode.blame import blaming_the_user
from hierrl.usercode.loading import Code, load
from hierrl.worlds.base import World

Coordinate = Annotated[Whole, Field(ge=0, lt=2**31)]


class EventBlock(Block):
    cells: tuple[tuple[Coordinate, Coordinate], ...] | None = None
    function: Code | None = None

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if (self.cells is None) == (self.function is None):
            raise ValueError("should have either `cells` or `function`")
        return self


Events = Mapping[str, EventBlock]


def usual_events(world: World) -> tuple[str, ...]:
    """Return those that make sense in the world, and that it does not have by itself."""
    names = ("lose", "bump", *(("closer", "farther") if world.has_goal_cells else ()))
    return tuple(name for name in names if name not in world.mdp.labels.events)


@dataclass(frozen=True, eq=False)
class Transitions:
    """Some of a world's edges, each with the action that was chosen."""

    world: World
    edge: np.ndarray
    action: np.ndarray

    @cached_property
    def source(self) -> np.ndarray:
        return self.world.mdp.source[self.edge]

    @cached_property
    def target(self) -> np.ndarray:
        return self.world.mdp.tables.successor[self.edge]

    @cached_property
    def legal(self) -> np.ndarray:
        return self.world.mdp.tables.label[self.edge] != ILLEGAL

    @cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the agent is before and after, each as x << 32 | y."""
        world, ends = self.world, self.target >= self.world.mdp.n_states
        before = world.cells[self.source]
        after = world.cells[np.where(ends, self.source, self.target)]
        for i in np.flatnonzero(ends & self.legal):
            if world.cell_of and (final := world.final_name(self.edge[i])) is not None:
                x, y = world.cell_of(final)
                after[i] = x << 32 | y
        return before, after


def _by_function(function: Callable[..., Any], moves: Transitions) -> np.ndarray:
    world, counts, known = moves.world, np.zeros(moves.edge.size), dict[Any, float]()
    names, call = dict[int, Any](), ()

    def name(s: int) -> Any:
        return names[s] if s in names else names.setdefault(s, world.name(s))

    rows = zip(
        *(x.tolist() for x in (moves.edge, moves.source, moves.action, moves.target)), strict=True
    )
    with blaming_the_user(lambda: f"calling it with {shorten(call)}"):
        for i, (edge, s, a, to) in enumerate(rows):
            if not moves.legal[i]:
                continue
            ends = to >= world.mdp.n_states
            after = world.final_name(edge) if ends else name(to)
            if (key := (s, a, (repr(after),) if ends else to)) not in known:
                call = name(s), world.mdp.actions[a], after  # type: ignore[assignment]
                known[key] = float(function(*call) or 0)
                if not np.isfinite(known[key]):
                    raise InputError(f"it gives {known[key]} for {shorten(call)}. Give a count.")
            counts[i] = known[key]
    return counts


def _count(name: str, block: EventBlock | None, moves: Transitions) -> np.ndarray:
    world, mdp = moves.world, moves.world.mdp
    if block and block.function is not None:
        with located(f"events.{name}.function"):
            return _by_function(load(block.function), moves)
    if block:
        before, after = moves.cells
        return (before != after) & np.isin(after, [x << 32 | y for x, y in block.cells or ()])
    if name == "lose":
        return moves.target == mdp.lost
    if name == "bump":
        return but_for_the_clock(mdp, moves.source) == but_for_the_clock(mdp, moves.target)
    before, after = map(world.manhattan, moves.cells)
    return after < before if name == "closer" else after > before


def occurrences(names: Sequence[str], events: Events, moves: Transitions) -> list[Occurrence]:
    """Return what happens on a single transition."""
    counts = ((name, float(_count(name, events.get(name), moves)[0])) for name in names)
    return [(name, None, count) for name, count in counts if count]


def _numbered(kind: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, list[tuple[int, float]]]:
    """Number the distinct pairs of kind and count, in order."""
    values, which = (
        ([0, 1], counts) if counts.dtype == bool else np.unique(counts, return_inverse=True)
    )
    pair = kind.astype(np.int64) * len(values) + which
    if counts.dtype == bool:  # this way needs no sorting
        seen = np.bincount(pair) > 0
        distinct, number = np.flatnonzero(seen), (np.cumsum(seen) - 1)[pair]
    else:
        distinct, number = np.unique(pair, return_inverse=True)
    return number, [(k // len(values), float(values[k % len(values)])) for k in distinct.tolist()]


def _relabelled(world: World, names: Sequence[str], events: Events) -> MDP:
    mdp, t = world.mdp, world.mdp.tables
    edge, pair = np.arange(t.label.size), mdp.pair_of_edge
    if t.slip and any(block.function for block in events.values()):
        # A function sees the action that was chosen, so actions can share no edges.
        first, edge, probability = mdp.outcomes()
        pair = np.repeat(np.arange(first.size - 1), np.diff(first))
        t = t._replace(first=first.astype(np.uint32), probability=probability, slip=0.0)
    moves = Transitions(world, edge, pair % mdp.n_actions)
    label, rows, ends = np.append(t.label[edge], ILLEGAL), mdp.labels.rows, mdp.labels.ends
    for name in names:
        counts = _count(name, events.get(name), moves) * moves.legal
        if not counts.any() and name in events and events[name].cells:
            raise InputError(
                f"events.{name}.cells: the agent can enter none of them. They are [x, y], from 0 "
                "at the top left."
            )
        label, kinds = _numbered(label, np.append(counts, False))
        rows = [[*rows[old], *([(name, None, count)] if count else [])] for old, count in kinds]
        ends = ends[[old for old, _ in kinds]]
    tables = t._replace(successor=moves.target, label=label[:-1].astype(np.uint32))
    labels = replace(
        mdp.labels, events=(*mdp.labels.events, *names), rows=rows, ends=ends, finals=()
    )
    return replace(mdp, tables=tables, labels=labels)


def with_events(world: World, names: Sequence[str], events: Events) -> MDP:
    """Return the world's MDP, with these events on its transitions too."""
    if not names:
        return world.mdp
    key = "events", *((name, events.get(name)) for name in names)
    return remembered(world.mdp, key, lambda: _relabelled(world, names, events))
