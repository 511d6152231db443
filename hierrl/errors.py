"""The errors that users are meant to see. Any other exception is a bug."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message says where, what and how to fix it."""


class UntrustedError(Exception):
    """A config that may come from anyone asks for more than its own text."""


class JobsFailedError(RuntimeError):
    """Some jobs raised. The others were finished and saved."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file name or a key in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}" if place else error) from error.__cause__


def suggest(word: object, choices: Iterable[str]) -> str:
    """Return the cure for an unknown name: the nearest choice, then all of them."""
    names = list(choices)
    nearest = get_close_matches(str(word).lower()[:100], names, n=1)
    guess = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"{guess}Choose from: {', '.join(names)}."


def shorten(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
