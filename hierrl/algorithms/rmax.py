"""Rmax, from section 2.1 of the lecture.

A pair is known once it has been tried m times, and its counts then freeze. The learner plans in
the induced MDP, where an unknown pair is worth V_max = R_max / (1 - gamma). It is given the
expected rewards R(s, a); all that it knows of the transitions is its own counts.

Planning is lazy. Values only fall as pairs become known, so stale ones are upper bounds. The
greedy actions in a state are therefore optimal once every state that they lead to has a
consistent value, and only those states are revised.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from hierrl.algorithms.base import Algorithm, Snapshot
from hierrl.config.schema import Amount, Steps, one_of
from hierrl.errors import InputError
from hierrl.evaluation.policy import best_actions, contains, greedy, pick
from hierrl.jit import helper, i64, kernel, tight_kernel, u32
from hierrl.mdp.labels import Labels
from hierrl.mdp.model import MDP, Tables, sample_edge, sample_start
from hierrl.progress import stop_if_asked
from hierrl.rewards.task import Task
from hierrl.solvers.bellman import TIE_TOLERANCE
from hierrl.solvers.solution import Solution, solve_rewards
from hierrl.streams import draw
from hierrl.worlds.base import World

# Relative precision of the values while learning, before and after a pair shows two outcomes.
_EXACT, _SAMPLED = 1e-13, 1e-6
_SLICE = 2**22  # steps and revisions per kernel call

_PAIR = np.dtype([("reward", "f8"), ("first", "i4"), ("tries", "i4"), ("known", "?")], align=True)
_COUNT = np.dtype([("successor", "u4"), ("n", "i4"), ("next", "i4")])  # a linked list per pair
_STATE = np.dtype([("ties", "u8"), ("settled", "i8"), ("seen", "i8")])
_TOTALS = np.dtype(
    [(name, "i8") for name in ("episodes", "steps", "counts", "ripe", "epoch", "passes", "work")]
    + [("precision", "f8"), ("returns", "f8")]
)


class Model(NamedTuple):
    """All that the learner knows."""

    m: int
    gamma: float
    v_max: float
    negligible: float  # less than any reward within the time limit is worth
    pairs: np.ndarray  # _PAIR[S * A]
    counts: np.ndarray  # _COUNT[]: n(s, a, s')
    v: np.ndarray  # float64[S + 2]: upper bounds on the induced MDP's values
    states: np.ndarray  # _STATE[S]: `ties` is up to date if `settled` is the current epoch
    totals: np.ndarray  # _TOTALS[1]
    ripe: np.ndarray  # pairs that have reached m tries, but are not yet planned with
    queue: np.ndarray
    q: np.ndarray  # float64[1, A]: scratch


@helper
def _q(model: Model, s: int, index: int) -> float:
    """Return Q(s, a), solving for the pair's own self-loop rather than iterating on it."""
    pair = model.pairs[u32(index)]
    if not pair["known"]:
        return model.v_max if pair["reward"] > -np.inf else -np.inf
    future, stays, i = 0.0, 0.0, pair["first"]
    while i >= 0:
        count = model.counts[i]
        if count["successor"] == s:
            stays = count["n"] / model.m
        else:
            future += count["n"] / model.m * model.v[count["successor"]]
        i = count["next"]
    return (pair["reward"] + model.gamma * future) / (1 - model.gamma * stays)


@helper
def _revise(model: Model, s: int) -> bool:
    """Back up one state, and return whether its value fell."""
    best, n_actions = -np.inf, model.q.shape[1]
    for a in range(n_actions):
        model.q[0, a] = _q(model, s, s * n_actions + a)
        best = max(best, model.q[0, a])
    model.states[s]["ties"] = best_actions(model.q, 0, TIE_TOLERANCE)
    fall, model.v[s] = model.v[s] - best, best
    return fall > model.totals[0]["precision"] * abs(best) + model.negligible


