"""Audits and runs over many layouts."""

import shlex

import gymnasium
import pytest
import yaml
from support import audit, config, gym
from user_worlds import DOORKEY, PayForKey

import hierrl
from hierrl.audit import layouts
from hierrl.worlds.imported import importer

CROSSING = "MiniGrid-LavaCrossingS9N1-v0"
HASTY = {"goal": 1, "step": -0.07}


def across(environment, reward=None, layouts=20, workers=None, **keys):
    found = hierrl.audit(
        config(environment, reward, **keys), learn=False, layouts=layouts, workers=workers
    )
    return found["settings"]["default"]


def test_a_reward_that_is_safe_on_one_layout_prefers_lava_on_others():
    found = across(gym(CROSSING), HASTY, gamma=0.99)
    alone = [audit(gym(CROSSING, layout_seed=seed), HASTY, gamma=0.99) for seed in range(20)]
    losing = [seed for seed, one in enumerate(alone) if one["optimal"]["win_probability"] == 0]
    assert found["across"]["prefers_to_lose"] == found["across"]["detour"] == losing == [8, 13, 18]
    assert found["across"]["worst"] in losing and not found["across"]["farmed"]
    assert [one["optimal"] for one in found["layouts"].values()] == [
        one["optimal"] for one in alone
    ]


def test_every_repair_holds_on_every_layout():
    repairs = across(gym(CROSSING), HASTY, gamma=0.99)["across"]["repairs"]
    assert len(repairs) >= 2
    for repair in repairs:
        changes = yaml.safe_load(repair["yaml"])
        mended = across(gym(CROSSING), HASTY | changes.pop("reward", {}), gamma=0.99, **changes)
        assert not mended["across"]["detour"] and not mended["across"]["farmed"]


def test_a_users_wrapper_is_audited_on_each_layout():
    found = across({"name": "gymnasium", "env": PayForKey(gymnasium.make(DOORKEY))}, layouts=[3, 5])
    assert found["across"]["farmed"] == [3, 5] and found["across"]["repairs"]


def test_processes_give_the_answers_of_one_thread():
    one, two = (across(gym(CROSSING), HASTY, 70, workers, gamma=0.99) for workers in (1, 2))
    assert one == two


def test_the_command_fails_for_any_layout_and_shows_the_worst(cli):
    words = ["audit", CROSSING, "--no-learn", "--fail-on", "detour", "--set", "gamma=0.99"]
    words += ["--set", "reward={goal: 1, step: -0.07}"]
    assert "One layout" in cli(*words).stdout.splitlines()[1]
    lines = cli(*words, "--layouts", 20, status=1).stdout.splitlines()
    (command,) = [line for line in lines if line.startswith("The worst: hierrl")]
    shown = cli(*shlex.split(command)[3:]).stdout
    assert "layout 8" in shown and "It loses" in shown


def test_a_map_has_no_layouts():
    with pytest.raises(hierrl.InputError, match="layout"):
        across("3door")


def test_runs_are_spread_over_the_layouts(tmp_path):
    planned = config(gym("MiniGrid-DoorKey-6x6-v0"), algorithm="value-iteration", checkpoints=[40])
    results = hierrl.run(planned, layouts=4, runs=8, out=tmp_path / "out", plot=False)
    steps = [
        audit(gym("MiniGrid-DoorKey-6x6-v0", layout_seed=s))["shortest_path"] for s in range(4)
    ]
    assert list(results.trials["layout"]) == [0, 1, 2, 3] * 2
    assert list(results.trials["steps"]) == steps * 2
    assert hierrl.load(tmp_path / "out").trials["layout"].equals(results.trials["layout"])


def test_intervals_count_the_layout_as_the_unit():
    """More runs on the same five layouts cannot tell much more about layouts in general."""
    planned = config(gym("MiniGrid-DoorKey-6x6-v0"), algorithm="value-iteration", checkpoints=[40])
    few, many = (hierrl.run(planned, layouts=5, runs=n).summary.iloc[0] for n in (5, 500))
    for column in ("win_low", "win_high"):
        assert many[column] == pytest.approx(few[column], rel=0.05)


def test_growing_the_runs_keeps_those_already_made(tmp_path):
    learned = config(gym(DOORKEY), checkpoints=[20])
    hierrl.run(learned, layouts=3, runs=4, out=tmp_path / "out", plot=False)
    grown = hierrl.run(learned, layouts=3, runs=11, out=tmp_path / "out", plot=False)
    assert grown.trials.equals(hierrl.run(learned, layouts=3, runs=11).trials)


def test_a_sweep_and_its_report_over_layouts(cli, tmp_path):
    cli("sweep", "doorkey", "--layouts", 3, "--runs", 6, "--ratios", "1,50", "--out", "r")
    assert set(hierrl.load(tmp_path / "r").summary["layouts"]) == {3}
    cli("report", "r")
    assert "of 3 layouts" in (tmp_path / "r" / "report.html").read_text()


@pytest.mark.parametrize(
    ("keys", "again"),
    [
        ({}, False),
        ({"shaping": {"potential": "manhattan"}}, True),
        ({"baseline": {"goal": 1, "closer": 0}}, True),
    ],
)
def test_repairs_run_the_users_code_again_only_if_they_need_its_states(monkeypatch, keys, again):
    seeds, real = [], importer.import_environment

    def counted(env, request):
        seeds.append(request.layout_seed)
        return real(env, request)

    monkeypatch.setattr(importer, "import_environment", counted)
    world = {"name": "gymnasium", "env": PayForKey(gymnasium.make(DOORKEY))}
    kept = across(world, layouts=3, workers=1, **keys)
    assert kept["across"]["repairs"] and (len(seeds) > 4) == again
    monkeypatch.setattr(layouts, "_KEPT_EDGES", 0)
    assert across(world, layouts=3, workers=1, **keys) == kept
