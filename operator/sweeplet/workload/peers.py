"""How the pods of one attempt find each other.

An Indexed Job names its hosts `<job>-<rank>`, and a headless Service puts those names in the DNS.
"""

from typing import NamedTuple

from sweeplet.api import names
from sweeplet.api.attempt import Attempt
from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.ownership import build_owned_metadata
from sweeplet.api.units import parse_quantity
from sweeplet.workload.environment import set_variables
from sweeplet.workload.placeholders import PodField

_RANK = PodField("SWEEPLET_RANK", f"metadata.annotations['{names.COMPLETION_INDEX_ANNOTATION}']")
_TORCH_PORT = 29500
_GPUS = ("nvidia.com/gpu", "amd.com/gpu")


class Peers(NamedTuple):
    rank: int | PodField
    pods: int
    leader: str

    @property
    def variables(self) -> Json:
        return {
            _RANK.variable: self.rank,
            "SWEEPLET_PODS": self.pods,
            "SWEEPLET_LEADER": self.leader,
        }

    def build_torch_defaults(self, container: Json) -> Json:
        """Return PyTorch's variables that the container does not set itself.

        `torchrun` takes the default of each of its flags from `PET_<FLAG>`. Lightning starts its
        own processes, and reads the others.
        """
        limits = (container.get("resources") or {}).get("limits") or {}
        gpus = sum(parse_quantity(limits.get(resource)) or 0 for resource in _GPUS)
        defaults = {
            "PET_NPROC_PER_NODE": int(gpus) or None,
            "PET_NNODES": self.pods,
            "PET_NODE_RANK": self.rank,
            "PET_MASTER_ADDR": self.leader,
            "PET_MASTER_PORT": _TORCH_PORT,
            "NODE_RANK": self.rank,
            "MASTER_ADDR": self.leader,
            "MASTER_PORT": _TORCH_PORT,
        }
        own = {entry["name"] for entry in container.get("env") or ()}
        return {
            name: value for name, value in defaults.items() if value is not None and name not in own
        }


def find_peers(experiment: str, attempt: Attempt) -> Peers:
    if not attempt.ranks:
        return Peers(rank=0, pods=1, leader="localhost")
    return Peers(_RANK, len(attempt.ranks), f"{attempt.job}-0.{names.service_name(experiment)}")


def build_service(experiment: Experiment) -> Json:
    labels = {names.EXPERIMENT_LABEL: experiment.metadata.name}
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": build_owned_metadata(experiment, names.service_name(experiment.metadata.name)),
        # A pod may be unready until it has met its peers.
        "spec": {"clusterIP": "None", "selector": labels, "publishNotReadyAddresses": True},
    }


def spread_over_pods(job: Json, experiment: str, pods: int) -> None:
    """Turn a Job of one pod into an Indexed Job. Its pods need the Service of `build_service`."""
    spec, pod = job["spec"], job["spec"]["template"]["spec"]
    # A pod's own failure ends only its index. If it failed the Job, the Job controller would
    # delete the other pods, and their logs with them.
    del spec["backoffLimit"]
    spec |= {
        "completionMode": "Indexed",
        "completions": pods,
        "parallelism": pods,
        "backoffLimitPerIndex": 0,
    }

    pod["subdomain"] = names.service_name(experiment)
    if pod.get("hostNetwork") and pod.get("dnsPolicy") != "None":
        pod["dnsPolicy"] = "ClusterFirstWithHostNet"
    for container in (*(pod.get("initContainers") or ()), *pod["containers"]):
        container["env"] = set_variables(container.get("env") or [], {_RANK.variable: _RANK})
