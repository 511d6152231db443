"""The compiled tables as JAX arrays, and stepping through them."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from hierrl.algorithms.deep.patches import Patches
from hierrl.algorithms.deep.sharing import rows
from hierrl.rewards.task import Task


class Simulator(NamedTuple):
    """It is passed as an argument, so every setting on one world shares a compiled program."""

    patches: Patches
    legal: Any  # bool[S, A]
    first: Any  # int32[S * A]: each pair's first edge
    cumulative: Any  # float32[S * A, K - 1]: the chance that each edge but the last is passed
    pair: Any  # int32[E]
    successor: Any  # int32[E]; 0 where the episode ends
    ends: Any  # bool[E]
    reward: Any  # float32[E]
    start: Any
    start_cumulative: Any
    max_steps: Any
    gamma: Any

    def begin(self, u: Array) -> Array:
        return rows(self.start, (u[..., None] >= self.start_cumulative[:-1]).sum(axis=-1))

    def edge(self, state: Array, action: Array, u: Array) -> Array:
        pair = state * self.legal.shape[1] + action
        if self.cumulative.shape[1] == 0:
            return pair
        return rows(self.first, pair) + (u[..., None] >= rows(self.cumulative, pair)).sum(axis=-1)


def simulator(task: Task, patches: Patches) -> Simulator:
    mdp, t = task.mdp, task.mdp.tables
    first, edge, probability = mdp.outcomes()
    counts = np.diff(first)
    cumulative = np.zeros((counts.size, counts.max() - 1))
    for k in range(cumulative.shape[1]):
        more = counts > k + 1
        cumulative[:, k] = 2.0  # never passed
        cumulative[more, k] = probability[first[:-1][more] + k]
    ends = t.successor[edge] >= mdp.n_states
    return Simulator(
        patches,
        mdp.legal,
        first[:-1].astype(np.int32),
        cumulative.cumsum(axis=1, dtype=np.float32),
        np.repeat(np.arange(counts.size, dtype=np.int32), counts),
        np.where(ends, 0, t.successor[edge]).astype(np.int32),
        ends,
        np.nan_to_num(task.edge_reward[edge], neginf=0).astype(np.float32),
        t.start.astype(np.int32),
        t.start_cumulative.astype(np.float32),
        np.int32(mdp.max_steps),
        np.float32(task.gamma),
    )


def choose(weights: Array, u: Array) -> Array:
    """Return an index along the last axis, with chance in proportion to its weight."""
    totals = [weights[..., 0]]
    for a in range(1, weights.shape[-1]):
        totals.append(totals[-1] + weights[..., a])
    return sum(((u * totals[-1] >= total) & (total < totals[-1]) for total in totals), jnp.int32(0))


def _mixed(x: Array) -> Array:
    """MurmurHash3's 32-bit finaliser."""
    x = (x ^ x >> 16) * jnp.uint32(0x85EBCA6B)
    x = (x ^ x >> 13) * jnp.uint32(0xC2B2AE35)
    return x ^ x >> 16


def uniform(key: Array, *indices: Any) -> Array:
    """Return a number in [0, 1) that depends only on the key and the (broadcast) indices.

    This fuses into the code around it, where a call to jax.random costs more than a whole step.
    """
    x = key[0]
    for index in indices:
        x = _mixed(x + jnp.asarray(index).astype(jnp.uint32) * jnp.uint32(0x9E3779B9)) ^ key[1]
    return (_mixed(x) >> 8).astype(jnp.float32) * 2.0**-24
