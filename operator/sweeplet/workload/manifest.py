"""The Job for an attempt."""

from copy import deepcopy
from typing import Any

from sweeplet.api import names
from sweeplet.api.attempt import Attempt
from sweeplet.api.containers import find_resources, is_sidecar
from sweeplet.api.experiment import Experiment
from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.model import Json
from sweeplet.api.ownership import owner_reference
from sweeplet.api.spec import ExperimentSpec, RunnerUse, cache_for_each_spec
from sweeplet.api.trial import Overrides, Trial
from sweeplet.api.units import parse_duration
from sweeplet.workload.claim_folders import make_folders_first
from sweeplet.workload.code import add_code
from sweeplet.workload.environment import merge_environment
from sweeplet.workload.gpu_defaults import add_gpu_defaults
from sweeplet.workload.inheritance import add_inheritance
from sweeplet.workload.inputs import build_inputs
from sweeplet.workload.peers import spread_over_pods
from sweeplet.workload.placeholders import escape_placeholders
from sweeplet.workload.requirements import add_install
from sweeplet.workload.runner import run_under_runner, uses_runner
from sweeplet.workload.storage import CHECKPOINT_DIR, mount


@cache_for_each_spec
def template_hash(spec: ExperimentSpec) -> str:
    """Return a hash of all that a user might correct to make a trial's pod work.

    Attempts store it, so a new field may enter it only when that field is set.
    """
    store = spec.checkpoints and (spec.checkpoints.claim_name or spec.checkpoints.url)
    runner = ["runner"] if spec.needs_runner else []
    workers = [] if spec.workers is None else ["workers"]
    copier = filter(None, [spec.checkpoints and spec.checkpoints.copy_image])
    pods = filter(None, [spec.pods_per_trial])
    code = filter(None, [spec.code_name])
    later = filter(
        None,
        [
            spec.runner is RunnerUse.NEVER and "bare",
            spec.metrics.rank and {"rank": spec.metrics.rank},
            spec.workers and spec.workers.shared,
            spec.requirements and {"requirements": spec.requirements},
        ],
    )
    file = filter(None, [spec.metrics.file])
    return fingerprint(
        spec.template,
        spec.parameter_format,
        store,
        *runner,
        *workers,
        *copier,
        *pods,
        *file,
        *code,
        *later,
    )


def build_job(experiment: Experiment, trial: Trial, attempt: Attempt) -> Json:
    template = _build_pod_template(experiment.spec, trial, attempt)
    if uses_runner(experiment.spec, attempt):
        template = run_under_runner(template, experiment, trial)
    add_inheritance(template, experiment, trial)
    add_code(template, experiment.spec)
    add_install(template, experiment, trial.status.checkpoint)
    job = wrap_in_job(template, experiment, name=attempt.job, owner=owner_reference(trial))
    if attempt.ranks:
        spread_over_pods(job, experiment.metadata.name, len(attempt.ranks))
    return job


def wrap_in_job(template: Json, experiment: Experiment, *, name: str, owner: Json) -> Json:
    """Return a Job that runs the pod template once, and never replaces the pod."""
    add_gpu_defaults(template, experiment.spec)
    make_folders_first(template["spec"], experiment)
    for_queues = {
        key: value
        for key, value in template["metadata"]["annotations"].items()
        if f".{key.partition('/')[0]}".endswith((".kueue.x-k8s.io", ".volcano.sh"))
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": name,
            "namespace": experiment.metadata.namespace,
            "labels": template["metadata"]["labels"],
            **({"annotations": for_queues} if for_queues else {}),
            "ownerReferences": [owner],
        },
        "spec": {
            # A Job's own replacement pod waits longer each time, and hides which run is which.
            "backoffLimit": 0,
            "podReplacementPolicy": "Failed",
            # This keeps the cause in the Job's condition, for when the pod has gone unseen. A rule
            # on exit codes would also match the pod that a queue has stopped, and end the Job.
            "podFailurePolicy": {
                "rules": [
                    {
                        "action": "FailJob",
                        "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}],
                    },
                ]
            },
            "template": template,
        },
    }


