"""How long work reports its progress, and hears that it should stop, without printing."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from threading import Event

Advance = Callable[[int], object]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]


@contextmanager
def _silent(title: str, total: int | None) -> Iterator[Advance]:
    yield lambda amount: None


display: ContextVar[Display] = ContextVar("display", default=_silent)
stop_signal: ContextVar[Event | None] = ContextVar("stop_signal", default=None)


def tracked(title: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Announce a piece of work. The context yields a function to call with each amount done."""
    return display.get()(title, total)


def stop_if_asked() -> None:
    """Kernels do a bounded slice of work per call. Their callers ask this between slices."""
    signal = stop_signal.get()
    if signal is not None and signal.is_set():
        raise CancelledError
