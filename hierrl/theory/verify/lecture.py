"""The lecture's bounds, on random MDPs with rewards in [0, 1]. So R_max = 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hierrl.jit import kernel, u64
from hierrl.mdp.model import Tables, sample_edge
from hierrl.solvers.bellman import ValueIteration
from hierrl.theory.theorems import FAILS, HOLDS, Finding
from hierrl.theory.verify.generators import dense_mdp, random_transitions

Generator = np.random.Generator

_N_ACTIONS = 3
_REPEATS = 400  # of Lemma 4's experiment, in each case


@dataclass(frozen=True)
class Case:
    p: np.ndarray  # [S, A, S]
    r: np.ndarray  # [S, A]
    gamma: float

    @classmethod
    def draw(cls, rng: Generator) -> "Case":
        n_states = int(rng.integers(2, 8))
        r = rng.random((n_states, _N_ACTIONS))
        r = r.round() if rng.random() < 0.5 else r  # the extremes come closest to the bounds
        return cls(random_transitions(rng, n_states, _N_ACTIONS), r, rng.uniform(0.3, 0.95))

    @property
    def v_max(self) -> float:
        return 1 / (1 - self.gamma)

    def planner(self, initial: np.ndarray | None = None) -> ValueIteration:
        return ValueIteration(dense_mdp(self.p), np.append(-np.inf, self.r), self.gamma, initial)

    def optimal(self) -> np.ndarray:
        return self.planner().converge().v

    def following(self, policy: np.ndarray) -> "Case":
        states = np.arange(len(policy))
        return replace(self, p=self.p[states, policy, None], r=self.r[states, policy, None])

    def random_policy(self, rng: Generator) -> np.ndarray:
        return rng.integers(_N_ACTIONS, size=len(self.r))

    def perturbed(self, rng: Generator) -> tuple["Case", float]:
        """Return an MDP with other transitions, and its distance (Definition 2)."""
        share = 10 ** rng.uniform(-3, 0)
        p = (1 - share) * self.p + share * random_transitions(rng, *self.r.shape)
        return replace(self, p=p), float(np.abs(p - self.p).sum(axis=2).max())


def _at_most(gap: np.ndarray, bound: np.ndarray | float) -> Finding:
    excess = float(np.max(np.abs(gap) - bound))
    return Finding(HOLDS, "") if excess <= 1e-9 else Finding(FAILS, f"exceeded by {excess:.3g}")


def truncation(rng: Generator) -> Finding:
    case, horizon = Case.draw(rng), int(rng.integers(1, 30))
    gap = case.optimal() - case.planner().advance(horizon).v
    return _at_most(gap, case.gamma**horizon * case.v_max)


def lemma_1(rng: Generator) -> Finding:
    case = Case.draw(rng)
    solved = case.planner().converge()
    noise = rng.uniform(-1, 1, case.r.shape) * 10 ** rng.uniform(-3, 0)
    policy = (solved.next_q() + noise).argmax(axis=1)
    return _at_most(
        solved.v - case.following(policy).optimal(), 2 * np.abs(noise).max() * case.v_max
    )


def non_stationary_policy(rng: Generator) -> Finding:
    case, horizon = Case.draw(rng), int(rng.integers(1, 15))
    planner, v = case.planner(), case.following(case.random_policy(rng)).optimal()
    for k in range(horizon):  # sweep 1's policy acts last, and the arbitrary one after it
        policy = planner.advance(k).next_q().argmax(axis=1)
        v = case.following(policy).planner(v).advance(1).v
    return _at_most(case.optimal() - v, case.gamma**horizon * case.v_max)


@kernel
def sampled_counts(t: Tables, m: int, seed: int) -> np.ndarray:
    """Return n(s, a, s') [repeats, S] of the first pair, from the sampler that learners use."""
    counts, rng = np.zeros((_REPEATS, t.n_states)), u64(seed)
    for repeat in range(_REPEATS):
        for _ in range(m):
            rng, edge = sample_edge(t, 0, 0, rng)
            counts[repeat, t.successor[edge]] += 1
    return counts


def lemma_4(rng: Generator) -> Finding:
    p, m, delta = Case.draw(rng).p, int(rng.integers(10, 400)), rng.choice([0.05, 0.1, 0.3])
    counts = sampled_counts(dense_mdp(p).tables, m, int(rng.integers(2**63)))
    bound = math.sqrt(2 * (len(p) * math.log(2) + math.log(1 / delta)) / m)
    share = float((np.abs(counts / m - p[0, 0]).sum(axis=1) > bound).mean())
    detail = f"the error passed its bound {share:.1%} of the time, with delta {delta}"
    return Finding(HOLDS if share <= delta else FAILS, detail)


def _simulation_bound(case: Case, distance: float) -> float:
    return distance * case.v_max / (2 * (1 - case.gamma))


def lemma_5(rng: Generator) -> Finding:
    one = Case.draw(rng)
    other, distance = one.perturbed(rng)
    return _at_most(one.optimal() - other.optimal(), _simulation_bound(one, distance))


def lemma_6(rng: Generator) -> Finding:
    one = Case.draw(rng)
    (other, distance), policy = one.perturbed(rng), one.random_policy(rng)
    gap = one.following(policy).optimal() - other.following(policy).optimal()
    return _at_most(gap, _simulation_bound(one, distance))


def lemma_7(rng: Generator) -> Finding:
    one = Case.draw(rng)
    known, policy = rng.random(one.r.shape) < 0.85, one.random_policy(rng)
    p = np.where(known[..., None], one.p, random_transitions(rng, *one.r.shape))
    other = replace(one, p=p, r=np.where(known, one.r, rng.random(one.r.shape)))
    # Discounted, the chance of leaving K is smaller than the lemma's, and still bounds the gap.
    # Undiscounted it would be 1 in nearly every case, and the check could not fail.
    stays = known[np.arange(len(policy)), policy]
    inside = one.gamma * one.following(policy).p[:, 0] * stays[:, None]
    escape = np.linalg.solve(np.eye(len(policy)) - inside, 1.0 - stays)
    gap = one.following(policy).optimal() - other.following(policy).optimal()
    return _at_most(gap[: len(policy)], one.v_max * escape)


CHECKS: dict[str, Callable[[Generator], Finding]] = {
    "Lecture, bound (3)": truncation,
    "Lecture, Lemma 1": lemma_1,
    "Lecture, non-stationary policy": non_stationary_policy,
    "Lecture, Lemma 4": lemma_4,
    "Lecture, Lemma 5": lemma_5,
    "Lecture, Lemma 6": lemma_6,
    "Lecture, Lemma 7": lemma_7,
}
