"""Tables as Markdown, HTML and LaTeX."""

import re
from collections.abc import Callable, Sequence
from html import escape as html_escape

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


def html(table: Table) -> str:
    def line(tag: str, row: Sequence[str]) -> str:
        sides = ("left" if i < table.text_columns else "right" for i in range(len(row)))
        cells = (
            f'<{tag} style="text-align: {side}">{html_escape(text)}</{tag}>'
            for text, side in zip(row, sides, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>\n"

    body = line("th", table.columns) + "".join(line("td", row) for row in table.rows)
    notes = "".join(f'<p class="note">{html_escape(note)}</p>' for note in table.notes)
    caption = f"<caption>{html_escape(table.title)}</caption>"
    return f'<div class="scroll"><table>{caption}\n{body}</table></div>{notes}'


def latex(table: Table) -> str:
    def escape(text: str) -> str:
        return "".join(_LATEX.get(symbol, symbol) for symbol in text)

    head, *body = _lines(table, escape, r"{} \\", " & ")
    sides = "l" * table.text_columns + "r" * (len(table.columns) - table.text_columns)
    caption = escape(" ".join([table.title + ".", *table.notes]))
    if table.spans:
        width = (len(table.columns) - 1) // len(table.spans)
        spans = (rf"\multicolumn{{{width}}}{{c}}{{{escape(name)}}}" for name in table.spans)
        head = " & ".join(["", *spans]) + " \\\\\n" + head
    opening = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
    grid = [rf"\begin{{tabular}}{{{sides}}}", r"\hline", head, r"\hline", *body, r"\hline"]
    return "\n".join([*opening, *grid, r"\end{tabular}", r"\end{table}"]) + "\n"
