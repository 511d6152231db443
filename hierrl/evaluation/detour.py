"""Whether a policy wins less often than the baseline's optimal policy, or takes longer to."""

import math
from typing import Any, NamedTuple

import numpy as np

from hierrl.errors import InputError
from hierrl.evaluation.exact import expectations
from hierrl.evaluation.optimum import Optimum
from hierrl.evaluation.policy import Policy
from hierrl.evaluation.rollouts import play
from hierrl.evaluation.success import NEVER, longest_wins
from hierrl.mdp.graph import shortest_win
from hierrl.mdp.memo import remembered
from hierrl.mdp.model import MDP
from hierrl.rewards.task import Task
from hierrl.streams import Purpose, streams

# With chance, almost any reward shifts the policy somewhere. Less than this is not a detour.
CHANCE_MARGIN = 0.01
_SCREENED_STATES, _SCREENING_EPISODES, _SCREENING_ERROR = 500, (40, 400), 1e-9


class Record(NamedTuple):
    """How a policy fares. Where a list of actions fixes the episode, under its worst tie-break."""

    win_probability: Any  # a number, or an array of them
    steps_to_win: Any


def _by_longest_path(longest: Any, limit: int) -> Record:
    wins = (longest != NEVER) & (longest <= limit)
    return Record(1.0 * wins, np.where(wins, longest, np.nan))


def record_of(optimum: Optimum) -> Record:
    if optimum.task.mdp.predictable:
        return _by_longest_path(optimum.longest, optimum.limit)
    return Record(optimum.expected.win_probability, optimum.expected.steps_to_win)


def margin_of(mdp: MDP) -> float:
    return 1e-9 if mdp.deterministic else CHANCE_MARGIN


def _fewest_wins(standard: Record, margin: float) -> float:
    """Where wins are rare, a margin of one point could hide the loss of nearly all of them."""
    return max(standard.win_probability - margin, standard.win_probability / 2)


def is_detour(record: Record, standard: Record, margin: float) -> Any:
    wins_less = record.win_probability < _fewest_wins(standard, margin)
    longer = record.steps_to_win > standard.steps_to_win * (1 + margin)
    return wins_less | longer | (record.win_probability == 0)


def standard_of(baseline: Task, limit: int, solved: Optimum | None = None) -> Record | None:
    """Return the record of the baseline's optimal policy, or None if there is none to go by."""
    mdp, scale = baseline.mdp, baseline.largest_reward or 1.0
    if not mdp.labels.wins.any():
        return None
    if mdp.predictable and list(baseline.amounts) == ["goal"] and baseline.goal_reward > 0:
        return _by_longest_path(shortest_win(mdp), limit)

    def record() -> Record | None:
        optimum = solved or Optimum(baseline, limit)
        return record_of(optimum) if optimum.resolved else None

    reward = (baseline.label_reward / scale).tobytes()
    return remembered(mdp, ("standard", reward, baseline.gamma, limit), record)


def _divergence(p: np.ndarray, q: float) -> np.ndarray:
    """Kullback and Leibler's, between two coins."""
    return p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))


def _plausible_runs(task: Task, policy: Policy, standard: Record, limit: int) -> np.ndarray:
    """Leave out the runs that short episodes show to be far off, which are the slowest to follow.

    An episode that wins in T steps scores 1 - T / horizon, or 0. With no detour the mean is at
    least `least`, by Jensen's inequality; Chernoff's says how far a sample can fall short. A few
    episodes rule out the hopeless runs, and more of them the rest.
    """
    runs = np.arange(len(policy.table))
    if task.mdp.n_states < _SCREENED_STATES or not standard.win_probability:
        return runs
    horizon = math.ceil(2 * standard.steps_to_win)
    least = _fewest_wins(standard, CHANCE_MARGIN) * (1 - (1 + CHANCE_MARGIN) / 2)
    for episodes in _SCREENING_EPISODES:
        # One stream for all, so that the answer does not depend on how the runs are batched.
        rngs = streams(0, range(1), Purpose.EVALUATION).repeat(runs.size)
        tables = policy.table if runs.size == len(policy.table) else policy.table[runs]
        played = play(task, policy._replace(table=tables), rngs, episodes, min(horizon, limit))
        score = (played["won"] * (1 - played["steps"] / horizon)).mean(axis=1)
        surprise = episodes * _divergence(np.clip(score, 1e-300, least), least)
        runs = runs[surprise < -math.log(_SCREENING_ERROR)]
    if 2 * horizon > limit:
        return runs
    # Later wins can only raise the mean, and following the stragglers is most of the work.
    early = expectations(task.mdp, policy, runs, horizon).steps_to_win
    return runs[~(early > standard.steps_to_win * (1 + CHANCE_MARGIN))]


def takes_best_path(task: Task, policy: Policy, standard: Record | None, limit: int) -> Any:
    """Return 1 for each of the policy's tables that has no detour, else 0; or NaN if unknown."""
    mdp = task.mdp
    if standard is None or policy.keys.add.size:
        return np.nan
    if mdp.predictable and not policy.samples:
        return ~is_detour(_by_longest_path(longest_wins(mdp.tables, policy), limit), standard, 0)
    best = np.zeros(len(policy.table))
    try:
        runs = _plausible_runs(task, policy, standard, limit)
        found = expectations(mdp, policy, runs, limit)
    except InputError:  # too much work
        return np.nan
    margin = CHANCE_MARGIN if policy.samples else margin_of(mdp)
    best[runs] = ~is_detour(Record(found.win_probability, found.steps_to_win), standard, margin)
    return best
