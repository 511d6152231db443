"""The tabular learners' config blocks. Each names its rule, and one `train` drives them all."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from hierrl.algorithms.base import Algorithm, Snapshot
from hierrl.algorithms.tabular import rules
from hierrl.algorithms.tabular.loop import CURSOR, learn
from hierrl.algorithms.tabular.model import empty_model
from hierrl.algorithms.tabular.schedules import Alpha, Epsilon, as_rate
from hierrl.algorithms.tabular.table import TIED, Constants, Table
from hierrl.config.schema import Amount, Whole, one_of
from hierrl.errors import InputError
from hierrl.evaluation.policy import MARKOV, Keys, Policy
from hierrl.mdp.graph import group_by
from hierrl.mdp.memo import per_mdp
from hierrl.mdp.model import CLOCK, MDP
from hierrl.mdp.numbering import enlarged, numbering, room
from hierrl.progress import stop_if_asked
from hierrl.rewards.task import Task
from hierrl.worlds.base import World

_SLICE = 2**23  # steps of Q-learning per kernel call
_BATCH_BYTES = 2**22
_NO_LIMIT = 2**62


def _history_keys(task: Task) -> Keys | None:
    history = task.mdp.history
    if history is None:
        return None
    tick = CLOCK if task.amounts.get(history.clock_event) else 0
    rows = numbering(np.empty(0, np.int64), 2**15 if tick else 2**14)
    return Keys(rows, history.keep, history.add + tick)


def _carry_over(old: Any, new: Any) -> None:
    """Copy one run's arrays, however nested, to the front of larger ones."""
    if isinstance(old, np.ndarray):
        new[:, : old.shape[1]] = old
    elif isinstance(old, tuple):
        for smaller, larger in zip(old, new, strict=True):
            _carry_over(smaller, larger)


class QLearning(Algorithm):
    alpha: Alpha = 0.1
    epsilon: Epsilon = 0.8
    initial_q: Amount = 0.0
    checkpoint_unit: Annotated[str, one_of("episodes", "steps")] = "episodes"

    def rule(self, mdp: MDP, runs: int, rows: int) -> Any:
        return rules.QLearning()

    @property
    def unit(self) -> str:
        return self.checkpoint_unit

    def counting(self, unit: str | None) -> Self:
        return self.model_copy(update={"checkpoint_unit": unit or self.unit})

    def batch_size(self, mdp: MDP) -> int:
        fit = _BATCH_BYTES // (8 * mdp.n_states * mdp.n_actions)
        return 1 if mdp.history else min(max(fit, 1), 256)

    def _memory(self, task: Task, runs: int, keys: Keys | None) -> tuple[Table, Any]:
        """With keys, each row is filled in when it is first needed."""
        mdp, masks = task.mdp, task.mdp.legal_masks
        if keys:
            rows = keys.rows.keys.size
            q, ties = np.empty((runs, rows * mdp.n_actions)), np.empty((runs, rows), masks.dtype)
        else:
            blank = task.constant_q(self.initial_q).ravel()
            q, ties = np.tile(blank, (runs, 1)), np.tile(masks, (runs, 1))
        v, greedy = np.full(ties.shape, self.initial_q), np.full(ties.shape, TIED, np.uint8)
        return Table(q, v, ties, greedy), self.rule(mdp, *ties.shape)

    def _constants(self, task: Task) -> Constants:
        mdp, blank = task.mdp, task.constant_q(self.initial_q).ravel()
        rewards, actions = (task.edge_reward, task.unshaped_reward), (0,) * mdp.n_actions
        return Constants(
            *rewards, blank, mdp.legal_masks, actions, task.gamma, self.initial_q, mdp.max_steps
        )

    def train(
        self, task: Task, observed: Any, checkpoints: Sequence[int], rngs: np.ndarray
    ) -> Iterator[Snapshot]:
        mdp, keys, constants = task.mdp, _history_keys(task), self._constants(task)
        tables, rule = self._memory(task, len(rngs), keys)
        general = None if mdp.legal.all() and not keys else True
        chance = None if mdp.deterministic else True
        rates, cursors = (as_rate(self.alpha), as_rate(self.epsilon)), np.zeros(len(rngs), CURSOR)
        for checkpoint in checkpoints:
            until = (checkpoint, _NO_LIMIT) if self.unit == "episodes" else (_NO_LIMIT, checkpoint)
            limits = *until, int(_SLICE / self.step_cost)
            began, cursors["returns"], done = cursors["episodes"].copy(), 0, False
            while not done:
                stop_if_asked()
                if keys and room(keys.rows) <= 1:
                    keys = keys._replace(rows=enlarged(keys.rows, 1))
                    _carry_over((tables, rule), larger := self._memory(task, 1, keys))
                    tables, rule = larger
                learner = tables, keys, general, chance, rule, rates
                done = learn(mdp.tables, constants, *learner, cursors, rngs, *limits)
            policy = Policy(tables.q.reshape(len(rngs), -1, mdp.n_actions), keys=keys or MARKOV)
            ended = cursors["episodes"] - began
            online = cursors["returns"] / np.where(ended, ended, np.nan)
            yield Snapshot(checkpoint, policy, cursors["steps"], {"train_return": online})


class Sarsa(QLearning):
    def rule(self, mdp: MDP, runs: int, rows: int) -> Any:
        return rules.Sarsa()


class ExpectedSarsa(QLearning):
    def rule(self, mdp: MDP, runs: int, rows: int) -> Any:
        return rules.ExpectedSarsa()


class DoubleQ(QLearning):
    def rule(self, mdp: MDP, runs: int, rows: int) -> Any:
        return rules.DoubleQ(np.full((runs, rows * mdp.n_actions, 2), self.initial_q))

    @property
    def step_cost(self) -> float:
        return 3.0


class DynaQ(QLearning):
    planning_steps: Annotated[Whole, Field(ge=0, le=10_000)] = 5

    def rule(self, mdp: MDP, runs: int, rows: int) -> Any:
        return rules.DynaQ(empty_model(mdp, runs, rows), self.planning_steps)

    @property
    def step_cost(self) -> float:
        return 1.0 + self.planning_steps


@per_mdp
def _crm(mdp: MDP) -> Any:
    if mdp.stages is None:
        return rules.QLearning()
    distinct, group = np.unique(mdp.stages.rest, return_inverse=True)
    return rules.CRM(group.astype(np.uint32), group_by(group.astype(np.uint32), distinct.size))


class CRM(QLearning):
    """Counterfactual experiences for reward machines (Toro Icarte and others, 2022)."""

    def rule(self, mdp: MDP, runs: int, rows: int) -> Any:
        return _crm(mdp)

    def check(self, task: Task, world: World) -> None:
        if task.mdp.stages and task.mdp.history:
            raise InputError("algorithm: crm needs `state: markov`. Change either.")
