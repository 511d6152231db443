"""Noticing early that a search will not end, and which attribute is why."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from random import Random

import numpy as np

from hierrl.errors import InputError
from hierrl.mdp.enumeration import Ends
from hierrl.worlds.imported.probe import CUT, Found, Probe
from hierrl.worlds.imported.slots import RestartError, Role, Slot, State, restart_with_state

Move = tuple[int, int]  # an action, and which of its outcomes that do not end the episode

_FIRST_LOOK = 1500  # states
_WALK = 400
_ENDLESS = 2000  # turns of a loop, each with a new value that is more than a whole number
_RUNS_PER_STATE = 50  # of `step`, for each of `max_states`
_MARGIN = 3  # an estimate must pass the limit by this factor
_CENSUS_MARGIN = 2  # and a rough one by this


def _names(slots: Sequence[Slot]) -> str:
    return " and ".join(dict.fromkeys(slot.name for slot in slots[:3]))


def _cure(slots: Sequence[Slot], probe: Probe) -> str:
    outer = probe.stack.layers[1:]
    owners = (slot.holder.root for slot in slots)
    wrappers = [owner.title for owner in owners if any(owner.thing is layer for layer in outer)]
    leave_out = f", or leave {wrappers[0]} out" if wrappers else ""
    return f"Make it take few values, as min(count, 3) or round(x, 1) would{leave_out}."


class Growth:
    def __init__(self, probe: Probe, max_states: int) -> None:
        self._probe, self._slots, self._max_states = probe, probe.slots.state, max_states
        self._next_look = _FIRST_LOOK
        self._rng = Random(0)
        self._pairs, self._first_run = 0, probe.dice.draws.runs

    def outcomes(self, state: State, a: int) -> Found:
        """As the probe's, unless listing all the draws would take too long."""
        probe, self._pairs = self._probe, self._pairs + 1
        if (runs := probe.dice.draws.runs - self._first_run) > 50_000 and runs > 50 * self._pairs:
            estimate = runs / self._pairs * len(probe.kept) * len(probe.stack.actions)
            if estimate > _RUNS_PER_STATE * self._max_states:
                raise InputError(
                    f"listing its draws would take about {_round(estimate)} steps, by an "
                    "estimate. Draw less in one step, or raise environment.max_states to wait."
                )
        return probe.outcomes(state, a)

    def after_layer(self, states: Sequence[State]) -> None:
        if len(states) >= min(self._next_look, self._max_states):
            self._next_look = 4 * len(states)
            self.look_for_endless_values(states)
        if len(states) > self._max_states:
            raise self._too_large(f"more than {self._max_states:,} states")
        if (estimate := self._probe.family.estimated_states()) > _CENSUS_MARGIN * self._max_states:
            raise self._too_large(f"some {_round(estimate)} states, by an estimate")

    def _too_large(self, size: str, slots: Sequence[Slot] = ()) -> InputError:
        most = slots or [max(self._slots, key=lambda slot: len(slot.examples))]
        cure = f"{_names(most)} takes the most values. {_cure(most, self._probe)}"
        if most[0].key in ("grid", "agent_pos") and self._probe.family.has_layouts:
            cure = "Each loose object multiplies them, so use fewer objects or a smaller room."
        return InputError(
            f"it has {size}. {cure} Or raise environment.max_states, which is "
            f"{self._max_states:,}, if you have the time."
        )

    def _after(self, state: State, move: Move) -> State | None:
        """Return where the move leads: None if the episode ends, or () if it is cut short."""
        found = self._probe.outcomes(state, move[0])
        onward = [to for to, _ in found if to is not Ends]
        if onward:
            return onward[move[1] % len(onward)]
        return () if any(kind[2] == CUT for _, kind in found) else None

    def _walk(self, state: State) -> tuple[list[State], list[Move]]:
        states, moves = [state], []
        for _ in range(_WALK):
            move = self._rng.randrange(len(self._probe.stack.actions)), self._rng.randrange(720)
            if after := self._after(states[-1], move):
                states.append(after)
                moves.append(move)
        return states, moves

    def look_for_endless_values(self, found: Sequence[State]) -> None:
        """Find loops that bring all else back but change one slot, and go round each many times."""
        states, moves = self._walk(found[-1])
        if len(states) < 3:
            states, moves = self._walk(found[0])
        columns = list(zip(*states, strict=True))
        changes = [sum(a != b for a, b in pairwise(column)) for column in columns]
        self._always_change = {
            s for s, n in zip(self._slots, changes, strict=True) if n == len(moves)
        }
        never_back = {i for i, n in enumerate(changes) if 3 < n == len(set(columns[i])) - 1}
        for suspects in {frozenset(never_back | {i}) for i, n in enumerate(changes) if n}:
            kept = [i for i in range(len(columns)) if i not in suspects]
            last: dict[State, int] = {}
            loops = []
            for now, state in enumerate(states):
                rest = tuple(state[i] for i in kept)
                if rest in last and states[last[rest]] != state:
                    loops.append((now - last[rest], last[rest]))
                last[rest] = now
            for length, first in sorted(loops)[:3]:
                self._go_round(states[first], moves[first : first + length], found, kept)

    def _go_round(
        self, state: State, loop: list[Move], found: Sequence[State], kept: list[int]
    ) -> None:
        @cache
        def others() -> int:
            """Count the ways in which the slots that the loop brings back have been seen."""
            return len({tuple(state[i] for i in kept) for state in found[:50_000]})

        seen, changed, turns = {state}, list[Slot](), _ENDLESS
        while len(seen) <= turns:
            after: State | None = state
            for move in loop:
                after = after and self._after(after, move)
            if not after or after in seen:
                if after == () and len(seen) > 3:  # a clock, or what grows with one
                    self._sample_instead(changed)
                    if (estimate := len(seen) * others()) > _MARGIN * self._max_states:
                        size = f"{_round(estimate)} states by an estimate, since it reads the time"
                        raise self._too_large(size, changed)
                return
            pairs = zip(self._slots, state, after, strict=True)
            changed, state = [slot for slot, old, new in pairs if old != new], after
            seen.add(after)
            counts = (isinstance(slot.examples[-1][0], int | np.integer) for slot in changed)
            if len(seen) == _ENDLESS and all(counts):  # it may be a place in a long corridor
                self._stop_with_the_time_limit(changed)
                turns = max(_ENDLESS, self._max_states // others())
        self._sample_instead(changed)
        raise InputError(
            f"its state has no bound: {_names(changed)} took a new value on each of {turns:,} "
            f"turns of a loop, and changes what happens. {_cure(changed, self._probe)}"
        )

    def _stop_with_the_time_limit(self, changed: list[Slot]) -> None:
        """A second count of the steps is bounded once the count that truncates is state too."""
        self._sample_instead(changed)
        timers = {slot for timer in self._probe.timers.values() for slot in timer.slots}
        if timers and self._always_change.issuperset(changed):
            restart_with_state(timers)

    def _sample_instead(self, slots: list[Slot]) -> None:
        """A slot that was never seen to matter need not be state."""
        if doubtful := [slot for slot in slots if not slot.matters]:
            for slot in doubtful:
                slot.role, slot.samples = Role.SAMPLED, [value for value, _ in slot.examples]
            raise RestartError


def _round(estimate: float) -> str:
    return f"{float(f'{min(estimate, 1e12):.1g}'):,.0f}"
