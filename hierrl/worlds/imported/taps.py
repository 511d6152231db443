"""What each layer of an environment pays, and how the step ended, as it happens."""

from collections import Counter
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

import gymnasium
from gymnasium import wrappers

from hierrl.errors import InputError, shorten
from hierrl.worlds.imported.family import Family

CHECKS = (wrappers.PassiveEnvChecker, wrappers.OrderEnforcing)
RECORDERS = (wrappers.RecordVideo, wrappers.RenderCollection, wrappers.HumanRendering)
_PASS_REWARDS_ON = (gymnasium.ObservationWrapper.step, gymnasium.ActionWrapper.step)
_ROUNDING = 1e-6  # a wrapper that changes a reward by this fraction has only changed its type

Totals = tuple[float | None, ...]  # what each layer paid in all, or None if it was not stepped


class Ending(NamedTuple):
    cut: bool = False  # it was truncated, and not terminated
    verdict: bool | None = None  # of `environment.won`, or else of the family
    success: bool | None = None  # as `info` has it
    own: bool = False  # the unwrapped environment ended it
    sight: Hashable = None  # the last observation
    final: Hashable = None  # the state, as the family names it


def layers_of(env: Any) -> list[Any]:
    """Return the unwrapped environment, then its wrappers from the innermost outward."""
    layers = [env]
    while isinstance(layers[0], gymnasium.Wrapper):
        layers.insert(0, layers[0].env)
    return layers


def titles(layers: list[Any]) -> list[str]:
    """Return each layer's class. A second of one class ends in _2."""
    names, seen = [], Counter[str]()
    for name in (type(layer).__name__ for layer in layers):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return names


def differences(totals: Totals) -> list[float]:
    """From what each layer paid in all, return what each added."""
    added, below, last = [0.0] * len(totals), 0.0, 0
    for i, total in enumerate(totals):
        if total is not None:
            last = last if abs(total - below) <= _ROUNDING * abs(total) else i
            added[last] = float(f"{added[last] + total - below:.15g}")
            below = total
    return added


def as_number(reward: Any) -> float:
    try:
        return float(reward.item() if hasattr(reward, "item") else reward)
    except (TypeError, ValueError):
        raise InputError(f"it pays {shorten(reward)}. A reward must be one number.") from None


class Taps:
    """Listens to the `step` of each layer that may change a reward. It survives pickling."""

    def __init__(self, family: Family) -> None:
        self.family = family
        self.events: list[str] = []  # `native`, then the wrappers
        self.as_number: Callable[[Any], float] = as_number
        self.begin_step()
        self.listening = False  # until a step is begun, so that others may step these layers

    def begin_step(self) -> None:
        self.listening = True
        self.totals: list[Any] = [None] * len(self.events)
        self.inner_steps: list[tuple[Any, Any]] = []  # the unwrapped one's (action, terminated)
        self.family.happened = []

    def tap(self, layer: Any, title: str) -> Callable[[Any], Any] | None:
        """Return what to give the layer as its `step`. Go from the innermost outward."""
        kind = type(layer)
        if kind in (*CHECKS, *RECORDERS, wrappers.TimeLimit) or kind.step in _PASS_REWARDS_ON:
            return None
        step = vars(layer).get("step") or partial(kind.step, layer)
        self.events.append(title if self.events else "native")
        return partial(Taps._step, self, step, len(self.events) - 1)

    def _step(self, step: Callable[[Any], Any], i: int, action: Any) -> Any:
        if not self.listening:
            return step(action)
        before = None if i else self.family.before_step(action)
        result, totals = step(action), self.totals
        if type(result) is not tuple or len(result) != 5:
            raise InputError(
                f"a `step` returned {shorten(result)}. Return observation, reward, terminated, "
                "truncated and info, as Gymnasium's do."
            )
        reward = result[1]
        reward = float(reward) if type(reward) in (int, float) else self.as_number(reward)
        totals[i] = reward if totals[i] is None else totals[i] + reward
        if not i:
            self.family.after_step(before, reward, result[2])
            self.inner_steps.append((action, result[2]))
        return result

    def ending(self, info: Any, won: Callable[[Any], Any] | None) -> Ending:
        """Describe the termination that has just come."""
        family = self.family
        success = info.get("is_success", info.get("success")) if type(info) is dict else None
        return Ending(
            verdict=bool(won(family.env)) if won else family.verdict(self.totals[-1] or 0.0),
            success=None if success is None else bool(success),
            own=bool(self.inner_steps and self.inner_steps[-1][1]),
        )
