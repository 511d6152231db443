"""What an audit finds. Its JSON has the same fields; None is for one that does not apply."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

from hierrl.theory.theorems import Finding


@dataclass(frozen=True)
class Play:
    """What a reward's optimal policy does, within the time limit."""

    value: float | None
    win_probability: float | None = None
    steps: float | None = None
    steps_to_win: float | None = None


@dataclass(frozen=True)
class Farming:
    event: str
    kind: str  # event, wrapper, native or machine
    amount: float
    farmed: bool | None
    threshold: float | None  # the least amount that is farmed, with other intermediate ones at 0
    until: float | None  # the amount at which that ends again, if it does
    repeats: float | None  # an episode, beyond the baseline's
    baseline_repeats: float | None
    repeats_sampled: bool
    loop: list[str]
    at: str


@dataclass(frozen=True)
class Breakpoint:
    ratio: float | None
    goal: float
    steps: int | None


@dataclass(frozen=True)
class Learning:
    verdict: Literal["faster", "slower", "same", "unclear"]
    learner: str
    runs: int
    target: float  # the win rate that a budget is measured to
    budget: int | None
    baseline_budget: int | None
    episodes: int  # how long each was trained
    baseline_episodes: int
    speedup: float | None = None
    speedup_low: float | None = None
    speedup_high: float | None = None
    farming_share: float = 0.0  # of the trained learner's episodes


@dataclass(frozen=True)
class Repair:
    change: str
    config: dict[str, Any]
    yaml: str
    new_amounts: dict[str, float]
    steps: float | None
    win_probability: float
    learning: Learning | None = None
    rejected: str | None = None  # why it is not recommended


@dataclass(frozen=True, kw_only=True)
class Paths:
    optimal: Play
    baseline: Play | None = None
    goal_alone: Play | None = None
    best_win_probability: float
    gamma_costs_wins: bool = False
    detour: bool | None = None
    prefers_to_lose: bool | None = None
    tie: bool = False  # finishing and looping are worth exactly the same
    breakpoints: list[Breakpoint] | None = None
    steps_below_breakpoints: int | None = None
    least_goal_for_shortest_path: float | None = None


@dataclass(frozen=True, kw_only=True)
class Theory:
    structure: str
    min_gap: int | None
    sweeps_to_success: int | None
    sweeps_to_lasting_success: int | None
    sweeps_with_goal_alone: int | None
    sweeps_bound: int | None
    bound_guaranteed: bool
    statements: dict[str, Finding]


@dataclass(frozen=True, kw_only=True)
class Report:
    states: int
    dead_ends: int | None
    shortest_path: float | None
    deterministic: bool
    slip: float
    gamma: float
    max_steps: int
    goal_reward: float
    ratio: float | None
    baseline_reward: dict[str, Any]
    has_win: bool
    win_rule: str | None
    layout: int | None  # its seed, if the world has many
    resolved: bool
    paths: Paths
    farming: list[Farming]
    harmless_loops: list[str]  # events that pay on a cycle, but that no amount makes worth farming
    left_out: list[str]  # what the world's code pays, and the reward block does not
    learning: Learning | None
    repairs: list[Repair]
    rejected_repairs: list[Repair]
    theory: Theory
    warnings: list[str]  # what a verdict must not be read without
    notes: list[str]

    @property
    def farmed(self) -> bool:
        return any(entry.farmed for entry in self.farming)

    def fails(self, fault: str) -> bool:
        """A question that cannot be settled fails the check too."""
        if fault == "detour":
            return self.paths.detour is not False
        return any(entry.farmed is not False for entry in self.farming)

    def as_data(self) -> dict[str, Any]:
        data = asdict(self)
        data |= data.pop("paths") | data.pop("theory")
        data["notes"] = data.pop("warnings") + data["notes"]
        data["statements"] = {k: found._asdict() for k, found in self.theory.statements.items()}
        return data


@dataclass(frozen=True, kw_only=True)
class Across:
    """Each list holds seeds."""

    count: int
    farmed: list[int]
    detour: list[int]
    prefers_to_lose: list[int]
    unsettled: list[int]  # a float cannot tell
    worst: int | None
    learning: Learning | None
    raced_layouts: int  # how many of them the learner was trained on
    repairs: list[Repair]
    rejected_repairs: list[Repair]


@dataclass(frozen=True)
class LayoutsReport:
    setting: str
    layouts: dict[int, Report]
    across: Across

    def fails(self, fault: str) -> bool:
        return any(report.fails(fault) for report in self.layouts.values())


Reports = dict[str, Report | LayoutsReport]


def finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None
