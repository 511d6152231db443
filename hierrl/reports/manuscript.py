"""Results as a paper would set them: settings side by side, under captions that stand alone."""

from collections.abc import Iterator
from dataclasses import replace

from hierrl.experiments.results import Results
from hierrl.reports import tables
from hierrl.reports.tables import Table

_SIDE_BY_SIDE = 3  # settings; more would not fit a page


def _curves(results: Results, subject: str) -> Iterator[Table]:
    groups = tables.grouped(results.rows["summary"], results.manifest["swept"])
    unit, titles = tables.checkpoint_name(results), list(groups)
    caption = (
        f"Win rate (with its 95% interval, in percent) and steps per evaluation episode (mean ± "
        f"standard deviation) on {subject}, by {unit}"
    )
    for first in range(0, len(titles), _SIDE_BY_SIDE):
        shown = titles[first : first + _SIDE_BY_SIDE]
        cells = [
            {
                row["checkpoint"]: [tables.win_rate(row), tables.mean_steps(row)]
                for row in groups[title]
            }
            for title in shown
        ]
        rows = [
            [f"{at:,}", *(text for of_one in cells for text in of_one.get(at, ["-", "-"]))]
            for at in sorted(set().union(*cells))
        ]
        yield Table(caption, [unit, *["wins", "steps"] * len(shown)], rows, [], 0, shown)


def manuscript_tables(results: Results) -> list[Table]:
    subject = f"{results.manifest['name']}, over {tables.sample_size(results)}"
    found: list[Table] = []
    for table in tables.result_tables(results):
        if "wins (95% CI)" in table.columns:
            found += _curves(results, subject)
        else:
            title = table.title.removeprefix(f"{results.manifest['name']}: ")
            notes = [note.removesuffix(tables.REFINE) for note in table.notes]
            found.append(
                replace(table, title=f"{title[0].upper()}{title[1:]}, on {subject}", notes=notes)
            )
    return found
