"""Where jobs run. By default that is on threads here, since the kernels release the GIL."""

import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from threading import Event, Thread
from typing import Any, NamedTuple, TypeVar

from hierrl.progress import stop_signal

Result = TypeVar("Result")
_MANY_LAYOUTS = 24


class Pool(NamedTuple):
    executor: Executor
    workers: Callable[[], int]
    share: Callable[[Any], Any]  # returns what to pass to jobs in place of a large value

    def each(self, work: Callable[[Any], Result], jobs: Iterable[Any]) -> Iterator[Result]:
        """Yield the results in order. The `map` of Dask's executor takes no iterator."""
        futures = [self.executor.submit(work, job) for job in jobs]
        return (future.result() for future in futures)


def default_workers() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def threads(workers: int) -> Iterator[Pool]:
    stop = Event()
    executor = ThreadPoolExecutor(workers, initializer=stop_signal.set, initargs=(stop,))
    try:
        yield Pool(executor, lambda: workers, lambda value: value)
    finally:
        stop.set()
        executor.shutdown(cancel_futures=True)


@contextmanager
def _processes(workers: int) -> Iterator[Pool]:
    from loky import ProcessPoolExecutor

    executor = ProcessPoolExecutor(workers, initializer=_end_with, initargs=(os.getpid(),))
    try:
        yield Pool(executor, lambda: workers, lambda value: value)
    finally:
        executor.shutdown(kill_workers=True)


def _end_with(parent: int) -> None:
    """Ctrl-C ends the command at once, which must leave no worker behind."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()


def local_pool(workers: int | None, layouts: int) -> AbstractContextManager[Pool]:
    """Compiling a layout holds the GIL, so many of them are worth the start of some processes."""
    workers = workers or default_workers()
    if workers == 1 or layouts < _MANY_LAYOUTS:
        return threads(workers)
    return _processes(min(workers, layouts // (_MANY_LAYOUTS // 2)))
