"""Population based training: generations, their cost, and what faults do to them."""

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.cli.views.lineage import describe_lineage
from sweeplet.kube.api import EXPERIMENT, JOB, TRIAL
from sweeplet.results.lineage import describe_gap, trace_lineage
from tests.behaviour.pbt import X, apply, assert_each_went_on_from_its_parent, train
from tests.sim.world import NAMESPACE, grid, template


@pytest.mark.slow
def test_the_best_go_on_and_the_worst_is_replaced_at_the_cost_of_the_increment(world):
    apply(world)
    status, trials = world.finish(), world.trials()
    assert (status.reason, status.trials.succeeded) == ("LastGenerationEnded", 12)
    assert (status.fidelity.spent, status.best.fidelity, status.warnings) == (24, 6, ())
    assert_each_went_on_from_its_parent(world)
    first = sorted(trials[:4], key=lambda trial: trial.status.value)
    parents = [trial.spec.parent.number for trial in trials[4:8]]
    assert parents == [trial.spec.number for trial in (*first[:3], first[0])]
    assert [t.spec.parameters for t in trials[4:7]] == [t.spec.parameters for t in first[:3]]
    assert trials[7].spec.parameters != first[0].spec.parameters


@pytest.mark.slow
def test_the_lineage_is_the_schedule_that_gave_the_best_value(world):
    apply(world)
    status = world.finish()
    experiment = Experiment.from_api(world.store.get(EXPERIMENT, NAMESPACE, "exp"))
    rows = describe_lineage(experiment, lineage := trace_lineage(experiment, world.trials()))
    assert [(row["from"], row["to"]) for row in rows] == [(0, 2), (2, 4), (4, 6)]
    assert sum(2 * row["parameters"]["x"] for row in rows) == pytest.approx(status.best.value)
    world.delete(TRIAL, lineage[0].metadata.name)
    assert "was deleted" in describe_gap(trace_lineage(experiment, world.trials()))


@pytest.mark.slow
def test_a_script_that_knows_only_its_directory_and_prints_no_step(world):
    async def one_interval(process):
        for _ in range(2):
            process.files["loss"] = process.files.get("loss", 0) + process.params["x"]
            process.print(f"loss={process.files['loss']}")

    apply(world, one_interval)
    status = world.finish()
    assert (status.fidelity.spent, status.warnings, world.trial(12).step) == (24, (), 6)
    assert_each_went_on_from_its_parent(world)


@pytest.mark.slow
@pytest.mark.parametrize("budget", [{"trials": 6}, {"fidelity": 13}])
def test_a_small_budget_still_takes_one_line_to_the_end(world, budget):
    apply(world, budget=budget)
    status = world.finish()
    assert (status.best.fidelity, status.trials.succeeded, status.trials.cancelled) == (6, 6, 0)


@pytest.mark.slow
@pytest.mark.parametrize("failing", [{2}, {5, 6, 7, 8}, {9, 10, 11, 12}])
def test_failed_members_are_never_parents_and_hold_nothing_up(world, failing):
    async def crash_some(process):
        number = int(process.env["SWEEPLET_TRIAL"].rpartition("-")[2])
        return 1 if number in failing else await train(process)

    apply(world, crash_some, failurePolicy={"maxConsecutiveFailed": 10})
    status = world.finish()
    assert (status.best.fidelity, status.trials.failed) == (6, len(failing))
    assert failing.isdisjoint(t.spec.parent.number for t in world.trials() if t.spec.parent)


@pytest.mark.slow
def test_a_cancelled_member_and_a_deleted_generation_hold_nothing_up(world):
    apply(world)
    world.await_running(5)
    world.annotate(5, stop="true")
    for number in (1, 2, 3, 4, 6):
        world.delete(TRIAL, f"exp-{number}")
    assert world.finish().best.fidelity == 6
    assert_each_went_on_from_its_parent(world)


@pytest.mark.slow
def test_constraints_rank_the_parents_and_where_bounds_the_children(world):
    async def with_latency(process):
        await train(process)
        process.print(f"ms={5 - process.params['x']}")

    scheduler = {"name": "PBT", "population": 4, "interval": 2}
    search = {"scheduler": scheduler, "sampler": {"name": "Sobol"}, "where": "x > 1.5", "seed": 1}
    apply(world, with_latency, search=search, constraints=[{"metric": "ms", "max": 2}])
    status, xs = world.finish(), [trial.spec.parameters["x"] for trial in world.trials()]
    assert 1.5 < min(xs) <= min(xs[:4]) < 3
    assert xs[4] == min(x for x in xs[:4] if x >= 3)
    assert (status.best.fidelity, status.best.parameters["x"] >= 3) == (6, True)


