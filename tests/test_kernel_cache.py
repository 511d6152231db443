"""The cache of compiled code can cost time, and nothing else."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock
from support import ROOT

INNER = "from hierrl.jit import helper\n@helper\ndef f(): return {}\n"


@pytest.fixture
def run(tmp_path):
    shutil.copytree(ROOT / "hierrl", tmp_path / "hierrl")
    (tmp_path / "hierrl" / "mdp" / "inner.py").write_text(INNER.format(1))

    def run(call, imports="from hierrl.mdp import inner", cache=tmp_path / "cache", before=""):
        (tmp_path / "hierrl" / "outer.py").write_text(
            f"{imports}\nfrom hierrl.jit import kernel\n"
            f"@kernel\ndef g(x): return x + {'f' if imports.endswith(' f') else 'inner.f'}()\n"
        )
        script = f"{before}from hierrl.outer import g; print({call}, len(g.stats.cache_hits))"
        env = os.environ | {"HIERRL_CACHE": str(cache)}
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).strip()

    return run


@pytest.mark.parametrize(
    "imports",
    [
        "from hierrl.mdp.inner import f",
        "from hierrl.mdp import inner",
        "from hierrl.mdp import (\n    labels,\n    inner,\n)",
        "import hierrl.mdp.inner as inner",
    ],
)
def test_an_edit_to_a_helper_in_another_file_reaches_the_kernels(run, tmp_path, imports):
    assert [run("g(0)", imports) for _ in range(2)] == ["1 0", "1 1"]
    (tmp_path / "hierrl" / "mdp" / "inner.py").write_text(INNER.format(2))
    assert run("g(0)", imports) == "2 0"


def test_one_signatures_code_never_serves_another(run, tmp_path):
    assert run("g(1), g(0.5)") == "2 1.5 0"
    one, other = (tmp_path / "cache" / "kernels").glob("g-*")
    first, second = one.read_bytes(), other.read_bytes()
    one.write_bytes(second)
    other.write_bytes(first)
    assert [run("g(1), g(0.5)") for _ in range(2)] == ["2 1.5 0", "2 1.5 2"]


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:900] + b"?" + b[901:]]
)
def test_a_damaged_entry_is_compiled_again(run, tmp_path, damage):
    run("g(1)")
    for entry in (tmp_path / "cache" / "kernels").iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert [run("g(1)") for _ in range(2)] == ["2 0", "2 1"]


def test_a_cache_that_cannot_be_written(run, tmp_path):
    assert run("g(1)", cache=tmp_path / "hierrl" / "jit.py" / "no folder") == "2 0"
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)); "
    assert run("g(1)", before=full) == "2 0"
    assert not list((tmp_path / "cache" / "kernels").iterdir())


def test_the_command_says_when_it_compiles(cli, tmp_path):
    env = {"HIERRL_CACHE": str(tmp_path / "cache")}
    first, second = (cli("list", "maze", env=env).stderr for _ in range(2))
    assert first.count("Compiling") == 1 and "Compiling" not in second


def test_a_process_waits_for_the_one_that_is_compiling_its_kernel(run, tmp_path):
    run("g(1)")
    (entry,) = (tmp_path / "cache" / "kernels").iterdir()
    aside, lock = entry.rename(tmp_path / "aside"), FileLock(tmp_path / "cache" / "locks" / "g")
    missed = tmp_path / "missed"
    signal = (
        "from hierrl.progress import *; on_first_compilation += [lambda: open('missed', 'w')]; "
    )
    with ThreadPoolExecutor() as pool, lock:
        second = pool.submit(run, "g(1)", before=signal)
        while not (missed.exists() or second.done()):
            time.sleep(0.01)
        aside.rename(entry)
        lock.release()
        assert second.result() == "2 1"


def test_the_second_process_compiles_what_the_commands_then_use(tmp_path):
    def entries_after(*arguments):
        env = os.environ | {"HIERRL_CACHE": str(tmp_path)}
        subprocess.run([sys.executable, *arguments], env=env, check=True)
        shared = ("unroll", "longest_wins", "flow", "_play", "_fewest_paid")
        return [list((tmp_path / "kernels").glob(f"{name}-*")) for name in shared]

    ready = entries_after("-m", "hierrl.cli.first_use")
    assert [len(entries) for entries in ready] == [1] * 5
    work = "import hierrl; hierrl.run('3door', runs=2); hierrl.audit('grid-vi', learn=False)"
    assert entries_after("-c", work) == ready
