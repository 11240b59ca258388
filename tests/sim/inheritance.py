"""What the init container of a PBT member does, on the simulated claim."""

CONTAINER = "sweeplet-inherit"


async def inherit(process, volumes, folder):
    """Like the real one, it makes the directory appear whole or not at all."""
    parent, child = (f"{folder}/{name}" for name in process.argv[-2:])
    await process.work(1)
    if not volumes.get(child):
        if not volumes.get(parent):
            process.print("The parent's checkpoint directory is missing from the claim")
            return 1
        volumes.setdefault(child, {}).update(volumes[parent])
    return 0
