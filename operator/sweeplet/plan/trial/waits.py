"""What an open attempt waits for, in words."""

from datetime import datetime, timedelta

from sweeplet.api.spec import ExperimentSpec
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.pod import Pod
from sweeplet.plan.observed.snapshot import ObservedAttempt
from sweeplet.plan.trial.pod_termination import node_lost_at

_SLOW = timedelta(seconds=10)


def is_blocked(observed: ObservedAttempt) -> bool:
    """An error keeps its container from starting, as opposed to a long pull or a long download."""
    pod, warning = observed.pod, observed.warning
    if pod and (pod.waiting_reason or pod.running_init):
        return pod.waiting_reason is not None
    return warning is not None and warning.blocks_start


def is_slow(pod: Pod, now: datetime) -> bool:
    return now - pod.created_at >= _SLOW


def explain_slow_start(observed: ObservedAttempt, state: ExperimentState) -> str | None:
    """What keeps the container from starting. None while it is starting as usual."""
    why, pods = _explain_slow_pod(observed, state), [each.pod for each in observed.ranks]
    placed = sum(bool(pod and pod.node) for pod in pods)
    if why and placed in range(1, len(pods)):
        return f"Only {placed} of its {len(pods)} pods found room. {why}"
    return f"Rank {observed.pod.rank}: {why}" if why and placed and observed.pod else why


def _explain_slow_pod(observed: ObservedAttempt, state: ExperimentState) -> str | None:
    job, pod = observed.job, observed.pod
    if observed.read_error:
        return observed.read_error
    if observed.turn:
        return describe_running(pod, state.spec) or None
    if job is None:
        if state.spec_error:
            return "Waiting for the Experiment's spec to be corrected"
        return (
            f"Cannot create its Job: {observed.create_error.message}"
            if observed.create_error
            else None
        )
    if pod is None and job.not_admitted:
        return f"Queue {job.queue} has not admitted its Job: {job.not_admitted}"
    if pod is None and job.suspended:
        return "Its Job is suspended, as by a queue that has not admitted it yet"
    if is_blocked(observed) or pod is None:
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
    deadline = pod and node_lost_at(pod, spec)
    if pod is None or deadline is None:
        return ""
    if pod.unreachable_since:
        return f"Node {pod.node} is not answering; waiting for it until {deadline:%FT%TZ}"
    return f"Waiting for its pod to stop. {pod.disturbance}"
