"""What the tests of workers share."""

from sweeplet.api.experiment import Experiment
from sweeplet.kube.api import TRIAL
from tests.sim.invariants import open_attempts
from tests.sim.world import grid, manifest, template

CLAIM = {"checkpoints": {"claimName": "store"}}


def apply(world, size=1, **spec):
    world.apply(**grid(size) | {"workers": {}, "template": template(command=["train"])} | spec)


async def brief(process):
    """Short enough for a queue to form behind it."""
    await process.work(0.2)
    process.print(f"loss={process.params['x']}")


async def endless(process):
    for epoch in range(1, 10_000):
        process.print(f"epoch={epoch} loss={process.params['x']}")
        await process.work(5)


def all_brief_but(x, trainer):
    """Only the first attempt of that one trial differs."""

    async def train(process):
        is_odd = (process.params["x"], process.attempt) == (x, 1)
        return await (trainer if is_odd else brief)(process)

    return train


def list_queued(world):
    """The numbers of the trials whose attempts wait on a worker."""
    begun = {(process.trial, process.attempt) for process in world.cluster.processes}
    return [
        trial["spec"]["number"]
        for trial in world.store.list(TRIAL)
        for attempt in open_attempts(trial)
        if (trial["metadata"]["name"], attempt["number"]) not in begun
    ]


def list_running(world):
    return [worker for worker in world.cluster.workers if not worker.ended]


def count_runs(world):
    return len(world.cluster.processes)


def count_costs(world):
    """The failures and the disruptions of all trials."""
    counters = [trial.status.counters for trial in world.trials()]
    return sum(c.failures for c in counters), sum(c.disruptions for c in counters)


def on_workers(*, pod=None, labels=None, **container):
    own = template(**{"command": ["train"], **container})
    own = {"metadata": {"labels": labels}, "spec": own["spec"] | (pod or {})}
    body = manifest("exp", template=own, workers={}, checkpoints={"claimName": "store"})
    body["metadata"]["uid"] = "12345678"
    return Experiment.from_api(body)
