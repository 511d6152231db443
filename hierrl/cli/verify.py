"""`hierrl verify`."""

from typing import Annotated

import typer

from hierrl.cli.process import CHECK_FAILED


def verify(
    cases: Annotated[
        int, typer.Option(metavar="N", min=1, max=10**6, help="MDPs to generate per statement.")
    ] = 200,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Seed of the generator.")] = 0,
) -> int:
    """Test the paper's and the lecture's results on random MDPs."""
    from hierrl.reports.console import print_tables
    from hierrl.reports.tables import Table
    from hierrl.theory.verify import verify_statements
    from hierrl.theory.verify.paper import errors_of_the_paper

    tallies, errors = verify_statements(cases, seed), errors_of_the_paper()
    rows = [
        [t.statement, f"{t.tried:,}", f"{t.applicable:,}", f"{len(t.violations):,}", t.verdict]
        for t in tallies
    ]
    notes = [f"{t.statement}: {t.violations[0]}" for t in tallies if t.violations]
    shown = [[e.where, e.story if e.shown else f"NOT SHOWN: {e.story}"] for e in errors]
    print_tables(
        [
            Table(
                "Statements",
                ["statement", "cases", "premises held", "violations", "verdict"],
                rows,
                notes,
            ),
            Table("The paper's errors", ["where", "demonstration"], shown, text_columns=2),
        ]
    )
    passed = all(t.passed for t in tallies) and all(e.shown for e in errors)
    return 0 if passed else CHECK_FAILED
