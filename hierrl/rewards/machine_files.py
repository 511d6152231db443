"""Reward machines in the text format of Toro Icarte and others, and in its dialects.

Their reader evaluates each line as Python. This one only looks at its syntax.
"""

import ast
import warnings
from typing import Any

from hierrl.errors import InputError, located, shorten
from hierrl.rewards.formulas import MAX_LENGTH, can_match_first, names_in, parse_formula
from hierrl.rewards.machine import LOSE, MAX_EDGES, MAX_PROPOSITIONS, WIN

_EDGE = "Write an edge as (0, 1, 'a&!b', ConstantRewardFunction(1))."

Edge = tuple[int, int, str, float]


def _syntax(line: str) -> ast.expr | None:
    """Return None for a blank line or a comment."""
    if not line.strip() or line.lstrip().startswith("#"):
        return None
    if len(line) > 2 * MAX_LENGTH:
        raise InputError(f"longer than the limit of {2 * MAX_LENGTH:,} characters.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(line.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"{shorten(line.strip())} cannot be read. {_EDGE}") from None


def _constant(node: ast.expr | None, *kinds: type) -> Any:
    try:
        value = ast.literal_eval(node) if node else None
    except (ValueError, TypeError, RecursionError):
        value = None
    if type(value) not in kinds:
        wanted = {int: "a whole number", float: "a number", str: "a formula in quotes"}[kinds[0]]
        raise InputError(f"{shorten(node and ast.unparse(node))} should be {wanted}. {_EDGE}")
    return value


def _payments(node: ast.expr) -> dict[str, float]:
    """Return what an edge pays, by a further formula that must hold."""
    if not isinstance(node, ast.Call):
        return {"": _constant(node, float, int)}
    name, given = ast.unparse(node.func), [*node.args, *(word.value for word in node.keywords)]
    if (name, len(given)) in (("ConstantRewardFunction", 1), ("NoisyContRewardFunction", 2)):
        return {"": _constant(given[0], float, int)}  # the noise has mean 0
    if name == "LabelRewardFunction" and len(given) == 1 and isinstance(given[0], ast.Dict):
        pairs = zip(given[0].keys, given[0].values, strict=True)
        return {_constant(k, str): _constant(v, float, int) for k, v in pairs} | {"": 0.0}
    raise InputError(f"the reward {shorten(ast.unparse(node))} is no constant. {_EDGE}")


def _edges(node: ast.expr) -> list[Edge]:
    if not (isinstance(node, ast.Tuple) and len(node.elts) == 4):
        raise InputError(f"{shorten(ast.unparse(node))} is no edge. {_EDGE}")
    source, target, formula = map(_constant, node.elts, (int, int, str))
    formula, payments = formula.strip() or "True", _payments(node.elts[3])
    texts = [f"({formula}) & ({also})" if also else formula for also in payments]
    parsed = [parse_formula(text) for text in texts]
    few = len({name for one in parsed for name in names_in(one)}) <= MAX_PROPOSITIONS
    needed = can_match_first(parsed) if few and len(parsed) > 1 else [True] * len(parsed)
    edges = [(source, target, *pair) for pair in zip(texts, payments.values(), strict=True)]
    return [edge for edge, kept in zip(edges, needed, strict=True) if kept]


def _unlisted_terminals(edges: list[Edge], bare_rewards: bool) -> set[int]:
    """Without a second line, a state ends the task if nothing leads out of it.

    In the dialect whose rewards are bare numbers, so does one that is entered with reward 1.
    """
    left = {source for source, target, _, _ in edges if source != target}
    paid = {target for source, target, _, reward in edges if source != target and reward == 1}
    waiting = {source for source, _, formula, _ in edges if formula != "True"} - paid
    dead_ends = {target for _, target, _, _ in edges} - left - waiting
    return dead_ends | paid if bare_rewards else dead_ends


def read_machine(text: str) -> tuple[int, list[tuple[Any, ...]]]:
    """Return the start and the edges. A paying edge into a terminal state wins, and others lose."""
    start, terminals, edges, bare = None, None, list[Edge](), True
    for number, line in enumerate(text.replace("\N{NO-BREAK SPACE}", " ").splitlines(), start=1):
        with located(f"line {number}"):
            if (node := _syntax(line)) is None:
                continue
            if start is None:
                start = _constant(node, int)
            elif isinstance(node, ast.List) and terminals is None and not edges:
                terminals = {_constant(state, int) for state in node.elts}
            else:
                edges += _edges(node)
                bare &= not isinstance(node.elts[3], ast.Call)  # type: ignore[attr-defined]
            if len(edges) > MAX_EDGES:
                raise InputError(f"more than the limit of {MAX_EDGES:,} edges.")
    if start is None or not edges:
        raise InputError(f"it has no edges. Give the start state on line 1, then edges. {_EDGE}")
    if terminals is None:
        terminals = _unlisted_terminals(edges, bare) - {start}
    return start, [
        (source, (WIN if reward > 0 else LOSE) if target in terminals else target, formula, reward)
        for source, target, formula, reward in edges
        if source not in terminals
    ]
