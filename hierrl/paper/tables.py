"""Tables 1, 4 and 5 in the paper's layout, with its values beside ours."""

from collections.abc import Callable, Sequence

import numpy as np

from hierrl.experiments.columns import Row
from hierrl.experiments.results import Results
from hierrl.paper import published
from hierrl.paper.agreement import LEVEL, p_of_counts, p_of_means, widest_plausible_sd
from hierrl.reports.tables import Table, mean_and_sd

Comparison = tuple[list[Row], list[Table]]


def _of(results: Results, setting: str) -> list[tuple[Row, np.ndarray]]:
    """Return the setting's summary and its episodes[runs, n], at each checkpoint."""
    rows = [row for row in results.rows["summary"] if row["setting"] == setting]
    records = next(found for cell, found in results.records.items() if cell.name == setting)
    return [(row, records["episodes"][:, i]) for i, row in enumerate(rows)]


def _tested(p: float, prefix: str = "") -> Row:
    return {f"{prefix}p_value": round(p, 6), f"{prefix}agrees": p >= LEVEL}


def _mark(agrees: bool) -> str:
    return " = " if agrees else " * "


def _note(rows: Sequence[Row], test: str) -> list[str]:
    verdicts = [value for row in rows for name, value in row.items() if name.endswith("agrees")]
    return [
        f"= agrees, * differs at p < {LEVEL} ({test}). {sum(verdicts)} of {len(verdicts)} cells "
        f"agree. Ours are of {rows[0]['runs']:,} runs; few runs can show only a large difference."
    ]


def _wins(row: Row, paper_wins: int, prefix: str = "") -> Row:
    p = p_of_counts(row["wins"], row["trials"], paper_wins, published.RUNS)
    ours = {name: row[name] for name in ("runs", "wins", "win_rate", "win_low", "win_high")}
    return {
        "episodes": row["checkpoint"],
        **ours,
        "paper_wins_of_100": paper_wins,
        **_tested(p, prefix),
    }


def table_1(results: Results) -> Comparison:
    rows, body = [], []
    for setting, (food, survive, cells) in published.TABLE_1.items():
        line: list[Row] = []
        for (row, episodes), paper in zip(_of(results, setting), cells, strict=True):
            ours = 100 * episodes["won"].mean(axis=1)
            p = p_of_means(ours, paper, widest_plausible_sd(ours, paper), published.TABLE_1_RUNS)
            line.append(
                {
                    "setting": setting,
                    "food": food,
                    "survive": survive,
                    "episodes": row["checkpoint"],
                }
                | {"runs": row["runs"], "win_pct": 100 * row["wins"] / row["trials"]}
                | {"win_pct_low": 100 * row["win_low"], "win_pct_high": 100 * row["win_high"]}
                | {"sd_between_runs": float(ours.std(ddof=1)) if ours.size > 1 else None}
                | {"paper_win_pct": paper, **_tested(p)}
            )
        ours_line = [f"{_mark(row['agrees']).strip()}{row['win_pct']:5.1f}" for row in line]
        body.append([f"({setting})", str(food), str(survive), "ours", *ours_line])
        body.append(["", "", "", "paper", *(f"{paper:.1f}" for paper in cells)])
        rows += line
    columns = ["", "r_f", "r_s", "", *(str(row["episodes"]) for row in line)]
    title = "Table 1: Pacman, win % after each number of training episodes"
    return rows, [Table(title, columns, body, _note(rows, "a permutation test over runs"))]


def table_4(results: Results) -> Comparison:
    lines = {
        setting: [
            dict(zip(("world", "setting"), setting.split(), strict=True)) | _wins(row, paper)
            for (row, _), paper in zip(_of(results, setting), cells, strict=True)
        ]
        for setting, cells in published.TABLE_4.items()
    }

    def cell(row: Row) -> str:
        return f"{100 * row['win_rate']:.1f}{_mark(row['agrees'])}{row['paper_wins_of_100']:>3}"

    body = [
        [str(a["episodes"]), cell(a), cell(b), str(c["episodes"]), cell(c), cell(d)]
        for a, b, c, d in zip(*lines.values(), strict=True)
    ]
    columns = [
        name for world in ("Maze", "3-Door") for name in (f"{world} eps", "sparse", "intermediate")
    ]
    rows = [row for line in lines.values() for row in line]
    title = "Table 4: Q-learning, wins in 100 (ours, then the paper's)"
    return rows, [Table(title, columns, body, _note(rows, "Fisher's exact test"), text_columns=0)]


def _table_5_row(goal: int, row: Row, episodes: np.ndarray, paper: Sequence[float]) -> Row:
    found = {"goal_reward": goal, **_wins(row, int(paper[0]), "wins_")}
    for name, field, at in (("reward", "intermediate", 1), ("steps", "steps", 3)):
        mean, sd = paper[at : at + 2]
        p = p_of_means(episodes[field].ravel(), mean, sd, published.RUNS)
        found |= {f"{name}_mean": row[f"{field}_mean"], f"{name}_sd": row[f"{field}_sd"]}
        found |= {f"paper_{name}_mean": mean, f"paper_{name}_sd": sd, **_tested(p, f"{name}_")}
    return found


def table_5(results: Results) -> Comparison:
    lines = [
        [
            _table_5_row(goal, *ours, paper)
            for ours, paper in zip(_of(results, f"goal {goal}"), cells, strict=True)
        ]
        for goal, cells in published.TABLE_5.items()
    ]

    def cells(row: Row, whose: str) -> list[str]:
        wins = row["paper_wins_of_100"] if whose else 100 * row["win_rate"]
        texts = {"wins": f"{wins:.0f}"} | {
            name: mean_and_sd(row[f"{whose}{name}_mean"], row[f"{whose}{name}_sd"]).replace(" ", "")
            for name in ("reward", "steps")
        }
        return [
            ("" if whose else _mark(row[f"{name}_agrees"]).strip()) + text
            for name, text in texts.items()
        ]

    body = []
    for left, right in zip(*lines, strict=True):
        body.append([str(left["episodes"]), "ours", *cells(left, ""), *cells(right, "")])
        body.append(["", "paper", *cells(left, "paper_"), *cells(right, "paper_")])
    columns = ["eps", "", "+10: wins", "rewards", "steps", "+1000: wins", "rewards", "steps"]
    rows = [row for line in lines for row in line]
    note = _note(rows, "Fisher's exact test for wins, a permutation test for means")
    return rows, [Table("Table 5: Q-learning on 4-Door, by goal reward", columns, body, note)]


TABLES: dict[int, Callable[[Results], Comparison]] = {1: table_1, 4: table_4, 5: table_5}
