"""Boards, values and paths in the terminal."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from rich.columns import Columns
from rich.text import Text

from hierrl.experiments.replay import Replay
from hierrl.mdp.graph import spell
from hierrl.reports.console import out, print_tables, say
from hierrl.reports.tables import Table, number
from hierrl.worlds.tiles import OPEN, Tile

Drawing = Text

_STYLES = ("red", "green", "blue", "magenta", "yellow", "bright_black")  # by `Colour`
_SYMBOLS = {
    Tile.GOAL: "G",
    Tile.LAVA: "~",
    Tile.BALL: "o",
    Tile.BOX: "x",
    Tile.BONUS: "*",
    Tile.PELLET: "o",
    Tile.GHOST: "&",
    Tile.PACMAN: "P",
}
_MAX_SIDE = 41
_MAX_STAGES = 4
_MAX_LISTED_STEPS = 40


def _symbol(tile: int, colour: int, state: int) -> tuple[str, str]:
    """Return the map language's symbol, where it has one, and a style."""
    symbols = {
        **_SYMBOLS,
        Tile.AGENT: ">v<^@"[state % 5],
        Tile.GATE: "0123"[state % 4],
        Tile.KEY: "abcdef"[colour % 6],
        Tile.DOOR: "_" if state == OPEN else "ABCDEF"[colour % 6],
    }
    if tile == Tile.FLOOR and state > ord(" "):
        symbols[Tile.FLOOR] = chr(state)
    if tile in symbols:
        return symbols[Tile(tile)], f"bold {_STYLES[colour % 6]}"
    return "#" if tile == Tile.WALL else ".", "bright_black"


def _drawing(
    heading: str, board: np.ndarray, marks: dict[tuple[int, int], tuple[str, str]], width: int
) -> Text:
    text = Text.assemble((heading, "italic"), no_wrap=True)
    for y in range(board.shape[1]):
        text.append("\n")
        for x in range(board.shape[0]):
            symbol, style = marks.get((x, y)) or _symbol(*board[x, y].tolist())
            text.append(symbol * width if symbol == "#" else symbol.center(width), style)
    return text


def short(value: float) -> str:
    """Return a value in at most five characters, where that can be done."""
    forms = (f"{value:.2f}", f"{value:.1f}", f"{value:.0f}") if abs(value) >= 0.005 else ()
    return next((text for text in forms if len(text) <= 5), f"{value:.0e}" if value else "0")


def value_drawing(heading: str, board: np.ndarray, values: np.ndarray) -> Text:
    """Numbers if they fit the terminal; else digits from 0 (the lowest value) to 9."""
    known = {(x, y): values[x, y] for x, y in np.argwhere(np.isfinite(values)).tolist()}
    if 6 * board.shape[0] <= out.width:
        return _drawing(heading, board, {xy: (short(v), "") for xy, v in known.items()}, 6)
    low, high = min(known.values()), max(known.values())
    digits = {xy: (f"{9 * (v - low) / (high - low or 1):.0f}", "") for xy, v in known.items()}
    return _drawing(f"{heading}, 0 = {low:.3g} to 9 = {high:.3g}", board, digits, 2)


def side_by_side(drawings: Sequence[Text]) -> None:
    out.print(Columns(drawings, padding=(1, 3)), "")


def plain_drawing(heading: str, board: np.ndarray) -> Text:
    return _drawing(heading, board, {}, 2)


def _path_drawing(episode: Replay, board: np.ndarray) -> Text:
    trail = [(x, y) for x, y in episode.trail.tolist()]
    marks = dict.fromkeys(trail[: len(episode.path)], ("•", "bold cyan"))
    for (x, y), (next_x, next_y) in pairwise(trail):
        if (x, y) != (next_x, next_y):
            arrow = "→" if next_x > x else "←" if next_x < x else "↓" if next_y > y else "↑"
            marks[x, y] = arrow, "bold cyan"
    return _drawing("path", board, marks, 2)


def print_episode(episode: Replay) -> None:
    out.rule(Text(f"{episode.title}: {episode.subtitle}", "bold"), align="left")
    board, actions = episode.board, episode.actions
    if board is not None and max(board.shape[:2]) <= _MAX_SIDE:
        values = [
            value_drawing(f"values with the machine in {name}", board, episode.cell_values(name))
            for name in list(dict(episode.stages))[:_MAX_STAGES]
        ] or [value_drawing("best value in each cell", board, episode.cell_values())]
        side_by_side([plain_drawing("world", board), _path_drawing(episode, board), *values])
    else:
        steps = zip(episode.states[:_MAX_LISTED_STEPS], actions, episode.rewards, strict=False)
        rows = [
            [
                str(i),
                episode.world.describe(s),
                action,
                number(reward),
                number(episode.values[s], ".4g"),
            ]
            for i, (s, action, reward) in enumerate(steps, start=1)
        ]
        notes = [] if board is None else ["The board is too large for the terminal. Use --png."]
        print_tables(
            [Table("The path", ["step", "state", "action", "reward", "value"], rows, notes, 3)]
        )
    say(f"It {episode.ending}: {spell(actions, _MAX_LISTED_STEPS)}.")
    if episode.win_probability is not None:
        say(f"That is one sampled episode. The policy wins {episode.win_probability:.1%} of them.")
    if episode.stages:
        passed = [name + (f" after step {step}" if step else "") for name, step in episode.stages]
        say(f"The machine is in {spell(passed)}.")
    if episode.loop:
        pay = episode.rewards[-episode.loop :].sum()
        say(f"The loop: {spell(actions[-episode.loop :])}. It pays {pay:g} each time.", "bold")
    for note in episode.world.all_notes:
        say(note, "dim")
    say()
