"""A MiniGrid environment at one layout, enumerated through its own `step`."""

import math
from collections import defaultdict
from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np

from hierrl.errors import InputError
from hierrl.mdp.compiler import too_large
from hierrl.mdp.enumeration import Event, Outcome, enumerate_world, occurrences
from hierrl.mdp.model import MDP
from hierrl.worlds.base import World
from hierrl.worlds.imported.lockstep import MismatchError, replay
from hierrl.worlds.imported.snapshots import Snapshots
from hierrl.worlds.tiles import DIRECTIONS, Colour, Tile

EVENTS = ("goal", "key", "ball", "box", "door", "drop", "lava", "step")
_CHECKED_STEPS = 1500
_CENSUS_MARGIN = 2


class Witness:
    """Tells which events a step of a live environment caused. Make one after each reset."""

    def __init__(self, env: Any) -> None:
        self._env = env
        things = [thing for thing in env.grid.grid if thing is not None and thing.type != "wall"]
        for thing in things:  # the list grows as boxes are looked into
            things += [thing.contains] if thing.contains is not None else []
        self._things = things  # held, so that no other object takes over an id
        self._index = {id(thing): i for i, thing in enumerate(things)}
        self._doors = [thing for thing in things if thing.type == "door"]
        self._shut_at_first = [door for door in self._doors if not door.is_open]
        self.look()

    def look(self) -> None:
        """Call this before the step."""
        self._carried = self._env.carrying
        self._shut = [door for door in self._doors if not door.is_open]

    def outcome(self, reward: Any, ended: bool, state: int | None = None) -> Outcome:
        env, before = self._env, self._carried
        events: list[Event] = [("door", self._index[id(d)]) for d in self._shut if d.is_open]
        if env.carrying is not before:
            if before is not None:
                events.append(("drop", self._index.get(id(before))))
            if env.carrying is not None and env.carrying.type in EVENTS:
                events.append((env.carrying.type, self._index.get(id(env.carrying))))
        if ended and getattr(env.grid.get(*env.agent_pos), "type", None) == "lava":
            events.append("lava")
        won = bool(ended and reward > 0)
        return Outcome(state, events, 1.0, won, bool(ended) and not won)

    def subgoals(self) -> int:
        """Count the doors opened, and the object in hand."""
        return sum(door.is_open for door in self._shut_at_first) + (self._env.carrying is not None)


class _Census:
    """Guesses the number of states early, so that a hopeless world is refused in a moment.

    Loose objects and the agent can be arranged nearly independently, so the count is about the
    product of the places that each has been seen in.
    """

    def __init__(self, env: Any, max_states: int) -> None:
        self._env, self._max_states = env, max_states
        self._places: dict[Any, set[tuple[int, ...]]] = defaultdict(set)

    def count(self, outcome: Outcome) -> None:
        env = self._env
        if not (outcome.won or outcome.lost):
            self._places[None].add((*env.agent_pos, env.agent_dir))
            for event in outcome.events:
                if event[0] == "drop":
                    self._places[event].add(tuple(env.front_pos))

    def check(self) -> None:
        if math.prod(map(len, self._places.values())) > _CENSUS_MARGIN * self._max_states:
            raise too_large(self._max_states)


def _board(env: Any) -> np.ndarray:
    board = env.grid.encode()
    board[tuple(env.agent_pos)] = Tile.AGENT, Colour.RED, env.agent_dir
    return board


def _pose(env: Any) -> str:
    x, y = env.agent_pos
    holding = f" holding a {env.carrying.color} {env.carrying.type}" if env.carrying else ""
    return f"({x},{y}) facing {DIRECTIONS[env.agent_dir]}{holding}"


