"""What to look for in a log, one report in it, and all that it has reported so far."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from types import MappingProxyType
from typing import NamedTuple, Never

from sweeplet.protocol.curves import Curve
from sweeplet.protocol.metric_summary import Span


@dataclass(frozen=True, kw_only=True)
class MetricQuery:
    """What to look for."""

    metrics: tuple[str, ...] = ()
    """The first one counts steps."""
    maximize: frozenset[str] = frozenset()
    """The metrics whose best value is their highest."""
    take_best: frozenset[str] = frozenset()
    """The metrics whose result is their best value, not their last."""
    step_name: str | None = None
    """The step is read under this name where it is printed; otherwise reports are counted."""
    patterns: tuple[tuple[str, str], ...] = ()
    """A metric and an RE2 pattern with one group, for what the default reader misses."""
    only_by_pattern: frozenset[str] = frozenset()
    """The metrics that the default reader leaves alone."""
    alerts: tuple[str, ...] = ()
    """RE2 patterns whose first matching line is remembered."""
    milestones: tuple[int, ...] = ()
    """Steps at which to remember the metrics that trials are judged by."""
    judged: tuple[str, ...] = ()
    """Those metrics. The first metric is always one of them."""


@dataclass(frozen=True, kw_only=True)
class ReportedMetrics:
    """All that a trial has reported so far."""

    latest: Mapping[str, float] = field(default_factory=dict)
    """The latest finite value of each metric, unless an unreadable report has followed it."""
    best: Mapping[str, float] = field(default_factory=dict)
    """The best finite value of each metric, leaving out redraws of an unfinished bar."""
    file_best: Mapping[str, float] = field(default_factory=dict)
    """The same, of the metrics files of this attempt and those that it resumes."""
    file_spans: Mapping[str, Span] = field(default_factory=dict)
    """Where this attempt's metrics file has the reports of each `take_best` metric."""
    file_is_kept: bool = False
    """That file is in the checkpoint directory, and this attempt did not overwrite it."""
    diverged: frozenset[str] = frozenset()
    """The metrics whose last report was NaN or infinite."""
    unsure: frozenset[str] = frozenset()
    """The metrics with a known gap in the log after their last report."""
    incomplete: frozenset[str] = frozenset()
    """The `take_best` metrics whose best value may have been in a gap."""
    inherited: frozenset[str] = frozenset()
    """The metrics whose last report came from an earlier attempt."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """For a metric whose last report could not be read: the line, why, and what to do."""
    file_fix: str = ""
    """What to do about this attempt's metrics file, if it could not be read."""
    ambiguous: Mapping[str, str] = field(default_factory=dict)
    """For a metric that is also on lines with no label: which lines are read."""
    sources: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The kinds of line that have reported each metric. See `SourceHistory`."""
    uses_helper: bool = False
    """A report came from `sweeplet.trial`."""
    step: int | None = None
    step_is_printed: bool = False
    """The trial has printed its step. Until it does, its reports are counted."""
    file_counters: tuple[str, ...] = ()
    """The names in a metrics file that look like steps, if it lacks the wanted one. Not stored."""
    steps_before_restart: int = 0
    """What this attempt had trained each time its step went back, as between folds, in all."""
    steps_before_resume: int = 0
    """What earlier attempts had trained each time a resumed one counted from the start, in all."""
    curve: Curve = ()
    """The first metric's finite values by step, thinned evenly."""
    other_curves: Mapping[str, Curve] = field(default_factory=dict)
    """The same for each other metric."""
    cursor: str | None = None
    """The RFC 3339 time of the last line that was read."""
    alerts: Mapping[str, str] = field(default_factory=dict)
    """The first line that matched each alert pattern."""
    milestones: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    """The judged metrics' finite results so far, when the first was reported at each milestone."""


class ReportKind(Enum):
    NEW = auto()
    """A report proper: it counts a step, unless it names one."""
    AMENDMENT = auto()
    """Another word on the current step, such as a finished bar that is drawn again."""
    PARTIAL = auto()
    """A value seen in mid-epoch. It is the latest, and no more than that."""


_NOTHING: Mapping[str, Never] = MappingProxyType({})


class Source(NamedTuple):
    """What a line says that its report is of."""

    split: str
    fold: str = ""
    """Such as `fold 2` or `seed 7`."""
    heading: str = ""
    """For a line with no label, the split that the last heading named."""


class Report(NamedTuple):
    values: Mapping[str, float] = _NOTHING
    step: int | None = None
    kind: ReportKind = ReportKind.NEW
    alerts: Mapping[str, str] = _NOTHING
    unreadable: Mapping[str, str] = _NOTHING
    sources: Mapping[str, Source] = _NOTHING
    """A metric with no source, such as one that a pattern found, is read whatever its line."""
    from_helper: bool = False
    epochs_before_restart: int = 0
    """Where no step is read: the epoch of the report before, if this one's is lower."""

    def without(self, names: Container[str]) -> "Report":
        return self._replace(
            values={k: v for k, v in self.values.items() if k not in names},
            unreadable={k: v for k, v in self.unreadable.items() if k not in names},
        )


def mark_gap(
    reports: ReportedMetrics, query: MetricQuery, *, certain: bool = False
) -> ReportedMetrics:
    """Note that a stretch of the log may be missing, and any metric's last report with it.

    Unless the loss is `certain`, the step of the next report can show that no report was in it.
    """
    incomplete = reports.incomplete | query.take_best if certain else reports.incomplete
    return replace(reports, unsure=reports.unsure.union(query.metrics), incomplete=incomplete)


def resume(reports: ReportedMetrics) -> ReportedMetrics:
    """What an attempt starts from, if it has the checkpoint of the one that reported this."""
    return replace(
        reports,
        inherited=frozenset({*reports.latest, *reports.best, *reports.diverged}),
        unreadable={},
        steps_before_restart=0,
        cursor=None,
        alerts={},
    )
