"""The objects whose attributes are an environment's state, each of which keeps its identity.

They are the layers, what was there before the first reset, and what those refer to directly. A
later reset may make some anew, and the new ones are then copied onto the old. Any other object is
saved by value, as part of the attribute that leads to it.
"""

from collections import Counter
from collections.abc import Iterator, MutableMapping
from typing import Any, NamedTuple

from hierrl.usercode.objects import SCALARS, Copier, Missing, attributes, is_object, parts
from hierrl.usercode.sandbox import Variables
from hierrl.worlds.imported.values import is_inert


class Holder(NamedTuple):
    title: str
    thing: Any  # None for the variables of code
    space: MutableMapping[str, Any]
    names: tuple[str, ...] | None = None  # if only these belong to it
    parent: "Holder | None" = None
    way: tuple[Any, ...] = ()  # from the parent: an attribute, then keys into containers

    @property
    def root(self) -> "Holder":
        return self.parent.root if self.parent else self

    def values(self) -> list[tuple[str, Any]]:
        if self.names is None:
            return list(self.space.items())
        return [(name, self.space.get(name, Missing)) for name in self.names]


def follow(space: MutableMapping[str, Any], way: tuple[Any, ...]) -> Any:
    value = space.get(way[0])
    for key in way[1:]:
        if type(value) is list:
            value = value[key] if type(key) is int and key < len(value) else None
        else:
            value = dict(parts(value)).get(key)
    return value


class Holders:
    def __init__(
        self,
        layers: dict[str, Any],
        variables: list[Variables],
        code: dict[int, Any],
        older: dict[int, Any],
        by_value: set[type],
        one_layout: bool,
    ) -> None:
        """With `one_layout` every reset makes the same objects, so all can keep their identity."""
        self.all = [Holder(title, layer, vars(layer)) for title, layer in layers.items()]
        self.all += [Holder(title, None, values, names) for title, values, names in variables]
        self.fixed = code | {id(layer): layer for layer in layers.values()}
        self._remade: list[Holder] = []
        self.by_value = set(by_value)
        entered: set[int] = set()
        for holder in self.all:  # the list grows as we go
            for name, value in holder.values():
                for way, thing in self._objects(value, (name,), entered):
                    lasts = id(thing) in older
                    if lasts or (type(thing) not in by_value and (one_layout or len(way) == 1)):
                        title = f"{holder.title}.{name}" if len(way) == 1 else type(thing).__name__
                        found = Holder(title, thing, attributes(thing), None, holder, way)
                        self.fixed[id(thing)] = thing
                        self.all.append(found)
                        self._remade += [] if lasts else [found]
                    else:
                        self.by_value.add(type(thing))
        self.population = Counter(type(h.thing) for h in self.all if h.thing is not None)
        # Every instance of these is a holder, and hashes as itself.
        self.kinds = {
            kind
            for kind in set(self.population) - self.by_value
            if kind.__eq__ is object.__eq__ and kind.__hash__ is object.__hash__
        }
        self.remade_kinds = {type(holder.thing) for holder in self._remade} - by_value

    def is_whole(self, value: Any) -> bool:
        """Whether a value is no part of the attribute that refers to it."""
        return id(value) in self.fixed or is_inert(value)

    def _objects(
        self, value: Any, way: tuple[Any, ...], entered: set[int]
    ) -> Iterator[tuple[tuple[Any, ...], Any]]:
        if type(value) in SCALARS or self.is_whole(value) or id(value) in entered:
            return
        if is_object(type(value)):
            yield way, value
            return
        entered.add(id(value))
        for key, part in parts(value):
            if type(part) not in SCALARS:
                yield from self._objects(part, (*way, key), entered)

    def adopt_remade(self, unchanged: dict[int, Any]) -> None:
        """After a reset, copy each object that it made anew onto the one that it replaces."""
        memo, new_spaces = self.fixed | unchanged, dict[int, Any]()
        for holder in self._remade:
            assert holder.parent is not None
            new = follow(new_spaces.get(id(holder.parent), holder.parent.space), holder.way)
            if type(new) is type(holder.thing) and id(new) not in memo:
                memo[id(new)], new_spaces[id(holder)] = holder.thing, attributes(new)
        if not new_spaces:
            return
        copier = Copier(memo)
        for holder in self.all:
            new = new_spaces.get(id(holder))
            for name in set(holder.space) - set(new) if new is not None else ():
                del holder.space[name]
            for name, value in holder.values() if new is None else new.items():
                if new is not None or not (type(value) in SCALARS or value is Missing):
                    holder.space[name] = value if is_inert(value) else copier(value)
