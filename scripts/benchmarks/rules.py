"""Each tabular rule, beside a tight numba loop of the same rule on the same table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import njit

from benchmarks.measuring import SUBGOALS, Ratio, millions_per_second, random_map, setting, trainer
from hierrl.jit import u64
from hierrl.mdp.model import Tables, sample_edge
from hierrl.streams import below, draw

Q_LEARNING, SCHEDULED, SARSA, EXPECTED_SARSA, DOUBLE_Q, DYNA_Q = range(6)
PLANNING_STEPS = 5


@njit(inline="always")
def _greedy(q: np.ndarray, s: int, rng: int) -> tuple[int, int]:
    a, ties = 0, 1
    for b in range(1, q.shape[1]):
        if q[s, b] > q[s, a]:
            a, ties = b, 1
        elif q[s, b] == q[s, a]:
            (rng, bits), ties = draw(rng), ties + 1
            a = b if below(bits, ties) == 0 else a
    return rng, a


@njit(inline="always")
def _choose(q: np.ndarray, s: int, epsilon: float, rng: int) -> tuple[int, int]:
    rng, bits = draw(rng)
    if np.uint32(bits) >= epsilon * 2**32:
        return _greedy(q, s, rng)
    while q[s, below(bits, q.shape[1])] == -np.inf:
        rng, bits = draw(rng)
    return rng, below(bits, q.shape[1])


@njit(inline="always")
def _best(q: np.ndarray, s: int) -> float:
    best = q[s, 0]
    for b in range(1, q.shape[1]):
        best = max(best, q[s, b])
    return float(best)


def _compiled(rule: int) -> Any:
    """`rule` is a constant to the compiler, so each loop has only its own branches."""

    @njit(_nrt=False)
    def train(
        t: Tables,
        reward: np.ndarray,
        memory: Any,
        rates: Any,
        episodes: int,
        limit: int,
        rng: int,
    ) -> int:
        """The tables have two more rows, of zeros, for the endings."""
        (q, halves, tried, n_tried, visited), (alpha, epsilon, gamma) = memory, rates
        n, steps, n_visited = t.n_actions, 0, 0
        for episode in range(episodes):
            epsilon = max(0.999**episode, 0.5) if rule == SCHEDULED else epsilon
            s, a = 0, -1
            for _ in range(limit):
                if rule != SARSA or a < 0:
                    rng, a = _choose(q, s, epsilon, rng)
                rng, edge = sample_edge(t, s * n, a, rng)
                after, then = t.successor[edge], -1
                if rule == DOUBLE_Q:
                    rng, bits = draw(rng)
                    one = below(bits, 2)
                    rng, b = _greedy(halves[one], after, rng)
                    target = reward[edge] + gamma * halves[1 - one, after, b]
                    halves[one, s, a] += alpha * (target - halves[one, s, a])
                    q[s, a] = halves[0, s, a] + halves[1, s, a]
                else:
                    if rule == SARSA:
                        rng, then = _choose(q, after, epsilon, rng)
                    future = q[after, then] if rule == SARSA else _best(q, after)
                    if rule == EXPECTED_SARSA:
                        future *= 1 - epsilon
                        for b in range(n):
                            future += epsilon / n * q[after, b]
                    q[s, a] += alpha * (reward[edge] + gamma * future - q[s, a])
                if rule == DYNA_Q:
                    visited[n_visited], n_visited = s, n_visited + (n_tried[s] == 0)
                    if not tried[s, n + a]:  # a list of the actions, and then a flag for each
                        tried[s, n_tried[s]], tried[s, n + a], n_tried[s] = a, 1, n_tried[s] + 1
                    for _ in range(PLANNING_STEPS):
                        rng, bits = draw(rng)
                        old = visited[below(bits, n_visited)]
                        b = tried[old, below(bits << u64(32), n_tried[old])]
                        target = reward[old * n + b] + gamma * _best(q, t.successor[old * n + b])
                        q[old, b] += alpha * (target - q[old, b])
                s, a, steps = after, then, steps + 1
                if s >= t.n_states:
                    break
        return steps

    return train


def _ratio(name: str, rule: int, chosen: Any, episodes: int, runs: int, target: float) -> Ratio:
    task, mdp = chosen.task(), chosen.world.mdp
    blank = np.vstack([task.constant_q(0.0), np.zeros((2, mdp.n_actions))])
    rates = (
        chosen.algorithm.alpha,
        0.0 if rule == SCHEDULED else chosen.algorithm.epsilon,
        task.gamma,
    )
    loop = _compiled(rule)

    def one_run(run: int) -> int:
        rows = len(blank) * (rule == DYNA_Q)
        model = np.zeros((rows, 2 * mdp.n_actions), np.uint8), *np.zeros((2, rows), np.int32)
        memory = blank.copy(), np.zeros((2 * (rule == DOUBLE_Q), *blank.shape)), *model
        return int(
            loop(mdp.tables, task.edge_reward, memory, rates, episodes, mdp.max_steps, u64(run))
        )

    ours = millions_per_second(trainer(chosen, episodes, runs))
    tight = millions_per_second(lambda: sum(map(one_run, range(runs))))
    return Ratio(f"{name} / a tight numba loop", ours, tight, "M steps/s", target)


def measure() -> Iterator[Ratio]:
    fading = {"start": 1, "end": 0.5, "decay": 0.999}
    blocks: dict[int, dict[str, Any]] = {
        SCHEDULED: {"name": "q-learning", "epsilon": fading},
        SARSA: {"name": "sarsa"},
        EXPECTED_SARSA: {"name": "expected-sarsa"},
        DOUBLE_Q: {"name": "double-q"},
        DYNA_Q: {"name": "dyna-q", "planning_steps": PLANNING_STEPS},
    }
    for rule, block in blocks.items():
        name = block["name"] + " with a schedule" * (rule == SCHEDULED)
        chosen = setting("4door", reward=SUBGOALS, algorithm=block)
        yield _ratio(f"{name} on 4door", rule, chosen, 3150, 20, 1.5)
    pay = {"goal": 10, "lose": -10, "food": 1}
    algorithm = {"name": "q-learning", "alpha": 0.2, "epsilon": 0.05}
    pacman = setting("pacman", reward=pay, gamma=0.8, algorithm=algorithm)
    yield _ratio("Q-learning on Pacman", Q_LEARNING, pacman, 2500, 70, 2)
    for name, states, keys in (
        ("100k states with slip", 10**5, {"slip": 0.2}),
        ("a million states", 10**6, {}),
    ):
        large = setting(random_map(states, 4, max_steps=20_000, **keys), reward=SUBGOALS)
        yield _ratio(f"Q-learning on {name}", Q_LEARNING, large, 500, 2, 2)
