"""The network of Table 6. Its 2 x 2 convolutions are matmuls, which run far faster on a CPU.

    conv 16, ReLU, max-pool, conv 32, ReLU, conv 64, ReLU, then per head: 64 tanh, linear

Its outputs are a number per action and, for an actor-critic, the state's value last.
"""

from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from hierrl.algorithms.deep.patches import Patches, corners
from hierrl.algorithms.deep.sharing import RELU, TANH, Layer, distinct, joined, rows, shared_layer

HIDDEN = 64
_BOARDS, _THIRDS, _SECONDS = 24, 48, 64  # per chunk; larger ones waste more on padding


class Upper(NamedTuple):
    second: Layer
    third: Layer
    hidden: Layer  # the heads' hidden layers, side by side
    heads: tuple[Layer, ...]


class Parameters(NamedTuple):
    first: Layer
    upper: Upper


def initial_parameters(patches: Patches, n_actions: int, critic: bool, seed: int) -> Parameters:
    rng = np.random.default_rng(seed)

    def uniform(inputs: int, outputs: int) -> Layer:
        drawn = rng.uniform(-1, 1, (inputs + 1, outputs)).astype(np.float32) / inputs**0.5
        return Layer(drawn[:-1], drawn[-1])

    def unit_norm(inputs: int, outputs: int) -> Layer:
        drawn = rng.standard_normal((inputs, outputs), np.float32)
        return Layer(drawn / np.linalg.norm(drawn, axis=0), np.zeros(outputs, np.float32))

    _, width, height = patches.layout.shape
    linear, sizes = (unit_norm, (n_actions, 1)) if critic else (uniform, (n_actions,))
    hidden = linear((width - 2) * (height - 2) * 64, HIDDEN * len(sizes))
    heads = tuple(linear(HIDDEN, size) for size in sizes)
    return Parameters(uniform(12, 16), Upper(uniform(64, 32), uniform(128, 64), hidden, heads))


def pooled(first: Layer, patches: Patches) -> Array:
    """Return the pooled output [n, 16] of the first convolution, for every distinct patch."""
    convolved = first(patches.pixels)
    four = [rows(convolved, patches.pools[:, i]) for i in range(4)]
    # `maximum` would share the gradient among ties, which takes longer than all the rest of this.
    return jax.nn.relu(reduce(lambda x, y: jnp.where(x >= y, x, y), four))


def _heads(upper: Upper, hidden: Array) -> Array:
    parts = jnp.split(hidden, len(upper.heads), axis=1)
    return jnp.concatenate([head(part) for head, part in zip(upper.heads, parts, strict=True)], 1)


def outputs(upper: Upper, features: Array, patches: Patches, states: Array) -> Array:
    """Evaluate a few states, which is quickest done plainly. `features` is from `pooled`."""
    pools = jnp.stack(corners(rows(patches.layout, states)), axis=-1)
    x = RELU.apply(upper.second(joined(features, pools.reshape(-1, 4))))
    x = jnp.concatenate(corners(x.reshape(*pools.shape[:3], -1)), axis=-1)
    x = RELU.apply(upper.third(x.reshape(-1, x.shape[-1])))
    return _heads(upper, TANH.apply(upper.hidden(x.reshape(len(states), -1))))


def batch_outputs(parameters: Parameters, patches: Patches, states: Array) -> Array:
    """Evaluate a batch, with each distinct patch once at every layer. It can be differentiated."""
    upper = parameters.upper
    boards = distinct(states, len(patches.states), _BOARDS)
    thirds = distinct(rows(patches.states, boards.unique), len(patches.thirds), _THIRDS)
    seconds = distinct(rows(patches.thirds, thirds.unique), len(patches.seconds), _SECONDS)
    x, pools = pooled(parameters.first, patches), rows(patches.seconds, seconds.unique)
    x = shared_layer(RELU, _SECONDS, upper.second, x, pools, seconds.found)
    x = shared_layer(RELU, _THIRDS, upper.third, x, seconds.place, thirds.found)
    x = shared_layer(TANH, _BOARDS, upper.hidden, x, thirds.place, boards.found)
    return rows(_heads(upper, x), boards.place)


class Memo(NamedTuple):
    """One network's outputs for the states that it has been asked about."""

    outputs: Array  # [S, outputs]
    known: Array  # bool[S]

    def evaluate(self, upper: Upper, features: Array, patches: Patches, states: Array) -> "Memo":
        evaluated = outputs(upper, features, patches, states)
        return Memo(self.outputs.at[states].set(evaluated), self.known.at[states].set(True))

    def covering(
        self, upper: Upper, features: Array, patches: Patches, states: Array, chunk: int
    ) -> "Memo":
        """Evaluate those of the states that are not yet known."""
        # Known states are all sent to a spare number, which comes first and is skipped.
        spare = self.known.size
        wanted = jnp.append(spare, jnp.where(rows(self.known, states), spare, states))
        missing = distinct(wanted, spare + 1, 1)
        unique = jnp.pad(missing.unique[1:], (0, chunk))

        def add(i: Array, memo: Memo) -> Memo:
            part = lax.dynamic_slice(unique, (i * chunk,), (chunk,))
            return memo.evaluate(upper, features, patches, part)

        return lax.fori_loop(0, -(-(missing.found - 1) // chunk), add, self)


def empty_memo(patches: Patches, parameters: Parameters) -> Memo:
    width = sum(head.bias.size for head in parameters.upper.heads)
    return Memo(jnp.zeros((len(patches.layout), width)), jnp.zeros(len(patches.layout), bool))
