"""What the tests of several pods share."""

import contextlib

from tests.sim.world import traceback

KEY_ERROR = "KeyError: 'swish'"


def apply(world, pods=3, *, trainer=None, name="exp", **spec):
    """Each pod of the first trial gets a node to itself."""
    world.cluster.add_nodes(pods)
    world.train_with(trainer or in_step)
    world.apply(name, podsPerTrial=pods, **spec)


async def in_step(process, *, epoch_seconds=2):
    """The loss falls to x. Every rank prints one, and only that of rank 0 is right."""
    await process.meet()
    last = process.fidelity or 3
    for epoch in range(min(process.files.get("epoch", 0) + 1, last), last + 1):
        await process.work(epoch_seconds)
        await process.meet()
        process.print(f"epoch={epoch} loss={process.params['x'] + 3 - epoch - 100 * process.rank}")
        if process.rank == 0:
            process.files["epoch"] = epoch


async def for_long(process):
    await in_step(process, epoch_seconds=100)


async def crash(process):
    await process.meet()
    await process.work(3)
    process.print(f"building the model\n{traceback(KEY_ERROR)}")
    return 1


def all_but(rank, trainer, *, others=in_step):
    return lambda process: (trainer if process.rank == rank else others)(process)


def list_running(world, number=1):
    pods = (pod for pod in world.cluster.pods.values() if pod.is_running)
    return sorted((p for p in pods if p.process.trial == f"exp-{number}"), key=lambda p: p.index)


def await_ranks(world, pods=3, number=1):
    """The trial's pods by rank, once all of them train."""
    world.until(lambda: len(list_running(world, number)) == pods)
    world.run(1)
    return list_running(world, number)


@contextlib.contextmanager
def operator_down(world, seconds):
    """From before the block until so long after it. With 0, it stays up."""
    if seconds:
        world.operator.stop()
    yield
    world.run(seconds)
    world.operator.start()


def limit_room(world, pods):
    for name, node in world.cluster.nodes.items():
        node.room = pods if name == "node1" else 0
