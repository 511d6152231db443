"""The check on every import: play the real environment beside its model, and compare."""

from collections.abc import Callable

import numpy as np

from hierrl.errors import InputError
from hierrl.mdp.graph import goal_distance
from hierrl.mdp.model import MDP


class MismatchError(InputError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"the real environment and its model disagree: {what}. It has hidden state or random "
            "dynamics that the model cannot hold. Turn that feature off, or write the rules as a "
            "`function` world."
        )


def replay(
    mdp: MDP,
    reset: Callable[[int], int],
    step: Callable[[int, int], tuple[int, bool]],
    steps: int,
) -> None:
    """Play about `steps` steps: half at random, half mostly toward the goal, to get to late states.

    `reset(episode)` returns the model's state. `step(s, a)` returns the next, and whether the
    real episode was cut short. Each raises MismatchError if the model cannot explain what it saw.
    """
    rng, episode = np.random.default_rng(0), 0
    toward_goal = mdp.per_pair(goal_distance(mdp)[mdp.tables.successor].astype(float)).argmin(
        axis=1
    )
    for randomness in (1.0, 0.3):
        left = steps // 2
        while left > 0:
            s, episode = reset(episode), episode + 1
            for _ in range(min(mdp.max_steps, steps)):
                a = rng.integers(mdp.n_actions) if rng.random() < randomness else toward_goal[s]
                (s, truncated), left = step(s, int(a)), left - 1
                if truncated or s >= mdp.n_states:
                    break
