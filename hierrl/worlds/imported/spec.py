"""The config block of an imported environment."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from hierrl.config.schema import Whole
from hierrl.config.yaml_reader import as_meant
from hierrl.errors import InputError, located, shorten
from hierrl.usercode.loading import Code, load
from hierrl.worlds.base import MaxStates, World, WorldSpec

MAX_LAYOUTS = 10_000
_SEARCHED_STATES = 400_000  # the default limit where every step runs Python code

Seed = Annotated[Whole, Field(ge=0)]


def _as_seeds(layouts: Any) -> Any:
    if type(layouts) is int and not 1 <= layouts <= MAX_LAYOUTS:
        raise ValueError(f"should be from 1 to {MAX_LAYOUTS:,}, or a list of seeds")
    return range(layouts) if type(layouts) is int else layouts


Layouts = Annotated[
    tuple[Seed, ...], Field(min_length=1, max_length=MAX_LAYOUTS), BeforeValidator(_as_seeds)
]


class Gymnasium(WorldSpec):
    id: str | None = None
    env: Any = None  # from Python, an instance in place of an id
    options: Annotated[dict[str, Any], BeforeValidator(as_meant)] = Field(default_factory=dict)
    layout_seed: Seed = 0
    fixed_reset: bool = False
    won: Code | None = None
    layouts: Layouts | None = None
    max_states: MaxStates | None = None

    needs_a_win: ClassVar[bool] = False

    @property
    def layout_seeds(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(self.layouts or ()))

    def _imported(self, env: Any, won: Any, seed: int) -> World:
        from hierrl.worlds.imported.importer import Request, family_of, import_environment

        if won is None and not self.fixed_reset and family_of(env).has_layouts:
            from hierrl.worlds.imported.stock import import_stock

            if world := import_stock(env, seed, self.max_steps, self.most_states):
                return world
        limits = self.max_steps, self.max_states or _SEARCHED_STATES
        return import_environment(env, Request(seed, self.fixed_reset, won, *limits))

    def names_code(self) -> bool:
        from hierrl.worlds.imported.making import is_stock

        return not (self.env is None and self.won is None and is_stock(self.id or ""))

    def build(self) -> World:
        import gymnasium

        from hierrl.worlds.imported.importer import family_of
        from hierrl.worlds.imported.making import make

        seed = self.layouts[0] if self.layouts else self.layout_seed
        if (self.id is None) == (self.env is None):
            raise InputError(
                "environment.id: give one, such as FrozenLake-v1 (in Python, or `env`)."
            )
        with located("environment.won"):
            won = load(self.won)
        with located(f"environment {self.id or type(self.env).__name__}"):
            env, at_random = self.env, False
            if self.id is not None:
                env, at_random = make(self.id, self.options, seed)
            if not isinstance(env, gymnasium.Env):
                raise InputError(
                    f"{shorten(env)} is no gymnasium.Env. Give one environment, not a vector of "
                    "them; in YAML, name it by `id`."
                )
            world = self._imported(env, won, seed)
        family = family_of(env)
        if not at_random or family.has_layouts:
            return world
        drawing = f": {family.layout()}" if family.layout() else ""
        note = f"It is built at random, and fixed by layout_seed {seed}{drawing}."
        return replace(world, notes=(note, *world.notes), has_layouts=True)
