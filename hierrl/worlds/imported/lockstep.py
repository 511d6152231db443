"""The check on every import: play real episodes beside the model, and compare them.

Here the draws are real, every counter and log runs, and nothing is restored between steps.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from math import log
from random import Random
from typing import Any

import numpy as np

from hierrl.errors import InputError
from hierrl.mdp.enumeration import Ends, Listing
from hierrl.worlds.imported.probe import CUT, RESET, Probe
from hierrl.worlds.imported.slots import RemadeError, RestartError, State

_STEPS = 500
_STEPS_WITH_CHANCE = 4000
_LONGEST = 3000  # episode that is played to its time limit
_TARGETS = 40
_MOST_COMPARED = 5000  # states whose observations are compared
_HOEFFDING = log(2 / 1e-12) / 2  # a true model fails a comparison once in 10^12


class MismatchError(InputError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"the real environment and its model disagree: {what}. It has hidden state, or draws "
            "from a source that hierrl cannot list. Keep state in attributes, and draw from "
            "`self.np_random`."
        )


class Lockstep:
    def __init__(self, probe: Probe, listing: Listing, limit: int | None) -> None:
        self._probe, self._listing, self._limit = probe, listing, limit
        self._numbers = {Ends: -1} | {state: s for s, state in enumerate(listing.states)}
        self._rng = Random(0)
        # For each pair, and for all together: the tries, and how far each outcome is off its share.
        self._tallies: dict[Any, list[float]] = defaultdict(lambda: [0, 0.0])
        self._steps = 0
        self.sights: dict[Hashable, set[int]] = defaultdict(set)
        probe.dice.listing = False
        probe.family.make_observations()

    def _call(self, function: Callable[[], Any], s: int | None, a: int) -> Any:
        try:
            return self._probe.dice.draws.replay(function)
        except (InputError, RestartError, RemadeError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            state = None if s is None else self._listing.states[s]
            raise self._probe.user_error(error, state, a) from error

    def _see(self, s: int, observation: Any) -> None:
        with suppress(Exception):  # a wrapper that draws pictures may need a window
            seen = self._probe.sight(self._probe.stack.as_the_agent_sees(observation))
            self.sights[hash(seen)].add(s)

    def _differing(self, state: State, others: Any) -> str:
        nearest = min(others, key=lambda other: sum(map(int.__ne__, state, other)))
        pairs = zip(self._probe.slots.state, state, nearest, strict=True)
        return next(slot.name for slot, one, other in pairs if one != other)

    def _reset(self) -> int:
        probe, n_starts = self._probe, self._listing.start_probability.size
        state, observation = self._call(probe.reset, None, RESET)
        probe.slots.check(tidy=False)
        if not 0 <= (s := self._numbers.get(state, -1)) < n_starts:
            raise InputError(
                f"one episode affects the next: `reset` does not bring "
                f"{self._differing(state, self._listing.states[:n_starts])} back, and that "
                "changes what happens. Set it in `reset`, to numbers, arrays or plain objects. "
                "Make any file or lock once, in `__init__`."
            )
        self._see(s, observation)
        return s

    def _step(self, s: int, a: int) -> tuple[int, bool]:
        """Return the next state or -1, and whether time ran out."""
        state, kind, truncated, observation = self._call(lambda: self._probe.step(a), s, a)
        expected, self._steps = self._listing.distribution(s, a), self._steps + 1
        seen = self._numbers.get(state), kind
        if truncated and state is not Ends:
            if any(other == (*kind[:2], CUT) for _, other in expected):
                return -1, False
            if any(other == kind for _, other in expected):
                return -1, True
        if seen not in expected:
            self._probe.slots.check(tidy=False)
            raise MismatchError(self._difference(s, a, state, kind, expected))
        for rank, (outcome, p) in enumerate(expected.items() if len(expected) > 1 else ()):
            for tally in (self._tallies[s, a, rank], self._tallies[rank]):
                tally[:] = tally[0] + 1, tally[1] + (outcome == seen) - p
                if tally[1] ** 2 > _HOEFFDING * tally[0]:
                    raise MismatchError("its outcomes do not have the chances that were listed")
        if state is not Ends:
            self._see(self._numbers[state], observation)
        return self._numbers[state], False

    def _difference(self, s: int, a: int, state: Any, kind: Any, expected: Any) -> str:
        action = f"action {self._probe.stack.actions[a]}"
        if kind[1] not in [other[1] for _, other in expected]:
            return f"{action} paid {kind[1][-1]}, and not {next(iter(expected))[1][1][-1]}"
        onward = [self._listing.states[to] for to, _ in expected if to >= 0]
        if state is Ends or not onward or state in onward:
            return f"{action} had another effect"
        return f"{action} gave {self._differing(state, onward)} another value"

    def _way_to(self, edge: int) -> dict[int, int]:
        """Return the action to take in each state on a shortest way over this edge."""
        way = {}
        while edge >= 0:
            s, way[s] = divmod(int(self._listing.pair[edge]), self._listing.n_actions)
            edge = self._listing.arrival[s]
        return way

    def _surviving(self, s: int) -> int:
        listing = self._listing
        actions = self._rng.sample(range(listing.n_actions), listing.n_actions)
        safe = (a for a in actions if all(to >= 0 for to, _ in listing.distribution(s, a)))
        return next(safe, actions[0])

    def _episode(self, way: dict[int, int], length: int, survives: bool = False) -> None:
        s, steps = self._reset(), 0
        while s >= 0 and steps < length:
            anything = (
                self._surviving(s) if survives else self._rng.randrange(self._listing.n_actions)
            )
            (s, timed_out), steps = self._step(s, way.pop(s, anything)), steps + 1
            if timed_out != (steps == self._limit) and (timed_out or s >= 0):
                raise MismatchError(f"its time limit is not always {self._limit or 'endless'}")

    def _rare_edges(self) -> Iterator[int]:
        kinds, firsts = np.unique(self._listing.kind, return_index=True)
        ending = [bool(self._listing.kinds[kind][2]) for kind in kinds]
        for chosen in (firsts[ending], firsts[np.logical_not(ending)]):
            yield from self._rng.sample(chosen.tolist(), min(chosen.size, _TARGETS // 2))

    def check(self) -> None:
        listing, slots = self._listing, self._probe.slots
        for edge in self._rare_edges():  # then no reset is spared what comes before it
            s, a = divmod(int(listing.pair[edge]), listing.n_actions)
            slots.make_real(listing.states[s])
            self._step(s, a)
            way = self._way_to(edge)
            self._episode(way, len(way) + 10)
        self._episode({}, min(self._limit or 500, _LONGEST), survives=True)
        has_chance = listing.kind.size > len(listing.states) * listing.n_actions
        enough = self._steps + (_STEPS_WITH_CHANCE if has_chance else _STEPS)
        while self._steps < enough:
            way = self._way_to(self._rng.randrange(listing.kind.size))
            self._episode(way, len(way) + 60)
        self._reset()

    def look_alike(self, classes: np.ndarray) -> bool:
        """Return whether states of two classes were seen to give one observation."""
        listing = self._listing
        for edge in listing.arrival[listing.start_probability.size : _MOST_COMPARED].tolist():
            if edge % 64 == 0 and self._have_twins(classes):
                break
            s, a = divmod(int(listing.pair[edge]), listing.n_actions)
            self._probe.slots.make_real(listing.states[s])
            self._step(s, a)
        return self._have_twins(classes)

    def _have_twins(self, classes: np.ndarray) -> bool:
        shared = (states for states in self.sights.values() if len(states) > 1)
        return any(len(set(classes[list(states)])) > 1 for states in shared)

    def inner_actions(self) -> list[Any]:
        """Return the action that each one usually becomes for the unwrapped environment."""
        probe, found = self._probe, []
        for a in range(self._listing.n_actions):
            tries = []
            for _ in range(25 if probe.dice.used and len(probe.stack.layers) > 1 else 1):
                probe.slots.make_real(self._listing.states[0])
                self._step(0, a)
                passed = {str(action) for action, _ in probe.stack.taps.inner_steps}
                tries.append(passed.pop() if len(passed) == 1 else None)
            found.append(max(tries, key=tries.count))
        return found
