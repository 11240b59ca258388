"""A worker gives what a pod of its own would give, and every wait for one has a deadline."""

from random import Random

import pytest

from sweeplet.kube.api import POD
from tests.behaviour.workers import (
    all_brief_but,
    apply,
    brief,
    count_costs,
    count_runs,
    endless,
    list_queued,
)
from tests.sim import worker as simulated
from tests.sim.process import OutOfMemory
from tests.sim.world import template


def count_own_pods(world):
    return sum(process.parent is None for process in world.cluster.processes)


def reasons(world):
    return [warning.reason for warning in world.status().warnings]


def keeps_state(in_process):
    """It gives the x of the first trial in its process, or else on its worker."""

    async def trainer(process):
        worker, x = process.parent or process, process.params["x"]
        if not hasattr(worker, "x") or (in_process and not process.is_reused):
            worker.x = x
        await process.work(0.2)
        process.print(f"loss={worker.x}")

    return trainer


@pytest.mark.slow
@pytest.mark.parametrize("in_process", [True, False])
@pytest.mark.parametrize("parallelism", [1, 3])
def test_a_script_that_repeats_an_earlier_trial_is_found_out(world, in_process, parallelism):
    world.cluster.scripts_serve = in_process
    world.train_with(keeps_state(in_process))
    apply(world, 12, parallelism=parallelism, template=template(command=["t", "${params}"]))
    world.finish()
    assert (world.values(), count_costs(world)) == (list(range(1, 13)), (0, 0))
    assert reasons(world) == ["WorkerKeptState"]


@pytest.mark.slow
@pytest.mark.parametrize("parallelism", [1, 2])
@pytest.mark.parametrize("scheduler", [None, "ASHA", "Hyperband"])
def test_results_from_before_a_leak_was_found_are_withdrawn_too(world, scheduler, parallelism):
    async def keeps_a_part(process):
        worker, x = process.parent or process, process.params["x"]
        if not process.is_reused:
            worker.kept = x
        await process.work(0.2)
        process.print(f"epoch={process.fidelity or 3} loss={worker.kept * 10 + x % 3}")

    world.cluster.scripts_serve = True
    world.train_with(keeps_a_part)
    spec = {"parallelism": parallelism, "template": template(command=["t", "${params}"])}
    if scheduler:
        spec["search"] = {"sampler": {"name": "Grid"}, "scheduler": {"name": scheduler}}
        spec["fidelity"] = {"name": "epoch", "max": 3}
    apply(world, 12, **spec)
    assert world.finish().phase == "Succeeded"
    values = {trial.spec.parameters["x"]: trial.status.value for trial in world.trials()}
    assert values == {x: x * 10 + x % 3 for x in range(1, 13)}
    assert "WorkerKeptState" in reasons(world)


def serve_twelve(world, shift, **spec):
    """Its loss is x, plus what `shift` makes of the number of trials that its process has had."""

    async def trainer(process):
        worker = process.parent
        worker.served = worker.served + 1 if process.is_reused else 0
        await process.work(0.2)
        process.print(
            f"epoch={process.fidelity or 3} loss={process.params['x'] + shift(worker.served)}"
        )

    world.cluster.scripts_serve = True
    world.train_with(trainer)
    apply(world, 12, **spec)
    return world.finish()


@pytest.mark.slow
@pytest.mark.parametrize("parallelism", [1, 3])
@pytest.mark.parametrize("scheduler", [None, "ASHA", "ASHAStopping"])
def test_a_model_that_trains_on_from_trial_to_trial_is_found_out(world, scheduler, parallelism):
    spec = {"search": {"sampler": {"name": "Grid"}, "scheduler": {"name": scheduler}}}
    spec = spec | {"fidelity": {"name": "epoch", "max": 3}} if scheduler else {}
    status = serve_twelve(world, lambda served: -1.5 * served, parallelism=parallelism, **spec)
    assert (world.values(), status.best.trial) == (list(range(1, 13)), "exp-1")
    assert "WorkerKeptState" in reasons(world)


@pytest.mark.parametrize(("noise", "reruns"), [(0, 1), (0.1, 2)])
@pytest.mark.slow
def test_a_script_that_keeps_no_state_is_checked_once_and_stays_loaded(world, noise, reruns):
    random = Random(1)
    serve_twelve(world, lambda _: random.gauss(0, noise), parallelism=2)
    assert (count_runs(world), count_own_pods(world), reasons(world)) == (12 + reruns, 0, [])


@pytest.mark.slow
def test_a_hang_that_an_earlier_trial_caused_fails_no_other(world):
    async def holds_a_lock(process):
        await (endless if process.is_reused else brief)(process)

    world.cluster.scripts_serve = True
    world.train_with(holds_a_lock)
    apply(world, 4, timeouts={"run": "30s"})
    world.finish()
    assert world.values() == [1, 2, 3, 4]


@pytest.mark.slow
@pytest.mark.parametrize("values", [1, 4])
def test_ties_that_prove_true_are_soon_believed(world, values):
    async def plateau(process):
        await process.work(0.2)
        process.print(f"loss={process.params['x'] % values}")

    world.cluster.scripts_serve = True
    world.train_with(plateau)
    apply(world, 40)
    world.finish()
    assert world.values() == [x % values for x in range(1, 41)]
    assert 3 <= count_own_pods(world) <= 8
    assert "WorkerKeptState" not in reasons(world)


