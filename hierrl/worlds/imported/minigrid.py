"""MiniGrid: its events, its wins, its pictures, and its clock."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from minigrid.core.actions import Actions
from minigrid.core.constants import DIR_TO_VEC
from minigrid.minigrid_env import MiniGridEnv

from hierrl.mdp.labels import Named
from hierrl.usercode.generators import Dice
from hierrl.usercode.objects import Atom
from hierrl.usercode.process import replaced
from hierrl.worlds.base import first_two
from hierrl.worlds.imported.family import Family
from hierrl.worlds.imported.slots import RestartError, Slot, Slots
from hierrl.worlds.tiles import DIRECTIONS, Colour, Tile

_CARRIED = ("key", "ball", "box")
AHEAD = [tuple(vector.tolist()) for vector in DIR_TO_VEC]
_DROP = int(Actions.drop)


class Pose(NamedTuple):
    x: int
    y: int
    direction: int
    carrying: str | None  # such as "yellow key"
    objects: tuple[tuple[str, int, int], ...]  # (what, x, y) of each door and loose object

    def __str__(self) -> str:
        holding = f" holding a {self.carrying}" if self.carrying else ""
        return f"({self.x},{self.y}) facing {DIRECTIONS[self.direction]}{holding}"


def _what(thing: Any) -> str:
    state = ("open ", "closed ", "locked ")[thing.encode()[2]] if thing.type == "door" else ""
    return f"{state}{thing.color} {thing.type}"


def pose_of(xy: Any, direction: Any, carrying: Any, things: Iterable[tuple[Any, int, int]]) -> Pose:
    objects = tuple((_what(thing), x, y) for thing, x, y in things)
    return Pose(int(xy[0]), int(xy[1]), int(direction), carrying and _what(carrying), objects)


def _pose(env: Any) -> Pose:
    things = (
        (thing, i % env.width, i // env.width)
        for i, thing in enumerate(env.grid.grid)
        if thing is not None and thing.type in ("door", *_CARRIED)
    )
    return pose_of(env.agent_pos, env.agent_dir, env.carrying, things)


def _board(env: Any) -> np.ndarray:
    board = env.grid.encode()
    board[tuple(env.agent_pos)] = Tile.AGENT, Colour.RED, env.agent_dir
    return board


def _own_reward(env: Any) -> float:
    return type(env)._reward(env)


class _Unseen(Atom, dict[str, Any]):
    """In place of an observation, which is nine tenths of a step's cost, until one is read."""

    def __init__(self, alarm: Callable[[], Any]) -> None:
        self.alarm = alarm

    def _read(self, *_: Any) -> Any:
        return self.alarm()

    __getitem__ = __setitem__ = __iter__ = __len__ = __contains__ = __eq__ = __repr__ = _read
    __or__ = __ror__ = __hash__ = __reduce_ex__ = _read  # type: ignore[assignment]
    get = keys = values = items = copy = pop = update = _read  # type: ignore[assignment]


