"""The config block of an imported environment."""

import io
import warnings
from contextlib import redirect_stdout
from typing import Annotated, Any

import gymnasium
from pydantic import Field

from hierrl.config.schema import Whole
from hierrl.errors import InputError, located
from hierrl.worlds.base import MaxStates, World, WorldSpec
from hierrl.worlds.imported.toy_text import import_toy_text

NO_TIME_LIMIT = 1000  # the steps allowed in an environment that sets no limit of its own


def is_minigrid(env: gymnasium.Env) -> bool:
    return any(kind.__name__ == "MiniGridEnv" for kind in type(env.unwrapped).__mro__)


def _make(env_id: str, options: dict[str, Any]) -> gymnasium.Env:
    if env_id not in gymnasium.registry:
        import minigrid  # noqa: F401  (it registers its ids)
    try:
        with warnings.catch_warnings(action="ignore"):
            return gymnasium.make(env_id, **{"disable_env_checker": True, **options})
    except gymnasium.error.DeprecatedEnv as error:
        raise InputError(f"this id is retired. {error}") from None
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        raise InputError(f"it needs a module that is not installed: {error}") from None
    except gymnasium.error.Error as error:
        raise InputError(f"{error} For your own environment, write module:id.") from None
    except Exception as error:
        raise InputError(f"it could not be made; check `options`. {error!r}") from None


def _refusal(env: gymnasium.Env) -> InputError:
    for what, space in (("actions", env.action_space), ("observations", env.observation_space)):
        if isinstance(space, gymnasium.spaces.Box):
            return InputError(f"its {what} are continuous ({space}). hierrl needs a finite world.")
    return InputError(
        "it has no toy-text `P` table and is not a MiniGrid world, so its states are hidden. "
        "Give it a `P`, or write its rules as a `function` world."
    )


class Gymnasium(WorldSpec):
    id: str | None = None
    env: Any = None  # from Python, an instance in place of an id
    options: dict[str, Any] = Field(default_factory=dict)
    layout_seed: Annotated[Whole, Field(ge=0)] = 0
    max_states: MaxStates = 400_000

    def build(self) -> World:
        if (self.id is None) == (self.env is None):
            raise InputError(
                "environment.id: give one, such as FrozenLake-v1 (in Python, or `env`)."
            )
        if self.env is not None and not isinstance(self.env, gymnasium.Env):
            raise InputError("environment.env: this takes a Python object. In YAML, use `id`.")
        # Some levels print while they generate, which would spoil our own output.
        with redirect_stdout(io.StringIO()), located(f"environment {self.id or self.env}"):
            env: Any = self.env if self.id is None else _make(self.id, self.options)
            return self._import(env)

    def _import(self, env: gymnasium.Env) -> World:
        wrapped_limit = None
        if env.has_wrapper_attr("_max_episode_steps"):
            wrapped_limit = env.get_wrapper_attr("_max_episode_steps")
        if hasattr(env.unwrapped, "world_spec"):
            name = env.unwrapped.world_spec.name
            raise InputError(f"this is one of hierrl's own. Write `environment: {name}`.")
        if not isinstance(env.action_space, gymnasium.spaces.Discrete):
            raise _refusal(env)
        if is_minigrid(env):
            from hierrl.worlds.imported.minigrid import import_minigrid

            return import_minigrid(
                env, self.layout_seed, self.max_steps, wrapped_limit, self.max_states
            )
        if not hasattr(env.unwrapped, "P"):
            raise _refusal(env)
        return import_toy_text(
            env, self.max_steps or wrapped_limit or NO_TIME_LIMIT, self.max_states
        )
