"""The config block of an imported environment."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from hierrl.config.schema import Whole
from hierrl.config.yaml_reader import as_meant
from hierrl.errors import InputError, located, shorten
from hierrl.usercode.loading import Code, load
from hierrl.worlds.base import MaxStates, World, WorldSpec


class Gymnasium(WorldSpec):
    id: str | None = None
    env: Any = None  # from Python, an instance in place of an id
    options: Annotated[dict[str, Any], BeforeValidator(as_meant)] = Field(default_factory=dict)
    layout_seed: Annotated[Whole, Field(ge=0)] = 0
    fixed_reset: bool = False
    won: Code | None = None
    max_states: MaxStates = 400_000

    needs_a_win: ClassVar[bool] = False

    def names_code(self) -> bool:
        from hierrl.worlds.imported.making import is_stock

        return not (self.env is None and self.won is None and is_stock(self.id or ""))

    def build(self) -> World:
        import gymnasium

        from hierrl.worlds.imported.importer import Request, family_of, import_environment
        from hierrl.worlds.imported.making import make

        if (self.id is None) == (self.env is None):
            raise InputError(
                "environment.id: give one, such as FrozenLake-v1 (in Python, or `env`)."
            )
        with located("environment.won"):
            won = load(self.won)
        with located(f"environment {self.id or type(self.env).__name__}"):
            env, at_random = self.env, False
            if self.id is not None:
                env, at_random = make(self.id, self.options, self.layout_seed)
            if not isinstance(env, gymnasium.Env):
                raise InputError(
                    f"{shorten(env)} is no gymnasium.Env. Give one environment, not a vector of "
                    "them; in YAML, name it by `id`."
                )
            limits = self.max_steps, self.max_states
            world = import_environment(
                env, Request(self.layout_seed, self.fixed_reset, won, *limits)
            )
        family = family_of(env)
        if not at_random or family.has_layouts:
            return world
        drawing = f": {family.layout()}" if family.layout() else ""
        note = f"It is built at random, and fixed by layout_seed {self.layout_seed}{drawing}."
        return replace(world, notes=(note, *world.notes))
