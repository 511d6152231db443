"""Learning curves, and the plot of a sweep."""

import warnings
from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from hierrl.errors import InputError, shorten, suggest
from hierrl.experiments.results import Results
from hierrl.experiments.statistics import bounded_interval
from hierrl.files import PLOT_FORMATS, picture_format, write_bytes
from hierrl.reports.fonts import fonts_for
from hierrl.reports.tables import Row, checkpoint_name, grouped, missing, number

MAX_CURVES = 20

Band = Callable[[Row], tuple[float, float, float]]  # (value, low, high)


def new_figure(width: float, height: float, rows: int = 1, columns: int = 1) -> tuple[Figure, Any]:
    figure = Figure((width, height), dpi=110)
    axes = figure.subplots(rows, columns, squeeze=False)
    return figure, axes.ravel()


def literal(text: str) -> str:
    """Keep matplotlib from reading $...$ as mathematics."""
    return text.replace("$", r"\$")


def rendered(figure: Figure, form: str) -> bytes:
    for text in figure.findobj(Text):
        if fallbacks := fonts_for(text.get_text()):
            text.set_fontfamily([*text.get_fontfamily(), *(font.name for font in fallbacks)])
    image = BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image, format=form, metadata={"Software": None} if form == "png" else None)
    return image.getvalue()


def png(figure: Figure) -> bytes:
    return rendered(figure, "png")


def save(figure: Figure, path: Path) -> Path:
    """The file's suffix chooses the format."""
    return write_bytes(path, rendered(figure, picture_format(path, PLOT_FORMATS)))


def win_band(row: Row) -> tuple[float, float, float]:
    return 100 * row["win_rate"], 100 * row["win_low"], 100 * row["win_high"]


def steps_band(results: Results) -> Band:
    """A 95% interval that allows for unseen runs as long as the experiment's longest episode."""

    def band(row: Row) -> tuple[float, float, float]:
        mean, sd, runs = row["steps_mean"], row["steps_sd"], row["runs"]
        runs = row["layouts"] if row.get("layouts", 0) > 1 else runs
        return mean, *bounded_interval(mean, sd, runs, results.longest_episode)

    return band


