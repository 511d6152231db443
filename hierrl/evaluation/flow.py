"""How often a policy is in each state within a time limit: its distribution, pushed step by step.

Once the distribution comes back to an earlier shape, all later turns are a geometric series.
"""

from typing import NamedTuple

import numpy as np

from hierrl.errors import InputError
from hierrl.evaluation.chain import FIRST_NODE, Chain
from hierrl.jit import helper, i64, kernel, u64
from hierrl.mdp.graph import UNREACHABLE, group_by, spread_back

MAX_WORK = 2 * 10**10  # entries of the matrix, over all steps
QUICK_WORK = 2 * 10**7  # up to this much, no cleverer way is worth looking for
_WORK_PER_ENTRY = 500  # roughly what a linear solve costs
_NEGLIGIBLE = 1e-18  # of probability in one state; dropping it keeps the work local


class Walk(NamedTuple):
    """A chain's live nodes, in the order of their states, so that the mass keeps to a range."""

    place: np.ndarray  # int32[nodes]: -1 unless live
    start: np.ndarray  # float64[places]
    first: np.ndarray  # the matrix, row by row
    target: np.ndarray
    probability: np.ndarray
    entry: np.ndarray  # int32[links]: where each is in the matrix, or -1


class Visits(NamedTuple):
    mean: np.ndarray  # float64[places]: the expected visits before the limit
    times: np.ndarray  # and the expected sum of the times of those visits, from 0
    steps: int  # how far the flow got. It is the limit, unless it ran out of work
    work: int


@kernel
def walk_of(chain: Chain, start: np.ndarray, last: np.ndarray) -> Walk:
    """A node is live if it can go on to take a link listed in `last`; if none is, to end."""
    links, n_nodes = chain.links, chain.keys.size
    source, leads_to = np.empty(links.size, np.uint32), np.empty(links.size, np.uint32)
    for i in range(links.size):
        source[i], leads_to[i] = links[i]["source"], links[i]["target"]
    into, out = group_by(leads_to, n_nodes), group_by(source, n_nodes)
    last = last if last.size else into.members[: into.first[FIRST_NODE]]
    steps = spread_back(into, source, last, np.empty(0, np.bool_))

    state = np.empty(n_nodes, np.uint32)
    for node in range(n_nodes):
        state[node] = chain.keys[node]
    nodes = group_by(state, i64(state[FIRST_NODE - 1]) + 1).members
    place, n = np.full(n_nodes, -1, np.int32), 0
    for node in nodes:
        if steps[node] < UNREACHABLE:
            place[node], nodes[n], n = n, node, n + 1
    mass = np.zeros(n)
    for i in range(start.size):
        if place[FIRST_NODE + i] >= 0:
            mass[place[FIRST_NODE + i]] = start[i]

    first, target = np.zeros(n + 1, np.uint32), np.empty(links.size, np.uint32)
    probability, entry = np.zeros(links.size), np.full(links.size, -1, np.int32)
    latest, used = np.full(n, -1, np.int32), 0  # each target's last entry
    for row in range(n):
        for i in out.members[out.first[nodes[row]] : out.first[nodes[row] + 1]]:
            to = place[leads_to[i]]
            if to >= 0:
                if latest[to] < first[row]:
                    latest[to], target[used], used = used, to, used + 1
                entry[i] = latest[to]
                probability[latest[to]] += links[i]["probability"]
        first[row + 1] = used
    return Walk(place, mass, first, target[:used], probability[:used], entry)


@helper
def _push(
    w: Walk, mass: np.ndarray, after: np.ndarray, sums: np.ndarray, time: int, low: int, high: int
) -> tuple[int, int, int]:
    """Move the mass in a range of places one step on. Return its new range, and the work."""
    new_low, new_high, work = u64(mass.size), u64(0), high - low
    for i in range(u64(low), u64(high)):
        here, mass[i] = mass[i], 0.0
        if here > _NEGLIGIBLE:
            sums[0, i] += here
            sums[1, i] += here * time
            for entry in range(w.first[i], w.first[i + u64(1)]):
                to = u64(w.target[entry])
                after[to] += here * w.probability[entry]
                new_low, new_high, work = min(new_low, to), max(new_high, to + u64(1)), work + 1
    return i64(new_low), i64(new_high), work


