"""Tests each result of the paper and the lecture, with the production solver, on random MDPs."""

from dataclasses import dataclass, field

import numpy as np

from hierrl.progress import tracked
from hierrl.theory.theorems import FAILS, HOLDS
from hierrl.theory.verify import lecture, paper

CHECKS = paper.CHECKS | lecture.CHECKS


@dataclass
class Tally:
    statement: str
    tried: int = 0
    applicable: int = 0
    violations: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return self.applicable > 0 and not self.violations

    @property
    def verdict(self) -> str:
        return "passed" if self.passed else "FAILED" if self.violations else "NOT TESTED"


def verify_statement(statement: str, cases: int, seed: int) -> Tally:
    tally, rng = Tally(statement), np.random.default_rng([seed, *statement.encode()])
    for case in range(cases):
        status, detail = CHECKS[statement](rng)
        tally.tried += 1
        tally.applicable += status in (HOLDS, FAILS)
        if status == FAILS:
            tally.violations.append(f"case {case}: {detail}")
    return tally


def verify_statements(cases: int, seed: int) -> list[Tally]:
    tallies = []
    with tracked("Verifying", len(CHECKS)) as advance:
        for statement in CHECKS:
            tallies.append(verify_statement(statement, cases, seed))
            advance(1)
    return tallies
