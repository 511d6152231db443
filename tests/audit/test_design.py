"""Each design is checked again by `audit` and by `run`, on seeds of their own."""

import json

import gymnasium
import pytest
from support import audit, config, grid, gym, setting, world_of

import hierrl
from hierrl.audit.design import design_settings
from hierrl.audit.subgoals import bottlenecks, may_repeat
from hierrl.reports.design import print_designs


def designed(environment, reward=None, **keys):
    return hierrl.design(config(environment, reward, **keys))["settings"]["default"]


def test_the_trade_off_of_4door_disappears():
    found = designed("4door", {"goal": 10, "key": 2, "door": 2})
    assert found["yours"]["budget"] is None and found["designs"]
    for design in found["designs"]:
        report = audit("4door", **design["config"])
        assert not report["detour"] and not report["farming"]
    best = found["designs"][0]
    again = hierrl.run(
        config("4door", **best["config"], checkpoints=[60], runs=300, seed=77)
    ).trials
    assert (again["steps"] == audit("4door")["shortest_path"]).mean() > 0.85
    assert best["budget"] <= 40


def test_bottlenecks_are_the_cells_that_every_win_enters():
    assert sorted(bottlenecks(setting(grid(">.#.. ..... ..#.G"))).values()) == [
        (1, 1),
        (2, 1),
        (3, 1),
    ]


def test_a_maze_without_objects_gets_cells():
    found = designed("maze-plain")
    best = found["designs"][0]
    assert best["config"]["events"] and 5 * best["budget"] <= best["baseline_budget"]


def test_over_layouts_it_uses_what_carries_over_and_tests_on_others():
    world = gym("MiniGrid-DoorKey-6x6-v0", layouts=8)
    found = designed(world)
    assert found["tested_layouts"] == [4, 5, 6, 7]
    best = found["designs"][0]
    assert "events" not in best["config"] and best["speedup_low"] > 1
    across = audit(world, **best["config"])["across"]
    assert not across["farmed"] and not across["detour"]


def test_it_says_when_nothing_beats_the_baseline(cli, tmp_path):
    (tmp_path / "one.yaml").write_text("environment: {name: grid, map: 'SG', moves: compass}")
    assert "None of the" in cli("design", "one.yaml").stdout


def test_designs_for_one_layout_of_many_say_so(cli):
    assert "layout_seed 0 alone" in cli("design", "MiniGrid-LavaGapS5-v0").stdout.splitlines()[0]


def test_it_needs_a_win():
    with pytest.raises(hierrl.InputError, match="win"):
        designed(gym("CliffWalking-v1", won=lambda env: False))


def test_the_written_config_runs_and_no_file_is_replaced(cli, tmp_path):
    printed = cli("design", "maze-plain", "--json", "--out", "best.yaml").stdout
    assert json.loads(printed) == hierrl.design("maze-plain")
    cli("audit", "best.yaml", "--no-learn", "--fail-on", "farming,detour")
    cli("run", "best.yaml", "--runs", 2, "--no-plot")
    assert "exists" in cli("design", "maze-plain", "--out", "best.yaml", status=2).stderr


class Ladder(gymnasium.Env):
    """Twelve rungs, with a landing at every fourth. The wrong foot drops one to a landing."""

    action_space, observation_space = gymnasium.spaces.Discrete(3), gymnasium.spaces.Discrete(13)

    def reset(self, **keys):
        self.rung = 0
        return 0, {}

    def step(self, action):
        self.rung = self.rung + 1 if action == self.rung % 3 else self.rung // 4 * 4
        return self.rung, float(self.rung == 12), self.rung == 12, False, {}


class Bonus(gymnasium.Wrapper):
    rungs = (4, 8)

    def step(self, action):
        before = self.unwrapped.rung
        rung, reward, *rest = self.env.step(action)
        return rung, reward + (before < rung and rung in self.rungs), *rest


def test_in_a_plain_environment_the_wrappers_bonus_is_the_subgoal():
    world = {"name": "gymnasium", "env": Bonus(Ladder()), "max_steps": 40}
    assert any(design["config"]["reward"]["Bonus"] > 0 for design in designed(world)["designs"])
    assert not may_repeat(world_of(world).mdp, "Bonus")
    world["env"].rungs = (5,)
    assert may_repeat(world_of(world).mdp, "Bonus")


def test_with_nothing_to_pay_for_it_says_so_and_keeps_to_sane_amounts(capsys):
    found = design_settings([setting({"name": "gymnasium", "env": Ladder(), "max_steps": 30})])
    print_designs(found)
    assert "only penalties were tried" in capsys.readouterr().out
    assert found["default"].tried <= 6  # a step penalty of each size from 1e-6 to 0.1
