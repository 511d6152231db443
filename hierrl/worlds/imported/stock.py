"""A compiled search, for an environment whose code is all MiniGrid's own."""

from copy import deepcopy
from inspect import isfunction
from typing import Any

import numpy as np
from gymnasium import ObservationWrapper, wrappers
from gymnasium.spaces import Discrete
from minigrid.core import world_object
from minigrid.core.actions import Actions

from hierrl.mdp.compiler import compile_rules
from hierrl.mdp.enumeration import Happening
from hierrl.mdp.labels import Labels, Named
from hierrl.mdp.model import MDP
from hierrl.usercode.loading import one_at_a_time
from hierrl.worlds import tiles
from hierrl.worlds.base import World, first_two, locator
from hierrl.worlds.imported import stock_rules as rules
from hierrl.worlds.imported.minigrid import AHEAD, MiniGrid, Pose, pose_of
from hierrl.worlds.imported.stock_lockstep import agrees
from hierrl.worlds.imported.taps import CHECKS, layers_of
from hierrl.worlds.imported.wins import WinRule
from hierrl.worlds.tiles import Colour, Tile

# By the class that defines `step`: the attribute that holds what wins, besides a goal cell.
_WINS_BY = {
    "MiniGridEnv": None,
    "UnlockEnv": "door",
    **dict.fromkeys(("KeyCorridorEnv", "ObstructedMazeEnv"), "obj"),
    **dict.fromkeys(("UnlockPickupEnv", "BlockedUnlockPickupEnv"), "obj"),
}
_KINDS = {
    getattr(world_object, name)
    for name in ("Wall", "Floor", "Goal", "Lava", "Door", "Key", "Ball", "Box")
}
_LIBRARIES = ("minigrid", "gymnasium", "typing")


def _is_minigrids(thing: Any) -> bool:
    """Its class is, and none of its methods has been replaced."""
    kind = type(thing)
    functions = [f for base in kind.__mro__ for f in vars(base).values() if isfunction(f)]
    modules = {kind.__module__, *(function.__globals__["__name__"] for function in functions)}
    replaced = any(callable(getattr(kind, name, None)) for name in vars(thing))
    return not replaced and all(name.partition(".")[0] in _LIBRARIES for name in modules)


def _has_stock_code(env: Any) -> bool:
    inner, *outer = layers_of(env)
    harmless = (*CHECKS, wrappers.TimeLimit, ObservationWrapper)
    return (
        all(isinstance(layer, harmless) for layer in outer)
        and all(map(_is_minigrids, (inner, *outer)))
        and _stepping_class(inner) in _WINS_BY
        and env.action_space == Discrete(len(Actions))
    )


def _stepping_class(env: Any) -> str:
    return str(type(env).step.__qualname__.partition(".")[0])


def _identity(thing: Any) -> Any:
    return thing and (thing.type, thing.color, _identity(thing.contains))


