"""The product of an MDP and a reward's automaton, whose states hold what the reward remembers.

From the lowest bit, a state's code holds the old state in 32 bits, the machine's state, and a flag
for each object that has paid.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hierrl.errors import InputError
from hierrl.jit import helper, i64, tight_kernel
from hierrl.mdp.compiler import LOST, WON, Outcomes, Search, compile_rules, explore
from hierrl.mdp.labels import ILLEGAL, Labels, Occurrence
from hierrl.mdp.memo import remembered
from hierrl.mdp.model import MAX_ONCE_OBJECTS, MDP, Stages, Tables, chance, own_edges, with_slip
from hierrl.rewards.automaton import Automaton, Memory

MAX_ONCE_TOGETHER = 10  # on one transition; each doubles its rows in the table of labels
MAX_ROWS = 500_000

Tracked = tuple[tuple[str, Hashable], ...]


class _Rules(NamedTuple):
    """The last three have a row for each state of the machine, and a column for each label."""

    old: Tables
    stage_mask: int
    flags: np.ndarray  # those that it raises
    after: np.ndarray  # the machine's next state in its place in a code, or WON or LOST
    first_row: np.ndarray  # its new labels follow, one for each set of flags already up


def _stage_bits(automaton: Automaton) -> int:
    return (len(automaton.machine.states) - 1).bit_length() if automaton.machine else 0


@dataclass(frozen=True, eq=False)
class Product:
    mdp: MDP
    codes: np.ndarray
    flag_of: dict[tuple[str, Hashable], int]

    @cached_property
    def origin(self) -> np.ndarray:
        """The old state behind each of the new."""
        return self.codes.astype(np.uint32)

    @cached_property
    def _order(self) -> np.ndarray:
        return self.codes.argsort()

    def state(self, old: int, memory: Memory) -> int:
        code = old | memory.stage << 32 | sum(self.flag_of.get(pair, 0) for pair in memory.paid)
        s = self._order.take(self.codes.searchsorted(code, sorter=self._order), mode="clip")
        if self.codes[s] != code:
            raise InputError(
                "the environment is in no state of the model. Give it the same reward."
            )
        return int(s)


def tracked_objects(labels: Labels, automaton: Automaton) -> Tracked:
    """Return the objects that pay once and could otherwise repeat."""
    pairs = [p for p in labels.pairs if p[0] in labels.midway and p[0] not in labels.single_use]
    if machine := automaton.machine:
        edges = (edge for own in machine.edges for edge in own if edge.target in machine.states)
        pairs += dict.fromkeys(("machine", edge.number) for edge in edges if edge.reward)
    return tuple(pair for pair in pairs if automaton.pays_once(*pair))


@helper
def _packed(raised: int, flags: int) -> int:
    """Return the bits of `raised` at the places in `flags`, side by side."""
    packed, place = 0, 0
    while flags:
        packed |= (raised & flags & -flags != 0) << place
        flags, place = flags & (flags - 1), place + 1
    return packed


@helper
def _outcomes(rules: _Rules, code: int, action: int, out: Outcomes) -> int:
    t, stage = rules.old, code >> 32 & rules.stage_mask
    raised, pair = (code >> 32 ^ stage) << 32, (code & 0xFFFFFFFF) * t.n_actions + action
    start, end = own_edges(t, pair)
    if t.label[start] == ILLEGAL:
        return 0
    for i in range(end - start):
        label = t.label[start + i]
        flags, after = rules.flags[stage, label], rules.after[stage, label]
        out.code[i] = after if after < 0 else raised | flags | after | i64(t.successor[start + i])
        out.probability[i] = chance(t, pair, start + i)
        out.label[i] = rules.first_row[stage, label] + _packed(raised, flags)
    return end - start


@tight_kernel
def _explore(rules: _Rules, search: Search, s: int, edge: int) -> tuple[int, int]:
    return explore(_outcomes, rules, search, s, edge)


def _tabulated(
    old: MDP, automaton: Automaton, flag_of: dict[tuple[str, Hashable], int]
) -> tuple[_Rules, Labels]:
    """Step the automaton once for each of its states and each label."""
    labels, machine = old.labels, automaton.machine
    shape = len(machine.states) if machine else 1, len(labels.rows)
    if shape[0] * np.count_nonzero(labels.occurs) > MAX_ROWS:
        raise InputError(
            f"machine: its states times the world's kinds of step are over {MAX_ROWS:,}. Use fewer."
        )
    flags, after, first_row = (np.zeros(shape, np.int64) for _ in range(3))
    rows, ends = [list[Occurrence]()], [True]
    for stage, label in zip(*np.nonzero(np.broadcast_to(labels.occurs, shape)), strict=True):
        happened = labels.rows[label], bool(labels.ends[label])
        memory, counted, ending = automaton.step(Memory(stage=int(stage)), *happened)
        own = sorted(memory.paid & flag_of.keys(), key=flag_of.__getitem__)
        if len(own) > MAX_ONCE_TOGETHER:
            raise InputError(
                f"reward.{own[0][0]}.once: over {MAX_ONCE_TOGETHER} objects pay once on one "
                "transition. Use fewer of them."
            )
        won = any(event == "goal" for event, _, _ in counted)
        after[stage, label] = (WON if won else LOST) if ending else memory.stage << 32
        flags[stage, label], first_row[stage, label] = sum(map(flag_of.__getitem__, own)), len(rows)
        for raised in range(2 ** len(own)):
            paid = frozenset(pair for bit, pair in enumerate(own) if raised >> bit & 1)
            rows.append(automaton.step(Memory(paid, int(stage)), *happened)[1])
            ends.append(ending)
    labels = replace(labels, rows=rows, ends=np.array(ends), finals=())
    if machine:
        events = tuple(dict.fromkeys((*labels.events, "lose", "machine")))
        labels = replace(labels, events=events, coded=(*labels.coded, "machine"))
    return _Rules(old.tables, 2 ** _stage_bits(automaton) - 1, flags, after, first_row), labels


def _product(old: MDP, automaton: Automaton, tracked: Tracked, max_states: int) -> Product:
    t, bits = old.tables, _stage_bits(automaton)
    if len(tracked) > MAX_ONCE_OBJECTS - bits:
        raise InputError(
            f"reward.{tracked[-1][0]}.once: more than {MAX_ONCE_OBJECTS - bits} objects would each "
            "pay once. Use fewer of them."
        )
    flag_of = {pair: 1 << 32 + bits + i for i, pair in enumerate(tracked)}
    rules, labels = _tabulated(old, automaton, flag_of)
    tables, labels, codes = compile_rules(
        _explore,
        rules,
        starts=t.start.astype(np.int64),
        start_cumulative=t.start_cumulative,
        n_actions=t.n_actions,
        most_outcomes=int(np.diff(t.first).max(initial=1)),
        labels=labels,
        max_states=max_states,
        expected_states=old.n_states * min(len(rules.after), 4),
    )
    origin, stages = codes.astype(np.uint32), None
    if automaton.machine:
        stage_mask = rules.stage_mask << 32
        stages = Stages(automaton.machine.states, (codes & stage_mask) >> 32, codes & ~stage_mask)
    mdp = replace(
        old,
        tables=with_slip(tables, t.slip),
        labels=labels,
        subgoals=None if old.subgoals is None else old.subgoals[origin],
        timeless=None if old.timeless is None else old.timeless[origin] | codes >> 32 << 32,
        stages=stages,
    )
    return Product(mdp, codes, flag_of)


def product(mdp: MDP, automaton: Automaton, max_states: int) -> Product | None:
    """Return None if the reward has nothing to remember."""
    tracked = tracked_objects(mdp.labels, automaton)
    if not (tracked or automaton.machine):
        return None
    key = "product", tracked, automaton.machine
    return remembered(mdp, key, lambda: _product(mdp, automaton, tracked, max_states))
