"""The bounded fold of a trial's reports.

The next state depends only on the last one and a report, never on the parser's memory, so one
that was stored on a Trial carries on after a restart exactly as it would have without.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import isfinite

from sweeplet.logs.metrics.reports import MetricQuery, Report, ReportedMetrics, ReportKind, Source
from sweeplet.logs.metrics.sources import SourceHistory
from sweeplet.logs.metrics.steps import StepCount
from sweeplet.protocol.curves import CURVE_POINTS, Curve, ThinnedCurve, share_points

_NEW, _PARTIAL = ReportKind.NEW, ReportKind.PARTIAL


def add_reports(
    reports: ReportedMetrics, query: MetricQuery, more: Iterable[Report]
) -> ReportedMetrics:
    fold = None
    for report in more:
        fold = fold or _Fold(reports, query)
        fold.add(report)
    return fold.freeze() if fold else reports


def finalize(reports: ReportedMetrics, query: MetricQuery) -> ReportedMetrics:
    """Let the last partial value stand as a report, for a metric that never had a proper one."""
    glimpsed = {
        name: value
        for name, value in reports.latest.items()
        if name not in reports.best and name not in reports.diverged
    }
    return replace(
        add_reports(reports, query, [Report(glimpsed)]),
        unsure=reports.unsure,
        inherited=reports.inherited,
    )


class _Fold:
    """A mutable ReportedMetrics, since a copy for each report costs more than reading it."""

    def __init__(self, start: ReportedMetrics, query: MetricQuery) -> None:
        self._start, self._query = start, query
        self._first = query.metrics[0] if query.metrics else ""
        self._latest, self._best = dict(start.latest), dict(start.best)
        self._diverged, self._inherited = set(start.diverged), set(start.inherited)
        self._unsure, self._incomplete = set(start.unsure), set(start.incomplete)
        self._unreadable, self._ambiguous = dict(start.unreadable), dict(start.ambiguous)
        self._alerts, self._uses_helper = dict(start.alerts), start.uses_helper
        self._sources = SourceHistory(start.sources)
        self._count = StepCount(start)
        self._curve = ThinnedCurve(start.curve, CURVE_POINTS)
        self._others: dict[str, ThinnedCurve] = {}
        """Those that have had a report in this fold."""
        self._milestones = dict(start.milestones)
        # One that was passed before it became a milestone has no value.
        ahead = set(query.milestones).difference(start.milestones)
        self._ahead = sorted(each for each in ahead if each > (start.step or 0))

    def freeze(self) -> ReportedMetrics:
        return replace(
            self._start,
            latest=self._latest,
            best=self._best,
            diverged=frozenset(self._diverged),
            unsure=frozenset(self._unsure),
            incomplete=frozenset(self._incomplete),
            inherited=frozenset(self._inherited),
            unreadable=self._unreadable,
            ambiguous=self._ambiguous,
            sources=self._sources.seen,
            uses_helper=self._uses_helper,
            step=self._count.step,
            step_is_printed=self._count.is_printed,
            steps_before_restart=self._count.before_restart,
            steps_before_resume=self._count.before_resume,
            curve=self._curve.freeze(),
            other_curves=self._freeze_others() if self._others else self._start.other_curves,
            alerts=self._alerts,
            milestones=self._milestones,
        )

    def add(self, report: Report) -> None:
        self._count.before_restart += report.epochs_before_restart
        if report.sources.items() <= self._sources.settled.items():
            self._add(report)
            return
        skipped, problems = set(), {}
        for name, source in report.sources.items():
            if name not in report.values and name not in report.unreadable:
                continue
            has_rungs = bool(self._milestones) and name in (self._first, *self._query.judged)
            if source.heading and (split := self._sources.follow_heading(name, source.heading)):
                self._relabel_latest(name, split, has_rungs=has_rungs)
            verdict = self._sources.judge(name, source, has_rungs=has_rungs)
            if verdict.starts_over:
                self._forget(name)
            if not verdict.is_read:
                skipped.add(name)
            if verdict.problem:
                problems[name] = verdict.problem
            if verdict.warning:
                self._ambiguous[name] = verdict.warning
        self._add(report.without(skipped))
        self._void(problems)
        # A part, such as one fold, is on the curve but must not become the best.
        for name in problems.keys() - skipped:
            self._best.pop(name, None)

    def _relabel_latest(self, name: str, split: str, *, has_rungs: bool) -> None:
        """Keep only a metric's last report, which has turned out to be of this split."""
        self._sources.judge(name, Source(split), has_rungs=has_rungs)
        self._forget(name)
        if name in self._latest and name not in self._diverged:
            # It is no new report, so what was in doubt about it stays so.
            unsure, inherited = self._unsure, self._inherited
            self._unsure, self._inherited = set(), set()
            step = self._count.step if self._count.is_printed else None
            self._add(Report({name: self._latest[name]}, step))
            self._unsure, self._inherited = unsure, inherited

    def _add(self, report: Report) -> None:
        values, step, kind, alerts, unreadable, _, from_helper, _ = report
        if self._unsure:
            if not self._count.follows_on(step, self._curve):
                self._incomplete |= self._unsure.intersection(values, self._query.take_best)
            self._unsure.difference_update(values)
        for name, value in values.items():
            if not isfinite(value):
                self._diverged.add(name)
                continue
            self._latest[name] = value
            self._diverged.discard(name)
            best = self._best.get(name)
            if kind is not _PARTIAL and (
                best is None or (value > best if name in self._query.maximize else value < best)
            ):
                self._best[name] = value
        if self._first in values and kind is not _PARTIAL:
            self._add_to_curve(values[self._first], step, kind)
        if len(values) > (self._first in values) and kind is not _PARTIAL:
            self._add_to_other_curves(values, step, kind)
        if self._inherited:
            self._inherited.difference_update(values)
        if self._unreadable:
            self._unreadable = {k: v for k, v in self._unreadable.items() if k not in values}
        if alerts:
            self._alerts = {**alerts, **self._alerts}
        if unreadable:
            self._void(unreadable)
        self._uses_helper |= from_helper

    def _void(self, reasons: Mapping[str, str]) -> None:
        self._unreadable |= reasons
        for name in reasons:
            self._latest.pop(name, None)
            self._diverged.discard(name)

    def _forget(self, name: str) -> None:
        """Drop what a metric's earlier reports gave, and the steps that were counted for them."""
        self._best.pop(name, None)
        if name != self._first:
            self._open_curve(name).clear()
            return
        self._count.uncount(self._curve)
        self._curve.clear()

    def _add_to_curve(self, value: float, printed: int | None, kind: ReportKind) -> None:
        step = self._count.advance(
            printed, self._curve, kind is _NEW, self._first in self._inherited
        )
        self._curve.add(step, value)
        while self._ahead and self._ahead[0] <= step:
            self._milestones[self._ahead.pop(0)] = self._collect_results()

    def _add_to_other_curves(
        self, values: Mapping[str, float], step: int | None, kind: ReportKind
    ) -> None:
        is_own = kind is _NEW and self._first not in values
        for name, value in values.items():
            if name != self._first:
                curve = self._others.get(name) or self._open_curve(name)
                curve.add(self._count.count_other(curve, is_own) if step is None else step, value)

    def _freeze_others(self) -> dict[str, Curve]:
        curves = {**self._start.other_curves, **{n: c.freeze() for n, c in self._others.items()}}
        return {name: curves[name] for name in self._query.metrics if curves.get(name)}

    def _open_curve(self, name: str) -> ThinnedCurve:
        limit = share_points(len(self._query.metrics))
        self._others[name] = ThinnedCurve(self._start.other_curves.get(name, ()), limit)
        return self._others[name]

    def _collect_results(self) -> dict[str, float]:
        results = {k: v for k, v in self._latest.items() if k not in self._diverged}
        results |= {k: v for k, v in self._best.items() if k in self._query.take_best}
        return {k: results[k] for k in (self._first, *self._query.judged) if k in results}
