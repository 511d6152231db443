"""Whole commands, through the command line and Python, and jobs at scale."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import hierrl
from benchmarks.measuring import SUBGOALS, Ratio, random_map, seconds
from hierrl.config.yaml_writer import dump_yaml


class Usage(NamedTuple):
    seconds: float
    megabytes: float


# A child inherits its parent's peak memory, so a small process must do the measuring.
_MEASURED = """
import resource, subprocess, sys, time
began, quiet = time.perf_counter(), subprocess.DEVNULL
subprocess.run([sys.executable, *sys.argv[1:]], stdout=quiet, stderr=quiet, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def python(arguments: str, folder: Path, repeats: int = 1) -> Usage:
    """Return the best time of a process, and its peak memory. Results are never reused."""
    command, usages = [sys.executable, "-c", _MEASURED, *shlex.split(arguments)], []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory(dir=folder) as empty:
            usages.append(Usage(*map(float, subprocess.check_output(command, cwd=empty).split())))
    return min(usages)


def _config(folder: Path, name: str, **keys: Any) -> Path:
    (folder / f"{name}.yaml").write_text(dump_yaml(keys))
    return folder / f"{name}.yaml"


def measure() -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def command(arguments: str, repeats: int = 3) -> float:
            return python(f"-m hierrl {arguments}", folder, repeats).seconds

        imports = python("-c 'import numba, pandas'", folder, 7).seconds
        run = command("run 3door", 7)
        yield Ratio("run 3door / import numba, pandas", run, imports, "s", at_most=3)
        yield Ratio("  --no-plot", command("run 3door --no-plot", 7), imports, "s", at_most=2)
        yield Ratio("  --help", command("--help", 7), imports, "s", at_most=0.5)
        yield Ratio("audit 4door / run 3door", command("audit 4door", 7), run, "s", at_most=2)
        yield Ratio("  --no-learn", command("audit 4door --no-learn", 7), run, "s")
        for arguments in ("run 3door", "audit 4door --no-learn"):
            with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, HIERRL_CACHE=cache):
                cold = command(arguments, 1)
            yield Ratio(f"{arguments}, empty cache / the imports", cold, imports, "s", at_most=15)
        for arguments in ("list", "init 3door", "table 4", "table 5", "figure 4", "sweep"):
            yield Ratio(f"{arguments} / the imports", command(arguments), imports, "s")
        for arguments in ("table 4 --runs 1000", "table 1", "verify", "verify --cases 2000"):
            yield Ratio(f"{arguments} / the imports", command(arguments, 2), imports, "s")

        settings = {"sparse": {}, "intermediate": {"reward": SUBGOALS}}
        small, large = (
            _config(folder, str(n), environment=random_map(n, 6, max_steps=324), settings=settings)
            for n in (4000, 40_000)
        )
        for verb in ("run", "sweep", "audit", "show --out ."):
            before, after = (command(f"{verb} {path}", 2) for path in (small, large))
            yield Ratio(f"{verb}: 40k states / 4k", after, before, "s", at_most=10)
        for path in (small, large):
            hierrl.run(path, out=path.with_suffix(""))
        before, after = (command(f"report {path.with_suffix('')}", 2) for path in (small, large))
        yield Ratio("report: 40k states / 4k", after, before, "s", at_most=10)
        functions: list[Callable[[Path], Any]] = [hierrl.run, hierrl.sweep, hierrl.audit]
        for function in functions:
            before, after = (seconds(lambda f=function, p=path: f(p), 2) for path in (small, large))  # type: ignore[misc]
            yield Ratio(f"hierrl.{function.__name__}(): 40k states / 4k", after, before, "s")


_TIMED = """
import importlib, sys, threading, time
spent, lock = [0.0], threading.Lock()
def timed(module, name):
    module = importlib.import_module(module)
    inner = getattr(module, name)
    def outer(*arguments):
        began = time.thread_time()
        result = inner(*arguments)
        with lock:
            spent[0] += time.thread_time() - began
        return result
    setattr(module, name, outer)
timed("hierrl.algorithms.tabular.blocks", "learn")
timed("hierrl.evaluation.rollouts", "_play")
timed("hierrl.evaluation.success", "longest_wins")
timed("hierrl.evaluation.detour", "longest_wins")
timed("hierrl.solvers.bellman", "_sweep")
timed("hierrl.solvers.bellman", "_look_ahead")
report = sys.argv.pop(1)
try:
    import hierrl.__main__
finally:
    open(report, "w").write(f"[{spent[0]}, {time.process_time()}]")
"""


def _overhead(what: str, arguments: str, folder: Path) -> Iterator[Ratio]:
    report = folder / "times.json"
    usage = python(f"-c {shlex.quote(_TIMED)} {report} {arguments}", folder)
    kernels, whole = json.loads(report.read_text())
    what = f"{what} ({usage.seconds:.1f} s, {usage.megabytes:.0f} MB): overhead"
    yield Ratio(what, whole - kernels, whole, "CPU s", at_most=0.2)


def measure_scale() -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        python("-m hierrl sweep --runs 1", folder)  # so that nothing below compiles
        yield from _overhead("100,000 runs of 3door", "run 3door --runs 100000", folder)
        ratios = ",".join(f"{ratio:.5g}" for ratio in np.geomspace(1, 1000, 1000))
        yield from _overhead("A 1,000-point sweep", f"sweep --runs 20 --ratios {ratios}", folder)
        world = random_map(10**6, 7, max_steps=20_000)
        big = _config(folder, "big", environment=world, reward=SUBGOALS, checkpoints=[1000, 2000])
        yield from _overhead("100 runs on a million states", f"run {big}", folder)
        few, many = (
            python(f"-m hierrl run {big} --set checkpoints=10 --runs {n}", folder)
            for n in (10, 100)
        )
        yield Ratio(
            "  memory of 100 runs / of 10", many.megabytes, few.megabytes, "MB", at_most=1.1
        )

        rows = ["%%%%%%%%", "%P     %", "% .% . %", "%  %   %", "% .% . %", "%G    G%", "%%%%%%%%"]
        board = {"name": "pacman", "layout": "\n".join(rows)}
        two = _config(folder, "two", environment=board, algorithm="value-iteration", gamma=0.8)
        usage = python(f"-m hierrl run {two} --no-plot", folder)
        what = f"Pacman with two ghosts, compiled and solved ({usage.seconds:.1f} s) / 2 GB"
        yield Ratio(what, usage.megabytes, 2048, "MB", at_most=1)
