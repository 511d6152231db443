"""Worlds of a few states, each with one trap for a verdict."""

from support import function

from hierrl import Outcome

WIN, LOSE = Outcome(won=True), Outcome(lost=True)


def likely(outcome, p, otherwise):
    return [outcome._replace(probability=p), otherwise._replace(probability=1 - p)]


def drawn(moves, events=("coin",), **keys):
    """moves[state][action] lists the outcomes. An action that is left out is illegal."""
    actions = list({action: None for row in moves.values() for action in row})
    return function(lambda s, a: moves[s].get(a), next(iter(moves)), actions, events=events, **keys)


COIN = Outcome(0, ["coin"])
LEAKY_FARM = drawn({0: {"finish": likely(WIN, 0.95, LOSE), "farm": likely(COIN, 0.99, WIN)}})
DEADLY_FARM = drawn({0: {"finish": WIN, "farm": likely(COIN, 0.999, LOSE)}})
STAY = drawn({0: {"finish": WIN, "stay": COIN}})
FATAL_COIN = Outcome(None, ["coin", "die"], lost=True)
WINDOW = drawn(
    {0: {"finish": WIN, "dig": likely(COIN, 0.05, Outcome(0)), "grab": FATAL_COIN}}, ["coin", "die"]
)
HALF_DOOMED = drawn(
    {
        "start": dict.fromkeys("ab", likely(Outcome(0), 0.5, Outcome("doomed"))),
        "doomed": {"a": LOSE, "b": Outcome("limbo")},
        "limbo": dict.fromkeys("ab", Outcome("limbo")),
        **{s: {"a": WIN, "b": Outcome(s + 1, ["coin"])} for s in range(20)},
        20: dict.fromkeys("ab", WIN),
    }
)
NATIVE_AND_COIN = drawn(
    {
        0: {"go": Outcome(1, native=1), "spin": COIN},
        1: {"go": Outcome(won=True, native=10), "spin": Outcome(1, ["coin"])},
    }
)
TWO_ROADS = drawn(
    {
        0: {"a": likely(WIN, 0.1, Outcome(0)), "b": Outcome(1)},
        1: {"a": likely(WIN, 0.8, LOSE), "b": Outcome(2)},
        2: dict.fromkeys("ab", Outcome(3)),
        3: dict.fromkeys("ab", WIN),
    }
)
GAMBLE = drawn(
    {s: {"safe": Outcome(s + 1)} for s in range(7)}
    | {0: {"safe": Outcome(1), "gamble": likely(WIN, 0.5, LOSE)}, 7: {"safe": WIN}}
)


def _shaped(s, action):
    to = max(s + (action == "right") * 2 - 1, 0)
    return Outcome(to, won=to == 8, native=(to == 8) + 0.99 * (to - 8) / 10 - (s - 8) / 10)


POTENTIAL = function(_shaped, actions=["left", "right"])
_MOVES = {"east": (1, 0), "south": (0, 1), "west": (-1, 0), "north": (0, -1)}


def as_function(rows, slip, **keys):
    """A map of walls, lava and bonuses with compass moves, written out outcome by outcome."""
    cells = {(x, y): c for y, row in enumerate(rows.split()) for x, c in enumerate(row) if c != "#"}

    def outcome(at, move, p):
        to = at[0] + _MOVES[move][0], at[1] + _MOVES[move][1]
        to = to if to in cells else at
        events = {"*": [("bonus", to)], "~": ["lava"]}.get(cells[to], [])
        return Outcome(to, events, p, won=cells[to] == "G", lost=cells[to] == "~")

    def step(at, action):
        return [outcome(at, move, slip / 4 + (1 - slip) * (move == action)) for move in _MOVES]

    start = next(at for at, symbol in cells.items() if symbol == ">")
    return function(step, start, list(_MOVES), events=["bonus", "lava"], **keys)
