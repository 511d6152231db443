"""The optimal values of a task, each to nearly the full precision of a float, however small."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hierrl.jit import kernel
from hierrl.mdp.graph import Groups, group_by
from hierrl.mdp.memo import per_mdp
from hierrl.mdp.model import MDP, Tables
from hierrl.progress import stop_if_asked
from hierrl.rewards.task import Task
from hierrl.solvers.bellman import look_ahead
from hierrl.solvers.ordered import raise_values
from hierrl.solvers.paths import PRECISION, Moves, best_moves, follow

NEARLY_ONE = 1 - 2.0**-30  # the optimal policy at gamma 1 is the limit of those below it
_SWEEPS_PER_ROUND = 150
_LEAST_BACKUPS = 200_000  # per round; these take less time than one linear solve
_MAX_ROUNDS = 1000


def discount(gamma: float) -> float:
    return NEARLY_ONE if gamma == 1 else gamma


@dataclass(frozen=True, eq=False)
class Solution:
    mdp: MDP
    reward: np.ndarray  # float64[E]
    gamma: float
    v: np.ndarray  # float64[S + 2], at `discount(gamma)`
    chosen: np.ndarray  # [S]: a pair for each state. Without chance, an optimal one
    sweeps: int  # the work that it took, in passes over the states

    @cached_property
    def q(self) -> np.ndarray:
        """float64[S, A], at `discount(gamma)`."""
        return look_ahead(self.mdp.tables, self.reward, discount(self.gamma), self.v)

    @property
    def error_bound(self) -> float:
        """No value is further than this from V*: the Bellman residual / (1 - gamma)."""
        return float(np.abs(self.q.max(axis=1) - self.v[:-2]).max() / (1 - discount(self.gamma)))

    @cached_property
    def _farther_from_one(self) -> "Solution":
        return solve_rewards(self.mdp, self.reward, 2 * NEARLY_ONE - 1, self)

    def values(self, of_actions: bool = False) -> np.ndarray:
        """Return V[S] or Q[S, A]. At gamma 1 they are limits, infinite where a loop pays."""
        near = self.q if of_actions else self.v[:-2]
        if self.gamma < 1:
            return near
        far = self._farther_from_one.q if of_actions else self._farther_from_one.v[:-2]
        size = np.abs(self.reward[np.isfinite(self.reward)]).max()
        with np.errstate(invalid="ignore"):
            # A finite value is linear in 1 - gamma here, and an infinite one is inverse to it.
            finite = np.abs(near - far) <= np.maximum(0.1 * np.abs(near), 0.1 * size)
            return np.where(finite, 2 * near - far, np.copysign(np.inf, near))

    @property
    def mean_at_start(self) -> float:
        """Of `v`. Unlike `start_value`, it is finite at gamma 1."""
        return float(self.v[self.mdp.tables.start] @ self.mdp.start_probability)

    @property
    def start_value(self) -> float:
        value = float(self.values()[self.mdp.tables.start] @ self.mdp.start_probability)
        return value if self.gamma < 1 else float(f"{value:.12g}")


@kernel
def _likeliest_successors(t: Tables) -> np.ndarray:
    """Return where each pair most often leads, when it leaves its state at all."""
    successor = np.empty(t.first.size - 1, np.uint32)
    for pair in range(successor.size):
        s, most = pair // t.n_actions, 0.0
        successor[pair] = s
        for edge in range(t.first[pair], t.first[pair + 1]):
            if t.probability[edge] > most and t.successor[edge] != s:
                successor[pair], most = t.successor[edge], t.probability[edge]
    return successor


@per_mdp
def _likeliest(mdp: MDP) -> tuple[np.ndarray, Groups]:
    """Return one successor for each pair, and the states that so lead to each state."""
    t = mdp.tables
    successor = _likeliest_successors(t) if t.first.size else t.successor
    first, pairs = group_by(successor, t.n_states + 2)
    return successor, Groups(first, pairs // np.uint32(t.n_actions))


@kernel
def _best_pairs(scores: np.ndarray) -> np.ndarray:
    chosen = np.empty(len(scores), np.uint32)
    for s in range(len(scores)):
        best = 0
        for a in range(1, scores.shape[1]):
            best = a if scores[s, a] > scores[s, best] else best
        chosen[s] = s * scores.shape[1] + best
    return chosen


def _lowered(v: np.ndarray, q: np.ndarray, gamma: float) -> np.ndarray:
    """V* is nowhere below V by more than its most negative residual / (1 - gamma)."""
    rounding = PRECISION * np.abs(v).max()
    shortfall = (max((v - q.ravel()[_best_pairs(q)]).max(), 0.0) + rounding) / (1 - gamma)
    return np.append(v - shortfall, [0.0, 0.0])


def _policy_values(mdp: MDP, expected: np.ndarray, gamma: float, chosen: np.ndarray) -> np.ndarray:
    """Solve (I - gamma P) V = R. Without pivoting, tiny values keep their precision."""
    from scipy.sparse import identity
    from scipy.sparse.linalg import splu

    system = identity(mdp.n_states) - gamma * mdp.transition_matrix(chosen.astype(int))
    factors = splu(system.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
    return factors.solve(expected.ravel()[chosen])


def solve_rewards(
    mdp: MDP, reward: np.ndarray, gamma: float, near: Solution | None = None
) -> Solution:
    """Solve for a reward on each edge. `near` solves a similar reward, and saves work.

    With chance, the paths of the likeliest outcomes order the states for Gauss-Seidel sweeps.
    Where those are slow to settle, the greedy policy is evaluated exactly, and they go on from it.
    """
    t, n, rate = mdp.tables, mdp.n_states, discount(gamma)
    near = near if near and near.mdp is mdp else None
    successor, into = _likeliest(mdp)
    expected = None if mdp.deterministic else look_ahead(t, reward, rate, np.zeros(n + 2))
    paid = reward.reshape(n, -1) if expected is None or t.slip else expected
    moves = Moves(t.n_actions, successor, paid.ravel())
    chosen = near.chosen.copy() if near else _best_pairs(paid)
    v, sweeps = best_moves(moves, into, rate, chosen)
    if expected is None:
        return Solution(mdp, reward, gamma, v, chosen, sweeps)

    v = _lowered(np.zeros(n), expected, rate)
    if near:
        v = np.maximum(v, _lowered(near.v[:n], look_ahead(t, reward, rate, near.v), rate))
    greedy, most = chosen, max(_SWEEPS_PER_ROUND * n, _LEAST_BACKUPS)
    for round_number in range(_MAX_ROUNDS):
        stop_if_asked()
        depth = follow(moves, rate, greedy)[1]
        settled, backups = raise_values(t, reward, rate, v, depth, most)
        sweeps += -(-backups // n)
        if settled:
            return Solution(mdp, reward, gamma, v, chosen, sweeps)
        greedy = _best_pairs(look_ahead(t, reward, rate, v))
        if round_number or n * _SWEEPS_PER_ROUND < most:
            v[:n] = np.maximum(v[:n], _policy_values(mdp, expected, rate, greedy))
    raise RuntimeError("the solver did not settle")


def solve(task: Task, near: Solution | None = None) -> Solution:
    """Shaping cannot change the optimal policy, and would blur its ties, so it is left out."""
    return solve_rewards(task.mdp, task.label_reward[task.mdp.tables.label], task.gamma, near)
