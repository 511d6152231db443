"""Events by cells and by functions, potentials, and the live wrapper against the model."""

from collections import Counter

import gymnasium
import numpy as np
import pytest
import user_worlds
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import DOORKEY, config, function, grid, gym, setting, task

import hierrl
from hierrl import Outcome
from hierrl.envs import EventReward


def paid_pairs(world, event, **keys):
    s = hierrl.solve(config(world, {event: 1}, **keys))
    return {(s.states[i], s.actions[a]): s.R[i, a] for i, a in np.argwhere(s.R > 0)}


LAKE = gym("FrozenLake-v1", options={"desc": ["SH", "FG"], "is_slippery": False})


@pytest.mark.parametrize(
    ("event", "pairs"),
    [
        ("hole", [(0, "right")]),
        ("lose", [(0, "right")]),
        ("bump", [(0, "left"), (0, "up"), (2, "left"), (2, "down")]),
        ("closer", [(0, "right"), (0, "down"), (2, "right")]),
        ("farther", [(2, "up")]),
        ("corner", [(0, "right"), (2, "up")]),
        ("arrives", [(2, "right")]),
    ],
)
def test_where_each_event_happens(event, pairs):
    events = {
        "corner": {"cells": [[1, 0], [0, 0]]},
        "arrives": {"function": lambda s, a, to: to == 3},
    }
    assert paid_pairs(LAKE, event, events=events) == dict.fromkeys(pairs, 1)


@pytest.mark.parametrize(
    ("name", "event", "reward"),
    [("CliffWalking-v1", "cliff", -100), ("Taxi-v4", "illegal", -10)],
)
def test_toy_texts_events_are_where_its_own_reward_has_them(name, event, reward):
    own = hierrl.solve(name)
    assert np.array_equal(hierrl.solve(config(name, {event: 1})).R == 1, reward == own.R)


def test_taxis_pickups_and_dropoffs():
    # For each of four destinations, a passenger waits at three stands, and can get out at four.
    assert [len(paid_pairs("Taxi-v4", event)) for event in ("pickup", "dropoff")] == [12, 16]


def test_a_function_sees_the_chosen_action_and_is_called_once():
    calls = Counter()

    def hurry(state, action, after):
        calls[state, action, after] += 1
        return 2 * (action == "east")

    def phi(state):
        calls[state] += 1
        return state.x

    keys = {"events": {"hurry": {"function": hurry}}, "shaping": {"potential": phi}}
    world = grid(">.G", moves="compass", slip=0.4)
    assert list(paid_pairs(world, "hurry", events=keys["events"]).values()) == approx([2, 2])
    calls.clear()
    hierrl.audit(config(world, {"goal": 1, "hurry": {"amount": 1, "once": True}}, **keys))
    assert set(calls.values()) == {1}


def test_manhattan_is_minus_the_distance_to_the_nearest_goal():
    chosen = setting(
        grid("G#>. #... #..G", moves="compass"), shaping={"potential": "manhattan", "scale": 2}
    )
    by_cell = {chosen.world.name(s)[:2]: phi for s, phi in enumerate(chosen.phi)}
    assert (by_cell[2, 0], by_cell[2, 1], by_cell[3, 1]) == (-4, -4, -2)


@pytest.mark.parametrize(
    ("world", "keys", "message"),
    [
        ("maze", {"events": {"far": {"cells": [[99, 0]]}}}, r"events\.far\.cells: .* none"),
        ("maze", {"events": {"key": {"cells": [[1, 1]]}}}, "'key' is taken"),
        ("maze", {"events": {"x": {}}}, "either `cells` or `function`"),
        (
            "maze",
            {"events": {"x": {"function": lambda s, a, to: 1 / 0}}},
            "ZeroDivisionError at test_events",
        ),
        ("maze", {"shaping": {"potential": lambda s: np.nan}}, "Give a number"),
        ("maze", {"shaping": {"potential": "machine"}}, "no machine"),
        ("pacman", {"reward": {"closer": 1}}, "no such event"),
        ("Taxi-v4", {"shaping": {"potential": "manhattan"}}, "no goal cell"),
        (user_worlds.Hall(), {"events": {"x": {"cells": [[1, 1]]}}}, "has no cells"),
    ],
)
def test_bad_input(world, keys, message):
    with pytest.raises(hierrl.InputError, match=message):
        task(world, **keys)


