"""How often a policy is paid for a transition that it has already taken in the same episode.

A transition is a pair of states, whichever action led from one to the other. Its repeats are
E[N] - P(N >= 1), where N counts the times that it is taken and paid for.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from hierrl.evaluation.chain import FIRST_NODE, Chain
from hierrl.evaluation.flow import Visits, Walk, visits, walk_of
from hierrl.jit import i64, kernel, u64
from hierrl.mdp.graph import Groups, but_for_the_clock, group_by, on_cycle, within_components
from hierrl.mdp.model import MDP
from hierrl.streams import draw, fraction

_RARE = 1e-7  # a transition that is taken less often is left out
_EXACT_WORK = 3 * 10**8  # past this, the repeats are estimated from sampled episodes
_SAMPLED_STEPS, _LEAST_EPISODES, _MOST_EPISODES = 2 * 10**6, 200, 20_000
_HORIZON = 10**5  # of a sampled episode. All that is paid for later counts as a repeat


@kernel
def _sampled_repeats(
    chain: Chain, out: Groups, w: Walk, transition: np.ndarray, starts: np.ndarray, limit: int
) -> float:
    """`transition` numbers the paid links, and is -1 at the others."""
    last_episode = np.full(transition.size, -1)
    rng, repeats, steps, episode = u64(0), 0, 0, 0
    while episode < starts.size and (episode < _LEAST_EPISODES or steps < _SAMPLED_STEPS):
        node = starts[episode]
        for _ in range(limit):
            if w.place[node] < 0:
                break
            rng, bits = draw(rng)
            left, i = fraction(bits), i64(out.first[node])
            while (
                i + 1 < out.first[node + 1] and left >= chain.links[out.members[i]]["probability"]
            ):
                left, i = left - chain.links[out.members[i]]["probability"], i + 1
            link = out.members[i]
            if transition[link] >= 0:
                repeats += last_episode[transition[link]] == episode
                last_episode[transition[link]] = episode
            node, steps = i64(chain.links[link]["target"]), steps + 1
        episode += 1
    return repeats / episode


def places(mdp: MDP, chain: Chain) -> tuple[np.ndarray, np.ndarray, int]:
    """Return where each link starts and ends, by a number that ignores any clock; and how many."""
    source, target = chain.links["source"], chain.links["target"]
    if mdp.timeless is None:
        return source, target, chain.keys.size
    numbers = but_for_the_clock(mdp, chain.keys)
    return numbers[source], numbers[target], int(numbers.max()) + 1


class Repeats:
    """`least` and `most` are cheap bounds on `expected`."""

    def __init__(
        self,
        mdp: MDP,
        chain: Chain,
        paid_edges: np.ndarray,
        limit: int,
        followed: Callable[[], tuple[Walk, Visits]],
    ) -> None:
        self._mdp, self._chain, self._limit = mdp, chain, limit
        paid = (paid_edges & on_cycle(mdp))[chain.links["edge"]]
        self.least = self.most = 0.0
        if not paid.any():
            return
        source, target, n = places(mdp, chain)
        if not mdp.actions_share_outcomes:  # if they do, the policy has all of the world's cycles
            paid &= within_components(source, target, n)
        if not paid.any():
            return
        self._links = np.flatnonzero(paid)
        names = source[paid].astype(np.int64) * n + target[paid]
        self._transition = np.unique(names, return_inverse=True)[1]
        self._walk, self._visits = followed()
        if self._walk.start.size < chain.keys.size - FIRST_NODE:  # it left out what never ends
            self._walk = walk_of(chain, mdp.start_probability, self._links.astype(np.uint32))
            self._visits = visits(self._walk, limit)
        self._uses = np.bincount(self._transition, self._taken(self._visits.mean, self._links))
        self.least, self.most = float(np.maximum(self._uses - 1, 0).sum()), float(self._uses.sum())

    def _taken(self, count: np.ndarray, links: np.ndarray) -> np.ndarray:
        chosen = self._chain.links[links]
        return count[self._walk.place[chosen["source"]]] * chosen["probability"]

    @property
    def commonest_links(self) -> np.ndarray:
        """Those of the transition that is taken most. Of equals, the one in the first state."""
        edge = np.full(self._uses.size, np.inf)
        np.minimum.at(edge, self._transition, self._chain.links["edge"][self._links])
        usual = self._uses >= self._uses.max() * (1 - 1e-9)
        return self._links[self._transition == np.where(usual, edge, np.inf).argmin()]

    def _chance_of_taking(self, transition: int) -> float:
        """Stop the walk where it takes the transition, so that it can do so only once."""
        links, walk = self._links[self._transition == transition], self._walk
        inside, probability = links[walk.entry[links] >= 0], walk.probability.copy()
        np.subtract.at(probability, walk.entry[inside], self._chain.links["probability"][inside])
        stopped = visits(walk._replace(probability=probability), self._limit)
        return float(self._taken(stopped.mean, links).sum())

    def _sampled(self) -> float:
        chain = self._chain
        horizon = min(self._limit, _HORIZON)
        cumulative = self._mdp.tables.start_cumulative
        transition = np.full(chain.links.size, -1)
        transition[self._links] = self._transition
        starts = FIRST_NODE + cumulative.searchsorted(
            np.random.default_rng(0).random(_MOST_EPISODES)
        )
        out = group_by(chain.links["source"].copy(), chain.keys.size)
        early = _sampled_repeats(chain, out, self._walk, transition, starts, horizon)
        later = self.most - self._taken(visits(self._walk, horizon).mean, self._links).sum()
        return float(np.clip(early + later, self.least, self.most))

    @cached_property
    def _common(self) -> np.ndarray:
        return np.flatnonzero(self._uses > _RARE) if self.most else np.empty(0, int)

    @property
    def is_sampled(self) -> bool:
        each = self._visits.work + 30 * self._walk.start.size + 10**4 if self.most else 0
        return self._common.size * each > _EXACT_WORK

    @cached_property
    def expected(self) -> float:
        if self.is_sampled:  # no sample would be as close as bounds this tight
            return self.least if self.least > 0.999 * self.most else self._sampled()
        return float(sum(self._uses[i] - self._chance_of_taking(i) for i in self._common))
