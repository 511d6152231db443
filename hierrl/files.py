"""Reading users' files, and writing ours so that none is ever left half written."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from hierrl.errors import InputError

MAX_FILE_BYTES = 8 * 2**20
PLOT_FORMATS = ("png", "pdf", "svg", "jpg", "jpeg")
SCRATCH_PREFIX = ".hierrl-partial-"


def read_text(path: Path | str) -> str:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"{path}: cannot be read ({reason}). Check the path.") from None
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB.")
    return text


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not by process number, which two machines with one disk can share.
    scratch = path.with_name(SCRATCH_PREFIX + os.urandom(8).hex())
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> Path:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return path


def write_text(path: Path, text: str) -> Path:
    return write_bytes(path, text.encode())


def picture_format(path: Path, formats: tuple[str, ...]) -> str:
    """Return the format that the file's suffix names; without a suffix, the first."""
    form = path.suffix.lower().removeprefix(".") or formats[0]
    if form not in formats:
        raise InputError(f"{path}: end this file's name with .{' or .'.join(formats)}.")
    return form


@cache
def code_digest() -> str:
    """Names the source that computes results, since a git install changes within one version."""
    package, digest = Path(__file__).parent, hashlib.sha256()
    for source in sorted(package.rglob("*.py")):
        if source.relative_to(package).parts[0] not in ("cli", "reports", "paper", "findings.py"):
            digest.update(source.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]


def cache_folder(*parts: str) -> Path | None:
    """Return a writable folder for compiled code, or None if there is none."""
    home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    try:
        folder = Path(os.environ.get("HIERRL_CACHE") or f"{home}/hierrl", *parts).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return None
    return folder if os.access(folder, os.W_OK) else None
