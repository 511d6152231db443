"""Pacman, against transitions recorded from CS188 and the known optimal values."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import audit, dense, reference, setting, task, train

import hierrl
from hierrl.mdp.compiler import LOST, WON, Outcomes
from hierrl.worlds.pacman.layout import paper_layout, parse_layout
from hierrl.worlds.pacman.rules import ACTIONS, Game, outcomes

BASE = {"goal": 10, "lose": -10}


def board(rows, **keys):
    return {"name": "pacman", "layout": "\n".join(rows), **keys}


def test_recorded_transitions():
    game = Game(paper_layout(), 1, directional=True)
    out = Outcomes.empty(game.most_outcomes)

    def code(row, when):
        food = [tuple(map(int, f.split(":"))) for f in row[when + "food"].split(";")]
        ghost = (
            (row[when + "ghost_x"], row[when + "ghost_y"]),
            ACTIONS.index(row[when + "ghost_heading"].lower()),
        )
        return game.encode((row[when + "pacman_x"], row[when + "pacman_y"]), [ghost], food)

    for _, case in reference("pacman_transitions.csv").groupby("case"):
        rows, expected = case.to_dict("records"), {}
        for row in rows:
            after = {"win": WON, "lose": LOST}.get(row["outcome"]) or code(row, "next_")
            expected[after, row["ate"]] = expected.get((after, row["ate"]), 0) + row["probability"]
        before = code(rows[0], "")
        legal = {name for a, name in enumerate(ACTIONS) if outcomes(game.rules, before, a, out)}
        assert legal == set(rows[0]["legal_actions"].lower().split(";"))
        n = outcomes(game.rules, before, ACTIONS.index(rows[0]["action"].lower()), out)
        ate = game.labels.count("food")[out.label[:n]]
        found = dict(zip(zip(out.code[:n], ate, strict=True), out.probability[:n], strict=True))
        assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("food", "survive", "value"),
    [(0, 0, 0.709485), (1, 0, 2.206337), (10, 0, 15.678002), (1, 1, 6.922543)],
)
def test_the_optimal_policy_always_wins(food, survive, value):
    report = audit("pacman", BASE | {"food": food, "survive": survive}, gamma=0.8)
    assert report["states"] == 26_979
    assert report["optimal"]["value"] == pytest.approx(value, abs=1e-6)
    assert report["optimal"]["win_probability"] == 1
    assert report["optimal"]["steps"] == pytest.approx(13.07, abs=0.005)


@pytest.mark.parametrize(("gamma", "stalls"), [(0.91, False), (0.92, True)])
def test_survival_is_farmed_only_at_a_high_gamma(gamma, stalls):
    report = audit("pacman", BASE | {"food": 1, "survive": 1}, gamma=gamma)
    assert report["farming"][0]["farmed"] == stalls
    assert (report["optimal"]["win_probability"] < 0.5) == stalls


def test_cs188_layouts():
    medium = parse_layout("%%%%%%%%\n%P     %\n% .% . %\n%  %   %\n% .% . %\n%     G%\n%%%%%%%%\n")
    np.testing.assert_array_equal(medium.drawing, paper_layout().drawing)
    small = parse_layout("%%%%%%%\n% P   %\n% %%% %\n% %.  %\n% %%% %\n%. G  %\n%%%%%%%\n")
    assert (small.pacman, small.ghosts, set(small.food)) == ((2, 1), ((3, 5),), {(3, 3), (1, 5)})


def test_ghosts_move_by_smallest_x_then_largest_y():
    assert parse_layout("%G.G%\n%G P%").ghosts == ((1, 1), (1, 0), (3, 0))


@pytest.mark.parametrize(("ghost", "each"), [("directional", 0.9), ("random", 0.5)])
def test_two_ghosts_catch_independently(ghost, each):
    p, _ = dense(task(board(["%%%%%%%", "% GPG %", "%%%.%%%", "%%%%%%%"], ghost=ghost)))
    assert p[0, ACTIONS.index("stop"), -1] == pytest.approx(1 - (1 - each) ** 2)
    np.testing.assert_allclose(p.sum(axis=2), 1)


def test_fewer_ghosts_than_the_board_has():
    assert audit({"name": "pacman", "ghosts": 0})["shortest_path"] == 11


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        (board(["%P" + "." * 70 + "G%"]), "max_states"),
        ({"name": "pacman", "max_states": 1000}, "max_states"),
        ({"name": "pacman", "ghosts": 2}, "only 1"),
    ],
)
def test_refusals(environment, message):
    with pytest.raises(hierrl.InputError, match=message):
        setting(environment)


def test_the_cs188_key_grows_with_the_clock_only_while_survival_pays():
    def tags(survive):
        chosen = setting({"name": "pacman", "state": "cs188"}, BASE | {"survive": survive})
        rows = train(chosen, [3000]).policy.keys.rows
        return rows.keys[: rows.used[0]] >> 32

    assert set(tags(0)) == {0, 1, 2, 3, 4}
    assert tags(1).size > 2**13 and tags(1).max() > 8 * 15  # past the table's first size


def test_row_4_fails_for_the_reasons_given():
    last = hierrl.run("pacman-row4", runs=60).summary.query("checkpoint == 2500")
    assert list(last.win_rate) == pytest.approx([0.068, 0.76, 0.99], abs=0.05)


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_the_environment():
    env = gymnasium.make("hierrl.envs:hierrl/Pacman-v0", render_mode="ansi")
    check_env(env.unwrapped)
    _, info = env.reset(seed=0)
    assert list(info["action_mask"]) == [1, 1, 0, 0, 1]
    assert env.render().splitlines()[1:3] == ["%P     %", "% .% . %"]
    assert [env.step(a)[1] for a in (3, 0, 1)] == [0, 0, 1]  # into a wall, east, onto a pellet
    drawn = gymnasium.make("hierrl.envs:hierrl/Pacman-v0", render_mode="rgb_array")
    drawn.reset()
    assert drawn.render().shape == (280, 320, 3)
