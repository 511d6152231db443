"""Do my subgoal rewards speed learning up, do they bend the path, and can they be farmed?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hierrl.api import audit, design, load, run, solve, sweep
    from hierrl.errors import InputError, JobsFailedError
    from hierrl.mdp.enumeration import Outcome

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "JobsFailedError",
    "Outcome",
    "audit",
    "design",
    "load",
    "run",
    "solve",
    "sweep",
]

_HOMES = {"InputError": "errors", "JobsFailedError": "errors", "Outcome": "mdp.enumeration"}

# `audit` is a package too. Its first import would put it in the function's place, so do that now.
import_module("hierrl.audit")
del globals()["audit"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `hierrl --help` imports nothing heavy.
    if name not in __all__:
        raise AttributeError(f"module 'hierrl' has no attribute {name!r}")
    return getattr(import_module(f"hierrl.{_HOMES.get(name, 'api')}"), name)
