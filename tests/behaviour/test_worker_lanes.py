"""Workers that run several attempts at once."""

import pytest

from tests.behaviour.workers import all_brief_but, apply, brief, count_costs, endless
from tests.sim import worker as simulated
from tests.sim.world import World, prints, template

pytestmark = pytest.mark.slow


class Counting:
    """A trainer that notes how many trials run beside it as it begins."""

    def __init__(self):
        self.running, self.seen = 0, []

    async def __call__(self, process):
        self.running += 1
        self.seen.append(self.running)
        await process.work(12 + process.params["x"] % 3)
        self.running -= 1
        process.print(f"loss={process.params['x']}")


@pytest.mark.parametrize(("parallelism", "pods"), [(3, 1), (6, 2)])
def test_parallelism_counts_trials(parallelism, pods):
    with World(train := Counting()) as world:
        apply(world, 8, parallelism=parallelism, workers={"concurrency": 4})
        world.finish()
        assert world.values() == [*range(1, 9)]
        assert (max(train.seen), len(world.cluster.workers)) == (parallelism, pods)


def test_a_change_of_concurrency_lets_running_attempts_finish():
    with World(train := Counting()) as world:
        apply(world, 8, parallelism=4, workers={"concurrency": 4})
        world.until(lambda: train.running == 4)
        world.edit(workers={"concurrency": 1})
        world.finish()
        assert (world.values(), count_costs(world)) == ([*range(1, 9)], (0, 0))
        assert (len(train.seen), max(train.seen)) == (8, 4)
        assert len(world.cluster.workers) > 2


def test_a_long_attempt_holds_up_no_other_lane_and_is_stopped_by_itself(monkeypatch):
    def miss_the_first_stop(self, read=simulated._QueueFile._read_annotation):
        if '"stop"' in (text := read(self)):
            missed[:] = missed or [text]
        return self._text if text in missed else text

    missed = []
    monkeypatch.setattr(simulated._QueueFile, "_read_annotation", miss_the_first_stop)
    with World(all_brief_but(1, endless)) as world:
        apply(world, 6, parallelism=2, workers={"concurrency": 2})
        world.until(lambda: world.status().trials.succeeded == 5)
        world.annotate(1, stop="true")
        world.finish(within=20)
        assert missed
        assert (world.values()[1:], len(world.cluster.workers)) == ([2, 3, 4, 5, 6], 1)


def test_a_full_gpu_is_a_failure_only_for_a_trial_that_has_it_alone():
    async def train(process):
        if process.parent and process.params["x"] == 3:
            process.print("RuntimeError: all CUDA-capable devices are busy or unavailable")
            return 1
        if process.parent or process.params["x"] == 2:
            process.print("torch.OutOfMemoryError: CUDA out of memory")
            return 1
        return await brief(process)

    with World(train) as world:
        apply(world, 3, parallelism=3, workers={"concurrency": 3})
        world.finish()
        outcomes = [[each.outcome for each in t.status.attempts[-2:]] for t in world.trials()]
        assert outcomes == [
            ["Unproven", end] for end in ("Completed", "OutOfGPUMemory", "Completed")
        ]


def test_a_full_gpu_is_believed_on_a_worker_once_the_trial_has_had_it_alone():
    with World(prints("torch.OutOfMemoryError: CUDA out of memory", exit_code=1)) as world:
        apply(world, 1, parallelism=2, workers={"concurrency": 2})
        world.finish()
        world.annotate(1, retry="true")
        world.until(lambda: world.trial().counters.attempts > 2)
        world.finish()
        assert world.outcomes() == ["Unproven", "OutOfGPUMemory", "OutOfGPUMemory"]


@pytest.mark.parametrize("workers", [{"concurrency": 2}, {}], ids=["beside", "after"])
def test_a_penalty_that_the_script_gives_for_a_full_gpu_counts_only_if_it_ran_alone(workers):
    async def train(process):
        await process.work(1)
        if process.parent and process.params["x"] == 2:
            process.print("Skipping: CUDA out of memory. Tried to allocate 30.00 GiB\nloss=999")
        else:
            process.print(f"loss={-process.params['x']}")

    with World(train) as world:
        apply(world, 2, parallelism=workers.get("concurrency", 1), workers=workers)
        assert world.finish().best.value == -2


@pytest.mark.parametrize(("before", "after", "share"), [(4, 1, 1 / 4), (1, 4, 1)])
def test_a_trials_hours_are_its_share_of_the_worker_that_ran_it(before, after, share):
    with World(train := Counting()) as world:
        on_gpu = template(command=["train"], resources={"limits": {"nvidia.com/gpu": 1}})
        apply(world, template=on_gpu, workers={"concurrency": before})
        world.until(lambda: train.running)
        world.edit(workers={"concurrency": after})
        world.finish()
        assert world.trial().usage.gpu_hours * 3600 == pytest.approx(13 * share, rel=0.1)


def test_what_an_attempt_saved_before_it_crashed_beside_others_is_not_resumed_from():
    async def train(process):
        value = process.files.setdefault("loss", 0 if process.parent else 1)
        await process.work(5)
        process.print(f"loss={value}")
        if process.parent:
            process.print("ConnectionResetError: its peer was another trial's")
            return 1

    with World(train) as world:
        store = {"claimName": "store"}
        apply(world, 1, parallelism=2, workers={"concurrency": 2}, checkpoints=store)
        world.finish()
        assert (world.outcomes(), world.values()) == (["Unproven", "Completed"], [1])
