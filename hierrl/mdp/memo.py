"""What has been worked out from an MDP, kept for as long as the MDP lives."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from hierrl.mdp.model import MDP

Result = TypeVar("Result")
_known: WeakKeyDictionary[MDP, dict[Hashable, Any]] = WeakKeyDictionary()


def remembered(mdp: MDP, key: Hashable, work_out: Callable[[], Result]) -> Result:
    """The result must not refer to the MDP, or neither would ever be freed."""
    known = _known.setdefault(mdp, {})
    if key not in known:
        known[key] = work_out()
    return known[key]


def per_mdp(function: Callable[[MDP], Result]) -> Callable[[MDP], Result]:
    return wraps(function)(lambda mdp: remembered(mdp, function, lambda: function(mdp)))