def _build_pod_template(spec: ExperimentSpec, trial: Trial, attempt: Attempt) -> Json:
    inputs, overrides = build_inputs(spec, trial, attempt), trial.status.overrides or Overrides()
    template: Json = inputs.placeholders.fill(spec.template)
    labels = {names.EXPERIMENT_LABEL: trial.spec.experiment, names.TRIAL_LABEL: trial.metadata.name}
    complete_template(template, spec, labels=labels, variables=inputs.variables)
    pod, container = template["spec"], template["spec"]["containers"][0]
    _apply_overrides(pod, overrides)
    _avoid_nodes(pod, overrides.avoid_nodes)
    if trial.status.checkpoint:
        mount(pod, container, trial.status.checkpoint, CHECKPOINT_DIR)
    return template


def complete_template(
    template: Json, spec: ExperimentSpec, *, labels: dict[str, str], variables: Json
) -> None:
    """Add what every pod that runs trials has."""
    pod, container = template["spec"], template["spec"]["containers"][0]

    metadata = _setdefault(template, "metadata", {})
    _setdefault(metadata, "labels", {}).update(labels)
    annotations = _setdefault(metadata, "annotations", {})
    annotations[names.CONTAINER_ANNOTATION] = container["name"]
    annotations.setdefault("kubectl.kubernetes.io/default-container", container["name"])

    pod["restartPolicy"] = "Never"
    pod.setdefault("automountServiceAccountToken", False)
    inits = [each for each in pod.get("initContainers") or () if not is_sidecar(each)]
    for each in (*inits, container):
        each.setdefault("terminationMessagePolicy", "FallbackToLogsOnError")
    container["env"] = merge_environment(
        container.get("env") or [],
        variables | {"SWEEPLET_TERMINATION_LOG": container.get("terminationMessagePath")},
    )
    _tolerate_unreachable_node(
        pod, seconds=round(parse_duration(spec.timeouts.node_lost).total_seconds())
    )


def find_image(spec: ExperimentSpec, trial: Trial, attempt: Attempt) -> str:
    """Return the image of the attempt's own container."""
    image = str(spec.template["spec"]["containers"][0].get("image"))
    if attempt.image or "${" not in image:
        return attempt.image or image
    return str(build_inputs(spec, trial, attempt).placeholders.fill(image))


def _setdefault(parent: Json, key: str, empty: Any) -> Any:
    """Like `dict.setdefault`, but also replace None, which YAML's bare `key:` gives."""
    parent[key] = parent.get(key) or empty
    return parent[key]


def override_template(template: Json, overrides: Overrides) -> Json:
    """Return a copy of the template that gives every trial these overrides."""
    template = deepcopy(template)
    container = template["spec"]["containers"][0]
    _apply_overrides(template["spec"], overrides)
    if env := overrides.env:
        container["env"] = merge_environment(container.get("env") or [], env)
        for entry in (each for each in container["env"] if each["name"] in env):
            entry["value"] = escape_placeholders(entry["value"])
    return template


def _apply_overrides(pod: Json, overrides: Overrides) -> None:
    container = pod["containers"][0]
    if (overrides.memory or overrides.cpu) and pod.get("resources"):
        # A container may not have more than its pod, so the pod's amounts move to the container.
        container["resources"] = find_resources(pod, container)
        del pod["resources"]
    if overrides.image:
        container["image"] = overrides.image
    for resource, amount in (("memory", overrides.memory), ("cpu", overrides.cpu)):
        if amount:
            resources = _setdefault(container, "resources", {})
            _setdefault(resources, "requests", {})[resource] = amount
            if resource == "memory" or resource in (resources.get("limits") or {}):
                _setdefault(resources, "limits", {})[resource] = amount


def _avoid_nodes(pod: Json, nodes: tuple[str, ...]) -> None:
    """Prefer other nodes. It is not required, since Karpenter would then launch no node."""
    if not nodes:
        return
    affinity = _setdefault(_setdefault(pod, "affinity", {}), "nodeAffinity", {})
    others = [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in nodes]
    _setdefault(affinity, "preferredDuringSchedulingIgnoredDuringExecution", []).append(
        {"weight": 100, "preference": {"matchFields": others}}
    )


def _tolerate_unreachable_node(pod: Json, *, seconds: int) -> None:
    """Tolerate a lost node for `timeouts.nodeLost`, in place of Kubernetes' five minutes."""
    tolerations = _setdefault(pod, "tolerations", [])
    for key in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"):
        if all(toleration.get("key") != key for toleration in tolerations):
            tolerations.append(
                {
                    "key": key,
                    "operator": "Exists",
                    "effect": "NoExecute",
                    "tolerationSeconds": seconds,
                }
            )
