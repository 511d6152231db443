"""What a results folder says of itself: its experiment, and which of its files hierrl wrote."""

import json
from collections.abc import Collection, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from hierrl import __version__
from hierrl.config.yaml_writer import dump_yaml
from hierrl.errors import InputError
from hierrl.experiments.plan import Experiment
from hierrl.files import code_digest, read_text, write_text

FORMAT = 1
MANIFEST, CONFIG, STORE, PAGE = "manifest.json", "experiment.yaml", "work.sqlite", "report.html"
TABLES = ("summary", "trials", "speedups", "sweep", "breakpoints")
PLOTS = ("curves.png", "sweep.png")
PAGE_MARK = ": hierrl report</title>"

Manifest = Mapping[str, Any]


class _Shape(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)

    name: str
    versions: dict[str, str]
    cells: dict[str, tuple[str, int]]  # by title: the key, and the runs
    files: list[str] = []
    swept: list[str] = []
    notes: list[str] = []


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder}: not a results folder: it has no {MANIFEST}.")
    try:
        manifest = json.loads(text := read_text(path))
        if manifest["format"] <= FORMAT:
            _Shape.model_validate_json(text)
            return manifest
    except (json.JSONDecodeError, KeyError, TypeError, ValidationError):
        raise InputError(f"{path}: not a manifest of hierrl's. Choose another folder.") from None
    raise InputError(
        f"{folder}: its results have format {manifest['format']}, which is newer than this "
        f"hierrl's {FORMAT}. Upgrade hierrl, or choose another folder."
    )


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_text(folder / MANIFEST, json.dumps(manifest, indent=2, ensure_ascii=False) + "\n")


def outputs(swept: Collection[str], several_cells: bool, plots: bool) -> list[str]:
    """Return the names of the files that such an experiment may write."""
    wanted = {
        CONFIG: True,
        "summary.csv": True,
        "trials.csv": True,
        "speedups.csv": several_cells,
        "sweep.csv": bool(swept),
        "breakpoints.csv": "ratio" in swept,
        "curves.png": plots,
        "sweep.png": plots and bool(swept),
    }
    return [name for name, written in wanted.items() if written]


def own_files(manifest: Manifest) -> list[str]:
    """A manifest may come from anyone, so only the names that hierrl uses are believed."""
    usual = outputs(manifest.get("swept", ()), len(manifest["cells"]) > 1, plots=True)
    return [name for name in outputs(["ratio"], True, True) if name in manifest.get("files", usual)]


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:16]


def identity(experiment: Experiment) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "name": experiment.name,
        "versions": {"hierrl": __version__},
        "code": code_digest(),
        "config": _digest(dump_yaml(experiment.config)),
        "cells": {cell.title: [cell.key, cell.runs] for cell in experiment.cells},
        "complete": False,
    }


def made_by_this_version(manifest: Manifest) -> bool:
    made_by = manifest["versions"].get("hierrl"), manifest.get("code")
    return made_by == (__version__, code_digest())


def config_was_edited(folder: Path, manifest: Manifest) -> bool:
    if "config" not in manifest or not (folder / CONFIG).is_file():
        return False
    return _digest((folder / CONFIG).read_text("utf-8-sig", "replace")) != manifest["config"]


def is_own_page(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="replace") as page:
        return PAGE_MARK in page.read(4096)
