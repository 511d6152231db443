"""Tables as columns, and their CSV files.

pandas takes longer to import than a small experiment takes to run, and `to_csv` is three times as
slow as this on the trials of a large one. Columns hold few distinct values, so each is formatted
once.
"""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hierrl.files import replacing

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]
Columns = Mapping[str, Any]  # each an array, or one value for every row

_CHUNK = 2**16
# A spreadsheet would run such text as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"(?![-+][0-9.]+$)[-=+@\t\r']")


def _text(value: Any) -> str:
    if isinstance(value, str):
        line = io.StringIO()
        csv.writer(line).writerow(["'" + value if _FORMULA.match(value) else value, ""])
        return line.getvalue().removesuffix(",\r\n")
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and not (value.is_integer() and abs(value) < 1e15):
        return repr(float(value))
    return str(int(value))


def _lines(columns: Sequence[Any], rows: range) -> str:
    fields = np.empty((len(rows), len(columns)), object)
    for i, column in enumerate(columns):
        values, which = [column], np.zeros(1, int)
        if isinstance(column, np.ndarray):
            distinct, which = np.unique(column[rows.start : rows.stop], return_inverse=True)
            values = distinct.tolist()
        separator = "," if i + 1 < len(columns) else "\n"
        fields[:, i] = np.array([_text(value) + separator for value in values], object)[which]
    return "".join(fields.ravel().tolist())


def write_csv(path: Path, names: Sequence[str], blocks: Iterable[Columns]) -> None:
    """Write each block's rows. A block without arrays is one row."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.write(_lines(names, range(1)))
        for block in blocks:
            columns = [block.get(name) for name in names]
            n_rows = max((c.size for c in columns if isinstance(c, np.ndarray)), default=1)
            for first in range(0, n_rows, _CHUNK):
                file.write(_lines(columns, range(first, min(first + _CHUNK, n_rows))))


def column_names(blocks: Iterable[Columns]) -> list[str]:
    return list({name: None for block in blocks for name in block})


def write_rows(path: Path, rows: Sequence[Row]) -> Path:
    write_csv(path, column_names(rows), rows)
    return path


def read_csv(path: Path) -> "pd.DataFrame":
    """Read one of our files back, with its text as it was before it was written."""
    import pandas as pd

    frame = pd.read_csv(
        path,
        dtype={"setting": str, "baseline": str},
        keep_default_na=False,
        na_values=[""],
        float_precision="round_trip",
    )
    for name, column in frame.items():
        if pd.api.types.is_string_dtype(column):
            frame[name] = column.str.removeprefix("'")
    return frame
