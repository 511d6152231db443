"""Tiny random worlds, and their answers in exact fractions, by trying every policy."""

from collections import defaultdict
from fractions import Fraction
from itertools import product

from hypothesis import strategies as st
from support import function

from hierrl import Outcome

ACTIONS = ("a", "b")
WON, LOST = "won", "lost"


@st.composite
def tables(draw, chance=True):
    """table[s][a] lists (probability, where to, whether a coin is found)."""
    n = draw(st.integers(1, 4))
    outcome = st.tuples(st.sampled_from([*range(n), *range(n), WON, LOST]), st.booleans())
    splits = [(8,), (8,), (4, 4), (7, 1), (5, 2, 1)] if chance else [(8,)]
    table = [
        [[(Fraction(k, 8), *draw(outcome)) for k in draw(st.sampled_from(splits))] for _ in ACTIONS]
        for _ in range(n)
    ]
    for s in range(n):  # so that every state is reached, and a win too
        p, _, coin = table[s][0][0]
        table[s][0][0] = p, s + 1 if s + 1 < n else WON, coin
    return table


def as_world(table, **keys):
    def step(s, action):
        return [
            Outcome(to, ["coin"] * coin, float(p), won=to == WON, lost=to == LOST)
            for p, to, coin in table[s][ACTIONS.index(action)]
        ]

    return function(step, actions=ACTIONS, events=["coin"], **keys)


def _backup(outcomes, reward, gamma, v):
    pay = {key: Fraction(reward.get(key, 0)) for key in ("goal", "coin", "step")}
    return sum(
        p * (pay["step"] + coin * pay["coin"] + (to == WON) * pay["goal"] + gamma * v.get(to, 0))
        for p, to, coin in outcomes
    )


def _values(table, policy, reward, gamma):
    """Gauss-Jordan elimination of (I - gamma P | R)."""
    n, rows = len(table), []
    for s, a in enumerate(policy):
        moves = [sum(p for p, to, _ in table[s][a] if to == t) for t in range(n)]
        paid = _backup(table[s][a], reward, gamma, {})
        rows.append([(s == t) - gamma * p for t, p in enumerate(moves)] + [paid])
    for i in range(n):
        rows[i] = [x / rows[i][i] for x in rows[i]]
        for j in set(range(n)) - {i}:
            rows[j] = [x - rows[j][i] * y for x, y in zip(rows[j], rows[i], strict=True)]
    return [row[-1] for row in rows]


def optimal_q(table, reward, gamma):
    policies = product(range(len(ACTIONS)), repeat=len(table))
    values = [_values(table, policy, reward, gamma) for policy in policies]
    v = dict(enumerate(map(max, zip(*values, strict=True))))
    return [[_backup(outcomes, reward, gamma, v) for outcomes in row] for row in table]


def optimal_actions(table, reward, gamma):
    return [
        [a for a, q in enumerate(row) if q == max(row)] for row in optimal_q(table, reward, gamma)
    ]


def play(table, actions, limit):
    """Return the chance of a win, the steps of one, and the repeats of paid transitions."""
    now, won, steps, repeats = {(0, frozenset()): Fraction(1)}, 0, 0, 0
    for time in range(1, limit + 1):
        after = defaultdict(Fraction)
        for (s, paid), mass in now.items():
            for p, to, coin in (outcome for a in actions[s] for outcome in table[s][a]):
                share = mass * p / len(actions[s])
                won, steps = won + share * (to == WON), steps + share * time * (to == WON)
                if to not in (WON, LOST):
                    repeats += share * (coin and (s, to) in paid)
                    after[to, paid | {(s, to)} if coin else paid] += share
        now = after
    return won, steps / won if won else None, repeats


def _reached(table, policy, s):
    found = [s]
    for here in found:
        if here not in (WON, LOST):
            found += {to for a in policy[here] for _, to, _ in table[here][a]}.difference(found)
    return found


def loops_for_ever(table, actions):
    """Whether some way of breaking the ties keeps coming back to a coin."""
    for choice in product(*actions):
        policy = [[a] for a in choice]
        for s in set(_reached(table, actions, 0)) - {WON, LOST}:
            returns = all(s in _reached(table, policy, t) for t in _reached(table, policy, s))
            if returns and any(coin for _, _, coin in table[s][choice[s]]):
                return True
    return False


def most_wins(table, limit):
    v = {}
    for _ in range(limit):
        v = {s: max(_backup(x, {"goal": 1}, 1, v) for x in row) for s, row in enumerate(table)}
    return v[0]
