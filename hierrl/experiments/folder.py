"""A results folder holds one experiment, which may grow but never changes in silence.

Finished results stay as they are until all that replaces them is on the disk. Files that hierrl
did not write are never touched.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from hierrl.config.yaml_writer import dump_yaml
from hierrl.errors import InputError, shorten
from hierrl.experiments import manifest as m
from hierrl.experiments.manifest import CONFIG, MANIFEST, PAGE, STORE, Manifest
from hierrl.experiments.plan import Experiment
from hierrl.experiments.store import Store, open_store
from hierrl.files import SCRATCH_PREFIX, read_text, replacing, write_text


def _present(folder: Path) -> Manifest | None:
    return m.read_manifest(folder) if (folder / MANIFEST).exists() else None


def _first_change(folder: Path, experiment: Experiment) -> str:
    if (folder / CONFIG).is_file():
        old, new = read_text(folder / CONFIG), dump_yaml(experiment.config)
        for before, after in zip(old.splitlines(), new.splitlines(), strict=False):
            if before != after:
                return f"it has {shorten(before.strip())} where this has {shorten(after.strip())}"
    return "its world or its settings differ"


def _difference(folder: Path, old: Manifest, experiment: Experiment) -> str | None:
    """Return how the experiment differs from the folder's, or None if it extends that one."""
    if not m.made_by_this_version(old):
        return f"another version of hierrl made it: {old['versions'].get('hierrl')}"
    cells = {cell.title: cell for cell in experiment.cells}
    for title, (key, runs) in old["cells"].items():
        finished = runs if old.get("complete") else 0
        if title not in cells or cells[title].key != key or cells[title].runs < finished:
            return _first_change(folder, experiment)
    return None


def _outputs(experiment: Experiment, plots: bool) -> list[str]:
    return m.outputs(experiment.swept, len(experiment.cells) > 1, plots)


def _check(folder: Path, experiment: Experiment, plots: bool, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file. Give --out a folder.")
    old = _present(folder)
    for name in _outputs(experiment, plots):
        if (folder / name).exists() and not (old and name in m.own_files(old)):
            raise InputError(
                f"{folder / name}: no manifest says that hierrl wrote this file, so it will not "
                "replace it. Move it, or choose another --out."
            )
    if old and not overwrite and (difference := _difference(folder, old, experiment)):
        raise InputError(
            f"{folder}: it holds a different experiment ({difference}). Choose another --out, "
            "or replace it with --overwrite."
        )


def default_folder(parent: Path, experiment: Experiment, plots: bool, overwrite: bool) -> Path:
    """Return parent/name; if the experiment cannot go there, name-2, and so on."""
    for n in count(1):
        folder = parent / (experiment.name + (f"-{n}" if n > 1 else ""))
        try:
            _check(folder, experiment, plots, overwrite and n == 1)
            break
        except InputError:
            continue
    return folder


@contextmanager
def claim(
    folder: Path | None, experiment: Experiment, plots: bool, overwrite: bool
) -> Iterator[Store]:
    """Lock the folder. If it has no results yet, record how to resume this experiment."""
    if folder is not None:
        _check(folder, experiment, plots, overwrite)  # before the lock, which leaves a file behind
        folder.mkdir(parents=True, exist_ok=True)
    with open_store(folder and folder / STORE) as store:
        if folder is not None:
            _check(folder, experiment, plots, overwrite)
            for scratch in folder.glob(f"{SCRATCH_PREFIX}*"):
                scratch.unlink(missing_ok=True)
            old = _present(folder)
            if old is None or not (old.get("complete") or "summary.csv" in m.own_files(old)):
                publish(folder, experiment, m.identity(experiment), {})
        yield store


def has_finished_results(folder: Path) -> bool:
    return bool((_present(folder) or {}).get("complete"))


def _keep_edited_config(folder: Path) -> None:
    names = (folder / f"experiment-edited-{n}.yaml" for n in count(1))
    (folder / CONFIG).rename(next(name for name in names if not name.exists()))


def publish(
    folder: Path,
    experiment: Experiment,
    manifest: dict[str, Any],
    writers: Mapping[str, Callable[[Path], object]],
    plots: bool = False,
) -> None:
    """Put these files in place of the folder's old results. The plots are drawn afterwards."""
    old = _present(folder)
    before = m.own_files(old) if old else []
    same = old and old["cells"] == manifest["cells"] and m.made_by_this_version(old)
    drawn = [n for n in m.PLOTS if n in _outputs(experiment, plots) or (same and n in before)]
    manifest["files"] = [CONFIG, *writers, *drawn]
    with ExitStack() as staged:
        for name, write in writers.items():
            write(staged.enter_context(replacing(folder / name)))
        # Only renaming is left. If it is cut short, the folder must not pass for a finished one.
        either = sorted({*before, *manifest["files"]})
        m.write_manifest(folder, manifest | {"complete": False, "files": either})
    outdated = [name for name in before if name not in (CONFIG, *writers, *(drawn if same else ()))]
    if not same and (folder / PAGE).is_file() and m.is_own_page(folder / PAGE):
        outdated.append(PAGE)
    for name in outdated:
        (folder / name).unlink(missing_ok=True)
    if old and m.config_was_edited(folder, old):
        _keep_edited_config(folder)
    write_text(folder / CONFIG, dump_yaml(experiment.config))
    m.write_manifest(folder, manifest)
