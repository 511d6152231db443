"""Faster? A learner is trained on the reward and on the baseline, until the answer is clear.

Training goes on in stages, each four times as long, while there is work left to spend. If the
interval of the speed-up then settles nothing, it starts again with four times the runs.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hierrl.algorithms.base import Algorithm
from hierrl.algorithms.tabular.blocks import QLearning
from hierrl.audit.judge import Judge, repeatable_events
from hierrl.audit.report import Learning, finite
from hierrl.errors import InputError, JobsFailedError
from hierrl.evaluation.policy import greedy
from hierrl.evaluation.rollouts import play
from hierrl.experiments.executors import Pool, default_workers, threads
from hierrl.experiments.lazy_worlds import Worlds
from hierrl.experiments.runner import missing_work, run_work, saved_records
from hierrl.experiments.settings import Evaluation, Setting
from hierrl.experiments.speedups import Speedup, budgets, speedup, successes
from hierrl.experiments.store import Store, open_store
from hierrl.streams import Purpose, streams

WORK = 3e8  # for each reward, in steps of Q-learning without chance
_RESERVE = 8  # times that, if neither the reward nor the baseline has got there
RACED_LAYOUTS = 25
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

    def records(self, parts: list[Setting], judges_paths: bool) -> np.ndarray:
        failures = run_work(missing_work(parts, self._store), self._pool, self._store, judges_paths)
        if (records := saved_records(parts, self._store)) is None:
            raise JobsFailedError("\n".join(failures))
        return records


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
    test = setting.limit if task.mdp.deterministic else steps
    return steps + setting.evaluation.episodes * test


@dataclass(frozen=True)
class Course:
    """How every reward in a race is trained and scored."""

    trainer: Trainer
    target: float
    measure: str = "won"  # or `best_path`
    layouts: Worlds = field(default_factory=dict)
    effort: float = 1.0  # in units of WORK

    @property
    def work(self) -> float:
        return self.effort * WORK


class Curve:
    """One reward's learning curve, so far."""

    def __init__(self, course: Course, setting: Setting) -> None:
        self._course, self._setting, mdp = course, setting, setting.world.mdp
        self._stages: list[np.ndarray] = []
        self.episodes, self.work = 0, 0.0
        dearer = 1 if mdp.deterministic else _COST_OF_CHANCE
        self._step_cost = setting.algorithm.step_cost * dearer
        self._table_cost = setting.runs * mdp.n_states * mdp.n_actions
        self._next_cost = setting.runs * _FIRST_STAGE * _first_steps(setting) * self._step_cost

    @property
    def records(self) -> np.ndarray:
        return np.hstack(self._stages)

    def episodes_until(self, rate: float) -> float:
        for found in self._stages:
            reached = successes(found, self._course.measure).mean(axis=(0, 2)) >= rate - 1e-12
            if reached.any():
                return float(found["checkpoint"][0, reached.argmax()])
        return math.inf

    @property
    def budget(self) -> float:
        return self.episodes_until(self._course.target)

    def extend(self, until: float, past_budget: float) -> None:
        """Train for `until` episodes; or, if sooner, for `past_budget` times the budget."""
        course = self._course
        while self.episodes < min(until, _CHECKPOINTS[-1], self.budget * past_budget):
            if self.work + self._next_cost + self._table_cost > course.work:
                return
            end = self.episodes * _GROWTH or _FIRST_STAGE
            checkpoints = _CHECKPOINTS[(self.episodes < _CHECKPOINTS) & (end >= _CHECKPOINTS)]
            stage = replace(self._setting, checkpoints=tuple(checkpoints.tolist()))
            found = course.trainer.records(stage.parts(course.layouts), course.measure != "won")
            self._stages.append(found)
            trained, tested = found["train_steps"][:, -1].sum(), found["episodes"]["steps"].sum()
            self.work += (trained + tested) * self._step_cost + self._table_cost
            self.episodes, self._next_cost = end, (_GROWTH * trained + tested) * self._step_cost


