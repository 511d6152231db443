"""Tables of plain text, made once for the console, HTML, Markdown and LaTeX."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hierrl.experiments.results import Results

Row = Mapping[str, Any]
REFINE = " Add checkpoints to refine it."


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = field(default_factory=list)
    text_columns: int = 1  # this many are aligned left; the rest hold numbers
    spans: Sequence[str] = ()  # in LaTeX: headings that share out the columns after the first


def missing(value: Any) -> bool:
    return value is None or value != value


def number(value: Any, form: str = ",.6g") -> str:
    if missing(value):
        return "-"
    if isinstance(value, str | bool):
        return str(value)
    return format(value, ".3g" if abs(value) >= 1e9 else form)


def mean_and_sd(mean: float, sd: float, digits: int = 1) -> str:
    return f"{mean:.{digits}f}" + ("" if missing(sd) else f" ± {sd:.{digits}f}")


def cell_title(row: Row, swept: Sequence[str]) -> str:
    point = [f"{key} {number(row[key])}" for key in swept if not missing(row.get(key))]
    return ", ".join([row["setting"], *point])


def grouped(rows: Sequence[Row], swept: Sequence[str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(cell_title(row, swept), []).append(row)
    return groups


def _table(
    title: str,
    rows: Sequence[Row],
    swept: Sequence[str],
    columns: Mapping[str, Callable[[Row], str]],
    notes: Sequence[str],
) -> Table:
    body = [
        [row["setting"], *(number(row[key]) for key in swept), *(f(row) for f in columns.values())]
        for row in rows
    ]
    return Table(title, ["setting", *swept, *columns], body, notes)


def win_rate(row: Row) -> str:
    return f"{row['win_rate']:.0%} ({100 * row['win_low']:.0f}-{100 * row['win_high']:.0f})"


def mean_steps(row: Row) -> str:
    return mean_and_sd(row["steps_mean"], row["steps_sd"])


def checkpoint_name(results: "Results") -> str:
    return results.manifest["unit"].replace("steps", "training steps")


def sample_size(results: "Results") -> str:
    rows = results.rows["summary"]
    runs = " or ".join(f"{n:,}" for n in sorted({row["runs"] for row in rows}))
    layouts = rows[0].get("layouts", 0)
    where = f" on {layouts:,.0f} layouts" if layouts > 0 else ""
    return f"{runs} {'run' if runs == '1' else 'runs'}{where}"


def summary_table(results: "Results") -> Table:
    rows, manifest = results.rows["summary"], results.manifest
    columns: dict[str, Callable[[Row], str]] = {
        checkpoint_name(results): lambda row: number(row["checkpoint"], ","),
        "wins (95% CI)": win_rate,
        "steps": mean_steps,
        "subgoals": lambda row: number(row["intermediate_mean"], ".2f"),
    }
    legend = "subgoals: intermediate reward earned."
    if not manifest.get("has_chance"):  # with chance, even an untrained policy may be sure to win
        columns["certain"] = lambda row: number(row["successful"], ".0%")
        legend += " certain: runs that win on any tie-break."
    if any("known_mean" in row for row in rows):
        columns["known"] = lambda row: number(row.get("known_mean"), ",.0f")
        columns["steps"] = lambda row: f"{row['steps_mean']:.1f}"
    elif any("train_return_mean" in row for row in rows):
        columns["online return"] = lambda row: number(row.get("train_return_mean"), ",.4g")
        legend += " online return: of the training episodes since the row above."
    title = f"{manifest['name']}: {sample_size(results)}"
    return _table(title, rows, manifest["swept"], columns, [legend, *manifest["notes"]])


def exact_table(results: "Results") -> Table:
    rows = [row for row in results.rows["summary"] if not missing(row.get("exact_win_mean"))]
    columns: dict[str, Callable[[Row], str]] = {
        checkpoint_name(results): lambda row: number(row["checkpoint"], ","),
        "win probability": lambda row: number(row["exact_win_mean"], ".2%"),
        "expected steps": lambda row: number(row["exact_steps_mean"], ".2f"),
    }
    return _table(
        "The same policies, evaluated exactly", rows, results.manifest["swept"], columns, []
    )


def sweep_table(results: "Results") -> Table:
    manifest = results.manifest
    columns: dict[str, Callable[[Row], str]] = {
        "goal": lambda row: number(row["goal"]),
        "optimal steps": lambda row: number(row["optimal_steps"], ",.4g"),
        "sweeps to success": lambda row: number(row["sweeps_to_success"]),
        "learner's wins": win_rate,
        "learner's steps": mean_steps,
    }
    rows = results.rows["sweep"]
    last = " or ".join(f"{n:,}" for n in sorted({row["checkpoint"] for row in rows})[-3:])
    notes = [f"The learner's columns are after {last} {manifest['unit']}, with 95% intervals."]
    changes: dict[str, list[str]] = {}
    for row in results.rows.get("breakpoints", []):
        steps = (
            "never finishes"
            if missing(row["optimal_steps"])
            else f"{row['optimal_steps']:.0f} steps"
        )
        title = cell_title(row, [key for key in manifest["swept"] if key != "ratio"])
        changes.setdefault(title, []).append(
            steps + (f" from ratio {row['ratio']:.6g}" if row["ratio"] else "")
        )
    notes += [
        f"Optimal path of {title}: {', '.join(parts)}."
        for title, parts in list(changes.items())[:5]
    ]
    return _table(
        f"{manifest['name']}: sweep", rows, manifest["swept"], columns, notes + manifest["notes"]
    )


def _budget(row: Row) -> str:
    if missing(row["budget"]):
        return f"not reached by {row['last_checkpoint']:,}"
    return f"{row['budget']:,.0f} {row['unit']}"


def _speedup(row: Row) -> str:
    least, most = row["speedup_at_least"], row["speedup_at_most"]
    if missing(row["baseline"]):
        return "-"
    if least == most:
        return f"{least:.3g}x"
    if math.isinf(most):
        return f"over {least:.3g}x" if least else "unknown"
    return f"under {most:.3g}x"


def _speedup_interval(row: Row) -> str:
    low, high = row["speedup_low"], row["speedup_high"]
    if missing(low) or (low == 0 and math.isinf(high)):
        return "-"
    return f"{low:.3g}x or more" if math.isinf(high) else f"{low:.3g}x to {high:.3g}x"


def speedup_table(results: "Results") -> Table:
    rows = results.rows["speedups"]
    targets = " or ".join(
        f"{t:.4g}%" for t in sorted({100 * row["target_win_rate"] for row in rows})
    )
    columns = {"budget": _budget, "speed-up": _speedup, "95% CI": _speedup_interval}
    note = "A budget is the first checkpoint on target." + REFINE
    title = f"Budget to win {targets}, against {rows[0]['setting']}"
    return _table(title, rows, results.manifest["swept"], columns, [note])


def result_tables(results: "Results") -> list[Table]:
    tables = [sweep_table(results) if "sweep" in results.rows else summary_table(results)]
    if any("exact_win_mean" in row for row in results.rows["summary"]):
        tables.append(exact_table(results))
    return [*tables, speedup_table(results)] if "speedups" in results.rows else tables
