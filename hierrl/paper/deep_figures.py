"""Figures 8 and 9, and whether the paper's claims about them hold."""

from operator import itemgetter

import numpy as np

from hierrl.experiments.columns import Row
from hierrl.experiments.results import Results
from hierrl.experiments.statistics import bounded_interval, difference_interval
from hierrl.paper.grid_figures import Drawn
from hierrl.reports.plots import curve, label, new_figure
from hierrl.reports.tables import Table, number

_BAND = "steps_mean", "steps_low", "steps_high"
_TITLES = {
    8: "Figure 8. Mean steps, sparse against intermediate rewards",
    9: "Figure 9. Mean steps on 4door, by goal reward",
}
_CLAIMS = {
    8: "Claim: intermediate beats sparse. Steps are averaged over the checkpoints.",
    9: "Claim: goal 1000 gives a shorter path than goal 10, at the last checkpoint.",
}


def _verdict(low: float, high: float) -> str:
    return "held" if low > 0 else "reversed" if high < 0 else "not shown"


def _point(at: np.ndarray, longest: int) -> Row:
    """Sum up the records of one checkpoint."""
    steps = at["episodes"]["steps"].mean(axis=1)
    band = float(steps.mean()), *bounded_interval(steps.mean(), steps.std(), len(at), longest)
    return {
        "episodes": int(at["checkpoint"][0]),
        "runs": len(at),
        **dict(zip(_BAND, band, strict=True)),
        "win_rate": float(at["episodes"]["won"].mean()),
    }


def draw(figure_number: int, results: Results) -> Drawn:
    # Settings are named "<world> <algorithm> <reward>"; the claim is that the second is shorter.
    panels: dict[tuple[str, str], dict[str, np.ndarray]] = {}
    for cell, records in results.records.items():
        world, algorithm, reward = cell.name.split()
        panels.setdefault((world, algorithm), {})[reward] = records
    figure, axes = new_figure(11, 0.6 + len(panels), len(panels) // 3, 3)
    figure.set_layout_engine("constrained")
    figure.suptitle(_TITLES[figure_number] + " (95% intervals over runs)")
    rows: list[Row] = []
    body = []
    for panel, ((world, algorithm), pair) in zip(axes, panels.items(), strict=True):
        steps = (records["episodes"]["steps"].mean(axis=2) for records in pair.values())
        first, second = (s.mean(axis=1) if figure_number == 8 else s[:, -1] for s in steps)
        saving, low, high = difference_interval(first - second)
        interval = f"{number(low, '.1f')} to {number(high, '.1f')}"
        means = (f"{value:.1f}" for value in (first.mean(), second.mean(), saving))
        body.append([f"{world} {algorithm}", *means, interval, _verdict(low, high)])
        for reward, records in pair.items():
            names = {"world": world, "algorithm": algorithm, "setting": reward}
            longest, claim = records["episodes"]["steps"].max(), {"claim": _verdict(low, high)}
            line = [names | _point(at, longest) | claim for at in records.T]
            curve(panel, line, "episodes", itemgetter(*_BAND), label=reward)
            rows += line
        label(panel, "episodes", "mean steps")
        panel.set(title=f"{world}, {algorithm.upper()}", ylim=(0, None))
    axes[0].legend(frameon=False)
    notes = [
        _CLAIMS[figure_number],
        "It held if the 95% interval of the steps saved, over paired runs, is above 0.",
    ]
    columns = ["", *pair, "steps saved", "95% CI", "claim"]
    return Drawn(figure, rows, [Table(_TITLES[figure_number], columns, body, notes)])
