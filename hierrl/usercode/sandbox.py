"""A private copy of an object, and of all the data that its code can reach by name.

Globals, class attributes, closures and default arguments belong to the code and cannot be copied
with an instance. So each is bound to its copy for a while, and then to the original again.
"""

import copy
import dis
import io
import sys
from collections.abc import Iterable, Iterator, MutableMapping
from contextlib import contextmanager
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, NoReturn

from hierrl.errors import InputError
from hierrl.usercode.blame import calling_lines, is_library, name_line
from hierrl.usercode.generators import GENERATORS, Dice
from hierrl.usercode.objects import Attributes, Copier, Missing, is_object, put, reachable
from hierrl.usercode.process import STAND_INS, rolling

_KNOWN_PACKAGES = {"gymnasium", "minigrid", "hierrl", "numpy", *sys.stdlib_module_names}
_NOT_STATE = ("metadata", "_abc_impl", "_is_protocol")


class Variables(NamedTuple):
    """Names that belong to code, and not to an instance."""

    title: str
    values: MutableMapping[str, Any]
    names: tuple[str, ...]


class Sandbox(NamedTuple):
    root: Any
    variables: list[Variables]
    code: dict[int, Any]  # by id: the functions and cells that those belong to


def _refuse(dice: Dice, what: str, cure: str) -> NoReturn:
    dice.draws.stop(InputError(f"it has hidden state: {name_line(calling_lines())} {what}. {cure}"))


class _Sink(io.IOBase):
    """In place of an open file, so that a log gains no episodes of ours."""

    def __init__(self, dice: Dice) -> None:
        self._read = lambda: _refuse(dice, "reads an open file", "Read it all in `__init__`.")

    def __getattr__(self, name: str) -> Any:
        return lambda *_, **__: None

    def read(self, *_: Any) -> Any:
        return self._read()

    getvalue = readline = readinto = tell = read

    def close(self) -> None:
        pass


class _Tripwire(Iterator[Any]):
    """In place of an iterator, whose position cannot be saved."""

    __slots__ = ("_stop",)

    def __init__(self, dice: Dice) -> None:
        what = "advances an iterator, whose position cannot be saved"
        self._stop = lambda: _refuse(dice, what, "Keep an index in an attribute instead.")

    def __next__(self) -> Any:
        return self._stop()


def is_stand_in(value: Any) -> bool:
    return issubclass(type(value), (*GENERATORS, _Sink, _Tripwire))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


