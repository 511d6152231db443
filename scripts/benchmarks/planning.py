"""Compiling, importing, value iteration and the audit."""

import copy
import tracemalloc
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from hierrl.analysis.audit import audit_problem
from scipy.sparse import csr_matrix

from benchmarks.measuring import (
    SUBGOALS,
    Ratio,
    millions_per_second,
    random_map,
    seconds,
    setting,
    trainer,
)
from hierrl.algorithms.value_iteration import planner_for
from hierrl.rewards.task import Task
from hierrl.solvers.solution import solve
from hierrl.worlds.grid.world import CustomGrid

SWEEPS = 200


def dict_search(text: str) -> int:
    """Enumerate a map of walls, keys and doors with a dict of tuples, keeping its transitions."""
    cells = {(x, y): c for y, row in enumerate(text.split()) for x, c in enumerate(row)}
    states = [next((*place, 0, "") for place, symbol in cells.items() if symbol == ">")]
    numbers, table = {states[0]: 0}, []
    for state in states:
        x, y, heading, used = state
        dx, dy = ((1, 0), (0, 1), (-1, 0), (0, -1))[heading]
        ahead = cells.get((x + dx, y + dy), "#")
        free = ahead in ".>" or ahead in used
        takes, opens = (
            ahead in "ab" and not free,
            ahead in "AB" and not free and ahead.lower() in used,
        )
        changed = (x, y, heading, "".join(sorted(used + ahead))) if takes or opens else state
        for after in (
            (x, y, (heading - 1) % 4, used),
            (x, y, (heading + 1) % 4, used),
            (x + dx, y + dy, heading, used) if free else state,
            changed if takes else state,
            changed if opens else state,
        ):
            table.append(numbers.setdefault(after, len(states)))
            if table[-1] == len(states):
                states.append(after)
    return len(states)


def quantecon_sweeps(task: Task) -> Any:
    from quantecon.markov import DiscreteDP

    mdp, t = task.mdp, task.mdp.tables
    n, actions = mdp.n_states + 2, mdp.n_actions
    endings = np.arange(mdp.n_states * actions, n * actions)
    chance = np.append(
        np.ones(t.label.size) if mdp.deterministic else t.probability, np.ones(endings.size)
    )
    p = csr_matrix(
        (chance, (np.append(mdp.pair_of_edge, endings), np.append(t.successor, endings // actions)))
    )
    r = np.append(mdp.per_pair(task.edge_reward), np.zeros(endings.size))
    model = DiscreteDP(r, p, task.gamma, *np.divmod(np.arange(n * actions), actions))

    def sweep() -> np.ndarray:
        v, fresh = np.zeros(n), np.zeros(n)
        for _ in range(SWEEPS):
            v, fresh = model.bellman_operator(v, Tv=fresh), v
        return v

    np.testing.assert_allclose(sweep(), planner_for(task).advance(SWEEPS).v, atol=1e-9)
    return sweep


def _value_iteration() -> Iterator[Ratio]:
    for kind, slip, target in (("deterministic", 0, 5), ("slippery", 0.2, 2)):
        # A step penalty changes every value in every sweep, so no block can be skipped.
        for name, reward in (("subgoals", SUBGOALS), ("step penalty", SUBGOALS | {"step": -0.01})):
            task = setting(random_map(10**5, 2, slip=slip), reward=reward, gamma=0.99).task()
            backups = SWEEPS * task.mdp.n_states * task.mdp.n_actions / 1e6
            ours = seconds(lambda task=task: planner_for(task).advance(SWEEPS))  # type: ignore[misc]
            theirs = seconds(quantecon_sweeps(task), 3)
            what = f"Value iteration, {kind}, {name} / QuantEcon"
            yield Ratio(what, backups / ours, backups / theirs, "M backups/s", target)


def _compiler() -> Iterator[Ratio]:
    keys = random_map(10**6, 3)
    spec = CustomGrid(**keys)
    n_states = spec.build().mdp.n_states
    ours = millions_per_second(lambda: spec.build().mdp.n_states)
    theirs = millions_per_second(lambda: dict_search(keys["map"]), 1)
    yield Ratio(f"Compiling {n_states:,} states / a dict of tuples", ours, theirs, "M states/s", 20)
    for name, slip in (("its peak memory", 0), ("with slip", 0.1)):
        tracemalloc.start()
        CustomGrid(**keys, slip=slip).build()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield Ratio(f"  {name} / the limit", peak / n_states, 300, "bytes/state", at_most=1)


def _audit_against_a_solve(name: str, world: dict[str, Any], reward: dict[str, int]) -> Ratio:
    problem, found = setting(world, reward=reward, gamma=0.99), dict[str, Any]()
    whole = seconds(lambda: found.update(audit_problem(problem)), 1)
    once = seconds(lambda: solve(problem.task()), 3)
    what = f"Audit, {found['states']:,} states, {name} / one solve"
    return Ratio(what, whole, once, "s", at_most=20 + 3 * len(found["breakpoints"]))


def _audit() -> Iterator[Ratio]:
    for world in ("4door", {"name": "grid", "map": ">.G", "moves": "compass"}):  # to compile
        audit_problem(setting(world, reward=SUBGOALS))
    yield _audit_against_a_solve("keys and doors", random_map(10**6, 4), SUBGOALS)
    with_balls = random_map(600_000, 4)
    with_balls["map"] = with_balls["map"][::-1].replace(".", "o", 2)[::-1]
    yield _audit_against_a_solve("and balls off the path", with_balls, SUBGOALS | {"ball": 1})
    floor = "\n".join(["." * 1000] * 1000)
    room = {"name": "grid", "map": f">{floor[1:-1]}G", "moves": "compass"}
    yield _audit_against_a_solve("an empty room", room, {"goal": 10})


def measure() -> Iterator[Ratio]:
    yield from _value_iteration()
    yield from _compiler()
    yield from _audit()


def copying_search(env_id: str) -> int:
    start: Any = gymnasium.make(env_id).unwrapped
    start.reset(seed=0)
    seen, waiting = set(), [start]
    while waiting:
        here = waiting.pop()
        for action in range(7):
            env = copy.deepcopy(here)
            ended = env.step(action)[2]
            key = env.grid.encode().tobytes(), *map(int, env.agent_pos), env.agent_dir
            if not ended and key not in seen:
                seen.add(key)
                waiting.append(env)
    return len(seen)


def measure_import() -> Iterator[Ratio]:
    keys = {"name": "gymnasium", "id": "MiniGrid-DoorKey-8x8-v0", "max_steps": 640}
    ours, theirs = (
        seconds(lambda: setting(keys), 3),
        seconds(lambda: copying_search(str(keys["id"])), 1),
    )
    yield Ratio(
        "Importing DoorKey-8x8 / a deep copy per step", 1 / ours, 1 / theirs, "imports/s", 20
    )
    imported, own = (
        millions_per_second(trainer(setting(world), 1000, 30))
        for world in (keys, random_map(9152, 5, max_steps=640))
    )
    yield Ratio("Q-learning on it / on a map of its size", imported, own, "M steps/s", 0.9)
