"""Trials that print as fast as a training loop can, and what that does to everything else."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from datetime import datetime
from itertools import pairwise
from time import monotonic

from benchmarks.cluster.lab import Lab, Row, usage
from sweeplet.kube.api import EXPERIMENT, LEASE
from tests.e2e.kubectl import Kubectl, Object
from tests.e2e.manifests import experiment
from tests.sim.world import grid

_REPORTS_A_SECOND = 3000
LEASE_GIVEN_UP_AFTER = 12


async def loud_trials(lab: Lab, count: int = 40, seconds: int = 40) -> AsyncIterator[Row]:
    script = (
        f"for second in `seq {seconds}`; do "
        f"sleep 1 & seq {_REPORTS_A_SECOND} | sed s/^/loss=100$second./; wait; "
        "done; echo loss=${params.x}"
    )
    alone = await _time_quiet_search(lab, "alone")
    renewals: dict[datetime, str] = {}
    async with asyncio.TaskGroup() as tasks:
        watching = tasks.create_task(watch_lease(lab, renewals))
        before = usage()
        await lab.create(EXPERIMENT, experiment(script, **grid(count), parallelism=count))
        await lab.until(EXPERIMENT, lambda body: _count_running(body) >= count / 2)
        quiet = tasks.create_task(_time_quiet_search(lab, "beside"))
        await lab.finished()
        finished_at = datetime.now().astimezone()
        beside = await quiet
        watching.cancel()
    after = usage()

    trials = [t for t in lab.kubectl.list("swtrial") if t["spec"]["experiment"] == "exp"]
    right = [t for t in trials if t["status"].get("value") == t["spec"]["parameters"]["x"]]
    at_once = sum(len(t["status"]["attempts"]) == 1 for t in right)
    last_exit = max(t["status"]["attempts"][0]["finishedAt"] for t in trials)
    lag = (finished_at - datetime.fromisoformat(last_exit)).total_seconds()
    yield Row(
        f"{count} trials that each print {_REPORTS_A_SECOND:,} reports a second for {seconds} s",
        f"{len(right)} right, {at_once} at the first attempt, {lag:.0f} s after the last exit; "
        f"{after.cpu - before.cpu:.0f} s of CPU, {after.megabytes:.0f} MB",
        "",
        f"{count}, 60 s",
        at_once == count and lag <= 60,
    )
    longest = max((b - a).total_seconds() for a, b in pairwise(sorted(renewals)))
    yield Row(
        "The longest time between renewals of the Lease meanwhile",
        f"{longest:.1f} s",
        "3 s",
        f"held: under {LEASE_GIVEN_UP_AFTER} s",
        longest < LEASE_GIVEN_UP_AFTER and len(set(renewals.values())) == 1,
    )
    yield Row(
        "A quiet search of 4 trials beside them",
        f"{beside:.1f} s",
        f"{alone:.1f} s alone",
        "60 s",
        beside <= 60,
    )


def _count_running(body: Object) -> int:
    return body["status"].get("trials", {}).get("running", 0)


async def _time_quiet_search(lab: Lab, name: str) -> float:
    began = monotonic()
    await lab.create(EXPERIMENT, experiment(name=name, **grid(4), parallelism=2))
    assert (await lab.finished(name))["status"]["trials"]["succeeded"] == 4
    return monotonic() - began


async def watch_lease(lab: Lab, renewals: dict[datetime, str]) -> None:
    """Note who renewed it, and when."""
    async with aclosing(Lab(lab.api, Kubectl("sweeplet")).watch(LEASE)) as leases:
        async for lease in leases:
            spec = lease["spec"]
            renewals[datetime.fromisoformat(spec["renewTime"])] = spec["holderIdentity"]
