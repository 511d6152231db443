"""The process around a command: its exit status, its progress bars, and Ctrl-C."""

import gc
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from functools import wraps
from threading import Thread
from typing import Any, NoReturn

from hierrl import progress
from hierrl.errors import InputError, JobsFailedError

CHECK_FAILED, BAD_INPUT, CRASHED, INTERRUPTED = 1, 2, 3, 130
_SHOW_CURSOR = b"\x1b[?25h"


def _exit_on_interrupt() -> None:
    """Python hears Ctrl-C only between kernels, so a thread listens for it instead.

    To exit at once is safe, since every file is written whole or not at all.
    """
    listener, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.set_wakeup_fd(alarm.detach())
    signal.signal(signal.SIGINT, lambda *_: None)

    def listen() -> None:
        while listener.recv(1)[0] != signal.SIGINT:
            pass
        cursor = _SHOW_CURSOR if os.isatty(2) else b""
        os.write(2, cursor + b"\nInterrupted. A run or a sweep resumes from its finished work.\n")
        os._exit(INTERRUPTED)

    Thread(target=listen, daemon=True).start()


def _progress_bar(title: str, total: int | None) -> Any:
    from hierrl.reports.console import progress_bar

    return progress_bar(title, total)


def _on_first_compilation() -> None:
    from hierrl.cli.first_use import on_first_compilation

    on_first_compilation()


def _fail(message: object, status: int) -> NoReturn:
    text = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(message))
    sys.stderr.write(f"Error: {text}\n")
    sys.exit(status)


def guarded(command: Callable[..., int | None]) -> Callable[..., None]:
    """Give each way that a command can end its own status. It returns one if a check fails.

    typer would turn some errors into status 1, so they are caught before it sees them.
    """

    @wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        try:
            status = command(*arguments, **options)
        except InputError as error:
            _fail(error, BAD_INPUT)
        except JobsFailedError as error:
            _fail(error, CRASHED)
        except MemoryError:
            _fail("out of memory. Use fewer --workers, or a smaller world.", CRASHED)
        except BrokenPipeError:
            os._exit(128 + signal.SIGPIPE)
        except OSError as error:
            _fail(
                f"{error.filename or 'cannot write'}: {error.strerror or error}. Check the path, "
                "the permissions and the free space. Finished work is saved; the same command "
                "resumes.",
                BAD_INPUT,
            )
        except (Exception, SystemExit):
            traceback.print_exc()
            _fail("this is a bug in hierrl. Please report it, with the lines above.", CRASHED)
        sys.exit(status)

    return run


def run_process(app: Callable[[], Any]) -> None:
    _exit_on_interrupt()
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    progress.display.set(_progress_bar)
    progress.on_first_compilation.append(_on_first_compilation)
    # Collecting while the libraries load, and again at exit, takes a fifth of a short run.
    gc.set_threshold(500_000)
    try:
        app()
    finally:
        gc.freeze()
