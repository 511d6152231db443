"""The product of an MDP and a reward's automaton, whose states hold what the reward remembers.

A state's code is the old state, with a flag from bit 32 up for each object that has paid.
"""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hierrl.errors import InputError
from hierrl.jit import helper, i64, tight_kernel
from hierrl.mdp.compiler import WON, Outcomes, Search, compile_rules, explore
from hierrl.mdp.graph import per_mdp
from hierrl.mdp.labels import ILLEGAL, Occurrence
from hierrl.mdp.model import MAX_ONCE_OBJECTS, MDP, Tables, chance, own_edges, with_slip
from hierrl.rewards.automaton import Automaton, Memory
from hierrl.worlds.base import World

MAX_ONCE_TOGETHER = 10  # on one transition; each doubles its rows in the table of labels

Tracked = tuple[tuple[str, Hashable], ...]


class _Rules(NamedTuple):
    old: Tables
    flags: np.ndarray  # int64[L]: those that the label raises
    first_row: np.ndarray  # int64[L]: its new labels follow, one for each set of flags already up


def tracked_objects(mdp: MDP, automaton: Automaton) -> Tracked:
    """Return the objects that pay once and could otherwise repeat."""
    labels = mdp.labels
    return tuple(
        (event, thing)
        for event, thing in labels.pairs
        if automaton.pays_once(event, thing)
        and event in labels.midway
        and event not in labels.single_use
    )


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
    t, raised = rules.old, code >> 32 << 32
    pair = (code - raised) * t.n_actions + action
    start, end = own_edges(t, pair)
    if t.label[start] == ILLEGAL:
        return 0
    for i in range(end - start):
        to, label = i64(t.successor[start + i]), t.label[start + i]
        out.code[i] = raised | rules.flags[label] | to if to < t.n_states else to - t.n_states + WON
        out.probability[i] = chance(t, pair, start + i)
        out.label[i] = rules.first_row[label] + _packed(raised, rules.flags[label])
    return end - start


@tight_kernel
def _explore(rules: _Rules, search: Search, s: int, edge: int) -> tuple[int, int]:
    return explore(_outcomes, rules, search, s, edge)


def _product(old: MDP, automaton: Automaton, max_states: int) -> tuple[MDP, np.ndarray]:
    """Return the product, and the code of each of its states."""
    t, labels, tracked = old.tables, old.labels, tracked_objects(old, automaton)
    if len(tracked) > MAX_ONCE_OBJECTS:
        raise InputError(
            f"reward.{tracked[-1][0]}.once: more than {MAX_ONCE_OBJECTS} objects would each pay "
            "once. Use fewer of them."
        )
    place = {pair: i for i, pair in enumerate(tracked)}
    flags, first_row, rows = [], [], list[list[Occurrence]]()
    for happened in labels.rows:
        own = sorted({place[o[:2]] for o in happened if o[:2] in place})
        if len(own) > MAX_ONCE_TOGETHER:
            raise InputError(
                f"reward.{tracked[own[0]][0]}.once: over {MAX_ONCE_TOGETHER} objects pay once on "
                "one transition. Use fewer of them."
            )
        flags.append(sum(1 << 32 + i for i in own))
        first_row.append(len(rows))
        for raised in range(2 ** len(own)):
            paid = frozenset(tracked[i] for bit, i in enumerate(own) if raised >> bit & 1)
            rows.append(automaton.step(Memory(paid), happened)[1])
    ends = np.repeat(labels.ends, np.diff([*first_row, len(rows)]))
    tables, labels, codes = compile_rules(
        _explore,
        _Rules(t, np.array(flags), np.array(first_row)),
        starts=t.start.astype(np.int64),
        start_cumulative=t.start_cumulative,
        n_actions=t.n_actions,
        most_outcomes=int(np.diff(t.first).max(initial=1)),
        labels=replace(labels, rows=rows, ends=ends),
        max_states=max_states,
    )
    origin = codes.astype(np.uint32)
    subgoals = None if old.subgoals is None else old.subgoals[origin]
    timeless = None if old.timeless is None else old.timeless[origin] | codes >> 32 << 32
    tables = with_slip(tables, t.slip)
    return replace(old, tables=tables, labels=labels, subgoals=subgoals, timeless=timeless), codes


@per_mdp
def _products(mdp: MDP) -> dict[Tracked, tuple[MDP, np.ndarray]]:
    return {}


def remembering(world: World, automaton: Automaton, max_states: int) -> World:
    """Return the world with its states extended by what the reward remembers, if anything."""
    tracked, known = tracked_objects(world.mdp, automaton), _products(world.mdp)
    if not tracked:
        return world
    if tracked not in known:
        known[tracked] = _product(world.mdp, automaton, max_states)
    mdp, codes = known[tracked]

    def locate(env: Any) -> int:
        if not (world.locate and env.has_wrapper_attr("memory")):
            raise InputError(f"{env} does not show what has paid `once`. Wrap it in EventReward.")
        paid = env.get_wrapper_attr("memory").paid
        code = world.locate(env) | sum(
            1 << 32 + i for i, pair in enumerate(tracked) if pair in paid
        )
        if not (found := np.flatnonzero(codes == code)).size:
            raise InputError(f"{env} is in no state of the model. Give it the same reward.")
        return int(found[0])

    return world.over(mdp, codes.astype(np.uint32), locate)
