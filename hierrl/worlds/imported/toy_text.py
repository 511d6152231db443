"""Environments with a toy-text table: P[s][a] = [(probability, next state, reward, ends)].

An ending wins if it pays a positive reward. If none in the table does, those that pay the most
win. On a lake, only the goal cell wins.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from hierrl.errors import InputError, shorten
from hierrl.mdp.enumeration import Outcome, enumerate_world
from hierrl.mdp.model import MDP
from hierrl.worlds.base import World
from hierrl.worlds.imported.lockstep import MismatchError, replay
from hierrl.worlds.imported.toy_boards import action_names, views

EVENTS = ("native", "goal", "step")
_CHECKED_STEPS = 6000
_HOEFFDING = np.log(2 / 1e-12) / 2  # an honest table fails a comparison once in 10^12


def _values(table: Any) -> Any:
    return table.values() if hasattr(table, "values") else table


def win_rule(env: Any) -> Callable[[Any, float], bool]:
    """Return whether an ending in this state, with this reward, is a win."""
    if type(env).__name__ == "FrozenLakeEnv":
        return lambda state, reward: env.desc.flat[state] == b"G"
    entries = (entry for row in _values(env.P) for cell in _values(row) for entry in cell)
    best = max((reward for p, _, reward, ends in entries if ends and p > 0), default=0)
    return lambda state, reward: reward > 0 or reward == best


def state_of(env: gymnasium.Env, observation: Any) -> Any:
    return observation if np.ndim(observation) == 0 else getattr(env.unwrapped, "s", observation)


def _starts(env: gymnasium.Env) -> dict[Any, float]:
    if hasattr(env.unwrapped, "initial_state_distrib"):
        return dict(enumerate(np.asarray(env.unwrapped.initial_state_distrib, float).tolist()))
    seen = {state_of(env, env.reset(seed=seed)[0]) for seed in range(200)}
    if len(seen) > 1:
        raise InputError("its start is random. Give it `initial_state_distrib`, as toy-text has.")
    return {seen.pop(): 1.0}


def _check(env: gymnasium.Env, mdp: MDP, states: list[Any], first_action: int) -> None:
    numbers = {state: s for s, state in enumerate(states)}
    table = env.unwrapped.P  # type: ignore[attr-defined]
    # For each pair, and for all together: the tries, and how far each outcome is off its share.
    tallies: dict[Any, list[float]] = defaultdict(lambda: [0, 0.0])

    def reset(episode: int) -> int:
        state = state_of(env, env.reset(seed=episode)[0])
        if numbers.get(state, np.inf) >= mdp.tables.start.size:
            raise MismatchError(f"it started in state {state}, which is not a start")
        return numbers[state]

    def step(s: int, a: int) -> tuple[int, bool]:
        observation, reward, ended, truncated, _ = env.step(a + first_action)
        seen = state_of(env, observation), float(reward), bool(ended)
        shares: dict[Any, float] = defaultdict(float)
        for p, *outcome in table[states[s]][a + first_action]:
            shares[tuple(outcome)] += p
        if not shares.get(seen):
            raise MismatchError(
                f"action {a} in state {states[s]} gave (state, reward, ended) = {shorten(seen)}, "
                "which is not in `P`"
            )
        for rank, (outcome, p) in enumerate(shares.items()):
            for tally in (tallies[s, a, rank], tallies[rank]):
                tally[:] = tally[0] + 1, tally[1] + (outcome == seen) - p
                if tally[1] ** 2 > _HOEFFDING * tally[0]:
                    raise MismatchError("its outcomes do not have the probabilities in `P`")
        return mdp.lost if ended else numbers[seen[0]], truncated

    replay(mdp, reset, step, _CHECKED_STEPS)


def import_toy_text(env: gymnasium.Env, max_steps: int, max_states: int) -> World:
    inner: Any = env.unwrapped
    first_action = int(getattr(env.action_space, "start", 0))

    def outcomes(state: Any, a: int) -> list[Outcome]:
        found = []
        for p, to, reward, ends in inner.P[state][a + first_action]:
            won = bool(ends and wins(to, reward))
            found.append(Outcome(to, (), p, won, bool(ends) and not won, reward))
        return found

    try:
        wins = win_rule(inner)
        mdp, states = enumerate_world(
            outcomes,
            _starts(env),
            actions=action_names(inner),
            events=EVENTS,
            max_steps=max_steps,
            max_states=max_states,
        )
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"its `P` is not a toy-text table ({error!r}). For every state and action, "
            "P[s][a] must list (probability, next state, reward, terminated)."
        ) from None
    _check(env, mdp, states, first_action)
    positions, boards = views(inner, states)
    return World(
        mdp,
        lambda s: f"state {states[s]}",
        positions,
        boards,
        default_reward={"native": 1.0},
        names=states,
    )
