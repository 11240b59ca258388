"""Whether `metrics.file` lacks reports of an attempt that was cut short, and so perhaps the best.

Such an attempt's file is never read. Its rows may have gone with its pod, or never been flushed.
"""

from sweeplet.api.attempt import Doubt
from sweeplet.api.outcomes import Outcome
from sweeplet.api.trial import Trial, TrialStatus
from sweeplet.logs.metrics.file_summary import parse_summary
from sweeplet.plan.attempt.doubts import list_recent
from sweeplet.plan.attempt.execution import Execution
from sweeplet.plan.attempt.verdict import Failure, Result, Unproven, Verdict
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.protocol.metric_summary import GAP_FACTOR, Summary
from sweeplet.protocol.pod import METRICS_READ, METRICS_UNCHANGED
from sweeplet.results.reported_metrics import build_query

_FREE_RERUNS = 2


def doubt_file_gap(verdict: Verdict, status: TrialStatus, execution: Execution) -> Verdict:
    """Turn a best value over such a file into a rerun from the start, and at last a failure."""
    state, log, earlier = execution.state, execution.view.log, [*list_recent(status)]
    is_resumed = status.attempts[-1].builds_on_earlier and any(a.started_at for a in earlier)
    if not (isinstance(verdict, Result) and is_resumed and log and log.tells_of_metrics_file):
        return verdict
    summary = parse_summary(log.notes.get(METRICS_READ) or log.notes[METRICS_UNCHANGED])
    if build_query(state.spec).take_best.isdisjoint(summary.last) or not summary.curve:
        return verdict
    if not (summary.has_gap or _begins_late(summary, execution.trial, state)):
        return verdict
    message = (
        "metrics.file lacks reports from before it resumed, which may have held its best. "
        "Keep the file in ${trial.checkpointDir}, and flush it before each save"
    )
    if sum(each.doubt is Doubt.NOTHING_REPORTED for each in earlier) < _FREE_RERUNS:
        return Unproven(Doubt.NOTHING_REPORTED, message, from_scratch=True)
    return Failure(Outcome.NO_METRICS, message, signature="file gap")


def _begins_late(summary: Summary, trial: Trial, state: ExperimentState) -> bool:
    """Whether it begins well after the trial's last rung, and later than the best trial's curve."""
    known = max((rung.fidelity for rung in trial.status.rungs), default=0)
    known = max(known, trial.spec.inherited_fidelity)
    best = state.snapshot.index.best_result
    peer = state.snapshot.trial(best.trials[0]).status if best else None
    usual = peer.curve.steps if peer and peer.curve else ()
    first, last = summary.curve[0][0], summary.curve[-1][0]
    if summary.is_counted:
        is_alike = peer is not None and peer.fidelity == trial.status.fidelity
        return is_alike and len(usual) > 1 and known + last < usual[-1]
    if len(usual) > 1 and first <= known + usual[0]:
        return False
    spacing = summary.spacing or (usual[1] - usual[0] if len(usual) > 1 else None)
    return spacing is not None and first - known > GAP_FACTOR * spacing
