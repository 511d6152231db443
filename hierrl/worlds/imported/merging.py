"""Making one state of several that hold the same content and behave alike."""

from dataclasses import replace
from typing import Any

import numpy as np

from hierrl.mdp.enumeration import Ends, Listing
from hierrl.worlds.imported.probe import cut_short, same


def _by_class(listing: Listing, classes: np.ndarray, s: int, a: int) -> dict[Any, float]:
    found: dict[Any, float] = {}
    for (to, kind), chance in listing.distribution(s, a).items():
        outcome = Ends if to < 0 else classes[to], kind
        found[outcome] = found.get(outcome, 0.0) + chance
    return found


def merged(
    listing: Listing, classes: np.ndarray, out_of_time: np.ndarray | None = None
) -> Listing | None:
    """Keep the first state of each class, or return None if another of it behaves differently.

    Classes must be numbered in order of their first states. States that are `out_of_time` must
    behave as the first would if it were truncated.
    """
    firsts = np.unique(classes, return_index=True)[1]
    if out_of_time is not None and out_of_time[firsts].any():
        return None
    for s in np.flatnonzero(firsts[classes] != np.arange(classes.size)).tolist():
        for a in range(listing.n_actions):
            expected = _by_class(listing, classes, firsts[classes[s]], a)
            if out_of_time is not None and out_of_time[s]:
                expected = cut_short(expected)
            if not same(_by_class(listing, classes, s, a), expected):
                return None
    kept = np.isin(listing.pair // listing.n_actions, firsts)
    sizes = np.diff(listing.first).reshape(-1, listing.n_actions)[firsts]
    starts = classes[: listing.start_probability.size]
    return replace(
        listing,
        states=[listing.states[s] for s in firsts],
        start_probability=np.bincount(starts, listing.start_probability),
        first=np.append(0, np.cumsum(sizes, dtype=int)),
        successor=np.append(classes, -1)[listing.successor[kept]],
        probability=listing.probability[kept],
        kind=listing.kind[kept],
    )
