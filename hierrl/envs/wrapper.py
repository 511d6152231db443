"""A reward block on a live environment, so that an audited reward can train any library's agent."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from hierrl.config.schema import validate
from hierrl.envs.readers import Model, reader_for
from hierrl.errors import InputError
from hierrl.files import read_text
from hierrl.mdp.labels import Occurrence
from hierrl.rewards.automaton import Automaton, Memory
from hierrl.rewards.block import check_names, event_of, paying, read_reward
from hierrl.rewards.events import EventBlock, Transitions, occurrences, usual_events
from hierrl.rewards.machine import MachineBlock
from hierrl.rewards.potentials import Shaping, potentials, stage_potentials
from hierrl.rewards.scheme import Scheme
from hierrl.usercode.loading import importing_from, load
from hierrl.worlds.base import DEFAULT_MAX_STATES, World

_FROM_STATES = ("bump", "closer", "farther")


def _with_its_function(block: Any, key: str) -> Any:
    """Import now what a block names, since the current folder may change."""
    with importing_from(Path()):
        return block.model_copy(update={key: load(getattr(block, key))})


class EventReward(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Replace an environment's reward with a reward block, in which `native` keeps its own.

    `reward`, `shaping`, `gamma`, `won`, `events` and `machine` mean what they do in a config. With
    `layout_seed`, a MiniGrid world resets to that layout every time. `info` gains `events`,
    `unshaped_reward` and, with a machine, `machine_state`.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        reward: Mapping[str, Any] | None = None,
        shaping: Mapping[str, Any] | None = None,
        gamma: float = 0.9,
        layout_seed: int | None = None,
        won: Callable[[Any], Any] | None = None,
        events: Mapping[str, Any] | None = None,
        machine: Mapping[str, Any] | None = None,
    ) -> None:
        keys: dict[str, Any] = {
            "gamma": gamma,
            "layout_seed": layout_seed,
            "won": won,
            "events": events,
        }
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, reward=reward, shaping=shaping, machine=machine, **keys
        )
        gymnasium.Wrapper.__init__(self, env)
        self._scheme, self._gamma = _scheme(reward or {}, events or {}, machine), gamma
        self._shaping = None if shaping is None else validate(Shaping, shaping, "shaping")
        if self._shaping and self._shaping.names_code:
            self._shaping = _with_its_function(self._shaping, "potential")
        priced = set(map(event_of, self._scheme.reward))
        self._model = Model(layout_seed or 0, won)
        self._reader = reader_for(env, self._model, bool(priced & {"goal", "lose", "machine"}))
        self._layout_seed = layout_seed if self._reader.has_layouts else None
        self._bind()
        self.memory, self._phi, self._state = Memory(), 0.0, 0

    @property
    def _world(self) -> World:
        return self._model.world(self.env)

    def _bind(self) -> None:
        """Match the reward to the environment, and compile that only if some part needs states."""
        scheme, own = self._scheme, self._reader.events
        usual = [name for name in ("lose", *_FROM_STATES) if name not in own]
        check_names(scheme.reward, scheme.available((*own, *usual)))
        machine = None
        if scheme.machine:
            objects = [name for name in scheme.machine.as_written.propositions if "/" in name]
            known = (
                *own,
                *usual,
                *scheme.events,
                *(name for name in objects if event_of(name) in own),
            )
            machine = scheme.machine.over(known, self._reader.letters)
        self._automaton, self._adds_lose = Automaton(scheme.reward, machine), "lose" in usual
        self._derived = scheme.derived([name for name in usual if name != "lose"], machine)
        by_state = self._shaping and self._shaping.potential not in ("subgoals", "machine")
        self._follows_states = bool(self._derived or by_state)
        if self._shaping and self._shaping.potential == "machine":
            self._by_stage = self._shaping.scale * stage_potentials(machine, self._gamma)
        if not self._follows_states:
            return
        if self._reader.has_layouts and self._layout_seed is None:
            what = f"reward.{self._derived[0]}" if self._derived else "shaping.potential"
            raise InputError(f"{what}: this needs one layout. Give layout_seed.")
        check_names(self._derived, (*usual_events(self._world), *scheme.events))
        if by_state:
            self._potentials()

    def _potentials(self) -> tuple[np.ndarray, Any]:
        """Return Phi, and the product whose states it is over, if any."""
        if self._model.potentials is None and self._shaping:
            world = self._scheme.applied_to(self._world, DEFAULT_MAX_STATES)
            machine = self._automaton.machine
            phi = potentials(self._shaping, world, self._gamma, machine)
            self._model.potentials = (
                phi,
                self._scheme.product_with(self._world, DEFAULT_MAX_STATES)[1],
            )
        return self._model.potentials

    def _potential(self) -> float:
        if self._shaping is None:
            return 0.0
        if self._shaping.potential == "machine":
            return float(self._by_stage[self.memory.stage])
        if self._shaping.potential != "subgoals":
            phi, product = self._potentials()
            return float(phi[product.state(self._state, self.memory) if product else self._state])
        if (achieved := self._reader.subgoals()) is None:
            raise InputError("shaping.potential: this world defines no subgoals. Use `distance`.")
        return self._shaping.scale * achieved

    def _follow(self, action: Any, observation: Any, ended: bool) -> list[Occurrence]:
        """Move on to the model's next state, and return what follows from the two states."""
        world, before = self._world, self._state
        self._state = before if ended else self._reader.state(action)
        if not self._derived:
            return []
        mdp, live = world.mdp, world.live_actions or range(world.mdp.n_actions)
        a = next(a for a, own in enumerate(live) if np.array_equal(own, action))
        a = a if mdp.legal[before, a] else mdp.n_actions - 1  # as Pacman's environment does
        for edge in mdp.outcomes(np.array([before * mdp.n_actions + a]))[1]:
            to = mdp.tables.successor[edge]
            if ended:
                taken = to >= mdp.n_states and self._reader.ended_by(edge, observation)
            else:
                taken = to == self._state
            if taken:
                move = Transitions(world, np.array([edge]), np.array([a]))
                return occurrences(self._derived, self._scheme.events, move)
        return []  # only a truncation that depends on the state has no such edge

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._layout_seed is None:
            observation, info = self.env.reset(seed=seed, options=options)
        else:
            # The layout's seed must not fix the noise that comes after it.
            noise = self.np_random if seed is None else np.random.default_rng(seed)
            observation, info = self.env.reset(seed=self._layout_seed, options=options)
            self.np_random = noise
        self.memory = Memory()
        self._reader.begin()
        self._state = self._reader.state(None) if self._follows_states else 0
        self._phi = self._potential()
        return observation, info | self._stage()

    def _stage(self) -> dict[str, str]:
        machine = self._automaton.machine
        return {"machine_state": machine.states[self.memory.stage]} if machine else {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        (observation, _, ended, truncated, info), happened = self._reader.step(action)
        if self._follows_states:
            happened += self._follow(action, observation, ended)
        if ended and self._adds_lose and all(event != "goal" for event, _, _ in happened):
            happened.append(("lose", None, 1.0))
        self.memory, counted, ended = self._automaton.step(self.memory, happened, bool(ended))
        reward, before = self._automaton.pay(counted), self._phi
        self._phi = 0.0 if ended else self._potential()
        names = tuple(event for event, _, _ in (counted if self._automaton.machine else happened))
        info = info | {"events": names, "unshaped_reward": reward} | self._stage()
        return observation, reward + self._gamma * self._phi - before, ended, truncated, info


def _scheme(reward: Mapping[str, Any], events: Mapping[str, Any], machine: Any) -> Scheme:
    blocks = {name: validate(EventBlock, block, f"events.{name}") for name, block in events.items()}
    if machine is not None:
        machine = validate(MachineBlock, machine, "machine").inlined(read_text)
    return Scheme(
        {**paying({"machine": 1.0} if machine else {}), **read_reward(reward)},
        {name: _with_its_function(block, "function") for name, block in blocks.items()},
        machine,
    )
