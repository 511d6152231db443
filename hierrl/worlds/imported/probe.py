"""The outcomes of one action in one state, over every draw and every value of the bookkeeping."""

import math
from collections.abc import Callable, Hashable
from random import Random
from typing import Any

from hierrl.errors import InputError, shorten
from hierrl.mdp.enumeration import Ends, Event
from hierrl.usercode.blame import user_error
from hierrl.usercode.generators import Dice
from hierrl.worlds.imported.family import Family
from hierrl.worlds.imported.slots import (
    RemadeError,
    RestartError,
    Slot,
    Slots,
    State,
    restart_with_state,
)
from hierrl.worlds.imported.stack import Stack
from hierrl.worlds.imported.taps import Ending, Totals, as_number
from hierrl.worlds.imported.tracers import Condition, Tracer
from hierrl.worlds.imported.values import TracedError

RESET = -1  # in place of an action

_MOST_BRANCHES = 64
_MOST_SAMPLES = 400
_THOROUGH_TRIALS = 30_000  # after so many, most pairs try two samples and not all


CUT = Ending(cut=True)

# A kind of transition: the events, what each layer paid in all, and the ending if there is one.
Kind = tuple[tuple[Event, ...], Totals, Ending | None]
Found = dict[tuple[Any, Kind], float]


def cut_short(found: Found) -> Found:
    """Return the outcomes as they are when time runs out."""
    cut: Found = {}
    for (_, (events, totals, ending)), chance in found.items():
        outcome = Ends, (events, totals, ending or CUT)
        cut[outcome] = cut.get(outcome, 0.0) + chance
    return cut


def same(one: dict[Any, float], other: dict[Any, float]) -> bool:
    return one.keys() == other.keys() and all(math.isclose(one[k], other[k]) for k in one)


def _goes_on(found: Found) -> bool:
    return any(state is not Ends for state, _ in found)


