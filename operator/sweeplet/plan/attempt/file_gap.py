"""Whether `metrics.file` lacks reports of an attempt that was cut short, and so perhaps the best.

Such an attempt's file is never read. Its rows may have gone with its pod, or never been flushed.
The file of a later attempt therefore counts only if its steps, or other trials, show it is whole.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from sweeplet.api.attempt import Doubt
from sweeplet.api.outcomes import Outcome
from sweeplet.api.trial import FileRows, TrialStatus
from sweeplet.logs import ReportedMetrics
from sweeplet.plan.attempt.doubts import list_recent
from sweeplet.plan.attempt.execution import Execution
from sweeplet.plan.attempt.verdict import Failure, Result, Unproven, Verdict
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.protocol.metric_summary import GAP_FACTOR, Span
from sweeplet.results.reported_metrics import load_reports

_FREE_RERUNS = 2
_RESULTS_COMPARED = 64


def doubt_file_gap(
    verdict: Verdict, status: TrialStatus, reports: ReportedMetrics, execution: Execution
) -> Verdict:
    """Turn a best value over such a file into a rerun from the start, and at last a failure."""
    if not (isinstance(verdict, Result) and _may_have_resumed(status)):
        return verdict
    metric = next(_list_unproven(status, reports, execution), None)
    if metric is None:
        return verdict
    message = (
        f"metrics.file may lack reports of {metric} from before it resumed, and so its best. Keep "
        "the file in ${trial.checkpointDir}, give each row its step, and flush it before each save"
    )
    if sum(each.doubt is Doubt.NOTHING_REPORTED for each in list_recent(status)) < _FREE_RERUNS:
        return Unproven(Doubt.NOTHING_REPORTED, message, from_scratch=True)
    return Failure(Outcome.NO_METRICS, message, signature="file gap")


def _may_have_resumed(status: TrialStatus) -> bool:
    """Whether an attempt that gave no result may have left this one a checkpoint."""
    earlier = takewhile(lambda each: each.doubt is not Doubt.NOTHING_REPORTED, list_recent(status))
    return bool(status.checkpoint) and any(
        each.started_at or each.outcome == Outcome.LOST for each in earlier
    )


def _list_unproven(
    status: TrialStatus, reports: ReportedMetrics, execution: Execution
) -> Iterator[str]:
    """Yield the metrics whose rows are not shown to be all there."""
    inherited, pauses = execution.trial.spec.inherited_fidelity, execution.state.spec.pauses
    # A file is read when an attempt ends, so not at a rung that a trial passes while it runs.
    read_to = max([inherited, *(rung.fidelity for rung in status.rungs if pauses or rung.final)])
    for metric, span in reports.file_spans.items():
        peers = _find_peers_rows(metric, status.fidelity, execution.state.snapshot)
        start = read_to if metric in load_reports(status).file_best else inherited
        has_one_for_each_step = span.first is None and span.rows == status.fidelity
        if not (has_one_for_each_step or _is_like(peers, span) or _goes_on(start, span, peers)):
            yield metric


def _find_peers_rows(metric: str, granted: int | None, snapshot: Snapshot) -> list[FileRows]:
    """Return the rows of the latest results that were granted as much, or else the next most."""
    numbers = {each.number for each in snapshot.index.results_by_end[-_RESULTS_COMPARED:]}
    by_grant: dict[int, list[FileRows]] = {}
    for trial in map(snapshot.trial, numbers - snapshot.unreadable):
        rows, grant = (trial.status.file_rows or {}).get(metric), trial.status.fidelity or 0
        if rows and grant >= (granted or 0):
            by_grant.setdefault(grant, []).append(rows)
    return by_grant[min(by_grant)] if by_grant else []


def _is_like(peers: Sequence[FileRows], span: Span) -> bool:
    """Whether all have as many rows, from the same step. A lone row may be that of any step."""
    return bool(peers) and all(
        each.count == span.rows and (span.rows == 1 or each.first_step == span.first)
        for each in peers
    )


def _goes_on(start: int, span: Span, peers: Sequence[FileRows]) -> bool:
    """Whether no step is skipped, and the first is right after `start` or as early as usual."""
    if span.first is None or span.has_gap:
        return False
    lead = max(1, span.first - start)
    if span.rows == 2 and span.spacing > GAP_FACTOR * lead:  # No third step shows the pace.
        return False
    usual = [each.first_step for each in peers if each.first_step is not None]
    is_usual = span.rows > 1 and span.first <= min(usual, default=-1)
    return is_usual or lead <= GAP_FACTOR * (span.spacing or 1)