class MiniGrid(Family):
    events = (*_CARRIED, "door", "drop", "lava")
    win_rule = "MiniGrid's own success: the goal cell, or the mission done"
    has_layouts = True

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.things: list[Any] = []
        self.doors: list[int] = []
        self._places: dict[Any, set[Any]] = defaultdict(set)  # of each object, and of the agent
        self.succeeded = False  # in this step, the task asked for its reward
        self._is_read = self._is_wanted = self._clock_runs = self._hurries = False

    def after_reset(self) -> None:
        cells = self.env.grid.grid
        things = [thing for thing in cells if thing is not None and thing.type in _CARRIED]
        for thing in things:  # the list grows as boxes are looked into
            things += [thing.contains] if thing.contains is not None else []
        self.things = things
        self.doors = [i for i, thing in enumerate(cells) if thing and thing.type == "door"]
        self._shut_at_first = self.shut_doors()

    def shut_doors(self) -> list[int]:
        cells = self.env.grid.grid
        return [i for i in self.doors if not getattr(cells[i], "is_open", True)]

    def _named(self, thing: Any) -> Named:
        number = next((i for i, other in enumerate(self.things) if other is thing), -1)
        return Named(thing.color, number)

    def _underfoot(self) -> str | None:
        return getattr(self.env.grid.get(*self.env.agent_pos), "type", None)

    def before_step(self, action: Any) -> tuple[Any, list[int]]:
        self.succeeded = False
        return self.env.carrying, self.shut_doors()

    def after_step(self, before: tuple[Any, list[int]], reward: float, ended: Any) -> None:
        env, happened, (carried, shut) = self.env, self.happened, before
        for i in shut:
            if getattr(door := env.grid.grid[i], "is_open", False):
                happened.append(("door", Named(door.color, i)))
        if env.carrying is not carried:
            if carried is not None:
                happened.append(("drop", self._named(carried)))
                if not ended:
                    self._places[self._named(carried)].add(tuple(env.front_pos))
            if env.carrying is not None and env.carrying.type in _CARRIED:
                happened.append((env.carrying.type, self._named(env.carrying)))
        if ended and self._underfoot() == "lava":
            happened.append("lava")

    def methods(self) -> dict[str, Any]:
        own = vars(self.env).get("_reward") or partial(_own_reward, self.env)
        return {"_reward": partial(MiniGrid._asks_for_reward, self, own)}

    def _asks_for_reward(self, own: Callable[[], float]) -> float:
        """In place of `_reward`, which each of MiniGrid's tasks calls when it is done."""
        self.succeeded = True
        return own()

    def verdict(self, reward: float) -> bool | None:
        underfoot = self._underfoot()
        if underfoot != "lava" and (self.succeeded or underfoot == "goal"):
            return True
        return None if underfoot != "lava" and reward > 0 else False

    def final(self, observation: Any) -> tuple[int, ...]:
        return *map(int, self.env.agent_pos), int(self.env.agent_dir)

    def name_final(self, name: Callable[[int], Any], before: int, final: Any) -> Any:
        return final and Pose(*final, *name(before)[3:])

    def subgoals(self) -> int:
        """Count the doors opened, and the object in hand."""
        opened = set(self._shut_at_first).difference(self.shut_doors())
        return len(opened) + (self.env.carrying is not None)

    def action_names(self, n: int) -> Sequence[str]:
        names = {int(action): action.name for action in self.env.actions}
        return [names.get(a, str(a)) for a in range(n)]

    def instrument(self, cleanup: ExitStack, dice: Dice, layout: int) -> None:
        """Replace MiniGridEnv's methods, since a subclass reaches them by `super`."""
        ours, stock = self.env, dict(vars(MiniGridEnv))

        def alarm() -> None:
            self._is_read = True
            dice.draws.stop(RestartError())

        self._unseen = _Unseen(alarm)

        def step(env: Any, action: Any) -> Any:
            if env is not ours:
                return stock["step"](env, action)
            self._hurries = action != _DROP and not self._is_wanted  # a drop keeps `front_pos`
            observation, reward, terminated, _, info = stock["step"](env, action)
            return observation, reward, terminated, env.step_count >= env.max_steps, info

        def front_pos(env: Any) -> Any:
            """The array that MiniGrid makes here, and then unpacks, is half the cost of a step."""
            if not (self._hurries and env is ours):
                return stock["front_pos"].fget(env)
            (x, y), (dx, dy), self._hurries = env.agent_pos, AHEAD[env.agent_dir], False
            return int(x) + dx, int(y) + dy

        def reset(env: Any, *, seed: int | None = None, options: Any = None) -> Any:
            if env is not ours:
                return stock["reset"](env, seed=seed, options=options)
            with dice.fixed_by(layout if seed is None else seed):
                result = stock["reset"](env, seed=layout if seed is None else seed, options=options)
            env.np_random = dice.modern
            return result

        def gen_obs(env: Any) -> Any:
            real = env is not ours or self._is_read or self._is_wanted
            return stock["gen_obs"](env) if real else self._unseen

        def _reward(env: Any) -> float:
            return stock["_reward"](env) if env is not ours or self._clock_runs else 1.0

        self._step_code = step.__code__
        for method in (step, reset, gen_obs, _reward):
            cleanup.enter_context(replaced(MiniGridEnv, method.__name__, method))
        cleanup.enter_context(replaced(MiniGridEnv, "front_pos", property(front_pos)))

    def declare(self, slots: Slots) -> None:
        env = self.env
        slots.trace.quiet_caller = self._step_code
        slots.declare_state(env, ("agent_pos", "agent_dir", "carrying"))
        slots.declare_state(env.grid, ("grid",))
        for i in self.doors:
            slots.declare_state(env.grid.grid[i], ("is_open", "is_locked"))

    def begin(self, state: Sequence[Slot]) -> None:
        own = (slot.key for slot in state if slot.holder.thing is self.env and slot.matters)
        self._clock_runs, self._is_wanted = "step_count" in own, False

    def unless_unseen(self, observe: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return lambda seen: seen if seen is self._unseen else observe(seen)

    def make_observations(self) -> None:
        self._is_wanted = True

    def remember(self, observation: Any) -> int:
        self._places[None].add((*self.env.agent_pos, self.env.agent_dir))
        return self.subgoals()

    def estimated_states(self) -> int:
        """The agent and the loose objects can be placed nearly independently."""
        return math.prod(map(len, self._places.values()))

    def views(self, kept: Sequence[Any], enter: Callable[[int], None]) -> dict[str, Any]:
        def at(s: int) -> Any:
            enter(s)
            return self.env

        return {
            "describe": lambda s: str(_pose(at(s))),
            "name": lambda s: _pose(at(s)),
            "cell_of": first_two,
            "positions": lambda states: np.array([at(s).agent_pos for s in states]),
            "boards": lambda states: np.array([_board(at(s)) for s in states]),
        }

    def notes(self, seed: int) -> list[str]:
        stopped = "" if self._clock_runs else ", and MiniGrid's goal pays the same at any time"
        return [f"The layout is fixed at layout_seed {seed}{stopped}."]

    def is_stock(self) -> bool:
        kinds = [k for k in type(self.env).__mro__ if not k.__module__.startswith("minigrid.")]
        own = (vars(kind) for kind in kinds if issubclass(kind, MiniGridEnv))
        return not any("step" in names or "_reward" in names for names in own)
