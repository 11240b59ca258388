"""The simulation as a test uses it: do what a user would, let time pass, and look."""

import asyncio
import logging

from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import Trial
from sweeplet.kube.api import EVENT, EXPERIMENT, JOB, TRIAL
from tests.sim.clock import VirtualLoop
from tests.sim.cluster import Cluster
from tests.sim.connection import Operator
from tests.sim.invariants import Invariants, holds
from tests.sim.store import merged

NAMESPACE = "ml"


def template(**container):
    return {"spec": {"containers": [{"name": "train", "image": "train:1", **container}]}}


def grid(size):
    return {
        "parameters": [{"name": "x", "type": "Int", "min": 1, "max": size}],
        "search": {"sampler": {"name": "Grid"}},
    }


def manifest(name="exp", **spec):
    """One trial that minimises `loss`, unless `spec` says otherwise. None removes a field."""
    base = {
        "objectives": [{"metric": "loss", "direction": "Minimize"}],
        **grid(1),
        "template": template(),
    }
    return {
        "apiVersion": "sweeplet.dev/v1alpha1",
        "kind": "Experiment",
        "metadata": {"name": name, "namespace": NAMESPACE},
        "spec": {key: value for key, value in (base | spec).items() if value is not None},
    }


def has_request(trial):
    annotations = trial["metadata"].get("annotations", ())
    return any(f"sweeplet.dev/{key}" in annotations for key in ("retry", "stop", "invalidate"))


async def five_epochs(process):
    """Ten seconds, in which the loss falls to x. It resumes from its checkpoint, if it has one."""
    for epoch in range(process.files.get("epoch", 0) + 1, 6):
        await process.work(2)
        process.print(f"epoch={epoch} loss={process.params.get('x', 0) + 5 - epoch}")
        process.files["epoch"] = epoch


def prints(output, *, exit_code=0):
    async def trainer(process):
        await process.work(1)
        if output:
            process.print(output)
        return exit_code

    return trainer


def traceback(error):
    return f'Traceback (most recent call last):\n  File "/app/train.py", line 3, in main\n{error}'


def count_lines(pod):
    process = pod.process.foreground
    return len(process.lines) - process.marks


class _Defects(logging.Handler):
    def __init__(self):
        super().__init__()
        self.seen = []

    def emit(self, record):
        if record.exc_info:
            self.seen.append(self.format(record))


class World:
    def __init__(self, trainer=five_epochs):
        self.loop = VirtualLoop()
        self.cluster = Cluster(self.loop, trainer)
        self.store = self.cluster.store
        self.invariants = Invariants(self.cluster)
        self.defects = _Defects()
        self.operators = []
        self.restoring = None
        """The task that replays a restore, while there is one."""
        self.has_lost_a_point = False
        """A Trial was deleted before its Experiment had recorded it."""
        self.operator = self.add_operator()
        self.operator.start()
        self.loop.set_exception_handler(lambda _, context: self.defects.seen.append(repr(context)))

    def __enter__(self):
        logging.getLogger("sweeplet").addHandler(self.defects)
        return self

    def __exit__(self, *_):
        logging.getLogger("sweeplet").removeHandler(self.defects)
        while tasks := asyncio.all_tasks(self.loop):
            for task in tasks:
                task.cancel()
            self.loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))
        self.loop.run_until_complete(self.loop.shutdown_asyncgens())
        self.loop.close()

    def add_operator(self, **options):
        operator = Operator(self.cluster, **options)
        operator.api.around_write = self.invariants.operator_writes
        self.operators.append(operator)
        return operator

    def train_with(self, trainer):
        self.cluster.trainer = trainer

    def initialize_with(self, initializer):
        self.cluster.initializer = initializer

    def load_with(self, loader):
        self.cluster.loader = loader

    # --- time ---

    def run(self, seconds):
        self.loop.run_until_complete(asyncio.sleep(seconds))
        assert not self.invariants.violations, self.invariants.violations[0]
        assert not self.defects.seen, "\n".join(self.defects.seen)
        for operator in self.operators:
            assert not (operator.task and operator.task.done()), operator.task

    def until(self, predicate, *, within=3000):
        """Returns how long it took."""
        began = self.loop.time()
        while not predicate():
            waited = self.loop.time() - began
            assert waited < within, f"still waiting after {within} s: {self.store.list(TRIAL)}"
            self.run(0.1 + waited / 50)
        return self.loop.time() - began

    def finish(self, name="exp", *, within=3000):
        """Wait as a script would, and return the Experiment's status."""
        self.until(lambda: self.is_finished(name), within=within)
        return self.status(name)

    def is_finished(self, name="exp"):
        body = self.store.get(EXPERIMENT, NAMESPACE, name)
        return (
            holds(body, "Finished")
            and body["status"]["observedGeneration"] == body["metadata"]["generation"]
            and not any(map(has_request, self.store.list(TRIAL)))
        )

    def await_running(self, number=1, *, step=1):
        """The pod of this trial, once it has printed so many lines."""
        self.until(lambda: (pod := self.pod(number)) and count_lines(pod) >= step)
        return self.pod(number)

    # --- what a user does ---

    def apply(self, name="exp", **spec):
        body = manifest(name, **spec)
        Experiment.model_validate(body)
        self.store.create(EXPERIMENT, body)

    def edit(self, name="exp", **patch):
        body = self.store.get(EXPERIMENT, NAMESPACE, name)
        Experiment.from_api(merged(body, {"spec": patch}))
        self.store.change(EXPERIMENT, body, {"spec": patch})

    def annotate(self, number, name="exp", **annotations):
        patch = {f"sweeplet.dev/{key}": value for key, value in annotations.items()}
        body = self.store.get(TRIAL, NAMESPACE, f"{name}-{number}")
        self.store.change(TRIAL, body, {"metadata": {"annotations": patch}})

    def delete(self, kind, name):
        self.store.delete(kind, NAMESPACE, name)

    # --- what a user sees ---

    def status(self, name="exp"):
        return Experiment.from_api(self.store.get(EXPERIMENT, NAMESPACE, name)).status

    def trials(self, name="exp", *, imported=False):
        bodies = self.store.list(TRIAL, fields=f"spec.experiment={name}")
        bodies = [body for body in bodies if ("importedFrom" in body["spec"]) == imported]
        return sorted(map(Trial.from_api, bodies), key=lambda trial: trial.spec.number)

    def trial(self, number=1, name="exp"):
        body = self.store.find(TRIAL, NAMESPACE, f"{name}-{number}")
        return Trial.from_api(body).status if body else None

    def outcomes(self, number=1):
        return [attempt.outcome for attempt in self.trial(number).attempts]

    def values(self, name="exp"):
        return [trial.status.value for trial in self.trials(name)]

    def jobs(self):
        return sorted(job["metadata"]["name"] for job in self.store.list(JOB))

    def pod(self, number=1):
        """The newest pod in which the trial runs: one of its own, or a worker."""
        pods = [p for p in self.cluster.pods.values() if p.is_running]
        return next(
            (p for p in reversed(pods) if p.process.foreground.trial == f"exp-{number}"), None
        )

    def events(self, name):
        events = self.store.list(EVENT, fields=f"involvedObject.name={name}")
        return [(event["reason"], event["message"]) for event in events]
