"""Noticing, after every step, that something which was taken for a constant has changed."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from hierrl.usercode.objects import BUFFERS, Missing, put
from hierrl.worlds.imported.holders import Holder, Holders

if TYPE_CHECKING:
    from hierrl.worlds.imported.slots import Slot

_SMALL = 400  # entries. Larger constants are looked at less often, in proportion to their size
_FEW = 12  # objects of one class. More of them, such as walls, count as one large constant


def _bytes(buffer: Any) -> bytes:
    return buffer.tobytes() if isinstance(buffer, np.ndarray) else bytes(buffer)


class _Group:
    """Containers beside shallow copies, so that one comparison of two lists covers them all."""

    def __init__(self) -> None:
        self.live: list[Any] = []
        self.copies: list[Any] = []
        self.buffers: list[tuple[Any, bytes]] = []
        self.variables: list[tuple[Any, str, Any]] = []
        self.size = 0

    def add(self, pairs: Iterable[tuple[Any, Any]]) -> "_Group":
        for container, content in pairs:
            if isinstance(container, BUFFERS):
                self.buffers.append((container, _bytes(content)))
                self.size += 5 + len(self.buffers[-1][1]) // 100
            else:
                self.live.append(container)
                self.copies.append(content)
                self.size += 2 + len(content)
        return self

    def is_quiet(self) -> bool:
        try:
            if self.live != self.copies:
                return False
        except (ValueError, RecursionError):  # a new array or object stands in the old one's place
            return False
        for space, key, value in self.variables:
            if space.get(key, Missing) is not value:
                return False
        return not self.buffers or all(_bytes(buffer) == old for buffer, old in self.buffers)


class Watch:
    def __init__(self, holders: Holders, constants: list["Slot"]) -> None:
        self._holders, self._constants = holders.all, constants
        self._small, self._large = _Group(), _Group()
        self._twins = {id(holder): dict(holder.values()) for holder in holders.all}
        for holder in holders.all:
            if holder.names is None and type(holder.space) is dict:
                few = holders.population[type(holder.thing)] <= _FEW
                (self._small if few else self._large).add([(holder.space, self.twin(holder))])
        self._own = [(slot, _Group().add(slot.contents)) for slot in constants if slot.contents]
        for slot, own in self._own:
            (self._small if own.size <= _SMALL else self._large).add(slot.contents)
        for slot in constants:
            if slot.holder.names is not None or type(slot.holder.space) is not dict:
                self._small.variables.append((slot.holder.space, slot.key, slot.first))
        self._interval = self._countdown = 1 + self._large.size // 20

    def twin(self, holder: Holder) -> dict[str, Any]:
        """Return what the holder's attributes should be. Whoever assigns one must assign both."""
        return self._twins[id(holder)]

    def accept(self, slots: Iterable["Slot"]) -> None:
        for slot in slots:
            put(self.twin(slot.holder), slot.key, slot.holder.space.get(slot.key, Missing))

    def is_quiet(self) -> bool:
        self._countdown -= 1
        if self._countdown:
            return self._small.is_quiet()
        self._countdown = self._interval
        return self._small.is_quiet() and self._large.is_quiet()

    def changed_in_place(self) -> list["Slot"]:
        return [slot for slot, own in self._own if not own.is_quiet()]

    def assigned(self) -> Iterator[tuple[Holder, str, Any]]:
        for holder in self._holders:
            twin, now = self.twin(holder), dict(holder.values())
            for key in {**twin, **now}:
                if (value := now.get(key, Missing)) is not twin.get(key, Missing):
                    yield holder, key, value
