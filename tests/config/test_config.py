"""Configs, maps and layouts as people type and save them."""

import contextlib
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import config, grid, setting

import hierrl
from hierrl.config.bundled import bundled_configs
from hierrl.config.yaml_reader import parse_yaml
from hierrl.config.yaml_writer import dump_yaml
from hierrl.experiments.config import Config
from hierrl.experiments.plan import plan

MAP = "#####\n#>a.#\n#.#A#\n#.#G#\n#####\n"
LAYOUT = "%%%%%\n%P .%\n% %G%\n%%%%%\n"
FORMS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "trailing spaces": lambda text: text.replace("\n", " \t \n"),
    "blank lines": lambda text: f"\n \n{text}\n\n",
    "no last newline": str.rstrip,
    "indented": lambda text: "".join("  " + line for line in text.splitlines(True)),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
}


@pytest.fixture
def read(tmp_path):
    def planned(text, **files):
        folder = tmp_path / "expériences 2"
        folder.mkdir(exist_ok=True)
        for name, content in {"my.yaml": text, **files}.items():
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return plan(Config(folder / "my.yaml"))

    return planned


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_way_a_file_was_saved_changes_nothing(read, form):
    inline = "environment:\n  name: grid\n  map: |\n" + "".join(f"    {r}\n" for r in MAP.split())
    assert read(form(inline)).config == read(inline).config
    from_file = "environment: {name: grid, map_file: é m}"
    assert read(from_file, **{"é m": form(MAP)}).config == read(inline).config
    pacman = "environment: {name: pacman, layout_file: b}"
    assert read(pacman, b=form(LAYOUT)).config == read(pacman, b=LAYOUT).config


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("1_000", 1000),
        ("010", 10),
        (".5", 0.5),
        ("+2.", 2),
        ("\u22121", -1),
        ("no", "no"),
        ("1:30", "1:30"),
        ("'7'", "7"),
        ("[40,80]", [40, 80]),
        ("[0,100,500]", [0, 100, 500]),
    ],
)
def test_scalars(text, value):
    assert parse_yaml(f"x: {text}") == {"x": value}


def test_names_in_any_spelling_and_settings_of_any_name(read):
    experiment = read(
        "environment: 3-Door\nalgorithm: Q_Learning\nsettings: {no: {}, 1: , 010: {}, null: {}}"
    )
    assert [s.name for s in experiment.settings] == ["no", "1", "010", "null"]
    assert (experiment.config["environment"]["name"], experiment.config["algorithm"]["name"]) == (
        "3door",
        "q-learning",
    )


@given(
    st.recursive(
        st.text(st.characters(codec="utf-8", categories=["L", "N", "P", "S"]))
        | st.integers(-99, 99)
        | st.floats(allow_nan=False)
        | st.booleans(),
        lambda inner: (
            st.lists(inner)
            | st.dictionaries(st.sampled_from(["a", "1", "no", "1e3", "<x>"]), inner)
        ),
    )
)
def test_what_we_write_reads_back(value):
    assert parse_yaml(dump_yaml({"x": value})) == {"x": value}


def test_merging(read):
    first, merged, replaced = read(
        "environment: maze\nalgorithm: {name: q-learning, alpha: 0.5}\n"
        "reward: {goal: 3, ball: 2}\n"
        "settings:\n  first: {}\n"
        "  merged: {algorithm: {epsilon: 0.1}, reward: {ball: {once: true}}}\n"
        "  replaced: {algorithm: rmax}"
    ).settings
    assert (first.algorithm.epsilon, merged.algorithm.epsilon, merged.algorithm.alpha) == (
        0.8,
        0.1,
        0.5,
    )
    assert merged.as_config()["reward"] == {"goal": 3, "ball": {"amount": 2, "once": True}}
    assert replaced.algorithm.as_config() == {"name": "rmax", "m": 1, "replan": "episode"}


def test_default_rewards(read):
    assert setting("pacman").task().amounts == {"goal": 10, "lose": -10}
    assert setting("maze", {"ball": 1}).task().amounts == {"ball": 1}
    (only,) = read("environment: maze\nsettings: {balls: {reward: {ball: 1}}}").settings
    assert only.task().amounts == {"goal": 10, "ball": 1}


def test_overrides_win_over_settings():
    found = Config("3door", {"reward.key": 5, "settings.sparse.gamma": 0.5}, runs=3).settings()
    assert [(s.task().amounts["key"], s.gamma, s.runs) for s in found] == [
        (5, 0.5, 3),
        (5, 0.9, 3),
    ]


def drawn(rows):
    return "environment:\n  name: grid\n  map: |\n" + "".join(
        f"    {row}\n" for row in rows.split()
    )


