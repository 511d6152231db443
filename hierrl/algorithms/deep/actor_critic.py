"""A2C and PPO. They share their actors and their advantages, and differ in the update."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from hierrl.algorithms.deep.network import Memo, Parameters, batch_outputs, empty_memo, pooled
from hierrl.algorithms.deep.sharing import rows
from hierrl.algorithms.deep.simulator import Simulator, choose, uniform
from hierrl.algorithms.deep.updates import descend, rmsprop, targets

CRITIC = True
_START, _ACTION, _OUTCOME, _SHUFFLE = range(4)


class State(NamedTuple):
    parameters: Parameters
    optimiser: Any
    episodes: Array  # summed over the actors
    s: Array  # [actors]
    clock: Array  # [actors]: steps into the episode
    rollouts: Array


class Batch(NamedTuple):
    s: Array
    action: Array
    legal: Array
    log_probability: Array
    value: Array
    advantage: Array


def _optimiser(h: Any) -> Any:
    rule = optax.adam(h.learning_rate) if h.name == "ppo" else rmsprop(h.learning_rate)
    return optax.chain(optax.clip_by_global_norm(h.max_gradient_norm), rule)


def begin(h: Any, sim: Simulator, parameters: Parameters, key: Array) -> State:
    zero, s = jnp.int32(0), sim.begin(uniform(key, -1, jnp.arange(h.actors), _START))
    return State(parameters, _optimiser(h).init(parameters), zero, s, jnp.zeros_like(s), zero)


def log_policy(outputs: Array, legal: Array) -> Array:
    return jax.nn.log_softmax(jnp.where(legal, outputs[..., :-1], -1e30))


def _of_action(per_action: Array, action: Array) -> Array:
    return jnp.where(action[..., None] == jnp.arange(per_action.shape[-1]), per_action, 0).sum(-1)


def advantages(error: Array, over: Array, decay: Any) -> Array:
    """GAE: the sum of TD errors [steps, actors], decayed by gamma lambda, to each episode's end."""

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        advantage = step[0] + decay * jnp.where(step[1], 0, later)
        return advantage, advantage

    return lax.scan(back, jnp.zeros_like(error[0]), (error, over), reverse=True)[1]


def loss(h: Any, outputs: Array, batch: Batch) -> Array:
    log_pi, value = log_policy(outputs, batch.legal), outputs[:, -1]
    log_probability, wanted = _of_action(log_pi, batch.action), batch.value + batch.advantage
    gain, error = log_probability * batch.advantage, (value - wanted) ** 2
    if h.name == "ppo":
        ratio = jnp.exp(log_probability - batch.log_probability)
        clipped_ratio = jnp.clip(ratio, 1 - h.clip, 1 + h.clip)
        gain = jnp.minimum(ratio * batch.advantage, clipped_ratio * batch.advantage)
        clipped_value = batch.value + jnp.clip(value - batch.value, -h.clip, h.clip)
        error = jnp.maximum(error, (clipped_value - wanted) ** 2)
    entropy = -jnp.where(batch.legal, jnp.exp(log_pi) * log_pi, 0).sum(axis=1)
    return (-gain - h.entropy_weight * entropy + h.value_weight * error).mean()


class _Rollout(NamedTuple):
    t: Array
    s: Array
    clock: Array
    edges: Array  # [steps, actors]
    over: Array  # [steps, actors]: the episode ended, or ran out of time


def _roll_out(
    h: Any, sim: Simulator, state: State, features: Array, key: Array
) -> tuple[_Rollout, Memo]:
    """Step all the actors. The network is asked only when one of them is in a state that is new."""

    def step(r: _Rollout, memo: Memo) -> _Rollout:
        def drawn(purpose: int) -> Array:
            return uniform(key, state.rollouts, r.t, jnp.arange(h.actors), purpose)

        pi = jnp.exp(log_policy(rows(memo.outputs, r.s), rows(sim.legal, r.s)))
        edge = sim.edge(r.s, choose(pi, drawn(_ACTION)), drawn(_OUTCOME))
        over = rows(sim.ends, edge) | (r.clock + 1 >= sim.max_steps)
        return _Rollout(
            r.t + 1,
            jnp.where(over, sim.begin(drawn(_START)), rows(sim.successor, edge)),
            jnp.where(over, 0, r.clock + 1),
            r.edges.at[r.t].set(edge),
            r.over.at[r.t].set(over),
        )

    def stretch(carry: tuple[_Rollout, Memo]) -> tuple[_Rollout, Memo]:
        r, memo = carry
        memo = memo.evaluate(state.parameters.upper, features, sim.patches, r.s)
        r = lax.while_loop(
            lambda r: (r.t < h.steps) & rows(memo.known, r.s).all(), lambda r: step(r, memo), r
        )
        return r, memo

    blank = jnp.zeros((h.steps, h.actors), jnp.int32)
    r = _Rollout(jnp.int32(0), state.s, state.clock, blank, blank.astype(bool))
    memo = empty_memo(sim.patches, state.parameters)
    return lax.while_loop(lambda carry: carry[0].t < h.steps, stretch, (r, memo))


def _batch(h: Any, sim: Simulator, r: _Rollout, before: Array, after: Array) -> Batch:
    """`before` and `after` are the network's outputs at the two ends of each step."""
    edge = r.edges.ravel()
    s, action = jnp.divmod(rows(sim.pair, edge), sim.legal.shape[1])
    legal, value = rows(sim.legal, s), before[:, -1]
    error = targets(rows(sim.reward, edge), rows(sim.ends, edge), after[:, -1], sim.gamma) - value
    advantage = advantages(error.reshape(r.over.shape), r.over, sim.gamma * h.gae_lambda).ravel()
    return Batch(s, action, legal, _of_action(log_policy(before, legal), action), value, advantage)


def iterate(h: Any, sim: Simulator, state: State, key: Array) -> tuple[State, Array]:
    """Collect a rollout and learn from it. Return the steps taken too."""
    features = pooled(state.parameters.first, sim.patches)
    r, memo = _roll_out(h, sim, state, features, key)
    state = state._replace(
        episodes=state.episodes + r.over.sum(), s=r.s, clock=r.clock, rollouts=state.rollouts + 1
    )
    edge = r.edges.ravel()
    ends = jnp.append(rows(sim.pair, edge) // sim.legal.shape[1], rows(sim.successor, edge))

    def a2c_loss(parameters: Parameters) -> Array:
        before, after = jnp.split(batch_outputs(parameters, sim.patches, ends), 2)
        return loss(h, before, lax.stop_gradient(_batch(h, sim, r, before, after)))

    if h.name == "a2c":
        return descend(_optimiser(h), state, a2c_loss), jnp.int32(edge.size)

    memo = memo.covering(state.parameters.upper, features, sim.patches, ends[edge.size :], 8)
    batch = _batch(h, sim, r, *jnp.split(rows(memo.outputs, ends), 2))

    def ppo_step(state: State, chosen: Array) -> tuple[State, None]:
        part = jax.tree.map(lambda column: rows(column, chosen), batch)

        def ppo_loss(parameters: Parameters) -> Array:
            return loss(h, batch_outputs(parameters, sim.patches, part.s), part)

        return descend(_optimiser(h), state, ppo_loss), None

    epoch, sample = jnp.arange(h.epochs)[:, None], jnp.arange(edge.size)
    order = jnp.argsort(uniform(key, state.rollouts, epoch, sample, _SHUFFLE), axis=1)
    return lax.scan(ppo_step, state, order.reshape(-1, h.batch))[0], jnp.int32(edge.size)
