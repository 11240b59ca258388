"""Kubeflow's training jobs, and the variables that its training operator gives each of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sweeplet.api.model import Json
from sweeplet.convert.fields import Fields

_RANK, _PODS, _LEADER = "${trial.rank}", "${trial.pods}", "${trial.leader}"


class Framework(NamedTuple):
    key: str
    """The field that holds its replicas."""
    build_env: Callable[[Fields, Json, int], dict[str, str]] = lambda _spec, _template, _pods: {}
    spans_pods: bool = False
    """Its pods have one role, and need no address but the first pod's."""


def _build_torch_env(spec: Fields, template: Json, pods: int) -> dict[str, str]:
    """Return the plain names for `init_process_group`, and the PET_ ones for torchrun."""
    port = _find_port(template, "pytorchjob-port") or "23456"
    processes = str(spec.get_raw("nprocPerNode") or "auto")
    size = pods * int(processes) if processes.isdecimal() and len(processes) < 10 else pods
    env = _build_master_env(port) | {"PET_MASTER_PORT": port, "PET_NPROC_PER_NODE": processes}
    return env | ({"WORLD_SIZE": str(size)} if size != pods or pods == 1 else {})


def _build_xgboost_env(_spec: Fields, template: Json, _pods: int) -> dict[str, str]:
    return _build_master_env(_find_port(template, "xgboostjob-port") or "9999")


def _build_master_env(port: str) -> dict[str, str]:
    return {"MASTER_ADDR": _LEADER, "MASTER_PORT": port, "WORLD_SIZE": _PODS, "RANK": _RANK}


def _build_jax_env(_spec: Fields, template: Json, _pods: int) -> dict[str, str]:
    return {
        "COORDINATOR_ADDRESS": _LEADER,
        "COORDINATOR_PORT": _find_port(template, "jaxjob-port") or "6666",
        "NUM_PROCESSES": _PODS,
        "PROCESS_ID": _RANK,
    }


def _build_paddle_env(_spec: Fields, template: Json, _pods: int) -> dict[str, str]:
    return {
        "PADDLE_JOB_ID": "${trial.name}",
        "PADDLE_NNODES": _PODS,
        "PADDLE_MASTER": f"127.0.0.1:{_find_port(template, 'master') or 36543}",
    }


def _find_port(node: Any, name: str) -> str | None:
    """Return the number of the container port with this name, anywhere in a pod template."""
    if isinstance(node, dict):
        if node.get("name") == name and "containerPort" in node:
            return str(node["containerPort"])
        node = list(node.values())
    children = node if isinstance(node, list) else ()
    return next(filter(None, (_find_port(child, name) for child in children)), None)


FRAMEWORKS = {
    "kubeflow.org/v1 PyTorchJob": Framework(
        "pytorchReplicaSpecs", _build_torch_env, spans_pods=True
    ),
    "kubeflow.org/v1 JAXJob": Framework("jaxReplicaSpecs", _build_jax_env, spans_pods=True),
    "kubeflow.org/v1 XGBoostJob": Framework("xgbReplicaSpecs", _build_xgboost_env),
    "kubeflow.org/v1 PaddleJob": Framework("paddleReplicaSpecs", _build_paddle_env),
    "kubeflow.org/v1 TFJob": Framework("tfReplicaSpecs"),
    "kubeflow.org/v1 MXJob": Framework("mxReplicaSpecs"),
    "kubeflow.org/v1 MPIJob": Framework("mpiReplicaSpecs"),
    "kubeflow.org/v2beta1 MPIJob": Framework("mpiReplicaSpecs"),
}
