"""Finished jobs, in SQLite: each is saved whole or not at all, and one process holds the file."""

import io
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from hierrl.errors import InputError
from hierrl.files import code_digest

_COLUMNS = "cell TEXT, start INTEGER, stop INTEGER, records BLOB, PRIMARY KEY (cell, start)"


def _row_name(key: str) -> str:
    """Another version's jobs may share the file until its results are replaced."""
    return f"{key}@{code_digest()}"


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def save(self, key: str, runs: range, records: np.ndarray) -> None:
        blob = io.BytesIO()
        np.save(blob, records)
        row = _row_name(key), runs.start, runs.stop, blob.getvalue()
        self._database.execute("INSERT INTO jobs VALUES (?, ?, ?, ?)", row)

    def missing(self, key: str, n_runs: int) -> list[range]:
        query = "SELECT start, stop FROM jobs WHERE cell = ? ORDER BY start"
        gaps, done = [], 0
        for start, stop in [*self._database.execute(query, (_row_name(key),)), (n_runs, n_runs)]:
            gaps.append(range(done, min(start, n_runs)))
            done = stop
        return [gap for gap in gaps if gap]

    def load(self, key: str, n_runs: int) -> np.ndarray:
        query = "SELECT records FROM jobs WHERE cell = ? AND start < ? ORDER BY start"
        blobs = self._database.execute(query, (_row_name(key), n_runs))
        return np.concatenate([np.load(io.BytesIO(blob)) for (blob,) in blobs])[:n_runs]

    def keep_only(self, keys: Iterable[str]) -> None:
        stored = {name for (name,) in self._database.execute("SELECT DISTINCT cell FROM jobs")}
        others = [(name,) for name in stored.difference(map(_row_name, keys))]
        self._database.executemany("DELETE FROM jobs WHERE cell = ?", others)


def _refuse_anothers(database: sqlite3.Connection, path: Path | None) -> None:
    tables = database.execute("SELECT sql FROM sqlite_master WHERE type = 'table'")
    if not all(_COLUMNS in sql for (sql,) in tables):
        raise InputError(f"{path}: this database is not hierrl's. Choose another --out.")


@contextmanager
def open_store(path: Path | None) -> Iterator[Store]:
    """Open and lock the store; without a path, one in memory. The lock dies with the process."""
    try:
        with closing(
            sqlite3.connect(path or ":memory:", timeout=1, isolation_level=None)
        ) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            _refuse_anothers(database, path)
            database.executescript(
                f"""
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                BEGIN EXCLUSIVE;
                CREATE TABLE IF NOT EXISTS jobs ({_COLUMNS});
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
            raise InputError(
                f"{path}: damaged, or not hierrl's. Move it, and the runs are made again."
            ) from None
        raise OSError(0, str(error), str(path)) from error
