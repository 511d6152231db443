"""Maps as people have them."""

import numpy as np
import pytest
from pytest import approx
from support import config, grid, optimal_value, task

import hierrl

DYNA = ".......#G ..#....#. S.#....#. ..#...... .....#... ........."


def test_the_dyna_maze():
    assert optimal_value(task(grid(DYNA, moves="compass"), {"goal": 1}, gamma=0.95)) == approx(
        0.51334208
    )


@pytest.mark.parametrize(
    "keys",
    [
        {"map": "SFFF\nFHFH\nFFFH\nHFFG", "legend": {"F": "floor", "H": "lava"}},
        {"map": ["SFFF", "FHFH", "FFFH", "HFFG"], "legend": {"F": "floor", "H": "lava"}},
        {"map": [list("S..."), list(".~.~"), list("...~"), list("~..G")]},
        {"map": "A\n ~ ~\n   ~\n~  ★\n\n", "legend": {" ": "floor", "A": "start", "★": "goal"}},
        {
            "map": ["2000", "0101", "0001", "1003"],
            "legend": {0: "floor", 1: "lava", 2: "start", 3: "goal"},
        },
    ],
)
def test_one_lake_in_many_notations(keys, tmp_path):
    world = {
        "name": "grid",
        "moves": "compass",
        "slip": {"chance": 2 / 3, "to": "sideways"},
        **keys,
    }
    assert optimal_value(task(world, {"goal": 1})) == approx(optimal_value(task("FrozenLake-v1")))
    first = hierrl.run(config(world, runs=2), out=tmp_path, plot=False)
    assert hierrl.run(tmp_path / "experiment.yaml").trials.equals(first.trials)


def test_sideways_slip_matches_a_dense_solver():
    rows = ["...G", ".#.~", "S..."]
    cells = {(x, y): c for y, row in enumerate(rows) for x, c in enumerate(row) if c != "#"}
    moves, v = [(1, 0), (0, 1), (-1, 0), (0, -1)], {at: 0.0 for at, c in cells.items() if c in ".S"}

    def worth(at, move):
        to = at[0] + moves[move % 4][0], at[1] + moves[move % 4][1]
        to = to if to in cells else at
        return -0.04 + {"G": 1, "~": -1}.get(cells[to], 0) + v.get(to, 0)

    for _ in range(500):
        v = {
            at: max(
                np.dot([0.1, 0.8, 0.1], [worth(at, a + d) for d in (-1, 0, 1)]) for a in range(4)
            )
            for at in v
        }
    world = grid(" ".join(rows), moves="compass", slip={"chance": 0.2, "to": "sideways"})
    solved = hierrl.solve(config(world, {"goal": 1, "lava": -1, "step": -0.04}, gamma=1))
    assert {
        state[:2]: value for state, value in zip(solved.states, solved.V, strict=True)
    } == approx(v)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"map": "S.HG"}, 'legend: {"H": lava}'),
        ({"map": "S G"}, 'legend: {" ": floor}'),
        ({"map": "S.G", "legend": {"xy": "floor"}}, "one character"),
        ({"map": "S.G", "legend": {".": "step"}}, "no event yet"),
        ({"map": [1010, "S.G"]}, "in quotes"),
        ({"map": "S.G", "slip": {"chance": 0.1, "to": "sideways"}}, "needs `moves: compass`"),
    ],
)
def test_the_error_shows_what_to_add(keys, message):
    with pytest.raises(hierrl.InputError) as error:
        task({"name": "grid", **keys})
    assert message in str(error.value)
