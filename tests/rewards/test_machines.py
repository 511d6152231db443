"""Reward machines: the Office's known answers, the field's files, and bad input."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import audit, config, grid, setting

import hierrl
from hierrl.config.yaml_reader import parse_yaml
from hierrl.experiments.config import Config
from hierrl.rewards.formulas import parse_formula, truth
from hierrl.rewards.machine import MachineBlock

TASKS = ["coffee", "mail", "coffee and mail", "patrol"]


def machine_of(task):
    return Config("office").setting(task).machine.as_config()


def with_the_fault(machine):
    (last, *_) = machine["edges"][-1]
    return machine | {"edges": [[last, "lose", "plant", 1], *machine["edges"]]}


@pytest.mark.parametrize(
    ("task", "states", "steps", "value", "faulty_steps"),
    list(
        zip(
            TASKS,
            (201, 202, 401, 404),
            (15, 29, 29, 30),
            (0.2287679245, 0.0523347633, 0.0523347633, 0.047101287),
            (11, 23, 23, 25),
            strict=True,
        )
    ),
)
def test_the_office(task, states, steps, value, faulty_steps):
    report = audit("office", machine=machine_of(task))
    assert (report["states"], report["optimal"]["steps"], report["detour"]) == (
        states,
        steps,
        False,
    )
    assert report["optimal"]["value"] == approx(value, abs=1e-10)

    faulty = audit("office", machine=with_the_fault(machine_of(task)))
    assert faulty["prefers_to_lose"] and faulty["optimal"]["value"] == approx(
        0.9 ** (faulty_steps - 1)
    )
    repair = faulty["repairs"][0]
    assert repair["change"] == "stop the machine paying for a loss"
    assert audit("office", **parse_yaml(repair["yaml"]))["optimal"] == report["optimal"]


def test_craft():
    reports = hierrl.audit("craft", learn=False)["settings"].values()
    assert [(r["states"], r["optimal"]["steps"]) for r in reports] == [(3035, 42), (6062, 31)]


THOUSANDS_OF_STEPS = {  # Q-learning, with shaping, CRM, with shaping
    "coffee": (23, 12, 13.5, 8),
    "mail": (34, 22, 24, 19.5),
    "coffee and mail": (66.5, 43.5, 24.5, 20),
    "patrol": (85.5, 66, 29, 25),
}


@pytest.mark.parametrize("task", TASKS)
def test_the_steps_until_the_greedy_policy_stays_optimal(task):
    found = []
    for name in ("q-learning", "crm"):
        for shaping in (None, {"potential": "machine"}):
            learner = {"name": name, "alpha": 0.5, "epsilon": 0.1, "initial_q": 2}
            keys = {
                "checkpoint_unit": "steps",
                "checkpoints": list(range(500, 120_001, 500)),
                "runs": 30,
            }
            keys |= {"machine": machine_of(task), "algorithm": learner, "shaping": shaping}
            trials = hierrl.run(config("office", **keys, evaluation={"max_steps": 30})).trials
            assert (trials.train_steps == trials.checkpoint).all()
            found.append(
                (trials.query("best_path == 0").groupby("run").checkpoint.max().median() + 500)
                / 1000
            )
    assert found == approx(THOUSANDS_OF_STEPS[task], rel=0.15)


def test_the_machines_potential_is_minus_its_own_value():
    shaped = setting("office", machine=machine_of("patrol"), shaping={"potential": "machine"})
    assert sorted(set(shaped.phi)) == approx([-1, -0.9, -0.81, -0.729])


def test_without_a_machine_crm_is_q_learning():
    crm, plain = (
        hierrl.run(config("maze", algorithm=name, runs=3)).trials for name in ("crm", "q-learning")
    )
    assert crm.equals(plain)


CORRIDOR = grid("lSk.x", moves="compass", legend={"k": "tool", "x": "exit", "l": "pit"})
FILES = {
    "listed terminals": """0  # start
[2, 3] # ends
(0,0,'!k&!l',ConstantRewardFunction(0))
(0, 1, "k&!l", ConstantRewardFunction(0.1))
(1,1,'!x&!l',ConstantRewardFunction(0))
(1,2,'x&!!x',ConstantRewardFunction(1))
(1,3,'l',ConstantRewardFunction(-1))
(2,2,'True',ConstantRewardFunction(0))""",
    "no second line": """\ufeff7\r
\r
(7,7,'!k',ConstantRewardFunction(0))\r
(7,1,'k',NoisyContRewardFunction(0.1, 0.05))\r
(1,1,'!x',ConstantRewardFunction(0))\r
(1,2,'x',ConstantRewardFunction(1))\r
(2,2,'True',ConstantRewardFunction(0))\r
""",
    "bare numbers": "0\n(0, 1, 'tool', 0.1)\n(1, 2, 'exit', 1)\n(2, 0, 'pit', 0)\n",
    "parallel edges": """0
[2]
(0,1,'kx',ConstantRewardFunction(0.1))
(0,1,'k',ConstantRewardFunction(0.1))
(1,2,'l',ConstantRewardFunction(0))
(1,2,'x',ConstantRewardFunction(1))""",
    "by label": """0
