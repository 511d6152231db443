"""Any Python value, seen as a graph: its parts, and a copy of it.

`copy.deepcopy` will not do. It shares closures, fails on open files, and lets an environment
rebuild itself from its constructor's arguments, which forgets its state.
"""

import copy
import datetime
import logging
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cache, partial
from pathlib import PurePath
from threading import Condition, Event, Thread
from types import BuiltinMethodType, CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")

SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes, *np.sctypeDict.values()})
CONTAINERS = (list, set, dict, deque)
BUFFERS = (np.ndarray, bytearray, array)


class Atom:
    """The base of hierrl's own values that may end up among a user's."""

    __slots__ = ()


_NEVER_COPIED = (
    Atom,
    *(type, Enum, ModuleType, range, PurePath, Fraction, Decimal, datetime.date, np.dtype),
    *(logging.Logger, logging.Handler, Thread, Event, Condition, int, float, str),
)
_HEAP_TYPE = 1 << 9


def _per_class(function: Callable[[type], Result]) -> Callable[[type], Result]:
    return cache(function)


class Missing:
    """In place of the value of an attribute that is not set."""


class Attributes(MutableMapping[str, Any]):
    """Some attributes of an object, as a mapping."""

    def __init__(self, owner: Any, names: Iterable[str]) -> None:
        self.owner, self._names = owner, tuple(names)
        # A frozen dataclass forbids `setattr`.
        self._kind: Any = type if isinstance(owner, type) else object

    def __getitem__(self, name: str) -> Any:
        try:
            return getattr(self.owner, name)
        except (AttributeError, ValueError):  # an empty cell raises the second
            raise KeyError(name) from None

    def __setitem__(self, name: str, value: Any) -> None:
        self._kind.__setattr__(self.owner, name, value)

    def __delitem__(self, name: str) -> None:
        self._kind.__delattr__(self.owner, name)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._names if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


@_per_class
def is_atom(kind: type) -> bool:
    """Whether its instances have no parts that an episode could change."""
    return kind in SCALARS or kind is object or issubclass(kind, _NEVER_COPIED)


@_per_class
def is_object(kind: type) -> bool:
    """Whether its instances are nothing but their attributes."""
    written_in_python = (
        base.__flags__ & _HEAP_TYPE
        and not isinstance(vars(base).get("__new__"), BuiltinMethodType)
        and ("__dict__" in dir(kind) or "__slots__" in vars(base))
        for base in kind.__mro__[:-1]
        if base.__module__ != "typing"
    )
    return kind is SimpleNamespace or (not is_atom(kind) and all(written_in_python))


@_per_class
def _slot_names(kind: type) -> tuple[str, ...]:
    members = (item for base in kind.__mro__[:-1] for item in vars(base).items())
    return tuple(
        name
        for name, member in members
        if type(member).__name__ == "member_descriptor" and name not in ("__dict__", "__weakref__")
    )


def attributes(value: Any) -> MutableMapping[str, Any]:
    names = _slot_names(type(value))
    return Attributes(value, (*names, *getattr(value, "__dict__", ()))) if names else vars(value)


def _bound_to(value: Any) -> Any:
    if isinstance(value, MethodType | BuiltinMethodType) and not is_atom(type(value.__self__)):
        return value.__self__
    return None


def parts(value: Any) -> Iterable[tuple[Any, Any]]:
    """Return the (key, value) of all that a value directly refers to."""
    if is_atom(type(value)):
        return ()
    if isinstance(value, dict):
        keys = ((("key", i), key) for i, key in enumerate(value) if type(key) not in SCALARS)
        return [*value.items(), *keys]
    if isinstance(value, list | tuple | set | frozenset | deque):
        return enumerate(value)
    if isinstance(value, np.ndarray):
        return enumerate(value.flat) if value.dtype == object else ()
    if isinstance(value, FunctionType):
        return enumerate(value.__closure__ or ())
    if isinstance(value, CellType):
        return Attributes(value, ["cell_contents"]).items()
    if isinstance(value, partial):
        return enumerate((value.func, value.args, value.keywords))
    if (owner := _bound_to(value)) is not None:
        return enumerate((owner, getattr(value, "__func__", None)))
    return attributes(value).items() if is_object(type(value)) else ()


