"""Compiled kernels on disk: never stale, never mixed up, and never needed.

numba's own cache checks only the file that defines a function, and writes an index apart from its
data, so two processes can pair one signature with another's code. Here each signature has one
file, written whole. Its name covers all the source that went into it, and it carries a checksum.
"""

import pickle
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from hierrl.files import cache_folder, write_bytes
from hierrl.progress import on_first_compilation

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^(?:from|import) hierrl\b([\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)
_CHECKSUM_BYTES = 32
_PATIENCE = 10  # seconds to wait for another process, which may have been paused


@cache
def _imports(source: Path) -> list[Path]:
    """Return the files of hierrl that this one imports. An imported name may be a module."""
    places = []
    for module, names in _IMPORT.findall(source.read_text(encoding="utf-8")):
        base = _PACKAGE.joinpath(*module.split("."))
        places.append(base)
        places += [base / name for name in re.findall(r"\w+", names)] if base.is_dir() else []
    files = [file for place in places for file in (place.with_suffix(".py"), place / "__init__.py")]
    return [file for file in files if file.is_relative_to(_PACKAGE) and file.is_file()]


@cache
def _digest(source: Path) -> str:
    sources, digest = [source], sha256()
    for file in sources:  # the list grows as we go
        digest.update(file.read_bytes())
        sources += [other for other in _imports(file) if other not in sources]
    return digest.hexdigest()


class KernelCache(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        # Read now, since the source may be edited or upgraded while this process lives.
        source = _digest(Path(function.__code__.co_filename))
        self._name, self._turn = function.__qualname__, ExitStack()
        self._origin = source, self._name, numba.__version__, sys.implementation.cache_tag

    def _entry(self, signature: Any, codegen: Any) -> tuple[Path, bytes]:
        key = repr((self._origin, str(signature), codegen.magic_tuple())).encode()
        if (folder := cache_folder("kernels")) is None:
            raise FileNotFoundError
        return folder / f"{self._name}-{sha256(key).hexdigest()[:24]}", key

    def _load(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):  # whatever is wrong with an entry, compiling again mends it
            path, key = self._entry(signature, context.codegen())
            content = path.read_bytes()
            checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == sha256(key + code).digest():
                return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def _take_turn(self) -> None:
        """If another process is compiling this kernel, let it finish."""
        from filelock import FileLock

        self._turn.close()  # a compilation that was interrupted may still hold it
        with suppress(OSError):  # a time-out is one
            if folder := cache_folder("locks"):
                self._turn.enter_context(FileLock(folder / self._name, _PATIENCE))

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        if (found := self._load(signature, context)) is None:
            while on_first_compilation:
                on_first_compilation.pop()()
            self._take_turn()
            if (found := self._load(signature, context)) is not None:
                self._turn.close()
        return found

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with self._turn, suppress(OSError):
            if not compiled.library.has_dynamic_globals:  # those are addresses in this process
                path, key = self._entry(signature, compiled.codegen)
                code = serialize.dumps(compiled._reduce())
                write_bytes(path, sha256(key + code).digest() + code)
