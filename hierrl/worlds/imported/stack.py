"""An environment's wrappers, made ready to be probed. All changes are to our private copy."""

from collections.abc import Callable
from itertools import product
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from hierrl.errors import InputError, shorten
from hierrl.mdp.model import MAX_ACTIONS
from hierrl.worlds.imported.family import Family
from hierrl.worlds.imported.taps import CHECKS, RECORDERS, Taps, layers_of, titles

# Libraries' wrappers that change only what is observed or logged.
_ONLOOKERS = (
    "gymnasium.wrappers.stateful_observation",
    "stable_baselines3.common.monitor",
    "gymnasium.wrappers.common.RecordEpisodeStatistics",
)


def _only_observes(layer: Any) -> bool:
    return type(layer).step is gymnasium.ObservationWrapper.step


def _is_onlooker(layer: Any) -> bool:
    kind = type(layer)
    return (
        kind in CHECKS + RECORDERS
        or (_only_observes(layer) and kind.reset is gymnasium.ObservationWrapper.reset)
        or f"{kind.__module__}.{kind.__name__}".startswith(_ONLOOKERS)
    )


def actions_of(space: Any) -> list[Any]:
    if isinstance(space, spaces.Discrete):
        ranges, shape = [range(int(space.start), int(space.start + space.n))], None
    elif isinstance(space, spaces.MultiDiscrete):
        starts, sizes, shape = space.start.ravel(), space.nvec.ravel(), space.shape
        ranges = [range(start, start + n) for start, n in zip(starts, sizes, strict=True)]
    elif isinstance(space, spaces.MultiBinary):
        ranges, shape = [range(2)] * int(np.prod(space.shape)), space.shape
    else:
        kind = "continuous" if isinstance(space, spaces.Box) else "not listed"
        raise InputError(
            f"its actions are {kind} ({shorten(space)}). Wrap it in a gymnasium.ActionWrapper "
            "whose action_space is Discrete or MultiDiscrete."
        )
    if (n := np.prod([len(r) for r in ranges], dtype=float)) > MAX_ACTIONS:
        raise InputError(f"it has {n:,.0f} actions; the limit is {MAX_ACTIONS}. Offer fewer.")
    if shape is None:
        return list(ranges[0])
    return [np.array(parts, space.dtype).reshape(shape) for parts in product(*ranges)]


class Stack:
    """`step` and `reset` are those of the outermost layer that can change a reward or a move."""

    def __init__(self, env: Any, family: Family) -> None:
        layers = layers_of(env)
        self.inner, self.actions = layers[0], actions_of(env.action_space)
        self.onlookers: list[Any] = []
        while len(layers) > 1 and _is_onlooker(layers[-1]):
            self.onlookers.insert(0, layers.pop())
        self.layers, self.taps = layers, Taps(family)
        self.ours: dict[int, Any] = {}  # by id: functions of ours that the layers now hold
        if self.inner.render_mode == "human":
            self.inner.render_mode = None
        for name, method in family.methods().items():
            self._give(self.inner, name, method)
        for layer, title in zip(layers, titles(layers), strict=True):
            self._prepare(layer, title, family)
        self.step, self.reset = layers[-1].step, layers[-1].reset

    def _give(self, layer: Any, name: str, method: Callable[..., Any]) -> None:
        vars(layer)[name] = self.ours[id(method)] = method

    def _prepare(self, layer: Any, title: str, family: Family) -> None:
        kind = type(layer)
        if kind in CHECKS + RECORDERS:
            self._give(layer, "step", layer.env.step)
            self._give(layer, "reset", layer.env.reset)
        elif kind is wrappers.TimeLimit:
            self._give(layer, "step", _counting(layer))
        elif _only_observes(layer):
            if kind.__module__.startswith(("gymnasium.", "minigrid.")):
                self._give(layer, "observation", family.unless_unseen(layer.observation))
        elif (tapped := self.taps.tap(layer, title)) is not None:
            self._give(layer, "step", tapped)

    def as_the_agent_sees(self, observation: Any) -> Any:
        for layer in filter(_only_observes, self.onlookers):
            observation = layer.observation(observation)
        return observation


def _counting(limit: Any) -> Callable[[Any], Any]:
    """TimeLimit's step, with no branch on its count, which would have to be tried both ways."""
    inner_step = limit.env.step

    def step(action: Any) -> Any:
        observation, reward, terminated, truncated, info = inner_step(action)
        limit._elapsed_steps += 1
        late = limit._elapsed_steps >= limit._max_episode_steps
        return observation, reward, terminated, late | truncated, info

    return step
