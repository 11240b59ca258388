"""The Job that deletes files: a trial's image, identity and placement, and nothing else of it."""

from collections.abc import Sequence

from sweeplet.api import names
from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.ownership import owner_reference
from sweeplet.api.trial import Checkpoint, Trial
from sweeplet.plan.actions import CreateJob
from sweeplet.plan.job.manifest import build_job
from sweeplet.plan.job.runner import build_runner_config_map, with_runner
from sweeplet.plan.job.storage import experiment_folder, locate, mount

_CONTAINER, _DIRECTORY = "clean", "/sweeplet/files"
_DEADLINE_SECONDS = 3600
_POD_FIELDS = (
    *("serviceAccountName", "serviceAccount", "automountServiceAccountToken", "securityContext"),
    *("imagePullSecrets", "hostUsers", "runtimeClassName", "priorityClassName"),
    *("nodeName", "nodeSelector", "tolerations", "schedulerName"),
    *("hostNetwork", "hostAliases", "dnsPolicy", "dnsConfig"),
)
_CONTAINER_FIELDS = ("image", "imagePullPolicy", "securityContext")


def cleanup_job_name(experiment: Experiment) -> str:
    return f"{experiment.metadata.name}-clean-{experiment.metadata.uid[:8]}"


def create_cleanup_job(
    experiment: Experiment, trial: Trial, store: Checkpoint, paths: Sequence[str]
) -> CreateJob:
    """The trial only fills in the template. The paths are all in the Experiment's folder."""
    plain = trial.but(status=trial.status.but(checkpoint=store, overrides=None))
    model = build_job(experiment, plain, trial.status.attempts[-1].but(ranks=None))
    template = _strip_template(model["spec"]["template"])
    pod, (container,) = template["spec"], template["spec"]["containers"]
    folder = locate(store, experiment_folder(experiment))
    children = [path.partition("/")[2] for path in paths]
    if store.url:
        _copy_credentials(model["spec"]["template"]["spec"], pod)
        template = with_runner(template, experiment, ["clean", folder.address, *children])
    else:
        # It sees no other Experiment's folder, and needs no Python.
        mount(pod, container, folder, _DIRECTORY)
        container["command"] = ["rm", "-rf", *(f"{_DIRECTORY}/{child}" for child in children)]
    annotations = model["metadata"].get("annotations", {})
    manifest = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": cleanup_job_name(experiment),
            "namespace": experiment.metadata.namespace,
            "labels": template["metadata"]["labels"],
            "annotations": annotations | {names.DELETES_ANNOTATION: " ".join(paths)},
            "ownerReferences": [owner_reference(experiment)],
        },
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": _DEADLINE_SECONDS,
            "template": template,
        },
    }
    return CreateJob(None, manifest, (build_runner_config_map(experiment),) if store.url else ())


def _strip_template(template: Json) -> Json:
    pod, metadata = template["spec"], template["metadata"]
    own = pod["containers"][0]
    labels = {key: value for key, value in metadata["labels"].items() if key != names.TRIAL_LABEL}
    affinity = _pick(pod.get("affinity") or {}, "nodeAffinity", "podAffinity")
    container = _pick(own, *_CONTAINER_FIELDS) | {
        "name": _CONTAINER,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "resources": {
            "requests": {"cpu": "50m", "memory": "128Mi"},
            "limits": {"cpu": "1", "memory": "512Mi"},
        },
    }
    default = {"kubectl.kubernetes.io/default-container": _CONTAINER}
    annotations = metadata["annotations"] | default | {names.CONTAINER_ANNOTATION: _CONTAINER}
    return {
        "metadata": {"labels": labels, "annotations": annotations},
        "spec": _pick(pod, *_POD_FIELDS)
        | {"affinity": affinity, "restartPolicy": "Never", "containers": [container]},
    }


def _copy_credentials(source: Json, pod: Json) -> None:
    """The environment, and the mounted files. Data sets on claims would only delay the pod."""
    own, (container,) = source["containers"][0], pod["containers"]
    volumes = {
        volume["name"]: volume
        for volume in source.get("volumes") or ()
        if not volume.keys() & {"persistentVolumeClaim", "ephemeral"}
        and not volume["name"].startswith("sweeplet-")
    }
    mounts = [each for each in own.get("volumeMounts") or () if each["name"] in volumes]
    container |= _pick(own, "env", "envFrom") | {"volumeMounts": mounts}
    pod["volumes"] = [v for name, v in volumes.items() if any(m["name"] == name for m in mounts)]


def _pick(source: Json, *keys: str) -> Json:
    return {key: source[key] for key in keys if key in source}
