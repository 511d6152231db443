"""The `reward` block of a config: an amount for each event, or for one object's event."""

from collections.abc import Container, Hashable, Iterable, Mapping
from typing import Any

from pydantic import model_serializer, model_validator

from hierrl.config.schema import Amount, Block, validate
from hierrl.errors import InputError, suggest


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


def read_reward(block: Mapping[str, Any]) -> Reward:
    return {key: validate(Payment, payment, f"reward.{key}") for key, payment in block.items()}


def event_of(key: str) -> str:
    return key.partition("/")[0]


def price_key(keys: Container[str], event: str, thing: Hashable) -> str:
    """Return the key that prices an occurrence: `event/object` if it is given, else `event`."""
    return own if thing is not None and (own := f"{event}/{thing}") in keys else event


def check_events(keys: Iterable[str], events: tuple[str, ...]) -> None:
    for key in keys:
        if event_of(key) not in events:
            raise InputError(
                f"reward.{key}: this world has no such event. {suggest(event_of(key), events)}"
            )
