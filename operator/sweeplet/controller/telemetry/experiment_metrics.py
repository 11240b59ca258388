"""The metrics that name an Experiment. Each scrape builds them anew, so none outlives it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily

from sweeplet.api.experiment import ExperimentStatus
from sweeplet.api.model import Metadata
from sweeplet.api.trial import Phase, WarningReason

MAX_NAMED = 200
_GAUGES = {
    "phase": ("1 for the phase that it is in", "phase"),
    "stalled": ("1 while it cannot go on", "reason"),
    "warning": ("1 for each warning that it has", "reason"),
    "trials": ("Its Trials, by phase", "phase"),
    "best_value": ("The first objective of its best result", "metric"),
    "gpu_hours": ("The GPU-hours that it has used",),
    "cpu_hours": ("The CPU-hours that it has used",),
}


class KnownExperiment(NamedTuple):
    metadata: Metadata
    status: ExperimentStatus
    metric: str | None
    """Its first objective, unless it has none or its spec cannot be read."""


class ExperimentMetrics:
    """A collector of the Experiments that most need watching."""

    def __init__(self, experiments: Sequence[KnownExperiment]) -> None:
        self._experiments = sorted(experiments, key=_rank)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauges = {
            name: GaugeMetricFamily(
                f"sweeplet_experiment_{name}", text, labels=["namespace", "experiment", *labels]
            )
            for name, (text, *labels) in _GAUGES.items()
        }
        for each in self._experiments[:MAX_NAMED]:
            for name, value, labels in _measure(each):
                gauges[name].add_metric(
                    [each.metadata.namespace, each.metadata.name, *labels], value
                )
        yield from gauges.values()
        yield GaugeMetricFamily(
            "sweeplet_unnamed_experiments",
            "Experiments beyond the limit of those that metrics name",
            value=len(self._experiments[MAX_NAMED:]),
        )


def _rank(experiment: KnownExperiment) -> tuple[bool, bool, float]:
    """Put first those that alerts are about, then the unfinished, and within each the newest."""
    status, created_at = experiment.status, experiment.metadata.creation_timestamp
    is_silent = any(each.reason == WarningReason.SILENT for each in status.warnings)
    is_well = not (is_silent or status.holds("Stalled"))
    return is_well, status.holds("Finished"), -created_at.timestamp() if created_at else 0


def _measure(experiment: KnownExperiment) -> Iterator[tuple[str, float, list[str]]]:
    status = experiment.status
    yield "phase", 1, [status.phase.value]
    if status.holds("Stalled"):
        yield "stalled", 1, [status.reason or ""]
    for warning in status.warnings:
        yield "warning", 1, [warning.reason]
    for phase in Phase:
        yield "trials", getattr(status.trials, phase.lower()), [phase.value]
    if status.best and experiment.metric:
        yield "best_value", status.best.value, [experiment.metric]
    if status.usage:
        yield "gpu_hours", status.usage.gpu_hours, []
        yield "cpu_hours", status.usage.cpu_hours, []
