"""Finished jobs, in SQLite: each is saved whole or not at all, and one process holds the file."""

import io
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from hierrl.errors import InputError


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def save(self, key: str, runs: range, records: np.ndarray) -> None:
        blob = io.BytesIO()
        np.save(blob, records)
        row = key, runs.start, runs.stop, blob.getvalue()
        self._database.execute("INSERT INTO jobs VALUES (?, ?, ?, ?)", row)

    def missing(self, key: str, n_runs: int) -> list[range]:
        query = "SELECT start, stop FROM jobs WHERE cell = ? ORDER BY start"
        gaps, done = [], 0
        for start, stop in [*self._database.execute(query, (key,)), (n_runs, n_runs)]:
            gaps.append(range(done, min(start, n_runs)))
            done = stop
        return [gap for gap in gaps if gap]

    def load(self, key: str, n_runs: int) -> np.ndarray:
        query = "SELECT records FROM jobs WHERE cell = ? AND start < ? ORDER BY start"
        blobs = self._database.execute(query, (key, n_runs))
        return np.concatenate([np.load(io.BytesIO(blob)) for (blob,) in blobs])[:n_runs]

    def clear(self) -> None:
        self._database.execute("DELETE FROM jobs")


@contextmanager
def open_store(path: Path | None) -> Iterator[Store]:
    """Open and lock the store; without a path, one in memory. The lock dies with the process."""
    try:
        with closing(
            sqlite3.connect(path or ":memory:", timeout=1, isolation_level=None)
        ) as database:
            database.executescript(
                """
                PRAGMA locking_mode = EXCLUSIVE;
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                BEGIN EXCLUSIVE;
                CREATE TABLE IF NOT EXISTS jobs (
                    cell TEXT, start INTEGER, stop INTEGER, records BLOB, PRIMARY KEY (cell, start)
                );
                COMMIT;
                """
            )
            yield Store(database)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise InputError(
                f"{path}: another hierrl is using this folder. Wait, or choose another --out."
            ) from None
        if error.sqlite_errorname in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            raise InputError(f"{path}: damaged. Delete it, and the runs are made again.") from None
        raise OSError(0, str(error), str(path)) from error
