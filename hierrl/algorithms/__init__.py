"""The registry of algorithms. Each is a config block that knows how to train."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hierrl.algorithms.base import Algorithm

# name: (its block, what it is)
ALGORITHMS = {
    "value-iteration": ("value_iteration:Planner", "synchronous sweeps over the known model"),
    "q-learning": ("q_learning:QLearning", "tabular and epsilon-greedy"),
    "crm": ("q_learning:CRM", "Q-learning that updates every state of a reward machine"),
    "rmax": ("rmax:Rmax", "the lecture's optimistic, model-based learner"),
    "dqn": ("deep.blocks:DQN", "deep Q-learning (needs the `deep` extra)"),
    "a2c": ("deep.blocks:A2C", "advantage actor-critic (needs the `deep` extra)"),
    "ppo": ("deep.blocks:PPO", "proximal policy optimisation (needs the `deep` extra)"),
}


def algorithm_block(name: str) -> type["Algorithm"]:
    return resolve_name(f"{__name__}.{ALGORITHMS[name][0]}")
