"""All that a config says about pay, and the world as that pay sees it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hierrl.errors import InputError, shorten
from hierrl.mdp.model import MDP
from hierrl.rewards.automaton import Automaton, propositions
from hierrl.rewards.block import Reward, check_events, check_names, event_of
from hierrl.rewards.events import Events, usual_events, with_events
from hierrl.rewards.machine import Machine, MachineBlock
from hierrl.rewards.product import Product, product
from hierrl.worlds.base import World


@dataclass(frozen=True, eq=False)
class Scheme:
    reward: Reward
    events: Events = field(default_factory=dict)
    machine: MachineBlock | None = None
    also_labelled: frozenset[str] = frozenset()  # events that another reward for this task pays

    def available(self, own: Collection[str]) -> tuple[str, ...]:
        """Return the events that the reward may name, given those that need no config."""
        for name in self.events:
            if name in (*own, "machine") or not re.fullmatch(r"\w[\w-]*", name):
                raise InputError(
                    f"events: {shorten(name)} is taken, or is not one word. Rename it."
                )
        return *own, *self.events, *(["machine"] if self.machine else [])

    def machine_in(self, world: World) -> Machine | None:
        labels = world.mdp.labels
        known = (
            *labels.events,
            *usual_events(world),
            *self.events,
            *sorted(propositions(labels.pairs)),
        )
        return self.machine.over(dict.fromkeys(known), world.letters) if self.machine else None

    def derived(self, usual: Collection[str], machine: Machine | None) -> list[str]:
        """Return the events that must be worked out from each transition's states."""
        named = {*self.reward, *self.also_labelled, *(machine.propositions if machine else ())}
        return [*(name for name in usual if name in map(event_of, named)), *self.events]

    def product_with(self, world: World, max_states: int) -> tuple[MDP, Product | None]:
        usual, machine = usual_events(world), self.machine_in(world)
        check_names(self.reward, self.available((*world.mdp.labels.events, *usual)))
        mdp = with_events(world, self.derived(usual, machine), self.events)
        return mdp, product(mdp, Automaton(self.reward, machine), max_states)

    def applied_to(self, world: World, max_states: int, is_one_of_many: bool = False) -> World:
        """Return the world with every event labelled, and its states extended by any memory."""
        mdp, extended = self.product_with(world, max_states)
        if not is_one_of_many:  # an object may be on some layouts only
            check_events([key for key in self.reward if event_of(key) != "machine"], mdp.labels)
        if extended is None:
            return replace(world, mdp=mdp, beneath=(world, slice(None)))
        found = _extended(replace(world, mdp=mdp), extended)
        if self.machine and self.machine.as_written.can_win:
            found = replace(found, win_rule=None)
        return replace(
            found, beneath=(world, extended.origin), notes=(*world.notes, *self._idle(found))
        )

    def _idle(self, world: World) -> list[str]:
        if (stages := world.mdp.stages) is None or self.machine is None:
            return []
        machine = self.machine.as_written
        reached = np.bincount(stages.of_state, minlength=len(stages.names)) > 0
        paid = {thing for event, thing in world.mdp.labels.pairs if event == "machine"}
        paying = {edge.number for edges in machine.edges for edge in edges if edge.reward}
        states = [
            shorten(name) for name, seen in zip(stages.names, reached, strict=True) if not seen
        ]
        return [
            *([f"In this world the machine never reaches {', '.join(states)}."] if states else []),
            *(
                f"In this world the machine's edge {n} never matches."
                for n in sorted(paying - paid)
            ),
        ]


def _extended(world: World, extended: Product) -> World:
    mdp, origin, stages = extended.mdp, extended.origin, extended.mdp.stages
    positions, boards = world.positions, world.boards

    def describe(s: int) -> str:
        stage = f", machine in {stages.names[stages.of_state[s]]}" if stages else ""
        return world.describe(origin[s]) + stage

    def locate(env: Any) -> int:
        if not (world.locate and env.has_wrapper_attr("memory")):
            raise InputError(
                f"{env} does not show what the reward remembers. Wrap it in EventReward."
            )
        return extended.state(world.locate(env), env.get_wrapper_attr("memory"))

    def last_position(edge: int) -> np.ndarray | None:
        """A machine may end the episode where the world beneath it goes on."""
        s = mdp.source[edge]
        offset = edge - mdp.source.searchsorted(s)
        to = world.mdp.tables.successor[world.mdp.source.searchsorted(origin[s]) + offset]
        return positions(np.array([to]))[0] if positions and to < world.mdp.n_states else None

    return replace(
        world,
        mdp=mdp,
        describe=describe,
        name=lambda s: world.name(origin[s]),
        locate=locate,
        positions=positions and (lambda states: positions(origin[states])),
        boards=boards and (lambda states: boards(origin[states])),
        last_position=last_position,
    )