@tight_kernel
def _settle(model: Model, root: int) -> None:
    """Revise the states that the greedy actions lead to, until none of their values falls."""
    totals, queue, n_actions = model.totals[0], model.queue, model.q.shape[1]
    fell = True
    while fell:
        totals["passes"] += 1
        queue[0], model.states[root]["seen"] = root, totals["passes"]
        head, tail, fell = 0, 1, False
        while head < tail:
            s, head = queue[head], head + 1
            fell |= _revise(model, s)
            for a in range(n_actions):
                pair = model.pairs[s * n_actions + a]
                i = pair["first"] if pair["known"] and contains(model.states[s]["ties"], a) else -1
                while i >= 0:
                    to, i = model.counts[i]["successor"], model.counts[i]["next"]
                    if to < model.states.size:
                        state = model.states[to]
                        if (
                            state["settled"] != totals["epoch"]
                            and state["seen"] != totals["passes"]
                        ):
                            state["seen"], queue[tail], tail = totals["passes"], to, tail + 1
        totals["work"] += tail
        for j in range(tail - 1, -1, -1):
            if fell:
                _revise(model, queue[j])
            else:
                model.states[queue[j]]["settled"] = totals["epoch"]


@helper
def _count(model: Model, index: int, successor: int) -> None:
    pair, totals = model.pairs[index], model.totals[0]
    if pair["tries"] == model.m:
        return
    i = pair["first"]
    while i >= 0 and model.counts[i]["successor"] != successor:
        i = model.counts[i]["next"]
    if i < 0:
        if pair["first"] >= 0:
            totals["precision"] = _SAMPLED
        i = totals["counts"]
        model.counts[i]["successor"], model.counts[i]["next"] = successor, pair["first"]
        pair["first"], totals["counts"] = i, i + 1
    model.counts[i]["n"] += 1
    pair["tries"] += 1
    if pair["tries"] == model.m:
        model.ripe[totals["ripe"]] = index
        totals["ripe"] += 1


@helper
def _admit_ripe_pairs(model: Model) -> None:
    totals = model.totals[0]
    for index in model.ripe[: totals["ripe"]]:
        model.pairs[index]["known"] = True
        s, a = divmod(index, model.q.shape[1])
        # While another unknown pair keeps the state's value up, no other state is affected.
        if _revise(model, s) or contains(model.states[s]["ties"], a):
            totals["epoch"] += 1
    totals["ripe"] = 0


@tight_kernel
def _explore(
    world: Tables,
    unshaped: np.ndarray,
    model: Model,
    eager: bool,
    max_steps: int,
    rngs: np.ndarray,
    episodes: int,
) -> bool:
    """Play up to `episodes`; return False on pausing. `world` is only ever sampled."""
    totals = model.totals[0]
    totals["work"] = 0
    while totals["episodes"] < episodes and totals["work"] < _SLICE:
        rng, s = sample_start(world, rngs[0])
        steps = 0
        while s < world.n_states and steps < max_steps:
            if model.states[s]["settled"] != totals["epoch"]:
                _settle(model, s)
            rng, bits = draw(rng)
            first, a = s * world.n_actions, pick(model.states[s]["ties"], bits)
            rng, edge = sample_edge(world, first, a, rng)
            s, steps = i64(world.successor[edge]), steps + 1
            totals["returns"] += unshaped[edge]
            _count(model, first + a, s)
            if eager:
                _admit_ripe_pairs(model)
        _admit_ripe_pairs(model)
        rngs[0] = rng
        totals["episodes"] += 1
        totals["steps"] += steps
        totals["work"] += steps
    return totals["episodes"] == episodes


@kernel
def _induced_edges(model: Model) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    most = model.pairs.size + model.totals[0]["counts"]
    first = np.zeros(model.pairs.size + 1, np.uint32)
    successor, label = np.empty(most, np.uint32), np.empty(most, np.uint32)
    probability, n = np.ones(most), 0
    for index, pair in enumerate(model.pairs):
        i = pair["first"] if pair["known"] else -1
        if i < 0:
            successor[n], label[n], n = model.states.size, index + 1, n + 1
        while i >= 0:
            count = model.counts[i]
            successor[n], probability[n] = count["successor"], count["n"] / model.m
            label[n], i, n = index + 1, count["next"], n + 1
        first[index + 1] = n
    return first, successor[:n], probability[:n], label[:n]


