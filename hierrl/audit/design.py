"""The search for subgoal rewards with which the learner finds the best path soonest.

First guesses pay for what lies on the best path. The best is then changed one amount at a time. A
lucky design can look fast on the runs that chose it, so the finalists are chosen again on other
seeds, and what is reported comes from a third set, on layouts that were not searched.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from hierrl.audit.judge import Judge
from hierrl.audit.layouts import sound_on_all
from hierrl.audit.repairs import changes_to, sound_play
from hierrl.audit.report import Learning
from hierrl.audit.settings import layout_pool
from hierrl.audit.speed import Course, Race, Trainer, kept_layouts, trainer
from hierrl.audit.subgoals import (
    MOST_SUBGOALS,
    bottlenecks,
    evenly,
    events_astray,
    events_on_the_way,
    may_repeat,
)
from hierrl.config.yaml_writer import dump_yaml
from hierrl.errors import InputError
from hierrl.experiments.executors import Pool
from hierrl.experiments.pipeline import RunOptions
from hierrl.experiments.settings import Setting
from hierrl.progress import tracked
from hierrl.rewards.block import Payment, event_of
from hierrl.rewards.events import EventBlock
from hierrl.rewards.potentials import Shaping

MOST_TRIES, FINALISTS, SHOWN = 80, 5, 3
_SEARCH_RUNS, _FINAL_RUNS = 60, 200
_PATIENCE = (1024, 4096, 16_384)  # episodes: each in turn, until some design has set a pace
_USUAL_PACE = 200  # episodes; where designs need more, measuring them may take more work
_LEAST_SHARE = 1e-6  # of a win; a smaller amount would be lost in single precision
_NEARLY = 1.1  # budgets within this factor are equal

Amounts = tuple[tuple[str, float], ...]  # added to the baseline
Scores = dict[Amounts, float]  # about the episodes that each needs


@dataclass(frozen=True)
class Design:
    setting: Setting
    config: dict[str, Any]  # to lay over the setting
    learning: Learning


@dataclass(frozen=True)
class Designs:
    designs: list[Design]  # the best first. Each is faster than the baseline
    yours: Learning
    distance: Learning  # a yardstick
    tried: int
    has_subgoals: bool  # whether the best path has anything to pay for
    in_reach: bool  # whether any design got to the target in the search
    tested_layouts: list[int]
    layout: int | None  # its seed, if the world has many and this is for one


def _rounded(amount: float) -> float:
    return float(f"{amount:.2g}")


class _Search:
    def __init__(
        self, setting: Setting, course: Course, scores: Scores, advance: Callable[[int], Any]
    ) -> None:
        self._baseline, self._advance = setting.baseline, advance
        self._layouts = self._baseline.parts(course.layouts)
        self._judges = [Judge(layout) for layout in self._layouts]
        self._race, self._course = Race(course, setting), course
        self._cells = {} if setting.layouts else bottlenecks(self._baseline)
        self._events, self._astray = events_on_the_way(self._layouts), events_astray(self._layouts)
        labels = self._baseline.world.mdp.labels
        self._step = "step" if "step" in labels.events else "survive"
        self.win = float(np.abs(self._baseline.task().label_reward[labels.wins]).max()) or 1.0
        self.scores, self._patience, self._has_a_pace = scores, _PATIENCE[0], False

    @property
    def has_subgoals(self) -> bool:
        return bool(self._events or self._cells)

    def setting(self, amounts: Amounts) -> Setting:
        """A subgoal that could repeat is paid once."""
        baseline = self._baseline
        reward, events = dict(baseline.reward), dict(baseline.events)
        for key, amount in amounts:
            own = reward[key].amount if key in reward else 0.0
            once = amount > 0 and may_repeat(baseline.world.mdp, event_of(key))
            reward[key] = Payment(amount=own + amount, once=once)
            if key in self._cells:
                events[key] = EventBlock(cells=(self._cells[key],))
        return baseline.with_reward(reward, events=events)

    def _plainest(self, amounts: dict[str, float]) -> Amounts:
        """Where all of an event's objects get one amount, name the event."""
        pairs = self._baseline.world.mdp.labels.pairs
        for event in dict.fromkeys(event_of(key) for key in amounts if "/" in key):
            keys = {f"{event}/{thing}" for name, thing in pairs if name == event}
            if len({amounts.get(key) for key in keys}) == 1:
                amounts = {event if key in keys else key: amount for key, amount in amounts.items()}
        return tuple((key, _rounded(amount)) for key, amount in amounts.items() if amount)

    def first_guesses(self) -> Iterator[Amounts]:
        """Pay for the whole way, or only for its end, evenly or more and more."""
        events, cells = self._events, list(self._cells)
        with_cells = [[*events, *evenly(cells, most)] for most in (4, MOST_SUBGOALS)]
        for keys in (events, events[-2:], events[-1:], *(with_cells * (len(events) <= 2)), []):
            for first, last in ((0.01, 0.1), (0.1, 0.1), (0.01, 0.01)):
                shares = np.geomspace(last, first, len(keys))[::-1]
                amounts = dict(zip(keys, self.win * shares, strict=True))
                for penalty in (1e-4, 0):
                    yield self._plainest(amounts | {self._step: -penalty * self.win})

    def neighbours(self, amounts: Amounts) -> Iterator[Amounts]:
        """Yield each design that drops one payment, adds one, or scales one."""
        present = dict(amounts)
        for key in present:
            yield self._plainest(present | {key: 0})
        shares = {self._step: -1e-4} | dict.fromkeys(self._astray, -0.01)
        for key, share in (shares | dict.fromkeys(self._events, 0.01)).items():
            if key not in present and event_of(key) not in present:
                yield self._plainest(present | {key: share * self.win})
        for factor in (10, 0.1):
            for key, amount in present.items():
                if _LEAST_SHARE <= _rounded(abs(amount * factor) / self.win) < 1:
                    yield self._plainest(present | {key: amount * factor})

    def score(self, amounts: Amounts, race: Race, runs: int, patience: float) -> float:
        """A design whose last few runs lag would be slow on other seeds, so that counts too."""
        curve = race.curve(self.setting(amounts), runs)
        curve.extend(patience, past_budget=1.5)
        self._has_a_pace |= curve.budget < math.inf
        rates = self._course.target, (1 + self._course.target) / 2
        beyond = 4 * curve.episodes or math.inf  # a guess at what was not reached
        return math.prod(min(curve.episodes_until(rate), beyond) for rate in rates) ** 0.5

    @property
    def ranked(self) -> list[Amounts]:
        finite = [amounts for amounts, score in self.scores.items() if score < math.inf]
        return sorted(finite, key=lambda amounts: self.scores[amounts] * 1.02 ** len(amounts))

    @property
    def finalists(self) -> list[Amounts]:
        """The best, and the simplest of those that are not far behind."""
        ranked = self.ranked
        close = [one for one in ranked if self.scores[one] <= 1.5 * self.scores[ranked[0]]]
        return list(dict.fromkeys([*ranked[: FINALISTS - 1], *sorted(close, key=len)[:1]]))

    def consider(self, amounts: Amounts) -> None:
        is_known = set(amounts) in map(set, self.scores)  # in any order
        if not amounts or is_known or len(self.scores) >= MOST_TRIES:
            return
        parts = self.setting(amounts).parts(self._course.layouts)
        sound = all(
            sound_play(judge, part) for judge, part in zip(self._judges, parts, strict=True)
        )
        patience = min([self._patience, *(1.2 * score for score in self.scores.values())])
        self.scores[amounts] = (
            self.score(amounts, self._race, _SEARCH_RUNS, patience) if sound else math.inf
        )
        self._advance(1)

    def _guess(self) -> None:
        for patience in _PATIENCE:
            self._advance(-len(self.scores))
            self.scores.clear()
            self._patience = patience
            for amounts in self.first_guesses():
                self.consider(amounts)
            if self._has_a_pace:
                return
        self.scores.update(dict.fromkeys(self.scores, math.inf))  # all too slow to compare

    def run(self) -> None:
        self._guess()
        exhausted = set[Amounts]()

        def most_promising() -> Amounts | None:
            return next((one for one in self.ranked if one not in exhausted), None)

        while len(self.scores) < MOST_TRIES and (best := most_promising()):
            for amounts in self.neighbours(best):
                self.consider(amounts)
                if most_promising() != best:
                    break
            else:
                exhausted.add(best)
        self._advance(MOST_TRIES - len(self.scores))


