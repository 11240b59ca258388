"""The Job that runs an attempt again, and what it needs.

None of it has the Experiment's label, so the operator never sees it. It shares no object with the
search, so it also runs where the search no longer is.
"""

import base64
import secrets
from dataclasses import dataclass, replace
from functools import partial

from sweeplet.api.model import Json
from sweeplet.api.names import EXPERIMENT_LABEL, GROUP, TRIAL_LABEL
from sweeplet.api.packages import find_packages, with_packages
from sweeplet.api.trial import Checkpoint
from sweeplet.kube.api import CONFIG_MAP, SERVICE, Kind
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.source import Source
from sweeplet.operations.code import stored
from sweeplet.operations.code.shipping import read_bundle
from sweeplet.operations.errors import SweepletError
from sweeplet.operations.reproduce.original import Original
from sweeplet.protocol.code_bundle import KEY, read_stored_digest
from sweeplet.workload.code import with_code
from sweeplet.workload.config_maps import build_config_map
from sweeplet.workload.peers import build_service
from sweeplet.workload.requirements import list_own_containers
from sweeplet.workload.runner import build_runner_config_map, uses_runner

LABEL = f"{GROUP}/reproduction"
_SECONDS_KEPT = 600


@dataclass(frozen=True)
class Objects:
    job: Json
    dependents: list[tuple[Kind, Json]]
    differences: list[str]


def provide_stored_code(caller: Caller, original: Original) -> Original:
    """See that today's store has the attempt's code, and return the original with that store.

    The one that the attempt had may be gone, or in another cluster.
    """
    spec = original.experiment.spec
    if not (digest := read_stored_digest(original.attempt.code)):
        return original
    if not (place := original.search.spec.checkpoints or spec.checkpoints):
        raise SweepletError("the attempt's code is in a store that is no longer on record")
    experiment = original.experiment.but(spec=spec.but(checkpoints=place))
    with caller.progress() as progress:
        fetch = partial(stored.fetch, caller.source, original.search, digest, progress)
        with stored.open_code_store(caller.session, experiment, place, writable=True) as store:
            stored.provide(store, digest, fetch, progress)
    return replace(original, experiment=experiment)


def build_objects(source: Source, original: Original, namespace: str) -> Objects:
    name = f"{original.trial.metadata.name[:40].rstrip('-')}-again-{secrets.token_hex(3)}"
    attempt, trial = original.attempt, original.trial
    copied = None if read_stored_digest(attempt.code) else attempt.code
    experiment = with_code(original.experiment, f"{name}-code" if copied else attempt.code)
    experiment = with_packages(experiment, find_packages(original.experiment))
    experiment = experiment.but(metadata=experiment.metadata.but(name=name, namespace=namespace))
    job = replace(
        original,
        experiment=experiment,
        trial=trial.but(spec=trial.spec.but(experiment=name)),
        attempt=attempt.but(job=name),
    ).build_job(Checkpoint(claim_name=name, path="checkpoint"))
    pod = job["spec"]["template"]["spec"]
    for volume in pod.get("volumes") or ():
        if volume.get("persistentVolumeClaim") == {"claimName": name}:
            volume["emptyDir"] = {}
            del volume["persistentVolumeClaim"]
    # The command deletes the Job, unless it is killed outright.
    job["spec"]["ttlSecondsAfterFinished"] = _SECONDS_KEPT
    own, *installers = list_own_containers(pod)
    if original.attempt.resources:  # They include the pod's own.
        pod.pop("resources", None)
    differences = _pin_container(own, original)
    for installer in installers:
        _pin_container(installer, original)

    dependents = []
    if uses_runner(experiment.spec, attempt):
        dependents.append((CONFIG_MAP, build_runner_config_map(experiment)))
    if copied:
        archive = base64.b64encode(read_bundle(source, copied).archive).decode()
        copy = build_config_map(experiment, f"{name}-code", {}) | {"binaryData": {KEY: archive}}
        dependents.append((CONFIG_MAP, copy))
    if attempt.ranks:
        # No operator is there to stop the peers of a pod that has failed.
        job["spec"]["maxFailedIndexes"] = 0
        service = build_service(experiment)
        service["spec"]["selector"] = {LABEL: name}
        dependents.append((SERVICE, service))
        if experiment.spec.checkpoints:
            differences.append("the pods do not share their checkpoint directory")
    for each in (job, job["spec"]["template"], *(body for _, body in dependents)):
        labels = each["metadata"]["labels"].items()
        kept = {key: value for key, value in labels if key not in (EXPERIMENT_LABEL, TRIAL_LABEL)}
        each["metadata"]["labels"] = kept | {LABEL: name}
    return Objects(job, dependents, differences)


def _pin_container(container: Json, original: Original) -> list[str]:
    if original.attempt.resources:
        container["resources"] = original.attempt.resources
    if original.pullable_image and container.get("imagePullPolicy") != "Never":
        container["image"] = original.pullable_image
        return []
    return [f"no digest that can be pulled is on record, so this run uses {container['image']}"]
