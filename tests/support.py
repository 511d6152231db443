"""Short ways to build what the tests need."""

from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import assume
from hypothesis import strategies as st

import hierrl
from hierrl.experiments.config import Config
from hierrl.solvers.solution import solve
from hierrl.streams import Purpose, streams

ROOT = Path(__file__).parent.parent
DOORKEY = {"name": "gymnasium", "id": "MiniGrid-DoorKey-5x5-v0"}
SUBGOALS = {"goal": 10, "ball": 1, "key": 2, "door": 2}


def reference(name):
    return pd.read_csv(ROOT / "tests" / "data" / name)


def grid(rows, **keys):
    return {"name": "grid", "map": "\n".join(rows.split()), **keys}


def gym(env_id, **keys):
    return {"name": "gymnasium", "id": env_id, **keys}


def function(step, start=0, actions=("go",), **keys):
    return {"name": "function", "step": step, "start": start, "actions": actions, **keys}


def config(environment, reward=None, **keys):
    return {"environment": environment, **({} if reward is None else {"reward": reward}), **keys}


def setting(*arguments, **keys):
    return Config(config(*arguments, **keys)).setting().compiled()


def task(*arguments, **keys):
    return setting(*arguments, **keys).task()


def world_of(*arguments, **keys):
    return setting(*arguments, **keys).world


def optimal_value(a_task):
    return solve(a_task).start_value


def audit(*arguments, learn=False, **keys):
    return hierrl.audit(config(*arguments, **keys), learn=learn)["settings"]["default"]


def train(chosen, checkpoints=None, runs=range(1)):
    """Return the snapshot at the last checkpoint."""
    problem, rngs = chosen, streams(chosen.seed, runs, Purpose.TRAINING)
    observed = chosen.algorithm.observe(problem.world)
    checkpoints = chosen.checkpoints if checkpoints is None else checkpoints
    return list(chosen.algorithm.train(problem.task(), observed, checkpoints, rngs))[-1]


def dense(a_task):
    """Return P[S, A, S + 2] and R[S, A]."""
    mdp, t = a_task.mdp, a_task.mdp.tables
    chance, rewards = t.probability if t.first.size else 1.0, a_task.edge_reward
    p = np.zeros((mdp.n_states * mdp.n_actions, mdp.n_states + 2))
    np.add.at(p, (mdp.pair_of_edge, t.successor), chance)
    p, r = p.reshape(*mdp.legal.shape, -1), np.bincount(mdp.pair_of_edge, chance * rewards)
    own = p, r.reshape(mdp.legal.shape)
    return [(1 - t.slip) * x + t.slip * x.mean(axis=1, keepdims=True) if t.slip else x for x in own]


@st.composite
def maps(draw, symbols="......#~*o0123aA"):
    """Small maps that parse. The goal may be unreachable."""
    width, height = draw(st.integers(2, 4)), draw(st.integers(2, 3))
    size = width * height - 3
    cells = draw(st.lists(st.sampled_from(symbols), min_size=size, max_size=size))
    cells = draw(st.permutations([*cells, "G", "a", draw(st.sampled_from(">v<^"))]))
    return " ".join("".join(cells[y * width : (y + 1) * width]) for y in range(height))


def unless_unwinnable(build, *arguments, **keys):
    try:
        return build(*arguments, **keys)
    except hierrl.InputError as error:
        assume("unreachable" not in str(error))
        raise
