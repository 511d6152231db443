"""Definition 2.2, made strict: is the policy certain to win, however its ties are broken?"""

import numpy as np

from hierrl.evaluation.chain import FIRST_NODE, WON_NODE, Chain, unroll
from hierrl.evaluation.policy import Policy
from hierrl.jit import kernel, truth
from hierrl.mdp.graph import UNREACHABLE, goal_distance, group_by
from hierrl.mdp.memo import per_mdp
from hierrl.mdp.model import MDP, Tables
from hierrl.rewards.task import Task
from hierrl.solvers.bellman import SMALLEST_VALUE, TIE_TOLERANCE
from hierrl.solvers.solution import discount

NEVER = -1


@kernel
def longest_win(chain: Chain, n_starts: int) -> int:
    """Return NEVER unless winning is certain; else, without chance, the longest path over ties.

    Work back from the goal. A state is safe once each of its choices can lead to a safe state.
    If all are safe and none can lose, no tie-break can stay clear of the goal for ever.
    """
    if chain.doomed:
        return NEVER
    links, n_nodes = chain.links, chain.keys.size
    # Every array has one type, since each further type is slow to compile.
    unsafe_choices = np.zeros(n_nodes, np.uint32)
    targets = np.zeros(links.size, np.uint32)
    for i in range(links.size):
        targets[i] = links[i]["target"]
        unsafe_choices[links[i]["source"]] += i == 0 or links[i]["choice"] != links[i - 1]["choice"]
    into = group_by(targets, n_nodes)
    is_safe = np.zeros(links.size, np.uint32)
    steps, queue = np.zeros(n_nodes, np.uint32), np.zeros(n_nodes, np.uint32)
    queue[0], head, tail = WON_NODE, 0, 1
    while head < tail:
        node, head = queue[head], head + 1
        for i in into.members[into.first[node] : into.first[node + 1]]:
            source, choice = links[i]["source"], links[i]["choice"]
            if not is_safe[choice]:
                is_safe[choice] = True
                unsafe_choices[source] -= 1
                if unsafe_choices[source] == 0:
                    steps[source], queue[tail], tail = steps[node] + 1, source, tail + 1
    longest = 0
    for start in range(FIRST_NODE, FIRST_NODE + n_starts):  # `.max()` is slow to compile
        longest = max(longest, steps[start])
    return longest if tail == n_nodes - 1 else NEVER  # all but the lost node must be safe


@kernel
def longest_wins(t: Tables, policy: Policy) -> np.ndarray:
    """Return `longest_win` for each of the policy's tables."""
    steps = np.empty(len(policy.table), np.int64)
    for run in range(steps.size):
        steps[run] = longest_win(unroll(t, policy, run, truth(True)), t.start.size)
    return steps


@per_mdp
def _any_policy_succeeds(mdp: MDP) -> bool:
    return longest_wins(mdp.tables, Policy(np.zeros((1, *mdp.legal.shape))))[0] != NEVER


def successful(mdp: MDP, policy: Policy) -> np.ndarray | float:
    """Return 1 or 0 for each of the policy's tables, or NaN if the policy samples."""
    if policy.samples:
        return np.nan
    if mdp.actions_share_outcomes:  # then the policy makes no difference
        return _any_policy_succeeds(mdp)
    return longest_wins(mdp.tables, policy) != NEVER


def is_beyond_precision(task: Task, q: np.ndarray, chain: Chain, sweeps: float = np.inf) -> bool:
    """Whether a planner's ties may be rounding error, and not real.

    That is so if the policy meets a state where one step's delay of the goal costs less than a
    float resolves, and there ties a step toward the goal with some other.
    """
    mdp, gamma = task.mdp, discount(task.gamma)
    # Finishing brings the goal reward, and also stops whatever every step pays.
    every_step = task.pay[~mdp.labels.ends & mdp.labels.occurs].sum(axis=1)
    rate = every_step[np.abs(every_step).argmin()] if every_step.size else 0.0
    delay_cost = np.abs((1 - gamma) * task.label_reward[mdp.labels.wins] - rate).max(initial=0)
    if delay_cost <= TIE_TOLERANCE * abs(rate):  # waiting and finishing really are worth the same
        return False
    distance = goal_distance(mdp)
    links, states = chain.links, chain.keys
    d = distance[states]
    in_sight = (d < UNREACHABLE) & (d <= sweeps) & (states < mdp.n_states)
    size = np.abs(q[states[in_sight]].max(axis=1))
    blurred = np.zeros(states.size, bool)
    resolution = np.maximum(4 * TIE_TOLERANCE * size, SMALLEST_VALUE)
    blurred[in_sight] = delay_cost * gamma ** (d[in_sight] - 1.0) < resolution
    if not blurred.any():
        return False
    firsts = np.flatnonzero(np.diff(links["choice"], prepend=-1))
    source = links["source"][firsts]
    # How near the goal each choice leads, on average. Two that differ in that are no real tie.
    near = np.minimum(d[links["target"]], mdp.n_states) * links["probability"]
    nearest = np.add.reduceat(near, firsts)
    tied = source[1:] == source[:-1]
    return bool(
        (tied & blurred[source[1:]] & ~np.isclose(nearest[1:], nearest[:-1], 1e-12, 0)).any()
    )
