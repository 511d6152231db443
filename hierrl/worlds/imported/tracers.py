"""Stand-ins for the values of counters and logs, which show whether those decide anything.

A tracer takes the place of every value that its attribute could have. Arithmetic gives another
tracer. A comparison gives a condition, and the step is tried with each answer to it. Any other
use needs a real value, and is reported.
"""

import operator
import sys
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from types import CodeType
from typing import Any, NoReturn

import numpy as np

from hierrl.usercode.objects import Atom, parts

Cell = tuple[Any, tuple[Hashable, ...]]  # a slot, and the keys that lead to a value inside it

_WRITERS = {"append", "appendleft", "extend", "insert", "add", "update", "discard", "clear", "fill"}
_COLLECTIONS = (list, dict, set, deque, tuple, str, np.ndarray)


def is_traceable(value: Any) -> bool:
    """None, truth values and objects are not, since `is` can test them without our knowing."""
    kind = type(value)
    return kind is Tracer or (
        issubclass(kind, (int, float, np.number, *_COLLECTIONS))
        and kind is not bool
        and not hasattr(kind, "_member_map_")  # an Enum
    )


def has_only_traceable_parts(value: Any) -> bool:
    return is_traceable(value) and all(has_only_traceable_parts(part) for _, part in parts(value))


class Trace:
    """What the tracers were asked, and what they are to answer."""

    def __init__(self, needs_value: Callable[[Iterable[Any]], NoReturn]) -> None:
        self.needs_value = needs_value  # takes the slots
        self.assumed: dict[int, bool] = {}  # by the id of a condition
        self.asked: list[Condition] = []  # those that had no assumption, and were taken as false
        self.stores: list[tuple[Cell, int | None]] = []  # in this run: the id of each tracer stored
        self.looked_into: set[Any] = set()
        self.mixed: set[Any] = set()  # slots that have held a part that is not traceable
        self.quiet_caller: CodeType | None = None  # it asks again what its callee asks

    def notice(self, slots: Iterable[Any], stored: Iterable[Any]) -> None:
        if not all(map(has_only_traceable_parts, stored)):
            self.mixed.update(slots)
        if unsafe := self.mixed & self.looked_into:
            self.needs_value(unsafe)


def _giving(kind: str, operation: str) -> Callable[..., Any]:
    def method(self: "Tracer", other: Any = None) -> Any:
        if type(other) is int and (known := self.derived.get((operation, other))) is not None:
            return known
        return self.derive(Condition if kind == "condition" else Tracer, operation, other)

    return method


class Tracer(Atom):
    """The same operation on the same tracer gives the same object, so an id names a formula."""

    __slots__ = ("cells", "derived", "trace")
    __array_ufunc__ = None

    def __init__(self, trace: Trace, cells: frozenset[Cell]) -> None:
        self.trace, self.cells = trace, cells
        self.derived: dict[Any, Any] = {}

    @property
    def slots(self) -> set[Any]:
        return {slot for slot, _ in self.cells}

    def derive(self, kind: Any, operation: Any, other: Any, cells: Any = None) -> Any:
        traced = issubclass(type(other), Tracer)
        name = (
            ("id", id(other)) if traced else other if isinstance(other, Hashable) else repr(other)
        )
        if (known := self.derived.get((operation, name))) is None:
            cells = cells or (self.cells | other.cells if traced else self.cells)
            known = self.derived[operation, name] = kind(self.trace, cells)
        return known

    def _needs_value(self, *_: Any, **__: Any) -> NoReturn:
        self.trace.needs_value(self.slots)

    def _inside(self, key: Any) -> frozenset[Cell]:
        name = key if type(key) in (str, int) else "any"
        return frozenset((slot, (*keys, name)) for slot, keys in self.cells)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __getitem__(self, key: Any) -> Any:
        self.trace.looked_into.update(self.slots)
        self.trace.notice((), ())
        if issubclass(type(key), Tracer):
            key._needs_value()
        # After a store, the same key may hold another value.
        return self.derive(Tracer, ("item", len(self.trace.stores)), key, self._inside(key))

    def _get(self, key: Any, default: Any = None) -> Any:
        return self[key] if is_traceable(default) else self._needs_value()

    def __contains__(self, key: Any) -> bool:
        return bool(self.derive(Condition, ("in", len(self.trace.stores)), key))

    def __setitem__(self, key: Any, value: Any) -> None:
        self._store(self._inside(key), value)

    def _store(self, cells: frozenset[Cell], *values: Any) -> None:
        self.trace.notice(self.slots, values)
        formula = id(values[0]) if values and type(values[0]) is Tracer else None
        self.trace.stores += [(cell, formula) for cell in cells]

    def __getattr__(self, name: str) -> Any:
        if name in _WRITERS:
            return lambda *values, **more: self._store(self.cells, *values, *more.values())
        if name == "copy":
            return lambda: self
        if name == "get":
            return self._get
        self._needs_value()

    __class__ = property(_needs_value)
    __len__ = __iter__ = __hash__ = __index__ = __int__ = __float__ = __array__ = _needs_value
    __repr__ = __format__ = __call__ = __delitem__ = _needs_value


for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Tracer, f"__{_name}__", _giving("condition", _name))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "or", "and"):
    setattr(Tracer, f"__{_name}__", _giving("value", _name))
    setattr(Tracer, f"__r{_name}__", _giving("value", "r" + _name))
for _name in ("neg", "abs", "round"):
    setattr(Tracer, f"__{_name}__", _giving("value", _name))


def _decided(operation: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[..., Any]:
    if reflected:
        return lambda self, other: operation(other, bool(self))
    return lambda self, other: operation(bool(self), other)


class Condition(Tracer):
    """A truth value that depends on tracers. It may be passed on, or joined by `|`, undecided."""

    __slots__ = ("alternatives",)

    def __init__(self, trace: Trace, cells: frozenset[Cell]) -> None:
        super().__init__(trace, cells)
        self.alternatives: tuple[Condition, ...] = (self,)

    def __bool__(self) -> bool:
        trace, caller = self.trace, sys._getframe(1).f_back
        if caller is not None and caller.f_code is trace.quiet_caller:
            return False
        for one in self.alternatives:
            if id(one) not in trace.assumed:
                trace.assumed[id(one)] = False
                trace.asked.append(one)
            if trace.assumed[id(one)]:
                return True
        return False

    def __or__(self, other: Any) -> Any:
        if type(other) is not Condition:
            return True if other else self
        either = self.derive(Condition, "either", other)
        either.alternatives = self.alternatives + other.alternatives
        return either

    __ror__ = __or__

    def __int__(self) -> int:  # type: ignore[override]
        return int(bool(self))

    def __float__(self) -> float:  # type: ignore[override]
        return float(bool(self))


for _name in ("eq", "ne", "add", "sub", "mul", "and"):
    _operation = getattr(operator, f"__{_name}__")
    setattr(Condition, f"__{_name}__", _decided(_operation))
    if _name not in ("eq", "ne"):
        setattr(Condition, f"__r{_name}__", _decided(_operation, reflected=True))
