"""The container that installs the requirements, and the volume in which it leaves them."""

from itertools import takewhile

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.names import INSTALL_CONTAINER
from sweeplet.api.packages import find_latest_packages, find_packages, find_python
from sweeplet.api.spec import Checkpoints
from sweeplet.api.trial import Checkpoint
from sweeplet.protocol.pod import PACKAGES_VARIABLE, RUNNER_COMMAND
from sweeplet.workload.inheritance import INHERIT_CONTAINER
from sweeplet.workload.placeholders import escape_dollars
from sweeplet.workload.storage import (
    PACKAGES_FOLDER,
    address_in_pod,
    experiment_folder,
    locate,
    mount,
)

PACKAGES_DIR = "/sweeplet/packages"
_VOLUME, _CACHE_DIR = "sweeplet-packages", "/sweeplet/package-cache"
# With the trial's own resources, the pod keeps its size and its class of service.
_FIELDS = (
    *("image", "imagePullPolicy", "securityContext", "resources", "terminationMessagePath"),
    *("env", "envFrom", "volumeMounts"),
)


def add_install(
    template: Json, experiment: Experiment, store: Checkpoints | Checkpoint | None
) -> None:
    """Install before the first container starts. That must already unpack the code."""
    if not (experiment.spec.requirements and experiment.spec.code_name):
        return
    pod, own = template["spec"], template["spec"]["containers"][0]
    installer = build_installer(pod, experiment, store)
    # After the user's, since a sidecar may be the way to the index. PBT's may need a driver.
    inits = pod.get("initContainers") or []
    later = [each for each in inits if each.get("name") == INHERIT_CONTAINER]
    pod["initContainers"] = [*(each for each in inits if each not in later), installer, *later]
    for each in (own, *later):
        if each["command"][: len(RUNNER_COMMAND)] == RUNNER_COMMAND:
            _mount_packages(each)


def build_installer(
    pod: Json, experiment: Experiment, store: Checkpoints | Checkpoint | None
) -> Json:
    """Return a container like the pod's first, which installs. The pod gets its volumes."""
    spec, own = experiment.spec, pod["containers"][0]
    installer = {key: own[key] for key in _FIELDS if key in own}
    installer |= {"name": INSTALL_CONTAINER, "terminationMessagePolicy": "FallbackToLogsOnError"}
    add_packages_volume(pod, installer)
    options = {
        "file": spec.requirements,
        "code": spec.code_name,
        "python": find_python(spec),
        "image": own.get("image"),
    }
    if packages := find_packages(experiment):
        options["exactly"] = packages.to_text()
    elif packages := find_latest_packages(experiment):
        options["prefer"] = packages.to_text()
    if store:
        cache = locate(store, f"{experiment_folder(experiment)}/{PACKAGES_FOLDER}")
        mount(pod, installer, cache, _CACHE_DIR)
        options["cache"] = address_in_pod(cache, _CACHE_DIR)
    unpack, *rest = own["command"][len(RUNNER_COMMAND) :]
    installer["command"] = [
        *RUNNER_COMMAND,
        "install",
        *(escape_dollars(f"--{name}={value}") for name, value in options.items()),
        "--",
        unpack,
        *takewhile(lambda word: word.startswith("--"), rest),
    ]
    return installer


def list_own_containers(pod: Json) -> list[Json]:
    """Return the trial's container and any that installs for it, which must run the same image."""
    inits = pod.get("initContainers") or ()
    return [pod["containers"][0], *(c for c in inits if c.get("name") == INSTALL_CONTAINER)]


def add_packages_volume(pod: Json, container: Json) -> None:
    pod["volumes"] = [*pod["volumes"], {"name": _VOLUME, "emptyDir": {}}]
    _mount_packages(container)


def _mount_packages(container: Json) -> None:
    variable = {"name": PACKAGES_VARIABLE, "value": f"{PACKAGES_DIR}/venv"}
    container["env"] = [*(container.get("env") or ()), variable]
    mounts = container["volumeMounts"]
    container["volumeMounts"] = [*mounts, {"name": _VOLUME, "mountPath": PACKAGES_DIR}]
