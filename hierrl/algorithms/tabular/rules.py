"""What each learner does with a step.

A rule is a named tuple of whatever it remembers: arrays with a row per run, and numbers. Its
`update` is compiled into the loop. That returns the random stream, and the action that must come
next, or ANY.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from hierrl.algorithms.tabular import model as experience
from hierrl.algorithms.tabular.exploration import epsilon_greedy, expected_value
from hierrl.algorithms.tabular.table import Agent, Step, move_toward, pair_of, set_q
from hierrl.evaluation.policy import pick
from hierrl.jit import INLINED, u32, u64
from hierrl.mdp.graph import Groups
from hierrl.mdp.model import own_edges
from hierrl.streams import draw

ANY = u64(255)


def update(rule: Any, agent: Agent, step: Step, rng: int) -> tuple[int, int]:
    """`rule.update`, which a kernel cannot call as a method."""
    return rule.update(agent, step, rng)


@overload(update, strict=False, jit_options=INLINED)
def _update_by_type(rule: Any, agent: Any, step: Any, rng: Any) -> Any:
    return rule.instance_class.update


class QLearning(NamedTuple):
    def update(self, agent: Agent, step: Step, rng: int) -> tuple[int, int]:
        """Toward r + gamma max Q(s', .)."""
        move_toward(agent, step, agent.table.v[step.next_row])
        return rng, ANY


class Sarsa(NamedTuple):
    def update(self, agent: Agent, step: Step, rng: int) -> tuple[int, int]:
        """Toward r + gamma Q(s', a'), where a' is the action that is taken next."""
        s = step.state if step.ended else step.next_state
        rng, action = epsilon_greedy(agent, s, step.next_row, rng)
        move_toward(agent, step, agent.table.q[pair_of(agent.c, step.next_row, action)])
        return rng, action


class ExpectedSarsa(NamedTuple):
    def update(self, agent: Agent, step: Step, rng: int) -> tuple[int, int]:
        """Toward r + gamma E[Q(s', a')]."""
        move_toward(agent, step, expected_value(agent, step.next_row))
        return rng, ANY


class DoubleQ(NamedTuple):
    halves: np.ndarray  # float64[runs, rows * A, 2]: Q1 and Q2. The table holds their mean

    def update(self, agent: Agent, step: Step, rng: int) -> tuple[int, int]:
        """Toss a coin for Q1. Move it toward r + gamma Q2(s', argmax Q1(s', .))."""
        c, q, (rng, bits) = agent.c, self.halves[agent.run], draw(rng)
        one, best, ties = bits & u64(1), -np.inf, u64(0)
        for a in range(len(c.actions)):
            after = pair_of(c, step.next_row, a)
            if agent.general is None or agent.table.q[after] > -np.inf:
                ties = (ties & -u64(q[after, one] <= best)) | u64(q[after, one] >= best) << u64(a)
                best = best if best > q[after, one] else q[after, one]
        future = 0.0 if step.ended else q[pair_of(c, step.next_row, pick(ties, bits)), one ^ u64(1)]
        pair = pair_of(c, step.row, step.action)
        q[pair, one] += agent.alpha * (c.reward[step.edge] + c.gamma * future - q[pair, one])
        set_q(c, agent.table, agent.general, step.row, step.action, (q[pair, 0] + q[pair, 1]) / 2)
        return rng, ANY


class DynaQ(NamedTuple):
    model: experience.Model
    planning_steps: int

    def update(self, agent: Agent, step: Step, rng: int) -> tuple[int, int]:
        """Q-learning on the real step, and then on steps that are drawn from the model."""
        move_toward(agent, step, agent.table.v[step.next_row])
        experience.remember(self.model, agent, step)
        for _ in range(self.planning_steps):
            rng, imagined, future = experience.imagine(self.model, agent, agent.keys, rng)
            move_toward(agent, imagined, future)
        return rng, ANY


class CRM(NamedTuple):
    group: np.ndarray  # [S]: equal for states that differ only in the state of the reward machine
    twins: Groups

    def update(self, agent: Agent, step: Step, rng: int) -> tuple[int, int]:
        """Q-learning on what the same step would have brought in each state of the machine."""
        t, n, group = agent.t, u64(len(agent.c.actions)), self.group[step.state]
        simple = agent.chance is None
        outcome = step.action if simple else step.edge - u64(own_edges(t, u32(step.state * n))[0])
        for i in range(self.twins.first[group], self.twins.first[group + u32(1)]):
            s = u64(self.twins.members[i])
            edge = outcome + (s * n if simple else u64(own_edges(t, u32(s * n))[0]))
            after = u64(t.successor[edge])
            ended = after >= u64(t.n_states)
            its = Step(s, s, step.action, edge, after, s if ended else after, ended)
            move_toward(agent, its, agent.table.v[its.next_row])
        return rng, ANY
