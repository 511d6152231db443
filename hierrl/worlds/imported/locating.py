"""Finding which state of the model another instance of the environment is in."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from hierrl.errors import InputError
from hierrl.usercode.objects import attributes, is_object
from hierrl.worlds.imported.holders import Holder
from hierrl.worlds.imported.slots import Slots, State
from hierrl.worlds.imported.taps import layers_of
from hierrl.worlds.imported.values import plain


def _way(holder: Holder, key: str) -> tuple[Holder, tuple[str, ...]]:
    """Return the slot's layer, and the attributes that lead toward it as far as a container."""
    way: tuple[str, ...] = (key,)
    while holder.parent is not None:
        way = (holder.way[0], *way) if len(holder.way) == 1 else holder.way[:1]
        holder = holder.parent
    return holder, way


class Locator:
    """Compares by content, since the other instance has objects of its own."""

    def __init__(self, slots: Slots, states: Sequence[State], numbers: np.ndarray) -> None:
        self._slots, self._states, self._numbers = slots, states, numbers
        ways = dict.fromkeys(
            (id(h), way) for h, way in (_way(s.holder, s.key) for s in slots.state)
        )
        layers = {id(h): h.thing for h in slots.holders.all if isinstance(h.thing, gymnasium.Env)}
        self._layers = list(layers.values())
        self._ways = [(self._layers.index(layers[h]), way) for h, way in ways if h in layers]
        self._left_out = {(type(slot.holder.thing), slot.key) for slot in slots.hidden}

    def _portrait(self, layers: list[Any]) -> Hashable:
        def stands_for(thing: Any) -> Hashable:
            if isinstance(thing, gymnasium.Env):
                return "layer"
            if not is_object(type(thing)) or id(thing) in entered:
                return None if not is_object(type(thing)) else "above"
            entered.add(id(thing))
            own = {
                k: v for k, v in attributes(thing).items() if (type(thing), k) not in self._left_out
            }
            found = type(thing).__name__, plain(own, stands_for)
            entered.remove(id(thing))
            return found

        entered: set[int] = set()
        values = []
        for i, way in self._ways:
            value = layers[i]
            for name in way:
                value = getattr(value, name, None)
            values.append(value)
        return plain(values, stands_for)

    @cached_property
    def _known(self) -> dict[Hashable, int]:
        known = {}
        for state, s in zip(self._states, self._numbers.tolist(), strict=True):
            self._slots.load(state)
            known[self._portrait(self._layers)] = s
        return known

    def __call__(self, env: Any) -> int:
        theirs, layers = layers_of(env), []
        for ours in self._layers:
            name = type(ours).__name__
            layers.append(next((x for x in theirs if type(x).__name__ == name), None))
            theirs = [layer for layer in theirs if layer is not layers[-1]]
        if (s := self._known.get(self._portrait(layers))) is None:
            raise InputError(
                f"{env} is in no state of the model. It must have the same wrappers, be in "
                "mid-episode, and have been reset with the config's layout_seed."
            )
        return s
