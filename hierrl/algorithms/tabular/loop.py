"""The learning loop: act, step, update. At a time limit, the update still bootstraps."""

from typing import Any

import numpy as np

from hierrl.algorithms.tabular.exploration import epsilon_greedy
from hierrl.algorithms.tabular.rules import ANY, update
from hierrl.algorithms.tabular.schedules import Rate, rate_after
from hierrl.algorithms.tabular.table import Agent, Constants, Step, Table, pair_of, row_of
from hierrl.evaluation.policy import Keys, next_tag
from hierrl.jit import helper, i64, prefetch, tight_kernel, u32, u64
from hierrl.mdp.model import Tables, own_edges, sample_edge, sample_start
from hierrl.mdp.numbering import room

# Where a run stands, so that the kernel can pause at any step. `left` is the episode's time,
# `earned` its return so far, and `returns` the sum over the episodes that have ended.
CURSOR = np.dtype(
    [(name, "i8") for name in ("episodes", "steps", "left", "state", "tag", "action")]
    + [("earned", "f8"), ("returns", "f8")]
)


@helper
def _prefetch_state(t: Tables, c: Constants, values: np.ndarray, s: int) -> None:
    """Ask for all that the next step will read, so that its cache misses overlap."""
    pair = i64(s) * len(c.actions)
    prefetch(values, pair)
    first, last = own_edges(t, u32(pair))[0], own_edges(t, u32(pair + len(c.actions) - 1))[0]
    for edge in (first, last):
        prefetch(t.probability, edge)
        prefetch(t.successor, edge)
        prefetch(c.reward, edge)


@helper
def _steps(
    agent: Agent, keys: Keys | None, chance: bool | None, rule: Any, at: Any, rng: int, most: int
) -> tuple[int, int]:
    """Take up to `most` steps of an episode. Return the stream, and how many were taken."""
    t, c, table = agent.t, agent.c, agent.table
    s, tag, a, earned = u64(at["state"]), at["tag"], u64(at["action"]), at["earned"]
    row, taken, ended = row_of(c, table, keys, s, tag), 0, False
    while taken < most and not ended:
        if a == ANY:
            rng, a = epsilon_greedy(agent, s, row, rng)
        edge = pair_of(c, s, a)
        if chance is not None:
            rng, sampled = sample_edge(t, i64(pair_of(c, s, 0)), i64(a), rng)
            edge = u64(sampled)
        after = u64(t.successor[edge])
        ended = after >= u64(t.n_states)
        if agent.general is not None and not ended:
            _prefetch_state(t, c, table.q if keys is None else c.blank, after)
        if keys is not None:
            tag = next_tag(keys, tag, a)
        next_row = row if ended else row_of(c, table, keys, after, tag)
        rng, a = update(rule, agent, Step(s, row, a, edge, after, next_row, ended), rng)
        s, row, earned, taken = after, next_row, earned + c.unshaped[edge], taken + 1
    at["state"], at["tag"], at["action"], at["earned"] = s, tag, a, earned
    return rng, taken


@tight_kernel
def learn(
    t: Tables,
    c: Constants,
    tables: Table,
    keys: Keys | None,
    general: bool | None,
    chance: bool | None,
    rule: Any,
    rates: tuple[Rate, Rate],
    cursors: np.ndarray,
    rngs: np.ndarray,
    episodes: int,
    steps: int,
    budget: int,
) -> bool:
    """Bring each run up to `episodes` or `steps`. Return False on pausing for time or rows."""
    for run in range(cursors.size):
        at = cursors[run]
        table = Table(tables.q[run], tables.v[run], tables.ties[run], tables.greedy[run])
        while at["episodes"] < episodes and at["steps"] < steps:
            if at["left"] == 0:
                rngs[run], at["state"] = sample_start(t, rngs[run])
                at["left"], at["tag"], at["action"], at["earned"] = c.max_steps, 0, ANY, 0.0
            most = min(at["left"], budget, steps - at["steps"])
            if keys is not None:
                most = min(most, room(keys.rows) - 1)
            if most <= 0:
                return False
            alpha = rate_after(rates[0], at["episodes"])
            epsilon = rate_after(rates[1], at["episodes"])
            agent = Agent(t, c, table, keys, general, chance, u64(run), alpha, epsilon)
            rngs[run], taken = _steps(agent, keys, chance, rule, at, rngs[run], most)
            budget -= taken
            at["steps"] += taken
            at["left"] = at["left"] - taken if at["state"] < t.n_states else 0
            if at["left"] == 0:
                at["episodes"] += 1
                at["returns"] += at["earned"]
    return True
