"""A restart among many finished Experiments, which are seeded through the API, and a new search."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import pairwise, product
from time import monotonic
from typing import Any
from urllib.parse import quote

from benchmarks.cluster.lab import Lab, Row, usage
from benchmarks.cluster.loud import LEASE_GIVEN_UP_AFTER, watch_lease
from benchmarks.cluster.scale import PARAMETERS, SCRIPT
from sweeplet.api.names import API_VERSION, EXPERIMENT_LABEL
from sweeplet.kube.api import EXPERIMENT, JOB, TRIAL
from tests.e2e.kubectl import OPERATOR_PODS, Cluster, Object, operator_metrics
from tests.e2e.manifests import experiment

_EXPERIMENTS = int(os.environ.get("RESTART_EXPERIMENTS", "500"))
_TRIALS_EACH = int(os.environ.get("RESTART_TRIALS_EACH", "100"))
_NAMES = [f"old{number}" for number in range(_EXPERIMENTS)]
_FIRST_JOB_SECONDS = 30
_MEMORY_LIMIT_MEGABYTES = 2**30 / 1e6
_MODEL = "seed-model"
_CRD = "trials.sweeplet.dev"


async def among_many_experiments(lab: Lab) -> AsyncIterator[Row]:
    spec = {"parameters": PARAMETERS, "search": None, "budget": {"trials": 1}}
    alone = await _time_first_job(lab, _MODEL, monotonic(), **spec)
    model = await lab.finished(_MODEL)
    cluster = Cluster()
    cluster.stop_operator()
    try:
        await _seed(lab, model, lab.kubectl.get("swtrial", f"{_MODEL}-1"))
        async for row in _restart(lab, cluster, alone):
            yield row
    finally:
        cluster.stop_operator()  # It would follow each deletion with a write.
        await _delete_seeded_trials(lab)
        lab.clear()
        cluster.start_operator()


async def _restart(lab: Lab, cluster: Cluster, alone: float) -> AsyncIterator[Row]:
    renewals: dict[datetime, str] = {}
    began, began_at = monotonic(), datetime.now().astimezone()
    cluster.operator.run("scale", "deployment/sweeplet", "--replicas=1")
    async with asyncio.TaskGroup() as tasks:
        watching = tasks.create_task(watch_lease(lab, renewals))
        from_start = await _time_first_job(lab, "at-once", began)
        meanwhile = await _time_first_job(lab, "meanwhile", monotonic())
        await asyncio.to_thread(cluster.operator.until, _has_caught_up, "every first pass", 600)
        caught_up, after = monotonic() - began, usage()
        watching.cancel()

    work = f"A restart with {_EXPERIMENTS} Experiments and {_EXPERIMENTS * _TRIALS_EACH:,} Trials"
    for what, seconds in [
        ("the first Job of a search that is applied as the pod is created", from_start),
        ("the first Job of one that is applied after that Job", meanwhile),
    ]:
        target, met = f"{_FIRST_JOB_SECONDS} s", seconds <= _FIRST_JOB_SECONDS
        yield Row(f"{work}: {what}", f"{seconds:.1f} s", f"{alone:.1f} s alone", target, met)
    times = sorted(time for time in renewals if time > began_at)
    longest = max(
        (b - a).total_seconds() for a, b in pairwise([*times, datetime.now().astimezone()])
    )
    log = cluster.operator.run("logs", OPERATOR_PODS, "--tail=-1")
    (pod,) = cluster.operator.list("pods", OPERATOR_PODS)
    losses = log.count("Lost the Lease") + pod["status"]["containerStatuses"][0]["restartCount"]
    yield Row(
        f"{work}: the longest time between renewals of the Lease",
        f"{longest:.1f} s, and lost {losses} times",
        "3 s",
        f"held: under {LEASE_GIVEN_UP_AFTER} s",
        longest < LEASE_GIVEN_UP_AFTER and not losses,
    )
    yield Row(
        f"{work}: until every Experiment has had a pass",
        f"{caught_up:.0f} s; {after.cpu:.0f} s of CPU, {after.megabytes:.0f} MB",
        "",
        "the chart's 1 GiB",
        after.megabytes < _MEMORY_LIMIT_MEGABYTES,
    )


async def _time_first_job(lab: Lab, name: str, began: float, **spec: Any) -> float:
    await lab.create(EXPERIMENT, experiment(SCRIPT if spec else "echo loss=1", name=name, **spec))
    await lab.until(JOB, lambda job: job["metadata"]["name"] == f"{name}-1-1")
    return monotonic() - began


def _has_caught_up() -> bool:
    metrics = operator_metrics()
    return (
        metrics["sweeplet_queue_depth"] == 0
        and metrics['sweeplet_trials{phase="Succeeded"}'] >= _EXPERIMENTS * _TRIALS_EACH
    )


async def _seed(lab: Lab, model: Object, model_trial: Object) -> None:
    """Copy a finished Experiment and its one Trial."""
    renames: dict[str, dict[str, str]] = {}

    async def copy_experiment(name: str) -> None:
        spec = model["spec"] | {"budget": {"trials": _TRIALS_EACH}}
        made = await lab.create(EXPERIMENT, {"metadata": {"name": name}, "spec": spec})
        old, new = model["metadata"]["uid"], made["metadata"]["uid"]
        renames[name] = {_MODEL: name, old: new, old[:8]: new[:8]}
        copy = _rename(model, renames[name])
        metadata = copy["metadata"] | {"namespace": lab.kubectl.namespace}
        made = await lab.api.patch(EXPERIMENT, {"metadata": metadata})
        # The operator corrects the counts in its first pass.
        status = copy["status"] | {"lastTrialNumber": _TRIALS_EACH}
        await lab.api.replace(EXPERIMENT, made | {"status": status}, status=True)

    async def copy_trial(name: str, number: int) -> None:
        copy = _rename(model_trial, {f"{_MODEL}-1": f"{name}-{number}"} | renames[name])
        copy["spec"]["number"] = number
        await lab.create(TRIAL, copy)

    await _in_parallel(copy_experiment, product(_NAMES))
    with _unchecked_trials(lab):
        await _in_parallel(copy_trial, product(_NAMES, range(1, _TRIALS_EACH + 1)))


async def _delete_seeded_trials(lab: Lab) -> None:
    """A delete by collection takes one Trial at a time, so make several at once."""

    async def delete(start: int) -> None:
        selector = quote(f"{EXPERIMENT_LABEL} in ({','.join(_NAMES[start : start + 4])})")
        path = f"{_trials_path(lab)}?resourceVersion=0&labelSelector={selector}"
        await asyncio.to_thread(lab.kubectl.run, "delete", "--raw", path, check=False)

    with _unchecked_trials(lab):
        await _in_parallel(delete, product(range(0, _EXPERIMENTS, 4)), at_once=6)


def _trials_path(lab: Lab) -> str:
    return f"/apis/{API_VERSION}/namespaces/{lab.kubectl.namespace}/trials"


def _rename(body: Object, names: dict[str, str]) -> Object:
    kept = body["metadata"].keys() & {"name", "labels", "annotations", "ownerReferences"}
    text = json.dumps(body | {"metadata": {key: body["metadata"][key] for key in kept}})
    for old, new in names.items():
        text = text.replace(old, new)
    return json.loads(text)


async def _in_parallel(
    work: Callable[..., Awaitable[None]], arguments: Iterable[tuple], at_once: int = 48
) -> None:
    waiting = iter(arguments)

    async def serve() -> None:
        for each in waiting:
            await work(*each)

    async with asyncio.TaskGroup() as tasks:
        for _ in range(at_once):
            tasks.create_task(serve())


@contextmanager
def _unchecked_trials(lab: Lab) -> Iterator[None]:
    """Take the schema off Trials, which makes writes fast, and lets a create carry the status."""
    (version,) = lab.kubectl.get("crd", _CRD)["spec"]["versions"]
    title = version["schema"]["openAPIV3Schema"]["title"]  # The admission policy reads it.
    anything = {"title": title, "type": "object", "x-kubernetes-preserve-unknown-fields": True}
    loose = {key: version[key] for key in ("name", "served", "storage")}

    def put(value: Object, proof: str) -> None:
        patch = json.dumps([{"op": "replace", "path": "/spec/versions/0", "value": value}])
        lab.kubectl.run("patch", "crd", _CRD, "--type=json", "--patch", patch)
        # The API server fills its cache anew, and refuses a read from it until that is done.
        read = ("get", "--raw", f"{_trials_path(lab)}?resourceVersion=0&{proof}")
        lab.kubectl.until(lambda: lab.kubectl.run(*read), "the API server's cache", 300)

    try:
        put(loose | {"schema": {"openAPIV3Schema": anything}}, "labelSelector=none")
        yield
    finally:
        put(version, "fieldSelector=spec.experiment=none")