def _over_the_setting(setting: Setting, design: Setting) -> dict[str, Any]:
    """What the setting pays and the design does not must be switched off by name."""
    config = changes_to(setting, design)
    for key, payment in setting.reward.items():
        own = design.reward.get(key, Payment(amount=0))
        if payment.once and not own.once:
            config["reward"][key] = {"amount": own.amount, "once": False}
        config["reward"].setdefault(key, 0.0)
    return config | ({"shaping": None} if setting.shaping else {})


def _design(
    setting: Setting, pool: Pool, learner: Trainer, scores: Scores, advance: Callable[[int], Any]
) -> Designs:
    if not setting.world.mdp.labels.wins.any():
        raise InputError("environment: no ending is a win, so there is no best path. Set `won`.")
    seeds, half = setting.layouts, (len(setting.layouts) + 1) // 2
    course = Course(
        learner, setting.target_win_rate, "best_path", kept_layouts(setting, seeds[:half][:10])
    )
    held_out = replace(course, layouts=kept_layouts(setting, seeds[half:] or seeds))
    search = _Search(setting, replace(course, effort=4), scores, advance)
    if not scores:
        search.run()

    second, third = (replace(setting, seed=(setting.seed + n) % 2**63) for n in (1, 2))
    finalists = search.finalists
    compiled = {**course.layouts, **held_out.layouts}
    proved = sound_on_all(pool, setting.baseline, list(map(search.setting, finalists)), compiled)
    effort = max([1, *(scores[amounts] / _USUAL_PACE for amounts in finalists[:1])])
    again = Race(replace(course, effort=effort), second)
    last = Race(replace(held_out, effort=effort), third)
    rescored = {
        amounts: search.score(amounts, again, _FINAL_RUNS, 4 * search.scores[amounts])
        for amounts, played in zip(finalists, proved, strict=True)
        if played
    }

    def measured(one: Setting) -> Learning:
        return last.run(one, looks=[_FINAL_RUNS])

    best = sorted(rescored, key=rescored.__getitem__)
    chosen = map(search.setting, [*best[: SHOWN - 1], *sorted(best[SHOWN - 1 :], key=len)[:1]])
    found = [Design(one, _over_the_setting(setting, one), measured(one)) for one in chosen]
    found = [design for design in found if design.learning.verdict == "faster"]
    fastest = min((design.learning.budget or 0 for design in found), default=0)

    def rank(design: Design) -> tuple[float, int, float]:
        budget = design.learning.budget or math.inf
        return max(budget, _NEARLY * fastest), len(design.setting.reward), budget

    shaped = replace(setting.baseline, shaping=Shaping(potential="distance", scale=search.win))
    return Designs(
        sorted(found, key=rank),
        measured(setting),
        measured(shaped),
        len(search.scores),
        search.has_subgoals,
        bool(finalists),
        list(held_out.layouts),
        None if seeds else setting.layout,
    )


def design_settings(settings: Sequence[Setting]) -> dict[str, Designs]:
    """Settings that share a baseline and a learner share one search."""
    found, settings = {}, [setting.compiled() for setting in settings]
    keys = [(one.baseline.key, one.target_win_rate, one.layouts) for one in settings]
    searches: dict[Any, Scores] = {key: {} for key in keys}
    with (
        layout_pool(settings, RunOptions()) as pool,
        trainer() as learner,
        tracked("Trying rewards", MOST_TRIES * len(searches)) as advance,
    ):
        for setting, key in zip(settings, keys, strict=True):
            with setting.blamed():
                found[setting.name] = _design(setting, pool, learner, searches[key], advance)
    return found


def as_json(found: dict[str, Designs]) -> dict[str, Any]:
    def of(one: Designs) -> dict[str, Any]:
        designs = [
            {"config": d.config, "yaml": dump_yaml(d.config), **asdict(d.learning)}
            for d in one.designs
        ]
        others = {"yours": asdict(one.yours), "distance": asdict(one.distance)}
        return {
            "designs": designs,
            **others,
            "tried": one.tried,
            "tested_layouts": one.tested_layouts,
            "layout": one.layout,
        }

    return {"settings": {name: of(one) for name, one in found.items()}}
