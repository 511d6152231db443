"""Faster? and the repairs, against what `run` measures on other seeds."""

import numpy as np
import pytest
import small_worlds as w
from scipy.sparse import csr_matrix
from support import DOORKEY, SUBGOALS, audit, config, function, grid, gym, setting

import hierrl
from hierrl import Outcome
from hierrl.audit import speed
from hierrl.config.yaml_reader import parse_yaml
from hierrl.rewards.task import Task


@pytest.mark.parametrize(
    ("world", "keys", "verdict"),
    [
        ("3door", {"reward": SUBGOALS}, "faster"),
        ("4door", {"shaping": {"potential": "subgoals", "scale": 2}}, "slower"),
        ("4door", {"reward": {"goal": 20}, "baseline": {"goal": 10}}, "same"),
    ],
)
def test_the_verdict_agrees_with_a_long_run_on_other_seeds(world, keys, verdict):
    found = audit(world, learn=True, **keys)["learning"]
    settings = {"base": {}, "ours": keys}
    checkpoints = np.unique(np.geomspace(10, 1000, 80).astype(int)).tolist()
    long = hierrl.run(config(world, settings=settings, checkpoints=checkpoints, runs=300, seed=1))
    theirs, ours = long.speedups.budget
    assert found["verdict"] == verdict
    assert (found["baseline_budget"], found["budget"]) == pytest.approx((theirs, ours), rel=0.35)
    assert found["speedup_low"] <= found["speedup"] <= found["speedup_high"]


def test_it_is_seeded_and_can_be_skipped():
    first, again, other = (
        audit("maze", SUBGOALS, learn=True, seed=n)["learning"] for n in (0, 0, 1)
    )
    assert first == again != other
    assert audit("maze", SUBGOALS)["learning"] is None


def test_the_goal_alone_is_no_slower_than_itself():
    assert audit(w.TWO_ROADS, {"goal": 10}, learn=True)["learning"]["verdict"] == "same"


def test_it_says_unclear_when_its_work_runs_out(monkeypatch):
    monkeypatch.setattr(speed, "WORK", 2e5)
    report = audit("3door", {"goal": 10, "key": 0.01}, learn=True)
    assert report["learning"]["verdict"] == "unclear"
    assert report["verdicts"]["faster"].startswith("Unclear")


@pytest.mark.parametrize(("algorithm", "learner"), [("rmax", "rmax"), ("ppo", "q-learning")])
def test_the_configs_learner_is_used_if_it_is_tabular(algorithm, learner):
    assert audit("maze", algorithm=algorithm, learn=True)["learning"]["learner"] == learner


def test_a_repair_that_learns_slower_is_not_recommended():
    report = audit("4door", SUBGOALS, learn=True)
    assert [r["change"] for r in report["rejected_repairs"]] == ["shape with a potential instead"]
    budgets = [repair["learning"]["budget"] for repair in report["repairs"]]
    assert (
        budgets == sorted(budgets) and report["repairs"][0]["change"] == "shape by distance instead"
    )


def test_a_repair_that_the_learner_still_farms_is_not_recommended():
    learner = {"name": "q-learning", "alpha": 0.5, "epsilon": 0.1}
    world, reward = gym("MiniGrid-DoorKey-6x6-v0"), {"goal": 1, "key": 0.2, "door": 0.3}
    report = audit(world, reward, gamma=0.99, algorithm=learner, learn=True)
    assert "pay key and door once" in [repair["change"] for repair in report["repairs"]]
    rejected = {repair["change"]: repair["rejected"] for repair in report["rejected_repairs"]}
    assert rejected["pay less for key and door"] == "the learner still farms"
    assert rejected["raise the goal reward"] == "the learner still farms"


