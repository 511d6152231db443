"""MiniGrid's rules, compiled, against a search of its real code."""

import gymnasium
import minigrid
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from minigrid.core.world_object import Door
from support import config, gym, world_of
from user_worlds import DOORKEY, PayForKey

import hierrl
from hierrl.mdp.graph import goal_distance
from hierrl.worlds.imported.importer import Request, import_environment
from hierrl.worlds.imported.stock import import_stock

FAMILIES = "DoorKey-5x5 LavaGapS5 Empty-Random-5x5 Unlock KeyCorridorS3R1 MultiRoom-N2-S4"


def compiled(env, seed=0):
    return import_stock(env, seed, None, 10**6)


def assert_same_world(ours, theirs):
    """Walk both from the start. Each of our states must always meet the same one of theirs."""
    a, b = ours.mdp, theirs.mdp
    assert (a.n_states, a.max_steps, a.actions) == (b.n_states, b.max_steps, b.actions)
    twin, waiting = {0: 0, a.won: b.won, a.won + 1: b.won + 1}, [0]
    for s in waiting:
        assert ours.describe(s) == theirs.describe(twin[s])
        for mine, other in zip(
            range(7 * s, 7 * s + 7), range(7 * twin[s], 7 * twin[s] + 7), strict=True
        ):
            after = int(a.tables.successor[mine])
            if after not in twin:
                waiting.append(after)
            assert (
                twin.setdefault(after, int(b.tables.successor[other])) == b.tables.successor[other]
            )
            assert list(a.labels.rows[a.tables.label[mine]]) == list(
                b.labels.rows[b.tables.label[other]]
            )
    twins = np.array([twin[s] for s in range(a.n_states)])
    assert np.array_equal(ours.boards(np.arange(a.n_states)), theirs.boards(twins))
    assert np.array_equal(a.subgoals, b.subgoals[twins])


@settings(max_examples=18)
@given(st.sampled_from(FAMILIES.split()), st.integers(0, 10**6))
def test_it_equals_the_general_search(family, seed):
    env = gymnasium.make(f"MiniGrid-{family}-v0")
    general = import_environment(env, Request(seed, False, None, None, 10**6))
    assert_same_world(compiled(env, seed), general)


@pytest.mark.parametrize("family", ["ObstructedMaze-1Dlh", "UnlockPickup"])
def test_boxes_behave_as_in_the_general_search(family):
    env = gymnasium.make(f"MiniGrid-{family}-v0")
    assert_same_world(compiled(env), import_environment(env, Request(0, False, None, None, 10**6)))


@pytest.mark.parametrize(
    ("family", "states", "shortest"),
    [
        ("ObstructedMaze-1Dlhb", 62_520, 21),
        ("BlockedUnlockPickup", 508_128, 24),
        ("KeyCorridorS4R3", 597_824, 20),
    ],
)
def test_the_hard_tasks_open(family, states, shortest):
    mdp = world_of(gym(f"MiniGrid-{family}-v0")).mdp
    assert (mdp.n_states, goal_distance(mdp)[0]) == (states, shortest)


def test_any_other_code_takes_the_general_way(monkeypatch):
    assert compiled(minigrid.wrappers.ImgObsWrapper(gymnasium.make(DOORKEY)))
    assert compiled(PayForKey(gymnasium.make(DOORKEY))) is None
    assert compiled(gymnasium.make("MiniGrid-RedBlueDoors-6x6-v0")) is None
    monkeypatch.setattr(Door, "can_overlap", lambda self: True)
    assert compiled(gymnasium.make(DOORKEY)) is None


def test_the_lockstep_catches_a_rule_that_differs(monkeypatch):
    monkeypatch.setattr("hierrl.worlds.imported.stock._is_minigrids", lambda thing: True)
    assert compiled(gymnasium.make(DOORKEY))
    monkeypatch.setattr(Door, "toggle", lambda *arguments: False)
    assert compiled(gymnasium.make(DOORKEY)) is None


def test_past_the_limit_the_key_is_named():
    with pytest.raises(hierrl.InputError, match="max_states"):
        hierrl.solve(config(gym("MiniGrid-BlockedUnlockPickup-v0", max_states=100_000)))
