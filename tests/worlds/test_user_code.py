"""Finding the code that a config or a command names."""

import pytest

import hierrl

RULES = """
from hierrl import Outcome
from lengths import LENGTH

def step(s, action):
    return Outcome(s + 1, won=s + 1 == LENGTH)
"""
CONFIG = """
environment: {name: function, step: "rules:step", start: {0: 0.5, 1: 0.5}, actions: [go]}
algorithm: value-iteration
evaluation: {exact: true}
"""
LAKE = """
import gymnasium

def make_env():
    return gymnasium.make("FrozenLake-v1", desc=["SFG"], is_slippery=False)

gymnasium.register("Pond-v0", make_env)
"""


def test_each_config_gets_the_modules_beside_it(tmp_path):
    def steps(name, length):
        (folder := tmp_path / name).mkdir(exist_ok=True)
        files = {"rules.py": RULES, "lengths.py": f"LENGTH = {length}", "c.yaml": CONFIG}
        for file, text in files.items():
            (folder / file).write_text(text)
        return hierrl.run(folder / "c.yaml", runs=1).summary.exact_steps_mean[0]

    assert [steps("a", 3), steps("b", 5), steps("a", 3), steps("a", 7)] == [2.5, 4.5, 2.5, 6.5]


@pytest.mark.parametrize("name", ["pond:Pond-v0", "pond:make_env", "sub/../pond.py:make_env"])
def test_no_config_is_needed(cli, tmp_path, name):
    (tmp_path / "sub").mkdir()
    (tmp_path / "pond.py").write_text(LAKE)
    assert "2 steps" in cli("show", name, "--optimal").stdout


def test_errors_in_the_users_file_name_its_line(cli, tmp_path):
    (tmp_path / "pond.py").write_text(LAKE)
    assert "Did you mean 'make_env'" in cli("run", "pond.py:make", status=2).stderr
    assert "pond.py:make_env" in cli("run", "pond.py", status=2).stderr
    (tmp_path / "pond.py").write_text("x = 1\nimport numpi\n")
    assert "pond.py, line 2 (`import numpi`)" in cli("run", "pond.py:make", status=2).stderr
