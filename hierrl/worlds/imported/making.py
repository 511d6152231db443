"""Making the environment that a config names."""

import inspect
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from hierrl.errors import InputError
from hierrl.usercode.blame import user_error
from hierrl.usercode.generators import Dice
from hierrl.usercode.loading import load, load_module
from hierrl.usercode.process import rolling
from hierrl.usercode.sandbox import sandbox


def _entry_point(env_id: str) -> Any:
    if env_id not in gymnasium.registry:
        import minigrid  # noqa: F401  (it registers its ids)
    return getattr(gymnasium.registry.get(env_id), "entry_point", None)


def is_stock(env_id: str) -> bool:
    """Whether the id is one of toy-text's or MiniGrid's own."""
    return str(_entry_point(env_id)).startswith(("gymnasium.envs.toy_text.", "minigrid.envs"))


def _registered(env_id: str) -> Any:
    """Return the code that makes a registered id, or None."""
    entry = _entry_point(env_id)
    return load_env_creator(entry) if isinstance(entry, str) else entry


def _made(name: str, options: dict[str, Any], seed: int) -> tuple[Any, bool]:
    where, _, what = name.rpartition(":")
    with rolling(Dice(seed)):
        module = load_module(where) if where else None
    own = module is not None and what not in gymnasium.registry and what.isidentifier()
    maker = load(name) if own else _registered(what)
    if isinstance(maker, gymnasium.Env):
        return maker, False
    with sandbox(maker, dice := Dice(seed), only_generators=True):
        if own:
            env = maker(**options)
        else:
            env = gymnasium.make(what, **{"disable_env_checker": True, **options})
        # Stable-Baselines3 and CleanRL make environments by a function that returns one.
        env = env() if inspect.isfunction(env) else env
    return env, dice.used


def make(name: str, options: dict[str, Any], seed: int) -> tuple[Any, bool]:
    """Return the environment, and whether it was built at random."""
    try:
        return _made(name, options, seed)
    except InputError:
        raise
    except gymnasium.error.DeprecatedEnv as error:
        raise InputError(f"this id is retired. {error}") from None
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        raise InputError(f"it needs a module that is not installed: {error}") from None
    except gymnasium.error.UnregisteredEnv as error:
        raise InputError(f"{error} For your own, write module:id or file.py:function.") from None
    except Exception as error:
        found = user_error(error, "making it")
        raise InputError(f"{found}. Check `options`." if options else str(found)) from error
