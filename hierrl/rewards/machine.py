"""A reward machine: a small automaton that reads each step's events, pays, and may end the task."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field

from hierrl.config.schema import Amount, Block, FileName, one_of, validate
from hierrl.errors import InputError, located, shorten, suggest
from hierrl.rewards.formulas import (
    Formula,
    can_match_first,
    names_in,
    parse_formula,
    renamed,
    truth,
)

WIN, LOSE, ANY = "win", "lose", "any"
MAX_STATES, MAX_EDGES, MAX_PROPOSITIONS = 256, 2000, 16


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int) else value


def _as_edge(value: Any) -> Any:
    if not (isinstance(value, list | tuple) and len(value) in (3, 4)):
        raise ValueError("should be [from, to, formula] or [from, to, formula, reward]")
    return (*value, 0.0)[:4]


Name = Annotated[str, BeforeValidator(_as_text)]
WrittenEdge = Annotated[tuple[Name, Name, Name, Amount], BeforeValidator(_as_edge)]


class Edge(NamedTuple):
    number: int  # as written, from 1
    target: str
    formula: Formula
    reward: float


@dataclass(frozen=True)
class Machine:
    states: tuple[str, ...]  # the first is the start
    edges: tuple[tuple[Edge, ...], ...]  # from each of them, in order
    unmatched_loses: bool

    @cached_property
    def can_win(self) -> bool:
        return any(edge.target == WIN for edges in self.edges for edge in edges)

    @property
    def propositions(self) -> set[str]:
        return {name for edges in self.edges for edge in edges for name in names_in(edge.formula)}

    def follow(self, state: int, true: Collection[str]) -> Edge:
        """Return the first edge that matches. If none does, its number is 0."""
        matching = (edge for edge in self.edges[state] if truth(edge.formula, true.__contains__))
        return next(
            matching, Edge(0, LOSE if self.unmatched_loses else self.states[state], True, 0)
        )

    def values(self, gamma: float) -> list[float]:
        """Return each state's V*, with the edges as actions (Toro Icarte and others, 2022)."""
        v = dict.fromkeys((*self.states, WIN, LOSE), 0.0)
        for _ in range(100_000):
            new = {
                state: max((edge.reward + gamma * v[edge.target] for edge in edges), default=0.0)
                for state, edges in zip(self.states, self.edges, strict=True)
            }
            if all(abs(value - v[state]) <= 1e-13 * abs(value) for state, value in new.items()):
                return list(new.values())
            v |= new
        raise InputError("shaping.potential: a loop of the machine pays. Use a lower gamma.")


class MachineBlock(Block):
    file: FileName | None = None
    start: Name | None = None
    edges: Annotated[tuple[WrittenEdge, ...], Field(max_length=MAX_EDGES)] | None = None
    unmatched: Annotated[str, one_of("stay", LOSE)] | None = None
    propositions: dict[Name, str] = Field(default_factory=dict)  # the event behind a short name

    def inlined(self, read: Callable[[str], str]) -> Self:
        """Return the block with its file read in, and check all that needs no world."""
        from hierrl.rewards.machine_files import read_machine

        block = self
        if (self.file is None) == (self.edges is None):
            raise InputError("machine: give either `edges` or `file`.")
        with located("machine" if self.file is None else f"machine.file: {self.file}"):
            if self.file is not None:
                start, edges = read_machine(read(self.file))
                own = self.model_dump(exclude_none=True, exclude={"file"})
                block = validate(
                    type(self), {"start": start, "unmatched": LOSE, **own, "edges": edges}
                )
            _ = block.as_written
        return block

    @cached_property
    def as_written(self) -> Machine:
        """The machine, with its propositions not yet matched to a world's events."""
        written = self.edges or ()
        named = [state for edge in written for state in edge[:2] if state not in (WIN, LOSE, ANY)]
        start = self.start or next(iter(named), "start")
        states = tuple(dict.fromkeys((start, *named)))
        if len(states) > MAX_STATES:
            raise InputError(f"it has {len(states):,} states; the limit is {MAX_STATES}.")
        if start in (WIN, LOSE, ANY) or (named and start not in named):
            raise InputError(
                f"no edge leaves its start, {shorten(start)}. {suggest(start, states[1:])}"
            )
        edges: dict[str, list[Edge]] = {state: [] for state in states}
        for number, (source, target, text, reward) in enumerate(written, start=1):
            with located(f"edge {number}"):
                if source in (WIN, LOSE) or (target == ANY and source != ANY):
                    raise InputError(
                        f"no edge can lead from {shorten(source)} to {shorten(target)}."
                    )
                formula = parse_formula(text)
            for state in states if source == ANY else [source]:
                edges[state].append(
                    Edge(number, state if target == ANY else target, formula, reward)
                )
        self._check_every_part_matters(edges)
        return Machine(states, tuple(map(tuple, edges.values())), self.unmatched == LOSE)

    def _check_every_part_matters(self, edges: Mapping[str, list[Edge]]) -> None:
        live = {}
        for state, own in edges.items():
            if len({name for edge in own for name in names_in(edge.formula)}) > MAX_PROPOSITIONS:
                raise InputError(
                    f"the edges from {shorten(state)} name more events than the limit of "
                    f"{MAX_PROPOSITIONS}."
                )
            matches = can_match_first([edge.formula for edge in own])
            live[state] = [edge for edge, can in zip(own, matches, strict=True) if can]
        matching = {edge.number for own in live.values() for edge in own}
        for number, (source, target, text, _) in enumerate(self.edges or (), start=1):
            if number not in matching:
                raise InputError(
                    f"edge {number}, from {shorten(source)} to {shorten(target)} on "
                    f"{shorten(text)}, can never match: it contradicts itself, or earlier edges "
                    "always match first. Move it up, or remove it."
                )
        reached = list(edges)[:1]
        for state in reached:  # the list grows as we go
            reached += {edge.target for edge in live[state]}.difference(reached, (WIN, LOSE))
        if unreachable := [state for state in edges if state not in reached]:
            raise InputError(
                f"state {shorten(unreachable[0])} is unreachable from {shorten(reached[0])}. Check "
                "its spelling, or add an edge into it."
            )

    def over(self, known: Collection[str], letters: Mapping[str, str]) -> Machine:
        """Match the propositions to these events and objects, or to a map's letters for them."""
        meanings = {**letters, **{name: name for name in known}, **self.propositions}

        def event(name: str) -> Formula:
            if meanings.get(name) in known:
                return meanings[name]
            if name not in meanings and all(letter in meanings for letter in name):
                return "&", *map(event, name)  # in the field's files, `ab` is a and b
            wrong = meanings.get(name, name)
            raise InputError(
                f"machine: the proposition {shorten(wrong)} is no event of this world. "
                f"{suggest(wrong, [k for k in known if '/' not in k])} Or say which it stands for, "
                f"as in `propositions: {{{name[:20]}: goal}}`."
            )

        machine = self.as_written
        edges = (
            tuple(e._replace(formula=renamed(e.formula, event)) for e in own)
            for own in machine.edges
        )
        return Machine(machine.states, tuple(edges), machine.unmatched_loses)
