"""Designs for people: each as YAML, and all beside the user's reward and the baseline."""

from collections.abc import Mapping

from hierrl.audit.design import Designs
from hierrl.audit.report import Learning
from hierrl.audit.verdicts import factor
from hierrl.config.yaml_writer import dump_yaml
from hierrl.reports.console import print_tables, say, say_verbatim
from hierrl.reports.tables import Table

_OUT_OF_REACH = (
    "got there in the training allowed. Try a smaller world, a lower `target_win_rate`, or a "
    "quicker learner such as dyna-q."
)
_NO_SUBGOALS = (
    "No event happens on the best path, so only penalties were tried. To offer subgoals, name "
    "them under `events`, each by a function of (state, action, next_state).\n"
)


def _episodes(budget: int | None, trained: int) -> str:
    return f"over {trained:,}" if budget is None else f"{budget:,}"


def _row(name: str, found: Learning) -> list[str]:
    by = factor(found) if found.verdict in ("faster", "slower") else None
    return [
        name,
        _episodes(found.budget, found.episodes),
        " ".join(filter(None, (by, found.verdict))),
    ]


def print_designs(found: Mapping[str, Designs]) -> None:
    for name, one in found.items():
        yours = one.yours
        if one.layout is not None:
            say(f"This is for layout_seed {one.layout} alone. For more, add --layouts 20.", "bold")
        rows = [
            _row(f"design {i}", design.learning) for i, design in enumerate(one.designs, start=1)
        ]
        rows += [
            _row("your reward", yours),
            ["the baseline", _episodes(yours.baseline_budget, yours.baseline_episodes), "-"],
            _row("distance shaping", one.distance),
        ]
        where = f", on {len(one.tested_layouts)} layouts" if one.tested_layouts else ""
        notes = [
            f"{yours.runs} runs of {yours.learner} that the search never saw{where}. Distance "
            "shaping is a yardstick: it needs the solved world."
        ]
        title = f"{name}: episodes until {yours.target:.0%} of runs take the best path"
        print_tables(
            [Table(title, ["reward", "episodes", "against the baseline (95% CI)"], rows, notes)]
        )
        if not one.has_subgoals:
            say(_NO_SUBGOALS, "bold")
        if not one.designs:
            failing = "is clearly faster than the baseline." if one.in_reach else _OUT_OF_REACH
            say(f"None of the {one.tried} rewards tried {failing}\n", "bold")
        for i, design in enumerate(one.designs, start=1):
            say(f"Design {i}: no farming, no detour.", "bold")
            say_verbatim(dump_yaml(design.config))
