"""Telling the user's code from libraries', and naming the line of it that is at fault."""

import linecache
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from hierrl.errors import InputError

Line = tuple[str, int]  # a file, and a line in it

_OURS = str(Path(__file__).parent.parent)
_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


@cache
def is_library(file: str) -> bool:
    return file.startswith((_OURS, "<frozen", *_INSTALLED)) or "site-packages" in Path(file).parts


def _best(lines: Iterable[Line]) -> Line | None:
    """Given lines from the innermost outward, prefer the user's own to a library's."""
    theirs = [line for line in lines if not line[0].startswith((_OURS, "<frozen"))]
    return next((line for line in theirs if not is_library(line[0])), theirs[0] if theirs else None)


def _quoted(line: Line | None) -> str:
    if line is None:
        return "an unknown line"
    code = linecache.getline(*line).strip()
    return f"{Path(line[0]).name}, line {line[1]}" + (f" (`{code[:120]}`)" if code else "")


def calling_lines() -> list[Line]:
    """Return the calls under way in the code that hierrl is running, innermost first."""
    lines: list[Line] = []
    for frame, number in traceback.walk_stack(sys._getframe(1)):
        if frame.f_code.co_filename.startswith(_OURS) and frame.f_code.co_name == "_play":
            break
        lines.append((frame.f_code.co_filename, number))
    return lines


def name_line(lines: Iterable[Line]) -> str:
    return _quoted(_best(lines))


def user_error(error: BaseException, during: str) -> InputError:
    lines = [(frame.f_code.co_filename, n) for frame, n in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        lines.append((error.filename, error.lineno))
    place = _best(reversed(lines))
    where = f" at {_quoted(place)}" if place else ""
    return InputError(f"{during} raised {type(error).__name__}{where}: {error}")


@contextmanager
def blaming_the_user(during: Callable[[], str]) -> Iterator[None]:
    """An exception in their code is bad input, and not a bug of ours."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        raise user_error(error, during()) from error
