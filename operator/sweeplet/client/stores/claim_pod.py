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
from sweeplet.client.errors import Missing, Outage, SweepletError
from sweeplet.client.session import Session
from sweeplet.kube.api import EXPERIMENT, POD
from sweeplet.plan.job.manifest import build_job
from sweeplet.plan.job.placeholders import TemplateError
from sweeplet.plan.job.storage import locate_new_checkpoint
from sweeplet.plan.observed.pod import Pod

ROOT, CONTAINER = "/sweeplet/claim", "copy"
OTHER_IMAGE = "Name an image that has sh, sleep and tar with --image"
_DEFAULT_IMAGE = "busybox:1.37"
_NOBODY = 65534
_LIFETIME = 6 * 3600
_START_SECONDS = 300
_POLL = 0.25


class _RunsAsRoot(Exception):
    pass


@dataclass(frozen=True)
class ClaimAccess:
    claim: str
    experiment: Experiment | None
    trial: Trial | None
    writable: bool
    image: str | None
    user: int | None


def _find_model(experiment: Experiment | None, trial: Trial | None) -> Json:
    """The spec of a pod that is known to reach the files, as near as can be told."""
    if experiment is None:
        return {"containers": [{"image": _DEFAULT_IMAGE}]}
    template: Json = experiment.spec.template
    if trial and trial.status.attempts:
        # Its logs outlast its checkpoint directory, which the template may name.
        checkpoint = trial.status.checkpoint or locate_new_checkpoint(experiment, trial)
        trial = trial.but(status=trial.status.but(checkpoint=checkpoint))
        try:
            template = build_job(experiment, trial, trial.status.attempts[-1].but(ranks=None))[
                "spec"
            ]["template"]
        except TemplateError as error:
            raise SweepletError(str(error)) from None
    return dict(template["spec"])


def find_owners(session: Session, experiment: Experiment | None) -> list[Json]:
    """A pod whose owner is gone, as an archive's Experiment may be, would be collected at once."""
    with suppress(Missing):
        if experiment:
            live = session.get(EXPERIMENT, experiment.metadata.name)["metadata"]
            if live["uid"] == experiment.metadata.uid:
                return [owner_reference(experiment) | {"controller": False}]
    return []


def _build_pod(access: ClaimAccess, namespace: str, owners: list[Json]) -> Json:
    """An unprivileged pod with the trial's user and placement."""
    pod = _find_model(access.experiment, access.trial)
    name = access.experiment.metadata.name if access.experiment else "sweeplet"
    attempts = access.trial.status.attempts if access.trial else ()
    own = pod["containers"][0]
    identity = (pod.get("securityContext") or {}) | (own.get("securityContext") or {})
    # As fsGroup, the group could make the kubelet change the owner of every file on the claim.
    groups = [*(identity.get("supplementalGroups") or ()), identity.get("fsGroup")]
    security = {
        "runAsNonRoot": True,
        "runAsUser": access.user or identity.get("runAsUser") or None,
        "runAsGroup": identity.get("runAsGroup"),
        "supplementalGroups": [group for group in groups if group is not None],
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {
        "name": CONTAINER,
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
            "capabilities": {"drop": ["ALL"]},
        },
    }
    claim = {"claimName": access.claim, "readOnly": not access.writable}
    inherited = ("imagePullSecrets", "serviceAccountName", "nodeSelector", "tolerations")
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"{name}-cp-{secrets.token_hex(4)}",
            "namespace": namespace,
            "labels": {f"{GROUP}/copy": name},
            "annotations": {CONTAINER_ANNOTATION: CONTAINER},
            "ownerReferences": owners,
        },
        "spec": {
            **{key: pod[key] for key in inherited if key in pod},
            "affinity": _prefer_node(next((a.node for a in reversed(attempts) if a.node), None)),
            "restartPolicy": "Never",
            "activeDeadlineSeconds": _LIFETIME,
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "securityContext": security,
            "containers": [container],
            "volumes": [{"name": "claim", "persistentVolumeClaim": claim}],
        },
    }


def _prefer_node(node: str | None) -> Json | None:
    """That node has the image, and may be the only one that can mount the claim."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    preferred = [{"weight": 100, "preference": term}]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    return affinity if node else None


@contextmanager
def run_claim_pod(session: Session, access: ClaimAccess) -> Iterator[str]:
    """The name of a running pod that has the claim at ROOT."""
    owners = find_owners(session, access.experiment)
    # Only the kubelet knows the image's own user, who is the likeliest to own the files.
    for uid in (access.user, _NOBODY):
        manifest = _build_pod(replace(access, user=uid), session.namespace, owners)
        name = manifest["metadata"]["name"]
        try:
            session.run(session.api.create(POD, manifest))
        except (Outage, KeyboardInterrupt):  # It may have been created all the same.
            session.delete(POD, name)
            raise
        try:
            _await_start(session, name)
            yield name
            return
        except _RunsAsRoot:
            continue
        finally:
            session.delete(POD, name)
    raise SweepletError("the pod that copies cannot run as a user other than root. Use --user")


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
            raise _RunsAsRoot
        if pod.waiting_reason and pod.node:
            raise SweepletError(
                f"the pod that copies cannot start ({waiting_reason}). {OTHER_IMAGE}"
            )
        if time.monotonic() > deadline or "not found" in waiting_reason:
            raise SweepletError(f"the pod that copies did not start: {waiting_reason}")
        time.sleep(_POLL)
