"""Exact chance: run some code once for each way in which its random draws can be answered.

A loop that draws until it likes the result has endless ways. If, after one turn of it, every
continuation does just what it would have done before that turn, the turn is summed as a geometric
series. Any other endless run is cut off once its chance is negligible.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from random import Random
from typing import Any, NamedTuple, NoReturn

from hierrl.errors import InputError
from hierrl.usercode.blame import calling_lines, name_line

MAX_RUNS = 200_000  # of one step, or one reset
_SHALLOW = 48  # more draws than this in one run suggest a loop
_DEEPEST = 400
_NEGLIGIBLE = 1e-13
_MOST_LEFT_OUT = 1e-10
_TRIALS = 20_000  # the most continuations on which to test one loop

Chances = tuple[float, ...]
Answers = tuple[int, ...]


class Interruption(BaseException):
    """Stops the user's code. It is no `Exception`, which that code might catch."""


class UnlistableError(InputError):
    pass


class _TooManyError(UnlistableError):
    """The draws could be listed, but not in reasonable time."""


class _Way(NamedTuple):
    answers: Answers
    chance: float
    outcome: Any
    returns_to: int | None = None  # or it is one turn of a loop that began after this many draws


class Draws:
    def __init__(self) -> None:
        self.answers: list[int] = []  # of the run under way
        self.runs = 0
        self.playing = False  # between runs, a draw is not the code's but some library's
        self._asked: list[Chances] = []
        self._beyond: Callable[[Chances], int] = self._first_answer
        self._stopped: BaseException | None = None
        self._deepest_lines: Any = None
        self._first_run = 0
        self._rng = Random(0)

    def stop(self, reason: BaseException) -> NoReturn:
        """End the run with this exception, even if the user's code swallows it."""
        self._stopped = self._stopped or reason
        raise Interruption

    def refuse(self, what: str, cure: str) -> NoReturn:
        line = name_line(calling_lines())
        self.stop(UnlistableError(f"its draws cannot be listed: {line} {what}. {cure}"))

    def choose(self, chances: Chances) -> int:
        """Answer a draw. Each of the chances must be positive."""
        if len(chances) == 1:
            return 0
        i = len(self._asked)
        self._asked.append(chances)
        if i == len(self.answers):
            self.answers.append(self._beyond(chances))
        elif self.answers[i] >= len(chances):
            self.refuse("draws differently from one time to the next", "Find what else it reads.")
        if self.runs - self._first_run > 1000 and self.runs % 64 == 0:
            self._deepest_lines = calling_lines()
        return self.answers[i]

    def _first_answer(self, chances: Chances) -> int:
        if len(self.answers) == _SHALLOW:
            self._deepest_lines = calling_lines()
            self.stop(_Paused())
        return 0

    def _no_answer(self, chances: Chances) -> int:
        self.stop(_Paused())

    def _any_answer(self, chances: Chances) -> int:
        if len(self.answers) > 10 * _DEEPEST:
            self._deepest_lines = calling_lines()
            self.stop(self._too_many())
        return self._rng.choices(range(len(chances)), chances)[0]

    def _play(self, run: Callable[[], Any]) -> Any:
        self._asked, self._stopped, self.playing = [], None, True
        self.runs += 1
        try:
            outcome = run()
        except BaseException:
            if self._stopped is None:
                raise
        finally:
            self.playing = False
        if self._stopped is not None:
            raise self._stopped
        return outcome

    def replay(self, run: Callable[[], Any], answers: Sequence[int] = ()) -> Any:
        """Run once with these answers, and with random ones after them."""
        self.answers, self._beyond = list(answers), self._any_answer
        return self._play(run)

    def _too_many(self) -> InputError:
        line = name_line(self._deepest_lines or ())
        return _TooManyError(
            f"its draws cannot be listed: {line} can turn out in over {MAX_RUNS:,} ways, by an "
            "estimate. Draw less at once, or draw from a list of the valid choices."
        )

    def every_outcome(self, run: Callable[[], Hashable]) -> dict[Any, float]:
        """Return the chance of each value that `run` can return."""
        self.answers, self._beyond, self._first_run = [], self._first_answer, self.runs
        try:
            outcome = self._play(run)
            return self._count_up(run, outcome) if self.answers else {outcome: 1.0}
        except _Paused:
            ways = self._ways(run, (), (), 1.0, set())
        if (total := sum(way.chance for way in ways)) < 1 - _MOST_LEFT_OUT:
            raise self._too_many()
        found: dict[Any, float] = {}
        for way in ways:
            found[way.outcome] = found.get(way.outcome, 0.0) + way.chance / total
        return found

    def _count_up(self, run: Callable[[], Any], outcome: Any) -> dict[Any, float]:
        """Advance the answers as an odometer does."""
        found: dict[Any, float] = {}
        answers = self.answers
        while True:
            asked = self._asked
            del answers[len(asked) :]
            chance = math.prod(map(tuple.__getitem__, asked, answers))
            found[outcome] = found.get(outcome, 0.0) + chance
            if (done := self.runs - self._first_run) % 2048 == 0:
                share = 1.0
                for chances, answer in zip(reversed(asked), reversed(answers), strict=True):
                    share = (answer + share) / len(chances)
                if done > MAX_RUNS or done > 100 * MAX_RUNS * share:
                    raise self._too_many()
            while answers and answers[-1] + 1 == len(asked[len(answers) - 1]):
                answers.pop()
            if not answers:
                return found
            answers[-1] += 1
            outcome = self._play(run)

    def _exactly(self, run: Callable[[], Any], answers: Answers) -> Any:
        """Return the outcome of just these answers, or `_Paused` if the run asks for more."""
        if self.runs - self._first_run > MAX_RUNS or len(answers) > 10 * _DEEPEST:
            raise self._too_many()
        self.answers, self._beyond = list(answers), self._no_answer
        try:
            return self._play(run)
        except _Paused:
            return _Paused

    def _does(self, run: Callable[[], Any], answers: Answers, outcome: Any) -> bool:
        try:
            return self._exactly(run, answers) == outcome and len(self._asked) == len(answers)
        except _TooManyError:
            raise
        except InputError:  # the answers did not fit the questions
            return False

    def _seem_alike(self, run: Callable[[], Any], earlier: Answers, later: Answers) -> bool:
        for _ in range(3):
            outcome = self.replay(run, earlier)
            if not self._does(run, later + tuple(self.answers[len(earlier) :]), outcome):
                return False
        return True

    def _is_loop(
        self, run: Callable[[], Any], here: Answers, turns: list[_Way], exits: list[_Way]
    ) -> bool:
        """Test each exit after each turn, and some after as many turns as have any chance."""
        exits = [way for way in exits if way.returns_to is None]
        again = sum(turn.chance for turn in turns)

        def is_alike_after(count: int) -> bool:
            many = tuple(a for turn in self._rng.choices(turns, k=count) for a in turn.answers)
            return self._seem_alike(run, here, here + many)

        if (
            not exits
            or again > 0.999
            or not is_alike_after(math.ceil(math.log(_NEGLIGIBLE, again)))
        ):
            if len(turns) > 1 and is_alike_after(math.ceil(math.log(MAX_RUNS, len(turns)))):
                raise self._too_many()  # it gives up in the end, but only after too many turns
            return False
        trials = [(turn.answers, way) for turn in turns for way in exits]
        trials = self._rng.sample(trials, min(len(trials), _TRIALS))
        return all(self._does(run, here + turn + way.answers, way.outcome) for turn, way in trials)

    def _ways(
        self,
        run: Callable[[], Any],
        here: Answers,
        asked: tuple[Chances, ...],
        chance: float,
        no_turn: set[Answers],
    ) -> list[_Way]:
        """Return the ways onward from these answers, which have this chance."""
        if (outcome := self._exactly(run, here)) is not _Paused:
            return [_Way((), 1.0, outcome)]
        chances = self._asked[-1]
        for depth in reversed(range(len(here)) if here not in no_turn else ()):
            if asked[depth] == chances and self._seem_alike(run, here[:depth], here):
                return [_Way((), 1.0, None, depth)]
        if chance < _NEGLIGIBLE or len(here) == _DEEPEST:
            return []
        while True:
            ways = [
                way._replace(answers=(i, *way.answers), chance=p * way.chance)
                for i, p in enumerate(chances)
                for way in self._ways(run, (*here, i), (*asked, chances), chance * p, no_turn)
            ]
            turns = [way for way in ways if way.returns_to == len(here)]
            exits = [way for way in ways if way.returns_to != len(here)]
            if not turns or self._is_loop(run, here, turns, exits):
                leaves = 1 - sum(turn.chance for turn in turns)
                return [way._replace(chance=way.chance / leaves) for way in exits]
            no_turn.update(here + turn.answers for turn in turns)


class _Paused(Exception):
    """The run asked for an answer that it was not to be given."""
