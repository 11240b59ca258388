"""A search whose image says by how much its loss is shifted, for the tests of versions."""

from tests.sim.world import grid, template

CHECK = 100_001


async def shifted(process, extra=0):
    shift = process.container["image"].removeprefix("train:")
    process.print("starting")
    await process.work(3)
    if shift == "crash":
        return 1
    process.files["model"] = shift
    process.print(f"loss={process.params['x'] + float(shift) + extra}")
    return 0


async def built(process):
    """Like `shifted`, but the shift is the digest of the image behind the tag."""
    await process.work(3)
    process.print(f"loss={process.params['x'] + float(process.digest)}")


def push(world, digest, *, stale=()):
    """Push the tag again. The stale nodes keep their image until a pod makes them pull."""
    world.cluster.pushed = digest
    for node in world.cluster.nodes.values():
        node.digest = node.digest if node.name in stale else digest


def start(world, shift="0", *, size=3, trainer=shifted, wait=True, **spec):
    world.train_with(trainer)
    chosen = template(image=f"train:{shift}", command=["t"])
    world.apply(**grid(size) | {"budget": {"trials": size}, "template": chosen} | spec)
    return wait and world.finish()


def deploy(world, shift, *, wait=True):
    world.edit(template=template(image=f"train:{shift}", command=["t"]))
    return wait and world.finish()


def marks(world):
    return [trial.status.withdrawn for trial in world.trials()]


def verdicts(world):
    return [(each.label, each.verdict, each.outdated_by) for each in world.status().versions]