def curve(axes: Axes, rows: Sequence[Row], x: str, band: Band, **style: Any) -> Any:
    places = [row[x] for row in rows]
    value, low, high = zip(*map(band, rows), strict=True)
    (line,) = axes.plot(places, value, marker="o" if len(rows) <= 40 else "", markersize=4, **style)
    if len(rows) == 1:
        axes.vlines(places, low, high, line.get_color())
    axes.fill_between(places, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    return line


def label(axes: Axes, x: str, y: str) -> None:
    axes.set(xlabel=literal(x), ylabel=y)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def _frame(
    results: Results, groups: dict[str, Any], panels: int
) -> tuple[Figure, Any, dict[str, Any]]:
    """Return a figure with room for a legend, and the colour of each group that fits in it."""
    figure, axes = new_figure(4.2 * panels + 2.4, 3.8, 1, panels)
    right = 1 - 2.4 / figure.get_figwidth()
    figure.subplots_adjust(0.7 / figure.get_figwidth(), 0.14, right, 0.89, wspace=0.25)
    titles = list(groups)[:: -(-len(groups) // MAX_CURVES)]
    shown = f" ({len(titles)} of {len(groups):,} curves)" if len(titles) < len(groups) else ""
    figure.suptitle(literal(results.manifest["name"]) + shown + ", with 95% intervals")
    palette = matplotlib.color_sequences["tab10" if len(titles) <= 10 else "tab20"]
    colours = dict(zip(titles, palette, strict=False))
    handles = [matplotlib.lines.Line2D([], [], color=colour) for colour in colours.values()]
    names = [
        literal(title if len(title) <= 32 else title[:14] + "..." + title[-15:]) for title in titles
    ]
    figure.legend(
        handles, names, loc="center left", bbox_to_anchor=(right, 0.5), frameon=False, fontsize=8
    )
    return figure, axes, colours


def _is_geometric(places: Sequence[float]) -> bool:
    """Whether they lie more evenly on a logarithmic axis."""
    if len(places) < 4 or min(places) <= 0 or min(np.diff(places)) <= 0:
        return False
    linear, logarithmic = (gaps.std() / gaps.mean() for gaps in np.diff([places, np.log(places)]))
    return bool(logarithmic < linear)


def _measure(results: Results, y: str) -> tuple[Band, str]:
    if y in ("win_rate", "steps"):
        return (win_band, "wins (%)") if y == "win_rate" else (steps_band(results), "mean steps")
    known = {name.removesuffix("_mean"): name for row in results.rows["summary"] for name in row}
    if y not in known or y == "setting":
        raise InputError(f"y: {shorten(y)} is not in the summary. {suggest(y, known)}")
    return lambda row: (row.get(known[y], np.nan),) * 3, y.replace("_", " ")


def draw_curves(axes: Axes, results: Results, x: str, y: str, colours: dict[str, Any]) -> None:
    """Draw a line for each title in `colours`."""
    if x not in ("checkpoint", "train_steps"):
        raise InputError(f"x: {shorten(x)} should be checkpoint or train_steps.")
    groups = grouped(results.rows["summary"], results.manifest["swept"])
    (band, name) = _measure(results, y)
    column = x if x == "checkpoint" else "train_steps_mean"
    for title, colour in colours.items():
        curve(axes, groups[title], column, band, color=colour, label=literal(title))
    label(axes, checkpoint_name(results) if x == "checkpoint" else "training steps", name)
    if all(_is_geometric([row[column] for row in groups[title]]) for title in colours):
        axes.set_xscale("log")


def learning_curves(results: Results, x: str = "checkpoint") -> Figure:
    groups = grouped(results.rows["summary"], results.manifest["swept"])
    figure, (wins, steps), colours = _frame(results, groups, 2)
    draw_curves(wins, results, x, "win_rate", colours)
    draw_curves(steps, results, x, "steps", colours)
    wins.set_ylim(-3, 103)
    steps.set_ylim(bottom=0)
    return figure


def _mark_breakpoints(axes: Any, rows: Sequence[Row], ratios: Sequence[float], colour: Any) -> None:
    """Draw the optimal path's length as the step function that it is."""
    edges = [row["ratio"] for row in rows[1:]]
    low, high = min([*ratios, *edges]) / 1.3, max([*ratios, *edges]) * 1.3
    steps = [row["optimal_steps"] for row in rows]
    axes[0].stairs(steps, [low, *edges, high], baseline=None, color=colour, linestyle="--")
    for panel in axes:
        for edge in edges:
            panel.axvline(edge, color=colour, linewidth=0.6, linestyle=":")


def sweep_plot(results: Results) -> Figure:
    swept, rows = results.manifest["swept"], results.rows["sweep"]
    x = "ratio" if any(not missing(row.get("ratio")) for row in rows) else swept[0]
    others = [key for key in swept if key != x]
    if any(isinstance(row[x], str | bool) for row in rows):
        rows = [{**row, x: literal(number(row[x]))} for row in rows]
    groups = grouped(rows, others)
    breakpoints = grouped(results.rows.get("breakpoints", []), others)
    figure, axes, colours = _frame(results, groups, 3)
    for title, colour in colours.items():
        points = groups[title]
        if missing(points[0][x]):  # it has no ratio, so it is the same at all of them
            levels = (
                points[0]["steps_mean"],
                points[0]["sweeps_to_success"],
                100 * points[0]["win_rate"],
            )
            for panel, level in zip(axes, levels, strict=True):
                panel.axhline(level, color=colour)
            continue
        points = points if isinstance(points[0][x], str) else sorted(points, key=lambda row: row[x])
        places = [row[x] for row in points]
        curve(axes[0], points, x, steps_band(results), color=colour)
        curve(axes[1], points, x, lambda row: (row["sweeps_to_success"],) * 3, color=colour)
        curve(axes[2], points, x, win_band, color=colour)
        if title in breakpoints:
            _mark_breakpoints(axes, breakpoints[title], places, colour)
        else:
            axes[0].plot(places, [row["optimal_steps"] for row in points], "--", color=colour)
    names = ("steps: learner (solid), optimal (dashed)", "sweeps to success", "learner's wins (%)")
    for panel, name in zip(axes, names, strict=True):
        label(panel, "B / B_I (dotted: breakpoints)" if x == "ratio" else x, name)
        panel.set_ylim(0, panel.get_ylim()[1] * 1.05)
    if x == "ratio":
        for panel in axes[1:]:  # an empty panel has no logarithmic range of its own
            panel.sharex(axes[0])
        axes[0].set_xscale("log")
    if all(missing(row["sweeps_to_success"]) for row in rows):
        axes[1].text(0.5, 0.5, "not defined here", ha="center", transform=axes[1].transAxes)
    return figure


def result_plots(results: Results) -> dict[str, Figure]:
    plots = {"sweep": sweep_plot(results)} if "sweep" in results.rows else {}
    return plots | {"curves": learning_curves(results)}


def save_plots(results: Results) -> None:
    assert results.folder is not None
    for name, figure in result_plots(results).items():
        save(figure, results.folder / f"{name}.png")
