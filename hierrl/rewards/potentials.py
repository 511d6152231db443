"""Potential-based shaping: each reward gains gamma Phi(s') - Phi(s), with Phi 0 at an ending."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from hierrl.config.schema import Amount, Block, spelling
from hierrl.errors import InputError, located, shorten, suggest
from hierrl.mdp.graph import UNREACHABLE, goal_distance
from hierrl.mdp.memo import remembered
from hierrl.rewards.machine import Machine
from hierrl.usercode.blame import blaming_the_user
from hierrl.usercode.loading import Code, load
from hierrl.worlds.base import World

POTENTIALS = ("distance", "subgoals", "manhattan", "machine")


def _name_or_code(value: Any) -> Any:
    if not isinstance(value, str) or ":" in value:
        return value
    if spelling(value) not in POTENTIALS:
        raise ValueError(f"is not a choice. {suggest(value, POTENTIALS)} Or give module:function")
    return spelling(value)


class Shaping(Block):
    potential: Annotated[Code, BeforeValidator(_name_or_code)]
    scale: Amount = 1.0

    @property
    def names_code(self) -> bool:
        return self.potential not in POTENTIALS


def _called(code: Any, world: World) -> np.ndarray:
    function, values, name = load(code), np.empty(world.mdp.n_states), None
    with blaming_the_user(lambda: f"calling it with {shorten(name)}"):
        for s in range(values.size):
            values[s] = float(function(name := world.name(s)))
            if not np.isfinite(values[s]):
                raise InputError(f"it gives {values[s]} for {shorten(name)}. Give a number.")
    return values


def stage_potentials(machine: Machine | None, gamma: float) -> np.ndarray:
    if machine is None:
        raise InputError("shaping.potential: there is no machine. Add one, or use `distance`.")
    return -np.array(machine.values(gamma))


def potentials(shaping: Shaping, world: World, gamma: float, machine: Machine | None) -> np.ndarray:
    """Return Phi[S], in a world that may have been extended by what the reward remembers."""
    mdp, (plain, origin) = world.mdp, world.beneath or (world, slice(None))
    if shaping.potential == "distance":
        distance = goal_distance(mdp)[:-2]
        phi = np.where(distance < UNREACHABLE, gamma**distance, 0.0)
    elif shaping.potential == "machine":
        phi = stage_potentials(machine, gamma)[mdp.stages and mdp.stages.of_state]
    elif shaping.potential == "subgoals" and mdp.subgoals is not None:
        phi = mdp.subgoals
    elif shaping.potential == "manhattan" and plain.has_goal_cells:
        phi = -plain.manhattan(plain.cells)[origin]
    elif shaping.names_code:
        with located("shaping.potential"):
            code = shaping.potential
            phi = remembered(plain.mdp, ("potential", code), lambda: _called(code, plain))[origin]
    else:
        lacks = "subgoals" if shaping.potential == "subgoals" else "goal cell"
        raise InputError(f"shaping.potential: this world defines no {lacks}. Use `distance`.")
    return shaping.scale * phi
