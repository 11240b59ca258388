"""What a pod that trains needs on a GPU cluster, and Kubernetes does not give it by default."""

from pathlib import PurePosixPath

from sweeplet.api.model import Json
from sweeplet.api.names import INSTALL_CONTAINER
from sweeplet.api.spec import ExperimentSpec
from sweeplet.workload.inheritance import INHERIT_CONTAINER

SHARED_MEMORY_VOLUME, _SHARED_MEMORY = "sweeplet-shm", PurePosixPath("/dev/shm")
_DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
_OURS = (INSTALL_CONTAINER, INHERIT_CONTAINER)


def add_gpu_defaults(template: Json, spec: ExperimentSpec) -> None:
    if spec.checkpoints is None:  # Consolidation would throw all its training away.
        template["metadata"]["annotations"].setdefault(_DO_NOT_DISRUPT, "true")
    _enlarge_shared_memory(template["spec"])


def _enlarge_shared_memory(pod: Json) -> None:
    """Replace the runtime's /dev/shm of 64 MB, which is too small for DataLoader and NCCL.

    The template's containers go on sharing it. What it holds counts against memory limits.
    """
    inits = (each for each in pod.get("initContainers") or () if each.get("name") not in _OURS)
    containers = [*pod["containers"], *inits]
    lacking = [each for each in containers if not _mounts_shared_memory(each)]
    if pod.get("hostIPC") or _mounts_shared_memory(containers[0]):
        return
    volume = {"name": SHARED_MEMORY_VOLUME, "emptyDir": {"medium": "Memory"}}
    pod["volumes"] = [*(pod.get("volumes") or ()), volume]
    mount = {"name": SHARED_MEMORY_VOLUME, "mountPath": str(_SHARED_MEMORY)}
    for each in lacking:
        each["volumeMounts"] = [*(each.get("volumeMounts") or ()), mount]


def _mounts_shared_memory(container: Json) -> bool:
    paths = (str(mount.get("mountPath")) for mount in container.get("volumeMounts") or ())
    return any(_SHARED_MEMORY.is_relative_to(path) for path in paths)


def forbid_nodes(pod: Json, nodes: tuple[str, ...]) -> None:
    """Require a node other than these, on top of whatever the template requires."""
    others = [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in nodes]
    key, affinity = "requiredDuringSchedulingIgnoredDuringExecution", pod.get("affinity") or {}
    own = affinity.get("nodeAffinity") or {}
    terms = [
        term | {"matchFields": [*(term.get("matchFields") or ()), *others]}
        for term in (own.get(key) or {}).get("nodeSelectorTerms") or [{}]
    ]
    pod["affinity"] = affinity | {"nodeAffinity": own | {key: {"nodeSelectorTerms": terms}}}
