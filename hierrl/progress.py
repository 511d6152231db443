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


@contextmanager
def tracked(title: str, total: int | None = None) -> Iterator[Advance]:
    """Announce a piece of work, but not its parts. Yield a function to call with each amount."""
    with display.get()(title, total) as advance:
        token = display.set(_silent)
        try:
            yield advance
        finally:
            display.reset(token)


def stop_if_asked() -> None:
    """Kernels do a bounded slice of work per call. Their callers ask this between slices."""
    signal = stop_signal.get()
    if signal is not None and signal.is_set():
        raise CancelledError


# What the command line will do when the first kernel has to be compiled.
on_first_compilation: list[Callable[[], object]] = []
