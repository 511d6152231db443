"""Figures 3 to 6, the value function sweep by sweep, and Figure 7, the four worlds."""

from dataclasses import dataclass, field

import numpy as np
from matplotlib.figure import Figure

from hierrl.algorithms.value_iteration import planner_for
from hierrl.config.bundled import bundled_configs
from hierrl.evaluation.policy import greedy
from hierrl.evaluation.success import NEVER, longest_wins
from hierrl.experiments.columns import Row
from hierrl.experiments.config import Config
from hierrl.experiments.replay import watch
from hierrl.mdp.graph import shortest_win
from hierrl.reports.pictures import draw_board, draw_trail, draw_values
from hierrl.reports.plots import new_figure
from hierrl.reports.tables import Table
from hierrl.reports.terminal_boards import Drawing, plain_drawing, value_drawing

_CAPTIONS = {
    3: "With the goal reward alone, value spreads one cell a sweep.",
    4: "With one-way subgoals, it spreads from each of them at once.",
    5: "A reward that repeats is never left. Its value tends to B_I / (1 - gamma).",
    6: "Few sweeps find the long, paid path; more find the shortest.",
}
_RECONSTRUCTED = "The world is a reconstruction from the paper's text."


@dataclass(frozen=True)
class Drawn:
    figure: Figure
    rows: list[Row]
    tables: list[Table]
    drawings: list[Drawing] = field(default_factory=list)


def _sweeps(number: int) -> Drawn:
    setting = Config(bundled_configs()[f"figure{number}"]).setting()
    task = setting.task()
    planner = planner_for(task)
    episodes = [watch(setting, checkpoint=k) for k in setting.checkpoints]
    board, top = episodes[0].board, max(np.nanmax(e.values) for e in episodes)
    assert board is not None
    columns = 4 if board.shape[0] < 8 else 2
    lines, aspect = len(episodes) // columns, board.shape[1] / board.shape[0]
    figure, axes = new_figure(10, lines * (10 / columns * aspect + 0.4) + 0.7, lines, columns)
    figure.set_layout_engine("constrained")
    figure.suptitle(f"Figure {number}. {_CAPTIONS[number]}\n{_RECONSTRUCTED}", fontsize=11)
    rows, body, drawings = [], [], [plain_drawing("world", board)]
    for k, episode, panel in zip(setting.checkpoints, episodes, axes, strict=True):
        steps = longest_wins(task.mdp.tables, greedy(planner.advance(k - 1).next_q()))[0]
        verdict = "not successful" if steps == NEVER else f"successful, {steps} steps"
        values = episode.cell_values()
        draw_board(panel, board, f"k = {k}: {verdict}")
        draw_values(panel, values, top)
        if steps != NEVER or episode.loop:
            draw_trail(panel, episode.trail, episode.loop)
        drawings.append(value_drawing(f"k = {k}", board, values))
        body.append([str(k), verdict])
        rows += [
            {
                "sweep": k,
                "x": x,
                "y": y,
                "value": float(values[x, y]),
                "successful": bool(steps != NEVER),
            }
            for x, y in np.argwhere(np.isfinite(values)).tolist()
        ]
    notes = [_CAPTIONS[number], _RECONSTRUCTED]
    return Drawn(
        figure,
        rows,
        [Table(f"Figure {number}", ["sweeps", "greedy policy"], body, notes, 2)],
        drawings,
    )


def _worlds() -> Drawn:
    figure, axes = new_figure(11, 3.3, 1, 4)
    figure.set_layout_engine("constrained")
    figure.suptitle("Figure 7. The four worlds")
    rows, drawings = [], []
    for letter, name, panel in zip(
        "abcd", ("maze-plain", "maze", "3door", "4door"), axes, strict=True
    ):
        world = Config({"environment": name}).setting().world
        assert world.boards is not None
        board, mdp = world.boards(np.zeros(1, int))[0], world.mdp
        draw_board(panel, board, f"({letter}) {name}")
        drawings.append(plain_drawing(name, board))
        rows.append(
            {
                "world": name,
                "states": mdp.n_states,
                "shortest_path": shortest_win(mdp),
                "max_steps": mdp.max_steps,
            }
        )
    table = Table("Figure 7", list(rows[0]), [list(map(str, row.values())) for row in rows])
    return Drawn(figure, rows, [table], drawings)


def draw(number: int) -> Drawn:
    return _worlds() if number == 7 else _sweeps(number)
