"""Layers that evaluate each distinct input once.

How many are distinct varies, and a JAX array's shape cannot. So the distinct inputs are moved to
the front of an array, and a loop takes a chunk of them at a time until none is left. JAX cannot
differentiate such a loop, so its backward pass is written out here.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax


class Layer(NamedTuple):
    weight: Any  # [inputs, outputs]; a convolution's inputs are ordered (x, y, channel)
    bias: Any

    def __call__(self, x: Any) -> Array:
        return x @ self.weight + self.bias


class Activation(NamedTuple):
    apply: Callable[[Array], Array]
    slope: Callable[[Array], Array]  # as a function of the output


RELU = Activation(jax.nn.relu, lambda y: y > 0)
TANH = Activation(jnp.tanh, lambda y: 1 - y * y)


def rows(table: Any, indices: Any) -> Array:
    return table.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def joined(below: Array, members: Array) -> Array:
    """Return a row for each row of `members`: those rows of `below`, side by side."""
    return jnp.concatenate([rows(below, column) for column in members.T], axis=1)


class Distinct(NamedTuple):
    unique: Array  # the distinct numbers, then zeros up to a whole number of chunks
    found: Array  # how many there are
    place: Array  # where each of the given numbers is in `unique`


def distinct(numbers: Array, limit: int, chunk: int) -> Distinct:
    """Find the distinct ones among numbers that are all below `limit`."""
    size = -(-min(numbers.size, limit) // chunk) * chunk
    flat, index = numbers.ravel(), jnp.arange(numbers.size)
    first = rows(jnp.full(limit, numbers.size).at[flat].min(index), flat)
    rank = jnp.cumsum(first == index) - 1
    place = rows(rank, first)
    unique = jnp.zeros(size, jnp.int32).at[place].set(flat)
    return Distinct(unique, rank[-1] + 1, place.reshape(numbers.shape))


def _part(array: Array, i: Array, chunk: int) -> Array:
    return lax.dynamic_slice_in_dim(array, i * chunk, chunk)


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def shared_layer(
    activation: Activation, chunk: int, layer: Layer, below: Array, members: Array, count: Array
) -> Array:
    """Return activation(layer(joined(below, members))), of which the first `count` rows matter."""

    def forward(i: Array, y: Array) -> Array:
        x = joined(below, _part(members, i, chunk))
        return lax.dynamic_update_slice_in_dim(y, activation.apply(layer(x)), i * chunk, 0)

    return lax.fori_loop(0, -(-count // chunk), forward, jnp.zeros((len(members), layer.bias.size)))


def _remembering(activation: Activation, chunk: int, *inputs: Any) -> tuple[Array, Any]:
    y = shared_layer(activation, chunk, *inputs)
    return y, (*inputs, y)


def _backward(activation: Activation, chunk: int, saved: Any, of_y: Array) -> tuple[Any, ...]:
    layer, below, members, count, y = saved
    # XLA's matmul is up to three times slower on an operand that it has to transpose itself.
    transposed = lax.optimization_barrier(layer.weight.T)

    def backward(i: Array, total: tuple[Layer, Array]) -> tuple[Layer, Array]:
        (of_weight, of_bias), of_below = total
        part = _part(members, i, chunk)
        g = _part(of_y, i, chunk) * activation.slope(_part(y, i, chunk))
        of_weight += lax.optimization_barrier(joined(below, part).T) @ g
        of_below = of_below.at[part.ravel()].add((g @ transposed).reshape(part.size, -1))
        return Layer(of_weight, of_bias + g.sum(axis=0)), of_below

    zeros = jax.tree.map(jnp.zeros_like, (layer, below))
    return *lax.fori_loop(0, -(-count // chunk), backward, zeros), None, None


shared_layer.defvjp(_remembering, _backward)
