"""Saving and restoring a live MiniGrid environment, without copying it.

Its state is what stands in each *slot*: every cell of the grid, and every attribute of the
environment and of the objects that it refers to (doors, boxes, a BabyAI mission). Restoring puts
the same objects back, so environments that compare objects by identity keep working. A snapshot is
one integer, with a field per slot that numbers the values seen there.
"""

from collections.abc import Hashable, Iterator
from enum import Enum
from itertools import chain, compress, count
from operator import is_not
from typing import Any

import gymnasium
import numpy as np
from minigrid.core.grid import Grid
from minigrid.core.world_object import Wall, WorldObj

from hierrl.errors import InputError

_BITS = 16
_OPAQUE = (Wall, Grid, Enum, type, gymnasium.Space, gymnasium.envs.registration.EnvSpec)
_FOREIGN = ("builtins", "numpy", "pygame")


def _hidden_state(what: str) -> InputError:
    return InputError(
        f"it has hidden state: {what}. Keep state in attributes that are assigned anew and take "
        "few values, or write the rules as a `function` world."
    )


def _holders(env: Any) -> list[Any]:
    """Return the environment, and every object that it refers to which may change."""
    found, seen, waiting = [], set(), [*env.grid.grid, env]
    while waiting:
        value = waiting.pop()
        if id(value) in seen or isinstance(value, _OPAQUE):
            continue
        seen.add(id(value))
        if isinstance(value, list | tuple | set | dict):
            waiting.extend(value.values() if isinstance(value, dict) else value)
        elif hasattr(value, "__dict__") and not type(value).__module__.startswith(_FOREIGN):
            found.append(value)
            waiting.extend(vars(value).values())
    return found


class Snapshots:
    def __init__(self, env: Any) -> None:
        holders = _holders(env)
        self._known = {id(holder) for holder in holders}
        self._attributes = [vars(holder) for holder in holders]
        self._views = [attributes.values() for attributes in self._attributes]
        self._cells = env.grid.grid
        self._slots: list[tuple[Any, Any]] = [(d, name) for d in self._attributes for name in d]
        self._n_attributes = len(self._slots)
        self._slots += [(self._cells, i) for i in range(len(self._cells))]
        # What each slot held, and its number, when we last looked.
        self._held = [place[name] for place, name in self._slots]
        self._held_cells = list(self._cells)
        self._numbers = [0] * len(self._slots)
        self._values = [[value] for value in self._held]
        self._number_of = [{self._frozen(value): 0} for value in self._held]
        self._current = 0

    def _frozen(self, value: Any) -> Hashable:
        """Return something hashable that is equal for interchangeable values."""
        if value is None or isinstance(value, int | str | float | np.generic):
            return value
        if isinstance(value, np.ndarray):
            value = value.tolist() if value.ndim else [value.item()]
        if isinstance(value, list | tuple):
            return tuple(map(self._frozen, value))
        if isinstance(value, set | frozenset):
            return frozenset(map(self._frozen, value))
        if isinstance(value, dict):
            return frozenset(map(self._frozen, value.items()))
        if isinstance(value, WorldObj) and id(value) not in self._known:  # made during a step
            return id(type(value)), value.encode()
        return "object", id(value)

    def _changed_slots(self) -> Iterator[int]:
        attributes = list(chain.from_iterable(self._views))
        if len(attributes) != self._n_attributes:
            raise _hidden_state("`step` adds an attribute that `reset` does not set")
        changed: Iterator[int] = compress(count(), map(is_not, attributes, self._held))
        if self._cells != self._held_cells:
            cells = compress(count(len(attributes)), map(is_not, self._cells, self._held_cells))
            return chain(changed, cells)
        return changed

    def _hold(self, slot: int, number: int) -> None:
        place, name = self._slots[slot]
        place[name] = self._held[slot] = self._values[slot][number]
        if place is self._cells:
            self._held_cells[name] = place[name]
        self._current ^= (self._numbers[slot] ^ number) << slot * _BITS
        self._numbers[slot] = number

    def take(self) -> int:
        for slot in self._changed_slots():
            place, name = self._slots[slot]
            values = self._values[slot]
            number = self._number_of[slot].setdefault(self._frozen(place[name]), len(values))
            if number == len(values):
                if number >> _BITS:
                    raise _hidden_state(f"`{name}` keeps taking new values")
                values.append(place[name])
            self._hold(slot, number)
        return self._current

    def restore(self, snapshot: int) -> None:
        """The environment must not have stepped since the last `take`."""
        while difference := self._current ^ snapshot:
            slot = (difference.bit_length() - 1) // _BITS
            self._hold(slot, snapshot >> slot * _BITS & (1 << _BITS) - 1)

    def check(self) -> None:
        """Refuse if a value was changed in place, which no snapshot would have noticed."""
        for (_, name), values, numbers in zip(
            self._slots, self._values, self._number_of, strict=True
        ):
            if any(numbers.get(self._frozen(value)) != i for i, value in enumerate(values)):
                what = f"`{name}`" if isinstance(name, str) else "an object made during a step"
                raise _hidden_state(f"{what} is changed in place")
