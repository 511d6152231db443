"""Formulas over events, such as `office & !(bump | plant)`. They are parsed, never evaluated."""

import re
from collections.abc import Callable, Iterator
from functools import reduce
from operator import and_, or_
from typing import Any

from hierrl.errors import InputError, shorten

MAX_LENGTH, MAX_NESTING = 1000, 30

Formula = Any  # a name, True, False, or a tuple of "!", "&" or "|" and its operands

_TOKEN = re.compile(r"&&|\|\||[^\s!~&|()]+|\S")
_SPELLINGS = {"not": "!", "~": "!", "and": "&", "&&": "&", "or": "|", "||": "|"}
_CONSTANTS = {"true": True, "false": False}


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = [_SPELLINGS.get(token, token) for token in reversed(_TOKEN.findall(text))]

    def _error(self, wanted: str) -> InputError:
        found = f"before {shorten(self._tokens[-1])}" if self._tokens else "at its end"
        return InputError(f"the formula {shorten(self._text)} needs {wanted} {found}.")

    def _take(self, token: str) -> bool:
        return self._tokens[-1:] == [token] and bool(self._tokens.pop())

    def _joined(self, operator: str, operand: Callable[[], Formula]) -> Formula:
        operands = [operand()]
        while self._take(operator):
            operands.append(operand())
        return (operator, *operands) if len(operands) > 1 else operands[0]

    def _either(self, depth: int) -> Formula:
        return self._joined("|", lambda: self._joined("&", lambda: self._literal(depth)))

    def _literal(self, depth: int) -> Formula:
        if depth > MAX_NESTING:
            raise InputError(f"a formula is nested deeper than the limit of {MAX_NESTING}.")
        if self._take("!"):
            return "!", self._literal(depth + 1)
        if self._take("("):
            inside = self._either(depth + 1)
            if not self._take(")"):
                raise self._error("a closing bracket")
            return inside
        if not self._tokens or self._tokens[-1] in "&|)":
            raise self._error("an event")
        name = self._tokens.pop()
        return _CONSTANTS.get(name.lower(), name)

    def whole(self) -> Formula:
        formula = self._either(0) if self._tokens else True
        if self._tokens:
            raise self._error("& or |")
        return formula


def parse_formula(text: str) -> Formula:
    """An empty formula always holds."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"a formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    return _Parser(text).whole()


def names_in(formula: Formula) -> Iterator[str]:
    if isinstance(formula, str):
        yield formula
    elif isinstance(formula, tuple):
        for operand in formula[1:]:
            yield from names_in(operand)


def renamed(formula: Formula, meaning: Callable[[str], Formula]) -> Formula:
    if isinstance(formula, tuple):
        return formula[0], *(renamed(operand, meaning) for operand in formula[1:])
    return meaning(formula) if isinstance(formula, str) else formula


def truth(formula: Formula, of_name: Callable[[str], int], true: int = 1) -> int:
    """Each bit of `true` stands for one case, so that a whole truth table takes one call."""
    if not isinstance(formula, tuple):
        return of_name(formula) if isinstance(formula, str) else true * formula
    values = [truth(operand, of_name, true) for operand in formula[1:]]
    if formula[0] == "!":
        return true ^ values[0]
    return reduce(and_ if formula[0] == "&" else or_, values)


def can_match_first(formulas: list[Formula]) -> list[bool]:
    """Return whether each formula can hold while none before it does."""
    columns, cases = dict[str, int](), 1
    for name in dict.fromkeys(name for formula in formulas for name in names_in(formula)):
        columns = {other: column | column << cases for other, column in columns.items()}
        columns[name], cases = (1 << cases) - 1, 2 * cases
    found, true = [], (1 << cases) - 1
    left = true
    for formula in formulas:
        holds = truth(formula, columns.__getitem__, true)
        found.append(holds & left != 0)
        left &= ~holds
    return found
