"""Which Jobs to delete. An attempt's Job stays at least until its outcome is stored."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from sweeplet.api.attempt import Attempt
from sweeplet.api.outcomes import DISRUPTIONS, Outcome
from sweeplet.api.trial import Phase, StatusWarning, WarningReason
from sweeplet.plan.experiment.meter import is_counted
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import find_quota_refusal
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.workload.observed.job import Job

_NUMBERS = re.compile(r"-([0-9]+)-([0-9]+)$")
_MAX_KEPT_PODS = 4000
"""Each pod that exists takes 16 bytes of `status.meter`, which is written with every change."""
_KeepOrder = tuple[bool, bool, datetime, int]
"""Whether it ran a failed trial, and the best one; when it ended; and a tie-breaker."""


def find_quota_warnings(snapshot: Snapshot) -> Iterator[StatusWarning]:
    """Warn of a full quota if the Experiment has no Job of its own left to delete."""
    attempts = snapshot.attempts.values()
    if any(map(find_quota_refusal, attempts)) and not snapshot.pods:
        yield WarningReason.QUOTA_FULL.warn(
            "Finished Jobs and pods count against the namespace's quota. "
            "Lower keepJobs in its other Experiments, or raise the quota",
        )


def find_jobs_to_delete(snapshot: Snapshot, state: ExperimentState) -> list[Job]:
    """Return the finished Jobs beyond `keepJobs`, and those with no log worth keeping.

    Those of failed trials are kept first, then the best trial's, and then the latest.
    """
    readable = {pod.job_uid for pod in snapshot.pods if pod.ends_by_itself and not pod.gone}
    readable -= {pod.job_uid for pod in snapshot.pods if not (pod.ends_by_itself or pod.gone)}
    best = state.best.trial if state.best else None
    surplus: list[Job] = []
    worth_keeping: list[tuple[_KeepOrder, Job]] = []
    for job in snapshot.jobs:
        numbers = _NUMBERS.search(job.name)
        summary = numbers and snapshot.index.get(int(numbers[1]))
        if not (numbers and summary) or summary.uid != job.owner_uid or job.deleting:
            continue
        trial = snapshot.trial(summary.number)
        status = trial.status
        # A higher number means that this view of the Trial is stale.
        if int(numbers[2]) > status.counters.attempts - bool(status.open_attempt):
            continue
        attempt = next((a for a in reversed(status.attempts) if a.job_uid == job.uid), None)
        if attempt and attempt is status.open_attempt:
            continue
        if (
            attempt is None
            or attempt.outcome in (*DISRUPTIONS, Outcome.STOPPED, Outcome.REQUEUED)
            or job.uid not in readable
            or _may_make_pods(job, attempt)
            or status.phase is Phase.PAUSED
        ):
            surplus.append(job)
            continue
        is_last = attempt is status.attempts[-1]
        failed, is_best = status.phase is Phase.FAILED, trial.metadata.name == best
        ended = attempt.finished_at or attempt.opened_at
        worth_keeping.append(
            ((is_last and failed, is_last and is_best, ended, trial.spec.number), job)
        )
    for job, rank in _rank_ended_workers(snapshot, state):
        if job.uid in readable:
            worth_keeping.append((rank, job))
        else:
            surplus.append(job)
    worth_keeping.sort(key=lambda entry: entry[0], reverse=True)
    most = min(state.spec.keep_jobs, _MAX_KEPT_PODS // (state.spec.pods_per_trial or 1))
    keep = max(0, min(most, len(worth_keeping) - snapshot.new_quota_refusals))
    surplus += [job for _, job in worth_keeping[keep:]]
    uncounted = {p.job_uid for p in snapshot.pods if not is_counted(p, state.experiment.status)}
    return [job for job in surplus if job.uid not in uncounted]


def _may_make_pods(job: Job, attempt: Attempt) -> bool:
    """Whether a Job of several pods may make more. The failure of one rank does not end it."""
    return bool(attempt.ranks) and (job.suspended or not all(attempt.pod_names))


def _rank_ended_workers(
    snapshot: Snapshot, state: ExperimentState
) -> Iterator[tuple[Job, _KeepOrder]]:
    ended = [each for each in snapshot.workers if not (each.is_at_work or each.job.deleting)]
    if not ended:
        return

    def find_jobs(numbers: Iterable[int]) -> set[str]:
        return {a.job for number in numbers for a in snapshot.trial(number).status.attempts[-1:]}

    index = snapshot.index
    in_use, best = find_jobs(snapshot.attempts), index.best_result
    failed = find_jobs(each.number for each in index.failed[: state.spec.keep_jobs])
    has_best = find_jobs(best.trials if best else ())
    for job, pod in ((each.job, each.pod) for each in ended if each.job.name not in in_use):
        at = (pod and pod.exit and pod.exit.at) or job.created_at
        yield job, (job.name in failed, job.name in has_best, at, 0)
