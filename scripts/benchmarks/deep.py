"""The deep learners beside Stable-Baselines3: the same network, settings and update schedule."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest.mock import patch

import gymnasium

from benchmarks.measuring import SUBGOALS, Ratio, setting, trainer

# name: (episodes of a whole run, steps of the baseline, target)
LEARNERS = {"ppo": (500, 25_600, 15), "a2c": (500, 25_000, 35), "dqn": (10_000, 25_000, 30)}


def baseline(name: str) -> Any:
    import stable_baselines3 as sb3
    import torch
    from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from stable_baselines3.common.vec_env import DummyVecEnv
    from torch import nn

    torch.set_num_threads(1)

    class Table6(BaseFeaturesExtractor):
        def __init__(self, space: gymnasium.Space) -> None:
            super().__init__(space, 256)
            first = nn.Conv2d(3, 16, 2), nn.ReLU(), nn.MaxPool2d(2)
            rest = nn.Conv2d(16, 32, 2), nn.ReLU(), nn.Conv2d(32, 64, 2), nn.ReLU(), nn.Flatten()
            self.layers = nn.Sequential(*first, *rest)

        def forward(self, images: Any) -> Any:
            return self.layers(images)

    def world() -> gymnasium.Env:
        return ImgObsWrapper(FullyObsWrapper(gymnasium.make("MiniGrid-SimpleCrossingS9N1-v0")))

    network = {"features_extractor_class": Table6, "net_arch": [64], "activation_fn": nn.Tanh}
    shared = {"learning_rate": 0.001, "gamma": 0.9, "device": "cpu", "policy_kwargs": network}
    if name == "dqn":
        network["optimizer_class"] = torch.optim.RMSprop
        schedule = {"train_freq": (1, "episode"), "gradient_steps": 1, "learning_starts": 128}
        rates = {"exploration_initial_eps": 0.8, "exploration_final_eps": 0.8}
        return sb3.DQN(
            "CnnPolicy", world(), batch_size=128, buffer_size=100_000, **schedule, **rates, **shared
        )
    actors, shared = DummyVecEnv([world] * 10), shared | {"gae_lambda": 0.95, "ent_coef": 0.01}
    if name == "a2c":
        return sb3.A2C("CnnPolicy", actors, n_steps=5, **shared)
    return sb3.PPO(
        "CnnPolicy", actors, n_steps=128, batch_size=128, n_epochs=4, clip_range_vf=0.2, **shared
    )


def thousands_per_cpu_second(work: Callable[[], float]) -> float:
    began = time.process_time()
    return work() / (time.process_time() - began) / 1000


def _our_rate(name: str, episodes: int, workers: int) -> float:
    both = [setting("3door", algorithm=name, reward=pay) for pay in ({"goal": 10}, SUBGOALS)]
    trainer(both[0], 1, 1)()  # compiles
    runs = [trainer(chosen, episodes, 1 if name == "dqn" else 3) for chosen in both]
    with ThreadPoolExecutor(workers) as pool:
        return thousands_per_cpu_second(lambda: sum(pool.map(lambda run: run(), runs)))


def _unchunked(activation: Any, chunk: int, layer: Any, below: Any, members: Any, _: Any) -> Any:
    """In place of `shared_layer`: all rows at once, which JAX can differentiate by itself."""
    from hierrl.algorithms.deep.sharing import joined

    return activation.apply(layer(joined(below, members)))


def measure() -> Iterator[Ratio]:
    import jax

    unit = "k steps/CPU s"
    for name, (episodes, steps, target) in LEARNERS.items():
        model = baseline(name)
        theirs = thousands_per_cpu_second(lambda m=model, n=steps: m.learn(n).num_timesteps)  # type: ignore[misc]
        ours = _our_rate(name, episodes, workers=2)
        yield Ratio(f"{name.upper()} on 3door / Stable-Baselines3", ours, theirs, unit, target)
        yield Ratio("  one run at a time", _our_rate(name, episodes, workers=1), theirs, unit)
        jax.clear_caches()
        with patch("hierrl.algorithms.deep.network.shared_layer", _unchunked):
            plain = _our_rate(name, episodes, workers=2)
        jax.clear_caches()
        yield Ratio("  its own backward pass / JAX's", ours, plain, unit)
