"""Faster? A learner is trained on the reward and on the baseline, until the answer is clear.

Training goes on in stages, each four times as long, while there is work left to spend. If the
interval of the speed-up then settles nothing, it starts again with four times the runs.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from hierrl.algorithms.base import Algorithm
from hierrl.algorithms.q_learning import QLearning
from hierrl.audit.judge import Judge, repeatable_events
from hierrl.audit.report import Learning, finite
from hierrl.errors import InputError, JobsFailedError
from hierrl.evaluation.policy import greedy
from hierrl.evaluation.rollouts import play
from hierrl.experiments.executors import Pool, default_workers, threads
from hierrl.experiments.runner import missing_work, run_work
from hierrl.experiments.settings import Evaluation, Setting
from hierrl.experiments.speedups import Speedup, budgets, speedup
from hierrl.experiments.store import Store, open_store
from hierrl.streams import Purpose, streams

WORK = 3e8  # for each reward, in steps of Q-learning without chance
RUNS = (50, 200, 800)
SAME = 1.3  # a speed-up that is known to lie within this factor of 1 is none
_FIRST_STAGE, _GROWTH = 16, 4
_CHECKPOINTS = np.unique(np.round(2 ** (np.arange(8 * 24 + 1) / 8))).astype(int)  # 9% apart
_EPISODES_WITH_CHANCE = 10  # per run and checkpoint
_COST_OF_CHANCE = 4
_LONGEST_EPISODE = 10**6  # one this long uses up the work


class Trainer:
    """Keeps what it has trained, since settings often share a baseline."""

    def __init__(self, pool: Pool, store: Store) -> None:
        self._pool, self._store = pool, store

    def records(self, setting: Setting) -> np.ndarray:
        work = missing_work([setting], self._store)
        if failures := run_work(work, self._pool, self._store, judges_paths=False):
            raise JobsFailedError("\n".join(failures))
        return self._store.load(setting.key, setting.runs)


@contextmanager
def trainer() -> Iterator[Trainer]:
    with threads(default_workers()) as pool, open_store(None) as store:
        yield Trainer(pool, store)


def _learner(setting: Setting) -> Algorithm:
    try:
        setting.algorithm.check(setting.task(), setting.world)
    except InputError:
        return QLearning(name="q-learning")
    if not setting.algorithm.learns_quickly:
        return QLearning(name="q-learning")
    return setting.algorithm.counting("episodes")


def _first_steps(setting: Setting) -> float:
    """Guess the steps of one untrained episode and its tests, from a few of a random policy."""
    task, limit = setting.task(), min(setting.world.mdp.max_steps, _LONGEST_EPISODE)
    untrained, rngs = greedy(task.constant_q(0.0)), streams(0, range(1), Purpose.EVALUATION)
    steps = float(play(task, untrained, rngs, 4, limit)["steps"].mean())
    # Without chance, nothing ends a loop that a half-trained policy has got into.
    return steps + setting.evaluation.episodes * (
        setting.limit if task.mdp.deterministic else steps
    )


class _Curve:
    """One reward's learning curve, so far."""

    def __init__(self, trainer: Trainer, setting: Setting, runs: int, target: float) -> None:
        self._trainer, self._setting, self._target = trainer, replace(setting, runs=runs), target
        self._stages: list[np.ndarray] = []
        self.episodes, self.budget, self.work = 0, math.inf, 0.0
        mdp = setting.world.mdp
        self._step_cost = setting.algorithm.step_cost * (
            1 if mdp.deterministic else _COST_OF_CHANCE
        )
        self._table_cost = runs * mdp.n_states * mdp.n_actions
        self._next_cost = runs * _FIRST_STAGE * _first_steps(setting) * self._step_cost

    @property
    def records(self) -> np.ndarray:
        return np.hstack(self._stages)

    def extend(self, until: float, past_budget: float = 0) -> None:
        """Train for `until` episodes; or, if sooner, for `past_budget` times the budget."""
        while self.episodes < min(until, _CHECKPOINTS[-1], self.budget * max(past_budget, 1)):
            if self.work + self._next_cost + self._table_cost > WORK:
                return
            end = self.episodes * _GROWTH or _FIRST_STAGE
            checkpoints = _CHECKPOINTS[(self.episodes < _CHECKPOINTS) & (end >= _CHECKPOINTS)]
            found = self._trainer.records(
                replace(self._setting, checkpoints=tuple(checkpoints.tolist()))
            )
            self._stages.append(found)
            trained, tested = found["train_steps"][:, -1].sum(), found["episodes"]["steps"].sum()
            self.work += (trained + tested) * self._step_cost + self._table_cost
            self.episodes, self._next_cost = end, (_GROWTH * trained + tested) * self._step_cost
            reached = found["episodes"]["won"].mean(axis=(0, 2)) >= self._target - 1e-12
            self.budget = min([self.budget, *checkpoints[reached]])


