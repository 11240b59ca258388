"""Sweeplet against bare Jobs that run the same pods."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import aclosing
from time import monotonic

from benchmarks.cluster.lab import Lab, Row, usage
from sweeplet.kube.api import EXPERIMENT, JOB, POD
from tests.e2e.kubectl import Object, find_operator_image
from tests.e2e.manifests import experiment, shell
from tests.sim.world import grid

WAITS = "trap 'exit 143' TERM; echo loss=1; sleep 3600 & wait"
_TEN_SECONDS = "sleep 10; echo loss=1"
_LIKE_A_TRIAL = {"restartPolicy": "Never", "automountServiceAccountToken": False}


def _job(name: str, script: str, container: Object | None = None, **spec: object) -> Object:
    template = shell(script, pod=_LIKE_A_TRIAL, **container or {})
    return {"metadata": {"name": name}, "spec": {"template": template, **spec}}


async def _ideal_launcher(
    lab: Lab, script: str, container: Object | None, count: int, parallelism: int
) -> float:
    """Creates a Job the moment a pod ends, and records nothing."""
    began, ended = monotonic(), set()
    async with asyncio.TaskGroup() as creating, aclosing(lab.watch(POD)) as pods:
        for number in range(parallelism):
            creating.create_task(lab.create(JOB, _job(f"bare-{number}", script, container)))
        async for pod in pods:
            if pod["status"]["phase"] == "Succeeded" and pod["metadata"]["uid"] not in ended:
                if (number := len(ended) + parallelism) < count:
                    creating.create_task(lab.create(JOB, _job(f"bare-{number}", script, container)))
                ended.add(pod["metadata"]["uid"])
                if len(ended) == count:
                    break
    return monotonic() - began


async def _race(
    lab: Lab,
    work: str,
    script: str,
    count: int,
    parallelism: int,
    target: float,
    container: Object | None = None,
) -> AsyncIterator[Row]:
    baseline = await _ideal_launcher(lab, script, container, count, parallelism)
    lab.clear()
    before, began = usage(), monotonic()
    search = experiment(script, container=container, **grid(count), parallelism=parallelism)
    await lab.create(EXPERIMENT, search)
    assert (await lab.finished())["status"]["trials"]["succeeded"] == count
    took, writes = monotonic() - began, (usage().writes - before.writes) / count
    ratio = took / baseline
    measured, ideal = f"{took:.1f} s: {ratio:.2f} times", f"{baseline:.1f} s, an ideal launcher"
    yield Row(
        f"{work}, {parallelism} at a time", measured, ideal, f"{target} times", ratio <= target
    )
    allowed = 13 if "sleep" in script else 12
    yield Row("API writes for each of those", f"{writes:.1f}", "1", str(allowed), writes <= allowed)


def long_trials(lab: Lab) -> AsyncIterator[Row]:
    return _race(lab, "48 trials of 10 s", _TEN_SECONDS, 48, 8, 1.05)


def long_trials_with_the_runner(lab: Lab) -> AsyncIterator[Row]:
    image = {"image": find_operator_image()}
    return _race(lab, "48 trials of 10 s in a Python image", _TEN_SECONDS, 48, 8, 1.05, image)


def short_trials(lab: Lab) -> AsyncIterator[Row]:
    return _race(lab, "200 no-op trials", "echo loss=1", 200, 32, 1.25)


async def _await_running(lab: Lab, count: int, evicted: set[str]) -> list[str]:
    """The pods of a Job that has `count` running at once, of which none was evicted."""
    jobs: dict[str, set[str]] = defaultdict(set)

    def completes_its_job(pod: Object) -> bool:
        metadata = pod["metadata"]
        name, running = metadata["name"], jobs[metadata["labels"]["job-name"]]
        running.discard(name)
        if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in metadata:
            running |= {name} - evicted
        return len(running) == count

    last = await lab.until(POD, completes_its_job)
    return sorted(jobs[last["metadata"]["labels"]["job-name"]])


async def _four_evictions(lab: Lab, count: int) -> list[float]:
    evicted: set[str] = set()
    pods, times = await _await_running(lab, count, evicted), []
    for _ in range(4):
        await asyncio.sleep(2)  # Let it train a little, and set its handler for SIGTERM.
        evicted.add(pods[-1])
        began = monotonic()
        lab.kubectl.evict(pods[-1])
        pods = await _await_running(lab, count, evicted)
        times.append(monotonic() - began)
    return times


async def _race_to_recover(lab: Lab, work: str, count: int, target: float) -> AsyncIterator[Row]:
    free = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}
    indexed = {"completionMode": "Indexed", "completions": count, "parallelism": count}
    several = count > 1
    await lab.create(JOB, _job("bare", WAITS, podFailurePolicy=free, **indexed if several else {}))
    theirs = await _four_evictions(lab, count)
    lab.clear()
    await lab.create(EXPERIMENT, experiment(WAITS, podsPerTrial=count if several else None))
    ours = await _four_evictions(lab, count)
    ratio = ours[0] / theirs[0]
    yield Row(
        f"{work}, four in a row",
        f"{', '.join(f'{t:.1f}' for t in ours)} s: {ratio:.2f} times at first",
        f"{', '.join(f'{t:.0f}' for t in theirs)} s, a Job's own",
        f"{target} times; no growth",
        # The kubelet looks at its containers once a second.
        ratio <= target and ours[-1] <= ours[0] + 1,
    )


def evictions(lab: Lab) -> AsyncIterator[Row]:
    return _race_to_recover(lab, "Eviction to a running replacement", 1, 0.3)


def evictions_of_one_in_four(lab: Lab) -> AsyncIterator[Row]:
    return _race_to_recover(lab, "Eviction of one pod of four to all four running", 4, 1)


async def many_experiments(lab: Lab) -> AsyncIterator[Row]:
    async def small(name: str) -> float:
        began = monotonic()
        await lab.create(EXPERIMENT, experiment(name=name))
        await lab.until(JOB, lambda job: job["metadata"]["name"] == f"{name}-1-1")
        took = monotonic() - began
        await lab.finished(name)
        return took

    alone = await small("alone")
    began, running = monotonic(), {}
    for number in range(50):
        await lab.create(EXPERIMENT, experiment(WAITS, name=f"e{number}", **grid(3), parallelism=3))

    def all_run(body: Object) -> bool:
        running[body["metadata"]["name"]] = body["status"].get("trials", {}).get("running", 0)
        return sum(running.values()) == 150

    await lab.until(EXPERIMENT, all_run)
    filled = f"{sum(running.values())} run after {monotonic() - began:.0f} s"
    yield Row("50 Experiments with 3 long trials each", filled, "150 slots", "all filled", True)

    large = experiment(name="large", **grid(50_000), parallelism=16)
    await lab.create(EXPERIMENT, large)
    await lab.until(EXPERIMENT, lambda e: e["status"].get("trials", {}).get("succeeded", 0) > 16)
    crowded = await small("small")
    await lab.edit("large", suspend=True)
    yield Row(
        "A new Experiment's first Job, beside those and a busy one of 50,000 trials",
        f"{crowded:.1f} s",
        f"{alone:.1f} s alone",
        "not starved: 5 s",
        crowded <= 5,
    )
