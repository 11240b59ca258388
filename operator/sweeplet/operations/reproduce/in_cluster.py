"""Runs a reproduction's Job, follows it, and deletes it."""

import sys
from contextlib import suppress
from dataclasses import replace

from sweeplet.api.attempt import BareCause
from sweeplet.api.model import Json
from sweeplet.kube.api import JOB, POD
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.polling import Poll
from sweeplet.operations.errors import Missing, SweepletError
from sweeplet.operations.logs.pod import sanitize_stream, stream_pod_log
from sweeplet.operations.reproduce.objects import LABEL, Objects, build_objects
from sweeplet.operations.reproduce.original import Original
from sweeplet.operations.stores.claim_pod import find_owners
from sweeplet.terminal_text import one_line
from sweeplet.workload.observed.pod import Pod


class _LacksPython(Exception):
    """The runner cannot start in the image, and the command does not need it."""


def run_in_cluster(caller: Caller, original: Original, objects: Objects) -> int:
    """Print the output of the trial's container, and return its exit code."""
    try:
        return _run_job(caller, original, objects)
    except _LacksPython:
        # An attempt from before the runner became the default does not say that it ran bare.
        bare = replace(original, attempt=original.attempt.but(bare=BareCause.NO_PYTHON))
        return _run_job(caller, bare, build_objects(caller.source, bare, caller.session.namespace))


def _run_job(caller: Caller, original: Original, objects: Objects) -> int:
    session = caller.session
    metadata = objects.job["metadata"]
    metadata["ownerReferences"] = find_owners(session, original.experiment)
    name = metadata["name"]
    try:
        uid = session.run(session.api.create(JOB, objects.job))["metadata"]["uid"]
        owner = {"apiVersion": JOB.api_version, "kind": JOB.name, "name": name, "uid": uid}
        for kind, body in objects.dependents:
            body["metadata"]["ownerReferences"] = [owner]
            session.run(session.api.create(kind, body))
        return _follow(caller, original, name)
    finally:
        session.delete(JOB, name)


def _follow(caller: Caller, original: Original, name: str) -> int:
    session, attempt, shown, said = caller.session, original.attempt, set[str](), set[str]()

    def show_log(pod: Pod) -> None:
        shown.add(pod.name)
        if attempt.image_id and pod.image_id not in (None, attempt.image_id):
            caller.warn(f"the image is now {pod.image_id}, and was {attempt.image_id}")
        if attempt.ranks:
            _tell(f"This is rank {pod.rank} of {len(attempt.ranks)}.")
        for block in sanitize_stream(stream_pod_log(session, pod, follow=True, timestamps=False)):
            print(block, flush=True)

    for _ in Poll():
        job = session.get(JOB, name)
        pods = [Pod.from_api(body) for body in session.list(POD, labels=f"{LABEL}={name}")]
        can_run_bare = not (attempt.bare or original.experiment.spec.needs_runner)
        if can_run_bare and any(pod.lacks_python for pod in pods):
            raise _LacksPython
        last = _find_deciding_pod(pods, len(attempt.pod_names))
        wanted = (pod for pod in pods if pod.rank == (attempt.rank or 0) or pod is last)
        if pod := next((p for p in wanted if p.started_at and p.name not in shown), None):
            with suppress(Missing):  # It goes when a peer fails.
                show_log(pod)
        elif last and last.exit:
            if last.exit.reason not in ("Completed", "Error"):
                why = f": {last.exit.message}" if last.exit.never_started else ""
                _tell(f"The container ended as {last.exit.reason}{why}")
            return last.exit.code
        else:
            _check_progress(job, pods)
            reasons = {str(pod.waiting_reason) for pod in pods if pod.waiting_reason}
            for reason in (reasons if pods else {f"the Job {name} has no pod yet"}) - said:
                said.add(reason)
                _tell(f"Waiting: {reason}")
    raise AssertionError("a poll with no deadline never ends")


def _tell(line: str) -> None:
    """Print a remark beside the output, which a program that reproduces is shown too."""
    print(one_line(line, 2000), file=sys.stderr)


def _find_deciding_pod(pods: list[Pod], count: int) -> Pod | None:
    """The first to fail by itself, or else rank 0 once all have succeeded."""
    exits = [(pod.exit, pod) for pod in pods if pod.exit and not pod.disturbance]
    if failed := [(end.at or pod.created_at, pod) for end, pod in exits if not end.is_clean]:
        return min(failed, key=lambda pair: pair[0])[1]
    return min(pods, key=lambda pod: pod.rank) if len(exits) == count else None


def _check_progress(job: Json, pods: list[Pod]) -> None:
    for pod in pods:
        if init := pod.failed_init:
            raise SweepletError(
                f"the init container {init.container} exited with {init.code}: {init.message}"
            )
        if pod.stranded_since:
            raise SweepletError(f"node {pod.node} restarted while the pod was starting. Try again")
        if pod.waiting_reason and pod.waiting_reason.blocks_start:
            raise SweepletError(f"the pod cannot start ({pod.waiting_reason}). Try --local")
    for condition in (job.get("status") or {}).get("conditions") or ():
        if condition["type"] in ("Failed", "Complete") and condition["status"] == "True":
            causes = (pod.disruption or pod.kubelet_reason for pod in pods)
            why = next(filter(None, causes), None) or condition.get("message") or "its pod is gone"
            raise SweepletError(f"the cluster ended this run ({why}). Try again")
