"""Names and pictures for the toy-text environments that Gymnasium ships."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hierrl.worlds import tiles
from hierrl.worlds.tiles import Colour, Tile

View = Callable[[np.ndarray], np.ndarray]

_ACTIONS = {
    "FrozenLakeEnv": ("left", "down", "right", "up"),
    "CliffWalkingEnv": ("up", "right", "down", "left"),
    "TaxiEnv": ("south", "north", "east", "west", "pickup", "dropoff"),
}
_LEGEND = {"H": tiles.LAVA, "G": tiles.GOAL}
_TAXI_LEGEND = dict.fromkeys("+-|", tiles.WALL)


def action_names(env: Any) -> tuple[str, ...]:
    return _ACTIONS.get(type(env).__name__) or tuple(map(str, range(env.action_space.n)))


def _taxi_views(env: Any, states: list[Any]) -> tuple[View, View]:
    row, column, passenger, destination = np.array([list(env.decode(s)) for s in states]).T
    stands = np.array([(2 * x + 1, y + 1) for y, x in env.locs])
    xy = np.stack([2 * column + 1, row + 1], axis=-1)

    def boards(s: np.ndarray) -> np.ndarray:
        boards = tiles.copies(env.desc.view(np.uint8), _TAXI_LEGEND, len(s))
        aboard = passenger[s] == len(stands)
        waiting = np.where(aboard[:, None], xy[s], stands[passenger[s] % len(stands)])
        tiles.place(boards, stands[destination[s]], *tiles.GOAL)
        tiles.place(boards, waiting, Tile.BALL, Colour.BLUE, 0)
        colour = np.where(aboard, Colour.BLUE, Colour.RED)
        tiles.place(boards, xy[s], Tile.AGENT, colour, tiles.NO_DIRECTION)
        return boards

    return xy.__getitem__, boards


def views(env: Any, states: list[Any]) -> tuple[View, View] | tuple[None, None]:
    """Return a `World`'s positions and boards, if we know how this environment looks."""
    kind = type(env).__name__
    if kind == "TaxiEnv":
        return _taxi_views(env, states)
    if kind == "FrozenLakeEnv":
        drawing = env.desc.view(np.uint8)
    elif kind == "CliffWalkingEnv":
        drawing = np.where(env._cliff, ord("H"), ord("F")).astype(np.uint8)
        drawing[-1, -1] = ord("G")
    else:
        return None, None
    xy = np.stack(np.divmod(states, drawing.shape[1])[::-1], axis=-1)

    def boards(s: np.ndarray) -> np.ndarray:
        boards = tiles.copies(drawing, _LEGEND, len(s))
        tiles.place(boards, xy[s], Tile.AGENT, Colour.RED, tiles.NO_DIRECTION)
        return boards

    return xy.__getitem__, boards
