"""Runs the helper pod through which the client reaches a PersistentVolumeClaim."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.ownership import owner_reference
from sweeplet.kube.api import EXPERIMENT, POD
from sweeplet.operations.cluster.polling import Poll
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import Missing, Outage, SweepletError
from sweeplet.workload.helper_pod import ROOT_USER, ClaimAccess, build_copy_pod
from sweeplet.workload.observed.pod import Pod
from sweeplet.workload.placeholders import TemplateError

OTHER_IMAGE = "Name an image that has sh, sleep and tar with --image"
_NOBODY = 65534
_START_SECONDS = 300


class _RunsAsRoot(SweepletError):
    pass


def find_owners(session: Session, experiment: Experiment | None) -> list[Json]:
    """Return the Experiment as an owner if it exists. A pod whose owner is gone is collected."""
    with suppress(Missing):
        if experiment:
            live = session.get(EXPERIMENT, experiment.metadata.name)["metadata"]
            if live["uid"] == experiment.metadata.uid:
                return [owner_reference(experiment) | {"controller": False}]
    return []


@contextmanager
def run_claim_pod(session: Session, access: ClaimAccess) -> Iterator[str]:
    """Start a pod that mounts the claim, yield its name, and delete it afterwards."""
    owners = find_owners(session, access.experiment)

    def build(user: int | None) -> Json:
        try:
            return build_copy_pod(replace(access, user=user), session.namespace, owners)
        except TemplateError as error:
            raise SweepletError(str(error)) from None

    # Only the kubelet knows the image's own user, who is the likeliest to own the files.
    with suppress(_RunsAsRoot), _run_pod(session, build(access.user)) as name:
        yield name
        return
    # What a trial wrote as root may be closed to every other user.
    is_root = access.trial is not None and _is_allowed(session, build(ROOT_USER))
    with _run_pod(session, build(ROOT_USER if is_root else _NOBODY)) as name:
        yield name


def _is_allowed(session: Session, manifest: Json) -> bool:
    try:
        session.run(session.api.create(POD, manifest, dry_run=True))
    except Outage:
        raise
    except SweepletError:
        return False
    return True


@contextmanager
def _run_pod(session: Session, manifest: Json) -> Iterator[str]:
    name = manifest["metadata"]["name"]
    try:
        session.run(session.api.create(POD, manifest))
    except (Outage, KeyboardInterrupt):  # It may have been created all the same.
        session.delete(POD, name)
        raise
    try:
        _await_start(session, name)
        yield name
    finally:
        session.delete(POD, name)


def _await_start(session: Session, name: str) -> None:
    for _ in Poll(_START_SECONDS):
        pod = Pod.from_api(session.get(POD, name))
        if pod.is_over:
            why = (pod.exit and pod.exit.message) or pod.kubelet_reason or "its container ended"
            raise SweepletError(f"the pod that copies stopped ({why}). {OTHER_IMAGE}")
        if pod.started_at:
            return
        waiting_reason = str(pod.waiting_reason or "its volume or image is not ready")
        if pod.waiting_reason and pod.waiting_reason.is_root_refused:
            raise _RunsAsRoot(f"the pod that copies cannot start ({waiting_reason}). Use --user")
        if pod.waiting_reason and pod.node:
            raise SweepletError(
                f"the pod that copies cannot start ({waiting_reason}). {OTHER_IMAGE}"
            )
        if pod.waiting_reason and pod.waiting_reason.is_not_found:
            break
    raise SweepletError(f"the pod that copies did not start: {waiting_reason}")
