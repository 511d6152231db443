"""Auditing all the settings of a config."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from hierrl.audit.auditor import audit_setting
from hierrl.audit.layouts import audit_layouts
from hierrl.audit.report import Reports
from hierrl.audit.speed import trainer
from hierrl.experiments.executors import Pool
from hierrl.experiments.pipeline import RunOptions
from hierrl.experiments.settings import Setting
from hierrl.progress import tracked


def layout_pool(settings: Sequence[Setting], how: RunOptions) -> AbstractContextManager[Pool]:
    return how.pool(sum(len(setting.layouts) for setting in settings))


def audit_settings(
    settings: Sequence[Setting], learn: bool = True, how: RunOptions | None = None
) -> Reports:
    reports: Reports = {}
    with (
        layout_pool(settings, how or RunOptions()) as pool,
        trainer() if learn else nullcontext() as learner,
        tracked("Auditing", sum(len(setting.layouts) or 1 for setting in settings)) as advance,
    ):
        for setting in settings:
            if setting.layouts:
                reports[setting.title] = audit_layouts(setting, pool, learner, advance)
                continue
            with setting.blamed():
                reports[setting.title] = audit_setting(setting, learner)
            advance(1)
    return reports
