"""The init container that starts a PBT member's directory from its parent's checkpoint."""

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.trial import Checkpoint, Trial
from sweeplet.protocol.pod import RUNNER_COMMAND
from sweeplet.protocol.queue import FILES_DIR
from sweeplet.workload.placeholders import escape_dollars
from sweeplet.workload.runner import with_runner
from sweeplet.workload.scripts import INHERIT_SCRIPT
from sweeplet.workload.storage import locate, mount

INHERIT_CONTAINER = "sweeplet-inherit"
# With the trial's own resources, the pod keeps its size and its class of service.
_FIELDS = ("image", "imagePullPolicy", "securityContext", "resources")
_CREDENTIALS = ("env", "envFrom", "volumeMounts")


def inherits_by_runner(trial: Trial) -> bool:
    return bool(trial.spec.parent and trial.status.checkpoint and trial.status.checkpoint.url)


def add_inheritance(template: Json, experiment: Experiment, trial: Trial) -> None:
    """Add the init container that copies the parent's checkpoint, if the trial has a parent.

    Every attempt has it, since only the store knows whether an earlier copy was completed.
    """
    parent, place, store = trial.spec.parent, trial.status.checkpoint, experiment.spec.checkpoints
    if parent is None or place is None:
        return
    pod = template["spec"]
    own, fields = pod["containers"][0], _FIELDS + (_CREDENTIALS if place.url else ())
    container = {key: own[key] for key in fields if key in own}
    container |= {"name": INHERIT_CONTAINER, "terminationMessagePolicy": "FallbackToLogsOnError"}
    if store and store.copy_image:
        container["image"] = store.copy_image
    if place.url:
        alone = with_runner({"spec": pod | {"containers": [container]}}, experiment, ())
        (container,), pod["volumes"] = alone["spec"]["containers"], alone["spec"]["volumes"]
    else:
        mount(pod, container, locate(place, place.path.partition("/")[0]), FILES_DIR)
    container["command"] = build_inherit_command(parent.path, place)
    # Last, because a sidecar of the user's may be the way to the store.
    pod["initContainers"] = [*(pod.get("initContainers") or ()), container]


def build_inherit_command(parent_path: str, place: Checkpoint) -> list[str]:
    """Return the command that copies. It needs the runner, or the claim's folder at FILES_DIR."""
    if place.url:
        command = [*RUNNER_COMMAND, "inherit", locate(place, parent_path).address, place.address]
    else:
        source, target = (path.partition("/")[2] for path in (parent_path, place.path))
        command = ["sh", "-c", INHERIT_SCRIPT, "inherit", FILES_DIR, source, target]
    return [*map(escape_dollars, command)]
