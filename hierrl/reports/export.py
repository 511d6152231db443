"""Tables as Markdown and LaTeX."""

import re
from collections.abc import Callable, Sequence

from hierrl.reports.tables import Table

_LATEX = {
    **{symbol: "\\" + symbol for symbol in "&%$#_{}"},
    **{symbol: "{" + symbol + "}" for symbol in "[]*"},  # or they would extend the \\ above them
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}


def _lines(table: Table, escape: Callable[[str], str], form: str, between: str) -> list[str]:
    rows: list[Sequence[str]] = [table.columns, *table.rows]
    return [form.format(between.join(map(escape, row))) for row in rows]


def markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|$~&#])", r"\\\1", text)

    head, *body = _lines(table, escape, "| {} |", " | ")
    sides = ("---" if i < table.text_columns else "--:" for i in range(len(table.columns)))
    grid = "\n".join([head, f"| {' | '.join(sides)} |", *body])
    return "\n\n".join([f"**{escape(table.title)}**", grid, *map(escape, table.notes)]) + "\n"


def latex(table: Table) -> str:
    def escape(text: str) -> str:
        return "".join(_LATEX.get(symbol, symbol) for symbol in text)

    head, *body = _lines(table, escape, r"{} \\", " & ")
    sides = "l" * table.text_columns + "r" * (len(table.columns) - table.text_columns)
    caption = escape(" ".join([table.title + ".", *table.notes]))
    lines = [r"\begin{table}", r"\centering", rf"\begin{{tabular}}{{{sides}}}", r"\hline", head]
    lines += [
        r"\hline",
        *body,
        r"\hline",
        r"\end{tabular}",
        rf"\caption{{{caption}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
