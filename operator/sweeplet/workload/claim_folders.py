"""The init container that makes a pod's folders on the claim, as the pod's own user.

The kubelet would make a missing `subPath` as root. A user could then not write to it unless the
claim's root is writable for others, and a server that squashes root refuses to make it at all.
"""

from itertools import takewhile

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.names import FOLDERS_CONTAINER, LOCAL_NAMESPACE
from sweeplet.protocol.pod import RUNNER_COMMAND
from sweeplet.workload.inheritance import INHERIT_CONTAINER
from sweeplet.workload.placeholders import escape_dollars
from sweeplet.workload.storage import CHECKPOINT_DIR, experiment_folder

_ROOT = "/sweeplet/claim"
# With the trial's own resources, the pod keeps its size and its class of service.
# Its variables and volumes may be what provides `python3`.
_FIELDS = ("image", "imagePullPolicy", "securityContext", "resources", "env", "envFrom")
# The folders get the root's mode, as the kubelet's do. What cannot be made is left to the kubelet.
_IN_PYTHON = """
import contextlib, os, sys
os.umask(~os.stat(sys.argv[1]).st_mode & 0o077)
for path in sys.argv[2:]:
    with contextlib.suppress(OSError):
        os.makedirs(os.path.join(sys.argv[1], path))
"""
_IN_A_SHELL = 'cd "$0" && umask "$(printf %o $((~0$(stat -c %a .) & 077)))" && mkdir -p "$@"; true'


def make_folders_first(pod: Json, experiment: Experiment, *, has_shell: bool = False) -> None:
    """Add the container if the template names a user other than root.

    It needs `python3` or a shell, so a pod that is not known to have either goes without.
    """
    own, inits = pod["containers"][0], pod.get("initContainers") or []
    identity = (pod.get("securityContext") or {}) | (own.get("securityContext") or {})
    is_user = identity.get("runAsUser") or identity.get("runAsNonRoot")
    has_python = (own.get("command") or [])[: len(RUNNER_COMMAND)] == RUNNER_COMMAND
    if experiment.metadata.namespace == LOCAL_NAMESPACE:
        return
    if not (is_user and (has_python or has_shell)):
        return
    inherits = any(each.get("name") == INHERIT_CONTAINER for each in inits)
    mounts = [
        mount
        for each in (*inits, own)
        for mount in _list_folder_mounts(each, experiment)
        if not (inherits and mount["mountPath"] == CHECKPOINT_DIR)  # The copy makes that one.
    ]
    if not mounts:
        return
    volume = mounts[0]["name"]
    paths = sorted({mount["subPath"] for mount in mounts if mount["name"] == volume})
    program = ["python3", "-Ic", _IN_PYTHON] if has_python else ["sh", "-c", _IN_A_SHELL]
    folders = _list_folder_mounts(own, experiment)
    others = [mount for mount in own.get("volumeMounts") or () if mount not in folders]
    container = {key: own[key] for key in _FIELDS if key in own} | {
        "name": FOLDERS_CONTAINER,
        "command": [*map(escape_dollars, [*program, _ROOT, *paths])],
        "volumeMounts": [*others, {"name": volume, "mountPath": _ROOT}],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    earlier = [*takewhile(lambda each: not _list_folder_mounts(each, experiment), inits)]
    pod["initContainers"] = [*earlier, container, *inits[len(earlier) :]]


def _list_folder_mounts(container: Json, experiment: Experiment) -> list[Json]:
    folder, mounts = experiment_folder(experiment), container.get("volumeMounts") or ()
    return [mount for mount in mounts if str(mount.get("subPath")).partition("/")[0] == folder]
