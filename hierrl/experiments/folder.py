"""A results folder holds one experiment, which may grow but never changes in silence."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from hierrl import __version__
from hierrl.config.yaml_reader import dump_yaml
from hierrl.errors import InputError, shorten
from hierrl.experiments.plan import Experiment
from hierrl.experiments.store import Store, open_store
from hierrl.files import code_digest, read_text, write_text

FORMAT = 1
MANIFEST, CONFIG, STORE = "manifest.json", "experiment.yaml", "work.sqlite"
TABLES = ("summary", "trials", "speedups", "sweep", "breakpoints")
_DRAWN: tuple[str, ...] = ("curves.png", "sweep.png", "report.html")
_OUTPUTS = (*(f"{table}.csv" for table in TABLES), *_DRAWN)


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder}: not a results folder: it has no {MANIFEST}.")
    try:
        manifest = json.loads(read_text(path))
        newer = manifest["format"] > FORMAT
    except (json.JSONDecodeError, KeyError, TypeError):
        raise InputError(f"{path}: not a manifest of hierrl's. Choose another folder.") from None
    if newer:
        raise InputError(
            f"{folder}: its results have format {manifest['format']}, which is newer than this "
            f"hierrl's {FORMAT}. Upgrade hierrl, or choose another folder."
        )
    return manifest


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    write_text(folder / MANIFEST, json.dumps(manifest, indent=2, ensure_ascii=False) + "\n")


def identity(experiment: Experiment) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "name": experiment.name,
        "versions": {"hierrl": __version__},
        "code": code_digest(),
        "cells": {cell.title: [cell.key, cell.setting.runs] for cell in experiment.cells},
        "complete": False,
    }


def _first_change(folder: Path, experiment: Experiment) -> str:
    if (folder / CONFIG).is_file():
        old, new = read_text(folder / CONFIG), dump_yaml(experiment.config)
        for before, after in zip(old.splitlines(), new.splitlines(), strict=False):
            if before != after:
                return f"it has {shorten(before.strip())} where this has {shorten(after.strip())}"
    return "its world or its settings differ"


def _conflict(folder: Path, experiment: Experiment) -> str | None:
    """Return why the experiment cannot go into the folder, or None if it extends what is there."""
    if not (folder / MANIFEST).exists():
        theirs = [name for name in (CONFIG, *_OUTPUTS) if (folder / name).exists()]
        return f"it has a {theirs[0]} but no {MANIFEST}" if theirs else None
    old, new = read_manifest(folder), identity(experiment)
    made_by = old.get("versions", {}).get("hierrl"), old.get("code")
    if made_by != (__version__, new["code"]):
        return "another version of hierrl made it: {} ({})".format(*made_by)
    for title, (key, runs) in old["cells"].items():
        new_key, new_runs = new["cells"].get(title, (None, 0))
        if new_key != key or new_runs < runs:
            return _first_change(folder, experiment)
    return None


def default_folder(parent: Path, experiment: Experiment) -> Path:
    """Return parent/name; if another experiment is there, name-2, and so on."""
    for n in count(1):
        folder = parent / (experiment.name + (f"-{n}" if n > 1 else ""))
        try:
            if not folder.is_file() and _conflict(folder, experiment) is None:
                break
        except InputError:
            continue
    return folder


@contextmanager
def claim(folder: Path | None, experiment: Experiment, overwrite: bool) -> Iterator[Store]:
    """Lock the folder, and record that it now holds this experiment."""
    if folder is None:
        with open_store(None) as store:
            yield store
        return

    def check() -> bool:
        conflict = _conflict(folder, experiment)
        if conflict and not overwrite:
            raise InputError(
                f"{folder}: it holds a different experiment ({conflict}). Choose another --out, "
                "or replace it with --overwrite."
            )
        return bool(conflict)

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file. Give --out a folder.")
    check()  # before the lock, which leaves a file behind
    folder.mkdir(parents=True, exist_ok=True)
    with open_store(folder / STORE) as store:
        manifest = identity(experiment)
        if check() or not (folder / MANIFEST).exists():
            store.clear()
            outdated = _OUTPUTS
        else:
            outdated = _DRAWN if read_manifest(folder)["cells"] != manifest["cells"] else ()
        for path in [*(folder / name for name in outdated), *folder.glob(".partial-*")]:
            path.unlink(missing_ok=True)
        write_manifest(folder, manifest)
        write_text(folder / CONFIG, dump_yaml(experiment.config))
        yield store
