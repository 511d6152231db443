"""What a reward remembers of an episode. Compiled worlds and live ones both step this."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from hierrl.mdp.labels import Occurrence
from hierrl.rewards.block import Reward, price_key
from hierrl.rewards.machine import LOSE, WIN, Machine


class Memory(NamedTuple):
    paid: frozenset[tuple[str, Hashable]] = frozenset()  # the objects that have paid `once`
    stage: int = 0  # the machine's state


def propositions(happened: Iterable[tuple[str, Hashable]]) -> set[str]:
    """Return the names by which a formula may refer to these (event, object) pairs."""
    return {n for e, thing in happened for n in ((e,) if thing is None else (e, f"{e}/{thing}"))}


class Automaton(NamedTuple):
    reward: Reward
    machine: Machine | None = None

    def pays_once(self, event: str, thing: Hashable) -> bool:
        payment = self.reward.get(price_key(self.reward, event, thing))
        return payment is not None and payment.once

    def _through_the_machine(
        self, machine: Machine, stage: int, happened: Sequence[Occurrence], ends: bool
    ) -> tuple[int, list[Occurrence], bool]:
        edge = machine.follow(stage, propositions(o[:2] for o in happened if o[2]))
        won = edge.target == WIN
        if not machine.can_win and edge.target != LOSE:
            won = any(event == "goal" for event, _, _ in happened)
        after = [o for o in happened if o[0] not in ("goal", "lose")]
        after += [("machine", edge.number, edge.reward)] if edge.reward else []
        if ends or edge.target in (WIN, LOSE):
            return stage, [*after, ("goal" if won else "lose", None, 1.0)], True
        return machine.states.index(edge.target), after, False

    def step(
        self, memory: Memory, happened: Sequence[Occurrence], ends: bool
    ) -> tuple[Memory, list[Occurrence], bool]:
        """Return the next memory, the occurrences that count, and whether the episode ends."""
        stage = memory.stage
        if self.machine is not None:
            stage, happened, ends = self._through_the_machine(self.machine, stage, happened, ends)
        counted = [o for o in happened if o[:2] not in memory.paid]
        paid = memory.paid.union(o[:2] for o in counted if self.pays_once(*o[:2]))
        return Memory(paid, stage), counted, ends

    def pay(self, counted: Iterable[Occurrence]) -> float:
        keys = ((price_key(self.reward, event, thing), count) for event, thing, count in counted)
        return sum((self.reward[key].amount * n for key, n in keys if key in self.reward), 0.0)
