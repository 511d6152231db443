"""An audit for people: the three answers and the best repair, then the evidence."""

from collections.abc import Callable
from dataclasses import replace

from hierrl.audit.report import LayoutsReport, Repair, Report, Reports
from hierrl.audit.verdicts import baseline_name, factor, verdicts
from hierrl.reports.tables import Table, number

QUESTIONS = {"faster": "Faster?", "same_path": "Same path?", "farmable": "Farmable?"}
_IN_THE_CODE = (
    "The farmed bonus is part of the environment's own reward, so mend it in the code: pay it once "
    "an episode, or pay less than the factor above. Then audit again."
)


def summary(report: Report | LayoutsReport) -> Report:
    """Of several layouts, return the worst one's report, with the repairs that hold on all."""
    if isinstance(report, Report):
        return report
    across = report.across
    one = report.layouts[next(iter(report.layouts)) if across.worst is None else across.worst]
    return replace(one, repairs=across.repairs, rejected_repairs=across.rejected_repairs)


def answers(report: Report | LayoutsReport) -> list[tuple[str, str]]:
    asked = [(QUESTIONS[key], answer) for key, answer in verdicts(report).items()]
    if isinstance(report, LayoutsReport):
        warnings = list({w: None for one in report.layouts.values() for w in one.warnings})
        return asked + [("Warning", warning) for warning in warnings[:3]]
    if report.layout is not None:
        asked.insert(
            0,
            ("One layout", f"This is layout_seed {report.layout}. For more: audit --layouts 200."),
        )
    return asked + [("Warning", warning) for warning in report.warnings]


def facts(report: Report) -> str:
    theory, value = report.theory, report.paths.optimal.value
    text = "" if report.layout is None else f"Layout {report.layout}: "
    text += f"{report.states:,} states"
    if report.dead_ends:
        text += f", {report.dead_ends:,} dead ends"
    text += f"; gamma {report.gamma:g}; V* {'unbounded' if value is None else format(value, '.7g')}"
    if theory.sweeps_to_lasting_success:
        text += f"; sweeps to success {theory.sweeps_to_lasting_success:,}"
        if theory.sweeps_with_goal_alone not in (None, theory.sweeps_to_lasting_success):
            text += f" (goal alone {theory.sweeps_with_goal_alone:,})"
    return text + "."


def _details(repair: Repair) -> str:
    parts = [f"{key}: {amount:g}" for key, amount in repair.new_amounts.items()]
    if budget := repair.learning and repair.learning.budget:
        parts.append(f"{budget:,} episode{'s' * (budget > 1)}")
    return f" ({', '.join(parts)})" if parts else ""


def repair_heading(report: Report, repair: Repair) -> str:
    text, learning = f"Repair: {repair.change}. No farming, no detour", repair.learning
    if learning and learning.verdict == "faster":
        text += f", and {factor(learning)} as fast as {baseline_name(report)}"
    elif learning:
        text += ", and as fast as " if learning.verdict == "same" else "; unclear if faster than "
        text += baseline_name(report)
    return f"{text}{_details(repair)}."


def other_repairs(report: Report) -> list[str]:
    lines = []
    if others := report.repairs[1:]:
        lines.append(f"Also sound: {'; '.join(r.change + _details(r) for r in others)}.")
    if rejected := report.rejected_repairs:
        lines.append(f"Not advised: {'; '.join(f'{r.change} ({r.rejected})' for r in rejected)}.")
    if (report.farmed or report.paths.detour) and not report.repairs:
        own = any(entry.farmed and entry.kind == "native" for entry in report.farming)
        lines.append(_IN_THE_CODE if own else "None of the usual repairs works here.")
    return lines


def theory_tables(report: Report) -> list[Table]:
    theory, paths = report.theory, report.paths
    title = f"Structure {theory.structure}" + (f", h = {theory.min_gap}" if theory.min_gap else "")
    if theory.sweeps_bound:
        unproved = "" if theory.bound_guaranteed else ", which no theorem guarantees here"
        title += f"; the paper's bound is {theory.sweeps_bound:,} sweeps{unproved}"
    rows = [[name, *finding] for name, finding in theory.statements.items()]
    tables = [Table(title, ["statement", "verdict", "why"], rows, text_columns=3)]
    if paths.breakpoints:
        changes = [(b.ratio, b.goal, b.steps) for b in paths.breakpoints]
        rows = [
            [number(ratio, ".7g"), number(goal, ".7g"), str(steps or "never wins")]
            for ratio, goal, steps in [
                (report.ratio and 0, 0, paths.steps_below_breakpoints),
                *changes,
            ]
        ]
        title = f"The optimal path by the goal reward, which is now {report.goal_reward:g}"
        tables.append(Table(title, ["from B/B_I", "from goal", "steps"], rows, text_columns=0))
    return tables


def print_audit(reports: Reports, theory: bool, command_to_show: Callable[[str, int], str]) -> None:
    from rich.table import Table as Grid
    from rich.text import Text

    from hierrl.reports.console import out, print_tables, say, say_verbatim

    for name, whole in reports.items():
        out.rule(Text(name, "bold"), align="left")
        grid = Grid.grid(padding=(0, 2))
        grid.add_column(style="bold", no_wrap=True)
        grid.add_column(overflow="fold")
        for question, answer in answers(whole):
            grid.add_row(question, Text(answer))
        out.print(grid)
        if isinstance(whole, LayoutsReport) and whole.across.worst is not None:
            say_verbatim(f"The worst: {command_to_show(whole.setting, whole.across.worst)}")
        report = summary(whole)
        for repair in report.repairs[:1]:
            say(repair_heading(report, repair), "bold")
            say_verbatim(repair.yaml.rstrip())
        for line in other_repairs(report):
            say(line)
        for line in (facts(report), *report.notes):
            say(line, "dim")
        if theory:
            say()
            print_tables(theory_tables(report))
