"""Policies, plots and tables, from results."""

import gymnasium
import numpy as np
import pytest
from matplotlib.figure import Figure
from support import config, grid, gym

import hierrl


@pytest.fixture(scope="module")
def doors():
    return hierrl.run("3door", runs=6)


def test_a_policy_acts_in_the_real_environment_as_it_was_scored():
    results = hierrl.run("cliff", runs=4)
    policy, env = results.policy("expected-sarsa", run=3), gymnasium.make("CliffWalking-v1")
    env.reset()
    steps = next(n for n in range(1, 100) if env.step(policy.act(env))[2])
    assert steps == results.trials.query("setting == 'expected-sarsa'").steps.iloc[-1] == 15


def test_it_is_the_run_that_was_asked_for(tmp_path):
    learned = config(
        grid("S...G", moves="compass"), {"goal": 1}, algorithm={"name": "q-learning", "alpha": 1}
    )
    results = hierrl.run(learned | {"checkpoints": [2], "runs": 8}, out=tmp_path, plot=False)
    tables = [results.policy(run=run).Q for run in range(8)]
    assert len({table.tobytes() for table in tables}) > 1
    assert np.array_equal(hierrl.load(tmp_path).policy(run=5).Q, tables[5])
    assert not results.policy(checkpoint=0).Q.any()


@pytest.mark.parametrize(("name", "table"), [("rmax", "Q"), ("dqn", "Q"), ("a2c", "probabilities")])
def test_a_saved_policy_needs_no_pickle(tmp_path, name, table):
    world = grid(">.a.. ..#A# *~#.G", slip=0.1)
    policy = hierrl.run(config(world, algorithm=name, checkpoints=[20], runs=1)).policy()
    with np.load(policy.save(tmp_path / "p.npz"), allow_pickle=False) as saved:
        assert np.array_equal(saved[table], getattr(policy, table))
        assert saved[table].shape == (len(saved["states"]), len(saved["actions"]))


@pytest.mark.parametrize(
    ("keys", "message"), [({}, "sparse"), ({"setting": "sparse", "run": 6}, "0 to 5")]
)
def test_asking_for_a_policy_that_is_not_there(doors, keys, message):
    with pytest.raises(hierrl.InputError, match=message):
        doors.policy(**keys)


def test_a_folders_code_is_run_for_a_policy_only_on_request(tmp_path):
    hierrl.run(
        config(gym("user_worlds:Boxed-v0"), runs=1, checkpoints=[1]), out=tmp_path, plot=False
    )
    with pytest.raises(hierrl.InputError, match="run_code=True"):
        hierrl.load(tmp_path).policy()
    assert hierrl.load(tmp_path).policy(run_code=True).checkpoint == 1


def test_a_plot_on_ones_own_axes(doors):
    ax = Figure().subplots()
    assert doors.plot(ax=ax, x="train_steps", y="steps") is ax
    drawn = np.vstack([line.get_xydata() for line in ax.lines])
    assert np.array_equal(drawn, doors.summary[["train_steps_mean", "steps_mean"]])
    assert [text.get_text() for text in ax.get_legend().texts] == ["sparse", "intermediate"]


@pytest.mark.parametrize(("stops", "scale"), [([1, 2, 4, 8], "log"), ([2, 4, 6, 8], "linear")])
def test_geometric_checkpoints_get_a_logarithmic_axis(stops, scale):
    results = hierrl.run(config("maze", checkpoints=stops, runs=2))
    assert results.plot(Figure().subplots()).get_xscale() == scale


def test_plots_by_suffix_and_latex_side_by_side(cli, tmp_path):
    results = hierrl.run("3door", runs=6, out=tmp_path / "r", plot=False)
    results.plot(file=tmp_path / "a.svg")
    cli("report", "r", "--plot", "b.pdf", "--x", "train_steps")
    assert b"<svg" in (tmp_path / "a.svg").read_bytes()
    assert (tmp_path / "b.pdf").read_bytes().startswith(b"%PDF")
    latex = cli("report", "r", "--format", "latex").stdout
    assert r" & \multicolumn{2}{c}{sparse} & \multicolumn{2}{c}{intermediate} \\" in latex
    assert "on 3door, over 6 runs, by episodes" in latex and "Add checkpoints" not in latex


def test_a_notebook_gets_tables_in_which_names_stay_text():
    named = config("maze", runs=2, settings={"<b>": {}})
    for shown in (hierrl.run(named), hierrl.audit(named, learn=False)):
        assert "<table>" in shown._repr_html_() and "&lt;b&gt;" in shown._repr_html_()


def test_with_chance_show_gives_the_win_probability(cli):
    wins = hierrl.audit("FrozenLake-v1", learn=False)["settings"]["default"]["optimal"][
        "win_probability"
    ]
    assert f"The policy wins {wins:.1%}" in cli("show", "FrozenLake-v1", "--optimal").stdout


def test_a_sweep_with_chance_is_plotted_without_its_sweeps(tmp_path):
    slippery = config(grid(">.o.G", slip=0.1), {"goal": 10, "ball": 1}, runs=2)
    assert hierrl.sweep(slippery, ratios=[1, 5], out=tmp_path).sweep.sweeps_to_success.isna().all()
    assert (tmp_path / "sweep.png").stat().st_size
