"""Judging rewards in one world against one baseline: is there farming, and is there a detour?"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from hierrl.evaluation.detour import Record, is_detour, margin_of, record_of, standard_of
from hierrl.evaluation.optimum import Optimum
from hierrl.evaluation.repeats import Repeats
from hierrl.experiments.settings import Setting
from hierrl.mdp.graph import on_cycle
from hierrl.rewards.task import Task
from hierrl.solvers.breakpoints import levelled
from hierrl.solvers.solution import discount, solve_rewards

FARMED_REPEATS = 0.5  # an episode, beyond the baseline's


class Judge:
    """Each solution starts from the one before."""

    def __init__(self, setting: Setting) -> None:
        self.baseline, self.limit = setting.baseline, setting.limit
        self._last: Optimum | None = None
        self._last_name: object = None
        self._alone: dict[tuple[object, ...], tuple[bool, float]] = {}

    def optimum(self, task: Task, level: bool = False) -> Optimum:
        """With `level`, the policy is right further from the goal, but the values are shifted."""
        mdp, reward = task.mdp, task.label_reward
        reward = levelled(mdp, reward, task.gamma) if level else reward
        name = mdp, task.gamma, reward.tobytes()
        if self._last is None or name != self._last_name:
            near = self._last.solution if self._last else None
            solution = solve_rewards(mdp, reward[mdp.tables.label], task.gamma, near)
            self._last = Optimum(task, self.limit, solution)
        self._last, self._last_name = self._last.for_task(task), name
        return self._last

    @cached_property
    def baseline_optimum(self) -> Optimum:
        return self.optimum(self.baseline.task())

    @cached_property
    def standard(self) -> Record | None:
        return standard_of(self.baseline.task(), self.limit, self.baseline_optimum)

    def by_itself(self, task: Task, key: str) -> tuple[bool, float]:
        """Return whether the event alone prefers no action to another, and its V*(start) at 1.

        The first is the mark of potential-based shaping, which no amount can make worth farming.
        """
        sign = float(np.sign(task.amounts[key]))
        if (name := (task.mdp, task.gamma, key, sign)) not in self._alone:
            alone = task.paying(dict.fromkeys(task.amounts, 0.0) | {key: sign})
            mdp, found = task.mdp, self.optimum(alone).solution
            regret = (found.v[:-2, None] - found.q)[mdp.legal].max()
            self._alone[name] = regret <= 1e-6 * alone.largest_reward, found.mean_at_start
        return self._alone[name]

    def baseline_repeats(self, task: Task, key: str) -> Repeats:
        return self.baseline_optimum.repeats(
            replace(task, mdp=self.baseline.world.mdp).paid_edges(key)
        )

    def farms(self, optimum: Optimum, key: str, as_in: tuple[Task, str] | None = None) -> bool:
        """`as_in` gives the event's name in the baseline's world, if it has another there."""
        task, paid = optimum.task, optimum.task.paid_edges(key)
        if optimum.endless_links(paid).size:
            return not self.by_itself(task, key)[0]
        if (ours := optimum.repeats(paid)).most < FARMED_REPEATS:
            return False
        allowed = self.baseline_repeats(*as_in or (task, key)).expected + FARMED_REPEATS
        repeats = ours.least >= allowed or (ours.most >= allowed and ours.expected >= allowed)
        return repeats and not self.by_itself(task, key)[0]

    def detour(self, optimum: Optimum) -> bool | None:
        if self.standard is None:
            return None
        return bool(is_detour(record_of(optimum), self.standard, margin_of(optimum.task.mdp)))

    def can_tell(self, optimum: Optimum) -> bool:
        return optimum.resolved and _shaping_changes_nothing(optimum)

    def is_sound(self, optimum: Optimum) -> bool:
        if not self.can_tell(optimum) or self.detour(optimum):
            return False
        return not any(self.farms(optimum, key) for key in repeatable_events(optimum.task))


def repeatable_events(task: Task) -> list[str]:
    return [
        key for key in task.intermediate_events if (task.paid_edges(key) & on_cycle(task.mdp)).any()
    ]


def _shaping_changes_nothing(optimum: Optimum) -> bool:
    """Solve for the rewards that a learner is really paid. Their Q must be Q* - Phi."""
    task, plain = replace(optimum.task, gamma=discount(optimum.task.gamma)), optimum.solution
    if task.potential is None:
        return True
    shaped = (
        solve_rewards(task.mdp, task.edge_reward, task.gamma, plain).q + task.potential[:-2, None]
    )
    size = np.abs(task.potential).max() + np.abs(plain.v).max()
    return np.allclose(shaped, plain.q, 0, max(1e-9, 1e-13 / (1 - task.gamma)) * size)
