"""MDPs made from other MDPs: slippery actions, and events that count once per object."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hierrl.errors import InputError
from hierrl.jit import helper, i64, kernel, tight_kernel
from hierrl.mdp.compiler import WON, Outcomes, Search, compile_rules, explore
from hierrl.mdp.model import ILLEGAL, MDP, Tables, chance, edges

MAX_ONCE_OBJECTS = 31  # their flags share a 63-bit code with a 32-bit state


@kernel
def _slipped(t: Tables, slip: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `first`, each new edge's probability, and the old edge that it copies."""
    n = t.n_actions
    twin = np.empty(t.label.size, np.uint32)  # the state's first action with the same outcome
    n_edges = 0
    for pair in range(t.label.size):
        other = pair - pair % n
        while t.successor[other] != t.successor[pair] or t.label[other] != t.label[pair]:
            other += 1
        twin[pair] = other
        n_edges += n * (other == pair)
    first = np.zeros(t.label.size + 1, np.uint32)
    probability, copied = np.zeros(n_edges), np.empty(n_edges, np.uint32)
    for pair in range(t.label.size):
        end = first[pair] + 1
        probability[first[pair]], copied[first[pair]] = 1 - slip, twin[pair]
        for other in range(pair - pair % n, pair - pair % n + n):
            edge = i64(first[pair])
            while edge < end and copied[edge] != twin[other]:
                edge += 1
            end += edge == end
            probability[edge] += slip / n
            copied[edge] = twin[other]
        first[pair + 1] = end
    return first, probability, copied


def with_slip(steady: MDP, slip: float) -> MDP:
    """With chance `slip`, a uniformly random action replaces the chosen one."""
    if slip == 0:
        return steady
    t = steady.tables
    first, probability, copied = _slipped(t, slip)
    tables = t._replace(
        first=first, successor=t.successor[copied], probability=probability, label=t.label[copied]
    )
    return replace(steady, tables=tables, slip=slip, steady=steady)


class _OnceRules(NamedTuple):
    """A code is the old state, plus one flag per object that has paid, from bit 32 up."""

    old: Tables
    flags: np.ndarray  # int64[L, once events]: the flag that the event raises, or 0


@helper
def _once_outcomes(rules: _OnceRules, code: int, action: int, out: Outcomes) -> int:
    t, raised = rules.old, code >> 32 << 32
    start, end = edges(t, (code - raised) * t.n_actions + action)
    if t.label[start] == ILLEGAL:
        return 0
    for i in range(end - start):
        to, label = i64(t.successor[start + i]), t.label[start + i]
        after, repeats = raised, 0
        for event in range(rules.flags.shape[1]):
            repeats |= (raised & rules.flags[label, event] != 0) << event
            after |= rules.flags[label, event]
        out.code[i] = after | to if to < t.n_states else to - t.n_states + WON
        out.probability[i] = chance(t, start + i)
        out.label[i] = repeats * rules.flags.shape[0] + label
    return end - start


@tight_kernel
def _explore_once(rules: _OnceRules, search: Search, s: int, edge: int) -> tuple[int, int]:
    return explore(_once_outcomes, rules, search, s, edge)


def with_single_use(mdp: MDP, events: tuple[str, ...], max_states: int) -> tuple[MDP, np.ndarray]:
    """Extend the state so that each object causes these events once per episode.

    Return the new MDP, and the old state behind each new one.
    """
    old = mdp.steady or mdp
    t, labels = old.tables, old.labels
    columns = [labels.events.index(event) for event in events]
    flags = np.zeros((len(labels.ends), len(columns)), np.int64)
    n_flags = 0
    for i, column in enumerate(columns):
        happens = labels.times[:, column] != 0
        things, which = np.unique(labels.thing[happens, column], return_inverse=True)
        if n_flags + things.size > MAX_ONCE_OBJECTS:
            raise InputError(
                f"reward.{events[i]}.once: more than {MAX_ONCE_OBJECTS} objects would each pay "
                "once. Use fewer of them."
            )
        flags[happens, i] = 1 << (32 + n_flags + which)
        n_flags += things.size

    # One copy of the labels for each set of events that are repeats, and so do not count.
    copies = 2 ** len(columns)
    count = np.tile(labels.times, (copies, 1, 1))
    for i, column in enumerate(columns):
        count[np.arange(copies) >> i & 1 == 1, :, column] = 0
    tables, labels, codes = compile_rules(
        _explore_once,
        _OnceRules(t, flags),
        starts=t.start.astype(np.int64),
        start_cumulative=t.start_cumulative,
        n_actions=t.n_actions,
        most_outcomes=1 if old.deterministic else int(np.diff(t.first).max()),
        labels=labels._replace(
            times=count.reshape(-1, len(labels.events)),
            thing=np.tile(labels.thing, (copies, 1)),
            ends=np.tile(labels.ends, copies),
            single_use=labels.single_use + events,
        ),
        max_states=max_states,
    )
    origin = codes.astype(np.uint32)
    subgoals = None if old.subgoals is None else old.subgoals[origin]
    return with_slip(
        replace(old, tables=tables, labels=labels, subgoals=subgoals), mdp.slip
    ), origin
