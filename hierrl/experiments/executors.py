"""Where jobs run: on threads here, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from threading import Event
from typing import Any, NamedTuple

from hierrl import __version__
from hierrl.errors import InputError
from hierrl.experiments.jobs import Arena
from hierrl.files import code_digest
from hierrl.progress import stop_signal, tracked

CONNECT_SECONDS = 5
WORKER_SECONDS = 600  # a batch queue can take a while to start the first worker


class Pool(NamedTuple):
    executor: Executor
    workers: Callable[[], int]
    share: Callable[[Arena], Any]  # returns what to pass to jobs in the arena's place


def default_workers() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def threads(workers: int) -> Iterator[Pool]:
    stop = Event()
    executor = ThreadPoolExecutor(workers, initializer=stop_signal.set, initargs=(stop,))
    try:
        yield Pool(executor, lambda: workers, lambda arena: arena)
    finally:
        stop.set()
        executor.shutdown(cancel_futures=True)


def _identity(arena: Arena) -> Arena:
    return arena


def _release() -> str:
    return f"{__version__} ({code_digest()})"


@contextmanager
def cluster(address: str) -> Iterator[Pool]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--cluster needs Dask. In hierrl's folder: pip install '.[cluster]'"
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"--cluster {address}: no Dask scheduler answers there. Start one with "
            "`dask scheduler`, and give the address that it prints."
        ) from None
    with client:
        with tracked("Waiting for a worker"):
            try:
                client.wait_for_workers(1, timeout=WORKER_SECONDS)
            except TimeoutError:
                raise InputError(
                    f"--cluster {address}: it has no workers. Start one with "
                    f"`dask worker {address}`."
                ) from None
        for worker, release in client.run(_release, on_error="return").items():
            if release != _release() and not isinstance(release, OSError):
                raise InputError(
                    f"--cluster {address}: worker {worker} answers {release}, but this is hierrl "
                    f"{_release()}. Install the same hierrl on every worker."
                )

        def share(arena: Arena) -> Any:
            # A task, unlike scattered data, outlives the worker that holds its result.
            return client.submit(partial(_identity, arena), pure=False)

        yield Pool(
            client.get_executor(pure=False), lambda: max(sum(client.nthreads().values()), 1), share
        )
