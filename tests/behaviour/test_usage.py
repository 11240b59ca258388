"""GPU-hours and CPU-hours, and the budgets for them."""

import pytest

from sweeplet.kube.api import EXPERIMENT, JOB, TRIAL
from tests.sim import backup
from tests.sim.usage_rules import count_seconds
from tests.sim.world import World, grid, template

GPU = {"limits": {"nvidia.com/gpu": 1}}
X = [{"name": "x", "type": "Float", "min": 1, "max": 4}]


def takes(seconds):
    async def train(process):
        steps = (process.fidelity or 1) - process.files.get("epoch", 0)
        await process.work(seconds * steps)
        loss = process.params["x"] + int(process.trial[-1]) / 100
        process.print(f"epoch={process.fidelity or 1} loss={loss}")
        process.files["epoch"] = process.fidelity or 0

    return train


def apply(world, resources=GPU, **spec):
    world.apply(**{"template": template(command=["train"], resources=resources)} | spec)


def search(world, budget, **spec):
    settings = {"sampler": {"name": "Random"}, "seed": 1} | spec.pop("search", {})
    apply(world, parameters=X, search=settings, budget=budget, **spec)


def seconds(usage):
    return round(usage.gpu_hours * 3600, 3)


def container(name, cpu, **more):
    return {"name": name, "image": "other:1", "resources": {"requests": {"cpu": cpu}}, **more}


@pytest.mark.parametrize(
    ("resources", "inits", "gpus", "cpus"),
    [
        ({"limits": {"amd.com/gpu": 2, "cpu": "4"}}, [], 2, 4),
        (
            {"limits": {"cpu": 4, "volcano.sh/vgpu-memory": 9}, "requests": {"cpu": "500m"}},
            [],
            0,
            0.5,
        ),
        ({"limits": {"nvidia.com/mig-3g.20gb": 1, "gpu.intel.com/xe": 1}}, [], 10 / 7, 0),
        ({"limits": {"cpu": 1}}, [container("proxy", 2, restartPolicy="Always")], 0, 3),
        ({"limits": {"cpu": 1}}, [container("fetch", 8)], 0, 8),
    ],
)
def test_a_pod_counts_what_its_node_sets_aside_from_placement_to_its_end(
    resources, inits, gpus, cpus
):
    with World(takes(20)) as world:
        world.initialize_with(lambda process: process.work(30))
        pod = template(resources=resources)["spec"] | {"initContainers": inits}
        world.apply(template={"spec": pod})
        usage = world.finish().usage
        (life,) = world.cluster.pods.values()
        hours = count_seconds(life) / 3600
        assert usage.amount == pytest.approx((gpus * hours, cpus * hours), abs=1e-8)
        assert world.trial().usage.amount == pytest.approx(usage.amount, abs=1e-8)


@pytest.mark.slow
def test_dropped_attempts_and_deleted_trials_stay_in_the_total_and_in_what_was_lost():
    with World(takes(30)) as world:
        apply(world, **grid(2), podsPerTrial=2, keepJobs=0)
        for attempt in range(1, 13):
            world.until(lambda n=attempt: world.pod() and world.pod().process.attempt == n)
            world.run(2)
            world.cluster.evict(world.pod())
        usage = world.finish().usage
        first, second = world.trial(1), world.trial(2)
        assert len(first.attempts) < first.counters.attempts
        assert seconds(usage) == seconds(first.usage) + seconds(second.usage)
        assert seconds(usage.lost) == seconds(first.usage.lost) > 12 * 2 * 2
        world.operator.stop()
        world.delete(TRIAL, "exp-1")
        world.run(5)
        world.operator.start()
        world.until(lambda: world.status().trials.deleted)
        assert world.status().usage == usage
        world.edit(**grid(3))
        world.until(lambda: world.pod(3))
        world.cluster.evict(world.pod(3))
        lost = seconds(world.finish().usage.lost)
        assert lost == seconds(usage.lost) + seconds(world.trial(3).usage.lost)


def test_a_running_trial_is_counted_once_a_minute_and_also_when_it_is_deleted():
    with World(takes(3600)) as world:
        apply(world)
        world.run(10)
        before = len(world.operator.api.writes)
        world.run(300)
        assert len(world.operator.api.writes) - before == 5
        assert 250 <= seconds(world.status().usage) <= 310
        world.delete(TRIAL, "exp-1")
        world.run(30)
        assert seconds(world.status().usage) == pytest.approx(310, abs=2)


