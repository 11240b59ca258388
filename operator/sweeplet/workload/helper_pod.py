"""The small pod that works for an Experiment: for clean-up, a restore, file copies and notices.

It has the template's identity, placement and annotations. It has none of its command, so no edit of
the command or the parameters can keep it from being built.
"""

import secrets
from dataclasses import dataclass

from sweeplet.api import names
from sweeplet.api.containers import find_resources
from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.trial import Trial
from sweeplet.search_space import build_space
from sweeplet.workload.inputs import SAMPLE_ATTEMPT, build_inputs
from sweeplet.workload.storage import locate_new_checkpoint

_POD_FIELDS = (
    *("serviceAccountName", "serviceAccount", "automountServiceAccountToken", "securityContext"),
    *("imagePullSecrets", "hostUsers", "runtimeClassName", "priorityClassName"),
    *("nodeName", "nodeSelector", "tolerations", "schedulerName"),
)
_NETWORK_FIELDS = ("hostNetwork", "hostAliases", "dnsPolicy", "dnsConfig")
_CONTAINER_FIELDS = ("image", "imagePullPolicy", "securityContext")
_APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"
_GANG = "scheduling.volcano.sh/group-min-"
"""A single pod with these annotations would wait for the rest of its gang for ever."""

HELPER_RESOURCES = {
    "requests": {"cpu": "50m", "memory": "128Mi"},
    "limits": {"cpu": "1", "memory": "512Mi"},
}
CLAIM_DIR, COPY_CONTAINER = "/sweeplet/claim", "copy"
ROOT_USER = 0
_DEFAULT_IMAGE = "busybox:1.37"
_COPY_SECONDS = 6 * 3600


@dataclass(frozen=True)
class ClaimAccess:
    """How the client wants to reach a claim. Without an Experiment and a Trial, it uses busybox."""

    claim: str
    experiment: Experiment | None
    trial: Trial | None
    writable: bool
    image: str | None
    user: int | None


def build_helper_pod(
    experiment: Experiment,
    trial: Trial,
    container: str,
    *,
    credentials: bool = False,
    like_a_trial: bool = False,
) -> Json:
    """Return a pod template whose one container has no command yet.

    The trial only fills in placeholders. With `credentials`, the pod also gets what the template
    may need to reach an object store: its environment, its mounted files and its network. One
    that is `like_a_trial` gets the claims and the resources too, and so runs where trials do.
    """
    template = experiment.spec.template
    pod, metadata = template["spec"], template.get("metadata") or {}
    own = pod["containers"][0]
    helper = _pick(own, *_CONTAINER_FIELDS) | {
        "name": container,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "resources": HELPER_RESOURCES,
    }
    spec: Json = {"automountServiceAccountToken": False} | _pick(pod, *_POD_FIELDS)
    affinity = _pick(pod.get("affinity") or {}, "nodeAffinity", "podAffinity")
    spec |= {"affinity": affinity, "restartPolicy": "Never", "containers": [helper]}
    if credentials or like_a_trial:
        _copy_credentials(pod, spec, claims=like_a_trial)
    if like_a_trial:
        helper["resources"] = _pick(find_resources(pod, own), "requests", "limits")
    labels = (metadata.get("labels") or {}) | {names.EXPERIMENT_LABEL: experiment.metadata.name}
    annotations = _retarget_annotations(metadata.get("annotations") or {}, own["name"], container)
    stripped = {"metadata": {"labels": labels, "annotations": annotations}, "spec": spec}
    return _fill(stripped, experiment, trial)


def build_copy_pod(access: ClaimAccess, namespace: str, owners: list[Json]) -> Json:
    """Return a pod that sleeps with the claim at CLAIM_DIR, for the client to run `tar` in.

    Unless it is to act as root, it meets the restricted Pod Security level.
    """
    template = _build_copy_template(access)
    pod, (own,) = template["spec"], template["spec"]["containers"]
    name = access.experiment.metadata.name if access.experiment else "sweeplet"
    identity = (pod.get("securityContext") or {}) | (own.get("securityContext") or {})
    is_root = access.user == ROOT_USER
    # As fsGroup, the group could make the kubelet change the owner of every file on the claim.
    groups = [*(identity.get("supplementalGroups") or ()), identity.get("fsGroup")]
    security = {
        "runAsNonRoot": not is_root,
        "runAsUser": ROOT_USER if is_root else access.user or identity.get("runAsUser") or None,
        "runAsGroup": identity.get("runAsGroup"),
        "supplementalGroups": [group for group in groups if group is not None],
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    # Without these, root could reach only the files that it owns.
    rights = {"add": ["DAC_OVERRIDE", "FOWNER"]} if is_root else {}
    container = own | {
        "image": access.image or own.get("image"),
        "imagePullPolicy": "IfNotPresent",
        "command": ["sleep", str(_COPY_SECONDS)],
        "volumeMounts": [
            {"name": "claim", "mountPath": CLAIM_DIR, "readOnly": not access.writable}
        ],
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
            "labels": {f"{names.GROUP}/copy": name},
            "annotations": template["metadata"]["annotations"],
            "ownerReferences": owners,
        },
        "spec": pod
        | {
            "restartPolicy": "Never",
            "activeDeadlineSeconds": _COPY_SECONDS,
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "securityContext": security,
            "containers": [container],
            "volumes": [{"name": "claim", "persistentVolumeClaim": claim}],
        },
    }


