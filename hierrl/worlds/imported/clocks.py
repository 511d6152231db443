"""Telling a time limit from a clock that is state."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hierrl.config.schema import MAX_STEPS
from hierrl.mdp.enumeration import Ends, Listing
from hierrl.worlds.imported.probe import Probe
from hierrl.worlds.imported.slots import Slot, State, restart_with_state

_STEPPED = 3000  # a time limit is sought step by step this far, and then by extrapolation
_MOST_STEPPED = 100_000  # for counters that cannot be extrapolated
_FEWEST_TICKS = 10  # of a clock in a world that has nothing else

Path = tuple[int, ...]


def _timer_slots(probe: Probe) -> set[Slot]:
    """Return the slots that truncate. Each must be treated alike by every step, as a clock is."""
    always = set.intersection(*(set(timers) for timers, _ in probe.habits))
    if sometimes := [timer for key, timer in probe.timers.items() if key not in always]:
        restart_with_state({slot for timer in sometimes for slot in timer.slots})
    traced = probe.slots.traced
    cells = {cell for timer in probe.timers.values() for cell in timer.cells}
    for slot, keys in cells:
        i = traced.index(slot)
        treatments = {
            (effects[i], *(store for store in effects[len(traced) :] if store[0] == (slot, keys)))
            for _, effects in probe.habits
        }
        if len(treatments) > 1:
            restart_with_state([slot])
    return {slot for slot, _ in cells}


def _an_onward_move(probe: Probe, listing: Listing) -> tuple[State, int, list[int]]:
    """Return a state, an action and answers to its draws with which the episode goes on."""
    edge = np.where(listing.successor >= 0, listing.probability, 0).argmax()
    s, a = divmod(int(listing.pair[edge]), listing.n_actions)

    def step() -> Any:
        probe.slots.make_real(listing.states[s])
        return probe.step(a)[0]

    while probe.dice.draws.replay(step) is Ends:
        pass
    return listing.states[s], a, list(probe.dice.draws.answers)


def _first_truncation(probe: Probe, listing: Listing, timers: set[Slot]) -> int | None:
    """Hold the state still and let the real counters run."""
    slots, draws = probe.slots, probe.dice.draws
    state, a, answers = _an_onward_move(probe, listing)

    def is_truncated() -> bool:
        slots.load(state)
        return bool(draws.replay(lambda: probe.step(a)[2], answers))

    def readings() -> dict[Slot, Any]:
        return {slot: slot.holder.space[slot.key] for slot in timers}

    slots.make_real(probe.first_state)
    draws.replay(probe.reset)
    first = readings()
    linear = timers and all(isinstance(x, int | np.integer) for x in first.values())
    for steps in range(1, (_STEPPED if linear else _MOST_STEPPED) + 1):
        if is_truncated():
            return steps
    if not linear:
        return None
    rate = {slot: (x - first[slot]) // _STEPPED for slot, x in readings().items()}

    def is_truncated_at(steps: int) -> bool:
        for slot in timers:
            slot.holder.space[slot.key] = first[slot] + rate[slot] * (steps - 1)
        return is_truncated()

    low, high = _STEPPED, MAX_STEPS
    if not is_truncated_at(high):
        return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if is_truncated_at(middle) else (middle, high)
    return high


def time_limit(probe: Probe, listing: Listing) -> int | None:
    """Return the step at which the counters that are not state truncate an episode."""
    if not (listing.successor >= 0).any():
        return None
    timers = _timer_slots(probe)
    if not (timers or probe.samples_truncate):
        return None
    limit = _first_truncation(probe, listing, timers)
    if limit and limit <= _STEPPED and _first_truncation(probe, listing, timers) != limit:
        restart_with_state(timers or probe.slots.sampled)
    return limit


class Clock(NamedTuple):
    """A number in the state that tells how many steps have been taken."""

    name: str
    depth: np.ndarray  # int[S]: those steps
    timeless: np.ndarray  # int[S]: equal for states that differ in nothing else


def depths(listing: Listing) -> np.ndarray | None:
    """Return each state's distance from the start, if every way to it is equally long."""
    source, onward = listing.pair // listing.n_actions, listing.successor >= 0
    if not onward.any() or (listing.successor[onward] <= source[onward]).any():
        return None
    depth = [0] * len(listing.states)
    for s, edge in enumerate(listing.arrival.tolist()):
        depth[s] = depth[source[edge]] + 1 if edge >= 0 else 0
    found = np.array(depth)
    return found if (found[listing.successor[onward]] == found[source[onward]] + 1).all() else None


def _leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if type(value) is tuple:
        for i, part in enumerate(value):
            yield from _leaves(part, (*path, i))
    else:
        yield path, value


def find_clock(depth: np.ndarray, plain: Sequence[Hashable], slots: list[Slot]) -> Clock | None:
    """`plain` holds each state's content: a tuple with an item for each slot."""
    leaves = [dict(_leaves(content)) for content in plain]
    layers, ticks = depth.tolist(), []
    for path in leaves[0]:
        readings = [found.get(path) for found in leaves]
        if len(set(zip(layers, readings, strict=True))) == len(set(readings)) == layers[-1] + 1:
            ticks.append(path)
    classes: dict[Hashable, int] = {}
    timeless = [
        classes.setdefault(tuple(x for x in found.items() if x[0] not in ticks), len(classes))
        for found in leaves
    ]
    if not ticks or (len(classes) == 1 and layers[-1] < _FEWEST_TICKS):
        return None
    return Clock(slots[ticks[0][0]].name, depth, np.array(timeless))
