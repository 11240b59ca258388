"""Sending the stored notice: one Job for each try, which stays until its outcome is stored."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from sweeplet.api.experiment import ExperimentReason
from sweeplet.api.notices import Delivery, Notices
from sweeplet.plan.actions import CreateJob, DeleteJob, TrialPlan
from sweeplet.plan.cleanup.helper_job import SLOW_START, HelperJob
from sweeplet.plan.notices.body import build_body
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.terminal_text import one_line
from sweeplet.workload.notice_job import (
    PodKind,
    build_notice_job,
    list_pod_kinds,
    name_notice_job,
    notice_job_prefix,
)
from sweeplet.workload.post_notice import NOT_ACCEPTED

_MAX_TRIES = 12
_FIRST_PAUSE = timedelta(seconds=5)


class _Failure(NamedTuple):
    why: str
    is_the_pods: bool = True
    """Another kind of pod may do better."""


def plan_delivery(snapshot: Snapshot, notices: Notices) -> tuple[Notices, TrialPlan]:
    """Return the notices with the outcome of a try that has ended, or else that try's next step."""
    name, sending = name_notice_job(snapshot.experiment), notices.sending
    if name is None or sending is None:
        return notices, TrialPlan()
    helper = HelperJob.find_named(snapshot, name)
    if helper and helper.has_succeeded:
        return notices.but(sending=None, failure=None), TrialPlan()
    outcome = _follow(helper, snapshot.now) if helper else _start(snapshot, sending)
    if isinstance(outcome, TrialPlan):
        return notices, outcome
    again = sending.but(
        tries=sending.tries + 1,
        pod=sending.pod + outcome.is_the_pods,
        next_try_at=snapshot.now + _FIRST_PAUSE * 2**sending.tries,
    )
    why = one_line(outcome.why, 512).rstrip(".")
    return notices.but(
        sending=again if again.tries < _MAX_TRIES else None,
        failure=f"Cannot send the notice {sending.notice.event}: {why}",
    ), TrialPlan()


def delete_notice_jobs(snapshot: Snapshot) -> Iterator[TrialPlan]:
    """Delete those that the stored status has no more use for."""
    experiment = snapshot.experiment
    prefix, current = notice_job_prefix(experiment), name_notice_job(experiment)
    for job in snapshot.jobs:
        is_notice = job.name.startswith(prefix) and job.owner_uid == experiment.metadata.uid
        if is_notice and job.name != current and not job.deleting:
            yield TrialPlan(DeleteJob(job))


def _start(snapshot: Snapshot, sending: Delivery) -> TrialPlan | _Failure:
    experiment, refusal = snapshot.experiment, snapshot.notice_refusal
    if snapshot.now < sending.next_try_at:
        return TrialPlan(requeue_at=sending.next_try_at)
    if refusal and (refusal.final or snapshot.now >= sending.next_try_at + SLOW_START):
        return _Failure(f"its Job was refused: {refusal.message}")
    kinds, body = _list_promising_kinds(snapshot, sending), build_body(experiment, sending)
    try:
        job = build_notice_job(experiment, kinds[sending.pod % len(kinds)], body)
    except Exception:
        if not snapshot.spec_error:  # An invalid spec can break the helper pod in any way.
            raise
        return _Failure("the template gives no pod for it")
    return TrialPlan(CreateJob(None, job, is_notice=True))


def _list_promising_kinds(snapshot: Snapshot, sending: Delivery) -> list[PodKind]:
    """Return the kinds of pod, with those that are known to be in trouble last."""
    experiment = snapshot.experiment
    image = experiment.spec.template["spec"]["containers"][0].get("image")
    lacks_python = image in experiment.status.images_without_python
    is_broken = bool(snapshot.spec_error) or sending.reason == ExperimentReason.CANNOT_START
    return sorted(
        list_pod_kinds(snapshot.operator_image),
        key=lambda kind: (
            lacks_python and not kind.image,
            is_broken and not kind.is_plain,
        ),
    )


def _follow(helper: HelperJob, now: datetime) -> TrialPlan | _Failure:
    job, pod = helper.job, helper.pod
    if pod and pod.exit and pod.exit.code == NOT_ACCEPTED:
        return _Failure(helper.failure or pod.exit.message, is_the_pods=False)
    if why := helper.failure:
        return _Failure(why)
    if job.failure or (pod and pod.is_over):
        return _Failure("the cluster took its pod away", is_the_pods=False)
    waiting = pod and pod.waiting_reason and str(pod.waiting_reason)
    deadline = ((pod and pod.started_at) or job.created_at) + SLOW_START
    if now < deadline and not (pod and pod.node and waiting):
        return TrialPlan(requeue_at=deadline)
    if job.suspended:
        return _Failure(job.explain_suspension())
    return _Failure(waiting or "its pod did not run to its end in 2 minutes")
