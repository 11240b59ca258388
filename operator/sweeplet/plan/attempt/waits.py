"""Why an attempt has not started or ended yet, as a message for its status."""

from datetime import datetime, timedelta

from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import TrialStatus
from sweeplet.plan.attempt.pod_fate import node_lost_at
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import ObservedPod
from sweeplet.workload.observed.events import ReasonMessage
from sweeplet.workload.observed.pod import Pod

_SLOW = timedelta(seconds=10)


def find_start_error(observed: ObservedPod) -> ReasonMessage | None:
    """Return the error that keeps the container from starting. A long pull or download is none."""
    pod, warning = observed.pod, observed.warning
    if pod and pod.stranded_since:
        return None  # Its node may complain for a while after a reboot, but that is not why.
    if pod and (pod.waiting_reason or pod.running_init):
        return pod.waiting_reason
    return warning if warning and warning.blocks_start else None


def is_slow(pod: Pod, now: datetime) -> bool:
    return now - pod.created_at >= _SLOW


def run_timeout(status: TrialStatus, spec: ExperimentSpec) -> str | None:
    return (status.overrides and status.overrides.timeout) or spec.timeouts.run


def explain_slow_start(observed: ObservedPod, state: ExperimentState) -> str | None:
    """Return what keeps the container from starting, or None while it is starting as usual."""
    job, pod = observed.job, observed.pod
    if observed.read_error:
        return observed.read_error
    if job is None:
        if state.spec_error:
            return "Waiting for the Experiment's spec to be corrected"
        return (
            f"Cannot create its Job: {observed.create_error.message}"
            if observed.create_error
            else None
        )
    if pod is None and job.suspended:
        return job.explain_suspension()
    if find_start_error(observed) or pod is None:
        reason = (pod and pod.waiting_reason) or observed.warning
        return str(reason) if reason else None
    if not is_slow(pod, state.now):
        return None
    doing = "Pulling its image or initialising"
    if pod.running_init:
        doing = f"Running its init container {pod.running_init.name}"
    doing = f"{doing}, on {pod.node}" if pod.node else "Waiting for a node"
    return f"{doing}. {observed.warning}" if observed.warning else doing


def describe_running(pod: Pod | None, spec: ExperimentSpec) -> str:
    """Return the message of a running attempt. It is empty unless its pod is lost or stopping."""
    deadline = pod and node_lost_at(pod, spec)
    if pod is None or deadline is None:
        return ""
    if pod.unreachable_since:
        return f"Node {pod.node} is not answering; waiting for it until {deadline:%FT%TZ}"
    return f"Waiting for its pod to stop. {pod.disturbance}"
