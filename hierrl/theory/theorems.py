"""The paper's assumptions and results, put to the test on one task.

Each result either does not apply, because a premise fails, or has its conclusion checked against
the solver under every tie-break.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from hierrl.algorithms.value_iteration import planner_for
from hierrl.evaluation.policy import greedy_masks
from hierrl.mdp.graph import UNREACHABLE, action_names, loop_through, shortest_path, spell
from hierrl.mdp.model import MDP, Tables
from hierrl.rewards.task import Task
from hierrl.solvers.bellman import MAX_SWEEPS
from hierrl.theory.first_success import SuccessBySweep
from hierrl.theory.structure import Structure

HOLDS, FAILS, NOT_APPLICABLE = "holds", "fails", "does not apply"


class Finding(NamedTuple):
    status: str
    detail: str


def _nearing(mdp: MDP, states: np.ndarray, steps: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Return each state's mask of the actions that bring it a step nearer to taking `last`."""
    masks, left = np.zeros(states.size, np.uint64), steps[states] - 1
    for a in range(mdp.n_actions):
        edge = states * mdp.n_actions + a
        nearer = np.where(left == 0, last[edge], steps[mdp.tables.successor[edge]] == left)
        masks |= nearer.astype(np.uint64) << np.uint64(a)
    return masks


