"""The small pod that works on an Experiment's files.

It has the template's identity, placement and annotations. It has none of its command, so no edit of
the command or the parameters can keep it from being built.
"""

from datetime import UTC, datetime

from sweeplet.api import names
from sweeplet.api.attempt import Attempt, Trigger
from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.trial import Trial
from sweeplet.search_space import build_space
from sweeplet.workload.inputs import build_inputs
from sweeplet.workload.storage import locate_new_checkpoint

_POD_FIELDS = (
    *("serviceAccountName", "serviceAccount", "automountServiceAccountToken", "securityContext"),
    *("imagePullSecrets", "hostUsers", "runtimeClassName", "priorityClassName"),
    *("nodeName", "nodeSelector", "tolerations", "schedulerName"),
)
_NETWORK_FIELDS = ("hostNetwork", "hostAliases", "dnsPolicy", "dnsConfig")
_CONTAINER_FIELDS = ("image", "imagePullPolicy", "securityContext")
_APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"
_NO_ATTEMPT = Attempt(
    number=1,
    trigger=Trigger.NEW,
    job="",
    seed=0,
    template_hash="",
    opened_at=datetime.fromtimestamp(0, UTC),
)


def build_helper_pod(
    experiment: Experiment, trial: Trial, container: str, *, credentials: bool = False
) -> Json:
    """Return a pod template whose one container has no command yet.

    The trial only fills in placeholders. With `credentials`, the pod also gets what the template
    may need to reach an object store: its environment, its mounted files and its network.
    """
    template = experiment.spec.template
    pod, metadata = template["spec"], template.get("metadata") or {}
    own = pod["containers"][0]
    helper = _pick(own, *_CONTAINER_FIELDS) | {
        "name": container,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "resources": {
            "requests": {"cpu": "50m", "memory": "128Mi"},
            "limits": {"cpu": "1", "memory": "512Mi"},
        },
    }
    spec: Json = {"automountServiceAccountToken": False} | _pick(pod, *_POD_FIELDS)
    affinity = _pick(pod.get("affinity") or {}, "nodeAffinity", "podAffinity")
    spec |= {"affinity": affinity, "restartPolicy": "Never", "containers": [helper]}
    if credentials:
        _copy_credentials(pod, spec)
    labels = (metadata.get("labels") or {}) | {names.EXPERIMENT_LABEL: experiment.metadata.name}
    annotations = _retarget_annotations(metadata.get("annotations") or {}, own["name"], container)
    stripped = {"metadata": {"labels": labels, "annotations": annotations}, "spec": spec}
    return _fill(stripped, experiment, trial)


def _retarget_annotations(annotations: Json, own: str, container: str) -> Json:
    """The API server refuses an AppArmor annotation that names a container which is not there."""
    kept = {key: value for key, value in annotations.items() if not key.startswith(_APP_ARMOR)}
    if profile := annotations.get(_APP_ARMOR + own):
        kept[_APP_ARMOR + container] = profile
    keys = ("kubectl.kubernetes.io/default-container", names.CONTAINER_ANNOTATION)
    return kept | dict.fromkeys(keys, container)


def _copy_credentials(source: Json, pod: Json) -> None:
    """Data sets on claims are left out, since they would only delay the pod."""
    own, (container,) = source["containers"][0], pod["containers"]
    volumes = {
        volume["name"]: volume
        for volume in source.get("volumes") or ()
        if not volume.keys() & {"persistentVolumeClaim", "ephemeral"}
    }
    mounts = [each for each in own.get("volumeMounts") or () if each["name"] in volumes]
    container |= _pick(own, "env", "envFrom") | {"volumeMounts": mounts}
    pod |= _pick(source, *_NETWORK_FIELDS)
    pod["volumes"] = [v for name, v in volumes.items() if any(m["name"] == name for m in mounts)]


def _fill(template: Json, experiment: Experiment, trial: Trial) -> Json:
    """The trial may be older than the spec, so what it lacks gets any value that fits."""
    spec, status = experiment.spec.but(template=template), trial.status
    space = build_space(experiment.spec)
    point = space.build(lambda each: each.from_unit(0)) | space.complete(trial.spec.parameters)
    attempt = status.attempts[-1] if status.attempts else _NO_ATTEMPT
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
