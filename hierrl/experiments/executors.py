"""Where jobs run. By default that is on threads here, since the kernels release the GIL."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import Any, NamedTuple

from hierrl.progress import stop_signal


class Pool(NamedTuple):
    executor: Executor
    workers: Callable[[], int]
    share: Callable[[Any], Any]  # returns what to pass to jobs in place of a large value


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
