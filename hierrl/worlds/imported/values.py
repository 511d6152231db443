"""Comparing the values of attributes by their content."""

from array import array
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from hierrl.usercode.objects import SCALARS, is_atom, is_object, parts
from hierrl.usercode.sandbox import is_stand_in
from hierrl.usercode.uniform import Uniform
from hierrl.worlds.imported.tracers import Condition, Tracer

_EMPTY_DEFAULTS = (int, float, bool)
_USUAL_CONTAINERS = frozenset({list, set, np.ndarray})


class TracedError(Exception):
    """A tracer was found where only real values can stand."""

    def __init__(self, tracer: Tracer) -> None:
        self.slots = tracer.slots


def is_inert(value: Any) -> bool:
    """Whether nothing inside it is part of any state."""
    return is_stand_in(value) or issubclass(type(value), gymnasium.Space | EnvSpec)


def _entries(value: dict[Any, Any]) -> list[tuple[Any, Any]]:
    """Reading a defaultdict adds entries that say nothing."""
    if isinstance(value, defaultdict) and value.default_factory in _EMPTY_DEFAULTS:
        return [(key, item) for key, item in value.items() if not (np.isscalar(item) and not item)]
    return list(value.items())


class Freezer:
    """Turns a value into a hashable one that is equal only if no code could tell them apart."""

    def __init__(self, fixed: dict[int, Any], fixed_kinds: set[type]) -> None:
        self.fixed = fixed  # by id: objects that stand for themselves
        self.flat = SCALARS | fixed_kinds
        self.seen: dict[int, int] = {}  # the mutable values so far, to notice when one is shared
        self.shared = False

    def __call__(self, value: Any) -> Any:
        kind, flat = type(value), self.flat
        if kind in flat:
            return value if value == value else "nan"
        if kind is tuple and flat.issuperset(map(type, value)):
            return value
        if kind not in _USUAL_CONTAINERS:
            if issubclass(kind, tuple):
                return tuple(map(self, value))
            if (whole := self._whole(value, kind)) is not None:
                return whole
        if id(value) in self.seen:
            self.shared = True
            return "shared", self.seen[id(value)]
        self.seen[id(value)] = len(self.seen)
        if kind is np.ndarray and value.dtype != object:
            return value.dtype.char, value.shape, value.tobytes()
        if isinstance(value, list | deque | set | frozenset):
            items = value if flat.issuperset(map(type, value)) else map(self, value)
            return kind, tuple(items) if isinstance(value, list | deque) else frozenset(items)
        if isinstance(value, dict):
            pairs = [(self(key), self(item)) for key, item in _entries(value)]
            return kind, tuple(pairs) if isinstance(value, OrderedDict) else frozenset(pairs)
        if isinstance(value, bytearray | array):
            return kind, bytes(value)
        content = frozenset([(key, self(part)) for key, part in parts(value)])
        if isinstance(value, FunctionType):
            return value.__code__, content
        return (kind, content) if content or is_object(kind) else (kind, _opaque(value))

    def _whole(self, value: Any, kind: type) -> Hashable:
        """Return what stands for a value that is not looked into, or else None."""
        if kind is Condition:
            return bool(value)
        if kind is Tracer:
            raise TracedError(value)
        if kind is Uniform:
            hash(value)  # which refuses
        if id(value) in self.fixed:
            return "fixed", id(value)
        if is_inert(value):
            return "inert"
        return _opaque(value) if is_atom(kind) else None


def _opaque(value: Any) -> Hashable:
    try:
        hash(value)
    except (TypeError, ValueError):  # a writable memoryview raises the second
        return repr(value)
    return value


def plain(value: Any, stands_for: Callable[[Any], Hashable] = lambda value: None) -> Hashable:
    """Return the content as nested tuples, whatever kinds of sequence or number hold it.

    `stands_for` may give something else for an object, and is asked only about objects.
    """
    entered: set[int] = set()

    def content(value: Any) -> Hashable:
        kind = type(value)
        if kind in SCALARS or is_atom(kind):
            return _opaque(value)
        if isinstance(value, np.ndarray):
            return content(value.tolist())
        if isinstance(value, list | tuple | deque):
            return tuple(map(content, value))
        if isinstance(value, set | frozenset):
            return frozenset(map(content, value))
        if isinstance(value, dict):
            pairs = [(content(key), content(item)) for key, item in _entries(value)]
            return tuple(sorted(pairs, key=lambda pair: repr(pair[0])))
        if (other := stands_for(value)) is not None:
            return other
        if is_inert(value) or id(value) in entered:
            return None
        entered.add(id(value))
        found = kind.__name__, content(dict(parts(value)))
        entered.remove(id(value))
        return found

    return content(value)
