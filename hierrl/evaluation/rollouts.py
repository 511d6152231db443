"""Evaluation by playing episodes. Ties are broken uniformly at random."""

import numpy as np

from hierrl.evaluation.policy import Policy, act, next_tag
from hierrl.jit import helper, i64, kernel, tight_kernel
from hierrl.mdp.model import Tables, sample_edge, sample_start
from hierrl.progress import stop_if_asked
from hierrl.rewards.task import Task

EPISODE = np.dtype([("won", "?"), ("steps", "<i4"), ("intermediate", "<f8"), ("return", "<f8")])
_SLICE = 2**23  # steps per kernel call


@helper
def _step(t: Tables, policy: Policy, run: int, s: int, tag: int, rng: int) -> tuple[int, ...]:
    rng, a = act(t, policy, run, s, tag, rng)
    rng, edge = sample_edge(t, s * t.n_actions, a, rng)
    return rng, a, edge, next_tag(policy.keys, tag, a)


@tight_kernel
def _play(
    t: Tables,
    policy: Policy,
    reward: np.ndarray,
    intermediate: np.ndarray,
    limit: int,
    rngs: np.ndarray,
    episodes: np.ndarray,
    done: int,
) -> int:
    """Fill in `episodes[runs, n]` from the flat index `done` on. Return how far it got."""
    work = 0
    while done < episodes.size and work < _SLICE:
        run, i = divmod(done, episodes.shape[1])
        rng, s = sample_start(t, rngs[run])
        steps = tag = 0
        total = subgoals = 0.0
        while s < t.n_states and steps < limit:
            rng, _, edge, tag = _step(t, policy, run, s, tag, rng)
            total += reward[t.label[edge]]
            subgoals += intermediate[t.label[edge]]
            s, steps = i64(t.successor[edge]), steps + 1
        record = episodes[run, i]
        record["won"], record["steps"] = s == t.n_states, steps
        record["intermediate"], record["return"] = subgoals, total
        rngs[run], done, work = rng, done + 1, work + steps
    return done


def play(task: Task, policy: Policy, rngs: np.ndarray, n_episodes: int, limit: int) -> np.ndarray:
    """Return EPISODE[runs, n_episodes], with undiscounted and unshaped rewards."""
    episodes = np.empty((len(rngs), n_episodes), EPISODE)
    rewards = task.label_reward, task.label_intermediate
    done = 0
    while done < episodes.size:
        stop_if_asked()
        done = _play(task.mdp.tables, policy, *rewards, limit, rngs, episodes, done)
    return episodes


@kernel
def trace(t: Tables, policy: Policy, rngs: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the actions and edges of the first run's first episode, as `play` would play it."""
    rng, s = sample_start(t, rngs[0])
    actions, path, tag = [0][:0], [0][:0], 0
    while s < t.n_states and len(path) < limit:
        rng, a, edge, tag = _step(t, policy, 0, s, tag, rng)
        actions.append(a)
        path.append(edge)
        s = i64(t.successor[edge])
    return np.array(actions), np.array(path)