class Probe:
    def __init__(
        self,
        stack: Stack,
        slots: Slots,
        family: Family,
        dice: Dice,
        won: Callable[[Any], Any] | None,
        reset_seed: int | None,
    ) -> None:
        """With `reset_seed`, every episode starts as that seed starts it."""
        self.stack, self.slots, self.family, self.dice = stack, slots, family, dice
        self._won, self._reset_seed = won, reset_seed
        self._rng = Random(0)
        stack.taps.as_number = self._paid

    def begin(self) -> None:
        """Start afresh, with the roles that the slots have now."""
        self.dice.listing = True
        self.first_state = self.slots.begin()
        self.family.begin(self.slots.state)
        self.kept: dict[State, Any] = {}
        self.start_sights: dict[State, Hashable] = {}
        self.timers: dict[int, Condition] = {}  # by id: the conditions that truncate
        self.habits: set[tuple[tuple[int, ...], tuple[Any, ...]]] = set()  # (timers, effects)
        self.samples_truncate, self.trials = False, 0
        self._kinds_tried: set[Any] = set()
        self._real: dict[Slot, Any] = {slot: slot.first for slot in self.slots.sampled}

    @property
    def is_resetting(self) -> bool:
        return self._action == RESET

    def reset(self) -> tuple[State, Any]:
        """Reset the environment as it stands. Return the state and the observation."""
        self.dice.call += 1
        self.slots.untouched = None
        if self._reset_seed is None:
            result = self.stack.reset()
        else:
            with self.dice.fixed_by(self._reset_seed):
                result = self.stack.reset(seed=self._reset_seed)
        self.slots.after_reset()
        return self._take(), result[0]

    def step(self, a: int) -> tuple[Any, Kind, Any, Any]:
        """Step it as it stands. Return the state, kind, `truncated` and observation."""
        taps, action = self.stack.taps, self.stack.actions[a]
        self.dice.call += 1
        self.slots.untouched = None
        taps.begin_step()
        result = self.stack.step(action if type(action) is int else action.copy())
        observation, _, terminated, truncated, info = result
        events, totals = tuple(self.family.happened), tuple(taps.totals)
        if not terminated:
            return self._take(), (events, totals, None), truncated, observation
        sight = None if self.family.win_rule else self.sight(observation)
        ending = taps.ending(info, self._won)._replace(
            sight=sight, final=self.family.final(observation)
        )
        return Ends, (events, totals, ending), truncated, observation

    def _paid(self, reward: Any) -> float:
        if type(reward) is Tracer:
            self.slots.promote(reward.slots, matters=True)
        return float(bool(reward)) if type(reward) is Condition else as_number(reward)

    def _take(self) -> State:
        try:
            return self.slots.take()
        except TracedError as found:
            self.slots.promote(found.slots)

    def sight(self, observation: Any) -> Hashable:
        self.slots.freezer.seen.clear()
        try:
            return self.slots.freezer(observation)
        except TracedError as found:
            self.slots.promote(found.slots)

    def _keep(self, state: State, observation: Any) -> None:
        if not self.family.has_layouts:
            self.sight(observation)  # what the agent sees is state
        self.kept[state] = self.family.remember(observation)

    def _run_reset(self) -> tuple[State, Kind]:
        self.slots.trace.stores.clear()
        self.slots.restore(self._state, self._real)
        state, observation = self.reset()
        self.slots.effects()
        if state not in self.kept:
            self._keep(state, observation)
            self.start_sights[state] = None if self.family.win_rule else self.sight(observation)
        return state, ((), (), None)

    def _run_step(self) -> tuple[Any, Kind]:
        slots, trace = self.slots, self.slots.trace
        trace.stores.clear()
        slots.restore(self._state, self._real)
        state, kind, truncated, observation = self.step(self._action)
        effects = slots.effects()
        if state is Ends:
            return state, kind
        undecided: tuple[Condition, ...] = ()
        if type(truncated) is Condition:
            undecided = truncated.alternatives
            truncated = trace.assumed and any(trace.assumed.get(id(one)) for one in undecided)
        if truncated:
            return Ends, (kind[0], kind[1], CUT)
        self._seen.append((undecided, effects))
        if state not in self.kept:
            self._keep(state, observation)
        return state, kind

    def rehearse(self) -> None:
        """Try one start and its actions. Most roles show here, before all starts are listed."""
        self._state, self._action = self.first_state, RESET
        ((state, _),) = self._listed(self._run_reset, {}, only_one=True)
        for a in range(len(self.stack.actions)):
            self.outcomes(state, a)
        self.kept.clear()

    def starts(self) -> dict[State, float]:
        found = self.outcomes(self.first_state, RESET)
        return {state: chance for (state, _), chance in found.items()}

    def outcomes(self, state: State, a: int) -> Found:
        run = self._run_reset if a == RESET else self._run_step
        self._state, self._action = state, a
        self._seen: list[tuple[tuple[Condition, ...], tuple[Any, ...]]] = []
        timers: tuple[Condition, ...] = ()
        found = self._listed(run, {})
        if self.slots.trace.asked:
            found, timers = self._under_every_condition(run, found)
        for undecided, effects in self._seen:
            habit = (*map(id, undecided), *map(id, timers)), effects
            if habit not in self.habits:
                self.habits.add(habit)
                self.timers |= {id(timer): timer for timer in (*undecided, *timers)}
        if self._real:
            self._try_samples(run, found)
        return found

    def _listed(
        self, run: Callable[[], Any], assumed: dict[int, bool], only_one: bool = False
    ) -> Found:
        trace = self.slots.trace
        trace.assumed, trace.asked = assumed, []
        try:
            draws = self.dice.draws
            return {draws.replay(run): 1.0} if only_one else draws.every_outcome(run)
        except (InputError, RestartError, RemadeError, MemoryError):
            raise
        except (Exception, SystemExit):
            self._explain(run)
            raise

    def _under_every_condition(
        self, run: Callable[[], Any], best: Found
    ) -> tuple[Found, tuple[Condition, ...]]:
        """Given the outcomes with every condition false, try the other answers.

        Return the outcomes while time is left, and the conditions that say when it is not.
        """
        trace, timers, tried = self.slots.trace, [], 0
        waiting = [(best, dict[int, bool](), trace.asked)]
        while waiting:
            parent, assumed, asked = waiting.pop()
            for i, condition in enumerate(asked):
                flipped = assumed | {id(other): other is condition for other in asked[: i + 1]}
                found = self._listed(run, dict(flipped))
                waiting.append((found, flipped, trace.asked))
                if (tried := tried + 1) > _MOST_BRANCHES:
                    restart_with_state(condition.slots, matters=False)
                if not self._agree(found, best):
                    restart_with_state(condition.slots, matters=True)
                if _goes_on(found) != _goes_on(parent):
                    timers.append(condition)
                best = found if _goes_on(found) else best
        return best, tuple(timers)

    @staticmethod
    def _agree(one: Found, other: Found) -> bool:
        if _goes_on(one) and _goes_on(other):
            return same(one, other)
        return same(cut_short(one), cut_short(other))

    def _try_samples(self, run: Callable[[], Any], expected: Found) -> None:
        firsts, kinds = self._real, frozenset(kind for _, kind in expected)
        thorough = self.trials < _THOROUGH_TRIALS or kinds not in self._kinds_tried
        self._kinds_tried.add(kinds)
        try:
            for slot in self.slots.sampled:
                n = min(len(slot.samples), _MOST_SAMPLES if thorough else 2)
                for value in self._rng.sample(slot.samples, n):
                    self._real, self.trials = firsts | {slot: value}, self.trials + 1
                    try:
                        found = self._under_every_condition(run, self._listed(run, {}))[0]
                    except InputError:  # this value cannot occur together with the others
                        continue
                    if not self._agree(found, expected):
                        restart_with_state([slot], matters=True)
                    self.samples_truncate |= _goes_on(found) != _goes_on(expected)
        finally:
            self._real = firsts

    def _explain(self, run: Callable[[], Any]) -> None:
        """The run raised. Find whether a stand-in of ours is to blame, or the user's code."""
        draws, given, hidden = self.dice.draws, self._real, self.slots.hidden
        answers, firsts = list(draws.answers), {slot: slot.first for slot in hidden}

        def error_without(missing: Slot | None) -> BaseException | None:
            self._real = {s: value for s, value in (firsts | given).items() if s is not missing}
            try:
                draws.replay(run, answers)
            except (InputError, RestartError, RemadeError):
                raise
            except (Exception, SystemExit) as error:
                return error
            finally:
                self._real = given
            return None

        if (error := error_without(None)) is not None:
            raise self.user_error(error, self._state, self._action) from error
        others = [slot for slot in hidden if slot not in given]
        if others:
            restart_with_state([s for s in others if error_without(s)] or others, matters=False)

    def user_error(self, error: BaseException, state: State | None, a: int) -> InputError:
        if a == RESET:
            return user_error(error, "`reset`")
        known = state is not None and state in self.kept and not self.family.has_layouts
        where = f" in state {shorten(self.kept[state])}" if known else ""  # type: ignore[index]
        return user_error(error, f"action {self.stack.actions[a]}{where}")
