"""Draws are listed exactly, whatever makes them."""

import math
import os
import random
from random import choice

import gymnasium
import numpy as np
import pytest
from minigrid.wrappers import StochasticActionWrapper
from styles import wrapped
from support import DOORKEY, dense, function, gym, task, world_of

import hierrl
from hierrl import Outcome

RNG = np.random.default_rng()


def paid(draw):
    """Return the chance of each amount that the draw gives."""
    found = task(wrapped(lambda self, x: float(draw(self))), {"Extra": 1})
    t = found.mdp.tables
    edges = slice(0, 1 if found.mdp.deterministic else t.first[1])
    chances = t.probability[edges] if t.probability.size else [1]
    return dict(zip(found.edge_reward[edges].tolist(), chances, strict=True))


def until_free(self):
    while True:
        x, y = self.np_random.integers(3), self.np_random.integers(3)
        if x != y:
            return x


def three_tries(self):
    return next((n for n in (random.randrange(4) for _ in range(3)) if n > 1), 0)


def heads_in_a_row(self):
    n = 0
    while random.random() < 0.5:
        n += 1
    return min(n, 2)


def shuffled(self):
    cards = [1, 2, 4]
    self.np_random.shuffle(cards)
    return cards[0] + cards[1]


def by_thresholds(self):
    u = np.random.rand()
    return 1 if u < 0.1 else 2 if 1 - u > 0.6 else 3


THIRDS = dict.fromkeys(range(3), 1 / 3)


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (lambda self: self.np_random.random() < 1e-9, {1: 1e-9, 0: 1 - 1e-9}),
        (by_thresholds, {1: 0.1, 2: 0.3, 3: 0.6}),
        (lambda self: int(3 * random.random()), THIRDS),
        (lambda self: random.uniform(2, 6) > 5, {1: 0.25, 0: 0.75}),
        (lambda self: random.randint(0, 2), THIRDS),
        (lambda self: choice([0, 1, 2]), THIRDS),
        (lambda self: random.choices([5, 7], [1, 3])[0], {5: 0.25, 7: 0.75}),
        (lambda self: random.choices(range(3))[0], THIRDS),
        (lambda self: sum(random.sample([1, 2, 4], 2)), {3: 1 / 3, 5: 1 / 3, 6: 1 / 3}),
        (shuffled, {3: 1 / 3, 5: 1 / 3, 6: 1 / 3}),
        (lambda self: np.random.choice([4, 5, 6], p=[0.2, 0, 0.8]), {4: 0.2, 6: 0.8}),
        (lambda self: RNG.integers(0, 2, endpoint=True), THIRDS),
        (lambda self: np.random.default_rng().permutation(3)[1], THIRDS),
        (lambda self: np.random.RandomState().randint(3), THIRDS),
        (lambda self: random.Random().randrange(3), THIRDS),
        (lambda self: random.Random(4).randrange(99), {random.Random(4).randrange(99): 1}),
        (lambda self: self.action_space.sample(), {0: 0.5, 1: 0.5}),
        (lambda self: RNG.binomial(2, 0.1), {0: 0.81, 1: 0.18, 2: 0.01}),
        (lambda self: (RNG.random(2) < 0.1).sum(), {0: 0.81, 1: 0.18, 2: 0.01}),
        (lambda self: RNG.multinomial(1, [0.3, 0.7]).argmax(), {0: 0.3, 1: 0.7}),
        (lambda self: np.searchsorted([0.3, 1], RNG.random()), {0: 0.3, 1: 0.7}),
        (lambda self: min(RNG.poisson(2), 1), {0: math.exp(-2), 1: 1 - math.exp(-2)}),
        (lambda self: min(RNG.geometric(0.25), 2), {1: 0.25, 2: 0.75}),
        (until_free, THIRDS),
        (three_tries, {0: 1 / 8, 2: 7 / 16, 3: 7 / 16}),
        (heads_in_a_row, {0: 0.5, 1: 0.25, 2: 0.25}),
    ],
)
def test_distributions(draw, expected):
    assert paid(draw) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda self: RNG.normal(), r"test_chance.py, line \d+ .*calls `normal`"),
        (lambda self: random.gauss(0, 1), r"random.gauss.* continuous random number"),
        (lambda self: self.np_random.random(), "continuous random number"),
        (lambda self: RNG.integers(9, size=12).sum(), r"size=12.* by an estimate"),
    ],
)
def test_what_cannot_be_listed_is_refused_by_its_line(draw, cause):
    with pytest.raises(hierrl.InputError, match=cause):
        paid(draw)


def test_rainy_taxi_has_the_chances_in_its_table():
    env = gymnasium.make("Taxi-v4", is_rainy=True)
    world = world_of(env)
    (p, _), names = dense(task(env)), list(map(world.name, range(world.mdp.n_states)))
    for s, name in enumerate(names):
        for a in range(6):
            expected = np.zeros(len(names) + 2)
            for chance, to, _, ended in env.unwrapped.P[name][a]:
                expected[-2 if ended else names.index(to)] += chance
            np.testing.assert_allclose(p[s, a], expected, atol=1e-12)


def test_a_fickle_passenger_is_a_third_of_the_starts():
    mdp = task(gym("Taxi-v4", options={"fickle_passenger": True})).mdp
    assert sorted(mdp.start_probability) == pytest.approx([0.3 / 300] * 300 + [0.7 / 300] * 300)


def test_a_stochastic_action_wrapper_mixes_the_actions():
    steady, _ = dense(task(DOORKEY))
    p, _ = dense(task(StochasticActionWrapper(gymnasium.make(DOORKEY["id"]), prob=0.8)))
    expected = 0.8 * steady + 0.2 * steady.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(np.sort(p, axis=None), np.sort(expected, axis=None), atol=1e-12)


def test_a_function_world_may_draw_and_start_at_random():
    def step(s, action):
        return Outcome(won=True, native=s) if RNG.random() < 0.25 else Outcome(s)

    found = task(function(step, start={1: 0.2, 3: 0.8}))
    (p, r) = dense(found)
    assert found.amounts == {"native": 1} and list(found.mdp.start_probability) == [0.2, 0.8]
    assert (p[1, 0].tolist(), r[1, 0]) == ([0, 0.75, 0.25, 0], 0.75)


@pytest.mark.parametrize(
    ("world", "cause"),
    [
        (function(lambda s, a: s + 1), "Return hierrl.Outcome"),
        (function(lambda s, a: Outcome(s + 1), max_states=100), "max_states"),
        (function(lambda s, a: None), "no legal action"),
        (function(lambda s, a: Outcome(won=True, probability=0.5)), "add up to 1"),
        (function(lambda s, a: Outcome(won=True), start={0: 0.5}), "add up to 1"),
        (function(lambda s, a: Outcome(0, ["coin"], won=True)), "not listed"),
        (function(lambda s, a: Outcome(won=True, lost=True)), "not both"),
        (function(lambda s, a: Outcome(os.urandom(8))), "two different results"),
        (function(lambda s, a: Outcome((0, random.random()))), "continuous random number"),
        (function(lambda s, a: Outcome(1 / s)), r"action 'go' in state 0 raised ZeroD.*1 / s"),
    ],
)
def test_bad_function_worlds(world, cause):
    with pytest.raises(hierrl.InputError, match=cause):
        world_of(world)
