"""Whether `metrics.file` lacks reports of an attempt that was cut short, and so perhaps the best.

Such an attempt's file is never read. Its rows may have gone with its pod, or never been flushed.
The file of a later attempt therefore counts only if its steps, or other trials, show it is whole.
"""

from collections.abc import Iterator, Sequence

from sweeplet.api.attempt import Doubt
from sweeplet.api.outcomes import Outcome
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import FileRows, Trial, TrialStatus
from sweeplet.logs import ReportedMetrics
from sweeplet.plan.attempt.doubts import list_recent
from sweeplet.plan.attempt.execution import Execution
from sweeplet.plan.attempt.verdict import Failure, Result, Unproven, Verdict
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.protocol.metric_summary import GAP_FACTOR, Span
from sweeplet.results.reported_metrics import load_reports

_FREE_RERUNS = 2
_RESULTS_COMPARED = 64


def doubt_file_gap(
    verdict: Verdict, status: TrialStatus, reports: ReportedMetrics, execution: Execution
) -> Verdict:
    """Turn a best value over such a file into a rerun from the start, and at last a failure."""
    earlier = list(list_recent(status))
    was_cut_short = any(each.started_at or each.outcome == Outcome.LOST for each in earlier)
    if not (isinstance(verdict, Result) and status.attempts[-1].resumes and was_cut_short):
        return verdict
    reruns = sum(each.doubt is Doubt.NOTHING_REPORTED for each in earlier)
    trial = execution.trial.but(status=status)
    metric = next(_list_unproven(trial, reports, execution.state, is_rerun=reruns > 0), None)
    if metric is None:
        return verdict
    message = (
        f"metrics.file may lack reports of {metric} from before it resumed, and so its best. "
        "Keep the file in ${trial.checkpointDir}, give its rows evenly spaced steps, and flush it "
        "before each save. Or print the reports instead"
    )
    if reruns < _FREE_RERUNS:
        return Unproven(Doubt.NOTHING_REPORTED, message, from_scratch=True)
    return Failure(Outcome.NO_METRICS, message, signature="file gap", from_scratch=True)


def _list_unproven(
    trial: Trial, reports: ReportedMetrics, state: ExperimentState, *, is_rerun: bool
) -> Iterator[str]:
    """Yield the metrics whose rows are not shown to be all there."""
    status, start = trial.status, _find_start(trial, state.spec)
    for metric, span in reports.file_spans.items():
        peers = _find_peers_rows(metric, status.fidelity, start, state)
        last_run = (status.file_rows or {}).get(metric) if is_rerun else None
        has_its_best = metric in load_reports(status).file_best
        read_to = start if has_its_best else trial.spec.inherited_fidelity
        granted_steps = (status.fidelity or 0) - read_to
        if _is_short(span, peers, granted_steps):
            # A script may number its rows by their place, so that only the length shows a loss.
            fits = span.carries_on and (is_rerun or _stops_early(span, peers, granted_steps))
        else:
            fits = span.carries_on or (reports.file_is_kept and bool(peers or granted_steps > 0))
        is_usual = _is_usual(span, peers, last_run) and (reports.file_is_kept or span.rows == 1)
        if not (is_usual or (fits and _goes_on(read_to, span, peers))):
            yield metric


def _find_start(trial: Trial, spec: ExperimentSpec) -> int:
    """Return the step of the result that the trial's grant goes on from.

    A file is read when an attempt ends, so not at a rung that a trial passes while it runs.
    """
    read = [rung.fidelity for rung in trial.status.rungs if spec.pauses or rung.final]
    before = (fidelity for fidelity in read if fidelity < (trial.status.fidelity or 0))
    return max([trial.spec.inherited_fidelity, *before])


def _find_peers_rows(
    metric: str, granted: int | None, start: int, state: ExperimentState
) -> list[FileRows]:
    """Return the rows of the latest results that were to train over the same steps."""
    snapshot = state.snapshot
    numbers = {each.number for each in snapshot.index.results_by_end[-_RESULTS_COMPARED:]}
    return [
        rows
        for peer in map(snapshot.trial, numbers - snapshot.unreadable)
        if (peer.status.fidelity, _find_start(peer, state.spec)) == (granted, start)
        if (rows := (peer.status.file_rows or {}).get(metric))
    ]


def _is_usual(span: Span, peers: Sequence[FileRows], last_run: FileRows | None) -> bool:
    """Whether it has the same rows as every peer, or only ever the one row of a result.

    One peer is too few, since it may have stopped early by as many steps as this trial has lost.
    """
    if span.rows == 1:
        counts = {each.count for each in filter(None, [*peers, last_run])}
        return counts == {1} and (len(peers) > 1 or last_run is not None)
    own = FileRows(count=span.rows, first_step=span.first)
    return len(peers) > 1 and all(each == own for each in peers)


def _is_short(span: Span, peers: Sequence[FileRows], granted_steps: int) -> bool:
    """Whether it has fewer rows than a peer, or than the fidelity has room for."""
    has_room = (span.rows + 1) * (span.spacing or 1) <= granted_steps
    return has_room or any(each.count > span.rows for each in peers)


def _stops_early(span: Span, peers: Sequence[FileRows], granted_steps: int) -> bool:
    """Whether some peer is short too, which shows that the script may end where it likes."""
    return any(_is_short(span._replace(rows=each.count), peers, granted_steps) for each in peers)


def _goes_on(start: int, span: Span, peers: Sequence[FileRows]) -> bool:
    """Whether no step is skipped, and the first is right after `start` or as early as usual."""
    if span.first is None or span.has_gap:
        return False
    usual = [each.first_step for each in peers if each.first_step is not None]
    counts_from_zero = start in usual
    lead = max(1, span.first - start + counts_from_zero)
    if span.rows == 2 and span.spacing > GAP_FACTOR * lead:  # No third step shows the pace.
        return False
    begins_as_usual = span.rows > 1 and span.first <= min(usual, default=-1)
    return begins_as_usual or lead <= GAP_FACTOR * (span.spacing or 1)
