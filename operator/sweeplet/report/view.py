"""All that the page shows, as JSON."""

from collections.abc import Sequence
from datetime import datetime

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.trial import Trial
from sweeplet.report.contrast import build_contrast
from sweeplet.report.failures import build_failures
from sweeplet.report.origin import Origin
from sweeplet.report.plots.curves import plot_curves
from sweeplet.report.plots.importance import plot_importance
from sweeplet.report.plots.lineage import plot_lineage
from sweeplet.report.plots.parallel import plot_parallel_coordinates
from sweeplet.report.plots.pareto import plot_pareto_front
from sweeplet.report.plots.progress import plot_progress
from sweeplet.report.plots.timeline import plot_timeline
from sweeplet.report.results import Results
from sweeplet.report.summary import build_summary
from sweeplet.report.table import build_table

Reading = tuple[Experiment, Sequence[Trial]]


def build_page_view(
    readings: Sequence[Reading], chosen: Sequence[str], now: datetime, origin: Origin
) -> Json:
    """Return the view of a page. `chosen` names the trials to compare.

    With several Experiments, each that has none chosen contributes its best.
    """
    every = [Results(*reading) for reading in readings]
    trials = []
    for results in every:
        name, best = results.experiment.metadata.name, results.experiment.status.best
        own = [trial for trial in chosen if trial.rpartition("-")[0] == name]
        trials += own or ([best.trial] if best and every[1:] else [])
    return {
        "reports": [_build_report(results, now, origin) for results in every],
        "contrast": build_contrast(every) if every[1:] else None,
        "chosen": trials,
    }


def _build_report(results: Results, now: datetime, origin: Origin) -> Json:
    metadata = results.experiment.metadata
    return {
        "uid": metadata.uid,
        "flags": origin.flags_for_reading(metadata.namespace),
        "summary": build_summary(results, now, origin.cluster_flags),
        "panels": [
            *plot_pareto_front(results),
            *plot_lineage(results),
            *plot_progress(results),
            *plot_curves(results),
            *plot_parallel_coordinates(results),
            *plot_importance(results),
            *plot_timeline(results, now),
        ],
        "failures": build_failures(results, origin),
        "table": build_table(results, now),
    }