def _check(env: gymnasium.Env, seed: int, world: World) -> None:
    mdp, real = world.mdp, env.unwrapped
    witness: Any = None
    compared: set[int] = set()

    def compare(s: int) -> None:
        assert world.boards is not None
        if _pose(real) != world.describe(s):
            raise MismatchError(f"the agent is at {_pose(real)}, not {world.describe(s)}")
        if s not in compared and not np.array_equal(_board(real), world.boards(np.array([s]))[0]):
            raise MismatchError(f"with the agent at {_pose(real)}, the grids differ")
        compared.add(s)

    def reset(episode: int) -> int:
        nonlocal witness
        env.reset(seed=seed)
        witness = Witness(real)
        compared.discard(0)
        compare(0)
        return 0

    def step(s: int, a: int) -> tuple[int, bool]:
        witness.look()
        _, reward, ended, truncated, _ = env.step(a)
        outcome, edge = witness.outcome(reward, ended), s * mdp.n_actions + a
        to = int(mdp.tables.successor[edge])
        seen = sorted({event for event, _, _ in occurrences(outcome)}), bool(ended)
        expected = sorted(event for event, _, _ in mdp.labels.happened(mdp.tables.label[edge]))
        if seen != (expected, to >= mdp.n_states):
            raise MismatchError(f"`{mdp.actions[a]}` at {world.describe(s)} has other effects")
        if not ended:
            compare(to)
        return to, truncated

    replay(mdp, reset, step, _CHECKED_STEPS)


def import_minigrid(
    env: gymnasium.Env, seed: int, max_steps: int | None, wrapped_limit: int | None, max_states: int
) -> World:
    inner: Any = deepcopy(env.unwrapped)
    inner.render_mode = None
    try:
        observation, _ = inner.reset(seed=seed)
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        raise InputError(f"it needs a module that is not installed: {error}") from None
    except (RuntimeError, OSError) as error:
        raise InputError(
            f"it failed to make layout {seed} ({error}). Try another layout_seed."
        ) from None
    inner.gen_obs = lambda: observation  # nine tenths of a step's cost, and we never read it
    snapshots, witness, census = Snapshots(inner), Witness(inner), _Census(inner, max_states)
    generator = inner.np_random.bit_generator
    untouched = generator.state
    subgoals: list[int] = []

    def check_determinism() -> None:
        if generator.state != untouched:
            raise InputError(
                "it has random dynamics: its `step` draws random numbers. Only deterministic "
                "MiniGrid worlds can be imported."
            )
        snapshots.check()

    def outcomes(state: int, a: int) -> tuple[Outcome]:
        snapshots.restore(state)
        if a == 0:
            witness.look()
            subgoals.append(witness.subgoals())
            if len(subgoals) % 256 == 0:
                census.check()
            if len(subgoals).bit_count() == 1:  # early, so that a refusal is quick, then rarely
                check_determinism()
        _, reward, ended, _, _ = inner.step(a)
        inner.step_count = 0
        outcome = witness.outcome(reward, ended, snapshots.take())
        if a == 0 or outcome.events:
            census.count(outcome)
        return (outcome,)

    names = {action.value: action.name for action in inner.actions}
    mdp, states = enumerate_world(
        outcomes,
        {snapshots.take(): 1.0},
        actions=tuple(names.get(a, str(a)) for a in range(inner.action_space.n)),
        events=EVENTS,
        max_steps=max_steps or min(inner.max_steps, wrapped_limit or inner.max_steps),
        max_states=max_states,
    )
    check_determinism()

    def at(s: int) -> Any:
        snapshots.restore(states[s])
        return inner

    world = World(
        MDP(mdp.tables, mdp.labels, mdp.actions, mdp.max_steps, np.array(subgoals)),
        lambda s: _pose(at(s)),
        lambda which: np.array([at(s).agent_pos for s in which]),
        lambda which: np.array([_board(at(s)) for s in which]),
        notes=(
            f"The layout is fixed at layout_seed {seed}, and `goal` replaces MiniGrid's "
            "time-dependent reward.",
        ),
    )
    _check(env, seed, world)
    return world