MAZE = "environment: maze\n"
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a config is a mapping"),
        ("gamma: 0.9", "environment: this key is required"),
        ("enviroment: maze", "enviroment: unknown key. Did you mean 'environment'?"),
        ("environment: 3dor", "Did you mean '3door'?"),
        (
            MAZE + "algorithm: {name: q-learning, alhpa: 1}",
            "algorithm.alhpa: unknown key. Did you mean 'alpha'?",
        ),
        (MAZE + "algorithm: {name: q-learning, alpha:1}", "space after the colon"),
        (MAZE + "evaluation: {episode: 1}", "Did you mean 'episodes'?"),
        (
            MAZE + "reward: {bal: 1}",
            "reward.bal: this world has no such event. Did you mean 'ball'?",
        ),
        (MAZE + "reward: {ball: {amout: 1}}", "Did you mean 'amount'?"),
        (MAZE + "settings: {a: {gama: 1}}", "(setting 'a'): gama: unknown key"),
        (MAZE + "shaping: {potential: distanse}", "Did you mean 'distance'?"),
        (MAZE + "gamma: 1.5", "gamma: 1.5 should be less than or equal to 1"),
        (MAZE + "gamma: true", "gamma: True must be a number"),
        (MAZE + "gamma:", "gamma: has no value"),
        (MAZE + "gamma: .nan", "finite"),
        (MAZE + "reward: {goal: inf}", "finite"),
        (MAZE + "gamma: 0,9", "gamma: 0,9 has a comma"),
        (MAZE + "reward: {goal: 0,5}", "line 2: 0,5 has a comma"),
        (MAZE + "checkpoints: [500, 1,000]", "1,000 has a comma"),
        (MAZE + "sweep: {ratios: [0,5, 1,5]}", "0,5 has a comma"),
        (MAZE + "checkpoints: []", "at least 1 item"),
        (MAZE + "checkpoints: [5, -1]", "checkpoints: -1 should be greater"),
        (MAZE + "runs: 2.5", "runs: 2.5"),
        (MAZE + "runs: 1\n\nruns: 2", "line 4: duplicate key 'runs', first given on line 2"),
        (MAZE + "reward:\n\tgoal: 1", "line 3: indented with a tab"),
        (MAZE + "reward: {goal: 1", "not valid YAML"),
        (MAZE + "---\n" + MAZE, "second YAML document"),
        (MAZE.encode("utf-16"), "Save it as UTF-8"),
        (MAZE + "algorithm: rmax\ngamma: 1", "diverges"),
        (drawn(">.G #."), "row 2 has 2 cells, but row 1 has 3"),
        (drawn("..G"), "no start"),
        (drawn("><G"), "second start"),
        (drawn(">.."), "no goal"),
        (drawn(">BG"), "door B has no key"),
        (drawn(">#G"), "unreachable"),
        (drawn(">AaG"), "unreachable"),
        (drawn(">xG"), "row 1, column 2: unexpected symbol 'x'"),
        ("environment: {name: grid, map_file: gone.txt}", "gone.txt: cannot be read"),
        (drawn(">" + "o" * 40 + "G"), "the limit is 39"),
        (
            drawn(">" + "*" * 40 + "G") + "reward: {bonus: {amount: 1, once: true}}",
            "more than 31 objects",
        ),
        (BOMB, "counting aliases"),
        ("a: " + "[" * 100, "nested deeper"),
        (MAZE + "runs: 1e9", "rows of results"),
        (
            MAZE + f"sweep: {{over: {{seed: {list(range(101))}, gamma: {[0.5] * 101}}}}}",
            "the limit is 10,000",
        ),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_input_gets_one_line_that_names_the_file(read, text, message):
    with pytest.raises(hierrl.InputError, match=re.escape(message)) as caught:
        read(text)
    assert "my.yaml" in str(caught.value) and "\n" not in str(caught.value)


def drawings(alphabet):
    row = st.text(alphabet, min_size=4, max_size=4)
    return st.lists(row, min_size=1, max_size=3).map("\n".join) | st.text(
        alphabet + "\n\t é\0", max_size=25
    )


def runs_or_is_refused(environment):
    with contextlib.suppress(hierrl.InputError):
        assert len(hierrl.run(config(environment, checkpoints=[3], runs=1), workers=1).trials) == 1
        assert hierrl.audit(config(environment))["settings"]["default"]["states"] > 0


@settings(max_examples=300)
@given(drawings("....#G~*oaA0123"), st.integers(0, 13), st.sampled_from(["turn", "compass"]))
def test_fuzzed_maps(text, start, moves):
    runs_or_is_refused(
        {"name": "grid", "map": text[:start] + ">" + text[start + 1 :], "moves": moves}
    )


@settings(max_examples=300)
@given(drawings("%%  ..G2"), st.integers(0, 13))
def test_fuzzed_layouts(text, start):
    layout = text[:start] + "P" + text[start + 1 :]
    runs_or_is_refused({"name": "pacman", "layout": layout, "max_states": 5000, "max_steps": 50})


JUNK = st.sampled_from(
    [None, True, -1, 0, 1, 0.5, 1e308, "x", "", [], [1], [[]], {}, {"x": 1}, {"name": 1}, {1: 2}]
)
PATHS = """
    environment environment.name environment.map environment.slip algorithm algorithm.alpha gamma
    reward reward.goal reward.key.once shaping shaping.potential checkpoints seed evaluation
    evaluation.exact settings settings.a sweep sweep.ratios sweep.over files target_win_rate
"""


@settings(max_examples=500)
@given(st.sampled_from(PATHS.split()), JUNK)
def test_any_value_under_any_key_works_or_is_refused(path, value):
    with contextlib.suppress(hierrl.InputError):
        assert len(
            hierrl.run(config(grid(">aAG"), checkpoints=[2]), set={path: value}, runs=1).summary
        )


@pytest.mark.parametrize("name", bundled_configs())
def test_bundled_configs_are_valid_and_resolve_to_themselves(name):
    experiment = plan(Config(name))
    again = plan(Config(parse_yaml(dump_yaml(experiment.config))))
    assert [cell.key for cell in again.cells] == [cell.key for cell in experiment.cells]


def test_pyyaml_without_libyaml():
    script = """
import sys
sys.modules["yaml._yaml"] = None
import yaml
from hierrl.config.yaml_reader import parse_yaml
from hierrl.config.yaml_writer import dump_yaml
config = {"map": ">.\\n.G\\n", "reward": {"goal": 1e-3}}
assert not yaml.__with_libyaml__ and parse_yaml(dump_yaml(config)) == config"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