def plain_optimum(chosen):
    """Return its win probability and a win's steps, by textbook sweeps over the shaped rewards."""
    task, mdp = chosen.task(), chosen.world.mdp
    first, edge, chance = mdp.outcomes()
    p = csr_matrix((chance, mdp.tables.successor[edge], first), (first.size - 1, mdp.n_states + 2))
    r, v = np.add.reduceat(chance * task.edge_reward[edge], first[:-1]), np.zeros(p.shape[1])
    for _ in range(500):
        q = (r + task.gamma * (p @ v)).reshape(mdp.n_states, -1)
        v[:-2] = q.max(axis=1)
    moves = p[np.arange(mdp.n_states) * mdp.n_actions + q.argmax(axis=1)]
    mass, wins = np.bincount(mdp.tables.start, mdp.start_probability, p.shape[1]), []
    for _ in range(chosen.limit):
        mass = mass[:-2] @ moves
        wins.append(mass[mdp.won])
    return sum(wins), np.average(np.arange(len(wins)) + 1, weights=wins)


def costly_lake(s, action):
    """Ten steps of -10 to reach 100, or a hole of -100 right beside the start."""
    if action == "hole":
        return Outcome(lost=True, native=-100) if s == 0 else None
    return [
        Outcome(s + 1, probability=0.5, won=s == 29, native=100 if s == 29 else -10),
        Outcome(s, probability=0.5, native=-15),
    ]


@pytest.mark.parametrize(
    ("world", "reward", "change"),
    [
        (DOORKEY, {"goal": 10, "key": 2, "door": 2}, "pay key and door once"),
        ("4door", SUBGOALS, "raise the goal reward"),
        (grid("~>....G", moves="compass"), {"goal": 1, "step": -1}, "drop the step penalty"),
        (grid("~>....G", moves="compass"), {"goal": 1, "lava": 1}, "stop paying lava for a loss"),
        (grid("*>...G", moves="compass", slip=0.1), {"goal": 10, "bonus": 2}, "pay less for bonus"),
        (function(costly_lake, actions=["hole", "go"]), {"native": 1}, "raise the goal reward"),
        (w.NATIVE_AND_COIN, {"native": 1, "coin": 2}, "shape by distance instead"),
    ],
)
def test_each_repair_takes_the_baselines_path_when_pasted(world, reward, change):
    repairs = audit(world, reward)["repairs"]
    assert change in [repair["change"] for repair in repairs]
    usual_wins, usual_steps = plain_optimum(setting(world, reward).baseline)
    for repair in repairs:
        wins, steps = plain_optimum(setting(world, **parse_yaml(repair["yaml"])))
        assert wins >= usual_wins - 0.01 and steps <= 1.01 * usual_steps
        assert repair["config"]["reward"].get("native") == reward.get("native")


def test_a_shaping_repair_is_audited_with_its_shaping_applied(monkeypatch):
    def undiscounted(task):
        reward, phi = task.label_reward[task.mdp.tables.label], task.potential
        return reward + phi[task.mdp.tables.successor] - phi[task.mdp.source]

    def shaped():
        return [
            r["change"] for r in audit("4door", SUBGOALS)["repairs"] if "shaping" in r["config"]
        ]

    assert len(shaped()) == 2
    monkeypatch.setattr(Task, "edge_reward", property(undiscounted))
    assert shaped() == []


def test_the_console_leads_with_the_answers_and_fits_one_screen(cli):
    printed = cli("audit", "4door").stdout
    assert len(printed.splitlines()) <= 24 and printed.splitlines()[1].startswith("Faster?")
    assert "Repair:" in printed and "Theorem" not in printed
    assert "Theorem 4.4" in cli("audit", "4door", "--theory", "--no-learn").stdout


def test_certain_is_not_shown_in_a_world_with_chance(cli):
    assert "certain" in cli("run", "maze", "--runs", 2, "--no-plot").stdout
    assert "certain" not in cli("run", "FrozenLake-v1", "--runs", 2, "--no-plot").stdout


def test_it_trains_longer_when_neither_reward_has_got_there(monkeypatch):
    def learning():
        return audit("3door", {"goal": 10, "step": -0.01}, learn=True)["learning"]

    usual = learning()
    monkeypatch.setattr(speed, "WORK", 2e6)
    assert learning()["baseline_budget"] == pytest.approx(usual["baseline_budget"], rel=0.3)
    monkeypatch.setattr(speed, "_RESERVE", 1)
    assert learning()["baseline_budget"] is None