def solve_induced(model: Model, like: MDP) -> Solution:
    """Solve the induced MDP. An unknown pair ends it with V_max, as its self-loop would pay."""
    first, successor, probability, label = _induced_edges(model)
    if label.size == model.pairs.size:
        first, probability = first[:0], probability[:0]
    starts = like.tables.start, like.tables.start_cumulative
    t = Tables(like.n_states, like.n_actions, first, successor, probability, label, *starts)
    reward = model.pairs["reward"]
    worth = np.where(model.pairs["known"] | np.isinf(reward), reward, model.v_max)
    induced = MDP(t, Labels.none(), like.actions, like.max_steps)
    return solve_rewards(induced, worth[label - 1], model.gamma)


class Rmax(Algorithm):
    m: Steps = 1
    r_max: Amount | None = None
    replan: Annotated[str, one_of("episode", "known")] = "episode"

    @property
    def step_cost(self) -> float:
        return 20.0

    def check(self, task: Task, world: World) -> None:
        if task.gamma == 1:
            raise InputError("gamma: at 1, an unknown pair's value diverges. Use a gamma below 1.")
        if self.r_max is not None and self.r_max < (least := _least_r_max(task)):
            raise InputError(
                f"algorithm.r_max: {self.r_max:g} is not optimistic here. Use at least {least:g}, "
                "the larger of 0 and the largest one-step reward, or leave it out."
            )

    def new_model(self, task: Task) -> Model:
        mdp, gamma = task.mdp, task.gamma
        pairs = np.zeros(mdp.n_states * mdp.n_actions, _PAIR)
        pairs["reward"], pairs["first"] = mdp.per_pair(task.edge_reward).ravel(), -1
        v_max = (_least_r_max(task) if self.r_max is None else self.r_max) / (1 - gamma)
        totals = np.zeros(1, _TOTALS)
        totals["epoch"], totals["precision"] = 1, _EXACT
        return Model(
            self.m,
            gamma,
            v_max,
            max(_EXACT * v_max * gamma**mdp.max_steps, 1e-300),
            pairs,
            np.zeros(min(pairs.size * self.m, mdp.n_outcomes), _COUNT),
            np.append(np.full(mdp.n_states, v_max), [0.0, 0.0]),
            np.zeros(mdp.n_states, _STATE),
            totals,
            np.empty(min(pairs.size, mdp.max_steps), np.int64),
            np.empty(mdp.n_states, np.int64),
            np.empty((1, mdp.n_actions)),
        )

    def explore(self, task: Task, model: Model, rngs: np.ndarray, episodes: int) -> None:
        world, eager = (task.mdp.tables, task.unshaped_reward), self.replan == "known"
        while not _explore(*world, model, eager, task.mdp.max_steps, rngs, episodes):
            stop_if_asked()

    def train(
        self, task: Task, observed: Any, checkpoints: Sequence[int], rngs: np.ndarray
    ) -> Iterator[Snapshot]:
        model, known, policy = self.new_model(task), -1, None
        for episodes in checkpoints:
            played, model.totals["returns"] = episodes - int(model.totals["episodes"][0]), 0
            self.explore(task, model, rngs, episodes)
            before, known = known, int(model.pairs["known"].sum())
            if policy is None or known != before:
                policy = greedy(solve_induced(model, task.mdp).q)
            extras = {"known": known, "train_return": model.totals["returns"] / (played or np.nan)}
            yield Snapshot(episodes, policy, model.totals["steps"], extras)


def _least_r_max(task: Task) -> float:
    return max(0.0, float(task.edge_reward.max()))
