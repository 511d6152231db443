"""One self-contained HTML page about an experiment."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment

from hierrl.audit.report import Reports
from hierrl.experiments.replay import Replay
from hierrl.experiments.results import Results
from hierrl.reports import audit, export
from hierrl.reports.pictures import episode_figure, episode_gif
from hierrl.reports.plots import png, result_plots
from hierrl.reports.tables import result_tables, summary_table


def _embedded(image: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{b64encode(image).decode()}"


def page(
    results: Results,
    config: str | None,
    audits: Reports,
    episodes: Sequence[Replay],
    omissions: Sequence[str],
) -> str:
    source = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    jinja = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return jinja.from_string(source).render(
        manifest=results.manifest,
        config=config,
        tables=result_tables(results),
        every_checkpoint=summary_table(results) if "sweep" in results.rows else None,
        plots={name: _embedded(png(figure)) for name, figure in result_plots(results).items()},
        audits=audits,
        pictures={
            e.title: (_embedded(png(episode_figure([e]))), _embedded(episode_gif([e]), "gif"))
            for e in episodes
        },
        omissions=omissions,
        audit=audit,
        as_html=export.html,
    )
