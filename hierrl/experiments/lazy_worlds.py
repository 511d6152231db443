"""Worlds that are compiled when first needed, in whichever process needs them."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

from hierrl.usercode.loading import importing_from
from hierrl.worlds.base import World, WorldSpec

Worlds = Mapping[int, Callable[[], World]]  # by the seed of their layout


@dataclass(eq=False)
class LazyWorld:
    spec: WorldSpec
    folder: Path
    name: UUID = field(default_factory=uuid4)  # the same in every process that it is sent to
    _world: World | None = None

    def __call__(self) -> World:
        if self._world is None:
            with importing_from(self.folder) if self.spec.names_code() else nullcontext():
                self._world = self.spec.build()
        return self._world

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyWorld, (self.spec, self.folder, self.name)

    def on_layout(self, seed: int) -> "LazyWorld":
        spec = self.spec.model_copy(update={"layout_seed": seed, "layouts": None})
        return LazyWorld(spec, self.folder, self.name)


@dataclass(frozen=True)
class PassingLayout:
    """One layout of many. A process keeps only the last few that it used."""

    name: UUID
    seed: int
    source: LazyWorld = field(compare=False)

    def __call__(self) -> World:
        return _recent(self)


@lru_cache(maxsize=2)
def _recent(layout: PassingLayout) -> World:
    return layout.source.on_layout(layout.seed)()


class BareWorld:
    """A compiled world less the means to look at its states, so that it can leave its process."""

    def __init__(self, world: World) -> None:
        labels = replace(world.mdp.labels, finals=())
        self._world = World(
            replace(world.mdp, labels=labels),  # a new MDP, for which nothing is remembered
            describe=str,
            default_reward=world.default_reward,
            has_layouts=world.has_layouts,
        )

    def __call__(self) -> World:
        return self._world
