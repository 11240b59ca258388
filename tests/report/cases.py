"""Experiments that the real controller ran on the in-memory cluster, each at most once."""

import math
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from sweeplet.api.attempt import Rank
from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import Trial
from sweeplet.kube.api import EXPERIMENT
from sweeplet.report import Feed
from tests.sim.process import OutOfMemory
from tests.sim.world import NAMESPACE, World, prints, traceback

MARKUP = '</script><!--<b>b</b><a href="#x">a</a><img src=x>&lt;%{x}$state'
SPACE = [
    {"name": "lr", "type": "Float", "min": 1e-5, "max": 1e-1, "log": True},
    {"name": "layers", "type": "Int", "min": 1, "max": 4},
    {"name": "optimizer", "type": "Choice", "values": ["adam", "sgd"]},
    {
        "name": "momentum",
        "type": "Float",
        "min": 0,
        "max": 0.99,
        "when": {"parameter": "optimizer", "values": ["sgd"]},
    },
    {"name": "extra", "type": "Choice", "values": [None, 1, "1", True, ["--amp"], {"a": 1}]},
    {"name": "batch", "type": "Int", "min": 32, "max": 32},
]
MODELS = [f"pretrained/microsoft/deberta-v3-finetuned-{size}" for size in ("base", "large")]
LOOKALIKES = [
    *SPACE[:2],
    {"name": "optimizer", "type": "Choice", "values": ["adam", "adamw", "sgd"]},
    {"name": "batch_size", "type": "Choice", "values": [32, 320]},
    {"name": "model", "type": "Choice", "values": MODELS},
]
RANDOM = {"sampler": {"name": "Random"}, "seed": 1}
LOSS = {"metric": "loss", "direction": "Minimize"}
ACCURACY = {"metric": "accuracy", "direction": "Maximize"}


class Case(NamedTuple):
    experiment: Experiment
    trials: list[Trial]
    now: datetime

    def feed(self, **options):
        return Feed(lambda: (self.experiment, self.trials), now=lambda: self.now, **options)

    def view(self):
        return self.feed().state["view"]["reports"][0]

    def page(self, **options):
        return self.feed(**options).render()

    def renamed(self, name):
        experiment, best = self.experiment, self.experiment.status.best
        status = experiment.status.but(best=best.but(trial=best.trial.replace("exp", name)))
        metadata = experiment.metadata.but(name=name, uid=name)
        return self._replace(experiment=experiment.but(metadata=metadata, status=status))


def taken_from(world):
    experiment = Experiment.from_api(world.store.get(EXPERIMENT, NAMESPACE, "exp"))
    return Case(experiment, world.trials(), world.loop.now())


def loss_of(params):
    return 0.1 + (math.log10(params["lr"]) + 3) ** 2 / 3 + 0.03 * (4 - params["layers"])


async def learns(process):
    noise = random.Random(process.env["SWEEPLET_SEED"])
    for epoch in range(1, (process.fidelity or 4) + 1):
        await process.work(1 + process.params["layers"] / 4)
        loss = loss_of(process.params) + 1 / epoch + noise.random() / 50
        size = process.params["layers"] + noise.random()
        process.print(f"epoch={epoch} loss={loss} accuracy={1 / (1 + loss)} size={size}")


async def sometimes_fails(process):
    if process.params["lr"] > 0.03:
        process.print("epoch=1 accuracy=0.999\n" + traceback("ValueError: the gradient overflowed"))
        return 1
    if (process.params["layers"], process.params["optimizer"]) == (4, "adam"):
        raise OutOfMemory
    await learns(process)


def run(trainer, trials, *, meanwhile=World.finish, search=None, **spec):
    def simulate():
        with World(trainer) as world:
            common = {"parameters": SPACE, "parallelism": 4, "budget": {"trials": trials}}
            world.apply(search=RANDOM | (search or {}), **common | spec)
            meanwhile(world)
            return taken_from(world)

    # While a browser is open, Playwright's event loop occupies the main thread.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(simulate).result()


@cache
def eventful():
    """Maximises, with failures of two kinds and an eviction."""

    def evict_one(world):
        world.cluster.evict(world.await_running(1))
        world.finish()

    return run(sometimes_fails, 18, objectives=[ACCURACY], meanwhile=evict_one)


@cache
def under_way():
    return run(learns, 12, meanwhile=lambda world: world.await_running(6, step=2))


@cache
def scheduled(name="ASHA"):
    fidelity = {"name": "epoch", "min": 1, "max": 9}
    return run(learns, 9, search={"scheduler": {"name": name}}, fidelity=fidelity)


@cache
def lookalikes():
    """Under ASHA, with values that start alike."""
    search, fidelity = {"scheduler": {"name": "ASHA"}}, {"name": "epoch", "min": 2, "max": 6}
    return run(learns, 12, parameters=LOOKALIKES, search=search, fidelity=fidelity)