@pytest.mark.parametrize("lanes", [1, 2])
def test_a_worker_counts_while_it_loads_and_idles_and_its_trials_share_the_rest(lanes):
    with World(takes(8)) as world:
        apply(world, **grid(3), workers={"concurrency": lanes}, keepJobs=0)
        world.finish()
        world.until(lambda: not world.store.list(JOB))
        (worker,) = world.cluster.workers
        assert seconds(world.status().usage) == count_seconds(worker.life)
        own = [seconds(trial.status.usage) for trial in world.trials()]
        assert own == pytest.approx([8 / lanes] * 3, abs=1)
        assert sum(own) < seconds(world.status().usage)


@pytest.mark.parametrize("calls", [backup.velero, backup.sweeplet_restore, None])
def test_a_restore_keeps_the_hours(calls):
    with World(takes(30)) as world:
        apply(world, **grid(2))
        usage, saved = world.finish().usage, backup.back_up(world)
        if calls:
            backup.lose_the_namespace(world)
            world.run(100)
            backup.replay(world, calls(world, saved))
        else:
            world.store.create(EXPERIMENT, backup.delete_keeping_trials(world))
        assert seconds(world.finish().usage) == seconds(usage)


@pytest.mark.parametrize("way", [{}, {"workers": {}}], ids=["pods", "workers"])
def test_the_time_in_an_archive_is_no_trials_time(way):
    with World(takes(30)) as world:
        apply(world, **grid(1), **way)
        world.run(15)
        saved = backup.back_up(world)
        backup.lose_the_namespace(world)
        world.run(3600)
        backup.replay(world, backup.sweeplet_restore(world, saved))
        total = world.finish().usage
        assert 0 < world.trials()[0].status.usage.gpu_hours <= total.gpu_hours < 0.1


def test_a_meter_that_starts_late_counts_the_attempt_that_a_worker_has_begun():
    with World(takes(600)) as world:
        apply(world, **grid(2), workers={})
        world.run(1000)
        world.operator.stop()
        as_before_an_upgrade = {"status": {"meter": None, "usage": None}}
        world.store.change(
            EXPERIMENT, world.store.get(EXPERIMENT, "ml", "exp"), as_before_an_upgrade
        )
        world.operator.start()
        world.edit(keepJobs=5)  # The first write of the status starts the meter.
        total = world.finish().usage.gpu_hours
        assert total >= 0.99 * sum(trial.status.usage.gpu_hours for trial in world.trials())


def test_an_orphaning_delete_keeps_the_hours_of_the_attempt_that_a_worker_has_begun():
    with World(takes(300)) as world:
        apply(world, **grid(2), workers={})
        world.run(500)
        world.store.create(EXPERIMENT, backup.delete_keeping_trials(world))
        total = seconds(world.finish().usage)
        assert total == pytest.approx(
            sum(count_seconds(w.life) for w in world.cluster.workers), abs=3
        )


def test_kept_pods_have_a_bound_so_that_the_meter_has_one(monkeypatch):
    monkeypatch.setattr("sweeplet.plan.experiment.job_cleanup._MAX_KEPT_PODS", 5)
    with World(takes(5)) as world:
        apply(world, **grid(3), podsPerTrial=2, keepJobs=1000)
        world.finish()
        world.run(5)
        assert len(world.jobs()) == 2


def test_counting_costs_no_write_for_each_trial():
    def count_writes(resources):
        with World(takes(5)) as world:
            apply(world, resources, **grid(6), keepJobs=0)
            world.finish()
            world.run(5)
            return len(world.operator.api.writes)

    assert count_writes(GPU) == count_writes({})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spec", "trials"),
    [
        ({"parallelism": 3}, 9),
        ({"workers": {}}, 9),
        ({"podsPerTrial": 2}, 4),
        ({"search": {"repeats": 4}}, 8),
        ({"search": {"confirm": {"top": 2, "seeds": 2}}}, 9),
    ],
)
def test_no_trial_starts_that_is_expected_to_pass_the_budget(spec, trials):
    with World(takes(36)) as world:
        search(world, {"gpuHours": 0.1}, **spec)
        status = world.finish()
        assert (status.reason, len(world.trials())) == ("HoursSpent", trials)
        assert status.usage.gpu_hours <= 0.1
        world.edit(budget={"gpuHours": 0.2})
        assert 0.15 < world.finish().usage.gpu_hours <= 0.2


