"""Where an Experiment's files lie, on a claim or in an object store, and how a pod reaches them.

<folder>/<number>-<generation>/    a trial's checkpoint directory
<folder>/logs/<number>/            its kept logs, which discarding a checkpoint leaves alone
<folder>/packages/                 the installed requirements, as a cache

After a restore, a new checkpoint directory ends with `-<uid>`. The original may have run on after
the backup, and left another point's checkpoint under the same number.
"""

import re

from sweeplet.api.experiment import Experiment
from sweeplet.api.identity import find_identity
from sweeplet.api.model import Json
from sweeplet.api.spec import Checkpoints
from sweeplet.api.trial import Checkpoint, Trial

CHECKPOINT_DIR = "/sweeplet/checkpoint"
LOGS_DIR = "/sweeplet/logs"
LOGS_FOLDER = "logs"
PACKAGES_FOLDER = "packages"
CHECKPOINT_NAME = re.compile(
    "(?P<number>[1-9][0-9]*)-(?P<generation>[1-9][0-9]{0,8})(?P<restore>(-[0-9a-f]{8})?)"
)
_VOLUME = "sweeplet-checkpoints"


def experiment_folder(experiment: Experiment) -> str:
    """Return the folder, from the store's root, that holds all of the Experiment's files."""
    return find_identity(experiment).folder


def locate(store: Checkpoints | Checkpoint, path: str) -> Checkpoint:
    """Return another path in the same store."""
    return Checkpoint(claim_name=store.claim_name, url=store.url, path=path)


def locate_new_checkpoint(experiment: Experiment, trial: Trial) -> Checkpoint | None:
    """Return the directory for the trial's next checkpoint, if the Experiment has a store."""
    if experiment.spec.checkpoints is None:
        return None
    generation = trial.status.counters.discarded_checkpoints + 1
    identity = find_identity(experiment)
    restore = f"-{experiment.metadata.uid[:8]}" if identity.restored else ""
    path = f"{identity.folder}/{trial.spec.number}-{generation}{restore}"
    return locate(experiment.spec.checkpoints, path)


def locate_logs(checkpoint: Checkpoint, number: int) -> Checkpoint:
    """Return where the logs are kept of the trial with this checkpoint and number."""
    folder = checkpoint.path.partition("/")[0]
    return locate(checkpoint, f"{folder}/{LOGS_FOLDER}/{number}")


def address_in_pod(place: Checkpoint, mount_path: str) -> str:
    """Return the place's URL, or else the path at which `mount` puts it in a pod."""
    return place.address if place.url else mount_path


def mount(
    pod: Json,
    container: Json,
    place: Checkpoint,
    mount_path: str,
    *,
    volume_name: str = _VOLUME,
    read_only: bool = False,
) -> None:
    """Mount the place in a container if it is on a claim. An object store needs no mount."""
    if place.url:
        return
    # A claim that is listed as two volumes keeps the pod from starting.
    volumes = pod["volumes"] = pod.get("volumes") or []
    claims = {(v.get("persistentVolumeClaim") or {}).get("claimName"): v for v in volumes}
    volume = claims.get(place.claim_name)
    if volume is None:
        volume = {"name": volume_name, "persistentVolumeClaim": {"claimName": place.claim_name}}
        volumes.append(volume)
    container["volumeMounts"] = [
        *(container.get("volumeMounts") or ()),
        {"name": volume.get("name"), "mountPath": mount_path, "subPath": place.path}
        | ({"readOnly": True} if read_only else {}),
    ]
