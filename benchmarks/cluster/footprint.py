"""What the operator costs when nothing happens, and whether that grows with what has."""

import asyncio
from collections.abc import AsyncIterator

from benchmarks.cluster.lab import Lab, Row, restart_operator, usage
from sweeplet.kube.api import EXPERIMENT
from tests.e2e.manifests import experiment
from tests.sim.world import grid

_QUIET_SECONDS = 60


async def idle(lab: Lab) -> AsyncIterator[Row]:
    restart_operator()
    await lab.create(EXPERIMENT, experiment())
    await lab.finished()
    await asyncio.sleep(5)
    before = usage()
    await asyncio.sleep(_QUIET_SECONDS)
    after = usage()
    share, writes = (after.cpu - before.cpu) / _QUIET_SECONDS, after.writes - before.writes
    yield Row(
        "Nothing changes",
        f"{writes:.0f} writes but the Lease, {share:.1%} of a core, {after.megabytes:.0f} MB",
        "",
        "0, 1%, 150 MB",
        writes == 0 and share < 0.01 and after.megabytes <= 150,
    )


async def soak(lab: Lab) -> AsyncIterator[Row]:
    restart_operator()  # Memory that earlier parts have freed would hide a leak.
    half_fail = "seq 2000; echo loss=1; exit $((${params.x} % 2))"
    policy = {"maxConsecutiveFailed": 100}
    sizes = []
    for _ in range(10):
        await lab.create(
            EXPERIMENT, experiment(half_fail, **grid(16), parallelism=16, failurePolicy=policy)
        )
        await lab.finished()
        lab.clear()
        sizes.append(usage().megabytes)
    yield Row(
        "Memory after 10 Experiments of 16 trials, half failing, each then deleted",
        f"{sizes[-1]:.1f} MB",
        f"{sizes[2]:.1f} MB after 3",
        "flat: 3%",
        sizes[-1] <= sizes[2] * 1.03,
    )
