"""What is worth paying for: events on the best path, and cells that every win must enter."""

from collections.abc import Sequence

import numpy as np

from hierrl.evaluation.policy import greedy
from hierrl.evaluation.rollouts import trace
from hierrl.experiments.settings import Setting
from hierrl.mdp.graph import UNREACHABLE, on_cycle, steps_until
from hierrl.mdp.model import MDP
from hierrl.rewards.block import OWN_REWARDS, event_of
from hierrl.solvers.solution import solve
from hierrl.streams import Purpose, streams

MOST_SUBGOALS = 12
_EVERY_STEP = ("step", "survive")
_TRIED_CELLS = 48


def _best_path(baseline: Setting) -> np.ndarray:
    """Return the edges of an episode of the optimal policy; with chance, of one that wins."""
    task = baseline.task()
    policy, t = greedy(solve(task).q), task.mdp.tables
    for run in range(20):
        path = trace(
            t, policy, streams(0, range(run, run + 1), Purpose.EVALUATION), baseline.limit
        )[1]
        if t.successor[path[-1]] == task.mdp.won:
            break
    return path


def evenly(items: Sequence[str], most: int) -> list[str]:
    places = np.linspace(0, len(items) - 1, min(most, len(items)) + 1)[1:].round()
    return list(items) if len(items) <= most else [items[int(i)] for i in np.unique(places)]


def _keys_on_the_path(baseline: Setting) -> list[str]:
    """A wrapper's bonus counts only in a world that has no events of its own there."""
    mdp, labels = baseline.world.mdp, baseline.world.mdp.labels
    rows = (labels.rows[label] for label in mdp.tables.label[_best_path(baseline)[:-1]])
    found = dict.fromkeys(
        event if thing is None else f"{event}/{thing}"
        for row in rows
        for event, thing, count in row
        if count > 0 and event not in (*_EVERY_STEP, *OWN_REWARDS)
    )
    return [key for key in found if key not in labels.coded] or list(found)


def may_repeat(mdp: MDP, event: str) -> bool:
    """`once` would pay a wrapper for the first of its subgoals alone, so look for a cycle."""
    if event not in mdp.labels.coded:
        return event not in mdp.labels.single_use
    return bool((mdp.labels.count(event) > 0)[mdp.tables.label][on_cycle(mdp)].any())


def events_on_the_way(layouts: Sequence[Setting]) -> list[str]:
    """Return reward keys, in the order of the path. An object must be on it in every layout."""
    first, *others = map(_keys_on_the_path, layouts)
    carried = []
    for key in first:
        event = event_of(key)
        if all(key in keys for keys in others):
            carried.append(key)
        elif all(any(event_of(other) == event for other in keys) for keys in others):
            carried.append(event)
    return evenly(list(dict.fromkeys(carried)), MOST_SUBGOALS)


def events_astray(layouts: Sequence[Setting]) -> list[str]:
    """Return the events that can happen, but do not on any layout's best path."""
    labels = layouts[0].world.mdp.labels
    needed = {event_of(key) for layout in layouts for key in _keys_on_the_path(layout)}
    possible = (
        event
        for label in np.flatnonzero(labels.occurs).tolist()
        for event, *_ in labels.rows[label]
    )
    others = (*needed, *_EVERY_STEP, *labels.coded, "goal")
    return [event for event in dict.fromkeys(possible) if event not in others]


def bottlenecks(baseline: Setting) -> dict[str, tuple[int, int]]:
    """Return, by a name for each, cells of the best path without which nothing wins."""
    world, mdp = baseline.world, baseline.world.mdp
    if world.cell_of is None:
        return {}
    plain, origin = world.beneath or (world, slice(None))
    cells, t = plain.cells[origin], mdp.tables
    entered = np.append(cells, [-1, -1])[t.successor]
    on_the_path = dict.fromkeys(entered[_best_path(baseline)].tolist())
    places = {
        f"cell_{c >> 32}_{c & 0xFFFFFFFF}": c for c in on_the_path if c not in (-1, *cells[t.start])
    }

    def is_needed(cell: int) -> bool:
        without_it = steps_until(mdp, t.successor == mdp.won, entered != cell)
        return bool((without_it[t.start] == UNREACHABLE).all())

    needed = [name for name in evenly(list(places), _TRIED_CELLS) if is_needed(places[name])]
    return {name: (places[name] >> 32, places[name] & 0xFFFFFFFF) for name in needed}
