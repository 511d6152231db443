"""The base of every block in a config, and the wording of what is wrong with one."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from hierrl.errors import InputError, shorten, suggest

MAX_STEPS = 10**8
UNION_TAGS = ("[constant]", "[schedule]")  # pydantic puts these in an error's path, like keys
_BOUNDS = {
    "greater_than": "greater than",
    "greater_than_equal": "greater than or equal to",
    "less_than": "less than",
    "less_than_equal": "less than or equal to",
}


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


Number = Annotated[float, BeforeValidator(_not_boolean)]
Whole = Annotated[int, BeforeValidator(_not_boolean)]
Share = Annotated[Number, Field(ge=0, le=1)]
Amount = Annotated[Number, Field(ge=-1e300, le=1e300)]
FileName = Annotated[str, BeforeValidator(lambda x: str(x) if isinstance(x, PathLike) else x)]
Steps = Annotated[Whole, Field(ge=1, le=MAX_STEPS)]


class Block(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    def as_config(self) -> dict[str, Any]:
        """Return the block as plain data. A Python object can only leave its name behind."""
        return self.model_dump(
            mode="json",
            exclude_none=True,
            fallback=lambda value: f"<Python object {type(value).__name__}>",
        )


SomeBlock = TypeVar("SomeBlock", bound=Block)


def spelling(name: object) -> str:
    """Return what is left of a name without its case, spaces, hyphens and underscores."""
    return re.sub(r"[-_\s]", "", str(name)).lower()


def match_name(name: object, choices: Iterable[str], key: str) -> str:
    """Return the choice that the name spells, as `3-Door` does `3door`."""
    known = {spelling(choice): choice for choice in choices}
    if spelling(name) not in known:
        raise InputError(f"{key}: unknown name {shorten(name)}. {suggest(name, known.values())}")
    return known[spelling(name)]


def one_of(*choices: str) -> BeforeValidator:
    """Accept any spelling of the choices."""
    known = {spelling(choice): choice for choice in choices}

    def check(value: Any) -> str:
        if spelling(value) not in known:
            raise ValueError(f"is not a choice. {suggest(value, choices)}")
        return known[spelling(value)]

    return BeforeValidator(check)


def _block_at(model: Any, path: tuple[Any, ...]) -> Any:
    """Return the Block class that validates the mapping at this path."""
    for part in path:
        if part in model.model_fields:
            kinds = [model.model_fields[part].annotation]
            for kind in kinds:
                kinds.extend(get_args(kind))
            model = next(k for k in kinds if isinstance(k, type) and issubclass(k, Block))
    return model


def _explain(model: type[Block], error: Mapping[str, Any]) -> str:
    kind, path, value = error["type"], error["loc"], error["input"]
    if kind == "extra_forbidden":
        if path[-1] == "layouts":
            return "this world has only one layout. Only an imported environment can have more."
        if ":" in path[-1]:
            return "unknown key. Put a space after the colon."
        return f"unknown key. {suggest(path[-1], _block_at(model, path[:-1]).model_fields)}"
    if kind == "missing":
        return "this key is required. Add it."
    if isinstance(value, str) and re.fullmatch(r"[-+]?[0-9]+(,[0-9]+)+", value):
        return (
            f"{value} has a comma in it. Write decimals with a point (0.9), thousands without "
            "a comma (1000), and lists in brackets ([1, 2])."
        )
    if value is None:
        return "has no value. Give it one, or remove the key."
    if kind in ("model_type", "dict_type"):
        return f"{shorten(value)} should be a mapping, such as {{key: value}}."
    if kind in _BOUNDS:  # pydantic would print the limit as a float, in full
        (limit,) = error["ctx"].values()
        written = f"{limit:,}" if isinstance(limit, int) else f"{limit:g}"
        return f"{shorten(value)} should be {_BOUNDS[kind]} {written}."
    problem = re.sub(r"^(Value error,|Input|List|Dictionary) | after validation", "", error["msg"])
    return f"{shorten(value)} {problem.rstrip('.')}."


def validate(model: type[SomeBlock], values: Any, key: str = "") -> SomeBlock:
    """Return the validated block, or raise one error that names the key."""
    try:
        return model.model_validate(values)
    except ValidationError as failure:
        # A misspelt key also makes the right one go missing, so report the misspelling.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        parts = (part for part in (key, *error["loc"]) if isinstance(part, str) and part)
        path = ".".join(part for part in parts if part not in UNION_TAGS)
        raise InputError(f"{path}: {_explain(model, error)}") from None
