"""Saving and restoring an environment's state, without copying the environment.

A *slot* is one attribute. Each starts as a constant, and takes a larger role only on evidence.
Then the search starts again, so the one that finishes has checked each role in every state.
"""

import copy
from collections.abc import Callable, Hashable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from hierrl.usercode.objects import (
    BUFFERS,
    CONTAINERS,
    SCALARS,
    Copier,
    Missing,
    is_atom,
    is_object,
    put,
    reachable,
    refill,
)
from hierrl.worlds.imported.holders import Holder, Holders
from hierrl.worlds.imported.tracers import Trace, Tracer, is_traceable
from hierrl.worlds.imported.values import Freezer, TracedError, plain
from hierrl.worlds.imported.watch import Watch

State = tuple[int, ...]  # for each slot that is state, the number of its value
_QUICK_COPIES = (list.copy, set.copy)


class Role(Enum):
    CONSTANT = auto()  # it has never changed
    UNREAD = auto()  # it is written before it is read, so its old value is nothing to a step
    TRACED = auto()  # a counter or a log, whose tracer has decided nothing but truncation
    SAMPLED = auto()  # it grows without end and no tracer can stand for it, so values are tried
    STATE = auto()


class RestartError(Exception):
    """A slot has a new role, so what was found so far may be wrong."""


class RemadeError(Exception):
    """A step makes objects of this class, so they must be saved by value."""

    def __init__(self, kind: type) -> None:
        self.kind = kind


@dataclass(eq=False)
class Slot:
    holder: Holder
    key: str
    first: Any  # its value after the first reset
    inside: list[Any]  # the values that this leads to
    role: Role = Role.CONSTANT
    matters: bool = False  # it was seen to change an outcome
    samples: list[Any] = field(default_factory=list)
    numbers: dict[Hashable, int] = field(default_factory=dict)
    examples: list[tuple[Any, Callable[[Any], Any] | None]] = field(default_factory=list)

    @property
    def name(self) -> str:
        title = self.holder.title
        return f"`{title}`" if self.key == "cell_contents" else f"`{title}.{self.key}`"

    @cached_property
    def contents(self) -> list[tuple[Any, Any]]:
        """Each container inside it, with a shallow copy."""
        return [(x, copy.copy(x)) for x in self.inside if isinstance(x, CONTAINERS + BUFFERS)]


def restart_with_state(slots: Iterable[Slot], matters: bool = True) -> NoReturn:
    for slot in slots:
        slot.role, slot.matters = Role.STATE, slot.matters or matters
    raise RestartError


class _Place:
    """A slot that is state, and what we last put in it. Most steps leave most of them alone."""

    __slots__ = ("copied", "held", "key", "number", "slot", "space", "twin")

    def __init__(self, slot: Slot, twin: dict[str, Any]) -> None:
        self.slot, self.space, self.key, self.twin = slot, slot.holder.space, slot.key, twin
        self.held: Any = _Place  # which no slot holds
        self.number = -1
        self.copied: Any = None  # the original of `held`, if that is a mutable copy

    def assign(self, value: Any) -> None:
        self.held = value
        if value is Missing:
            put(self.space, self.key, value)
            put(self.twin, self.key, value)
        else:
            self.space[self.key] = self.twin[self.key] = value

    def is_intact(self, seen: dict[int, int]) -> bool:
        """Whether `held` is a plain list or set, as we left it. Other values take the slow way."""
        if self.slot.examples[self.number][1] not in _QUICK_COPIES or id(self.held) in seen:
            return False
        try:
            intact = self.held == self.copied
        except ValueError:  # an array was put into it
            return False
        if intact:
            seen[id(self.held)] = len(seen)
        return intact


class _Alarm:
    """A class attribute, which Python consults only if an instance lacks its own."""

    def __init__(self, kind: type, key: str, ring: Callable[[Any], None]) -> None:
        self._key, self._ring = key, ring
        self._default = next((vars(k)[key] for k in kind.__mro__ if key in vars(k)), Missing)

    def __get__(self, instance: Any, kind: type) -> Any:
        self._ring(instance)
        if self._default is Missing:
            raise AttributeError(f"{kind.__name__!r} object has no attribute {self._key!r}")
        getter = getattr(self._default, "__get__", None)
        return getter(instance, kind) if getter else self._default


