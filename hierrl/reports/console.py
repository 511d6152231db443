"""Results go to standard output; progress and errors to standard error."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import Timer
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from hierrl.progress import Advance
from hierrl.reports.tables import Table

MAX_PRINTED_ROWS = 200
_QUIET_SECONDS = 0.7  # work that is over sooner shows no bar

out = Console(markup=False, highlight=False, emoji=False)
err = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(text: str = "", style: str | None = None) -> None:
    out.print(text, style=style)


def say_verbatim(text: str) -> None:
    """Print text that a program or a clipboard will read: never wrapped."""
    out.out(text)


def saved(*paths: object) -> None:
    err.print("Saved " + ", ".join(map(str, paths)), style="dim", soft_wrap=True)


def print_tables(tables: Iterable[Table]) -> None:
    for table in tables:
        grid = RichTable(
            box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True
        )
        rows = table.rows[:MAX_PRINTED_ROWS]
        for i, name in enumerate(table.columns):
            is_text = i < table.text_columns
            # Headings and prose may wrap, but a number never does.
            widest = max(map(len, [*(row[i] for row in rows), *name.split()]), default=0)
            whole = not is_text or (widest <= 20 and i < len(table.columns) - 1)
            fits = (
                sum(max(map(len, column)) + 2 for column in zip(table.columns, *rows, strict=True))
                <= out.width
            )
            grid.add_column(
                Text(name),
                justify="left" if is_text else "right",
                overflow="fold",
                width=widest + (i > 0) if whole and not fits else None,
            )
        for above, row in zip([[None], *rows], rows, strict=False):
            grid.add_row(
                *(Text("" if i == 0 and above[0] == cell else cell) for i, cell in enumerate(row))
            )
        say(table.title, "bold")
        out.print(grid)
        if len(table.rows) > len(rows):
            say(f"... and {len(table.rows) - len(rows):,} more rows, which the CSV file has.")
        for note in table.notes:
            say(note, "dim")
        say()


@contextmanager
def progress_bar(title: str, total: int | None) -> Iterator[Advance]:
    """A bar on a terminal. In a log file, a line at each tenth of the way."""
    done, bar = 0, None

    def start() -> None:
        nonlocal bar
        if not err.is_terminal:
            bar = False
            sys.stderr.write(f"{title}...\n")
            return
        from rich import progress as p

        columns = p.TextColumn(title), p.BarColumn(), p.MofNCompleteColumn(), p.TimeElapsedColumn()
        live: Any = p.Progress(*columns, console=err, transient=True, redirect_stdout=False)
        live.add_task(title, total=total, completed=done)
        live.start()
        bar = live

    def advance(amount: int) -> None:
        nonlocal done
        done += amount
        if bar:
            bar.update(0, completed=done)
        elif bar is False and total and 10 * done // total > 10 * (done - amount) // total:
            sys.stderr.write(f"{title}: {done:,} of {total:,}\n")

    timer = Timer(_QUIET_SECONDS, start)
    timer.start()
    try:
        yield advance
    finally:
        timer.cancel()
        timer.join()
        if bar:
            bar.stop()
