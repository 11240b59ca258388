"""Where a trial's last report may have gone unread, an earlier one never becomes its result.

Each trial here reports 5 and then 1. The operator may find the 1, or run the trial again.
"""

import pytest

from sweeplet.kube.api import ApiError
from tests.sim.connection import LOG


def test_a_report_that_was_rotated_away_before_the_log_was_first_read(world):
    async def resumes_unseen(process):
        if process.attempt == 1:
            process.print("loss=5")
            await process.work(600)
        process.print("loss=1")
        if process.attempt == 2:
            world.operator.stop()
            await process.work(30)
            process.rotate_log()
            process.print("saving the model")
            world.operator.start()

    world.train_with(resumes_unseen)
    world.apply(checkpoints={"claimName": "store"})
    pod = world.await_running()
    world.run(5)
    world.cluster.evict(pod)
    world.finish()
    assert world.values() == [1]


@pytest.mark.slow
def test_a_report_in_a_log_whose_end_cannot_be_read(world, monkeypatch):
    read_log = world.cluster.log

    async def break_off(pod, *args, **options):
        async for chunk in read_log(pod, *args, **options):
            if pod.startswith("exp-1-1-") and b"loss=1" in chunk:
                raise ApiError("unexpected EOF")
            yield chunk

    async def improves(process):
        process.print("loss=5")
        await process.work(15)
        process.print("loss=1")

    monkeypatch.setattr(world.cluster, "log", break_off)
    world.train_with(improves)
    world.apply()
    world.finish()
    assert world.values() == [1]


BEST = [{"metric": "loss", "direction": "Minimize", "take": "Best"}]


@pytest.mark.parametrize("followed_at_first", [False, True])
def test_a_best_report_that_was_rotated_away_while_reads_failed(world, followed_at_first):
    async def peaks_unseen(process):
        if process.attempt == 1:
            if followed_at_first:
                await process.work(5)
            world.operator.api.fail("read", LOG, ApiError("no route to host"), seconds=120)
            await process.work(70)  # By now a stream that was open has been given up as idle.
        process.print("loss=1")
        if process.attempt == 1:
            process.rotate_log()
        process.print("loss=5")

    world.train_with(peaks_unseen)
    world.apply(objectives=BEST)
    world.finish()
    assert world.values() == [1]
    assert world.outcomes() == ["Lost", "Completed"]


def test_a_best_report_in_a_file_that_the_kubelet_jumped_over(world, monkeypatch):
    """To a follower that is two rotations behind, it sends the newest file, and then again."""
    read_log = world.cluster.log

    async def jump(pod, *args, **options):
        newest = []
        async for chunk in read_log(pod, *args, **options):
            if not (pod.startswith("exp-1-1-") and b"loss=1" in chunk):
                newest += [chunk] if b"loss=3" in chunk or b"loss=4" in chunk else []
                yield chunk
        if pod.startswith("exp-1-1-") and options["follow"]:
            yield b"".join(newest)

    async def peaks(process):
        for loss in (5, 1, 3, 4):
            await process.work(2)
            process.print(f"loss={loss}")

    monkeypatch.setattr(world.cluster, "log", jump)
    world.train_with(peaks)
    world.apply(objectives=BEST)
    world.finish()
    assert world.values() == [1]
