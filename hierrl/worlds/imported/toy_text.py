"""The toy-text environments that Gymnasium ships: their names, wins and pictures."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hierrl.worlds import tiles
from hierrl.worlds.imported.family import Family, View
from hierrl.worlds.tiles import Colour, Tile

_LEGEND = {"H": tiles.LAVA, "G": tiles.GOAL}
_TAXI_LEGEND = dict.fromkeys("+-|", tiles.WALL)


class _ToyText(Family):
    actions: tuple[str, ...]

    def action_names(self, n: int) -> Sequence[str] | None:
        return self.actions if n == len(self.actions) else None

    def remember(self, observation: Any) -> Any:
        return int(self.env.s)

    def final(self, observation: Any) -> int:
        return int(self.env.s)

    def cell_of(self, state: int) -> tuple[int, int]:
        raise NotImplementedError

    def pictures(self, states: Sequence[int]) -> tuple[View, View]:
        raise NotImplementedError

    def views(self, kept: Sequence[Any], enter: Callable[[int], None]) -> dict[str, Any]:
        positions, boards = self.pictures(kept)
        seen = {"positions": positions, "boards": boards, "cell_of": self.cell_of}
        return super().views(kept, enter) | seen | {"to_scale": not isinstance(self, Taxi)}


def _walk(drawing: np.ndarray, states: Sequence[int]) -> tuple[View, View]:
    xy = np.stack(np.divmod(states, drawing.shape[1])[::-1], axis=-1)

    def boards(s: np.ndarray) -> np.ndarray:
        boards = tiles.copies(drawing, _LEGEND, len(s))
        tiles.place(boards, xy[s], Tile.AGENT, Colour.RED, tiles.NO_DIRECTION)
        return boards

    return xy.__getitem__, boards


class FrozenLake(_ToyText):
    actions = ("left", "down", "right", "up")
    events = ("hole",)
    win_rule = "reaching the goal cell"

    def after_step(self, before: Any, reward: float, ended: Any) -> None:
        self.happened += ["hole"] * (self.env.desc.flat[self.env.s] == b"H")

    def cell_of(self, state: int) -> tuple[int, int]:
        return state % self.env.ncol, state // self.env.ncol

    def verdict(self, reward: float) -> bool | None:
        return {b"G": True, b"H": False}.get(self.env.desc.flat[self.env.s])

    def pictures(self, states: Sequence[int]) -> tuple[View, View]:
        return _walk(self.env.desc.view(np.uint8), states)

    def layout(self) -> str:
        return " ".join(row.tobytes().decode() for row in self.env.desc)


class CliffWalking(_ToyText):
    actions = ("up", "right", "down", "left")
    win_rule = "reaching the goal cell"

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        # Only the reward shows a fall, and a subclass may pay otherwise.
        self.events = ("cliff",) if type(env).__module__.startswith("gymnasium.") else ()

    def after_step(self, before: Any, reward: float, ended: Any) -> None:
        self.happened += self.events * (reward == -100)

    def cell_of(self, state: int) -> tuple[int, int]:
        return state % self.env.shape[1], state // self.env.shape[1]

    def verdict(self, reward: float) -> bool | None:
        return True if self.env.s == self.env.nS - 1 else None

    def pictures(self, states: Sequence[int]) -> tuple[View, View]:
        drawing = np.where(self.env._cliff, ord("H"), ord("F")).astype(np.uint8)
        drawing[-1, -1] = ord("G")
        return _walk(drawing, states)


class Taxi(_ToyText):
    actions = ("south", "north", "east", "west", "pickup", "dropoff")
    events = ("pickup", "dropoff", "illegal")
    win_rule = "delivering the passenger"

    def _is_aboard(self) -> bool:
        _, _, passenger, _ = self.env.decode(self.env.s)
        return passenger == len(self.env.locs)

    def before_step(self, action: Any) -> tuple[str, bool]:
        return self.actions[int(action) % len(self.actions)], self._is_aboard()

    def after_step(self, before: tuple[str, bool], reward: float, ended: Any) -> None:
        action, was_aboard = before
        if action in self.events:
            self.happened.append("illegal" if was_aboard == self._is_aboard() else action)

    def cell_of(self, state: int) -> tuple[int, int]:
        row, column, _, _ = self.env.decode(state)
        return int(column), int(row)

    def verdict(self, reward: float) -> bool | None:
        _, _, passenger, destination = self.env.decode(self.env.s)
        return True if passenger == destination else None

    def pictures(self, states: Sequence[int]) -> tuple[View, View]:
        env = self.env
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
