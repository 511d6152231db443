"""What hierrl knows about a kind of environment, beyond what running it shows."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack
from enum import Enum
from typing import TYPE_CHECKING, Any

import numpy as np

from hierrl.errors import shorten
from hierrl.mdp.enumeration import Event
from hierrl.usercode.generators import Dice

if TYPE_CHECKING:
    from hierrl.worlds.imported.slots import Slot, Slots

View = Callable[[np.ndarray], np.ndarray]

_NAMES_OF_ACTIONS = ("action_names", "action_meanings", "actions")
_LARGEST_NAME = 256  # numbers in an observation


def as_name(observation: Any) -> Any:
    """Return an observation as plain Python, with tuples for arrays."""
    if type(observation) in (int, float):
        return observation
    if isinstance(observation, Mapping):
        return {key: as_name(value) for key, value in observation.items()}
    if isinstance(observation, np.ndarray | np.generic):
        large = observation.size > _LARGEST_NAME
        return observation.copy() if large else as_name(observation.tolist())
    if isinstance(observation, list | tuple):
        return tuple(map(as_name, observation))
    return observation


class _Items(tuple[Any, ...]):
    """A `Dict` observation that can be hashed."""


class Family:
    """A plain environment. One instance serves one environment, and holds its unwrapped self."""

    events: tuple[str, ...] = ()  # besides goal, native and step
    win_rule: str | None = None  # in words, if `verdict` can say so
    has_layouts = False  # a reset makes a layout, which `layout_seed` fixes

    def __init__(self, env: Any) -> None:
        self.env = env
        self.happened: list[Event] = []  # whoever starts a step empties this

    def after_reset(self) -> None:
        pass

    def methods(self) -> dict[str, Any]:
        """Return those to give the instance, in place of its class's."""
        return {}

    def before_step(self, action: Any) -> Any:
        return None

    def after_step(self, before: Any, reward: float, ended: Any) -> None:
        """Add the events of the unwrapped environment's step to `happened`."""

    def verdict(self, reward: float) -> bool | None:
        """Return whether the ending that has just come is a win, if the world says."""
        return None

    def final(self, observation: Any) -> Hashable:
        """Return what `name_final` needs of the state that the episode has just ended in."""
        name = as_name(observation)
        try:
            hash(frozen := _Items(name.items()) if isinstance(name, dict) else name)
        except TypeError:
            return None
        return frozen

    def name_final(self, name: Callable[[int], Any], before: int, final: Any) -> Any:
        return dict(final) if isinstance(final, _Items) else final

    def subgoals(self) -> int | None:
        return None

    def action_names(self, n: int) -> Sequence[str] | None:
        """Return the names that the unwrapped environment gives its actions, if any."""
        meanings: Any = getattr(self.env, "get_action_meanings", list)()
        forms = (form for name in _NAMES_OF_ACTIONS for form in (name, name.upper(), name.title()))
        for names in (meanings, *(getattr(self.env, form, None) for form in forms)):
            if isinstance(names, type) and issubclass(names, Enum):
                names = [member.name.lower() for member in names]
            elif isinstance(names, Mapping):
                names = [names.get(a) for a in range(n)] if 0 in names else list(names)
            if isinstance(names, list | tuple) and [type(name) for name in names] == [str] * n:
                return names
        return None

    # The rest is for importing alone.

    def instrument(self, cleanup: ExitStack, dice: Dice, layout: int) -> None:
        """Prepare the environment's class, until the clean-up."""

    def declare(self, slots: "Slots") -> None:
        pass

    def unless_unseen(self, observe: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return observe

    def begin(self, state: Sequence["Slot"]) -> None:
        """A search starts, with these slots as state."""

    def make_observations(self) -> None:
        """Until the next search, they are wanted even if no wrapper reads them."""

    def remember(self, observation: Any) -> Any:
        """Return what to keep about a state that has just been reached."""
        return as_name(observation)

    def estimated_states(self) -> int:
        """Return how many there are, going by what the search has seen so far; 0 if unknown."""
        return 0

    def views(self, kept: Sequence[Any], enter: Callable[[int], None]) -> dict[str, Any]:
        """Return the `World`'s means to look at states. `enter(s)` puts the environment in one."""
        return {"describe": lambda s: f"state {shorten(kept[s])}", "name": kept.__getitem__}

    def notes(self, seed: int) -> list[str]:
        return []

    def is_stock(self) -> bool:
        """Whether its reward, if no wrapper changes it, is only MiniGrid's for the goal."""
        return False

    def layout(self) -> str:
        return ""
