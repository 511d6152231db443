"""YAML as people mean it.

PyYAML's own rules read `1e-3` as text, `010` as 8 and the key `no` as False, and let a repeated
key win in silence. So we build the values from its parser's events instead.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import yaml

from hierrl.errors import InputError, shorten

MAX_VALUES = 200_000  # counted after aliases are expanded
MAX_DEPTH = 30

_DIGITS = r"[0-9]+(_[0-9]+)*"
_INTEGER = re.compile(rf"[-+]?{_DIGITS}")
_FLOAT = re.compile(rf"[-+]?({_DIGITS}\.?({_DIGITS})?|\.{_DIGITS})([eE][-+]?[0-9]+)?")
_SPECIAL_FLOAT = re.compile(r"[-+]?\.(inf|nan)")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_TRUTHS = {"yes": True, "on": True, "no": False, "off": False}
_UNQUOTED_NOT = 'YAML reads a leading ! as a tag. Put the formula in quotes, as in "!plant".'
_DECIMAL_COMMA = "Write decimals with a point (0.9), and thousands without a comma (1000)."


class Unquoted(str):
    """Text that is a key, or a word such as `no`. Where no text is expected, it means more."""

    __slots__ = ()


def as_key(key: Any) -> Any:
    """Return the number, truth value or list that an unquoted key spells."""
    text = parse_yaml(key) if isinstance(key, str) and key.startswith("[") else key
    return scalar(str(text)) if isinstance(text, Unquoted) else text


def as_meant(value: Any) -> Any:
    """Read a value for the user's own code, to which `no` is false and the key `1` a number."""
    if isinstance(value, Unquoted):
        return _TRUTHS.get(value.lower(), str(value))
    if type(value) is dict:
        return {
            scalar(str(k)) if isinstance(k, Unquoted) else k: as_meant(v) for k, v in value.items()
        }
    return list(map(as_meant, value)) if type(value) is list else value


def scalar(text: str) -> Any:
    """Return the value of unquoted text."""
    if len(text) > 100:
        return text
    number = text.replace("\N{MINUS SIGN}", "-")
    if _INTEGER.fullmatch(number):
        return int(number)
    if _FLOAT.fullmatch(number):
        return float(number)
    if _SPECIAL_FLOAT.fullmatch(text.lower()):
        return float(text.replace(".", ""))
    return Unquoted(text) if text.lower() in _TRUTHS else _WORDS.get(text.lower(), text)


def is_plain_text(text: str) -> bool:
    """Whether it means itself without quotes."""
    return scalar(text) == text and text.lower() not in _TRUTHS


def _line(event: Any) -> int:
    return event.start_mark.line + 1


def _error(event: Any, message: str) -> InputError:
    return InputError(f"line {_line(event)}: {message}")


def _only_a_comma_between(left: Any, right: Any) -> bool:
    if not all(isinstance(e, yaml.ScalarEvent) and not e.style for e in (left, right)):
        return False
    return (
        right.start_mark.index - left.end_mark.index == 1
        and bool(_INTEGER.fullmatch(left.value))
        and right.value[:1].isdigit()
    )


def _comma_error(left: Any, right: Any) -> InputError:
    return _error(left, f"{left.value},{right.value} has a comma in it. {_DECIMAL_COMMA}")


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0

    def value(self, event: Any, depth: int = 0) -> Any:
        before = self.size
        self.size += 1
        if depth > MAX_DEPTH:
            raise _error(event, f"nested deeper than the limit of {MAX_DEPTH} levels.")
        if (getattr(event, "tag", None) or "").startswith("!"):
            raise _error(event, _UNQUOTED_NOT)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise _error(event, f"*{event.anchor} has no complete &{event.anchor} above it.")
            value, size = self.anchors[event.anchor]
            self.size += size
        elif isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self.sequence(depth + 1)
        else:
            value = self.mapping(depth + 1)
        if self.size > MAX_VALUES:
            raise _error(event, f"more than the limit of {MAX_VALUES:,} values, counting aliases.")
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self.anchors[event.anchor] = value, self.size - before
        return value

    def sequence(self, depth: int) -> list[Any]:
        items, starts = [], []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            starts.append(event)
            items.append(self.value(event, depth))
        # [0,5, 1,5] and [1,000] were not meant as [0, 5, 1, 5] and [1, 0]; [40,80] is fine.
        neighbours = list(pairwise(starts))
        tight = [pair for pair in neighbours if _only_a_comma_between(*pair)]
        for left, right in tight:
            padded = len(right.value) > 1 and right.value.startswith("0") and right.value.isdigit()
            decimal = left.value == "0" or len(right.value) == 1 or len(left.value) == 1
            spaced = any(b.start_mark.index - a.end_mark.index > 1 for a, b in neighbours)
            if padded or (decimal and spaced):
                raise _comma_error(left, right)
        return items

    def mapping(self, depth: int) -> dict[str, Any]:
        items: dict[str, Any] = {}
        lines: dict[str, int] = {}
        previous = None
        while not isinstance(key := next(self.events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise _error(key, "a key must be plain text.")
            event = next(self.events)
            if _only_a_comma_between(previous, key) and getattr(event, "value", None) == "":
                raise _comma_error(previous, key)
            if key.value in lines:
                raise _error(
                    key,
                    f"duplicate key {shorten(key.value)}, first given on line "
                    f"{lines[key.value]}. Keep one of them.",
                )
            lines[key.value] = _line(key)
            name = key.value if key.style else Unquoted(key.value)
            items[name], previous = self.value(event, depth), event
        merged = items.pop("<<", [])
        for parent in merged if isinstance(merged, list) else [merged]:
            if not isinstance(parent, dict):
                raise _error(key, "`<<` can merge only mappings.")
            items = parent | items
        return items


def _explain(error: yaml.YAMLError, text: str) -> InputError:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return InputError("this is not YAML text: it has control characters. Save it as UTF-8.")
    line = (text.splitlines()[mark.line : mark.line + 1] or [""])[0]
    indent = line[: len(line) - len(line.lstrip())]
    if "\t" in indent:
        return InputError(f"line {mark.line + 1}: indented with a tab. YAML needs spaces.")
    if line.startswith("```"):
        return InputError(f"line {mark.line + 1}: a Markdown fence. Remove the ``` lines.")
    if re.search(r"[-:,\[]\s*!", line):
        return InputError(f"line {mark.line + 1}: {_UNQUOTED_NOT}")
    problem = getattr(error, "problem", "")
    return InputError(
        f"line {mark.line + 1}: not valid YAML ({problem}). Check the indentation, the brackets "
        "and the space after each colon."
    )


def parse_yaml(text: str) -> Any:
    """Return the one document in the text. Keys are always strings."""
    # Text pasted from a web page is often indented with no-break spaces.
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    text = "\n".join(line.rstrip(" \t") for line in text.split("\n"))
    documents = []
    try:
        events = yaml.parse(str(text), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        builder = _Builder(events)
        for event in events:
            if isinstance(event, yaml.NodeEvent) and (value := builder.value(event)) is not None:
                documents.append(value)
                if len(documents) > 1:
                    raise _error(event, "a second YAML document. Remove the `---` above it.")
    except yaml.YAMLError as error:
        raise _explain(error, text) from None
    return documents[0] if documents else None
