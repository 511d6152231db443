"""Finding the code that a config names, as `module:name` or `file.py:name`."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

from hierrl.errors import InputError, suggest
from hierrl.usercode.blame import blaming_the_user, is_library

# Running users' code changes the state of the whole process for a while, so one thread at a time.
one_at_a_time = RLock()

_folders: ContextVar[tuple[Path, ...]] = ContextVar("folders", default=())
_loaded: dict[str, tuple[Path, Path, bytes]] = {}  # by module: its folder, its file and its text


def _checked(value: Any) -> Any:
    if not (callable(value) or isinstance(value, str)):
        raise ValueError("should name a function, as module:name")
    return value


def _written(code: Any) -> str:
    if isinstance(code, str):
        return code
    if hasattr(code, "__qualname__"):
        return f"{code.__module__}:{code.__qualname__}"
    return f"<Python object {type(code).__name__}>"


# A function, or its name. Nothing is imported until `load` is called.
Code = Annotated[Any, BeforeValidator(_checked), PlainSerializer(_written)]


def _forget_outdated(folders: tuple[Path, ...]) -> None:
    """Drop what came from a folder, if some of it was edited or another's file should win."""
    outdated = set()
    for name, (folder, file, text) in _loaded.items():
        spec = PathFinder.find_spec(name.partition(".")[0], list(map(str, folders)))
        shadowed = spec and spec.origin and not Path(spec.origin).is_relative_to(folder)
        if shadowed or not file.is_file() or file.read_bytes() != text:
            outdated.add(folder)
    for name in [name for name, (folder, _, _) in _loaded.items() if folder in outdated]:
        del _loaded[name]
        sys.modules.pop(name, None)


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Let a config name a module that lies beside it, or in the current folder."""
    folders = tuple(dict.fromkeys((folder.resolve(), *_folders.get(), Path.cwd())))
    with one_at_a_time:
        importlib.invalidate_caches()
        _forget_outdated(folders)
        token, known = _folders.set(folders), set(sys.modules)
        sys.path.extend(map(str, folders))
        # Python's bytecode cache misses an edit within one second, if it keeps the file's size.
        writes_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            yield
        finally:
            sys.dont_write_bytecode = writes_none
            for place in map(str, folders):
                del sys.path[len(sys.path) - 1 - sys.path[::-1].index(place)]
            _folders.reset(token)
            for name in set(sys.modules) - known:
                file = Path(getattr(sys.modules[name], "__file__", None) or "")
                home = next((f for f in folders if file.is_relative_to(f)), None)
                if home and not is_library(str(file)):
                    _loaded[name] = home, file, file.read_bytes()


def _import(name: str, folders: tuple[Path, ...]) -> ModuleType:
    """A file in the folders wins over another module of its name, which is left in its place."""
    spec = None if "." in name else PathFinder.find_spec(name, list(map(str, folders)))
    other = sys.modules.get(name)
    if not (spec and spec.origin and spec.loader):
        return importlib.import_module(name)
    if other and Path(getattr(other, "__file__", None) or "").resolve() == Path(spec.origin):
        return other
    taken = other or name in sys.stdlib_module_names
    sys.modules[name] = module = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        taken = True
        raise
    finally:
        if other:
            sys.modules[name] = other
        elif taken:
            del sys.modules[name]
    return module


def load_module(name: str) -> ModuleType:
    folders = _folders.get()
    if name.endswith(".py"):
        files = (folder / Path(name.replace("\\", "/")).expanduser() for folder in folders)
        if (file := next((file for file in files if file.is_file()), None)) is None:
            raise InputError(f"{name}: no such file. Check the path.")
        with importing_from(file.parent):
            return load_module(file.stem)
    with blaming_the_user(lambda: f"importing {name}"):
        try:
            return _import(name, folders)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
            raise InputError(
                f"the module {name} is not installed, and is neither beside the config nor in the "
                "current folder."
            ) from None


def load(code: Any) -> Any:
    """Return the object that a `Code` stands for. Call this inside `importing_from`."""
    if not isinstance(code, str):
        return code
    name, _, path = code.rpartition(":" if ":" in code else ".")
    if not name or "<" in code:
        raise InputError(
            f"{code} cannot be imported. Write module:name; an object that was passed from "
            "Python must be passed again."
        )
    module = load_module(name)
    try:
        return reduce(getattr, path.split("."), module)
    except AttributeError:
        own = [
            n for n, x in vars(module).items() if getattr(x, "__module__", "") == module.__name__
        ]
        raise InputError(f"{name} has no {path!r}. {suggest(path, own)}") from None
