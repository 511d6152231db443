"""Q-learning and Rmax."""

import random
from collections import defaultdict
from collections.abc import Iterator

import gymnasium
import minigrid  # noqa: F401
import numpy as np
from numba import njit

import hierrl
from benchmarks.measuring import (
    SUBGOALS,
    Ratio,
    millions_per_second,
    random_map,
    seconds,
    setting,
    trainer,
)
from hierrl.jit import u64
from hierrl.streams import below, draw, fraction

RATE = "M steps/s"


@njit
def tight_loop(successor: np.ndarray, reward: np.ndarray, episodes: int) -> int:
    """Textbook Q-learning: an inlined generator, and no allocation in the loop."""
    q, rng, steps = np.zeros(reward.shape), u64(1), 0
    n_states, n_actions = reward.shape
    for _ in range(episodes):
        s = 0
        for _ in range(324):
            rng, bits = draw(rng)
            a, ties = 0, 1
            if np.uint32(bits) < 0.8 * 2**32:
                a = below(bits, n_actions)
            else:
                for b in range(1, n_actions):
                    if q[s, b] > q[s, a]:
                        a, ties = b, 1
                    elif q[s, b] == q[s, a]:
                        (rng, bits), ties = draw(rng), ties + 1
                        a = b if below(bits, ties) == 0 else a
            after, future = successor[s, a], 0.0
            if after < n_states:
                future = q[after, 0]
                for b in range(1, n_actions):
                    future = max(future, q[after, b])
            q[s, a] += 0.1 * (reward[s, a] + 0.9 * future - q[s, a])
            s, steps = after, steps + 1
            if s >= n_states:
                break
    return steps


@njit
def random_walk(successor: np.ndarray, steps: int) -> int:
    rng, s = u64(1), np.uint32(0)
    for _ in range(steps):
        rng, bits = draw(rng)
        s = successor[s, below(bits, 5)]
        s = s if s < len(successor) else np.uint32(0)
    return steps + int(s > len(successor))  # s is used, or the loop would be optimised away


def dictionary_learner(steps: int = 10_000) -> int:
    env = gymnasium.make("MiniGrid-LavaCrossingS9N1-v0").unwrapped
    q: dict[str, list[float]] = defaultdict(lambda: [0.0] * 5)
    env.reset(seed=0)
    row = q[env.pprint_grid()]  # type: ignore[attr-defined]
    for _ in range(steps):
        a = random.randrange(5) if random.random() < 0.8 else row.index(max(row))
        _, reward, ended, truncated, _ = env.step(a)
        after = q[env.pprint_grid()]  # type: ignore[attr-defined]
        row[a] += 0.1 * (float(reward) + 0.9 * max(after) * (not ended) - row[a])
        if ended or truncated:
            env.reset(seed=0)
            after = q[env.pprint_grid()]  # type: ignore[attr-defined]
        row = after
    return steps


@njit
def resolving_rmax(successor: np.ndarray, reward: np.ndarray, episodes: int) -> int:
    """Rmax with m = 1 that solves the whole model, from its last values, after each change."""
    (n_states, n_actions), v_max = reward.shape, reward.max() / 0.1
    known, q = np.zeros(reward.shape, np.bool_), np.full(reward.shape, v_max)
    v, rng = np.append(np.full(n_states, v_max), np.zeros(2)), u64(1)
    for _ in range(episodes):
        s = 0
        for _ in range(324):
            a, ties = 0, 0
            for b in range(n_actions):
                if q[s, b] >= v[s] * (1 - 1e-12):
                    (rng, bits), ties = draw(rng), ties + 1
                    a = b if fraction(bits) * ties < 1 else a
            change, known[s, a] = 0.0 if known[s, a] else 1.0, True
            while change > 1e-9:
                change = 0.0
                for state in range(n_states):
                    best = 0.0
                    for b in range(n_actions):
                        if known[state, b]:
                            q[state, b] = reward[state, b] + 0.9 * v[successor[state, b]]
                        best = max(best, q[state, b])
                    change, v[state] = max(change, v[state] - best), best
            s = successor[s, a]
            if s >= n_states:
                break
    return int(known.sum())


def _rmax() -> Iterator[Ratio]:
    algorithm = {"name": "rmax", "replan": "known"}
    chosen = setting("4door", reward=SUBGOALS, algorithm=algorithm)
    task = chosen.task()
    tables = task.mdp.tables.successor.reshape(-1, 5), task.edge_reward.reshape(-1, 5)
    ours = seconds(trainer(chosen, 200, 1))
    theirs = seconds(lambda: resolving_rmax(*tables, 200), 2)
    yield Ratio("Rmax on 4door / re-solving after each change", 1 / ours, 1 / theirs, "runs/s", 10)
    small, large = (
        seconds(trainer(setting(random_map(n, 1), reward=SUBGOALS, algorithm=algorithm), 400, 1), 2)
        for n in (5000, 50_000)
    )
    yield Ratio("Rmax on 50k states / on 5k (quadratic is 100)", large, small, "s", at_most=32)


def measure() -> Iterator[Ratio]:
    door = setting("4door", reward=SUBGOALS)
    task = door.task()
    successor, reward = task.mdp.tables.successor.reshape(-1, 5), task.edge_reward.reshape(-1, 5)
    ours = millions_per_second(trainer(door, 3150, 50))
    tight = millions_per_second(lambda: sum(tight_loop(successor, reward, 3150) for _ in range(50)))
    yield Ratio("Q-learning on 4door / a tight numba loop", ours, tight, RATE, 2.5)
    walk = millions_per_second(lambda: random_walk(successor, 10**8))
    yield Ratio("  / a random walk on the table", ours, walk, RATE)
    stock = millions_per_second(dictionary_learner, 2)
    yield Ratio("  / a dictionary learner on stock MiniGrid", ours, stock, RATE, 15_000)

    one, two = (seconds(lambda n=n: hierrl.run("table5", runs=500, workers=n), 3) for n in (1, 2))  # type: ignore[misc]
    yield Ratio("Table 5 with two workers / with one", 1000 / two, 1000 / one, "runs/s", 1.8)

    algorithm = {"name": "q-learning", "alpha": 0.2, "epsilon": 0.05}
    for state in ("markov", "cs188"):
        for row, survive in ((2, 0), (4, 1)):
            pay = {"goal": 10, "lose": -10, "food": 1, "survive": survive}
            pacman = setting(
                {"name": "pacman", "state": state}, reward=pay, gamma=0.8, algorithm=algorithm
            )
            rate = millions_per_second(trainer(pacman, 2500, 70))
            yield Ratio(f"Pacman, {state}, row {row} / 4door", rate, ours, RATE, 0.2)
    yield from _rmax()
