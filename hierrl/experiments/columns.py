"""Tables as columns, and their CSV files.

pandas takes longer to import than a small experiment takes to run, and longer to write the trials
of a large one than to compute them. Columns hold few distinct values, so each is formatted once.
"""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hierrl.files import replacing
from hierrl.jit import kernel, u64
from hierrl.mdp.numbering import enlarged, number, numbering, room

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


@kernel
def _factorize(bits: np.ndarray, codes: np.ndarray, offset: int) -> np.ndarray:
    table = numbering(bits[:0], 16)
    done = 0
    while done < bits.size:
        if room(table) == 0:
            table = enlarged(table, 1)
        while done < bits.size and room(table):
            same = done > 0 and bits[done] == bits[done - 1]
            codes[done] = codes[done - 1] if same else offset + number(table, bits[done])
            done += 1
    return table.keys[: table.used[0]]


@kernel
def _join(codes: np.ndarray, text: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return the lines whose fields, with their separators, are text[ends[c]:ends[c + 1]]."""
    size = 0
    for code in codes.flat:
        size += ends[code + 1] - ends[code]
    lines, n = np.empty(size, np.uint8), u64(0)
    for row in range(codes.shape[1]):
        for column in range(codes.shape[0]):
            code = codes[column, row]
            for i in range(ends[code], ends[code + 1]):
                lines[n] = text[i]
                n += u64(1)
    return lines


def _lines(columns: Sequence[Any], rows: range) -> np.ndarray:
    codes, fields = np.empty((len(columns), len(rows)), np.uint32), list[bytes]()
    for i, column in enumerate(columns):
        if isinstance(column, np.ndarray):
            bits = column[rows.start : rows.stop].astype(float).view(np.int64)
            values = _factorize(bits, codes[i], len(fields)).view(float).tolist()
        else:
            values, codes[i] = [column], len(fields)
        separator = "," if i + 1 < len(columns) else "\n"
        fields += [(_text(value) + separator).encode() for value in values]
    ends = np.cumsum([0, *map(len, fields)], dtype=np.uint32)
    return _join(codes, np.frombuffer(b"".join(fields), np.uint8), ends)


def write_csv(path: Path, names: Sequence[str], blocks: Iterable[Columns]) -> None:
    """Write each block's rows. A block without arrays is one row."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write((",".join(map(_text, names)) + "\n").encode())
        for block in blocks:
            columns = [block.get(name) for name in names]
            n_rows = max((c.size for c in columns if isinstance(c, np.ndarray)), default=0)
            if n_rows == 0:
                file.write((",".join(map(_text, columns)) + "\n").encode())
            for first in range(0, n_rows, _CHUNK):
                file.write(_lines(columns, range(first, min(first + _CHUNK, n_rows))).data)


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
