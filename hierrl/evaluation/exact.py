"""What rollouts estimate, computed exactly: under the same time limit and uniform tie-breaks."""

from typing import NamedTuple

import numpy as np

from hierrl.evaluation.chain import FIRST_NODE, LOST_NODE, WON_NODE, Chain, unroll
from hierrl.evaluation.flow import QUICK_WORK, Visits, Walk, flow, visits, walk_of
from hierrl.evaluation.policy import Policy
from hierrl.jit import kernel, truth
from hierrl.mdp.model import MDP, Tables


class Expectation(NamedTuple):
    win_probability: float
    loss_probability: float
    steps: float
    steps_to_win: float  # the mean over wins alone; NaN if there are none


@kernel
def _sum_up(chain: Chain, start: np.ndarray, w: Walk, found: Visits, limit: int) -> Expectation:
    won = lost = winning_steps = steps = 0.0
    for i in range(start.size):  # what can never end is sure to use up the time that is left
        steps += start[i] * limit if w.place[FIRST_NODE + i] < 0 else 0.0
    for count in found.mean:
        steps += count
    for link in chain.links:
        place, p = w.place[link["source"]], link["probability"]
        if place >= 0 and w.place[link["target"]] < 0:
            taken, so_far = p * found.mean[place], p * (found.times[place] + found.mean[place])
            if link["target"] == WON_NODE:
                won, winning_steps = won + taken, winning_steps + so_far
            elif link["target"] == LOST_NODE:
                lost += taken
            else:
                steps += taken * limit - so_far
    return Expectation(won, lost, steps, winning_steps / won)


def follow_to_the_end(mdp: MDP, chain: Chain, limit: int) -> tuple[Walk, Visits]:
    """`chain` must be whole: unrolled without stopping if doomed."""
    walk = walk_of(chain, mdp.start_probability, np.empty(0, np.uint32))
    return walk, visits(walk, limit)


def expectation(
    mdp: MDP, chain: Chain, limit: int, followed: tuple[Walk, Visits] | None = None
) -> Expectation:
    followed = followed or follow_to_the_end(mdp, chain, limit)
    found = _sum_up(chain, mdp.start_probability, *followed, limit)
    return Expectation(*np.round(found, 12).tolist())


@kernel
def _quick_expectations(
    t: Tables, start: np.ndarray, policy: Policy, runs: np.ndarray, limit: int, most_work: int
) -> np.ndarray:
    found = np.full((runs.size, 4), np.nan)
    for i in range(runs.size):
        chain = unroll(t, policy, runs[i], truth(False))
        walk = walk_of(chain, start, np.empty(0, np.uint32))
        seen = flow(walk, limit, most_work)
        if seen.steps == limit:
            result = _sum_up(chain, start, walk, seen, limit)
            found[i, 0], found[i, 1], found[i, 2], found[i, 3] = result
    return found


def expectations(mdp: MDP, policy: Policy, runs: np.ndarray, limit: int) -> Expectation:
    """Return an array in each field, with an item for each of these runs."""
    t, most_work = mdp.tables, QUICK_WORK
    found = _quick_expectations(t, mdp.start_probability, policy, runs, limit, most_work)
    for i in np.flatnonzero(np.isnan(found[:, 0])):
        found[i] = expectation(mdp, unroll(t, policy, runs[i], False), limit)
    return Expectation(*np.round(found.T, 12))
