"""Settling the package versions of the requirements, before any trial starts with them.

One Job installs, and reports what it got. That is stored, and only then do attempts open, each
with those very versions. So no race between pods, and no new release, can make trials differ.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta

from sweeplet.api.packages import find_packages, record_packages
from sweeplet.api.units import parse_duration
from sweeplet.plan.actions import CreateJob, DeleteJob, MarkExperiment, TrialPlan
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.protocol.packages import parse_message
from sweeplet.terminal_text import one_line
from sweeplet.workload.install_job import build_install_job, install_job_prefix, name_install_job
from sweeplet.workload.observed.job import Job
from sweeplet.workload.observed.pod import Pod
from sweeplet.workload.runner import build_runner_config_map

_PAUSE_AFTER_DISRUPTION = _LOOK_AT_QUEUE = timedelta(seconds=10)


@dataclass(frozen=True, kw_only=True)
class InstallPlan:
    wait: str | None = None
    """Why no attempt may open yet."""
    failure: str | None = None
    """Why the search halts."""
    step: TrialPlan = field(default_factory=TrialPlan)


def plan_install(snapshot: Snapshot, *, is_needed: bool) -> InstallPlan:
    """Return how the install stands. Unless a trial `is_needed`, none is begun."""
    experiment, spec = snapshot.experiment, snapshot.experiment.spec
    if not spec.requirements or find_packages(experiment):
        return InstallPlan()
    name, wait = name_install_job(experiment), f"Installing {spec.requirements}"
    if not spec.code_name:
        why = f"{spec.requirements} has not been sent. Use sweeplet run with --code"
        return InstallPlan(wait=wait, failure=why)
    if (job := next((each for each in snapshot.jobs if each.name == name), None)) is None:
        if not is_needed or spec.suspend or snapshot.spec_error:
            return InstallPlan(wait=wait)
        runner = build_runner_config_map(experiment)
        action = CreateJob(None, build_install_job(experiment), (runner,), code=spec.code_name)
        return InstallPlan(wait=wait, step=TrialPlan(action))
    pod = next((each for each in snapshot.pods if each.job_uid == job.uid), None)
    plan = _follow(job, pod, snapshot)
    failure = plan.failure and (
        f"{spec.requirements} could not be installed: {one_line(plan.failure, 1000).rstrip('.')}. "
        "Correct that, and use sweeplet run again"
    )
    wait = ". ".join(filter(None, [f"{wait}, in the Job {name}", plan.wait]))
    return replace(plan, wait=wait, failure=failure)


def delete_install_jobs(snapshot: Snapshot) -> Iterator[TrialPlan]:
    """Delete those whose result is stored, and those of an earlier spec."""
    experiment = snapshot.experiment
    prefix, uid = install_job_prefix(experiment), experiment.metadata.uid
    for job in snapshot.jobs:
        if job.name.startswith(prefix) and job.owner_uid == uid and not job.deleting:
            is_current = job.name == name_install_job(experiment) and not experiment.spec.suspend
            if find_packages(experiment) or not is_current:
                yield TrialPlan(DeleteJob(job))


def _follow(job: Job, pod: Pod | None, snapshot: Snapshot) -> InstallPlan:
    experiment, end = snapshot.experiment, pod and pod.exit
    if pod and end and end.is_clean:
        if packages := parse_message(end.message):
            mark = MarkExperiment(experiment.metadata, record_packages(experiment, packages))
            return InstallPlan(step=TrialPlan(mark))
        return InstallPlan(
            failure="its list of packages is too long to read. Put some in the image"
        )
    if not (job.lost_a_pod or (pod and (pod.is_over or pod.disturbance))):
        return _await_start(job, pod, snapshot)
    if pod and pod.is_over and not (pod.finished or pod.gone or pod.others_run):
        return InstallPlan()  # Only with the final phase does the kubelet say if it was the cause.
    if pod and (failure := _explain_own_failure(pod)):
        return InstallPlan(failure=failure)
    again_at = job.created_at + _PAUSE_AFTER_DISRUPTION
    step = TrialPlan(DeleteJob(job)) if snapshot.now >= again_at else TrialPlan(None, again_at)
    return InstallPlan(wait="Its pod was lost, so it starts again", step=step)


def _explain_own_failure(pod: Pod) -> str | None:
    """Return why the install failed, or None if it was the cluster that ended it."""
    if why := pod.kubelet_reason:
        if why.reason == "DeadlineExceeded":
            return "it took longer than timeouts.init"
        return why.message if why.is_disk_limit and not pod.disruption else None
    end = pod.exit
    if end is None or end.vanished or pod.disturbance or end.was_terminated:
        return None
    return "it ran out of memory" if end.reason == "OOMKilled" else end.message or end.reason


def _await_start(job: Job, pod: Pod | None, snapshot: Snapshot) -> InstallPlan:
    timeouts = snapshot.experiment.spec.timeouts
    if pod and pod.waiting_reason:
        why, since = str(pod.waiting_reason), pod.placed_at or pod.created_at
    elif job.suspended:
        why, since = job.explain_suspension(), job.created_at
    else:
        return InstallPlan()
    limit = timeouts.start if pod and pod.node else timeouts.schedule
    deadline = since + parse_duration(limit) if limit else None
    if deadline and snapshot.now >= deadline:
        return InstallPlan(failure=why)
    # A queue gives its reason in an object that is not watched.
    look_at = snapshot.now + _LOOK_AT_QUEUE if job.suspended else None
    again_at = min(filter(None, [deadline, look_at]), default=None)
    return InstallPlan(wait=why, step=TrialPlan(requeue_at=again_at))