[2]
(0,1,'k',LabelRewardFunction({'l': 5, 'k': 0.1}))
(1,2,'x|l',LabelRewardFunction({'x': 1}))""",
}


@pytest.mark.parametrize("name", FILES)
def test_the_fields_files(name, tmp_path):
    (tmp_path / "task.txt").write_text(FILES[name], newline="")
    machine = {"file": tmp_path / "task.txt"} | (
        {} if "'!k" in FILES[name] else {"unmatched": "stay"}
    )
    report = audit(CORRIDOR, machine=machine)
    assert (report["optimal"]["value"], report["optimal"]["steps"]) == (approx(0.1 + 0.81), 3)
    hierrl.run(config(CORRIDOR, machine=machine, runs=1), out=tmp_path / "out", plot=False)
    (tmp_path / "task.txt").unlink()
    saved = hierrl.audit(tmp_path / "out" / "experiment.yaml", learn=False)
    assert saved["settings"]["default"]["optimal"] == report["optimal"]


def test_a_file_is_never_evaluated(tmp_path):
    call = f"__import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch()"
    for line in (call, f"(0,1,'k',{call})", f"(0,1,'k',ConstantRewardFunction({call}))"):
        with pytest.raises(hierrl.InputError, match=r"task\.txt: line 3"):
            setting(CORRIDOR, machine={"file": "task.txt"}, files={"task.txt": f"0\n[1]\n{line}"})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("[[a, win, exti, 1]]", "proposition 'exti'.*Did you mean 'exit'"),
        ("[[a, win, exit, 1], [b, win, tool]]", "state 'b' is unreachable"),
        ("[[a, win, exit, 1], [a, lose, exit & pit]]", "edge 2, .* can never match"),
        ("[[a, win, exit & !exit, 1]]", "edge 1, .* can never match"),
        ("[[a, win, !pit, 1]]", "in quotes"),
        ("[[a, win, !pit & exit, 1]]", "in quotes"),
        ("[[a, win, exit tool, 1]]", "needs & or |"),
        ("[[a, win, (exit, 1]]", "closing bracket"),
        ("[[a, win]]", r"\[from, to, formula\]"),
        ("[[a, win, exit & pit, 1]]", "a win is unreachable"),
        (str([[i, i + 1, "exit"] for i in range(300)]), "the limit is 256"),
        (str([["a", "win", "|".join(f"e{i}" for i in range(17))]]), "limit of 16"),
        (str([["a", "win", "exit|" * 300 + "pit"]]), "the limit is 1,000"),
    ],
)
def test_bad_machines_are_named(edges, message):
    with pytest.raises(hierrl.InputError, match=message):
        setting(CORRIDOR, machine=parse_yaml(f"edges: {edges}"))


def test_a_machine_that_only_pays_leaves_the_win_to_the_world():
    world = grid("S.kG", moves="compass", legend={"k": "tool"})
    machine = {"edges": [["out", "in", "tool", 3], ["in", "out", "!tool"]]}
    report = audit(world, machine=machine)
    (entry,) = report["farming"]
    assert (entry["event"], entry["farmed"], entry["at"]) == (
        "machine",
        True,
        "(2,0), machine in in",
    )
    assert entry["threshold"] == approx(10 * (1 - 0.81) / 0.9 / 3)
    assert "pay machine once" in [repair["change"] for repair in report["repairs"]]


PIECES = ["a", "b", "!", "&", "|", "(", ")", " ", "True", "False"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=9), st.booleans(), st.booleans())
def test_a_formula_means_what_it_would_in_python(pieces, a, b):
    try:
        formula = parse_formula(" ".join(pieces))
    except hierrl.InputError:
        return
    python = " ".join({"!": "not", "&": "and", "|": "or"}.get(piece, piece) for piece in pieces)
    assert truth(formula, {"a": a, "b": b}.get) == eval(python.strip() or "True", {"a": a, "b": b})


LINES = st.sampled_from("\n".join(FILES.values()).splitlines())
MANGLED = st.tuples(LINES, st.integers(0, 40), st.text(max_size=3)).map(
    lambda x: x[0][: x[1]] + x[2] + x[0][x[1] + 1 :]
)


@settings(max_examples=500)
@given(st.lists(LINES | MANGLED | st.text(max_size=20), max_size=6))
def test_any_text_is_a_machine_or_a_clear_error(lines):
    try:
        block = MachineBlock(file="task.txt").inlined(lambda name: "\n".join(["0", *lines]))
    except hierrl.InputError as error:
        assert str(error).startswith("machine.file: task.txt: ") and "\n" not in str(error)
    else:
        assert np.isfinite(block.as_written.values(0.5)).all()


def test_show_and_list_include_the_machine(cli, tmp_path):
    shown = cli("show", "office", "--setting", "coffee", "--optimal", "--out", ".").stdout
    assert (
        "The machine is in empty, carrying after step" in shown and "machine in carrying" in shown
    )
    assert (tmp_path / "show.gif").exists()
    assert {"plant", "bump", "machine"} <= set(cli("list", "office").stdout.split())
    assert "key/a" in cli("list", "3door").stdout