@pytest.mark.slow
def test_a_raised_fidelity_adds_generations_in_the_edited_space(world):
    apply(world)
    world.finish()
    world.edit(fidelity={"max": 8}, parameters=[X | {"min": 5, "max": 6}])
    world.until(lambda: len(world.trials()) == 16)
    status = world.finish()
    assert (status.best.fidelity, status.fidelity.spent, status.trials.succeeded) == (8, 32, 16)
    assert world.trials()[-1].spec.parameters["x"] >= 5
    assert_each_went_on_from_its_parent(world)


def test_in_an_object_store_the_runner_copies_with_the_trials_credentials(world):
    key = {"name": "AWS_ACCESS_KEY_ID", "value": "key"}
    store = {"url": "s3://bucket/runs", "copyImage": "copier:1"}
    apply(
        world, checkpoints=store, logs={"keep": True}, template=template(command=["t"], env=[key])
    )
    world.until(lambda: "exp-5-1" in (job["metadata"]["name"] for job in world.store.list(JOB)))
    pod = world.store.get(JOB, NAMESPACE, "exp-5-1")["spec"]["template"]["spec"]
    (copier,), child = pod["initContainers"], world.trials()[4]
    source = f"{store['url']}/{child.spec.parent.path}"
    assert copier["command"][-3:] == ["inherit", source, child.status.checkpoint.address]
    assert (copier["image"], key in copier["env"]) == ("copier:1", True)
    assert [each["name"] for each in pod["volumes"]] == ["sweeplet-runner", "sweeplet-shm"]
    assert len(copier["volumeMounts"]) == 1


@pytest.mark.slow
def test_a_space_with_fewer_points_than_members(world):
    apply(world, parameters=[{"name": "x", "type": "Choice", "values": [1, 2]}])
    status = world.finish()
    assert (status.trials.succeeded, status.best.value) == (12, 6)


@pytest.mark.slow
def test_clean_up_spares_parents_until_no_member_can_need_them(world):
    async def fail_once_slowly(process):
        await process.work(200)
        has_lost_a_rank = process.env["SWEEPLET_TRIAL"] == "exp-7" and process.attempt == 1
        return 1 if has_lost_a_rank else await train(process)

    def with_files():
        return {trial.spec.number for trial in world.trials() if trial.status.checkpoint}

    apply(world, fail_once_slowly, checkpoints={"claimName": "store", "keep": 0})
    status = world.finish()
    world.run(120)
    best = int(status.best.trial.rpartition("-")[2])
    assert with_files() == {best, 7, world.trials()[6].spec.parent.number}
    world.annotate(7, retry="checkpoint=discard")
    world.until(lambda: world.trial(7).phase == "Succeeded")
    world.run(120)
    assert (with_files(), world.finish().trials.succeeded) == ({best}, 12)
    assert_each_went_on_from_its_parent(world)


@pytest.mark.slow
@pytest.mark.parametrize("parallelism", [1, 3])
def test_a_raise_during_a_short_last_generation_keeps_its_members_together(world, parallelism):
    apply(world, fidelity={"name": "epoch", "max": 5}, parallelism=parallelism)
    world.await_running(9, step=0)
    world.edit(fidelity={"max": 6})
    status, trials = world.finish(), world.trials()
    assert [trial.status.fidelity for trial in trials[8:]] == [5] * 4 + [6] * 4
    assert (len({trial.spec.parent.number for trial in trials[12:]}), status.fidelity.spent) == (
        3,
        24,
    )


@pytest.mark.slow
@pytest.mark.parametrize("parallelism", [1, 4])
@pytest.mark.parametrize("imported", [0, 2])
def test_founders_repeat_a_point_only_once_none_is_untried(world, parallelism, imported):
    search = {"scheduler": {"name": "PBT", "population": 4, "interval": 2}, "seed": 2}
    if imported:
        world.apply("old", **grid(imported))
        world.finish("old")
        search["warmStart"] = [{"experiment": "old"}]
    space = grid(imported + 3)["parameters"]
    apply(world, parameters=space, search=search, parallelism=parallelism)
    world.until(lambda: len(world.trials()) >= 4)
    first = sorted(trial.spec.parameters["x"] - imported for trial in world.trials()[:3])
    assert first == [1, 2, 3]


@pytest.mark.slow
@pytest.mark.parametrize(("member", "by_a_queue"), [(1, False), (5, False), (5, True)])
def test_a_script_that_trains_one_interval_gets_no_more_by_a_disruption(world, member, by_a_queue):
    async def one_interval(process):
        process.files["loss"] = process.files.get("loss", 0) + 2 * process.params["x"]
        process.print(f"loss={process.files['loss']}")
        await process.work(5)

    apply(world, one_interval)
    pod = world.await_running(member)
    if by_a_queue:
        world.cluster.suspend(world.store.get(JOB, NAMESPACE, f"exp-{member}-1"), "Preempted")
    else:
        world.cluster.evict(pod)
    world.finish()
    assert world.outcomes(member) == ["Preempted", "Completed"]
    assert_each_went_on_from_its_parent(world)
