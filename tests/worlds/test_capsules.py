"""Capsules, against CS188's rules written out with real coordinates."""

from collections import Counter

import numpy as np
import pytest
from pytest import approx
from support import task, world_of

MOVES = {"east": (1, 0), "south": (0, 1), "west": (-1, 0), "north": (0, -1), "stop": (0, 0)}
BACK = {"east": "west", "west": "east", "north": "south", "south": "north"}


def apart(one, other):
    return abs(one[0] - other[0]) + abs(one[1] - other[1])


def ghost_moves(ghost, pacman, free, attack):
    x, y, heading, scared = ghost
    speed = 0.5 if scared else 1
    legal = (
        [m for m in BACK if (x + MOVES[m][0], y + MOVES[m][1]) in free]
        if (x, y) in free
        else [heading]
    )
    legal = [m for m in legal if m != BACK.get(heading)] or legal
    ends = {m: (x + speed * MOVES[m][0], y + speed * MOVES[m][1]) for m in legal}
    wanted = (max if scared else min)(apart(end, pacman) for end in ends.values())
    best = [m for m in legal if apart(ends[m], pacman) == wanted]
    for m, (x, y) in ends.items():
        place = (np.ceil(x), np.floor(y)) if scared == 1 else (x, y)
        yield (
            (*place, m, max(scared - 1, 0)),
            (1 - attack) / len(legal) + attack * (m in best) / len(best),
        )


def turn(pose, action, free, homes, attack):
    """Return the chance of each (next state or ending, ghosts eaten)."""
    pacman = pose.x + MOVES[action][0], pose.y + MOVES[action][1]
    food, capsules = (tuple(p for p in places if p != pacman) for places in pose[3:])
    ghosts = [(*g[:3], 40 if capsules != pose.capsules else g[3]) for g in pose.ghosts]
    met = [apart(g, pacman) <= 0.7 for g in ghosts]
    eaten = sum(m and g[3] > 0 for m, g in zip(met, ghosts, strict=True))
    if not food or eaten < sum(met):
        return {("lost" if food else "won", eaten): 1}
    ghosts = [home if m else g for home, m, g in zip(homes, met, ghosts, strict=True)]
    found, going = Counter(), [((), eaten, 1)]
    for ghost, home in zip(ghosts, homes, strict=True):
        before, going = going, []
        for moved, eaten, p in before:
            for new, q in ghost_moves(ghost, pacman, free, attack):
                if apart(new, pacman) > 0.7:
                    going.append(((*moved, new), eaten, p * q))
                elif new[3]:
                    going.append(((*moved, home), eaten + 1, p * q))
                else:
                    found["lost", eaten] += p * q
    for moved, eaten, p in going:
        found[(*pacman, moved, food, capsules), eaten] += p
    return found


@pytest.mark.parametrize(
    ("rows", "ghost"),
    [(["%Po o%", "% %% %", "%.  G%"], "directional"), (["%Po%", "%  %", "%GG%", "%.%%"], "random")],
)
def test_every_kind_of_turn(rows, ghost):
    world = world_of({"name": "pacman", "layout": "\n".join(rows), "ghost": ghost})
    free = {(x, y) for y, row in enumerate(rows) for x, c in enumerate(row) if c != "%"}
    mdp, eaten, seen = world.mdp, world.mdp.labels.count("ghost"), set()
    for s in np.random.default_rng(0).permutation(mdp.n_states)[:1500]:
        for a in np.flatnonzero(mdp.legal[s]):
            found = Counter()
            for edge, p in zip(*mdp.outcomes(np.array([s * 5 + a]))[1:], strict=True):
                to = mdp.tables.successor[edge]
                after = {mdp.won: "won", mdp.lost: "lost"}.get(to) or tuple(world.name(to))
                found[after, eaten[mdp.tables.label[edge]]] += p
            attack = 0.8 * (ghost == "directional")
            assert found == approx(
                dict(turn(world.name(s), mdp.actions[a], free, world.name(0).ghosts, attack))
            )
            seen |= {count for _, count in found}
    assert seen >= {0, 1}


def test_a_row_with_one_cell_too_many_is_cut_to_the_first_rows_width():
    clean, long = ({"name": "pacman", "layout": f"%%%%\n%P.%{extra}\n%%%%"} for extra in ("", "%"))
    assert task(long).mdp.digest == task(clean).mdp.digest
