"""A world given by the user's own Python function of state and action."""

from collections.abc import Callable, Hashable, Iterable
from typing import Annotated, Any

from pydantic import Field, ImportString

from hierrl.config.schema import Steps
from hierrl.errors import InputError, shorten
from hierrl.mdp.enumeration import Outcome, enumerate_world
from hierrl.worlds.base import MaxStates, World, WorldSpec


def _frozen(value: Any) -> Hashable:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


class Function(WorldSpec):
    """`step(state, action)` returns an Outcome, several of them, or None if it is illegal."""

    step: ImportString[Callable[[Any, str], Outcome | Iterable[Outcome] | None]]
    start: Any
    actions: Annotated[tuple[str, ...], Field(min_length=1)]
    events: tuple[str, ...] = ()
    max_steps: Steps = 1000
    max_states: MaxStates = 1_000_000

    def _outcomes(self, state: Hashable, action: int) -> list[Outcome]:
        result = self.step(state, self.actions[action])
        several = isinstance(result, Iterable) and not isinstance(result, Outcome)
        outcomes: list[Any] = [] if result is None else list(result) if several else [result]
        for outcome in outcomes:
            if not (
                isinstance(outcome, Outcome)
                and isinstance(outcome.state, Hashable)
                and not isinstance(outcome.events, str)
            ):
                raise InputError(
                    f"environment.step: it returned {shorten(result)}. Return hierrl.Outcome, "
                    "with a hashable state such as a tuple, and a list of events."
                )
        return outcomes

    def build(self) -> World:
        start = _frozen(self.start) if isinstance(self.start, list) else self.start
        if not isinstance(start, Hashable):
            raise InputError("environment.start: a state must be hashable. Use a tuple.")
        mdp, states = enumerate_world(
            self._outcomes,
            {start: 1.0},
            actions=self.actions,
            events=tuple(dict.fromkeys(("goal", *self.events, "native", "step"))),
            max_steps=self.max_steps,
            max_states=self.max_states,
        )
        return World(mdp, lambda s: shorten(states[s]))
