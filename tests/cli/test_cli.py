"""The commands as a user meets them."""

import csv
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from matplotlib.font_manager import FontProperties, findfont, get_font
from PIL import Image
from support import ROOT, config, function, grid, gym, setting

import hierrl
from hierrl import Outcome
from hierrl.config.yaml_writer import dump_yaml
from hierrl.experiments.replay import watch
from hierrl.reports.pictures import episode_figure, episode_gif
from hierrl.reports.plots import new_figure, png
from hierrl.reports.terminal_boards import print_episode

COMMANDS = [
    "run",
    "sweep",
    "audit",
    "design",
    "show",
    "report",
    "table",
    "figure",
    "verify",
    "init",
    "list",
]
NAMES = ["[red]x", "<script>", "=1+1", "$x", "$\\nope{$", "../x", "NA", ":smile:", 'a,"b"|_']


def test_help_fits_and_imports_nothing_heavy(cli):
    for command in [[], *([name] for name in COMMANDS)]:
        done = cli(*command, "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert max(map(len, done.stdout.splitlines())) <= 80
        assert " numpy" not in done.stderr
    assert cli("--version").stdout == f"hierrl {hierrl.__version__}\n"


def test_run_writes_a_folder_that_reruns(cli, tmp_path):
    printed = cli("run", "configs/3door.yaml").stdout
    assert "intermediate" in printed and max(map(len, printed.splitlines())) <= 80
    folder = tmp_path / "results" / "3door"
    assert Image.open(folder / "curves.png").width > 500
    cli("run", folder / "experiment.yaml", "--out", "again", "--no-plot")
    assert (tmp_path / "again" / "trials.csv").read_bytes() == (folder / "trials.csv").read_bytes()
    assert not (tmp_path / "again" / "curves.png").exists()


def test_sweep_options(cli, tmp_path):
    cli(
        "sweep",
        "3door",
        "--ratios",
        "1,5",
        "--over",
        "algorithm=rmax,q-learning",
        "--runs",
        2,
        "--out",
        "a",
    )
    cli("sweep", "maze", "--over", "gamma=0.8,0.9", "--over", "seed=0,1", "--runs", 2, "--out", "b")
    assert [len(hierrl.load(tmp_path / name).sweep) for name in "ab"] == [6, 8]
    assert (tmp_path / "b" / "sweep.png").exists()


def test_init_and_list(cli, tmp_path):
    assert all(word in cli("list").stdout for word in ("3door-rmax", "pacman", "value-iteration"))
    for file in (ROOT / "configs").glob("*.yaml"):
        assert file.read_text().splitlines()[0].endswith("."), "`list` prints this line alone"
    cli("init", "3-Door")
    assert (tmp_path / "3door.yaml").read_text() == (ROOT / "configs" / "3door.yaml").read_text()
    assert "exists already" in cli("init", "3door", status=2).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "run 3dor",
        "run 3door --runs 0",
        "run 3door --workers 0",
        "run 3door --set gamma",
        "sweep --ratios 0",
        "sweep --over gama=1",
        "table 2",
        "figure 2",
        "report .",
        "show 3door --setting x",
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing_behind(cli, tmp_path, arguments):
    done = cli(*arguments.split(), status=2)
    errors = [line for line in done.stderr.splitlines() if not line.endswith("...")]
    assert len(errors) == 1 and errors[0].startswith("Error: ")
    assert not done.stdout and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "environment: maze\n#" + "x" * 9_000_000, "limit of 8 MiB"),
        (
            lambda: dump_yaml(config(grid(" ".join([">G" + "." * 2098, *["." * 2100] * 2099])))),
            "cells",
        ),
        (lambda: dump_yaml(config(grid(">" + "o." * 18 + "G " + "." * 38))), "max_states"),
        (
            lambda: dump_yaml(
                config(
                    {
                        "name": "pacman",
                        "layout": "\n".join(["%P" + ". " * 6 + "%", *["%G" + " ." * 6 + "%"] * 3]),
                    }
                )
            ),
            "max_states",
        ),
    ],
    ids=["file", "map", "states", "pacman"],
)
def test_limits_hold_under_a_cap_on_memory_and_time(cli, tmp_path, make, message):
    (tmp_path / "big.yaml").write_text(make())
    done = cli(
        "run",
        "big.yaml",
        status=2,
        limits={"DATA": 2 * 2**30, "CPU": 120},
        env={"OPENBLAS_NUM_THREADS": "1"},
    )
    assert message in done.stderr


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data)


