"""Random MDPs of the kinds that the statements are about."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from hierrl.mdp.enumeration import Outcome, enumerate_world
from hierrl.mdp.labels import Labels
from hierrl.mdp.model import MDP, Tables
from hierrl.rewards.task import Task

ACTIONS = ("a", "b", "c")
WIN = Outcome(won=True)


def paid(state: int) -> Outcome:
    return Outcome(state, ["subgoal"])


def graph_task(
    moves: Sequence[Sequence[Outcome]], goal: float, subgoal: float, gamma: float
) -> Task:
    """State s has the listed moves, and starts at 0. Its other actions stay where they are."""
    mdp, _ = enumerate_world(
        lambda s, a: [moves[s][a] if a < len(moves[s]) else Outcome(s)],
        {0: 1.0},
        actions=ACTIONS,
        events=("goal", "subgoal", "step"),
        max_steps=1000,
        max_states=len(moves),
    )
    return Task(mdp, {"goal": goal, "subgoal": subgoal}, gamma)


def rooms(
    rng: np.random.Generator, n_rooms: int, branching: bool, gamma: float, ratio: float
) -> Task:
    """Rooms, each a hallway and then a tangle, joined by paid one-way doors.

    Each room has a door to the next, and the last has the goal. With `branching`, there are more
    doors to later rooms, and more goals.
    """
    hallway = int(rng.integers(0, 6))
    sizes = hallway + rng.integers(2, 8, n_rooms)
    entrances = np.cumsum([0, *sizes]).tolist()
    moves: list[list[Outcome]] = []
    for room, (first, end) in enumerate(pairwise(entrances)):
        tangle = np.arange(first + hallway, end)
        for s in range(first, end):
            onward = s + 1 if s + 1 < end else first
            aside = rng.choice(tangle) if s in tangle else rng.integers(first, s + 1)
            moves.append([Outcome(onward), Outcome(int(aside))])
        later = entrances[room + 1 : -1]
        exits = [paid(later[0]) if later else WIN]
        if branching:
            exits += [paid(entrance) for entrance in later[1:] if rng.random() < 0.6]
            exits += [WIN] if room and rng.random() < 0.6 else []
        for s, way_out in zip(rng.permutation(tangle), exits, strict=False):
            moves[s].append(way_out)
    subgoal = rng.uniform(0.5, 2)
    return graph_task(moves, ratio * subgoal, subgoal, gamma)


def random_transitions(rng: np.random.Generator, n_states: int, n_actions: int) -> np.ndarray:
    """Return P[S, A, S], anywhere from nearly deterministic to nearly uniform."""
    return rng.dirichlet(np.full(n_states, rng.choice([0.05, 0.5, 3.0])), (n_states, n_actions))


def dense_mdp(p: np.ndarray) -> MDP:
    """Return the MDP of P[S, A, S]. Pair i's edges have the label i + 1."""
    n_states, n_actions, _ = p.shape
    pairs = n_states * n_actions
    tables = Tables(
        n_states,
        n_actions,
        np.arange(0, p.size + 1, n_states, dtype=np.uint32),
        np.tile(np.arange(n_states, dtype=np.uint32), pairs),
        p.flatten(),
        np.repeat(np.arange(1, pairs + 1, dtype=np.uint32), n_states),
        np.zeros(1, np.uint32),
        np.ones(1),
    )
    return MDP(tables, Labels.none(), ACTIONS[:n_actions], 1000)