class Layout:
    """One layout, made ready for the rules, and the meaning of their codes and labels."""

    def __init__(self, env: Any, family: MiniGrid) -> None:
        self.scenery, self.things = env.grid.encode(), family.things
        self._numbers = {_identity(thing): i for i, thing in enumerate(self.things)}
        self.doors = [(i % env.width, i // env.width) for i in family.doors]
        self.scenery[np.isin(self.scenery[..., 0], (Tile.KEY, Tile.BALL, Tile.BOX))] = tiles.EMPTY
        open_places = np.argwhere(self.scenery[..., 0] != Tile.WALL)
        self.xy = np.vstack([np.zeros((rules.FIRST_CELL, 2), int), open_places])
        self._cells = {
            (x, y): rules.FIRST_CELL + i for i, (x, y) in enumerate(open_places.tolist())
        }
        doors, target = [env.grid.get(*xy) for xy in self.doors], _target(env)
        fits = [[t.type == "key" and t.color == door.color for t in self.things] for door in doors]
        places = [(x, y) for x, y in self.xy.tolist()]
        ahead = [[self._cells.get((x + dx, y + dy), -1) for dx, dy in AHEAD] for x, y in places]
        holds = [
            self._numbers.get(_identity(t.contains), -1) if t.type == "box" else -2
            for t in self.things
        ]
        self.rules = rules.StockRules(
            np.array(ahead),
            self.scenery[(*self.xy.T, 0)],
            np.array([self.doors.index(xy) if xy in self.doors else -1 for xy in places]),
            np.array(fits, bool).reshape(len(doors), len(self.things)),
            np.array(holds, int),
            len(self.xy).bit_length(),
            next((i for i, door in enumerate(doors) if door is target), -1),
            next((i for i, thing in enumerate(self.things) if thing is target), -1),
        )
        self._door_shifts = [rules.door_shift(self.rules, i) for i in range(len(doors))]
        *self._shifts, bits = (
            rules.object_shift(self.rules, i) for i in range(len(self.things) + 1)
        )
        self.fits_a_code = bits <= 63 and len(self._numbers) == len(self.things)
        self._shut_at_first = [not door.is_open for door in doors]
        self.labels = self._labels(
            [Named(d.color, i) for d, i in zip(doors, family.doors, strict=True)]
        )

    def _labels(self, doors: list[Named]) -> Labels:
        def happening(*events: Any, won: bool = False) -> Happening:
            return Happening(events, (("native", float(won)),), won)

        r, things = self.rules, [(t.type, Named(t.color, i)) for i, t in enumerate(self.things)]
        kinds = [happening(), happening(won=True), happening("lava")]
        kinds += [
            happening(("door", door), won=i == r.winning_door) for i, door in enumerate(doors)
        ]
        kinds += [happening(thing, won=i == r.winning_object) for i, thing in enumerate(things)]
        kinds += [happening(("drop", name)) for _, name in things]
        ends = np.array([True, *(kind.won or "lava" in kind.events for kind in kinds)])
        rows = [[], *(kind.occurrences() for kind in kinds)]
        return Labels(("native", "goal", *MiniGrid.events, "step"), rows, ends, coded=("native",))

    def encode(self, env: Any) -> int:
        places = [rules.GONE] * len(self.things)
        loose = [(rules.CARRIED, env.carrying)]
        loose += [(cell, env.grid.grid[x + y * env.width]) for (x, y), cell in self._cells.items()]
        for place, thing in loose:  # the list grows as boxes are looked into
            if thing is not None and (i := self._numbers.get(_identity(thing))) is not None:
                places[i] = place
                loose.append((rules.BOXED, thing.contains))
        doors = [getattr(env.grid.get(*xy), "encode", lambda: (0, 0, 3))()[2] for xy in self.doors]
        code = int(env.agent_dir) | self._cells.get(tuple(env.agent_pos), 0) << 2
        fields = zip((*doors, *places), (*self._door_shifts, *self._shifts), strict=True)
        return code | sum(int(value) << shift for value, shift in fields)

    def _place(self, codes: np.ndarray, shift: int) -> np.ndarray:
        return codes >> shift & (1 << self.rules.cell_bits) - 1

    def positions(self, codes: np.ndarray) -> np.ndarray:
        return self.xy[self._place(codes, 2)]

    def boards(self, codes: np.ndarray, with_agent: bool = True) -> np.ndarray:
        boards = np.tile(self.scenery, (len(codes), 1, 1, 1))
        for (x, y), shift in zip(self.doors, self._door_shifts, strict=True):
            boards[:, x, y, 2] = codes >> shift & 3
        for thing, shift in zip(self.things, self._shifts, strict=True):
            lying = np.flatnonzero((place := self._place(codes, shift)) >= rules.FIRST_CELL)
            boards[(lying, *self.xy[place[lying]].T)] = thing.encode()
        if with_agent:
            tiles.place(boards, self.positions(codes), Tile.AGENT, Colour.RED, codes & 3)
        return boards

    def pose(self, code: Any) -> Pose:
        held = [
            t
            for t, shift in zip(self.things, self._shifts, strict=True)
            if self._place(code, shift) == rules.CARRIED
        ]
        board = self.boards(np.array([code]), with_agent=False)[0]
        shown = np.argwhere(
            np.isin(board[..., 0].T, (Tile.DOOR, Tile.KEY, Tile.BALL, Tile.BOX))
        ).tolist()
        things = [(world_object.WorldObj.decode(*board[x, y].tolist()), x, y) for y, x in shown]
        return pose_of(self.positions(code), code & 3, next(iter(held), None), things)

    def subgoals(self, codes: np.ndarray) -> np.ndarray:
        achieved = np.zeros(codes.size, np.int8)
        for shift, was_shut in zip(self._door_shifts, self._shut_at_first, strict=True):
            achieved += was_shut & (codes >> shift & 3 == tiles.OPEN)
        for shift in self._shifts:
            achieved += self._place(codes, shift) == rules.CARRIED
        return achieved


def _target(env: Any) -> Any:
    attribute = _WINS_BY[_stepping_class(env)]
    return attribute and getattr(env, attribute)


def _world(layout: Layout, mdp: MDP, codes: np.ndarray, notes: list[str]) -> World:
    def name_final(edge: int, _: Any) -> Pose:
        s, action = divmod(int(edge), mdp.n_actions)
        pose = layout.pose(codes[s])
        dx, dy = AHEAD[pose.direction] if action == rules.FORWARD else (0, 0)
        return pose._replace(x=pose.x + dx, y=pose.y + dy)

    return World(
        mdp,
        lambda s: str(layout.pose(codes[s])),
        lambda s: layout.pose(codes[s]),
        lambda states: layout.positions(codes[states]),
        lambda states: layout.boards(codes[states]),
        notes=tuple(notes),
        win_rule=WinRule(MiniGrid.win_rule) if mdp.labels.wins.any() else None,
        locate=locator(codes, lambda env: layout.encode(env.unwrapped)),
        cell_of=first_two,
        name_final=name_final,
        has_layouts=True,
    )


def import_stock(env: Any, seed: int, max_steps: int | None, max_states: int) -> World | None:
    """Return None unless these rules are the environment's, and real episodes bear that out."""
    with one_at_a_time:  # another import may have MiniGrid's methods replaced
        if not _has_stock_code(env):
            return None
        inner = deepcopy(env.unwrapped)
        inner.render_mode, inner.gen_obs = None, dict  # observations are most of a step's cost
        inner.reset(seed=seed)
        family = MiniGrid(inner)
        family.after_reset()
        samples = {type(thing): thing for thing in (*inner.grid.grid, *family.things) if thing}
        is_stock = samples.keys() <= _KINDS and all(
            map(_is_minigrids, (inner.grid, *samples.values()))
        )
        if inner.carrying or not is_stock:
            return None
        if not (layout := Layout(inner, family)).fits_a_code:
            return None
        tables, labels, codes = compile_rules(
            rules.explore_stock,
            layout.rules,
            starts=np.array([layout.encode(inner)]),
            start_cumulative=np.ones(1),
            n_actions=len(Actions),
            most_outcomes=1,
            labels=layout.labels,
            max_states=max_states,
        )
        limits = [
            layer._max_episode_steps
            for layer in layers_of(env)
            if type(layer) is wrappers.TimeLimit
        ]
        actions = tuple(action.name for action in Actions)
        limit = max_steps or min([inner.max_steps, *limits])
        mdp = MDP(tables, labels, actions, limit, layout.subgoals(codes))
        if not agrees(inner, seed, mdp, lambda s: layout.encode(inner) == codes[s]):
            return None
    sight = "The agent may not see all of a state. The answers are for one that does."
    return _world(layout, mdp, codes, [*family.notes(seed), sight])
