"""What an experiment found, whether it has just run or is read from its folder."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hierrl.errors import InputError
from hierrl.experiments.columns import Columns, Row, read_csv
from hierrl.experiments.manifest import CONFIG, TABLES, own_files, read_manifest
from hierrl.experiments.settings import Setting

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Results:
    """`summary`, `trials`, `speedups`, `sweep` and `breakpoints` are DataFrames."""

    manifest: Mapping[str, Any]
    rows: Mapping[str, list[Row]]  # every table but the trials
    folder: Path | None
    records: Mapping[Setting, np.ndarray]  # as jobs return them; empty if read from a folder

    def __repr__(self) -> str:
        return f"<Results of {self.manifest['name']}>\n{self.summary}"

    def _frame(self, table: str) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows.get(table, []))

    @cached_property
    def trials(self) -> "pd.DataFrame":
        if not self.records and self.folder is not None:
            return _read_table(self.folder, "trials")
        return _trials_frame(self.records)

    @cached_property
    def longest_episode(self) -> int:
        longest = [found["episodes"]["steps"].max() for found in self.records.values()]
        return int(max(longest) if longest else self.trials["steps"].max())

    @cached_property
    def summary(self) -> "pd.DataFrame":
        return self._frame("summary")

    @cached_property
    def speedups(self) -> "pd.DataFrame":
        return self._frame("speedups")

    @cached_property
    def sweep(self) -> "pd.DataFrame":
        return self._frame("sweep")

    @cached_property
    def breakpoints(self) -> "pd.DataFrame":
        return self._frame("breakpoints")


def trial_blocks(
    records: Mapping[Setting, np.ndarray], runs: slice = slice(None)
) -> Iterator[Columns]:
    """Yield each cell's trials: a row per run, checkpoint and evaluation episode."""
    for cell, found in records.items():
        found = found[runs]
        episodes = found["episodes"]
        run, _, episode = np.indices(episodes.shape, np.int32).reshape(3, -1)
        per_run = {
            name: np.repeat(found[name], episodes.shape[2])
            for name in found.dtype.names or ()
            if name != "episodes"
        }
        yield {
            "setting": cell.name,
            **cell.point,
            "run": run,
            "checkpoint": per_run.pop("checkpoint").astype(int),
            "episode": episode,
            "won": episodes["won"].ravel().view(np.int8),
            **{name: episodes[name].ravel() for name in ("steps", "intermediate", "return")},
            **per_run,
            **({"layout": np.resize(cell.layouts, len(found))[run]} if cell.layouts else {}),
        }


def _trials_frame(records: Mapping[Setting, np.ndarray]) -> "pd.DataFrame":
    import pandas as pd

    frames = [pd.DataFrame(dict(block)) for block in trial_blocks(records)]
    whole = dict.fromkeys(("run", "episode", "won", "steps", "train_steps"), "int64")
    return pd.concat(frames, ignore_index=True).astype(whole)


def _rerun(folder: Path) -> str:
    return f"hierrl run {folder / CONFIG} --out {folder}"


def _read_table(folder: Path, table: str) -> "pd.DataFrame":
    path = folder / f"{table}.csv"
    with suppress(FileNotFoundError, ValueError):  # pandas raises ValueError for a broken file
        frame = read_csv(path)
        if len(frame) and frame.columns[0] == "setting" and len(frame.columns) > 1:
            return frame
    raise InputError(f"{path}: missing, or not as hierrl wrote it. To remake it: {_rerun(folder)}")


def load_results(folder: Path) -> Results:
    manifest = read_manifest(folder)
    if not manifest.get("complete"):
        raise InputError(f"{folder}: this experiment has not finished. To resume: {_rerun(folder)}")
    ours = [name for name in own_files(manifest) if (folder / name).is_file()]
    others = [table for table in TABLES if table != "trials" and f"{table}.csv" in ours]
    rows: dict[str, Any] = {
        t: _read_table(folder, t).to_dict("records") for t in {"summary", *others}
    }
    return Results(manifest, rows, folder, {})