@cache
def sizes():
    """Choices whose values are also trials' numbers, or are cut short on the page."""
    models = [f"meta-llama/Llama-3_{size}-instruct-with-a-long-name" for size in ("1.7B", "70B")]
    choices = {"batch": [2, 4, 8], "width": [8, 12], "model": [*models, "org/other7b"]}
    space = [{"name": name, "type": "Choice", "values": each} for name, each in choices.items()]
    return run(prints("loss=1"), 18, parameters=space, search={"sampler": {"name": "Grid"}})


@cache
def halted():
    """Each trial fails with a long traceback of its own."""

    async def trainer(process):
        frames = '  File "/app/train.py", line 3, in step\n    step()\n'
        frames = "".join(frames.replace("3", str(line)) for line in range(20))
        error = f"ValueError: lr {process.params['lr']} is too high"
        process.print(f"Traceback (most recent call last):\n{frames}{error}")
        return 1

    return run(trainer, 12)


@cache
def bred():
    async def goes_on(process):
        files = process.files
        for epoch in range(files.get("epoch", 0) + 1, process.fidelity + 1):
            await process.work(1)
            files |= {
                "epoch": epoch,
                "loss": 0.7 * files.get("loss", 3) + loss_of(process.params) / 4,
            }
            process.print(f"epoch={epoch} loss={files['loss']}")

    search = {"scheduler": {"name": "PBT", "population": 4, "interval": 2}}
    store, fidelity = {"claimName": "store"}, {"name": "epoch", "max": 10}
    return run(goes_on, 20, search=search, fidelity=fidelity, checkpoints=store)


@cache
def two_objectives():
    """With two seeds for each point."""
    size = {"metric": "size", "direction": "Minimize"}
    return run(learns, 12, objectives=[ACCURACY, size], search={"repeats": 2})


@cache
def empty():
    return run(learns, 5, suspend=True, meanwhile=lambda world: world.run(1))


@cache
def all_failed():
    return run(prints(traceback("ModuleNotFoundError: No module named 'torch'"), exit_code=1), 4)


@cache
def plain_sweep():
    return run(prints("done"), 2, objectives=None, parameters=None)


@cache
def marked_up():
    """Markup wherever text can come from a user, a trial or the cluster."""
    metric = "</script><b>m</b>&lt;%{x}"

    async def trainer(process):
        if process.params["x"] > 0.7:
            process.print(traceback(f"ValueError: {MARKUP}"))
            return 1
        for step in (1, 2):
            process.print(f"step={step} got {process.params['x'] / step}")

    def rename_a_node(world):
        world.cluster.nodes["<b>node</b>"] = node = world.cluster.nodes.pop("node1")
        node.name = "<b>node</b>"
        world.finish()

    return run(
        trainer,
        6,
        meanwhile=rename_a_node,
        objectives=[{"metric": metric, "direction": "Minimize"}],
        metrics={"patterns": [{"metric": metric, "regex": r"got (\S+)"}]},
        fidelity={"name": "<b>step</b>", "max": 2},
        parameters=[
            {"name": "x", "type": "Float", "min": 0, "max": 1},
            {"name": "text", "type": "Choice", "values": [MARKUP, {"<b>k</b>": "<br>"}]},
        ],
    )


def spread():
    """Trial 1 has three pods. It is evicted, is partly placed, and then rank 2 fails."""
    case = eventful()
    first, (lost, then) = case.trials[0], case.trials[0].status.attempts

    def on(*nodes):
        return tuple(Rank(node=node and f"gpu-{node}") for node in nodes)

    unplaced = {"started_at": None, "node": None, "ranks": on(1, None, None)}
    requeued = then.but(outcome="Requeued", message="Only 1 of 3 pods found room", **unplaced)
    later = {"started_at": then.finished_at + timedelta(seconds=2), "finished_at": case.now}
    failed = then.but(number=3, outcome="Error", message="Rank 2: KeyError: 'lr'", rank=2, **later)
    attempts = (lost.but(ranks=on(1, 1, 2)), requeued, failed.but(ranks=on(1, 2, 3)))
    changed = first.but(status=first.status.but(attempts=attempts))
    return case._replace(trials=[changed, *case.trials[1:]])


def multiplied(case, size):
    """Copies of its trials, later and with other values: too many to simulate one by one."""
    draw, trials = random.Random(0), []
    for number in range(1, size + 1):
        trial = case.trials[(number - 1) % len(case.trials)]
        status, later = trial.status, timedelta(seconds=number)
        point = trial.spec.parameters | {"lr": 10 ** draw.uniform(-5, -1)}
        attempts = tuple(
            attempt.but(
                node=f"pool-{draw.randrange(6)}",
                started_at=attempt.started_at + later,
                finished_at=attempt.finished_at + later,
            )
            for attempt in status.attempts
        )
        status = status.but(attempts=attempts)
        if status.value:
            value = 1 / (1 + loss_of(point) + draw.random() / 5)
            values = tuple(each * value / status.value for each in status.curve.values)
            status = status.but(value=value, curve=status.curve.but(values=values))
        trials.append(
            trial.but(spec=trial.spec.but(number=number, parameters=point), status=status)
        )
    return case._replace(trials=trials)
