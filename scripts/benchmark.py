"""Measure hierrl beside its baselines, and write the ratios to results/benchmark.csv.

    python scripts/benchmark.py [GROUP ...]

Run it on an idle machine. GROUPS, below, names the groups.
"""

import sys
from pathlib import Path

from benchmarks import (
    commands,
    deep,
    importing,
    layouts,
    learning,
    machines,
    planning,
    rules,
    solving,
    wide,
)

from hierrl.experiments.columns import write_rows

GROUPS = {
    "learning": learning.measure,
    "rules": rules.measure,
    "planning": planning.measure,
    "solving": solving.measure,
    "machines": machines.measure,
    "imports": importing.measure,
    "layouts": layouts.measure,
    "designs": layouts.measure_designs,
    "commands": commands.measure,
    "wide": wide.measure,
    "scale": commands.measure_scale,
    "deep": deep.measure,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(GROUPS):
        sys.exit(f"Unknown groups: {', '.join(unknown)}. Choose from: {', '.join(GROUPS)}.")
    rows = []
    for name in names or GROUPS:
        print(f"\n{name}")
        for found in GROUPS[name]():
            print(found, flush=True)
            rows.append({"group": name, **found.as_row()})
    write_rows(Path("results/benchmark.csv"), rows)


if __name__ == "__main__":
    main(sys.argv[1:])
