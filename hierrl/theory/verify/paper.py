"""The paper's statements. Each check draws one case, and says whether the statement held in it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hierrl.algorithms.value_iteration import planner_for
from hierrl.evaluation.optimum import Optimum
from hierrl.mdp.enumeration import Outcome
from hierrl.mdp.graph import UNREACHABLE, steps_until
from hierrl.rewards.task import Task
from hierrl.theory.first_success import SuccessBySweep, success_by_sweep
from hierrl.theory.structure import Structure
from hierrl.theory.theorems import FAILS, HOLDS, NOT_APPLICABLE, Finding, Theorems
from hierrl.theory.verify.generators import WIN, graph_task, paid, rooms

Generator = np.random.Generator


def _sweeps(task: Task) -> SuccessBySweep:
    return success_by_sweep(task, Optimum(task, task.mdp.max_steps))


def _theorems(task: Task) -> Theorems:
    return Theorems(task, Structure(task), _sweeps(task), every_sweep=True)


def _case(
    rng: Generator, n_rooms: int, branching: bool, gammas: tuple[float, float] = (0.6, 0.97)
) -> Theorems:
    return _theorems(
        rooms(rng, n_rooms, branching, rng.uniform(*gammas), 10 ** rng.uniform(-1, 2.5))
    )


def _sparse(rng: Generator) -> Theorems:
    return _theorems(
        rooms(rng, int(rng.integers(1, 5)), True, rng.uniform(0.6, 0.97), 5).goal_alone()
    )


def _single_path(rng: Generator) -> Theorems:
    return _case(rng, int(rng.integers(2, 6)), False)


def _multi_path(rng: Generator) -> Theorems:
    return _case(rng, int(rng.integers(3, 7)), True, (0.5, 0.9))


def _worth(task: Task, k: int, steps: np.ndarray) -> np.ndarray:
    """v(k, d) of Eq. (B.8)."""
    steps = steps[: task.mdp.n_states]
    return np.where(steps <= k, task.gamma ** (np.minimum(steps, k) - 1.0), 0.0)


def _values_are(task: Task, formula: Callable[[int], np.ndarray], last_sweep: int) -> Finding:
    """Compare V_k with a formula, which is NaN in the states where it claims nothing."""
    planner, claims = planner_for(task), 0
    for k in range(1, last_sweep + 1):
        claimed, found = formula(k), planner.advance(k).v[: task.mdp.n_states]
        claims += int((~np.isnan(claimed)).sum())
        if (wrong := np.abs(found - claimed) > 1e-10 * claimed).any():
            s = wrong.argmax()
            return Finding(FAILS, f"V_{k}({s}) is {found[s]:.6g}, not {claimed[s]:.6g}")
    return Finding(HOLDS if claims else NOT_APPLICABLE, "")


def lemma_b1(rng: Generator) -> Finding:
    case = _sparse(rng)
    task, to_goal = case.task, case.structure.to_goal
    return case.outside_the_model() or _values_are(
        task, lambda k: task.goal_reward * _worth(task, k, to_goal), task.mdp.n_states + 1
    )


def lemma_b2(rng: Generator) -> Finding:
    case = _single_path(rng)
    task, s = case.task, case.structure
    if s.kind != "OWSP":
        return Finding(NOT_APPLICABLE, "Assumption 3.3 (a) fails")
    to_each = [steps_until(s.mdp, s.paid & (s.mdp.tables.successor == i)) for i in s.arrivals]

    def formula(k: int) -> np.ndarray:
        subgoals = sum(_worth(task, k, steps) for steps in to_each)
        return task.largest_intermediate * subgoals + task.goal_reward * _worth(task, k, s.to_goal)

    return case.outside_the_model() or _values_are(task, formula, task.mdp.n_states + 1)


def _lemma_b3(case: Theorems, as_printed: bool) -> Finding:
    task, s = case.task, case.structure

    def formula(k: int) -> np.ndarray:
        covered = (s.straight_to_goal < UNREACHABLE) & (
            k < s.to_subgoal + (s.min_gap or 0) + as_printed
        )
        subgoal = task.largest_intermediate * _worth(task, k, s.to_subgoal)
        value = np.maximum(subgoal, task.goal_reward * _worth(task, k, s.to_goal))
        return np.where(covered[: task.mdp.n_states], value, np.nan)

    return case.not_multi_path() or _values_are(task, formula, task.mdp.n_states + 1)


def _loop(goal: float, bonus: float, gamma: float, distance: int) -> Task:
    """From the start, one step leads to a reward that repeats, and `distance` to the goal."""
    onward = [[Outcome(s + 1), Outcome(0)] for s in range(2, distance)] + [[WIN, Outcome(0)]]
    return graph_task([[paid(1), Outcome(2)], [paid(1), Outcome(0)], *onward], goal, bonus, gamma)


def example_4_5(rng: Generator) -> Finding:
    """With B_I well above B, no sweep's policy is successful."""
    goal = rng.uniform(1, 20)
    task = _loop(goal, goal * rng.uniform(2, 20), rng.uniform(0.5, 0.95), int(rng.integers(2, 8)))
    if Structure(task).kind != "NOW":
        return Finding(NOT_APPLICABLE, "the reward does not repeat")
    first = _sweeps(task).first
    return Finding(HOLDS, "") if first is None else Finding(FAILS, f"sweep {first} is successful")


