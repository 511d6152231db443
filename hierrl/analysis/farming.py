"""Paid events that lie on a cycle, and the amount at which looping beats finishing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hierrl.analysis.breakpoints import envelope, overwhelming
from hierrl.analysis.optimum import Optimum
from hierrl.analysis.structure import Structure
from hierrl.mdp.graph import action_names, shortest_path
from hierrl.mdp.model import MDP
from hierrl.rewards.task import Task

_PRECISION = 1e-4  # relative, of a threshold in a world with chance


def loop_through(mdp: MDP, edge: int) -> list[int]:
    """Return a shortest cycle that ends with this edge."""
    last = np.zeros(mdp.tables.label.size, bool)
    last[edge] = True
    return shortest_path(mdp, int(mdp.tables.successor[edge]), last) or []


def _exact_threshold(task: Task, event: str) -> tuple[float | None, int | None]:
    """Return the threshold, and a paying edge of the loop that is optimal just above it."""
    paid = task.paid_edges(event)
    for amount, line in envelope(
        task, event, 0.0, overwhelming(task, event, 2 * task.mdp.n_states)
    ):
        if paid[line.loop].any():
            return amount, int(line.loop[paid[line.loop]][0])
    return None, None


def _searched_threshold(task: Task, event: str, limit: int) -> float | None:
    def is_farmed(amount: float) -> bool:
        return event in Optimum(task.paying({event: amount}), limit).farmed

    low, high = 1e-9 * task.amounts[event], 1e9 * task.amounts[event]
    if not is_farmed(high):
        return None
    while high > low * (1 + _PRECISION):
        middle = (low * high) ** 0.5
        low, high = (low, middle) if is_farmed(middle) else (middle, high)
    return float(f"{high:.4g}")


def farmable_events(
    structure: Structure, optimum: Optimum, describe: Callable[[int], str]
) -> list[dict[str, Any]]:
    task, mdp, found = optimum.task, structure.mdp, []
    for event in task.intermediate_events if structure.repeatable.size else []:
        cyclic = structure.repeatable[structure.task.paid_edges(event)[structure.repeatable]]
        if not cyclic.size:
            continue
        alone = task.paying({other: 0 for other in task.intermediate_events if other != event})
        threshold = edge = None
        if optimum.resolved and task.mdp.predictable:
            threshold, edge = _exact_threshold(alone, event)
        elif optimum.resolved and task.amounts[event] > 0:
            threshold = _searched_threshold(alone, event, optimum.limit)
        loop = loop_through(mdp, optimum.farmed.get(event, cyclic[0] if edge is None else edge))
        found.append(
            {
                "event": event,
                "amount": task.amounts[event],
                "threshold": threshold,
                "farmed": event in optimum.farmed if optimum.resolved else None,
                "loop": action_names(mdp, loop),
                "at": describe(mdp.source[loop[0]]),
            }
        )
    return found
