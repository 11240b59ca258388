"""Helpers for the tests of `checkpoints.keep`."""


def keep(count):
    return {"checkpoints": {"claimName": "store", "keep": count}}


def folders(world):
    return sorted(path.partition("/")[2] for path, files in world.cluster.volumes.items() if files)


def settle(world):
    status = world.finish()
    world.run(60)
    return status
