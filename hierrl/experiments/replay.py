"""One policy's values and one of its episodes, ready to be drawn."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hierrl.algorithms.base import Algorithm, Snapshot
from hierrl.algorithms.value_iteration import Planner
from hierrl.errors import InputError
from hierrl.evaluation.chain import unroll
from hierrl.evaluation.exact import expectation
from hierrl.evaluation.policy import Policy, greedy, state_values
from hierrl.evaluation.rollouts import trace
from hierrl.experiments.settings import Setting
from hierrl.experiments.trained import on_its_layout, train_one
from hierrl.solvers.solution import solve
from hierrl.streams import Purpose, streams
from hierrl.worlds.base import World
from hierrl.worlds.tiles import Tile


@dataclass(frozen=True, eq=False)
class Replay:
    title: str
    subtitle: str
    world: World
    values: np.ndarray  # [S]; NaN where the policy has none
    path: np.ndarray  # its edges; a farming loop is cut after three turns
    actions: list[str]
    rewards: np.ndarray  # unshaped, for each of them
    ending: str
    loop: int = 0  # the path ends with a loop of this many steps
    win_probability: float | None = None  # the policy's, where this episode is a matter of luck

    @property
    def states(self) -> np.ndarray:
        return self.world.mdp.source[self.path]

    @cached_property
    def board(self) -> np.ndarray | None:
        return None if self.world.boards is None else self.world.boards(self.states[:1])[0]

    @cached_property
    def trail(self) -> np.ndarray:
        """int[n, 2]: the agent's positions. An ending is no state, so its cell is looked up."""
        world, mdp = self.world, self.world.mdp
        assert world.positions is not None and world.boards is not None
        trail, end = world.positions(self.states), mdp.tables.successor[self.path[-1]]
        if world.last_position and (last := world.last_position(self.path[-1])) is not None:
            return np.vstack([trail, last])
        wanted = {mdp.won: [Tile.GOAL, Tile.PELLET], mdp.lost: [Tile.LAVA]}.get(end, [])
        cells = np.argwhere(np.isin(world.boards(self.states[-1:])[0, ..., 0], wanted))
        beside = cells[np.abs(cells - trail[-1]).sum(axis=1) == 1]
        return np.vstack([trail, beside]) if len(beside) == 1 else trail

    @cached_property
    def stages(self) -> list[tuple[str, int]]:
        """Each state that the reward machine passes through, and the steps before it does."""
        if (stages := self.world.mdp.stages) is None:
            return []
        passed = stages.of_state[self.states]
        return [
            (stages.names[passed[i]], int(i)) for i in np.flatnonzero(np.diff(passed, prepend=-1))
        ]

    def cell_values(self, stage: str | None = None) -> np.ndarray:
        """float[W, H]: the best value of any state with the agent in that cell, in that stage."""
        values, stages = self.values, self.world.mdp.stages
        if stage and stages:
            values = np.where(stages.of_state == stages.names.index(stage), values, np.nan)
        assert self.world.positions is not None and self.board is not None
        best = np.full(self.board.shape[:2], np.nan)
        np.fmax.at(best, tuple(self.world.positions(np.arange(self.values.size)).T), values)
        return best


def _win_probability(setting: Setting, policy: Policy) -> float | None:
    mdp = setting.world.mdp
    with suppress(InputError):  # past the limit of exact evaluation, the episode is still shown
        if not mdp.predictable and mdp.labels.wins.any():
            chain = unroll(mdp.tables, policy, 0, False)
            return expectation(mdp, chain, setting.limit).win_probability
    return None


def watch(
    setting: Setting, run: int = 0, checkpoint: int | None = None, optimal: bool = False
) -> Replay:
    """Train one run as `hierrl run` would, and return its first evaluation episode."""
    setting, run = on_its_layout(setting, run)
    world, task, runs = setting.world, setting.task(), range(run, run + 1)
    algorithm: Algorithm = Planner(name="value-iteration") if optimal else setting.algorithm
    if optimal and checkpoint is None:
        solution = solve(task)
        snapshot = Snapshot(0, greedy(solution.q), 0, values=solution.values())
    else:
        snapshot = train_one(replace(setting, algorithm=algorithm), run, checkpoint)
    converged = algorithm.plans and checkpoint is None and (optimal or not setting.checkpoints)
    mdp, policy = task.mdp, snapshot.policy
    rngs = streams(setting.seed, runs, Purpose.EVALUATION, snapshot.checkpoint)
    actions, path = trace(mdp.tables, policy, rngs, setting.limit)

    end, loop = mdp.tables.successor[path[-1]], 0
    ending = {mdp.won: "wins in", mdp.lost: "loses after"}.get(end, "runs out of time after")
    ending += f" {path.size:,} step" + "s" * (path.size != 1)
    paid = path[task.paid_edges()[path]]
    if end < mdp.n_states and paid.size and (turns := np.flatnonzero(path == paid[-1])).size >= 3:
        loop, path = int(turns[2] - turns[1]), path[: turns[2] + 1]
        ending = "farms a loop until the time limit"
    learnt = f"{algorithm.name} after {snapshot.checkpoint:,} {algorithm.unit}"
    return Replay(
        setting.name,
        "the optimal policy" if converged else learnt,
        world,
        state_values(policy, mdp.n_states) if snapshot.values is None else snapshot.values,
        path,
        [mdp.actions[a] for a in actions[: path.size]],
        task.label_reward[mdp.tables.label[path]],
        ending,
        loop,
        _win_probability(setting, policy),
    )
