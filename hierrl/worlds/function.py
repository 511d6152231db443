"""A world given by the user's own Python function of state and action."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from hierrl.config.schema import Steps
from hierrl.config.yaml_reader import as_key
from hierrl.errors import InputError, located, shorten
from hierrl.mdp.enumeration import Outcome, check_total, enumerate_world
from hierrl.usercode.blame import user_error
from hierrl.usercode.draws import Draws
from hierrl.usercode.generators import Dice
from hierrl.usercode.loading import Code, load
from hierrl.usercode.sandbox import sandbox
from hierrl.worlds.base import MaxStates, World, WorldSpec, locator

_CALLED_TWICE = 200  # the first so many pairs, and one in so many after them


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if type(value) in (list, tuple) else value


def _as_saved(start: Any) -> Any:
    """A random start becomes a list, since the keys of a saved mapping can only be text."""
    if isinstance(start, Mapping):
        return [{"state": as_key(state), "probability": p} for state, p in start.items()]
    if isinstance(start, list) and start and all(isinstance(x, Outcome) for x in start):
        return [{"state": x.state, "probability": x.probability} for x in start]
    return start


def _checked(result: Any) -> tuple[Outcome, ...]:
    several = isinstance(result, Iterable) and not isinstance(result, Outcome)
    outcomes: list[Any] = [] if result is None else list(result) if several else [result]
    for outcome in outcomes:
        if not (
            isinstance(outcome, Outcome)
            and isinstance(outcome.state, Hashable)
            and not isinstance(outcome.events, str)
        ):
            raise InputError(
                f"it returned {shorten(result)}. Return hierrl.Outcome, with a hashable state "
                "such as a tuple, and a list of events."
            )
        if outcome.won and outcome.lost:
            raise InputError(f"it returned {shorten(outcome)}. Set `won` or `lost`, not both.")
    checked = tuple(o._replace(events=tuple(o.events), native=float(o.native)) for o in outcomes)
    hash(checked)  # a random number in a state must be refused while the run can still be stopped
    return checked


def _listed(draws: Draws, run: Callable[[], Any], during: Callable[[], str]) -> dict[Any, float]:
    try:
        return draws.every_outcome(run)
    except InputError as error:
        raise InputError(f"environment.step: {during()}: {error}") from None
    except Exception as error:
        raise InputError(f"environment.step: {user_error(error, during())}") from error


class Function(WorldSpec):
    """`step(state, action)` returns an Outcome, several of them, or None if it is illegal."""

    step: Code
    start: Annotated[Any, BeforeValidator(_as_saved)]
    actions: Annotated[tuple[str, ...], Field(min_length=1)]
    events: tuple[str, ...] = ()
    max_steps: Steps = 1000
    max_states: MaxStates = 1_000_000

    needs_a_win: ClassVar[bool] = False

    def names_code(self) -> bool:
        return True

    def _starts(self) -> dict[Hashable, float]:
        entries = self.start if isinstance(self.start, list) else []
        if not entries or not all(isinstance(entry, Mapping) for entry in entries):
            entries = [{"state": self.start, "probability": 1.0}]
        starts: dict[Hashable, float] = {}
        try:
            for entry in entries:
                state = _frozen(entry["state"])
                starts[state] = starts.get(state, 0.0) + entry["probability"]
        except (KeyError, TypeError):
            raise InputError(
                "environment.start: give a hashable state, such as a tuple, or a mapping from "
                "states to their probabilities."
            ) from None
        check_total(list(starts.values()), lambda: "the start states")
        return {state: p for state, p in starts.items() if p > 0}

    def build(self) -> World:
        with located("environment.step"):
            function = load(self.step)
        dice, calls = Dice(), 0
        dice.listing = True

        def outcomes(state: Hashable, a: int) -> list[Outcome]:
            nonlocal calls

            def run() -> tuple[Outcome, ...]:
                dice.call += 1
                return _checked(box.root(state, self.actions[a]))

            def during() -> str:
                return f"action {self.actions[a]!r} in state {shorten(state)}"

            found, calls = _listed(dice.draws, run, during), calls + 1
            twice = calls < _CALLED_TWICE or calls % _CALLED_TWICE == 0
            if twice and _listed(dice.draws, run, during) != found:
                raise InputError(
                    f"environment.step: {during()} gave two different results. Return a list of "
                    "outcomes with probabilities, or draw from `random` or `numpy.random`."
                )
            listed = [
                o._replace(probability=p * o.probability) for r, p in found.items() for o in r
            ]
            if listed:
                check_total([outcome.probability for outcome in listed], during)
            return listed

        with sandbox(function, dice, only_generators=True) as box:
            mdp, states = enumerate_world(
                outcomes,
                self._starts(),
                actions=self.actions,
                events=tuple(dict.fromkeys(("goal", *self.events, "native", "step"))),
                max_steps=self.max_steps,
                max_states=self.max_states,
            )
        pays_its_own = mdp.labels.count("native").any()
        return World(
            mdp,
            lambda s: shorten(states[s]),
            states.__getitem__,
            default_reward={"native": 1.0} if pays_its_own else {"goal": 10.0},
            locate=locator(np.arange(mdp.n_states)),
        )
