"""What a reward remembers of an episode. Compiled worlds and live ones both step this."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from hierrl.mdp.labels import Occurrence
from hierrl.rewards.block import Reward, price_key


class Memory(NamedTuple):
    paid: frozenset[tuple[str, Hashable]] = frozenset()  # the objects that have paid `once`


class Automaton(NamedTuple):
    reward: Reward

    def pays_once(self, event: str, thing: Hashable) -> bool:
        payment = self.reward.get(price_key(self.reward, event, thing))
        return payment is not None and payment.once

    def step(
        self, memory: Memory, happened: Iterable[Occurrence]
    ) -> tuple[Memory, list[Occurrence]]:
        """Return the next memory, and the occurrences that count."""
        counted = [o for o in happened if o[:2] not in memory.paid]
        paid = memory.paid.union(o[:2] for o in counted if self.pays_once(*o[:2]))
        return Memory(paid), counted

    def pay(self, counted: Iterable[Occurrence]) -> float:
        keys = ((price_key(self.reward, event, thing), count) for event, thing, count in counted)
        return sum((self.reward[key].amount * n for key, n in keys if key in self.reward), 0.0)
