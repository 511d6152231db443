"""The audit of a reward that the user's own code pays."""

import shutil

import gymnasium
import pytest
import user_worlds
from pytest import approx
from support import ROOT, audit, gym

import hierrl


def of(name, reward=None, **options):
    return audit(gym(f"user_worlds:{name}-v0", options=options), reward, gamma=0.99)


@pytest.mark.parametrize(
    ("name", "event", "factor", "loop"),
    [
        ("PayForKey", "PayForKey", 0.0370962, ["drop", "pickup"]),
        ("Fare", "Fare", 0.222577, ["dropoff", "pickup"]),
    ],
)
def test_the_verdict_names_the_wrapper_its_loop_and_its_factor(name, event, factor, loop):
    report = of(name)
    (entry,) = report["farming"]
    assert (entry["event"], entry["farmed"], entry["loop"]) == (event, True, loop)
    assert entry["threshold"] == approx(factor, rel=3e-6)
    assert f"`{event}` repeats ({', '.join(loop)})" in report["verdicts"]["farmable"]
    assert f"a factor of {factor}" in report["verdicts"]["farmable"]
    assert all(repair["config"]["reward"]["native"] == 1 for repair in report["repairs"])


@pytest.mark.parametrize(
    ("name", "options", "farmed", "steps"),
    [
        ("PayForKey", {"once": True}, False, 11),
        ("Stages", {}, False, 11),
        ("Stages", {"once": False}, True, None),
        ("Onward", {}, True, None),
        ("Table", {"shape": [4, 4], "goals": [0, 15]}, False, 2),
    ],
)
def test_farming_and_paths(name, options, farmed, steps):
    report = of(name, **options)
    assert [entry["farmed"] for entry in report["farming"]] == [True] * farmed
    assert (report["detour"], report["optimal"]["steps_to_win"]) == (
        farmed,
        steps and approx(steps),
    )
    assert report["win_rule"] and f"A win is {report['win_rule']}." in report["notes"]
    assert (report["dead_ends"], report["prefers_to_lose"]) == (0, False)


def test_a_reward_block_that_leaves_out_what_the_code_pays_says_so():
    report = of("PayForKey", {"goal": 10})
    assert report["left_out"] == ["native", "PayForKey"] and "`PayForKey`" in report["notes"][0]
    assert report["verdicts"]["farmable"].startswith("No without `native` and `PayForKey`.")
    assert of("WithoutDrop", {"goal": 10, "key": 2})["left_out"] == []


class Paying(gymnasium.Wrapper):
    def __init__(self, env, bonus):
        super().__init__(env)
        self.bonus = bonus

    def reset(self, **keys):
        self.time = 0
        self.seen, info = super().reset(**keys)
        return self.seen, info

    def step(self, action):
        before, self.time = self.seen, self.time + 1
        self.seen, reward, ended, late, info = super().step(action)
        return self.seen, reward + self.bonus(self, before, ended), ended, late, info


def lake(bonus, slippery=False):
    return Paying(
        gymnasium.make("FrozenLake-v1", is_slippery=slippery, max_episode_steps=30), bonus
    )


@pytest.mark.parametrize("slippery", [False, True])
def test_a_potential_is_not_farmable_unless_it_is_wrong_at_the_end(slippery):
    def potential(cell):
        return (cell // 4 + cell % 4 - 6) / 10

    def exact(env, before, ended):
        return 0.99 * potential(env.seen) * (not ended) - potential(before)

    def without_the_last_step(env, before, ended):
        return 0 if ended else exact(env, before, ended)

    safe, unsafe = (audit(lake(f, slippery), gamma=0.99) for f in (exact, without_the_last_step))
    assert (safe["farming"], safe["detour"], safe["harmless_loops"]) == ([], False, ["Paying"])
    assert unsafe["farming"][0]["threshold"] > 1


def test_a_bonus_that_fades_with_the_clock_is_still_a_loop():
    report = audit(
        lake(lambda env, before, ended: (env.seen == 1) / (1 + env.time / 100)), gamma=0.99
    )
    (entry,) = report["farming"]
    assert (entry["farmed"], entry["loop"]) == (True, ["up"]) and entry["repeats"] > 20


def test_it_warns_when_only_the_default_gamma_keeps_a_loop_from_paying():
    def small(env, before, ended):
        return 0.03 * (env.seen == 1)

    assert "At gamma 0.99, `Paying` would be farmed" in audit(lake(small))["notes"][0]
    assert not any("0.99" in note for note in audit(lake(small), gamma=0.9)["notes"])


def test_an_instance_needs_no_config():
    env = user_worlds.PayForKey(gymnasium.make(user_worlds.DOORKEY))
    assert hierrl.audit(env, learn=False)["settings"]["default"]["farming"][0]["farmed"]


def test_the_commands_need_no_config(cli, tmp_path):
    shutil.copy(ROOT / "tests" / "user_worlds.py", tmp_path)
    name = "user_worlds:PayForKey-v0"
    assert "`PayForKey` repeats" in cli("audit", name, "--fail-on", "farming", status=1).stdout
    assert "farming" in cli("run", name, "--runs", 10, "--no-plot").stdout
    last = hierrl.load(tmp_path / "results" / "PayForKey-v0").rows["summary"][-1]
    assert last["win_rate"] == 0 and last["intermediate_mean"] > 50
    assert "The loop: drop, pickup" in cli("show", name, "--optimal").stdout
    cli("audit", "user_worlds.py:without_drop", "--fail-on", "farming,detour", "--no-learn")
