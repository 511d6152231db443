"""An audit as tables: the three verdicts, then the evidence."""

from collections.abc import Mapping
from typing import Any

from hierrl.reports.tables import Table, number

QUESTIONS = {"faster": "Faster?", "same_path": "Same path?", "farmable": "Farmable?"}

Report = Mapping[str, Any]


def evidence(report: Report) -> list[Table]:
    h = report["min_gap"]
    facts = (
        f"{report['states']:,} states, {report['dead_ends']:,} dead ends; structure "
        f"{report['structure']}{f', h = {h}' if h else ''}; "
        f"V*(start) = {report['optimal']['value']:.7g}"
    )
    rows = [
        [name, found["status"], found["detail"]] for name, found in report["statements"].items()
    ]
    tables = [Table(facts, ["statement", "verdict", "why"], rows, report["notes"], text_columns=3)]
    if report["breakpoints"]:
        lowest = {"ratio": 0, "goal": 0, "steps": report["steps_below_breakpoints"]}
        rows = [
            [
                number(row["ratio"], ".7g"),
                number(row["goal"], ".7g"),
                str(row["steps"] or "never wins"),
            ]
            for row in [lowest, *report["breakpoints"]]
        ]
        title = f"The optimal path by B/B_I, which is now {report['ratio']:.6g}"
        tables.append(Table(title, ["from ratio", "from goal", "steps"], rows, text_columns=0))
    return tables


def repair_heading(repair: Report) -> str:
    return (
        f"Repair: {repair['change']}. Audited again: no farming, no detour, "
        f"{number(repair['steps'], ',.4g')} steps."
    )


def print_audit(audit: Report) -> None:
    from rich.table import Table as Grid
    from rich.text import Text

    from hierrl.reports.console import out, print_tables, say, say_verbatim

    for name, report in audit["settings"].items():
        out.rule(Text(name, "bold"), align="left")
        grid = Grid.grid(padding=(0, 2))
        grid.add_column(style="bold", no_wrap=True)
        grid.add_column(overflow="fold")
        for key, question in QUESTIONS.items():
            grid.add_row(question, Text(report["verdicts"][key]))
        out.print(grid, "")
        for repair in report["repairs"]:
            say(repair_heading(repair), "bold")
            say_verbatim(repair["yaml"])
        if (report["detour"] or any(f["farmed"] for f in report["farming"])) and not report[
            "repairs"
        ]:
            say("None of the usual repairs passes a second audit.\n")
        print_tables(evidence(report))