def test_a_settings_name_stays_text_everywhere(cli, tmp_path):
    document = config(grid(">oG"), runs=2, settings={name: {} for name in NAMES})
    (tmp_path / "c.yaml").write_text(dump_yaml(document))
    commands = (
        ("run", "c.yaml", "--out", "o"),
        ("audit", "c.yaml"),
        ("show", "c.yaml", "--out", "o"),
        ("report", "o"),
    )
    for command in commands:
        printed = cli(*command).stdout
        assert all(name in printed for name in NAMES)
    assert {path.name for path in tmp_path.iterdir()} == {"c.yaml", "o"}

    with (tmp_path / "o" / "summary.csv").open() as file:
        assert not any(row["setting"].startswith("=") for row in csv.DictReader(file))
    assert list(hierrl.load(tmp_path / "o").trials.setting.unique()) == NAMES
    page = Page((tmp_path / "o" / "report.html").read_text())
    assert set(NAMES) <= set(page.text) and "script" not in dict(page.tags)
    images = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert len(images) == 1 + 2 * len(NAMES) and all(src.startswith("data:") for src in images)
    assert r"| \<script\> |" in cli("report", "o", "--format", "markdown").stdout
    assert r"\$\textbackslash{}nope\{\$ &" in cli("report", "o", "--format", "latex").stdout


def test_show_draws_a_farming_loop(cli, tmp_path):
    printed = cli("show", "doorkey", "--setting", "naive", "--optimal", "--gif", "a.gif").stdout
    assert "The loop: drop, pickup" in printed
    assert Image.open(tmp_path / "a.gif").n_frames == 7


@pytest.mark.parametrize(
    ("world", "algorithm"),
    [
        ("4door", "rmax"),
        ("maze", "ppo"),
        ({"name": "pacman", "state": "cs188"}, "q-learning"),
        (gym("Taxi-v4"), "value-iteration"),
        (gym("CliffWalking-v1"), "q-learning"),
        (gym("user_worlds:Hall-v0"), "rmax"),
        (function(lambda s, a: Outcome(s + 1, won=s == 3)), "value-iteration"),
        (grid(">" + "." * 300 + "G"), "value-iteration"),
    ],
)
def test_show_draws_the_episode_that_run_scored(world, algorithm, capsys):
    keys = {"algorithm": algorithm, "checkpoints": [310], "runs": 2}
    episode = watch(setting(world, **keys), run=1)
    trial = hierrl.run(config(world, **keys)).trials.iloc[1]
    assert (episode.path.size, episode.rewards.sum()) == (
        trial.steps,
        pytest.approx(trial["return"]),
    )
    print_episode(episode)
    assert episode.ending in " ".join(capsys.readouterr().out.split())
    assert png(episode_figure([episode])).startswith(b"\x89PNG")
    assert episode_gif([episode]).startswith(b"GIF")


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("SVG", b"<?xml")]
)
def test_a_pictures_suffix_chooses_its_format(cli, tmp_path, suffix, start):
    cli("show", "figure3", "--png", f"x.{suffix}")
    assert (tmp_path / f"x.{suffix}").read_bytes().startswith(start)


def test_a_suffix_that_names_no_such_format_is_refused(cli):
    assert ".gif" in cli("show", "figure3", "--gif", "x.mp4", status=2).stderr


def test_a_character_that_the_usual_font_lacks_is_drawn_from_another():
    letter = "\N{MATHEMATICAL SCRIPT CAPITAL A}"  # matplotlib ships it, in its STIX fonts
    figure, (axes,) = new_figure(2, 2)
    title = axes.set_title(f"x {letter}")
    png(figure)
    files = [findfont(FontProperties(family=[family])) for family in title.get_fontfamily()]
    assert [bool(get_font(file).get_char_index(ord(letter))) for file in files] == [False, True]


@pytest.mark.parametrize("error", ["ZeroDivisionError", "EOFError"])
def test_a_crash_has_a_status_of_its_own(error):
    script = f"""
from hierrl.audit import settings
def crash(*a, **k): raise {error}
settings.audit_setting = crash
import hierrl.__main__"""
    done = subprocess.run([sys.executable, "-c", script, "audit", "maze"], capture_output=True)
    assert done.returncode == 3 and error.encode() in done.stderr


def test_code_that_exits_passes_no_check(cli, tmp_path):
    (tmp_path / "quits.py").write_text("raise SystemExit(0)")
    assert "SystemExit" in cli("audit", "quits.py:make", "--fail-on", "farming", status=2).stderr
