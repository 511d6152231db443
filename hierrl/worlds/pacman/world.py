"""The config block of Pacman, and the `World` that it builds."""

from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from hierrl.config.schema import FileName, Steps, Whole, one_of
from hierrl.errors import InputError
from hierrl.mdp.compiler import compile_rules, too_large
from hierrl.mdp.model import CLOCK, MDP, History
from hierrl.worlds import tiles
from hierrl.worlds.base import MaxStates, World, WorldSpec, first_two, locator
from hierrl.worlds.pacman.layout import paper_layout, parse_layout, trimmed
from hierrl.worlds.pacman.rules import ACTIONS, STOP, Game, Pose, explore_pacman
from hierrl.worlds.tiles import Colour, Tile

# CS188 keys its Q-table on Pacman's heading and the score. The state fixes the food eaten, so
# all that the score adds is the number of steps, and that only while survival pays.
_CS188_KEY = History(
    keep=np.array([-CLOCK] * STOP + [-1]), add=np.array([1, 2, 3, 4, 0]), clock_event="survive"
)


def draw_boards(game: Game, codes: np.ndarray) -> np.ndarray:
    boards = tiles.copies(game.layout.drawing, {"%": tiles.WALL}, len(codes))
    for x, y in game.layout.food:
        boards[game.has_pellet(codes, (x, y)), x, y] = Tile.PELLET, Colour.YELLOW, 0
    for x, y in game.layout.capsules:
        boards[game.has_pellet(codes, (x, y)), x, y] = Tile.BALL, Colour.BLUE, 0
    for xy, heading, scared in game.ghosts(codes):
        # A ghost takes the colour of a pellet beneath it, so that the board hides no food.
        beneath = boards[np.arange(len(codes)), xy[:, 0], xy[:, 1], 1]
        tiles.place(boards, xy, Tile.GHOST, beneath, heading + tiles.SCARED * (scared > 0))
    tiles.place(boards, game.positions(codes), Tile.PACMAN, Colour.YELLOW, 0)
    return boards


class Pacman(WorldSpec):
    layout: str | None = None
    layout_file: FileName | None = None
    ghosts: Annotated[Whole, Field(ge=0)] | None = None
    ghost: Annotated[str, one_of("directional", "random")] = "directional"
    state: Annotated[str, one_of("markov", "cs188")] = "markov"
    max_steps: Steps = 10_000
    max_states: MaxStates = 2_000_000

    def inlined(self, read: Callable[[str], str]) -> Self:
        def tidy(text: str) -> str:
            parse_layout(text)
            return trimmed(text)

        return self._inline("layout", read, tidy)

    def game(self) -> Game:
        layout = paper_layout() if self.layout is None else parse_layout(self.layout)
        n_ghosts = len(layout.ghosts) if self.ghosts is None else self.ghosts
        if n_ghosts > len(layout.ghosts):
            raise InputError(
                f"environment.ghosts: the board has only {len(layout.ghosts)}. "
                "Mark more with G in a `layout_file`."
            )
        return Game(layout, n_ghosts, self.ghost == "directional")

    def build(self) -> World:
        game = self.game()
        if game.most_outcomes > self.max_states:
            raise too_large(self.max_states)
        tables, labels, codes = compile_rules(
            explore_pacman,
            game.rules,
            starts=np.array([game.start]),
            start_cumulative=np.ones(1),
            n_actions=len(ACTIONS),
            most_outcomes=game.most_outcomes,
            labels=game.labels,
            max_states=self.max_states,
        )
        history = _CS188_KEY if self.state == "cs188" else None
        mdp = MDP(tables, labels, ACTIONS, self.max_steps, game.subgoals(codes), history)

        def describe(s: int) -> str:
            x, y, ghosts, *_ = game.pose(codes[s])
            places = "".join(f", ghost at ({gx},{gy})" for gx, gy, *_ in ghosts)
            return f"Pacman at ({x},{y}){places}, {game.subgoals(codes[s])} eaten"

        def name_final(edge: int, _: Any) -> Pose:
            s, action = divmod(int(mdp.pair_of_edge[edge]), len(ACTIONS))
            return game.pose_after_his_move(codes[s], action)

        return World(
            mdp,
            describe,
            lambda s: game.pose(codes[s]),
            lambda states: game.positions(codes[states]),
            lambda states: draw_boards(game, codes[states]),
            default_reward={"goal": 10.0, "lose": -10.0},
            locate=locator(codes),
            cell_of=first_two,
            name_final=name_final,
        )
