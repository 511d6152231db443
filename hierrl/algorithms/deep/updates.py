"""What the updates of all three learners share."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from hierrl.algorithms.deep.network import Parameters


def targets(reward: Array, ends: Array, next_value: Array, gamma: Any) -> Array:
    """Only the end of the task stops the bootstrap. A time limit does not."""
    return reward + gamma * jnp.where(ends, 0, next_value)


def rmsprop(learning_rate: Any) -> Any:
    return optax.rmsprop(learning_rate, decay=0.99, eps=1e-8, eps_in_sqrt=False)


def descend(rule: Any, state: Any, objective: Callable[[Parameters], Array]) -> Any:
    """Return a learner's state after one step of an optax rule down the objective."""
    change, optimiser = rule.update(jax.grad(objective)(state.parameters), state.optimiser)
    parameters = optax.apply_updates(state.parameters, change)
    return state._replace(parameters=parameters, optimiser=optimiser)