class _Search:
    """Finds all that a root leads to, through the user's code as well as through data."""

    def __init__(self, root: Any) -> None:
        self.found: dict[int, Any] = {}
        self._names: dict[int, tuple[str, Any, set[str]]] = {}
        # An environment that was installed as a package is still the user's code.
        layers = list(root) if type(root) is tuple else [root]
        for layer in layers:  # the list grows as we go
            layers += [layer.env] if "env" in getattr(layer, "__dict__", ()) else []
        modules = (getattr(layer, "__module__", None) or "" for layer in layers)
        self._packages = {name.partition(".")[0] for name in modules} - _KNOWN_PACKAGES
        self._waiting = [root]
        while self._waiting:
            roots, self._waiting = self._waiting, []
            for value in reachable(roots, lambda value: id(value) in self.found):
                self.found[id(value)] = value
                self._follow(value)

    def _is_users(self, module_name: str | None) -> bool:
        package = (module_name or "").partition(".")[0]
        file = getattr(sys.modules.get(package), "__file__", None)
        if file and not is_library(file):
            return True
        return package in self._packages or not (file or package in _KNOWN_PACKAGES)

    def _note(self, title: str, owner: Any, names: Iterable[str]) -> None:
        known = self._names.setdefault(id(owner), (title, owner, set()))[2]
        known.update(names)
        values = owner if isinstance(owner, dict) else Attributes(owner, known)
        self._waiting += [values[name] for name in known if name in values]

    def _follow(self, value: Any) -> None:
        if isinstance(value, FunctionType):
            if self._is_users(value.__globals__.get("__name__")):
                self._follow_function(value)
        elif isinstance(value, type):
            if self._is_users(value.__module__) and is_object(value):
                self._follow_class(value)
        elif isinstance(value, staticmethod | classmethod):
            self._waiting.append(value.__func__)
        elif isinstance(value, property):
            self._waiting += [value.fget, value.fset]
        elif is_object(type(value)):
            self._waiting.append(type(value))

    def _follow_function(self, function: FunctionType) -> None:
        codes, space = list(_codes(function.__code__)), function.__globals__
        steps = [step for code in codes for step in dis.get_instructions(code)]
        written = {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
        names = written | {
            s.argval for s in steps if s.opname == "LOAD_GLOBAL" and s.argval in space
        }
        self._note(space.get("__name__", "globals"), space, names)
        for module in map(space.get, names):
            if isinstance(module, ModuleType) and self._is_users(module.__name__):
                used = {name for code in codes for name in code.co_names if name in vars(module)}
                self._note(module.__name__, vars(module), used)
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            self._note(name, cell, ["cell_contents"])
        defaults = [name for name in ("__defaults__", "__kwdefaults__") if getattr(function, name)]
        self._note(function.__qualname__, function, [*defaults, *vars(function)])

    def _follow_class(self, kind: type) -> None:
        data = set()
        for base in kind.__mro__:
            if self._is_users(base.__module__):
                self._waiting += [base, *(v for v in vars(base).values() if hasattr(v, "__get__"))]
                data |= {name for name, v in vars(base).items() if not hasattr(v, "__get__")}
        self._note(kind.__name__, kind, (n for n in data if n[:2] != "__" and n not in _NOT_STATE))

    def variables(self) -> list[Variables]:
        found = []
        for title, owner, names in self._names.values():
            values = owner if isinstance(owner, dict) else Attributes(owner, names)
            data = [n for n in sorted(names) if not _is_code(values.get(n))]
            found += [Variables(title, values, tuple(data))] if data else []
        return found


def _is_code(value: Any) -> bool:
    return isinstance(value, type | ModuleType | FunctionType) and id(value) not in STAND_INS


def _is_random(value: Any) -> bool:
    return isinstance(value, GENERATORS) or id(value) in STAND_INS


def _stand_in(value: Any, dice: Dice) -> Any:
    """Return what takes the place of a value that has no parts that we can see."""
    if isinstance(value, GENERATORS):
        return dice.like(value)
    if isinstance(value, io.IOBase) or type(value).__module__ == "_csv":
        return _Sink(dice)
    if isinstance(value, Iterator):
        return _Tripwire(dice)
    try:
        return copy.deepcopy(value)
    except Exception:  # a lock, a window or a connection
        return value


@contextmanager
def sandbox(root: Any, dice: Dice, only_generators: bool = False) -> Iterator[Sandbox]:
    """With `only_generators`, just what leads to a random generator is copied."""
    with rolling(dice):
        search = _Search(root)
        variables = search.variables()
        code = {i: v for i, v in search.found.items() if isinstance(v, FunctionType | CellType)}
        copier = Copier(code | STAND_INS, lambda value: _stand_in(value, dice))

        def private(value: Any) -> Any:
            if id(value) in STAND_INS:
                return STAND_INS[id(value)]
            around = reachable([value], lambda part: id(part) in code) if only_generators else ()
            return copier(value) if not only_generators or any(map(_is_random, around)) else value

        originals = []
        try:
            for _, values, names in variables:
                owner = getattr(values, "owner", None)
                for name in names:
                    value = values.get(name, Missing)
                    if (new := private(value)) is not value or not only_generators:
                        inherited = isinstance(owner, type) and name not in vars(owner)
                        originals.append((values, name, value, inherited))
                        if not inherited and new is not value:
                            values[name] = new
            yield Sandbox(private(root), variables, code | {id(f): f for f in STAND_INS.values()})
        finally:
            for values, name, value, inherited in reversed(originals):
                if not inherited:
                    put(values, name, value)
                elif name in vars(values.owner):
                    del values[name]
