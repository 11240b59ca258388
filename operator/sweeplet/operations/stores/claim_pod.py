"""The short-lived pod through which the command line reaches a PersistentVolumeClaim."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.names import CONTAINER_ANNOTATION, GROUP
from sweeplet.api.ownership import owner_reference
from sweeplet.api.trial import Trial
from sweeplet.kube.api import EXPERIMENT, POD
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import Missing, Outage, SweepletError
from sweeplet.workload.helper_pod import build_helper_pod
from sweeplet.workload.observed.pod import Pod
from sweeplet.workload.placeholders import TemplateError

ROOT, CONTAINER = "/sweeplet/claim", "copy"
OTHER_IMAGE = "Name an image that has sh, sleep and tar with --image"
_DEFAULT_IMAGE = "busybox:1.37"
_ROOT_USER, _NOBODY = 0, 65534
_LIFETIME = 6 * 3600
_START_SECONDS = 300
_POLL = 0.25


class _RunsAsRoot(SweepletError):
    pass


@dataclass(frozen=True)
class ClaimAccess:
    claim: str
    experiment: Experiment | None
    trial: Trial | None
    writable: bool
    image: str | None
    user: int | None


def find_owners(session: Session, experiment: Experiment | None) -> list[Json]:
    """A pod whose owner is gone, as an archive's Experiment may be, would be collected at once."""
    with suppress(Missing):
        if experiment:
            live = session.get(EXPERIMENT, experiment.metadata.name)["metadata"]
            if live["uid"] == experiment.metadata.uid:
                return [owner_reference(experiment) | {"controller": False}]
    return []


def _build_template(access: ClaimAccess) -> Json:
    experiment, trial = access.experiment, access.trial
    if experiment is None or trial is None:
        container = {"name": CONTAINER, "image": _DEFAULT_IMAGE}
        metadata = {"annotations": {CONTAINER_ANNOTATION: CONTAINER}}
        return {"metadata": metadata, "spec": {"containers": [container]}}
    try:
        template = build_helper_pod(experiment, trial, CONTAINER)
    except TemplateError as error:
        raise SweepletError(str(error)) from None
    pod, overrides = template["spec"], trial.status.overrides
    if overrides and overrides.image:
        pod["containers"][0]["image"] = overrides.image
    # Pod affinity may rest on the template's labels, which would make this pod pass for a trial.
    pod["affinity"] = {"nodeAffinity": pod["affinity"].get("nodeAffinity") or {}}
    if node := next((each.node for each in reversed(trial.status.attempts) if each.node), None):
        _prefer_node(pod["affinity"]["nodeAffinity"], node)
    return template


def _prefer_node(affinity: Json, node: str) -> None:
    """That node has the image, and may be the only one that can mount the claim."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    key = "preferredDuringSchedulingIgnoredDuringExecution"
    affinity[key] = [*(affinity.get(key) or ()), {"weight": 100, "preference": term}]


def _build_pod(access: ClaimAccess, namespace: str, owners: list[Json]) -> Json:
    """Unless it is to act as root, it meets the restricted Pod Security level."""
    template = _build_template(access)
    pod, (own,) = template["spec"], template["spec"]["containers"]
    name = access.experiment.metadata.name if access.experiment else "sweeplet"
    identity = (pod.get("securityContext") or {}) | (own.get("securityContext") or {})
    is_root = access.user == _ROOT_USER
    # As fsGroup, the group could make the kubelet change the owner of every file on the claim.
    groups = [*(identity.get("supplementalGroups") or ()), identity.get("fsGroup")]
    security = {
        "runAsNonRoot": not is_root,
        "runAsUser": _ROOT_USER if is_root else access.user or identity.get("runAsUser") or None,
        "runAsGroup": identity.get("runAsGroup"),
        "supplementalGroups": [group for group in groups if group is not None],
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    # Without these, root could reach only the files that it owns.
    rights = {"add": ["DAC_OVERRIDE", "FOWNER"]} if is_root else {}
    container = own | {
        "image": access.image or own.get("image"),
        "imagePullPolicy": "IfNotPresent",
        "command": ["sleep", str(_LIFETIME)],
        "volumeMounts": [{"name": "claim", "mountPath": ROOT, "readOnly": not access.writable}],
        "resources": {
            "requests": {"cpu": "10m", "memory": "32Mi"},
            "limits": {"cpu": "1", "memory": "128Mi"},
        },
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"], **rights},
        },
    }
    claim = {"claimName": access.claim, "readOnly": not access.writable}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"{name}-cp-{secrets.token_hex(4)}",
            "namespace": namespace,
            "labels": {f"{GROUP}/copy": name},
            "annotations": template["metadata"]["annotations"],
            "ownerReferences": owners,
        },
        "spec": pod
        | {
            "restartPolicy": "Never",
            "activeDeadlineSeconds": _LIFETIME,
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "securityContext": security,
            "containers": [container],
            "volumes": [{"name": "claim", "persistentVolumeClaim": claim}],
        },
    }


@contextmanager
def run_claim_pod(session: Session, access: ClaimAccess) -> Iterator[str]:
    """The name of a running pod that has the claim at ROOT."""
    owners = find_owners(session, access.experiment)

    def build(user: int | None) -> Json:
        return _build_pod(replace(access, user=user), session.namespace, owners)

    # Only the kubelet knows the image's own user, who is the likeliest to own the files.
    with suppress(_RunsAsRoot), _run_pod(session, build(access.user)) as name:
        yield name
        return
    # What a trial wrote as root may be closed to every other user.
    is_root = access.trial is not None and _is_allowed(session, build(_ROOT_USER))
    with _run_pod(session, build(_ROOT_USER if is_root else _NOBODY)) as name:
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
    deadline = time.monotonic() + _START_SECONDS
    while True:
        pod = Pod.from_api(session.get(POD, name))
        if pod.is_over:
            why = (pod.exit and pod.exit.message) or pod.kubelet_reason or "its container ended"
            raise SweepletError(f"the pod that copies stopped ({why}). {OTHER_IMAGE}")
        if pod.started_at:
            return
        waiting_reason = str(pod.waiting_reason or "its volume or image is not ready")
        if "runAsNonRoot" in waiting_reason:
            raise _RunsAsRoot(f"the pod that copies cannot start ({waiting_reason}). Use --user")
        if pod.waiting_reason and pod.node:
            raise SweepletError(
                f"the pod that copies cannot start ({waiting_reason}). {OTHER_IMAGE}"
            )
        if time.monotonic() > deadline or "not found" in waiting_reason:
            raise SweepletError(f"the pod that copies did not start: {waiting_reason}")
        time.sleep(_POLL)