class Slots:
    def __init__(
        self, holders: Holders, stop: Callable[[BaseException], NoReturn], cleanup: ExitStack
    ) -> None:
        self.holders, self._stop, self._cleanup = holders, stop, cleanup
        self.freezer = Freezer(holders.fixed, holders.kinds)
        self.trace = Trace(self.promote)
        self._slots: dict[tuple[int, str], Slot] = {}
        self.untouched: State | None = None  # the state, if it is still just as it was loaded
        self._alarms: set[tuple[type, str]] = set()
        self._unread: dict[tuple[int, str], Slot] = {}
        for holder in holders.all:
            for key, value in holder.values():
                slot = self._add(holder, key, value)
                # Another slot may refer to such an object, so the two must be restored together.
                if any(is_object(type(part)) for part in slot.inside):
                    slot.role = Role.STATE
        self._unchanged = {id(x): x for slot in self._slots.values() for x in slot.inside}

    def _add(self, holder: Holder, key: str, value: Any) -> Slot:
        slot = Slot(holder, key, value, reachable([value], self.holders.is_whole))
        _ = slot.contents
        self._slots[id(holder), key] = slot
        return slot

    def having(self, *roles: Role) -> list[Slot]:
        return [slot for slot in self._slots.values() if slot.role in roles]

    def copy(self, value: Any) -> Any:
        return Copier(_Lookup(self.holders.fixed))(value)

    def declare_state(self, owner: Any, keys: Iterable[str]) -> None:
        for slot in self._slots.values():
            if slot.holder.thing is owner and slot.key in keys:
                slot.role, slot.matters = Role.STATE, True

    def promote(self, slots: Iterable[Slot], matters: bool = False) -> NoReturn:
        """As `restart_with_state`, from within the user's code."""
        try:
            restart_with_state(slots, matters)
        except RestartError as restart:
            self._stop(restart)

    def _when_read(self, slot: Slot) -> Role:
        own = {id(container) for container, _ in slot.contents}
        others = (c for other in self._slots.values() if other is not slot for c in other.contents)
        if not is_traceable(slot.first) or (own and any(id(c) in own for c, _ in others)):
            return Role.STATE
        return Role.TRACED

    def _changes(self, holder: Holder, key: str) -> None:
        """What changes in one object of a class is likely to in the others, so take them all."""
        kind = type(holder.thing)
        alike = holder.thing is not None and len(holder.way) > 1
        for other in self.holders.all if alike else [holder]:
            if type(other.thing) is kind:
                slot = self._slots.get((id(other), key)) or self._add(other, key, Missing)
                if slot.role is Role.CONSTANT:
                    slot.role = Role.UNREAD if self._set_alarm(slot) else self._when_read(slot)

    def _set_alarm(self, slot: Slot) -> bool:
        kind, key = type(slot.holder.thing), slot.key
        if slot.holder.space is not getattr(slot.holder.thing, "__dict__", None):
            return False

        def ring(instance: Any) -> None:
            if (read := self._unread.get((id(instance), key))) is not None:
                read.role = self._when_read(read)
                self._stop(RestartError())

        if (kind, key) not in self._alarms:
            own = vars(kind).get(key, Missing)
            try:
                setattr(kind, key, _Alarm(kind, key, ring))
            except TypeError:  # a built-in class
                return False
            self._alarms.add((kind, key))
            undo = (delattr, kind, key) if own is Missing else (setattr, kind, key, own)
            self._cleanup.callback(*undo)
        return True

    def begin(self) -> State:
        """Go back to how things stood after the first reset, and return that state."""
        for slot in self._slots.values():
            for container, content in slot.contents:
                refill(container, content)
            if slot.holder.space.get(slot.key, Missing) is not slot.first:
                put(slot.holder.space, slot.key, slot.first)
            slot.numbers, slot.examples = {}, []
        self.state, self.sampled = self.having(Role.STATE), self.having(Role.SAMPLED)
        self.traced = self.having(Role.TRACED)
        self.hidden = self.having(Role.UNREAD, Role.TRACED, Role.SAMPLED)
        self._unread = {(id(s.holder.thing), s.key): s for s in self.having(Role.UNREAD)}
        self._together: dict[State, list[Any]] = {}
        self._watch = watch = Watch(self.holders, self.having(Role.CONSTANT))
        self._places = [_Place(slot, watch.twin(slot.holder)) for slot in self.state]
        tracers = {s: Tracer(self.trace, frozenset([(s, ())])) for s in self.traced}
        self._stand_ins = [
            (s.holder.space, watch.twin(s.holder), s.key, tracers.get(s, Missing))
            for s in self.having(Role.UNREAD, Role.TRACED)
        ]
        self.trace.looked_into.clear()
        for slot in self.traced:
            self.trace.notice([slot], [slot.first])
        return self.take()

    def take(self) -> State:
        """Return the present state. Its values are kept, so that it can be restored."""
        freeze, numbers, untouched = self.freezer, [], True
        freeze.seen.clear()
        freeze.shared = False
        for place in self._places:
            value = place.space.get(place.key, Missing)
            if value is place.held and (place.copied is None or place.is_intact(freeze.seen)):
                numbers.append(place.number)
                continue
            slot, untouched = place.slot, False
            if (number := slot.numbers.get(frozen := freeze(value))) is None:
                slot.examples.append(self._example(value))
                number = slot.numbers[frozen] = len(slot.numbers)
            numbers.append(number)
        state = tuple(numbers)
        self.untouched = state if untouched else None
        if freeze.shared and state not in self._together:
            self._together[state] = self.copy([p.space.get(p.key, Missing) for p in self._places])
        return state

    def _example(self, value: Any) -> tuple[Any, Callable[[Any], Any] | None]:
        """Return a private copy of the value, and the quickest way to copy that."""
        inside = [] if type(value) in SCALARS else reachable([value], self.holders.is_whole)
        for kind in set(map(type, inside)) & (self.holders.kinds | self.holders.remade_kinds):
            raise RemadeError(kind)
        if issubclass(type(value), Tracer):
            return bool(value), None
        mutable = [x for x in inside if not (is_atom(type(x)) or isinstance(x, tuple | frozenset))]
        if not mutable:
            return value, None
        if (
            len(mutable) == 1
            and mutable[0] is value
            and isinstance(value, (*CONTAINERS, np.ndarray))
        ):
            return value.copy(), type(value).copy
        return self.copy(value), self.copy

    def load(self, state: State) -> None:
        """Put the state's values in place, and leave the other slots as they are."""
        if state == self.untouched:
            return
        self.untouched = None
        if self._together and state in self._together:
            for place, value in zip(self._places, self.copy(self._together[state]), strict=True):
                place.assign(value)
                place.held = _Place
            return
        for place, number in zip(self._places, state, strict=True):
            if (
                number != place.number
                or place.space.get(place.key, Missing) is not place.held
                or (place.copied is not None and not place.is_intact({}))
            ):
                value, copier = place.slot.examples[number]
                place.copied, place.number = None if copier is None else value, number
                place.assign(value if copier is None else copier(value))

    def restore(self, state: State, real: dict[Slot, Any] | None = None) -> None:
        """Load the state and hide the other slots that change, but for those given values."""
        self.load(state)
        for space, twin, key, stand_in in self._stand_ins:
            if stand_in is Missing:
                space.pop(key, None)
                twin.pop(key, None)
            else:
                space[key] = twin[key] = stand_in
        if real:
            for slot, value in real.items():
                put(slot.holder.space, slot.key, self.copy(value))
            self._watch.accept(real)
        if not self._watch.is_quiet():
            self.check()

    def make_real(self, state: State) -> None:
        self.restore(state, {slot: slot.first for slot in self.hidden})

    def leave(self) -> None:
        """From now on `load` touches only our own objects, and none that belongs to code."""
        self._unread = {}
        for place in self._places:
            place.space = {} if place.slot.holder.thing is None else place.space

    def effects(self) -> tuple[Any, ...]:
        """Return the formula for each traced slot's new value, as far as it is one."""
        found: list[Any] = []
        for slot in self.traced:
            value = slot.holder.space.get(slot.key)
            if type(value) is Tracer:
                found.append(id(value))
            elif is_traceable(value):
                self.trace.notice([slot], [value])
                found.append(None)
            else:
                self.promote([slot])
        return (*found, *self.trace.stores)

    def after_reset(self) -> None:
        self.holders.adopt_remade(self._unchanged)

    def _is_as_at_first(self, slot: Slot, value: Any) -> bool:
        frozen = []
        for one in (value, slot.first):
            self.freezer.seen.clear()
            try:
                frozen.append(self.freezer(one))
            except TracedError:
                return False
        return len(set(frozen)) == 1  # `==` would compare a numpy number with each item of a tuple

    def check(self, tidy: bool = True) -> None:
        """Look at every constant. With `tidy`, one that was assigned its own value is put back."""
        changed = [(slot.holder, slot.key) for slot in self._watch.changed_in_place()]
        for holder, key, value in self._watch.assigned():
            slot = self._slots.get((id(holder), key))
            if slot is None and isinstance(getattr(type(holder.thing), key, None), cached_property):
                self._watch.twin(holder)[key] = value
            elif slot is None or slot.role is Role.CONSTANT:
                if slot is None or not self._is_as_at_first(slot, value):
                    changed.append((holder, key))
                elif tidy:
                    holder.space[key] = slot.first
        for holder, key in changed:
            self._changes(holder, key)
        if changed:
            raise RestartError

    def plain(self, value: Any) -> Hashable:
        return plain(
            value, lambda part: ("fixed", id(part)) if id(part) in self.holders.fixed else None
        )


class _Lookup(dict[int, Any]):
    """A memo that starts with the fixed objects, without copying them all each time."""

    def __init__(self, fixed: dict[int, Any]) -> None:
        self._fixed = fixed

    def __contains__(self, key: object) -> bool:
        return key in self._fixed or super().__contains__(key)

    def __missing__(self, key: int) -> Any:
        return self._fixed[key]
