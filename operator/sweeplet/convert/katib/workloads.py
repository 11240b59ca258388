"""The kinds of `trialSpec` whose pods one template can describe, and where each keeps it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sweeplet.convert.fields import Fields
from sweeplet.convert.katib.frameworks import FRAMEWORKS, Framework

_REPLICA_HOST = re.compile(r"-(master|worker)-\d+\b")
_OTHER_KINDS = "Use a batch/v1 Job, and set podsPerTrial in the result if it needs several pods"


@dataclass(frozen=True, kw_only=True)
class Workload:
    template: Fields
    limits: Fields
    """The object that holds `backoffLimit` and `activeDeadlineSeconds`."""
    success: str
    """The type of the condition that says it has succeeded."""
    env: dict[str, str] = field(default_factory=dict)
    """What its own controller would have set in the container."""
    pods: int | None = None
    """The value of `podsPerTrial`."""


def read_workload(job: Fields) -> Workload | None:
    """Return the pod template and limits of a `trialSpec`, or None if it is refused."""
    kind = f"{job.get('apiVersion', str)} {job.get('kind', str)}"
    if kind == "batch/v1 Job":
        return _read_job(job.get_object("spec"))
    if kind == "trainer.kubeflow.org/v1alpha1 TrainJob":
        return _read_train_job(job.get_object("spec"))
    if kind in FRAMEWORKS:
        return _read_replicas(job.get_object("spec"), FRAMEWORKS[kind])
    job.refuse("kind", f"{kind} has no equivalent. {_OTHER_KINDS}")
    return None


def _read_job(spec: Fields) -> Workload:
    for key in ("completions", "parallelism"):
        if spec.get_int(key, 1) != 1:
            spec.refuse(key, "cannot be imported. Remove it, and set podsPerTrial in the result")
    if "backoffLimit" not in spec:
        spec.warn("backoffLimit", "a Job retries 6 times by default; failurePolicy.retries is 0")
    return Workload(template=spec.get_object("template"), limits=spec, success="Complete")


def _read_train_job(spec: Fields) -> Workload | None:
    """Read a TrainJob. Most of its pod is in a runtime, which only the cluster has."""
    runtime, trainer = spec.get_object("runtimeRef").get("name", str), spec.get_object("trainer")
    pods, is_torch = trainer.get_int("numNodes", 1, least=1), "torch" in runtime
    if pods > 1 and not is_torch:
        trainer.refuse("numNodes", _explain_too_many(pods))
        return None
    if "initializer" in spec:
        spec.refuse("initializer", "has no equivalent. Remove it, and add an init container later")
    spec.warn("runtimeRef", f"{runtime} is in a cluster. Copy what it adds into the template")
    container = {
        "name": "node",
        **{key: trainer.get_raw(key) for key in ("image", "command", "args", "env")},
        "resources": trainer.get_raw("resourcesPerNode"),
    }
    processes = trainer.get_raw("numProcPerNode")
    return Workload(
        template=spec.derive("trainer", {"spec": {"containers": [container]}}),
        limits=spec,
        success="Complete",
        env={"PET_NPROC_PER_NODE": str(processes)} if processes else {},
        pods=pods if is_torch else None,
    )


def _read_replicas(spec: Fields, framework: Framework) -> Workload | None:
    roles = spec.get_object(framework.key)
    listed = {name: roles.get_object(name) for name in roles if name in roles}
    replicas = {name: each for name, each in listed.items() if each.get_int("replicas", 1)}
    pods = sum(each.get_int("replicas", 1) for each in replicas.values())
    if pods == 0:
        raise spec.error(framework.key, "must have at least one replica")
    if pods > 1 and not framework.spans_pods:
        spec.refuse(framework.key, _explain_too_many(pods))
        return None
    if "elasticPolicy" in spec:
        spec.refuse("elasticPolicy", "has no equivalent: the number of pods is fixed. Remove it")
    (first_name, first), *others = replicas.items()
    template = first.get("template", dict)
    for _, other in others:
        for path in _find_differences(template, other.get("template", dict), "template"):
            other.refuse(
                path,
                f"differs from {first_name}'s, but a trial's pods share one template. Make them "
                "the same, and have the program go by RANK",
            )
    if pods > 1 and _REPLICA_HOST.search(json.dumps(template)):
        first.warn("template", "if it names a replica's host, write ${trial.leader} for the first")
    for each in (
        each for each in replicas.values() if each.get("restartPolicy", str, "") != "Never"
    ):
        each.warn("restartPolicy", "a container is never restarted. Use failurePolicy.retries")
    return Workload(
        template=first.get_object("template"),
        limits=spec.get_object("runPolicy"),
        success="Succeeded",
        env=framework.build_env(spec, template, pods),
        pods=pods if pods > 1 else None,
    )


def _explain_too_many(pods: int) -> str:
    return (
        f"a job of {pods} pods can be imported only for PyTorch and JAX. Keep one replica. The "
        "result can then have podsPerTrial, if the program needs only its rank and pod 0's address"
    )


def _find_differences(one: Any, other: Any, path: str) -> Iterator[str]:
    if isinstance(one, dict) and isinstance(other, dict):
        for key in one | other:
            yield from _find_differences(one.get(key), other.get(key), f"{path}.{key}")
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from _find_differences(*pair, f"{path}[{index}]")
    elif one != other:
        yield path
