"""What the Python API returns: results to plot and take policies from, and audits."""

from os import PathLike
from pathlib import Path
from typing import Any

from hierrl.errors import InputError, UntrustedError, shorten, suggest
from hierrl.experiments import results
from hierrl.experiments.revisit import saved_experiment
from hierrl.experiments.trained import Trained
from hierrl.reports import export
from hierrl.reports.tables import Table, grouped, result_tables


class Results(results.Results):
    @classmethod
    def of(cls, found: results.Results) -> "Results":
        return cls(found.manifest, found.rows, found.folder, found.records)

    def _repr_html_(self) -> str:
        return "".join(map(export.html, result_tables(self)))

    def policy(
        self,
        setting: str | None = None,
        run: int = 0,
        checkpoint: int | None = None,
        *,
        run_code: bool = False,
    ) -> Trained:
        """Train one run again from its seed; by default, to the last checkpoint."""
        try:
            cells = list(self.records) or saved_experiment(self, run_code).cells
        except UntrustedError as error:
            raise InputError(f"{error}. If you trust the folder, pass run_code=True.") from None
        known = {cell.title: cell for cell in cells}
        if setting is None and len(cells) == 1:
            setting = cells[0].title
        if (cell := known.get(setting or "")) is None:
            raise InputError(
                f"setting: name one of these results'. {suggest(setting or '', known)}"
            )
        if run not in range(cell.runs):
            raise InputError(f"run: {shorten(run)} should be from 0 to {cell.runs - 1:,}.")
        if checkpoint is not None and checkpoint < 0:
            raise InputError(f"checkpoint: {checkpoint} should be 0 or more.")
        return Trained(cell, int(run), None if checkpoint is None else int(checkpoint))

    def plot(
        self,
        ax: Any = None,
        *,
        x: str = "checkpoint",
        y: str = "win_rate",
        file: str | PathLike[str] | None = None,
    ) -> Any:
        """Draw a column of the summary for each setting, and return the matplotlib axes."""
        from hierrl.reports import plots

        if ax is None and file is not None:
            ax = plots.new_figure(6, 4)[1][0]
        elif ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots()[1]
        titles = dict.fromkeys(grouped(self.rows["summary"], self.manifest["swept"]))
        plots.draw_curves(ax, self, x, y, titles)
        # Listed by hand, since matplotlib would leave out a name that starts with an underscore.
        lines = [line for line in ax.lines if not line.get_label().startswith("_child")]
        ax.legend(lines, [line.get_label() for line in lines], frameon=False)
        if file is not None:
            plots.save(ax.figure, Path(file))
        return ax


class Audit(dict[str, Any]):
    """What `hierrl audit --json` prints. A notebook shows its answers as a table."""

    def _repr_html_(self) -> str:
        from hierrl.reports.audit import QUESTIONS

        rows = []
        for name, report in self["settings"].items():
            whole = report.get("across", report)
            repair = next((repair["yaml"] for repair in whole["repairs"]), "-")
            rows.append([name, *map(whole["verdicts"].get, QUESTIONS), repair])
        return export.html(Table("Audit", ["setting", *QUESTIONS.values(), "Repair"], rows, [], 5))
