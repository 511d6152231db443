"""Each of `hierrl verify`'s checks passes, and fails once a bug is planted."""

import numpy as np
import pytest

from hierrl.solvers.bellman import ValueIteration
from hierrl.theory import verify
from hierrl.theory.theorems import NOT_APPLICABLE, Finding
from hierrl.theory.verify import lecture, paper


def test_everything_passes(cli):
    printed = cli("verify", "--cases", 60).stdout
    assert printed.count("passed") == len(verify.CHECKS) == 15
    assert "NOT SHOWN" not in printed and "Lemma B.3 " in printed


def plant(monkeypatch, change):
    """Make the solver solve something other than what it is given."""
    honest = ValueIteration.__init__

    def buggy(self, mdp, rewards, gamma, initial=None):
        honest(self, mdp, *change(rewards, gamma), initial)

    monkeypatch.setattr(ValueIteration, "__init__", buggy)


def no_discount(rewards, gamma):
    return rewards, 1.0


def largest_reward_unpaid(rewards, gamma):
    return np.where(rewards == rewards.max(), 0, rewards), gamma


def too_patient(rewards, gamma):
    return rewards, 1 - (1 - gamma) / 20


@pytest.mark.parametrize(
    ("statement", "bug"),
    [
        ("Proposition 4.1", no_discount),
        ("Proposition 4.2", no_discount),
        ("Theorem 4.3 (corrected)", too_patient),
        ("Theorem 4.4", too_patient),
        ("Example 4.5", largest_reward_unpaid),
        ("Lemma B.1", too_patient),
        ("Lemma B.2", largest_reward_unpaid),
        ("Lemma B.3 (corrected)", too_patient),
        ("Lecture, bound (3)", too_patient),
        ("Lecture, Lemma 1", too_patient),
        ("Lecture, non-stationary policy", too_patient),
        ("Lecture, Lemma 5", too_patient),
        ("Lecture, Lemma 6", too_patient),
        ("Lecture, Lemma 7", too_patient),
    ],
)
def test_a_bug_in_the_solver_is_caught(monkeypatch, statement, bug):
    plant(monkeypatch, bug)
    tally = verify.verify_statement(statement, 200, 0)
    assert tally.violations and tally.verdict == "FAILED"


def test_a_bug_in_the_sampler_is_caught(monkeypatch):
    honest = lecture.sampled_counts
    monkeypatch.setattr(lecture, "sampled_counts", lambda *a: np.roll(honest(*a), 1, axis=1))
    assert verify.verify_statement("Lecture, Lemma 4", 10, 0).violations


def test_premises_that_never_hold_are_no_pass(monkeypatch):
    monkeypatch.setitem(verify.CHECKS, "Theorem 4.4", lambda rng: Finding(NOT_APPLICABLE, ""))
    tally = verify.verify_statement("Theorem 4.4", 5, 0)
    assert (tally.tried, tally.applicable, tally.passed) == (5, 0, False)


def test_the_errors_are_shown_by_the_solver_and_not_by_assertion(monkeypatch):
    assert [error.shown for error in paper.errors_of_the_paper()] == [True] * 3
    plant(monkeypatch, too_patient)
    assert [error.shown for error in paper.errors_of_the_paper()] == [True, False, False]
