"""Reused workers, from apply to Finished, beside one pod each, the API server alone and Ray."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable
from time import monotonic
from typing import NamedTuple

import yaml

from benchmarks.cluster.lab import Lab, Row, usage
from benchmarks.cluster.ray_tune import time_ray_tune
from benchmarks.cluster.scale import PARAMETERS, seed
from sweeplet.kube.api import EXPERIMENT, TRIAL
from tests.e2e.kubectl import ROOT, Object, execute
from tests.e2e.manifests import experiment

_NO_OPS = int(os.environ.get("WORKER_TRIALS", "3000"))
_PAST = int(os.environ.get("WORKER_PAST", "20000"))
_WORKERS = 4
_DIGITS = ROOT / "examples/digits"
_SCRIPT = """
import time
from sweeplet import trial

def train():
    time.sleep({work})
    trial.report(1, loss=trial.param("x", 0.0))

time.sleep({load})
trial.serve(train)
"""


class _Run(NamedTuple):
    trials: int
    seconds: float
    cpu: float
    writes: float

    @property
    def rate(self) -> float:
        return self.trials / self.seconds

    def describe_cost(self) -> str:
        return f"{self.cpu / self.trials * 1000:.0f} ms, {self.writes / self.trials:.1f} writes"


def _build_search(trials: int, *, load: float = 0, work: float = 0, workers: bool = True) -> Object:
    command = ["python3", "-c", _SCRIPT.format(load=load, work=work)]
    return experiment(
        container={"image": "localhost/sweeplet:dev", "command": command},
        parameters=PARAMETERS,
        search={"sampler": {"name": "Random"}},
        budget={"trials": trials},
        parallelism=_WORKERS,
        workers={} if workers else None,
    )


async def _time(lab: Lab, start: Awaitable[object], trials: int, name: str = "exp") -> _Run:
    before, began = usage(), monotonic()
    await start
    status = (await lab.finished(name))["status"]
    seconds, after = monotonic() - began, usage()
    assert status["phase"] == "Succeeded", status
    assert not status["trials"].get("failed"), status
    return _Run(trials, seconds, after.cpu - before.cpu, after.writes - before.writes)


async def _run(lab: Lab, manifest: Object) -> _Run:
    trials, name = manifest["spec"]["budget"]["trials"], manifest["metadata"]["name"]
    return await _time(lab, lab.create(EXPERIMENT, manifest), trials, name)


def _report_cost(run: _Run, baseline: str = "") -> Row:
    work = "The operator's CPU and API writes for each of those"
    return Row(work, run.describe_cost(), baseline, "", None)


async def slow_load(lab: Lab) -> AsyncIterator[Row]:
    trials, fewer, load, work = 400, 16, 5, 0.5
    pods = await _run(lab, _build_search(fewer, load=load, work=work, workers=False))
    lab.clear()
    run = await _run(lab, _build_search(trials, load=load, work=work))
    ideal = load + trials * work / _WORKERS
    yield Row(
        f"{trials} trials of {work} s after a {load} s load, {_WORKERS} workers",
        f"{run.seconds:.1f} s: {run.seconds / ideal:.2f} times the ideal",
        f"{ideal:.0f} s, the ideal; {trials / pods.rate:.0f} s with one pod each, "
        f"scaled from {fewer} trials",
        "1.2 times",
        run.seconds <= 1.2 * ideal,
    )
    yield _report_cost(run, f"{pods.describe_cost()} with one pod each")


async def four_at_once(lab: Lab) -> AsyncIterator[Row]:
    trials, fewer, work, runs = 200, 50, 2, []
    for concurrency, count in ((1, fewer), (4, trials)):
        manifest = _build_search(count, work=work)
        manifest["spec"] |= {"parallelism": concurrency, "workers": {"concurrency": concurrency}}
        runs.append(await _run(lab, manifest))
        assert len(lab.kubectl.list("pods")) == 1
        lab.clear()
    one, four = (run.rate * 3600 for run in runs)
    yield Row(
        f"{trials} trials that wait {work} s, in one worker with `concurrency: 4`",
        f"{four:,.0f} an hour: {four / one:.2f} times",
        f"{one:,.0f} an hour with `concurrency: 1`, over {fewer} trials",
        "3.5 times",
        four >= 3.5 * one,
    )


async def _find_api_limit(lab: Lab, model: Object, count: int) -> float:
    """Trials a second, with a create and two status writes each. No Experiment has them."""
    waiting = iter(range(1, count + 1))
    opened = {"phase": "Pending", "attempts": [model["status"]["attempts"][0] | {"outcome": None}]}

    async def write() -> None:
        for number in waiting:
            spec = model["spec"] | {"experiment": "bare", "number": number}
            body = await lab.create(TRIAL, {"metadata": {"name": f"bare-{number}"}, "spec": spec})
            for status in (opened, model["status"]):
                body = await lab.api.replace(TRIAL, body | {"status": status}, status=True)

    began = monotonic()
    await asyncio.gather(*(write() for _ in range(16)))
    return count / (monotonic() - began)


async def no_ops(lab: Lab) -> AsyncIterator[Row]:
    run = await _run(lab, _build_search(_NO_OPS))
    limit = await _find_api_limit(lab, lab.kubectl.get("swtrial", "exp-1"), _NO_OPS // 3)
    lab.clear()
    ray = _NO_OPS / await asyncio.to_thread(time_ray_tune, _NO_OPS, _WORKERS)
    yield Row(
        f"{_NO_OPS:,} no-op trials, Random, {_WORKERS} workers",
        f"{run.rate:.1f} a second",
        f"{limit:.0f} a second, the API server's limit; {ray:.1f} a second, Ray Tune",
        "half that limit, and ahead of Ray",
        run.rate >= limit / 2 and run.rate > ray,
    )
    yield _report_cost(run)


async def no_ops_after_a_long_past(lab: Lab) -> AsyncIterator[Row]:
    fresh = await _run(lab, _build_search(_NO_OPS))
    # A copy has no status at first, and must not be run for that.
    await lab.edit("exp", suspend=True)
    await seed(lab, lab.kubectl.get("swtrial", "exp-1"), range(_NO_OPS + 1, _PAST + 1))
    await lab.until(EXPERIMENT, lambda body: body["status"]["trials"]["succeeded"] == _PAST)
    go_on = lab.edit("exp", suspend=False, budget={"trials": _PAST + _NO_OPS})
    run = await _time(lab, go_on, _NO_OPS)
    yield Row(
        f"{_NO_OPS:,} no-op trials after {_PAST:,} Trials",
        f"{run.rate:.1f} a second: {run.rate / fresh.rate:.2f} times",
        f"{fresh.rate:.1f} a second after none",
        "0.75 times",
        run.rate >= 0.75 * fresh.rate,
    )
    yield _report_cost(run, f"{fresh.describe_cost()} after none")


async def asha_on_digits(lab: Lab) -> AsyncIterator[Row]:
    execute("hack/cluster", "build", str(_DIGITS), "localhost/digits:1")
    lab.kubectl.claim("checkpoints")
    manifest = yaml.safe_load((_DIGITS / "workers.yaml").read_text())
    manifest["spec"]["search"]["seed"] = 1
    run = await _run(lab, manifest)
    lab.clear()
    del manifest["spec"]["workers"]
    manifest["spec"]["logs"] = {"keep": True}  # It brings sweeplet.trial, which the image lacks.
    pods = await _run(lab, manifest)
    yield Row(
        f"ASHA on the digits example, {run.trials} trials",
        f"{run.seconds:.1f} s: {pods.seconds / run.seconds:.1f} times faster",
        f"{pods.seconds:.0f} s with one pod each",
        "5 times faster",
        pods.seconds >= 5 * run.seconds,
    )
    yield _report_cost(run, f"{pods.describe_cost()} with one pod each")
