"""DQN as the paper ran it: one environment, and one gradient step after each episode."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from hierrl.algorithms.deep.network import Memo, Parameters, batch_outputs, empty_memo, pooled
from hierrl.algorithms.deep.sharing import rows
from hierrl.algorithms.deep.simulator import Simulator, choose, uniform
from hierrl.algorithms.deep.updates import descend, rmsprop, targets

CRITIC = False
_START, _EXPLORE, _ACTION, _OUTCOME, _REPLAY, _NUDGE = range(6)
_EVEN_PLACES = 2**17  # a float32 has 2^24 values, so up to here it favours no place by 1%


class State(NamedTuple):
    parameters: Parameters
    optimiser: Any
    episodes: Array
    target: Parameters
    target_memo: Memo
    replay: Array  # int32[buffer]: edges, which fix all else about a transition
    stored: Array  # where the next one goes; once past the end, the buffer is full
    updates: Array


def begin(h: Any, sim: Simulator, parameters: Parameters, key: Array) -> State:
    zero, optimiser = jnp.int32(0), rmsprop(h.learning_rate).init(parameters)
    memo, replay = empty_memo(sim.patches, parameters), jnp.zeros(h.buffer, jnp.int32)
    return State(parameters, optimiser, zero, parameters, memo, replay, zero, zero)


def loss(q: Array, action: Array, target: Array) -> Array:
    return optax.huber_loss((q * jax.nn.one_hot(action, q.shape[1])).sum(axis=1), target).mean()


class _Walk(NamedTuple):
    s: Array
    steps: Array
    ended: Array
    replay: Array
    stored: Array


def _play(h: Any, sim: Simulator, state: State, key: Array) -> _Walk:
    """Play an episode. The network is asked only for a greedy action in a state that is new."""
    upper, features = state.parameters.upper, pooled(state.parameters.first, sim.patches)

    def explores(walk: _Walk) -> Array:
        return uniform(key, state.episodes, walk.steps, _EXPLORE) < h.epsilon

    def goes_on(walk: _Walk) -> Array:
        return ~walk.ended & (walk.steps < sim.max_steps)

    def step(walk: _Walk, memo: Memo) -> _Walk:
        legal = rows(sim.legal, walk.s)
        q = jnp.where(legal, rows(memo.outputs, walk.s), -jnp.inf)
        allowed = jnp.where(explores(walk), legal, q == q.max()).astype(jnp.float32)
        action = choose(allowed, uniform(key, state.episodes, walk.steps, _ACTION))
        edge = sim.edge(walk.s, action, uniform(key, state.episodes, walk.steps, _OUTCOME))
        replay = walk.replay.at[walk.stored % h.buffer].set(edge)
        stored = jnp.where(walk.stored + 1 == 2 * h.buffer, h.buffer, walk.stored + 1)
        return _Walk(
            rows(sim.successor, edge), walk.steps + 1, rows(sim.ends, edge), replay, stored
        )

    def stretch(carry: tuple[_Walk, Memo]) -> tuple[_Walk, Memo]:
        walk, memo = carry
        memo = memo.evaluate(upper, features, sim.patches, walk.s[None])
        walk = lax.while_loop(
            lambda walk: goes_on(walk) & (explores(walk) | rows(memo.known, walk.s)),
            lambda walk: step(walk, memo),
            walk,
        )
        return walk, memo

    s = sim.begin(uniform(key, state.episodes, 0, _START))
    walk = _Walk(s, jnp.int32(0), jnp.bool_(False), state.replay, state.stored)
    memo = empty_memo(sim.patches, state.parameters)
    return lax.while_loop(lambda carry: goes_on(carry[0]), stretch, (walk, memo))[0]


def replayed(h: Any, key: Array, episodes: Array, size: Array) -> Array:
    """Return a batch of uniformly random places in the buffer."""
    drawn = uniform(key, episodes, jnp.arange(h.batch), _REPLAY)
    place = jnp.minimum((drawn * size).astype(jnp.int32), size - 1)
    if h.buffer <= _EVEN_PLACES:
        return place
    # A float32 skips places in a buffer so large. A second draw spreads it over its neighbours.
    nudge = uniform(key, episodes, jnp.arange(h.batch), _NUDGE) * _EVEN_PLACES
    return (place + nudge.astype(jnp.int32)) % size


def _learn(h: Any, sim: Simulator, state: State, key: Array) -> State:
    size = jnp.minimum(state.stored, h.buffer)
    edge = rows(state.replay, replayed(h, key, state.episodes, size))
    s, action = jnp.divmod(rows(sim.pair, edge), sim.legal.shape[1])
    after = rows(sim.successor, edge)
    features = pooled(state.target.first, sim.patches)
    memo = state.target_memo.covering(state.target.upper, features, sim.patches, after, 8)
    best = jnp.where(rows(sim.legal, after), rows(memo.outputs, after), -jnp.inf).max(axis=1)
    target = targets(rows(sim.reward, edge), rows(sim.ends, edge), best, sim.gamma)

    def objective(parameters: Parameters) -> Array:
        return loss(batch_outputs(parameters, sim.patches, s), action, target)

    state = descend(rmsprop(h.learning_rate), state, objective)
    copies = (state.updates + 1) % h.target_interval == 0
    return state._replace(
        target=jax.tree.map(partial(jnp.where, copies), state.parameters, state.target),
        target_memo=memo._replace(known=memo.known & ~copies),
        updates=state.updates + 1,
    )


def iterate(h: Any, sim: Simulator, state: State, key: Array) -> tuple[State, Array]:
    """Play an episode and learn from the buffer. Return the steps taken too."""
    walk = _play(h, sim, state, key)
    state = state._replace(replay=walk.replay, stored=walk.stored)
    ready = state.stored >= min(h.batch, h.buffer)
    # One turn of this loop, or none until the buffer holds a batch.
    state = lax.fori_loop(0, ready.astype(jnp.int32), lambda _, s: _learn(h, sim, s, key), state)
    return state._replace(episodes=state.episodes + 1), walk.steps
