"""A worker's Job, and how it launches each attempt."""

import json

from sweeplet.api import names
from sweeplet.api.attempt import Attempt
from sweeplet.api.containers import is_sidecar
from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.ownership import owner_reference
from sweeplet.api.trial import Checkpoint, Overrides, Trial
from sweeplet.api.units import parse_quantity
from sweeplet.protocol.queue import FILES_DIR, HOME, QUEUE_FILE, Launch
from sweeplet.workload.code import add_code
from sweeplet.workload.environment import build_probes, find_varying_entries, set_variables
from sweeplet.workload.inheritance import build_inherit_command
from sweeplet.workload.inputs import SAMPLE_ATTEMPT, build_inputs
from sweeplet.workload.manifest import complete_template, template_hash, wrap_in_job
from sweeplet.workload.placeholders import NO_VALUES, TemplateError, escape_dollars
from sweeplet.workload.requirements import add_install
from sweeplet.workload.runner import enable_marks, with_runner
from sweeplet.workload.storage import (
    address_in_pod,
    experiment_folder,
    locate,
    locate_new_checkpoint,
    mount,
)

MAX_LAUNCH_BYTES = 32 * 1024
_HOME_VOLUME, _QUEUE_VOLUME = "sweeplet-home", "sweeplet-queue"
_CONTAINER = "spec.template.spec.containers[0]"


def build_worker_job(experiment: Experiment, name: str, *, lanes: int = 1) -> Json:
    spec = experiment.spec
    template = NO_VALUES.fill(_drop_launch(spec.template))
    template["spec"]["containers"][0]["terminationMessagePolicy"] = "File"
    labels = {names.EXPERIMENT_LABEL: experiment.metadata.name, names.WORKER_LABEL: name}
    complete_template(template, spec, labels=labels, variables={})
    grace = template["spec"].get("terminationGracePeriodSeconds")
    template = with_runner(
        template, experiment, ["work", f"--grace={30 if grace is None else grace}"]
    )
    pod, container = template["spec"], template["spec"]["containers"][0]
    enable_marks(template)
    container["env"] += build_probes(spec.template["spec"]["containers"][0])
    add_code(template, spec)
    shared = (spec.workers and spec.workers.shared) or ()
    options = ["--clean=/tmp", *(f"--shared={path}" for path in shared)]
    options += [f"--scratch={path}" for path in _list_scratch_mounts(pod)]
    if lanes > 1:
        limits = (container.get("resources") or {}).get("limits") or {}
        gpus = parse_quantity(limits.get("nvidia.com/gpu")) or 0
        options += [f"--lanes={lanes}", f"--gpus={int(gpus)}"]
    container["command"] += map(escape_dollars, options)
    add_install(template, experiment, spec.checkpoints)
    _mount_home(pod, container)
    if spec.checkpoints:
        mount(pod, container, locate(spec.checkpoints, experiment_folder(experiment)), FILES_DIR)
    job = wrap_in_job(template, experiment, name=name, owner=owner_reference(experiment))
    annotations = job["metadata"].setdefault("annotations", {})
    annotations[names.TEMPLATE_HASH_ANNOTATION] = template_hash(spec)
    if lanes > 1:
        annotations[names.LANES_ANNOTATION] = str(lanes)
    return job


def _drop_launch(template: Json) -> Json:
    """Return the template without the command and the variables that differ by attempt."""
    first, *others = template["spec"]["containers"]
    entries = first.get("env") or []
    varying = find_varying_entries(entries)
    shared = {key: value for key, value in first.items() if key not in ("command", "args")}
    shared["env"] = [entry for entry in entries if entry not in varying]
    return template | {"spec": template["spec"] | {"containers": [shared, *others]}}


def _list_scratch_mounts(pod: Json) -> list[str]:
    """Return where the first container mounts an emptyDir that no other running one can see."""
    first, *others = pod["containers"]
    others += filter(is_sidecar, pod.get("initContainers") or ())
    shared = {mount.get("name") for each in others for mount in each.get("volumeMounts") or ()}
    own = {each.get("name") for each in pod["volumes"] if "emptyDir" in each} - shared
    return [str(each.get("mountPath")) for each in first["volumeMounts"] if each.get("name") in own]


def _mount_home(pod: Json, container: Json) -> None:
    """Mount the worker's own folder, and its queue from the pod's annotation."""
    directory, _, file = QUEUE_FILE.rpartition("/")
    field = {"fieldPath": f"metadata.annotations['{names.QUEUE_ANNOTATION}']"}
    pod["volumes"] += [
        {"name": _HOME_VOLUME, "emptyDir": {}},
        {"name": _QUEUE_VOLUME, "downwardAPI": {"items": [{"path": file, "fieldRef": field}]}},
    ]
    container["volumeMounts"] = [
        {"name": _HOME_VOLUME, "mountPath": HOME},
        *container["volumeMounts"],
        {"name": _QUEUE_VOLUME, "mountPath": directory, "readOnly": True},
    ]


def build_launch(experiment: Experiment, trial: Trial, attempt: Attempt) -> Launch:
    """Return what a worker needs to start this attempt: its command, variables and files."""
    spec, status = experiment.spec, trial.status
    container, inputs = spec.template["spec"]["containers"][0], build_inputs(spec, trial, attempt)
    fill = inputs.placeholders.fill
    entries = find_varying_entries(container.get("env") or [], inputs.variables)
    environment = set_variables(fill(entries, f"{_CONTAINER}.env"), inputs.variables)
    launch: Launch = {
        "command": [
            word or ""
            for field in ("command", "args")
            for word in fill(container.get(field) or [], f"{_CONTAINER}.{field}")
        ],
        "env": [(entry["name"], entry.get("value") or "") for entry in environment],
    }
    if status.checkpoint and not status.checkpoint.url:
        launch["checkpoint"] = _address_in_worker(status.checkpoint)
    if spec.logs and spec.logs.keep and status.logs:
        launch["logs"] = _address_in_worker(status.logs)
        launch["maxLogBytes"] = spec.logs.max_bytes
    if trial.spec.parent and status.checkpoint:
        launch["prepare"] = build_inherit_command(trial.spec.parent.path, status.checkpoint)
    return launch


def _address_in_worker(place: Checkpoint) -> str:
    return address_in_pod(place, f"{FILES_DIR}/{place.path.partition('/')[2]}")


def fits_a_worker(experiment: Experiment, trial: Trial) -> bool:
    """Whether the trial's next attempt can run in the pod that all workers share."""
    store, overrides = experiment.spec.checkpoints, trial.status.overrides or Overrides()
    checkpoint = trial.status.checkpoint or locate_new_checkpoint(experiment, trial)
    if overrides.memory or overrides.cpu or overrides.image or overrides.avoid_nodes:
        return False
    if trial.spec.parent and store and store.copy_image:
        return False
    if checkpoint and not _is_within_reach(checkpoint, experiment):
        return False
    started = trial.but(status=trial.status.but(checkpoint=checkpoint))
    try:
        launch = build_launch(experiment, started, SAMPLE_ATTEMPT.but(fidelity=1))
    except TemplateError:
        return False
    return len(json.dumps(launch)) <= MAX_LAUNCH_BYTES


def _is_within_reach(place: Checkpoint, experiment: Experiment) -> bool:
    """Whether a worker can reach the place: at a URL, or in the folder that it mounts."""
    store = experiment.spec.checkpoints
    return bool(place.url) or (
        store is not None
        and place.claim_name == store.claim_name
        and place.path.partition("/")[0] == experiment_folder(experiment)
    )