def reachable(roots: Iterable[Any], stop: Callable[[Any], bool] = lambda value: False) -> list[Any]:
    """Return each value that the roots lead to, once. Scalars and stops are left out."""
    found, seen, waiting = [], set(), list(roots)
    while waiting:
        value = waiting.pop()
        if type(value) not in SCALARS and id(value) not in seen and not stop(value):
            seen.add(id(value))
            found.append(value)
            waiting.extend(part for _, part in parts(value))
    return found


def refill(container: Any, content: Any) -> None:
    """Give a container or a buffer this content, in place."""
    if isinstance(container, np.ndarray):
        if container.flags.writeable:
            container[...] = content
        return
    if isinstance(container, BUFFERS):
        container[:] = content
        return
    container.clear()
    if isinstance(container, dict):
        for key, item in content.items():  # `Counter.update` would add
            container[key] = item
    else:
        (container.update if isinstance(container, set) else container.extend)(content)


class Copier:
    """Copies values, keeping what they share. `memo` maps the id of a value to its stand-in."""

    def __init__(
        self, memo: dict[int, Any], opaque: Callable[[Any], Any] = lambda value: value
    ) -> None:
        self.memo, self._opaque = memo, opaque
        self._unfilled: list[Any] = []

    def __call__(self, value: Any) -> Any:
        copied = self._copy(value)
        while self._unfilled:  # not by recursion, since objects can form long chains
            self._fill(self._unfilled.pop())
        return copied

    def _fill(self, value: Any) -> None:
        new = self.memo[id(value)]
        own = Attributes(new, ()) if _slot_names(type(new)) else vars(new)
        for name, part in attributes(value).items():
            own[name] = self._copy(part)

    def _copy(self, value: Any) -> Any:
        kind = type(value)
        if kind in SCALARS or is_atom(kind):
            return value
        if id(value) not in self.memo:
            self.memo[id(value)] = self._new(value, kind)
        return self.memo[id(value)]

    def _new(self, value: Any, kind: Any) -> Any:
        each = self._copy
        new: Any
        if isinstance(value, tuple | frozenset):
            items = list(map(each, value))
            if all(new is old for new, old in zip(items, value, strict=True)):
                return value
            return (tuple if isinstance(value, tuple) else frozenset).__new__(kind, items)
        if isinstance(value, CONTAINERS + BUFFERS):
            self.memo[id(value)] = new = copy.copy(value)
            if isinstance(value, dict):
                refill(new, {each(key): each(item) for key, item in value.items()})
            elif isinstance(value, np.ndarray):
                for i, item in parts(value):
                    new.flat[i] = each(item)
            elif isinstance(value, CONTAINERS) and not SCALARS.issuperset(map(type, value)):
                refill(new, list(map(each, value)))
            return new
        if isinstance(value, FunctionType):
            if not value.__closure__:
                return value
            cells = tuple(map(each, value.__closure__))
            function = FunctionType(value.__code__, value.__globals__, None, None, cells)
            function.__defaults__ = value.__defaults__
            function.__kwdefaults__ = value.__kwdefaults__
            return function
        if isinstance(value, CellType):
            self.memo[id(value)] = cell = CellType()
            for _, content in parts(value):
                cell.cell_contents = each(content)
            return cell
        if isinstance(value, partial):
            return kind(each(value.func), *each(value.args), **each(value.keywords))
        if (owner := _bound_to(value)) is not None:
            if isinstance(value, MethodType) and is_object(type(owner)):
                return MethodType(value.__func__, each(owner))
            return getattr(each(owner), value.__name__)
        if not is_object(kind):
            return self._opaque(value)
        self.memo[id(value)] = new = kind() if kind is SimpleNamespace else object.__new__(kind)
        if kind.__hash__ in (object.__hash__, None):
            self._unfilled.append(value)
        else:
            self._fill(value)  # a set may hash it at once
        return new


def put(values: MutableMapping[str, Any], name: str, value: Any) -> None:
    if value is not Missing:
        values[name] = value
    elif name in values:
        del values[name]
