"""Nothing is lost or mixed: interruptions, full disks, other experiments, other processes."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from support import ROOT, config, grid

import hierrl
from hierrl.algorithms.tabular.blocks import QLearning
from hierrl.experiments.store import open_store

LONG = ("run", "4door", "--runs", "1200", "--no-plot")


def tables(folder):
    found = {path.name: path.read_bytes() for path in folder.glob("*.csv")}
    assert {"summary.csv", "trials.csv"} <= set(found)
    return found


def computed(folder):
    return json.loads((folder / "manifest.json").read_text())["runs_computed"]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    hierrl.run("4door", runs=1200, out=folder)
    return tables(folder)


def start(folder, *arguments):
    command = [sys.executable, "-m", "hierrl", *arguments, "--out", str(folder)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_saved_work(folder):
    log = folder / "work.sqlite-wal"
    wait_until(lambda: log.exists() and log.stat().st_size > 100_000)


def test_one_worker_and_two_write_the_same_bytes(cli, tmp_path):
    for workers in (1, 2):
        cli("run", "3door", "--workers", workers, "--out", workers, "--no-plot")
    assert tables(tmp_path / "1") == tables(tmp_path / "2")


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_the_same_command_resumes(cli, tmp_path, expected, how, status):
    process = start(tmp_path, *LONG, "--workers", "1")
    wait_for_saved_work(tmp_path)
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[1] and process.returncode == status
    assert "not finished" in cli("report", tmp_path, status=2).stderr
    cli(*LONG, "--out", tmp_path)
    assert tables(tmp_path) == expected and 0 < computed(tmp_path) < 2400


def test_ctrl_c_stops_a_job_that_would_take_hours(tmp_path):
    process = start(tmp_path, "run", "4door", "--set", "checkpoints=[1e9]")
    assert process.stderr.readline()  # the progress line: it is at work
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130


def test_a_full_disk(cli, tmp_path, expected):
    failed = cli(*LONG, "--out", tmp_path, status=2, limits={"FSIZE": 400_000})
    assert "free space" in failed.stderr and not list(tmp_path.glob("*.csv"))
    cli(*LONG, "--out", tmp_path)
    assert tables(tmp_path) == expected and computed(tmp_path) < 2400


def test_more_runs_or_more_values_compute_only_what_is_new(tmp_path):
    grown, whole = tmp_path / "grown", tmp_path / "whole"
    for ratios, runs, new in (([1], 5, 10), ([1], 8, 6), ([1, 9], 8, 8), ([1, 9], 8, 0)):
        hierrl.sweep("3door", ratios=ratios, runs=runs, out=grown)
        assert computed(grown) == new
    hierrl.sweep("3door", ratios=[1, 9], runs=8, out=whole)
    assert tables(grown) == tables(whole)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"gamma": 0.8}, "gamma: 0.9"),
        ({"runs": 2}, "runs: 3"),
        ({"environment": grid(">..G")}, ">.G"),
    ],
)
def test_a_different_experiment_is_refused_until_overwritten(tmp_path, change, why):
    first = config(grid(">.G"), runs=3)
    hierrl.run(first, out=tmp_path)
    before = tables(tmp_path)
    with pytest.raises(hierrl.InputError, match=f"different experiment.*{why}"):
        hierrl.run(first | change, out=tmp_path)
    assert tables(tmp_path) == before
    hierrl.run(first | change, out=tmp_path, overwrite=True)
    hierrl.run(first | change, out=tmp_path / "fresh")
    assert tables(tmp_path) == tables(tmp_path / "fresh") != before


def test_by_default_a_changed_map_gets_a_folder_of_its_own(cli, tmp_path):
    (tmp_path / "c.yaml").write_text("environment: {name: grid, map_file: m.txt}")
    for rows, folder in ((">.G", "c"), (">..G", "c-2"), (">.G", "c")):
        (tmp_path / "m.txt").write_text(rows)
        assert cli("run", "c.yaml", "--no-plot").stderr.endswith(f"results/{folder}\n")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"versions": {"hierrl": "0.0.1"}}, "another version"),
        ({"code": "0"}, "another version"),
        ({"format": 2}, "newer"),
    ],
)
def test_a_folder_from_another_release(tmp_path, change, message):
    hierrl.run("maze", runs=1, out=tmp_path)
    path = tmp_path / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(hierrl.InputError, match=message):
        hierrl.run("maze", runs=1, out=tmp_path)


@pytest.mark.parametrize("content", [b"", b"setting;runs\r\nsparse;1\r\n", b"\xff\xfe\x00"])
def test_a_damaged_table_is_named_and_remade(tmp_path, content):
    hierrl.run("maze", runs=1, out=tmp_path, plot=False)
    before = tables(tmp_path)
    (tmp_path / "summary.csv").write_bytes(content)
    with pytest.raises(hierrl.InputError, match=r"summary\.csv: missing, or not as"):
        hierrl.load(tmp_path)
    hierrl.run(tmp_path / "experiment.yaml", out=tmp_path, plot=False)
    assert tables(tmp_path) == before and computed(tmp_path) == 0


def test_files_that_are_not_ours_are_left_alone(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(hierrl.InputError, match="no manifest"):
        hierrl.run("maze", out=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_second_process_is_turned_away(cli, tmp_path):
    with open_store(tmp_path / "work.sqlite"):
        assert "another hierrl" in cli("run", "maze", "--out", tmp_path, status=2).stderr
    with closing(sqlite3.connect(tmp_path / "work.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_a_stored_folder_of_format_1_opens(cli, tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "data" / "format1", tmp_path / "old")
    results = hierrl.load(folder)
    assert results.manifest["format"] == 1
    assert (len(results.summary), len(results.trials), len(results.sweep)) == (6, 18, 3)
    assert list(results.sweep.optimal_steps) == [16, 21, 16]
    cli("report", folder)
    assert "Same path?" in (folder / "report.html").read_text()


def test_a_failed_job_is_named_and_spares_the_others(tmp_path, monkeypatch):
    honest = QLearning.train

    def fragile(self, task, *rest):
        return honest(self, task, *rest) if "ball" not in task.amounts else 1 / 0

    monkeypatch.setattr(QLearning, "train", fragile)
    with pytest.raises(
        hierrl.JobsFailedError, match="intermediate, runs 0 to 3: ZeroDivisionError"
    ):
        hierrl.run("maze", runs=4, out=tmp_path)
    assert b"sparse" in tables(tmp_path)["summary.csv"]
    monkeypatch.undo()
    hierrl.run("maze", runs=4, out=tmp_path)
    assert computed(tmp_path) == 4


def test_a_cluster_that_loses_a_worker(tmp_path, expected, free_port):
    from distributed import Client

    address = f"tcp://127.0.0.1:{free_port}"

    def dask(*arguments):
        home = tmp_path / f"home{len(processes)}"
        home.mkdir()
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--no-dashboard",
            "--host",
            "127.0.0.1",
        ]
        local = ["--dashboard-address", "127.0.0.1:0"]
        processes.append(subprocess.Popen(command + local, cwd=home, stderr=subprocess.DEVNULL))

    processes = []
    try:
        dask("scheduler", "--port", address.rpartition(":")[2])
        for _ in range(2):
            dask("worker", address, "--nthreads", "1", "--no-nanny")
        with Client(address, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        out = tmp_path / "out"
        processes.append(run := start(out, *LONG, "--cluster", address))
        wait_for_saved_work(out)
        processes[1].kill()
        assert run.poll() is None
        errors = run.communicate(timeout=600)[1]
        assert run.returncode == 0, errors
        assert tables(out) == expected
        keys = {"layouts": 2, "learn": False, "set": {"reward.key": 2}}
        there, here = (
            hierrl.audit("MiniGrid-DoorKey-5x5-v0", **keys, cluster=where)
            for where in (address, None)
        )
        assert there == here and here["settings"]["default"]["across"]["repairs"]
    finally:
        for process in processes:
            process.kill()
            process.wait()