def ladder(rung, action):
    if action == "jump":
        return [
            Outcome(9, won=rung > 1, lost=rung <= 1, probability=0.5),
            Outcome(rung, probability=0.5),
        ]
    return Outcome(min(rung + 1, 3), [("rung", rung)])


def uneven(state, action, after):
    return (len(repr(state)) + len(action) + sum(map(ord, repr(after)))) % 3


def height(state):
    return sum(map(ord, repr(state))) % 7


def own(env_id, world):
    return world, lambda: gymnasium.make(
        f"hierrl/{env_id}-v0", **{k: v for k, v in world.items() if k != "name"}
    )


def stock(world):
    return world, lambda: gymnasium.make(world["id"], **world.get("options", {}))


SIDEWAYS = {"chance": 0.5, "to": "sideways"}
WORLDS = {  # the block, its live environment, and an event of its own
    "grid": (*own("Grid", grid(">.a* ~.A. m.oG", slip=0.3, legend={"m": "mud"})), "mud"),
    "sideways": (*own("Grid", grid("~S~ .*. .G.", moves="compass", slip=SIDEWAYS)), "bonus"),
    "pacman": (*own("Pacman", {"name": "pacman", "layout": "%Po.%\n%. G%"}), "food"),
    "office": (*own("Office", {"name": "office"}), "a"),
    "function": (
        *own("Function", function(ladder, actions=("up", "jump"), events=["rung"])),
        "rung",
    ),
    "lake": (*stock(gym("FrozenLake-v1")), "hole"),
    "taxi": (*stock(gym("Taxi-v4")), "illegal"),
    "minigrid": (*stock(DOORKEY), "key"),
    "plain": (
        gym("user_worlds:Hall-v0", options={"side": 3, "slip": 0.2}),
        lambda: user_worlds.Hall(0.2, 3),
        "native",
    ),
}


@pytest.mark.parametrize("name", WORLDS)
@settings(max_examples=8)
@given(st.data())
def test_the_live_wrapper_pays_what_the_model_pays(name, data):
    world, make, event = WORLDS[name]
    has_cells = name not in ("function", "plain")
    has_goal = name in ("grid", "sideways", "lake", "minigrid")
    events = {"uneven": {"function": uneven}}
    if has_cells:
        events["here"] = {"cells": [[x, y] for x in range(4) for y in range(8) if (x + y) % 2]}
    names = ["goal", "lose", "bump", event, *events, *["closer", "farther"] * has_goal]
    reward = {
        key: {"amount": 1.7**i, "once": data.draw(st.booleans()) and i > 2}
        for i, key in enumerate(names)
    }
    edges = [["one", "two", f"{event} | bump", 0.3], ["two", "one", "uneven & !bump", 0.11]]
    endings = [["two", "win", f"{event} | goal", 5], ["two", "lose", "bump & !uneven", -3]]
    machines = [{"edges": endings + edges}, *[{"edges": edges}, None] * (name != "office")]
    machine = data.draw(st.sampled_from(machines))
    potentials = ["distance", height, *["manhattan"] * has_goal, *["machine"] * bool(machine)]
    keys = {
        "events": events,
        "machine": machine,
        "shaping": {"potential": data.draw(st.sampled_from(potentials))},
    }
    chosen = setting(world, reward, **keys)
    model, mdp = chosen.task(), chosen.world.mdp
    env, rng = EventReward(make(), reward, layout_seed=0, **keys), np.random.default_rng(0)
    for seed in range(4):
        env.reset(seed=seed)
        for _ in range(25):
            s = chosen.world.locate(env)
            a = rng.choice(np.flatnonzero(mdp.legal[s]))
            _, paid, ended, _, info = env.step(int(a))
            to = (
                (mdp.won if "goal" in info["events"] else mdp.lost)
                if ended
                else chosen.world.locate(env)
            )
            edge = mdp.outcomes(np.array([s * mdp.n_actions + a]))[1]
            assert np.isclose(
                model.edge_reward[edge[mdp.tables.successor[edge] == to]], paid, 0, 1e-9
            ).any()
            if ended:
                break