@helper
def _share_left(mass: np.ndarray, earlier: np.ndarray, low: int, high: int, peak: int) -> float:
    """Return the factor if the mass is a multiple of the earlier one in this range, or else 0."""
    factor = mass[peak] / earlier[peak]
    for i in range(low, high if 0 < factor < 1 + 1e-12 else low):
        if abs(mass[i] - factor * earlier[i]) > 1e-13 * mass[i] + 100 * _NEGLIGIBLE:
            return 0.0
    return min(factor, 1.0) if factor < 1 + 1e-12 else 0.0


@helper
def _series(ratio: float, n: int) -> tuple[float, float, float]:
    """Return ratio^n, and the sums of ratio^j and j ratio^j for j from 1 to n, by doubling."""
    power, plain, weighted, done = 1.0, 0.0, 0.0, 0
    for bit in range(62, -1, -1):
        weighted += power * (weighted + done * plain)
        power, plain, done = power * power, plain + power * plain, 2 * done
        if n >> bit & 1:
            power, done = power * ratio, done + 1
            plain, weighted = plain + power, weighted + done * power
    return power, plain, weighted


@kernel
def flow(w: Walk, limit: int, most_work: int) -> Visits:
    n = w.start.size
    mass, after, earlier = w.start.copy(), np.zeros(n), np.zeros(n)
    count, times, turn = np.zeros(n), np.zeros(n), np.zeros((2, n))
    time, work, low, high = 0, 0, 0, n
    while low < high and time < limit and work < most_work:
        # Brent's way of finding a period: compare with a snapshot, taken at doubling times.
        began, peak, was_low, was_high, factor = time, low, low, high, 0.0
        for i in range(n):
            earlier[i] = mass[i]
            peak = i if mass[i] > mass[peak] else peak
        until = min(2 * time + 64, limit)
        while low < high and time < until and work < most_work and factor == 0:
            low, high, done = _push(w, mass, after, turn, time, low, high)
            mass, after, time, work = after, mass, time + 1, work + done
            factor = _share_left(mass, earlier, min(low, was_low), max(high, was_high), peak)
        period = time - began
        turns = (limit - time) // period if factor else 0
        power, plain, weighted = _series(factor, turns)
        for i in range(n):
            count[i] += (1 + plain) * turn[0, i]
            times[i] += (1 + plain) * turn[1, i] + weighted * period * turn[0, i]
            mass[i], turn[0, i], turn[1, i] = power * mass[i], 0.0, 0.0
        time += turns * period
    return Visits(count, times, time if low < high else limit, work)


def _without_a_limit(w: Walk, limit: int) -> Visits | None:
    """Solve for the visits in unlimited time. Return None if the limit makes a difference."""
    from scipy.sparse import csr_matrix, identity
    from scipy.sparse.linalg import splu

    n = w.start.size
    moves = csr_matrix((w.probability, w.target, w.first), (n, n), copy=True)
    try:
        factors = splu((identity(n) - moves).tocsc())
    except RuntimeError:  # some mass never leaves
        return None
    # If no state's mean time is over m, P(T > limit) <= 2 exp(-limit / 2m).
    if not 60 * np.abs(factors.solve(np.ones(n))).max() < limit:
        return None
    count = factors.solve(w.start, "T")
    return Visits(count, factors.solve(count, "T") - count, limit, 0)


def visits(w: Walk, limit: int) -> Visits:
    found = flow(w, limit, max(10 * QUICK_WORK, _WORK_PER_ENTRY * w.target.size))
    if found.steps < limit and found.work / found.steps * limit > MAX_WORK / 4:
        found = _without_a_limit(w, limit) or found
    if found.steps < limit and found.work / found.steps * limit <= MAX_WORK:
        found = flow(w, limit, MAX_WORK)
    if found.steps < limit:
        raise InputError(
            f"evaluation.max_steps: following a policy exactly through {w.start.size:,} states for "
            f"{limit:,} steps would take over {MAX_WORK:,} operations. Set a shorter limit."
        )
    return found
