"""The deep learners, against XLA's own convolution and values worked out by hand."""

import subprocess
import sys
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from scipy.stats import chisquare
from support import config, function, grid, gym, setting, task, train

import hierrl
from hierrl import Outcome
from hierrl.algorithms.deep import actor_critic, dqn, network, updates
from hierrl.algorithms.deep.patches import patches_of
from hierrl.algorithms.deep.simulator import choose, simulator, uniform

KEY = jnp.array([1, 2], jnp.uint32)


def plain_network(parameters, boards):
    """Table 6 with library convolutions, on every board in full."""

    def convolve(x, layer):
        kernel = layer.weight.reshape(2, 2, x.shape[-1], -1)
        y = lax.conv_general_dilated(
            x, kernel, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        return jax.nn.relu(y + layer.bias)

    upper, x = parameters.upper, convolve(boards.astype(np.float32), parameters.first)
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    x = convolve(convolve(x, upper.second), upper.third).reshape(len(boards), -1)
    hidden = jnp.tanh(x @ upper.hidden.weight + upper.hidden.bias)
    return jnp.hstack(
        [hidden[:, 64 * i : 64 * i + 64] @ h.weight + h.bias for i, h in enumerate(upper.heads)]
    )


@pytest.fixture(scope="module")
def batch():
    world = setting("3door").world
    boards = world.boards(np.arange(world.mdp.n_states))
    patches = jax.device_put(patches_of(boards))
    states = np.random.default_rng(0).choice(np.arange(0, 3400, 40), 128)  # with many repeats
    return (
        network.initial_parameters(patches, 5, True, 0),
        patches,
        jnp.array(states),
        boards[states],
    )


def test_matmul_convolutions_match_lax_conv(batch):
    parameters, patches, states, boards = batch
    expected = plain_network(parameters, boards)
    few = network.outputs(
        parameters.upper, network.pooled(parameters.first, patches), patches, states
    )
    np.testing.assert_allclose(few, expected, atol=1e-5)
    np.testing.assert_allclose(
        network.batch_outputs(parameters, patches, states), expected, atol=1e-5
    )


def test_deduplicated_gradients_match_plain_ones(batch):
    parameters, patches, states, boards = batch
    weights = np.random.default_rng(1).normal(size=(128, 6))
    ours = jax.jit(
        jax.grad(lambda p: (network.batch_outputs(p, patches, states) ** 2 * weights).mean())
    )
    plain = jax.grad(lambda p: (plain_network(p, boards) ** 2 * weights).mean())
    for found, expected in zip(
        *(jax.tree.leaves(g(parameters)) for g in (ours, plain)), strict=True
    ):
        np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_initialisation(batch):
    parameters, patches = batch[:2]
    np.testing.assert_allclose(np.linalg.norm(parameters.upper.hidden.weight, axis=0), 1, rtol=1e-5)
    assert not parameters.upper.hidden.bias.any()
    hidden = network.initial_parameters(patches, 5, False, 0).upper.hidden
    assert hidden.weight.shape == (256, 64) and np.abs(hidden.weight).max() == pytest.approx(
        1 / 16, rel=0.01
    )


def test_gae_is_the_decayed_sum_of_errors_within_an_episode():
    rng = np.random.default_rng(0)
    error, over = rng.normal(size=(9, 4)), rng.random((9, 4)) < 0.3
    expected = np.zeros((9, 4))
    for t, actor in np.ndindex(9, 4):
        for later in range(t, 9):
            expected[t, actor] += 0.855 ** (later - t) * error[later, actor]
            if over[later, actor]:
                break
    np.testing.assert_allclose(actor_critic.advantages(error, over, 0.855), expected, atol=1e-6)


def test_dqn_loss_and_targets():
    target = updates.targets(
        jnp.array([1.0, 1.0]), jnp.array([False, True]), jnp.array([5.0, 5.0]), 0.9
    )
    np.testing.assert_allclose(target, [5.5, 1])
    q = jnp.array([[9.0, 2.5], [1.5, 9.0]])  # errors of 3 and 0.5
    assert dqn.loss(q, jnp.array([1, 0]), target) == pytest.approx((2.5 + 0.125) / 2)


@pytest.mark.parametrize(
    ("name", "advantage", "gain", "error"),
    [
        ("a2c", 2.0, 2 * np.log(0.75), 1.0),  # the value is 2, and should be 3
        ("ppo", 2.0, 1.2 * 2, 1.8**2),  # the ratio of 1.5 is clipped, and the value to 1.2
        ("ppo", -2.0, 1.5 * -2, 3.0**2),  # neither clip may make the loss smaller
    ],
)
def test_actor_critic_losses(name, advantage, gain, error):
    h = SimpleNamespace(name=name, clip=0.2, entropy_weight=0.01, value_weight=0.5)
    outputs = jnp.array([[np.log(3), 0, 50, 2]])  # chances of 3/4 and 1/4; the third is illegal
    columns = 0, 0, [True, True, False], np.log(0.5), 1.0, advantage
    found = actor_critic.loss(h, outputs, actor_critic.Batch(*(jnp.array([x]) for x in columns)))
    entropy = -(0.75 * np.log(0.75) + 0.25 * np.log(0.25))
    assert found == pytest.approx(-gain - 0.01 * entropy + 0.5 * error, rel=1e-5)


def test_random_numbers_actions_and_outcomes_have_the_right_chances():
    u = uniform(KEY, jnp.arange(200)[:, None], jnp.arange(200), 1).ravel()
    other = uniform(KEY, jnp.arange(200)[:, None], jnp.arange(200), 2).ravel()
    assert chisquare(np.histogram2d(u, other, 10, [[0, 1]] * 2)[0].ravel()).pvalue > 0.001
    counts = np.bincount(choose(jnp.array([0, 1.0, 0, 3, 0]), u), minlength=5)
    np.testing.assert_allclose(counts / u.size, [0, 0.25, 0, 0.75, 0], atol=0.01)
    slippery = task(grid(">. .G", moves="compass", slip=0.4))
    edges = jax.device_put(simulator(slippery, None)).edge(jnp.zeros(u.size, int), 0, u)
    np.testing.assert_allclose(np.bincount(edges) / u.size, [0.7, 0.1, 0.1, 0.1], atol=0.01)


@pytest.mark.parametrize("name", ["dqn", "a2c", "ppo"])
def test_each_learner_solves_a_small_world(name):
    world = grid(">.. #~. G..", max_steps=60)
    keys = {"checkpoints": list(range(0, 6001, 500)), "evaluation": {"episodes": 20}}
    summary = hierrl.run(config(world, algorithm=name, **keys), runs=2).summary
    # A network's policy wobbles from one update to the next, so no one checkpoint decides.
    assert summary.win_rate[0] < 0.2 and (summary.win_rate > 0.9).sum() >= 3
    assert summary.successful.isna().all() == (name != "dqn")


@pytest.mark.parametrize(("name", "episodes"), [("dqn", 8000), ("a2c", 8000), ("ppo", 30_000)])
def test_a_time_limit_bootstraps_and_the_goal_does_not(name, episodes):
    def start_value(reward):
        world = grid(">*G", moves="compass", max_steps=3)
        snapshot = train(setting(world, reward, algorithm=name, gamma=0.8), [episodes])
        return snapshot.policy.table[0, 0].max() if name == "dqn" else snapshot.values[0]

    assert start_value({"bonus": 1}) == pytest.approx(5, abs=0.6)  # cut short, it would be 2.44
    assert start_value({"goal": 1}) == pytest.approx(0.8, abs=0.2)


def test_it_learns_an_imported_world():
    keys = {"algorithm": "ppo", "checkpoints": [0, 1000], "evaluation": {"episodes": 20}}
    before, after = hierrl.run(config(gym("MiniGrid-Empty-5x5-v0"), **keys), runs=1).rows["summary"]
    assert after["steps_mean"] < 15 < before["steps_mean"]


def test_a_world_without_an_image_is_refused():
    with pytest.raises(hierrl.InputError, match="no grid image"):
        hierrl.run(config(function(lambda s, a: Outcome(won=True)), algorithm="dqn"))


def test_without_jax_there_is_a_hint_and_all_else_works():
    script = (
        "import sys; sys.modules['jax'] = None; import hierrl\n"
        "hierrl.run('maze', runs=1); hierrl.audit('3door-ppo')\n"
        "try: hierrl.run('3door-ppo')\n"
        "except hierrl.InputError as error: print(error)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.count("\n") == 1 and ".[deep]" in done.stdout


@pytest.mark.parametrize("name", ["dqn", "ppo"])
def test_results_do_not_depend_on_the_callers_precision(name):
    chosen = setting(grid(">.G"), algorithm=name, checkpoints=[20])
    usual = train(chosen).policy.table
    with jax.enable_x64(True):
        np.testing.assert_array_equal(train(chosen).policy.table, usual)


def test_dqn_replays_every_place_of_a_large_buffer():
    h, key = SimpleNamespace(batch=4000, buffer=2**26), np.array([1, 2], np.uint32)
    places = np.asarray(dqn.replayed(h, key, 0, np.int32(2**26)))
    for classes in (places % 4, places >> 24):
        assert np.bincount(classes) == pytest.approx([1000] * 4, abs=120)
