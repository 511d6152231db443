"""What the optimal policy does: whether it finishes, by what path, and what it farms."""

from functools import cached_property

from hierrl.algorithms.value_iteration import greedy, solve
from hierrl.evaluation.chain import LOST_NODE, WON_NODE, Chain, unroll
from hierrl.evaluation.exact import Expectation, expectation
from hierrl.evaluation.success import NEVER, is_beyond_precision, longest_win
from hierrl.mdp.bellman import ValueIteration
from hierrl.mdp.graph import UNREACHABLE, endless, goal_distance
from hierrl.mdp.model import MDP
from hierrl.rewards.task import Task

# With chance, almost any reward shifts the policy somewhere. Less than this is not a detour.
CHANCE_MARGIN = 0.01


def shortest_steps(mdp: MDP) -> float | None:
    """Return the fewest steps that can win, averaged over the starts."""
    distance = goal_distance(mdp)[mdp.tables.start]
    if (distance == UNREACHABLE).any():
        return None
    return int(distance[0]) if distance.size == 1 else float(distance @ mdp.start_probability)


class Optimum:
    def __init__(self, task: Task, limit: int, converged: ValueIteration | None = None) -> None:
        """`converged` saves solving the task again."""
        self.task, self.limit = task, limit
        planner = converged if converged and task.shaping is None else solve(task)
        self.value = planner.start_value
        self.policy = greedy(planner.next_q())

    @cached_property
    def _intended(self) -> Chain:
        """What the policy does when no action slips. Slips end every loop, though in vain."""
        return unroll(self.task.steady().mdp.tables, self.policy, 0, False)

    @cached_property
    def _longest(self) -> int:
        return longest_win(self._intended, self.task.mdp.tables.start.size)

    @cached_property
    def expected(self) -> Expectation:
        mdp = self.task.mdp
        chain = unroll(mdp.tables, self.policy, 0, False) if mdp.slip else self._intended
        return expectation(mdp, chain, self.limit)

    @property
    def steps(self) -> float | None:
        """The longest path over ties (None if one never wins); with chance, the mean."""
        if not self.task.mdp.predictable:
            return self.expected.steps
        return None if self._longest == NEVER else self._longest

    @cached_property
    def farmed(self) -> dict[str, int]:
        """Each event that the policy repeats forever, with an edge (without slip) that pays it."""
        task = self.task.steady()
        if self._longest != NEVER or not task.intermediate_events:
            return {}
        links = self._intended.links
        paying = {e: task.paid_edges(e)[links["edge"]] for e in task.intermediate_events}
        if not any(pays.any() for pays in paying.values()):
            return {}
        loops = endless(links["source"], links["choice"], links["target"], self._intended.keys.size)
        farmed = {event: links["edge"][pays & loops] for event, pays in paying.items()}
        return {event: int(edges[0]) for event, edges in farmed.items() if edges.size}

    @cached_property
    def resolved(self) -> bool:
        """False if rounding error, and not the reward, may decide what the policy does."""
        if not is_beyond_precision(self.task, self.policy.table[0], self._intended):
            return True
        never_wins = not (self._intended.links["target"] == WON_NODE).any()
        return never_wins and bool(self.farmed)

    @cached_property
    def sparse(self) -> "Optimum":
        return Optimum(self.task.goal_alone(), self.limit)

    @property
    def prefers_to_lose(self) -> bool:
        if self.task.mdp.deterministic:
            return bool((self._intended.links["target"] == LOST_NODE).any())
        losses = self.expected.loss_probability
        return losses > 0.5 and losses > self.sparse.expected.loss_probability + CHANCE_MARGIN

    @cached_property
    def detour(self) -> bool:
        """Whether the policy is slower, or wins less, than with the goal reward alone."""
        mdp = self.task.mdp
        if mdp.predictable:
            return self._longest != shortest_steps(mdp)
        ours, theirs = self.expected, self.sparse.expected
        margin = 1e-9 if mdp.deterministic else CHANCE_MARGIN
        if abs(ours.win_probability - theirs.win_probability) > margin:
            return ours.win_probability < theirs.win_probability
        return ours.steps > theirs.steps * (1 + margin)

    @property
    def sound(self) -> bool:
        return self.resolved and not self.farmed and not self.detour
