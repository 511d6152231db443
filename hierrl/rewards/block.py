"""The `reward` block of a config: an amount for each event, or for one object's event."""

from collections.abc import Collection, Container, Hashable, Iterable, Mapping
from typing import Any

from pydantic import model_serializer, model_validator

from hierrl.config.schema import Amount, Block, validate
from hierrl.errors import InputError, suggest
from hierrl.mdp.labels import Labels


class Payment(Block):
    amount: Amount
    once: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping | Payment) else {"amount": value}

    @model_serializer
    def _as_typed(self) -> Any:
        return {"amount": self.amount, "once": True} if self.once else self.amount


Reward = Mapping[str, Payment]

OWN_REWARDS = ("native", "machine")  # they pay for the task itself, and not only on the way


def read_reward(block: Mapping[str, Any]) -> Reward:
    return {key: validate(Payment, payment, f"reward.{key}") for key, payment in block.items()}


def paying(amounts: Mapping[str, float]) -> dict[str, Payment]:
    return {key: Payment(amount=amount) for key, amount in amounts.items()}


def amounts_of(reward: Reward) -> dict[str, float]:
    return {key: payment.amount for key, payment in reward.items()}


def as_written(reward: Reward) -> dict[str, Any]:
    return {key: payment.model_dump() for key, payment in reward.items()}


def event_of(key: str) -> str:
    return key.partition("/")[0]


def price_key(keys: Container[str], event: str, thing: Hashable) -> str:
    """Return the key that prices an occurrence: `event/object` if it is given, else `event`."""
    return own if thing is not None and (own := f"{event}/{thing}") in keys else event


def check_names(keys: Iterable[str], events: tuple[str, ...], block: str = "reward") -> None:
    for key in keys:
        if event_of(key) not in events:
            raise InputError(
                f"{block}.{key}: this world has no such event. {suggest(event_of(key), events)}"
            )


def check_events(keys: Collection[str], labels: Labels, block: str = "reward") -> None:
    """A price on an object that is not there would be ignored in silence."""
    check_names(keys, labels.events, block)
    objects = {f"{event}/{thing}": event for event, thing in labels.pairs if thing is not None}
    for key in keys:
        if key not in labels.events and key not in objects:
            own = [name for name, event in objects.items() if event == event_of(key)]
            cure = suggest(key, [event_of(key), *own[:30]])
            raise InputError(f"{block}.{key}: this world has no such object. {cure}")
