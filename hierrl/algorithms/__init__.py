"""The registry of algorithms. Each is a config block that knows how to train."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hierrl.algorithms.base import Algorithm

# name: (its block, what it is)
ALGORITHMS = {
    "value-iteration": ("value_iteration:Planner", "synchronous sweeps over the known model"),
    "q-learning": ("tabular.blocks:QLearning", "tabular and epsilon-greedy"),
    "sarsa": ("tabular.blocks:Sarsa", "on-policy: learns from the action that it takes next"),
    "expected-sarsa": ("tabular.blocks:ExpectedSarsa", "SARSA, averaged over the next action"),
    "double-q": ("tabular.blocks:DoubleQ", "two tables, against the bias of a maximum"),
    "dyna-q": ("tabular.blocks:DynaQ", "Q-learning that also replays a learnt model"),
    "crm": ("tabular.blocks:CRM", "Q-learning that updates every state of a reward machine"),
    "rmax": ("rmax:Rmax", "the lecture's optimistic, model-based learner"),
    "dqn": ("deep.blocks:DQN", "deep Q-learning (needs the `deep` extra)"),
    "a2c": ("deep.blocks:A2C", "advantage actor-critic (needs the `deep` extra)"),
    "ppo": ("deep.blocks:PPO", "proximal policy optimisation (needs the `deep` extra)"),
}


def algorithm_block(name: str) -> type["Algorithm"]:
    return resolve_name(f"{__name__}.{ALGORITHMS[name][0]}")
