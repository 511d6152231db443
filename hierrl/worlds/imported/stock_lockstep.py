"""Checking the compiled MiniGrid rules against real episodes, as `lockstep` checks a search."""

from collections.abc import Callable
from random import Random
from typing import Any

import numpy as np

from hierrl.mdp.enumeration import Happening
from hierrl.mdp.model import MDP
from hierrl.worlds.imported.minigrid import MiniGrid
from hierrl.worlds.imported.taps import Taps

_RANDOM_STEPS = 20  # after each walk


def _walks(mdp: MDP) -> list[list[int]]:
    """Return a shortest way to each label. States are numbered breadth first."""
    t, walks = mdp.tables, []
    arrival, first = np.empty(t.n_states + 2, np.uint32), np.empty(len(mdp.labels.rows), np.uint32)
    backward = np.arange(t.label.size, dtype=np.uint32)[::-1]
    arrival[t.successor[::-1]], first[t.label[::-1]] = backward, backward  # the last write stays
    for edge in first[mdp.labels.occurs].tolist():
        walks.append([edge])
        while s := walks[-1][-1] // t.n_actions:
            walks[-1].append(int(arrival[s]))
    return [[edge % t.n_actions for edge in reversed(walk)] for walk in walks]


def agrees(env: Any, seed: int, mdp: MDP, is_in: Callable[[int], bool]) -> bool:
    """Walk to each kind of event and on at random. Compare states, events, rewards and endings."""
    family, rng, t = MiniGrid(env), Random(0), mdp.tables
    taps = Taps(family)
    step = taps.tap(env, "native")
    vars(env).update(family.methods())
    assert step is not None
    for walk in _walks(mdp):
        env.reset(seed=seed)
        family.after_reset()
        s = 0
        for action in [*walk, *rng.choices(range(t.n_actions), k=_RANDOM_STEPS)]:
            taps.begin_step()
            env.step_count = -1  # which holds the goal's time factor at 1
            _, reward, ended, _, _ = step(action)
            won = bool(ended and family.verdict(reward))
            seen = Happening(tuple(family.happened), (("native", float(reward)),), won)
            s, label = int(t.successor[edge := s * t.n_actions + action]), t.label[edge]
            if seen.occurrences() != list(mdp.labels.rows[label]) or ended != (s >= t.n_states):
                return False
            if ended:
                break
            if not is_in(s):
                return False
    return True