def _build_copy_template(access: ClaimAccess) -> Json:
    experiment, trial = access.experiment, access.trial
    if experiment is None or trial is None:
        container = {"name": COPY_CONTAINER, "image": _DEFAULT_IMAGE}
        metadata = {"annotations": {names.CONTAINER_ANNOTATION: COPY_CONTAINER}}
        return {"metadata": metadata, "spec": {"containers": [container]}}
    template = build_helper_pod(experiment, trial, COPY_CONTAINER)
    pod, overrides = template["spec"], trial.status.overrides
    if overrides and overrides.image:
        pod["containers"][0]["image"] = overrides.image
    # Pod affinity may rest on the template's labels, which would make this pod pass for a trial.
    pod["affinity"] = {"nodeAffinity": pod["affinity"].get("nodeAffinity") or {}}
    if node := next((each.node for each in reversed(trial.status.attempts) if each.node), None):
        _prefer_node(pod["affinity"]["nodeAffinity"], node)
    return template


def _prefer_node(affinity: Json, node: str) -> None:
    """Prefer a node that the trial ran on. It has the image, and can mount the claim."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    key = "preferredDuringSchedulingIgnoredDuringExecution"
    affinity[key] = [*(affinity.get(key) or ()), {"weight": 100, "preference": term}]


def _retarget_annotations(annotations: Json, own: str, container: str) -> Json:
    """Point annotations at the helper's container, since the API server refuses an absent one."""
    kept = {
        key: value for key, value in annotations.items() if not key.startswith((_APP_ARMOR, _GANG))
    }
    if profile := annotations.get(_APP_ARMOR + own):
        kept[_APP_ARMOR + container] = profile
    keys = ("kubectl.kubernetes.io/default-container", names.CONTAINER_ANNOTATION)
    return kept | dict.fromkeys(keys, container)


def _copy_credentials(source: Json, pod: Json, *, claims: bool) -> None:
    """Copy the environment, network and volumes. Claims may only delay the pod."""
    own, (container,) = source["containers"][0], pod["containers"]
    volumes = {
        volume["name"]: volume
        for volume in source.get("volumes") or ()
        if claims or not volume.keys() & {"persistentVolumeClaim", "ephemeral"}
    }
    mounts = [each for each in own.get("volumeMounts") or () if each["name"] in volumes]
    container |= _pick(own, "env", "envFrom") | {"volumeMounts": mounts}
    pod |= _pick(source, *_NETWORK_FIELDS)
    pod["volumes"] = [v for name, v in volumes.items() if any(m["name"] == name for m in mounts)]


def _fill(template: Json, experiment: Experiment, trial: Trial) -> Json:
    """Fill in placeholders. A trial older than the spec gets any valid value for what it lacks."""
    spec, status = experiment.spec.but(template=template), trial.status
    space = build_space(experiment.spec)
    point = space.build(lambda each: each.from_unit(0)) | space.complete(trial.spec.parameters)
    attempt = status.attempts[-1] if status.attempts else SAMPLE_ATTEMPT
    fidelity = attempt.fidelity or (spec.fidelity.max if spec.fidelity else None)
    checkpoint = status.checkpoint or locate_new_checkpoint(experiment, trial)
    trial = trial.but(
        spec=trial.spec.but(parameters=point), status=status.but(checkpoint=checkpoint)
    )
    inputs = build_inputs(spec, trial, attempt.but(ranks=None, fidelity=fidelity))
    filled: Json = inputs.placeholders.fill(template)
    return filled


def _pick(source: Json, *keys: str) -> Json:
    return {key: source[key] for key in keys if source.get(key) is not None}