def _verdict(gain: Speedup) -> Any:
    if gain.low > 1 or gain.high < 1:
        return "faster" if gain.low > 1 else "slower"
    return "same" if gain.low >= 1 / SAME and gain.high <= SAME else "unclear"


class Race:
    """Rewards against one baseline, with one learner."""

    def __init__(self, trainer: Trainer, judge: Judge, setting: Setting, best_win: float) -> None:
        self._trainer, self._judge = trainer, judge
        self._target = setting.target_win_rate * best_win
        episodes = 1 if setting.world.mdp.predictable else _EPISODES_WITH_CHANCE
        evaluation = Evaluation(episodes=episodes, max_steps=setting.evaluation.max_steps)
        self._learner, self._evaluation = _learner(setting), evaluation

    def _curve(self, setting: Setting, runs: int) -> _Curve:
        setting = replace(
            setting, algorithm=self._learner, evaluation=self._evaluation, given_baseline=None
        )
        return _Curve(self._trainer, setting, runs, self._target)

    def _farming_share(self, setting: Setting, episodes: np.ndarray) -> float:
        """Count the episodes that never win, yet are paid well beyond the baseline's path."""
        task, baseline = setting.task(), self._judge.baseline_optimum
        rngs = streams(setting.seed, range(1), Purpose.EVALUATION)
        usual = play(
            replace(task, mdp=baseline.task.mdp),
            greedy(baseline.solution.q),
            rngs,
            20,
            setting.limit,
        )
        enough = usual["intermediate"].mean() + 3 * task.largest_intermediate
        return float((~episodes["won"] & (episodes["intermediate"] > enough)).mean())

    def _measure(self, setting: Setting, runs: int, patience: float) -> tuple[Learning, float]:
        """Return the work that it took, too."""
        ours, theirs = self._curve(setting, runs), self._curve(self._judge.baseline, runs)
        can_farm = bool(repeatable_events(setting.task()))
        theirs.extend(math.inf, past_budget=SAME)
        # A learner may win for a while before it finds a loop, so one that could is watched longer.
        ours.extend(max(patience * theirs.budget, 256), past_budget=4 if can_farm else SAME)
        found = Learning(
            "unclear",
            self._learner.name,
            runs,
            self._target,
            int(ours.budget) if ours.budget < math.inf else None,
            int(theirs.budget) if theirs.budget < math.inf else None,
            ours.episodes,
            theirs.episodes,
        )
        if _is_the_baseline(setting, self._judge.baseline):
            return replace(found, verdict="same", speedup=1.0, speedup_low=1.0, speedup_high=1.0), 0
        if not (ours.episodes and theirs.episodes):
            return found, WORK
        gain = speedup(*budgets([theirs.records, ours.records], [self._target] * 2))
        last = ours.records["episodes"][:, -1]
        return replace(
            found,
            verdict=_verdict(gain),
            speedup=finite(gain.value),
            speedup_low=finite(gain.low),
            speedup_high=finite(gain.high),
            farming_share=self._farming_share(setting, last) if can_farm else 0.0,
        ), max(ours.work, theirs.work)

    def run(self, setting: Setting, patience: float = 16) -> Learning:
        """Give up on a reward that needs over `patience` times the baseline's budget."""
        for runs in RUNS:
            found, work = self._measure(setting, runs, patience)
            if found.verdict != "unclear" or _GROWTH * work > WORK:
                break
        return found


def _is_the_baseline(setting: Setting, baseline: Setting) -> bool:
    ours, theirs = setting.task(), baseline.task()
    same_pay = ours.mdp is theirs.mdp and np.array_equal(ours.label_reward, theirs.label_reward)
    return same_pay and ours.phi is None