class Theorems:
    def __init__(
        self,
        task: Task,
        structure: Structure,
        sweeps: SuccessBySweep,
        describe: Callable[[int], str] = "state {}".format,
        every_sweep: bool = False,
    ) -> None:
        """Theorems 4.3 and 4.4 are checked at sweeps 1, 4, 16... and the last, or at every one."""
        self.task, self.structure, self.sweeps = task, structure, sweeps
        self.mdp, self.describe, self.every_sweep = structure.mdp, describe, every_sweep

    def assumptions(self) -> dict[str, Callable[[], Finding]]:
        return {
            "Assumption 3.2": self.assumption_3_2,
            "Assumption 3.3 (a)": self.assumption_3_3a,
            "Assumption 3.3 (b)": self.assumption_3_3b,
            "Assumption 3.5": self.assumption_3_5,
        }

    def results(self) -> dict[str, Callable[[], Finding]]:
        return {
            "Proposition 4.1": self.proposition_4_1,
            "Proposition 4.2": self.proposition_4_2,
            "Theorem 4.3": self.theorem_4_3,
            "Theorem 4.4": self.theorem_4_4,
        }

    def _not_one_way(self) -> Finding | None:
        reasons = {"sparse": "there is no intermediate reward", "NOW": "Assumption 3.2 fails"}
        if self.structure.kind != "NOW" and not self.mdp.labels.wins.any():
            return Finding(NOT_APPLICABLE, "nothing wins")
        reason = reasons.get(self.structure.kind)
        return Finding(NOT_APPLICABLE, reason) if reason else None

    def outside_the_model(self) -> Finding | None:
        """Return why the task is not one of Table 3's, if it is not."""
        task, s = self.task, self.structure
        labels = task.mdp.labels
        reward, ends, wins = (
            x[labels.occurs] for x in (task.label_reward, labels.ends, labels.wins)
        )
        if not self.mdp.labels.wins.any():
            return Finding(NOT_APPLICABLE, "nothing wins")
        premises = {
            "gamma is 1": task.gamma < 1,
            "the world has chance in it": task.mdp.predictable,
            "the reward is shaped": task.phi is None,
            "the reward has penalties": (task.pay >= 0).all(),
            "winning does not pay one positive amount": np.ptp(reward[wins]) == 0 < reward[wins][0],
            "losing pays": not reward[ends & ~wins].any(),
            "the intermediate rewards differ in size": len(set(reward[~ends]) - {0}) <= 1,
            "a subgoal leads to a dead end": s.alive[s.arrivals].all(),
        }
        return next(
            (Finding(NOT_APPLICABLE, why) for why, met in premises.items() if not met), None
        )

    def assumption_3_2(self) -> Finding:
        s = self.structure
        if s.kind != "NOW":
            return self._not_one_way() or Finding(HOLDS, "no paid transition lies on a cycle")
        if not (loop := loop_through(self.mdp, s.repeatable[0])):
            return Finding(FAILS, "a paid transition can be taken again, at a later time")
        where = self.describe(self.mdp.source[loop[0]])
        return Finding(FAILS, f"at {where}, this pays again and again: {self._spell(loop)}")

    def _spell(self, path: list[int]) -> str:
        return spell(action_names(self.mdp, path))

    def assumption_3_3a(self) -> Finding:
        s, t = self.structure, self.mdp.tables
        if s.kind != "OWMP":
            return self._not_one_way() or Finding(
                HOLDS, f"every winning path takes the same {s.fewest_subgoals} subgoals in order"
            )
        alive = s.arrivals[s.alive[s.arrivals]]
        return Finding(
            FAILS,
            f"a path wins by way of {s.fewest_subgoals} of the {alive.size:,} intermediate "
            f"states; {self._avoidable(alive, t)}",
        )

    def _avoidable(self, arrivals: np.ndarray, t: Tables) -> str:
        """Name an arrival that a shortest winning path skips, or else say that another does."""
        start = int(t.start[self.structure.to_goal[t.start].argmin()])
        path = shortest_path(self.mdp, start, t.successor == self.mdp.won) or []
        taken = t.successor[path][self.structure.paid[path]]
        skipped = np.setdiff1d(arrivals, taken)
        if not skipped.size:
            return "the shortest takes them all"
        return f"the shortest skips {self.describe(skipped[0])}"

    def assumption_3_3b(self) -> Finding:
        s, t = self.structure, self.mdp.tables
        if finding := self._not_one_way():
            return finding
        if s.fewest_subgoals:
            return Finding(HOLDS, f"every winning path takes at least n = {s.fewest_subgoals}")
        start = int(t.start[s.straight_to_goal[t.start].argmin()])
        path = shortest_path(self.mdp, start, t.successor == self.mdp.won, ~s.paid) or []
        return Finding(FAILS, f"this wins with no subgoal: {self._spell(path)}")

    def assumption_3_5(self) -> Finding:
        h = self.structure.min_gap
        return self._not_one_way() or (
            Finding(HOLDS, f"h = {h}")
            if h
            else Finding(NOT_APPLICABLE, "every subgoal is a dead end")
        )

    def _shortest_from_the_bound(self) -> Finding:
        bound = self.structure.bound or 0
        shortest = self.structure.to_goal[self.mdp.tables.start[0]]
        changes = self.sweeps.changes
        for (k, steps), (until, _) in zip(changes, [*changes[1:], (math.inf, 0)], strict=True):
            if until > bound and steps != shortest:
                path = f"takes {steps} steps" if steps else "may never win"
                return Finding(FAILS, f"after {max(k, bound)} sweeps the greedy policy {path}")
        return Finding(HOLDS, f"from sweep {bound} on, the path is the shortest ({shortest} steps)")

    def proposition_4_1(self) -> Finding:
        if self.structure.kind != "sparse":
            return Finding(NOT_APPLICABLE, "there are intermediate rewards")
        return self.outside_the_model() or self._shortest_from_the_bound()

    def proposition_4_2(self) -> Finding:
        if self.structure.kind == "OWMP":
            return Finding(NOT_APPLICABLE, "Assumption 3.3 (a) fails")
        return self._not_one_way() or self.outside_the_model() or self._shortest_from_the_bound()

    def not_multi_path(self) -> Finding | None:
        """Return why the premises of Theorems 4.3 and 4.4 and Lemma B.3 fail, if they do."""
        finding = self._not_one_way() or self.outside_the_model()
        if finding is None and not self.structure.fewest_subgoals:
            return Finding(NOT_APPLICABLE, "Assumption 3.3 (b) fails")
        return finding

    @property
    def ratio(self) -> float:
        reward, ends = self.task.label_reward, self.mdp.labels.ends
        return float(reward[ends].max() / reward[~ends].max())

    def _checked_sweeps(self) -> Iterable[int]:
        last = min(self.sweeps.last, MAX_SWEEPS)
        if self.every_sweep:
            return range(1, last + 1)
        return [*(4**i for i in range(last.bit_length()) if 4**i < last), last]

    def _heads_for(
        self, states: np.ndarray, steps: np.ndarray, last: np.ndarray, what: str
    ) -> Finding:
        """Check that after k sweeps, these states head straight for `last` if within k steps."""
        states = np.flatnonzero(states)
        if not states.size:
            return Finding(NOT_APPLICABLE, "no state meets its conditions")
        # Far enough away the discount underflows, and ties say nothing about the theorem.
        states = states[steps[states] < math.log(1e-290) / math.log(self.task.gamma)]
        planner, nearing = planner_for(self.task), _nearing(self.mdp, states, steps, last)
        for k in self._checked_sweeps():
            strays = greedy_masks(planner.advance(k - 1).next_q(), states) & ~nearing
            strays[steps[states] > k] = 0
            if strays.any():
                i = np.flatnonzero(strays)[0]
                where = self.describe(states[i])
                action = self.mdp.actions[int(strays[i]).bit_length() - 1]
                return Finding(FAILS, f"after {k} sweeps, at {where}, {action} is greedy")
        return Finding(HOLDS, f"all {states.size:,} states that it covers head for {what}")

    def theorem_4_3(self) -> Finding:
        """With the condition that its proof supports, not the empty interval that it states."""
        if finding := self.not_multi_path():
            return finding
        s, gamma, h = self.structure, self.task.gamma, self.structure.min_gap or 0
        if gamma + gamma**h > 1:
            needed = math.ceil(math.log(1 - gamma) / math.log(gamma))
            return Finding(NOT_APPLICABLE, f"it needs h >= {needed} at this gamma, and h = {h}")
        if self.ratio * gamma ** (1 + h) >= 1 - gamma:
            most = (1 - gamma) / gamma ** (1 + h)
            return Finding(NOT_APPLICABLE, f"it needs B/B_I < {most:.4g}, not {self.ratio:.4g}")
        indirect = s.alive & (s.straight_to_goal[: self.mdp.n_states] == UNREACHABLE)
        return self._heads_for(indirect, s.to_subgoal, s.paid, "the nearest subgoal")

    def theorem_4_4(self) -> Finding:
        if finding := self.not_multi_path():
            return finding
        s, gamma, h = self.structure, self.task.gamma, self.structure.min_gap or 0
        ratio, n = self.ratio, self.mdp.n_states
        # Eq. (4.6): its two cases are the smaller of these, each in its own range of ratios.
        lead = min((1 - gamma**h) * ratio, ratio / (1 + gamma**h * ratio))
        slack = min(math.log(lead) / -math.log(gamma) - 1e-9, h - 1)
        near = (s.straight_to_goal[:n] < UNREACHABLE) & (s.to_goal[:n] < s.to_subgoal[:n] + slack)
        wins = self.mdp.tables.successor == self.mdp.won
        return self._heads_for(near, s.to_goal, wins, "the goal by the shortest path")
