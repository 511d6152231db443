"""Boards, values and paths as PNG, and episodes as GIF."""

from collections.abc import Sequence
from io import BytesIO
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from PIL import Image, ImageDraw, ImageFont

from hierrl.experiments.replay import Replay
from hierrl.reports.fonts import fonts_for
from hierrl.reports.plots import label, literal, new_figure
from hierrl.reports.terminal_boards import short
from hierrl.worlds.paint import paint

MAX_FRAMES = 150
_MAX_STAGE_LABELS = 12
_HEAT = LinearSegmentedColormap.from_list("heat", ["white", "#ffd966", "#ff8f6b"])
_LABEL_BOX = {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
_CAPTION = 44  # pixels


def draw_board(axes: Axes, board: np.ndarray, title: str = "") -> None:
    width, height = board.shape[:2]
    axes.imshow(paint(board), extent=(-0.5, width - 0.5, height - 0.5, -0.5))
    axes.set_axis_off()
    axes.set_title(literal(title), fontsize=9)


def draw_values(axes: Axes, values: np.ndarray, top: float | None = None) -> None:
    low, high = min(np.nanmin(values), 0), np.nanmax(values) if top is None else top
    axes.imshow(values.T, cmap=_HEAT, alpha=0.6, vmin=low, vmax=max(high, low + 1e-300))
    if max(values.shape) <= 16:
        size = min(70 / max(values.shape), 9)
        for x, y in np.argwhere(np.isfinite(values)):
            axes.text(
                x, y + 0.3, short(values[x, y]), ha="center", va="center", fontsize=size, zorder=3
            )


def draw_trail(axes: Axes, trail: np.ndarray, loop: int = 0) -> None:
    axes.plot(*trail.T, color="#11a8b8", linewidth=2.5, alpha=0.6, solid_capstyle="round")
    axes.plot(*trail[-1], "o", color="#11a8b8", markersize=6)
    if loop:
        axes.plot(*trail[-loop:].T, "o-", color="black", markersize=26, fillstyle="none")


def episode_figure(episodes: Sequence[Replay]) -> Figure:
    """A column per episode: its path above, its values below."""
    figure, axes = new_figure(max(3.4 * len(episodes), 4.4), 7, 2, len(episodes))
    figure.set_layout_engine("constrained")
    for episode, above, below in zip(episodes, axes, axes[len(episodes) :], strict=False):
        title = f"{episode.title[:40]}\n{episode.subtitle}\n{episode.ending}"
        if episode.win_probability is not None:
            title += f" ({episode.win_probability:.0%} of episodes win)"
        if episode.board is None:
            steps = np.arange(episode.path.size) + 1
            above.plot(steps, np.cumsum(episode.rewards), marker=".")
            above.set_title(literal(title), fontsize=9)
            below.plot(steps, episode.values[episode.states], marker=".")
            for panel in (above, below):
                panel.locator_params(axis="x", integer=True)
            label(above, "step", "reward so far")
            label(below, "step", "value of the state")
            continue
        draw_board(above, episode.board, title)
        draw_trail(above, episode.trail, episode.loop)
        for i, (name, step) in enumerate(episode.stages[:_MAX_STAGE_LABELS]):
            x, y = episode.trail[step]
            y += -0.7 if i % 2 else 1.1  # above and below in turn, since two may be neighbours
            above.text(x, y, literal(name[:20]), fontsize=7, ha="center", bbox=_LABEL_BOX)
        stage = episode.stages[0][0] if episode.stages else None
        title = f"values with the machine in {stage[:20]!r}" if stage else "best value in each cell"
        draw_board(below, episode.board, title)
        draw_values(below, episode.cell_values(stage))
    return figure


def _font(text: str) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    if text.isascii():
        return ImageFont.load_default(13)
    fallbacks = fonts_for(text)
    return ImageFont.truetype(fallbacks[0].fname if fallbacks else findfont(FontProperties()), 13)


def _frame(episode: Replay, step: int) -> Image.Image:
    at = min(step, episode.path.size - 1)
    state = episode.states[at : at + 1]
    if episode.world.boards is None:
        picture = Image.new("RGB", (280, 80), "#f7f6f2")
        words = fill(episode.world.describe(state[0]), 36)
        ImageDraw.Draw(picture).text((8, 8), words, "black", _font(words))
    else:
        picture = Image.fromarray(paint(episode.world.boards(state)[0]))
    frame = Image.new("RGB", (max(picture.width, 280) + 12, picture.height + _CAPTION + 6), "white")
    frame.paste(picture, (6, _CAPTION))
    doing = f"step {at + 1}: {episode.actions[at]}; reward so far {episode.rewards[:at].sum():g}"
    stage = [f" (machine in {name})" for name, first in episode.stages if first <= at][-1:]
    caption = f"{episode.title[:40]}{''.join(stage)}\n{doing if step == at else episode.ending}"
    ImageDraw.Draw(frame).text((6, 4), caption, "black", _font(caption))
    return frame


def episode_gif(episodes: Sequence[Replay]) -> bytes:
    """Play the episodes side by side. A long one skips steps."""
    longest = max(episode.path.size for episode in episodes)
    frames = []
    for step in np.unique(np.linspace(0, longest, MAX_FRAMES).astype(int)):
        parts = [_frame(episode, step) for episode in episodes]
        size = sum(part.width for part in parts), max(part.height for part in parts)
        frame, left = Image.new("RGB", size, "white"), 0
        for part in parts:
            frame.paste(part, (left, 0))
            left += part.width
        frames.append(frame.quantize(method=Image.Quantize.FASTOCTREE))
    gif = BytesIO()
    durations = [250] * (len(frames) - 1) + [1500]
    frames[0].save(gif, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return gif.getvalue()