def _verdict(gain: Speedup) -> Any:
    if gain.low > 1 or gain.high < 1:
        return "faster" if gain.low > 1 else "slower"
    return "same" if gain.low >= 1 / SAME and gain.high <= SAME else "unclear"


class Race:
    """Rewards against one baseline, with one learner."""

    def __init__(self, course: Course, setting: Setting) -> None:
        self._course, self._judge, self.baseline = course, Judge(setting), setting.baseline
        tests = (
            1 if setting.world.mdp.predictable or course.measure != "won" else _EPISODES_WITH_CHANCE
        )
        self._how: dict[str, Any] = {
            "algorithm": _learner(setting),
            "evaluation": Evaluation(episodes=tests, max_steps=setting.evaluation.max_steps),
            "given_baseline": setting.baseline.reward,
            "seed": setting.seed,
        }

    def curve(self, setting: Setting, runs: int) -> Curve:
        return Curve(self._course, replace(setting, runs=runs, **self._how))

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
        ours, theirs = self.curve(setting, runs), self.curve(self.baseline, runs)
        can_farm = bool(repeatable_events(setting.task()))
        theirs.extend(math.inf, past_budget=SAME)
        # A learner may win for a while before it finds a loop, so one that could is watched longer.
        ours.extend(max(patience * theirs.budget, 256), past_budget=4 if can_farm else SAME)
        found = Learning(
            "unclear",
            self._how["algorithm"].name,
            runs,
            self._course.target,
            int(ours.budget) if ours.budget < math.inf else None,
            int(theirs.budget) if theirs.budget < math.inf else None,
            ours.episodes,
            theirs.episodes,
        )
        if _is_the_baseline(setting, self.baseline):
            return replace(found, verdict="same", speedup=1.0, speedup_low=1.0, speedup_high=1.0), 0
        if not (ours.episodes and theirs.episodes):
            return found, math.inf
        # The answer is about the layouts that were raced, so the run is the unit even then.
        course, both = self._course, [theirs.records, ours.records]
        gain = speedup(*budgets(both, [course.target] * 2, 0, course.measure))
        last = ours.records["episodes"][:, -1]
        return replace(
            found,
            verdict=_verdict(gain),
            speedup=finite(gain.value),
            speedup_low=finite(gain.low),
            speedup_high=finite(gain.high),
            farming_share=self._farming_share(setting, last) if can_farm else 0.0,
        ), max(ours.work, theirs.work)

    def run(self, setting: Setting, patience: float = 16, looks: Sequence[int] = RUNS) -> Learning:
        """Give up on a reward that needs over `patience` times the baseline's budget."""
        for runs in looks:
            found, work = self._measure(setting, runs, patience)
            if found.verdict != "unclear" or _GROWTH * work > self._course.work:
                break
        return found

    def run_with_reserve(self, setting: Setting) -> Learning:
        """For the user's own reward, an answer is worth a longer wait."""
        found = self.run(setting)
        if found.verdict != "unclear" or found.budget or found.baseline_budget:
            return found
        ours, theirs = (self.curve(one, RUNS[0]) for one in (setting, self.baseline))
        for curve in (ours, theirs):
            curve.extend(math.inf, past_budget=1)  # the trainer still has these runs
        has_won = ours.episodes and ours.records["episodes"]["won"].any()
        has_met_a_reward = theirs.episodes and np.ptp(theirs.records["train_return"]) > 0
        if not (has_won or has_met_a_reward):
            return found
        longer = replace(self._course, effort=_RESERVE * self._course.effort)
        return Race(longer, setting).run(setting, looks=RUNS[:1])


def _is_the_baseline(setting: Setting, baseline: Setting) -> bool:
    ours, theirs = setting.task(), baseline.task()
    same_pay = ours.mdp is theirs.mdp and np.array_equal(ours.label_reward, theirs.label_reward)
    return same_pay and ours.phi is None


def kept_layouts(setting: Setting, seeds: Sequence[int]) -> Worlds:
    """Return the first few of these layouts, to stay compiled for the length of a race."""
    source: Any = setting.compile_world
    return {seed: source.on_layout(seed) for seed in seeds[:RACED_LAYOUTS]}
