"""A results folder runs no code, shows only what is its own, and loses nothing."""

import json
import logging
import sqlite3
from contextlib import closing

import pytest
from support import config, grid

import hierrl
from hierrl.algorithms.tabular.blocks import QLearning
from hierrl.config.yaml_writer import dump_yaml

SMALL = config(grid(">.G"), runs=3)
RULES = """
from pathlib import Path
from hierrl import Outcome
Path("imported").touch()
def step(s, a): return Outcome(s + 1, won=s + 1 == {})
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if "sqlite" not in path.name}


def rewrite_config(folder, **keys):
    """As a sender could, with a manifest that does not give the edit away."""
    (folder / "experiment.yaml").write_text(dump_yaml(SMALL | keys))
    manifest = json.loads((folder / "manifest.json").read_text())
    del manifest["config"]
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    "keys",
    [
        {"environment": {"name": "function", "step": "w:step", "start": 0, "actions": ["a"]}},
        {"environment": {"name": "function", "step": "os:rename", "start": "x", "actions": ["y"]}},
        {"environment": "w:Mine-v0"},
        {"environment": "w.py:step"},
        {"environment": {"name": "gymnasium", "id": "FrozenLake-v1", "won": "w:step"}},
        {"events": {"x": {"function": "w:step"}}},
        {"shaping": {"potential": "w:step"}},
        {"machine": {"file": "../x"}},
        {"sweep": {"over": {"environment": ["w:Mine-v0"]}}},
        {"environment": {"name": "grid", "map_file": "../x"}},
    ],
)
def test_report_runs_nothing_that_a_folder_names(cli, tmp_path, keys):
    folder = tmp_path / "sent"
    hierrl.run(SMALL, out=folder, plot=False)
    rewrite_config(folder, **keys)
    (folder / "w.py").write_text(RULES.format(1))
    (tmp_path / "x").touch()
    assert "--run-code" in cli("report", folder).stdout
    assert {path.name for path in tmp_path.iterdir()} == {"sent", "x"}


def test_a_page_has_an_audit_only_of_the_world_that_was_run(cli, tmp_path):
    world = {"name": "function", "step": "w:step", "start": 0, "actions": ["a"]}
    (tmp_path / "c.yaml").write_text(dump_yaml(config(world, runs=2)))
    (tmp_path / "w.py").write_text(RULES.format(5))
    cli("run", "c.yaml", "--out", "o", "--no-plot")
    page = tmp_path / "o" / "report.html"
    cli("report", "o", "--run-code")
    assert "shortest path, 5 steps" in page.read_text()
    (tmp_path / "w.py").write_text(RULES.format(17))
    cli("report", "o", "--run-code")
    assert "has changed" in page.read_text() and "17 steps" not in page.read_text()


@pytest.mark.parametrize("version", [hierrl.__version__, "0.0.1"])
def test_a_page_leaves_out_an_edited_map(cli, tmp_path, version):
    hierrl.run(SMALL, out=tmp_path, plot=False)
    rewrite_config(tmp_path, environment=grid(">....G"))
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(
        json.dumps(manifest | {"versions": {"hierrl": version}})
    )
    assert "has changed" in cli("report", tmp_path).stdout
    assert "Same path?" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("name", ["experiment.yaml", "summary.csv", "curves.png", "manifest.json"])
def test_overwrite_never_replaces_a_users_file(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(hierrl.InputError, match=name):
        hierrl.run(SMALL, out=tmp_path, overwrite=True)
    assert contents(tmp_path) == {name: b"mine"}


def test_a_users_database_is_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "work.sqlite")) as database:
        database.execute("CREATE TABLE jobs (title TEXT)")
    before = (tmp_path / "work.sqlite").read_bytes()
    with pytest.raises(hierrl.InputError, match="not hierrl's"):
        hierrl.run(SMALL, out=tmp_path, overwrite=True)
    assert (tmp_path / "work.sqlite").read_bytes() == before


def test_users_files_beside_the_results_are_kept(cli, tmp_path):
    mine = dict.fromkeys(["report.html", "sweep.csv", ".partial-notes", "curves.png"], b"mine")
    for name, content in mine.items():
        (tmp_path / name).write_bytes(content)
    for gamma in (0.9, 0.8):
        hierrl.run(SMALL | {"gamma": gamma}, out=tmp_path, overwrite=True, plot=False)
    assert hierrl.load(tmp_path).sweep.empty
    assert "report.html" in cli("report", tmp_path, status=2).stderr
    assert mine.items() <= contents(tmp_path).items()


def test_an_edited_config_is_kept_and_outdated_files_go(cli, tmp_path):
    hierrl.sweep(SMALL, over={"gamma": [0.5]}, out=tmp_path)
    cli("report", tmp_path)
    edited = dump_yaml(SMALL) + "# my notes\n"
    (tmp_path / "experiment.yaml").write_text(edited)
    hierrl.run(tmp_path / "experiment.yaml", out=tmp_path, overwrite=True, plot=False)
    assert contents(tmp_path).keys() == {
        *("experiment.yaml", "experiment-edited-1.yaml", "manifest.json"),
        *("summary.csv", "trials.csv"),
    }
    assert (tmp_path / "experiment-edited-1.yaml").read_text() == edited


def interrupt(*arguments):
    raise KeyboardInterrupt


@pytest.mark.parametrize("change", [{"runs": 1000}, {"gamma": 0.5}])
@pytest.mark.parametrize(
    ("train", "error"), [(interrupt, KeyboardInterrupt), (None, hierrl.JobsFailedError)]
)
def test_finished_results_stay_until_new_ones_replace_them(
    tmp_path, monkeypatch, change, train, error
):
    hierrl.run(SMALL, out=tmp_path)
    before = contents(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(error):
        patch.setattr(QLearning, "train", train)
        hierrl.run(SMALL | change, out=tmp_path, overwrite="gamma" in change)
    assert contents(tmp_path) == before and set(hierrl.load(tmp_path).summary.runs) == {3}
    computed = [hierrl.run(SMALL, runs=n, out=tmp_path).manifest["runs_computed"] for n in (3, 5)]
    assert computed == [0, 2]


def test_an_unfinished_first_attempt_can_be_followed_by_a_smaller_one(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(QLearning, "train", interrupt)
        hierrl.run(SMALL, runs=1000, out=tmp_path)
    assert set(hierrl.run(SMALL, out=tmp_path).summary.runs) == {3}


def test_an_unreachable_cluster_costs_no_results_and_no_logging(tmp_path, free_port):
    import distributed  # noqa: F401  (it sets its loggers' levels when it loads)

    hierrl.run(SMALL, out=tmp_path)
    before, level = contents(tmp_path), logging.getLogger("distributed").level
    with pytest.raises(hierrl.InputError, match="dask scheduler"):
        hierrl.run(SMALL, seed=1, out=tmp_path, overwrite=True, cluster=f"127.0.0.1:{free_port}")
    assert contents(tmp_path) == before and logging.getLogger("distributed").level == level
