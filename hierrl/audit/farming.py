"""The events that can be farmed: whether they are, by what loop, and from what amount."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np

from hierrl.audit.judge import Judge, repeatable_events
from hierrl.audit.report import Farming
from hierrl.audit.thresholds import by_itself, farmed_range
from hierrl.evaluation.optimum import Optimum
from hierrl.evaluation.repeats import places
from hierrl.mdp.graph import action_names, loop_through, on_cycle
from hierrl.rewards.block import OWN_REWARDS
from hierrl.rewards.task import Task
from hierrl.solvers.breakpoints import round_between
from hierrl.solvers.paths import Moves, follow
from hierrl.solvers.solution import discount
from hierrl.worlds.base import World

_BONUSES = "own bonuses"


def _likeliest_action(links: np.ndarray) -> int:
    chances = Counter[int]()
    for link in links:
        chances[int(link["action"])] += link["probability"]
    return min(chances, key=lambda a: (-round(chances[a], 9), a))


def _loop(optimum: Optimum, key: str) -> tuple[list[str], int] | None:
    """Return the likeliest loop by which the policy is paid again, and the state it starts in."""
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import dijkstra

    mdp, chain, paid = optimum.task.mdp, optimum.chain, optimum.task.paid_edges(key)
    last = optimum.endless_links(paid)
    if last.size:
        last = last[chain.links["edge"][last] == chain.links["edge"][last].min()]
    elif optimum.repeats(paid).most:
        last = optimum.repeats(paid).commonest_links
    else:
        return None
    source, target, n = places(mdp, chain)
    cost = csr_matrix((chain.links["probability"], (source, target)), (n, n))
    cost.data = 0.01 - np.log(np.clip(cost.data, 1e-300, 1))
    before = dijkstra(cost, indices=target[last[0]], return_predecessors=True)[1]
    way = [source[last[0]]]
    while way[-1] != target[last[0]]:
        way.append(before[way[-1]])
    on_the_way = np.flatnonzero(np.isin(source, way))
    steps = [
        on_the_way[(source[on_the_way] == a) & (target[on_the_way] == b)] for b, a in pairwise(way)
    ]
    links = [chain.links[step] for step in [*reversed(steps), last]]
    first_node = links[0]["source"][0]
    return [mdp.actions[_likeliest_action(x)] for x in links], int(chain.keys[first_node])


def _any_loop(task: Task, key: str) -> tuple[list[str], int]:
    edge = int((task.paid_edges(key) & on_cycle(task.mdp)).argmax())
    loop = loop_through(task.mdp, edge) or [edge]
    return action_names(task.mdp, loop), int(task.mdp.source[loop[0]])


def _is_shaping_on_cycles(task: Task, key: str) -> bool:
    """Whether what the event pays on cycles is gamma Phi(s') - Phi(s) for some Phi.

    A constant bonus would fit a constant Phi, so something on a cycle must cost, too.
    """
    mdp, t, gamma = task.mdp, task.mdp.tables, discount(task.gamma)
    cyclic, pay = np.flatnonzero(on_cycle(mdp)), task.pay_of(key)[t.label]
    chosen = np.zeros(mdp.n_states, np.uint32)
    chosen[mdp.source[cyclic]] = cyclic
    v = follow(Moves(t.n_actions, t.successor, pay), gamma, chosen)[0]  # then V = -Phi on any path
    residual = pay[cyclic] + gamma * v[t.successor[cyclic]] - v[mdp.source[cyclic]]
    return pay[cyclic].min() < 0 and np.abs(residual).max() <= 1e-6 * np.abs(pay).max()


def _with_bonuses_apart(task: Task, key: str) -> Task:
    """Make an event of what the task's own reward pays in mid-episode.

    Scaling all of it changes nothing, so this is the amount that its author can lower.
    """
    labels, bonus = task.mdp.labels, (task.pay_of(key) > 0) & ~task.mdp.labels.ends
    rows = [
        [(_BONUSES if event == key and apart else event, *rest) for event, *rest in row]
        for row, apart in zip(labels.rows, bonus, strict=True)
    ]
    labels = replace(labels, events=(*labels.events, _BONUSES), rows=rows)  # type: ignore[arg-type]
    amounts = {**task.amounts, _BONUSES: task.amounts[key]}
    return Task(replace(task.mdp, labels=labels), amounts, task.gamma)


def _entry(judge: Judge, optimum: Optimum, world: World, key: str) -> Farming | None:
    task, alone, varied = optimum.task, by_itself(optimum.task, key), key
    farmed = threshold = until = ours = theirs = loop = None
    if optimum.resolved:
        farmed = judge.farms(optimum, key)
        if key in OWN_REWARDS and (farmed or not _is_shaping_on_cycles(task, key)):
            alone, varied = _with_bonuses_apart(alone, key), _BONUSES
        threshold, until = farmed_range(judge, alone, varied, (task, key))
        if farmed:
            loop = _loop(optimum, key)
        elif threshold is None:
            return None
        else:
            above = round_between(abs(threshold), abs(until or 1.1 * threshold) or 1.0)
            richer = alone.paying({varied: np.copysign(above, task.amounts[key])})
            loop = _loop(judge.optimum(richer, level=True), varied)
        ours, theirs = optimum.repeats(task.paid_edges(key)), judge.baseline_repeats(task, key)
    actions, s = loop or _any_loop(task, key)
    return Farming(
        event=key,
        kind=key if key in OWN_REWARDS else "wrapper" if key in task.mdp.labels.coded else "event",
        amount=task.amounts[key],
        farmed=farmed,
        threshold=threshold,
        until=until,
        repeats=round(ours.expected - theirs.expected, 9) if ours and theirs else None,
        baseline_repeats=round(theirs.expected, 9) if theirs else None,
        repeats_sampled=any(repeats and repeats.is_sampled for repeats in (ours, theirs)),
        loop=actions,
        at=world.describe(s),
    )


def farming(judge: Judge, optimum: Optimum, world: World) -> tuple[list[Farming], list[str]]:
    """Return the events that some amount would get farmed, and the others that pay on a cycle."""
    found = {key: _entry(judge, optimum, world, key) for key in repeatable_events(optimum.task)}
    return [e for e in found.values() if e], [key for key, entry in found.items() if not entry]
