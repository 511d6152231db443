"""Actions that are not always carried out as chosen."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import model_serializer, model_validator

from hierrl.config.schema import Block, Share, one_of
from hierrl.mdp.model import Tables, with_slip


class Slip(Block):
    chance: Share = 0.0
    to: Annotated[str, one_of("random", "sideways")] = "random"

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping | Slip) else {"chance": value}

    @model_serializer
    def _as_typed(self) -> Any:
        return self.chance if self.to == "random" else {"chance": self.chance, "to": self.to}

    def actions(self, chosen: int, n_actions: int) -> list[int]:
        """Return those that a slip can carry out in place of the chosen one, each as likely."""
        return (
            list(range(n_actions)) if self.to == "random" else [(chosen + 1) % 4, (chosen - 1) % 4]
        )

    def applied_to(self, t: Tables) -> tuple[Tables, np.ndarray]:
        """Also return the action that each edge of a state carries out."""
        if self.to == "random" or self.chance == 0:
            return with_slip(t, self.chance), np.arange(t.n_actions)
        chances = np.array([1 - self.chance, self.chance / 2, self.chance / 2])
        carried_out = np.array([[a, *self.actions(a, 4)] for a in range(4)])[:, chances > 0]
        successor, label = (
            x.reshape(-1, 4)[:, carried_out].ravel() for x in (t.successor, t.label)
        )
        first = np.arange(0, label.size + 1, carried_out.shape[1], dtype=np.uint32)
        probability = np.tile(chances[chances > 0], t.label.size)
        t = t._replace(first=first, successor=successor, probability=probability, label=label)
        return t, carried_out.ravel()