def test_a_leak_is_not_blamed_on_the_trial_that_meets_the_limit(world):
    async def leaks(process):
        if process.parent and len(process.parent.attempts) == 4:
            raise OutOfMemory
        await brief(process)

    world.train_with(leaks)
    apply(world, 8)
    world.finish()
    assert (world.values(), count_costs(world)) == (list(range(1, 9)), (0, 0))


@pytest.mark.slow
def test_a_cause_that_a_pod_has_confirmed_is_not_checked_again(world):
    async def every_fifth_fails(process):
        await process.work(11)
        process.print(
            "bad point" if process.params["x"] % 5 == 0 else f"loss={process.params['x']}"
        )
        return process.params["x"] % 5 == 0

    world.train_with(every_fifth_fails)
    apply(world, 15)
    assert (world.finish().trials.failed, count_own_pods(world)) == (3, 1)


@pytest.mark.slow
def test_points_that_really_diverge_do_not_take_later_ones_with_them(world):
    async def keeps_its_nan(process):
        worker, x = process.parent or process, process.params["x"]
        worker.has_nan = x in (3, 8) or (process.is_reused and worker.has_nan)
        await process.work(11)
        process.print(f"loss={'nan' if worker.has_nan else x}")

    world.cluster.scripts_serve = True
    world.train_with(keeps_its_nan)
    apply(world, 12)
    assert world.finish().trials.succeeded == 10


def with_hook(**container):
    return template(
        command=["train"], lifecycle={"preStop": {"sleep": {"seconds": 9}}}, **container
    )


def with_sidecar():
    pod = template(command=["train"])
    pod["spec"]["containers"].append({"name": "proxy", "image": "proxy:1"})
    return pod


@pytest.mark.parametrize(("pod", "code"), [(with_hook(), 0), (with_sidecar(), 1)])
def test_an_attempt_that_ends_as_its_worker_is_being_stopped_is_preempted(world, pod, code):
    async def winds_up(process):
        process.print("loss=0.01")
        await process.work(5)
        life = process.parent.life
        interrupt, life.interrupt = life.interrupt, lambda: None  # SIGTERM comes after the hook.
        world.cluster.evict(life)
        world.loop.call_later(9, interrupt)
        return code

    world.train_with(all_brief_but(1, winds_up))
    apply(world, template=pod)
    world.finish()
    assert (world.outcomes(), world.values()) == (["Preempted", "Completed"], [1])


def freeze(worker):
    worker.print = lambda text: None


@pytest.mark.parametrize(("timeouts", "outcome"), [({"run": "20s"}, "TimedOut"), (None, "Lost")])
def test_a_frozen_worker_is_replaced(world, timeouts, outcome):
    world.train_with(all_brief_but(1, endless))
    apply(world, 2, timeouts=timeouts)
    freeze(world.await_running().process)
    world.finish(within=200)
    assert (world.outcomes()[0], world.values()[1]) == (outcome, 2)


def test_a_queue_that_the_kubelet_missed_is_written_again(world, monkeypatch):
    async def misses_every_other(self, on_change):
        while True:
            for _ in range(2):
                seen = self._read_annotation()
                while self._read_annotation() == seen:
                    await self._life.process.work(0.1)
            self._text, self._version = self._read_annotation(), self._version + 1
            on_change()

    monkeypatch.setattr(simulated._QueueFile, "project", misses_every_other)
    world.train_with(brief)
    apply(world, 3)
    world.until(lambda: len(world.trials()) == 3 and all(world.values()))
    attempts = [trial.status.attempts[-1] for trial in world.trials()]
    assert max((each.started_at - each.opened_at).seconds for each in attempts) < 5


@pytest.mark.slow
def test_when_the_time_is_up_the_queue_is_withdrawn(world):
    async def slows_down(process):
        await process.work(0.1 if world.loop.time() < 8 else 6)
        process.print(f"loss={process.params['x']}")

    world.train_with(slows_down)
    apply(world, 200, budget={"duration": "10s"})
    status = world.finish(within=30)
    assert (status.phase, status.trials.cancelled > 5) == ("Succeeded", True)


@pytest.mark.slow
def test_the_queue_of_a_lost_node_moves_on_at_no_cost(world):
    world.train_with(all_brief_but(5, endless))
    apply(world, 10, timeouts={"nodeLost": "1m"})
    node = world.await_running(5).node.name
    assert list_queued(world)
    world.run(2)
    world.cluster.unplug(node)
    world.finish()
    assert (world.values(), count_costs(world)) == (list(range(1, 11)), (0, 1))


@pytest.mark.slow
def test_a_trial_does_not_fail_for_want_of_a_worker_while_another_can_take_it(world):
    async def slow(process):
        await process.work(15)
        await brief(process)

    world.cluster.nodes["node1"].room, world.cluster.nodes["node2"].room = 1, 0
    world.train_with(slow)
    apply(world, 4, parallelism=2, timeouts={"schedule": "10s"})
    world.finish()
    assert (world.values(), count_costs(world)) == ([1, 2, 3, 4], (0, 0))
    assert len(world.store.list(POD)) <= 2