CHECKS: dict[str, Callable[[Generator], Finding]] = {
    "Proposition 4.1": lambda rng: _sparse(rng).proposition_4_1(),
    "Proposition 4.2": lambda rng: _single_path(rng).proposition_4_2(),
    "Theorem 4.3 (corrected)": lambda rng: _multi_path(rng).theorem_4_3(),
    "Theorem 4.4": lambda rng: _multi_path(rng).theorem_4_4(),
    "Example 4.5": example_4_5,
    "Lemma B.1": lemma_b1,
    "Lemma B.2": lemma_b2,
    "Lemma B.3 (corrected)": lambda rng: _lemma_b3(_multi_path(rng), as_printed=False),
}


class PaperError(NamedTuple):
    where: str
    story: str
    shown: bool


def _empty_interval() -> PaperError:
    gamma, h = np.meshgrid(np.arange(0.005, 1, 0.005), np.arange(1, 61))
    stated_for = gamma + gamma**h > 1 + 1e-9
    low, high = 1 / (1 - gamma**h), (1 - gamma) / gamma ** (1 + h)
    empty = np.count_nonzero((low >= high) & stated_for)
    story = (
        f"Its interval for gamma + gamma^h > 1 is empty at {empty:,} of the {stated_for.sum():,} "
        f"(gamma, h) tried. At gamma 0.9 and h = 2 it runs from {1 / (1 - 0.9**2):.2f} down to "
        f"{0.1 / 0.9**3:.2f}."
    )
    return PaperError("Theorem 4.3", story, bool(empty == stated_for.sum()))


def _one_sweep_too_many() -> PaperError:
    # From state 2 the goal is four steps away, or three by way of a second subgoal.
    moves = [[paid(1)], [Outcome(2)], [paid(3), Outcome(5)], [Outcome(4)], [WIN]]
    case = _theorems(graph_task([*moves, [Outcome(6)], [Outcome(7)], [WIN]], 10, 1, 0.9))
    printed, corrected = _lemma_b3(case, as_printed=True), _lemma_b3(case, as_printed=False)
    story = (
        f"At k = d_I + h a second reward comes into sight. With d_I = 1, h = 2: {printed.detail}."
    )
    return PaperError("Lemma B.3", story, (printed.status, corrected.status) == (FAILS, HOLDS))


def _no_convergence() -> PaperError:
    planner = planner_for(_loop(10, 100, 0.9, 2))
    second, third = (float(planner.advance(k).v[1]) for k in (2, 3))
    limit = float(planner.converge().v[1])
    story = (
        f"The values do not converge at k = 2. The looping state has V_2 = {second:g} and "
        f"V_3 = {third:g}, and tends to {limit:.6g} = B_I / (1 - gamma)."
    )
    return PaperError("Example 4.5", story, third > second and abs(limit - 1000) < 1e-6)


def errors_of_the_paper() -> list[PaperError]:
    return [_empty_interval(), _one_sweep_too_many(), _no_convergence()]
