"""Drives a deep learner: compiles its loop, runs it in slices, and reads off its policy table."""

from collections.abc import Iterator, Sequence
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from hierrl.algorithms.base import Algorithm, Snapshot
from hierrl.algorithms.deep import actor_critic, dqn
from hierrl.algorithms.deep.network import Parameters, initial_parameters, outputs, pooled
from hierrl.algorithms.deep.patches import Patches
from hierrl.algorithms.deep.simulator import Simulator, simulator
from hierrl.evaluation.policy import Policy
from hierrl.files import cache_folder
from hierrl.progress import stop_if_asked
from hierrl.rewards.task import Task

_SLICE = 50_000  # environment steps per call

# Each program runs in the worker thread that calls it.
jax.config.update("jax_cpu_enable_async_dispatch", False)
if jax.config.values["jax_compilation_cache_dir"] is None and (_folder := cache_folder("jax")):
    jax.config.update("jax_compilation_cache_dir", str(_folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)

# Results must not depend on the caller's `jax_enable_x64`.
_single_precision = partial(jax.enable_x64, False)

Fixed = tuple[tuple[str, Any], ...]


def _learner(name: str) -> ModuleType:
    return dqn if name == "dqn" else actor_critic


@partial(jax.jit, static_argnums=0)
def _begin(
    fixed: Fixed, rates: dict[str, Any], sim: Simulator, parameters: Parameters, key: Array
) -> Any:
    h = SimpleNamespace(**dict(fixed), **rates)
    return _learner(h.name).begin(h, sim, parameters, key)


@partial(jax.jit, static_argnums=0)
def _advance(
    fixed: Fixed, rates: dict[str, Any], sim: Simulator, state: Any, key: Array, episodes: int
) -> tuple[Any, Array]:
    h = SimpleNamespace(**dict(fixed), **rates)

    def iterate(carry: tuple[Any, Array]) -> tuple[Any, Array]:
        state, steps = _learner(h.name).iterate(h, sim, carry[0], key)
        return state, carry[1] + steps

    def goes_on(carry: tuple[Any, Array]) -> Array:
        return (carry[0].episodes < episodes) & (carry[1] < _SLICE)

    return lax.while_loop(goes_on, iterate, (state, jnp.int32(0)))


@jax.jit
def all_outputs(parameters: Parameters, patches: Patches) -> Array:
    n_states, features = len(patches.layout), pooled(parameters.first, patches)
    chunks = (jnp.arange(-(-n_states // 64) * 64) % n_states).reshape(-1, 64)
    evaluated = lax.map(partial(outputs, parameters.upper, features, patches), chunks)
    return evaluated.reshape(chunks.size, -1)[:n_states]


def _snapshot(task: Task, evaluated: np.ndarray, episodes: int, steps: int) -> Snapshot:
    if not np.isfinite(evaluated).all():
        raise FloatingPointError("the network diverged. Lower algorithm.learning_rate.")
    n_actions = task.mdp.n_actions
    scores = np.where(task.mdp.legal, evaluated[:, :n_actions], -np.inf)
    if evaluated.shape[1] == n_actions:
        return Snapshot(episodes, Policy(scores[None]), steps)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    policy = Policy((weights / weights.sum(axis=1, keepdims=True))[None], samples=True)
    return Snapshot(episodes, policy, steps, values=evaluated[:, -1])


def train(
    block: Algorithm, task: Task, patches: Patches, checkpoints: Sequence[int], seed: int
) -> Iterator[Snapshot]:
    # Whole numbers fix the shapes, and so the program. The others are only its arguments.
    settings = block.model_dump()
    rates = {name: np.float32(x) for name, x in settings.items() if isinstance(x, float)}
    fixed = tuple((name, x) for name, x in settings.items() if name not in rates)
    key = np.array(divmod(seed, 2**32), np.uint32)
    with _single_precision():
        sim, critic = jax.device_put(simulator(task, patches)), _learner(block.name).CRITIC
        parameters = initial_parameters(patches, task.mdp.n_actions, critic, seed)
        state, steps = _begin(fixed, rates, sim, parameters, key), 0
    for episodes in checkpoints:
        with _single_precision():
            while int(state.episodes) < episodes:
                stop_if_asked()
                state, taken = _advance(fixed, rates, sim, state, key, episodes)
                steps += int(taken)
            evaluated = np.asarray(all_outputs(state.parameters, sim.patches), float)
        yield _snapshot(task, evaluated, episodes, steps)
