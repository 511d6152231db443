"""Jobs on a Dask cluster. Workers need hierrl, but no disk in common with us."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from hierrl import __version__
from hierrl.errors import InputError, JobsFailedError, located
from hierrl.experiments.executors import Pool
from hierrl.files import code_digest
from hierrl.progress import tracked

CONNECT_SECONDS = 5
WORKER_SECONDS = 600  # a batch queue can take a while to start the first worker


def _release() -> str:
    return f"{__version__} ({code_digest()})"


def _connect(address: str, cleanup: ExitStack) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("this needs Dask. In hierrl's folder: pip install '.[cluster]'") from None
    for logger in map(logging.getLogger, ("distributed", "distributed.client")):
        cleanup.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)  # we report its troubles in a line
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            "no Dask scheduler answers there. Start one with `dask scheduler`, and give the "
            "address that it prints."
        ) from None


def _await_workers(client: Any) -> None:
    with tracked("Waiting for a worker"):
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError("it has no workers. Start one with `dask worker ADDRESS`.") from None
    for worker, release in client.run(_release, on_error="return").items():
        if release != _release() and not isinstance(release, OSError):
            raise InputError(
                f"worker {worker} answers {release}, but this is hierrl {_release()}. "
                "Install the same hierrl on every worker."
            )


def _identity(value: Any) -> Any:
    return value


def _share(client: Any, value: Any) -> Any:
    """Send it as a task, which unlike scattered data outlives the worker that holds it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(partial(_identity, value), pure=False)


@contextmanager
def cluster(address: str) -> Iterator[Pool]:
    with ExitStack() as cleanup:
        with located(f"--cluster {address}"):
            client = cleanup.enter_context(_connect(address, cleanup))
            _await_workers(client)
        try:
            yield Pool(
                client.get_executor(pure=False),
                lambda: max(sum(client.nthreads().values()), 1),
                partial(_share, client),
            )
        except Exception:
            if client.status == "running":
                raise
            raise JobsFailedError(
                f"--cluster {address}: the scheduler stopped answering. Finished work is saved; "
                "the same command resumes."
            ) from None
