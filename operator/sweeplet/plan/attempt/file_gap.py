"""Whether `metrics.file` lacks reports of an attempt that was cut short, and so perhaps the best.

Such an attempt's file is never read. Its rows may have gone with its pod, or never been flushed.
The file of a later attempt therefore counts only if its steps, or other trials, show it is whole.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True)
class _Rows:
    """A metric's rows in the file, and the ways in which they can be shown to be all there."""

    span: Span
    is_kept: bool
    peers: Sequence[FileRows]
    granted_steps: int
    """How many steps the file is to cover. It is 0 without a fidelity."""

    def carries_on(self, *, is_rerun: bool) -> bool:
        """Whether they go on from an earlier attempt's, and end early only if the script may.

        If a script numbers its rows by their place, only their count shows a loss.
        """
        stops_early = is_rerun or any(self._is_short(each.count) for each in self.peers)
        return self.span.carries_on and (stops_early or not self._is_short(self.span.rows))

    def fills_its_grant(self) -> bool:
        """Whether they are too many to be the rest of a training whose counter began again."""
        return self.is_kept and self.granted_steps > 0 and not self._is_short(self.span.rows)

    def is_usual(self) -> bool:
        """Whether every peer has the same. A single one may have stopped early by as much."""
        own = FileRows(count=self.span.rows, first_step=self.span.first)
        return self.is_kept and len(self.peers) > 1 and all(each == own for each in self.peers)

    def is_always_alone(self, last_run: FileRows | None) -> bool:
        """Whether the script only ever writes one row, which is its result."""
        others = [*self.peers, *filter(None, [last_run])]
        are_enough = len(others) > 1 or (self.is_kept and last_run is not None)
        return are_enough and self.span.rows == 1 and all(each.count == 1 for each in others)

    def _is_short(self, count: int) -> bool:
        has_room = (count + 1) * (self.span.spacing or 1) <= self.granted_steps
        return has_room or any(each.count > count for each in self.peers)


def doubt_file_gap(
    verdict: Verdict, status: TrialStatus, reports: ReportedMetrics, execution: Execution
) -> Verdict:
    """Turn a best value over such a file into a rerun from the start, and at last a failure."""
    earlier = list(list_recent(status))
    was_cut_short = any(each.may_have_run for each in earlier)
    if not (isinstance(verdict, Result) and status.attempts[-1].resumes and was_cut_short):
        return verdict
    reruns = sum(each.doubt is Doubt.FILE_GAP for each in earlier)
    trial = execution.trial.but(status=status)
    metric = next(_list_unproven(trial, reports, execution.state, is_rerun=reruns > 0), None)
    if metric is None:
        return verdict
    message = (
        f"metrics.file may lack reports of {metric} from before it resumed, and so its best. "
        "Keep the file in ${trial.checkpointDir}, append to it, give its rows the training's own, "
        "evenly spaced steps, and flush it before each save. Or print the reports instead"
    )
    if reruns < _FREE_RERUNS:
        return Unproven(Doubt.FILE_GAP, message, from_scratch=True)
    return Failure(Outcome.NO_METRICS, message, signature="file gap", from_scratch=True)


def _list_unproven(
    trial: Trial, reports: ReportedMetrics, state: ExperimentState, *, is_rerun: bool
) -> Iterator[str]:
    """Yield the metrics whose rows are not shown to be all there."""
    status, inherited = trial.status, trial.spec.inherited_fidelity
    start = _find_start(trial, state.spec)
    for metric, span in reports.file_spans.items():
        peers = _find_peers_rows(metric, status.fidelity, start, state)
        last_run = (status.file_rows or {}).get(metric) if is_rerun else None
        read_to = start if metric in load_reports(status).file_best else inherited
        # A first row at `read_to` is the last result's, or else a new one that counts from 0.
        has_history = span.first is None or span.first < read_to + span.carries_on
        begins = inherited if has_history else read_to
        rows = _Rows(span, reports.file_is_kept, peers, (status.fidelity or 0) - begins)
        is_even = _goes_on(read_to, span, peers)
        if not (
            (is_even and (rows.carries_on(is_rerun=is_rerun) or rows.fills_its_grant()))
            or rows.is_usual()
            or rows.is_always_alone(last_run)
        ):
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
