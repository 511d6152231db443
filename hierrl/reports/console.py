"""Results go to standard output; progress and errors to standard error."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import Timer
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from hierrl.progress import Advance
from hierrl.reports.tables import Table

MAX_PRINTED_ROWS = 100
_LONGEST_NAME = 30
_QUIET_SECONDS = 0.7  # work that is over sooner shows no bar


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with 1, the status of a failed check


out = _Console(markup=False, highlight=False, emoji=False)
err = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(text: str = "", style: str | None = None) -> None:
    out.print(text, style=style)


def say_verbatim(text: str) -> None:
    """Print text that a program or a clipboard will read: never wrapped."""
    out.out(text)


def saved(*paths: object) -> None:
    err.print("Saved " + ", ".join(map(str, paths)), style="dim", soft_wrap=True)


def _print_grid(table: Table, rows: Sequence[Sequence[str]]) -> None:
    """Headings and prose wrap to fit the terminal. Names and numbers never do.

    rich narrows the widest columns first, whatever their `min_width`, and so overruns 80 columns.
    """
    columns = [[row[i] for row in rows] for i in range(len(table.columns))]
    natural = [
        max(map(cell_len, [name, *cells]))
        for name, cells in zip(table.columns, columns, strict=True)
    ]
    least = [
        min(max(map(cell_len, [*name.split(), *cells])), _LONGEST_NAME)
        for name, cells in zip(table.columns, columns, strict=True)
    ]
    gaps = 2 * (len(columns) - 1)
    widths, excess = list(natural), sum(natural) + gaps - out.width
    for i in sorted(range(len(widths)), key=lambda i: least[i] - natural[i]):
        cut = max(min(natural[i] - least[i], excess), 0)
        widths[i], excess = widths[i] - cut, excess - cut

    grid = RichTable(box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False)
    for i, (name, width) in enumerate(zip(table.columns, widths, strict=True)):
        side: Any = "left" if i < table.text_columns else "right"
        grid.add_column(Text(name), justify=side, overflow="fold", width=width)
    for above, (first, *rest) in zip([None, *columns[0]], rows, strict=False):
        grid.add_row(*map(Text, ["" if first == above and table.text_columns else first, *rest]))
    _Console(width=max(out.width, sum(widths) + gaps)).print(grid)


def print_tables(tables: Iterable[Table]) -> None:
    for table in tables:
        say(table.title, "bold")
        _print_grid(table, table.rows[:MAX_PRINTED_ROWS])
        if (more := len(table.rows) - MAX_PRINTED_ROWS) > 0:
            say(f"... and {more:,} more rows, which the CSV file has.")
        for note in table.notes:
            say(note, "dim")
        say()


@contextmanager
def progress_bar(title: str, total: int | None) -> Iterator[Advance]:
    """A bar on a terminal. In a log file, a line at each tenth of the way."""
    done, started = 0, False
    bar: Any = None

    def start() -> None:
        nonlocal bar, started
        if err.is_terminal:
            from rich import progress as p

            columns = (
                p.TextColumn(title),
                p.BarColumn(),
                p.MofNCompleteColumn(),
                p.TimeElapsedColumn(),
            )
            bar = p.Progress(*columns, console=err, transient=True, redirect_stdout=False)
            bar.add_task(title, total=total, completed=done)
            bar.start()
        else:
            sys.stderr.write(f"{title}...\n")
        started = True

    def advance(amount: int) -> None:
        nonlocal done
        done += amount
        if started and bar is not None:
            bar.update(0, completed=done)
        elif started and total and 10 * done // total > 10 * (done - amount) // total:
            sys.stderr.write(f"{title}: {done:,} of {total:,}\n")

    timer = Timer(_QUIET_SECONDS, start)
    timer.start()
    try:
        yield advance
    finally:
        timer.cancel()
        timer.join()
        if bar is not None:
            bar.stop()
