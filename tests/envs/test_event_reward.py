"""The wrapper that pays a reward block in a live environment."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
import user_worlds
from minigrid.wrappers import PositionBonus, StochasticActionWrapper
from support import gym, optimal_value, task

from hierrl.envs import EventReward
from hierrl.mdp.graph import goal_distance

ONCE = {"amount": 2, "once": True}


@pytest.mark.parametrize(
    ("env_id", "world", "reward", "potential"),
    [
        ("MiniGrid-DoorKey-5x5-v0", None, {"goal": 10, "key": ONCE, "door": 1, "drop": -0.5}, None),
        ("MiniGrid-DoorKey-5x5-v0", None, {"goal": 10, "door": ONCE, "step": -0.1}, "subgoals"),
        ("MiniGrid-LavaGapS5-v0", None, {"goal": 10, "lava": -3}, "distance"),
        ("MiniGrid-KeyCorridorS3R1-v0", None, {"goal": 1, "door": ONCE, "ball": 3}, "distance"),
        ("CliffWalking-v1", None, {"native": 0.5, "goal": 7}, "distance"),
        ("hierrl/ThreeDoor-v0", "3door", {"goal": 10, "key": ONCE}, "distance"),
        ("PayForKey-v0", None, {"goal": 1, "PayForKey": ONCE}, "distance"),
        ("Hall-v0", None, {"native": 1, "goal": 7}, "distance"),
        ("hierrl/Maze-v0", "maze", {"goal": 10}, "subgoals"),
    ],
)
def test_the_wrapper_pays_what_the_model_does(env_id, world, reward, potential):
    shaping = potential and {"potential": potential, "scale": 1.5}
    model = task(world or gym(env_id), reward, shaping=shaping, gamma=0.95)
    env = EventReward(gymnasium.make(env_id), reward, shaping, gamma=0.95, layout_seed=0)
    mdp, rng, endings = model.mdp, np.random.default_rng(0), 0
    toward = goal_distance(mdp)[mdp.tables.successor].reshape(-1, mdp.n_actions).argmin(axis=1)
    for _ in range(12):
        env.reset()
        s, over = 0, False
        while not over:
            action = rng.integers(mdp.n_actions) if rng.random() < 0.6 else toward[s]
            _, paid, ended, truncated, info = env.step(int(action))
            edge = s * mdp.n_actions + action
            assert paid == pytest.approx(model.edge_reward[edge])
            assert info["unshaped_reward"] == pytest.approx(
                model.label_reward[mdp.tables.label[edge]]
            )
            s, over, endings = int(mdp.tables.successor[edge]), ended or truncated, endings + ended
    assert endings


RIGHT, FORWARD, PICKUP, DROP = 1, 2, 3, 4


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_in_mid_episode_goes_on_alike(duplicate):
    inner = user_worlds.PayForKey(gymnasium.make(user_worlds.DOORKEY))
    env = EventReward(inner, {"key": ONCE, "PayForKey": 2, "drop": -1}, layout_seed=0)
    env.reset()
    assert [env.step(action)[1] for action in (RIGHT, PICKUP)] == [0, 3]
    for one in (duplicate(env), env):
        assert [one.step(action)[1] for action in (DROP, PICKUP)] == [-1, 1]


def test_native_keeps_the_environments_own_reward():
    env = EventReward(gymnasium.make("MiniGrid-Empty-5x5-v0"), {"native": 1, "step": -1})
    env.reset()
    paid = [env.step(action)[1] for action in (FORWARD, FORWARD, RIGHT, FORWARD, FORWARD)]
    assert paid == pytest.approx([-1] * 4 + [-0.9 * 5 / 100])


def test_a_fixed_layout_leaves_the_noise_free():
    noisy = StochasticActionWrapper(gymnasium.make(user_worlds.DOORKEY), prob=0.5)
    env = EventReward(noisy, {"goal": 1}, layout_seed=3)

    def episode(seed=None):
        env.reset(seed=seed)
        layout = env.unwrapped.grid.encode().tobytes()
        return layout, tuple(env.step(RIGHT)[0]["direction"] for _ in range(20))

    layouts, headings = zip(episode(0), episode(), episode(), episode(0), strict=True)
    assert len(set(layouts)) == 1 and len(set(headings)) == 3


def test_lava_is_no_goal_whatever_a_wrapper_pays():
    env = EventReward(PositionBonus(gymnasium.make("MiniGrid-LavaGapS5-v0")), {"goal": 1})
    infos = []
    for seed in range(6):
        env.reset(seed=seed)
        infos.append(env.step(FORWARD)[4]["events"])
    assert any("lava" in events for events in infos) and not any("goal" in e for e in infos)


@pytest.mark.parametrize("env_id", [user_worlds.DOORKEY, "hierrl/Maze-v0"])
def test_a_wrapped_environment_imports_as_its_reward_block(env_id):
    reward = {"goal": 10, "key": ONCE, "ball": 1}
    env = EventReward(gymnasium.make(env_id), reward)
    model = task("maze" if "Maze" in env_id else gym(env_id), reward)
    assert optimal_value(task(env)) == pytest.approx(optimal_value(model))


def test_the_grids_agree_with_their_actions():
    env = gymnasium.make("hierrl/ThreeDoor-v0").unwrapped
    assert (env.actions.toggle, len(env.actions)) == (4, env.action_space.n)