@pytest.mark.slow
@pytest.mark.parametrize(
    "scheduler",
    [
        *({"name": name} for name in ("ASHA", "Hyperband", "ASHAStopping")),
        {"name": "PBT", "population": 4, "interval": 1},
    ],
    ids=lambda scheduler: scheduler["name"],
)
def test_a_scheduler_stays_within_the_hours(scheduler):
    with World(takes(36)) as world:
        search(
            world,
            {"gpuHours": 0.25},
            search={"scheduler": scheduler},
            fidelity={"name": "epoch", "max": 9},
            checkpoints={"claimName": "store"},
            parallelism=2,
        )
        status = world.finish()
        assert (status.reason, status.trials.paused) == ("HoursSpent", 0)
        assert 0.15 < status.usage.gpu_hours <= 0.25


@pytest.mark.slow
@pytest.mark.parametrize("checkpoints", [None, {"claimName": "store"}], ids=["anew", "resuming"])
@pytest.mark.parametrize(("start", "hours"), [(0, 0.02), (3, 0.025), (3, 0.04), (20, 0.07)])
def test_asha_takes_a_trial_to_the_top_whatever_a_start_costs(start, hours, checkpoints):
    async def train(process):
        await process.work(start)
        await takes(1 + int(process.trial.rpartition("-")[2]) / 100)(process)

    with World(train) as world:
        asha, epochs = {"scheduler": {"name": "ASHA"}}, {"name": "epoch", "min": 1, "max": 27}
        spec = {"fidelity": epochs, "checkpoints": checkpoints, "parallelism": 2}
        search(world, {"gpuHours": hours}, search=asha, **spec)
        status = world.finish()
        assert status.best.fidelity == 27
        # The longest run is priced from short ones, whose times are in whole seconds.
        assert status.usage.gpu_hours == pytest.approx(0.95 * hours, abs=0.15 * hours)


@pytest.mark.slow
def test_a_search_spends_its_fidelity_and_ends_if_the_hours_only_just_pay_for_it():
    async def train(process):
        await process.work(20)
        await takes(1)(process)

    with World(train) as world:
        spec = {"fidelity": {"name": "epoch", "min": 1, "max": 3}, "parallelism": 8}
        search(
            world, {"gpuHours": 1, "fidelity": 6}, search={"scheduler": {"name": "ASHA"}}, **spec
        )
        hours = world.finish().usage.gpu_hours + 100 / 3600
        world.edit(budget={"gpuHours": hours, "fidelity": 7})
        status = world.finish(within=100)
        assert (status.reason, status.fidelity.spent) == ("FidelitySpent", 7)


@pytest.mark.slow
def test_a_preempted_trial_does_not_make_steps_look_free():
    with World(takes(20)) as world:
        spec = {"fidelity": {"name": "epoch", "min": 1, "max": 9}, "parallelism": 1}
        search(world, {"gpuHours": 0.11}, search={"scheduler": {"name": "Hyperband"}}, **spec)
        world.until(lambda: world.pod(3) and world.pod(3).is_running)
        world.run(19)
        world.cluster.evict(world.pod(3))
        status = world.finish()
        assert status.best.fidelity == 9
        assert status.usage.gpu_hours <= 0.11


@pytest.mark.slow
def test_asha_over_repeats_gives_its_best_point_every_seed_within_the_hours():
    with World(takes(36)) as world:
        search(world, {"gpuHours": 0.15}, search={"repeats": 4, "scheduler": {"name": "ASHA"}})
        status = world.finish()
        assert (status.reason, status.best.repeats) == ("HoursSpent", 4)
        assert status.usage.gpu_hours <= 0.15


@pytest.mark.slow
def test_hours_that_a_running_trial_has_used_keep_others_from_starting():
    async def train(process):
        await takes(500 if process.trial == "exp-1" else 20)(process)

    with World(train) as world:
        search(world, {"cpuHours": 0.1}, resources={"requests": {"cpu": 1}}, parallelism=2)
        world.finish()
        assert max(t.status.attempts[0].finished_at for t in world.trials()[1:]).minute < 4
        assert world.trial(1).phase == "Succeeded"


@pytest.mark.parametrize(
    ("budget", "resources"), [("cpuHours", GPU), ("gpuHours", {"requests": {"cpu": 1}})]
)
def test_a_budget_of_a_resource_that_is_not_requested_is_refused(budget, resources):
    with World() as world:
        search(world, {budget: 1}, resources=resources)
        world.until(lambda: world.status().reason == "InvalidSpec")
        assert world.status().message.startswith(f"spec.budget.{budget}: the template requests no")
