"""Reward machines: CRM, and the product of a large map with a machine."""

from collections.abc import Iterator
from dataclasses import replace

import numba
import numpy as np

from benchmarks.measuring import Ratio, millions_per_second, random_map, seconds, setting, trainer
from hierrl.experiments.config import Config
from hierrl.rewards.automaton import Automaton
from hierrl.rewards.product import product

REFERENCE_RATE = 0.011  # millions of steps a second, by the reference code's CRM on this task
STEPS, RUNS = 100_000, 60


@numba.njit
def tight_crm(moves: np.ndarray, label: np.ndarray, after: np.ndarray, pays: np.ndarray) -> int:
    """The same rule on the world's own table, with the machine beside it. -1 ends the episode."""
    n_stages = after.shape[0]
    q, s, u, clock = np.full((len(moves), n_stages, 4), 2.0), 0, 0, 0
    for _ in range(STEPS):
        a, ties = np.random.randint(4), 0
        if np.random.random() >= 0.1:
            best = q[s, u].max()
            for other in range(4):
                if q[s, u, other] == best:
                    ties += 1
                    a = other if ties == 1 or np.random.random() * ties < 1 else a
        to, seen = moves[s, a], label[s, a]
        for stage in range(n_stages):
            target, then = pays[stage, seen], after[stage, seen]
            if then >= 0:
                row = q[to, then]
                target += 0.9 * max(row[0], row[1], row[2], row[3])
            q[s, stage, a] += 0.5 * (target - q[s, stage, a])
        s, u, clock = to, after[u, seen], clock + 1
        if u < 0 or clock == 1000:
            s, u, clock = 0, 0, 0
    return STEPS


def _crm() -> Iterator[Ratio]:
    office = Config("office").setting("coffee and mail")
    mdp, machine = office.compile_world().mdp, office.scheme.machine_in(office.compile_world())
    assert machine is not None
    labels = [{event for event, _, _ in row} for row in mdp.labels.rows]
    edges = [[machine.follow(u, true) for true in labels] for u in range(len(machine.states))]
    number = {name: u for u, name in enumerate(machine.states)}
    after = np.array([[number.get(edge.target, -1) for edge in row] for row in edges])
    pays = np.array([[float(edge.reward) for edge in row] for row in edges])
    tables = (x.astype(int).reshape(-1, 4) for x in (mdp.tables.successor, mdp.tables.label))
    arrays = *tables, after, pays
    ours = millions_per_second(trainer(office, STEPS, RUNS))
    tight = millions_per_second(lambda: sum(tight_crm(*arrays) for _ in range(RUNS)))
    yield Ratio("CRM on Office task 3 / a tight numba loop", ours, tight, "M steps/s", 1.5)
    yield Ratio("  / the reference code, as recorded", ours, REFERENCE_RATE, "M steps/s", 1000)


def _product() -> Iterator[Ratio]:
    world = random_map(10**6, 3, legend={"m": "mud"})
    world["map"] = world["map"].replace("..", ".m", 3)
    edges = [["clean", "muddy", "mud"], ["muddy", "soaked", "mud"], ["soaked", "win", "goal", 1]]
    chosen = setting(world, machine={"edges": edges})
    plain, n_states = chosen.compile_world(), chosen.world.mdp.n_states
    automaton = Automaton(chosen.reward, chosen.scheme.machine_in(plain))
    ours = seconds(lambda: product(replace(plain.mdp), automaton, 10**7), 3) / n_states
    direct = setting(random_map(n_states, 3))
    theirs = seconds(direct.environment.build, 3) / direct.world.mdp.n_states
    what = f"A product of {n_states:,} states / compiling as many"
    yield Ratio(what, 1e9 * ours, 1e9 * theirs, "ns/state", at_most=2)


def measure() -> Iterator[Ratio]:
    yield from _crm()
    yield from _product()
