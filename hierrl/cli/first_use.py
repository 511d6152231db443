"""A first use compiles many kernels, and numba compiles one at a time.

So while the command compiles those for its world and its learner, a second process compiles those
that evaluate a policy, which every world shares. They meet only in the kernel cache.
"""

import atexit
import subprocess
import sys

from hierrl.files import cache_folder

_NOTICE = "Compiling for this machine. That takes some seconds, and is kept for next time.\n"


def on_first_compilation() -> None:
    from hierrl.experiments.executors import default_workers

    sys.stderr.write(_NOTICE)
    if default_workers() > 1 and cache_folder("kernels"):
        # With -P, no file in the current folder can stand in for a module.
        command, nowhere = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
        second = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
        atexit.register(second.wait)
        atexit.register(second.kill)


def _evaluate_a_policy() -> None:
    """In the order in which commands come to need these kernels."""
    import numpy as np

    from hierrl.evaluation.exact import expectations
    from hierrl.evaluation.policy import greedy
    from hierrl.evaluation.rollouts import play
    from hierrl.evaluation.success import successful
    from hierrl.mdp.enumeration import Outcome, enumerate_world
    from hierrl.mdp.graph import shortest_path
    from hierrl.rewards.task import Task
    from hierrl.theory.structure import Structure

    mdp, _ = enumerate_world(
        lambda state, action: [Outcome(won=True)],
        {0: 1.0},
        actions=("win",),
        events=("goal", "step"),
        max_steps=1,
        max_states=1,
    )
    task, policy = Task(mdp, {"goal": 1.0}, 0.9), greedy(np.zeros((1, 1)))
    successful(mdp, policy)
    _ = Structure(task).fewest_subgoals
    shortest_path(mdp, 0, np.ones(1, bool))
    expectations(mdp, policy, np.arange(1), 1)
    play(task, policy, np.zeros(1, np.uint64), 1, 1)


if __name__ == "__main__":
    _evaluate_a_policy()
