"""A read that fails, a refusal that passes and a defect are told, and are never a verdict."""

import asyncio

import pytest

from sweeplet.controller.reconcile.observer import Observer
from sweeplet.kube.api import EVENT, EXPERIMENT, JOB, POD, TRIAL, Forbidden, Invalid, NotServed
from tests.sim.world import grid, prints, template

NO = Forbidden("the right was withdrawn")
DISK_LIMIT = template(resources={"limits": {"ephemeral-storage": "1Mi"}})
DENIALS = [
    'admission webhook "freeze.example.com" denied the request: Job.batch "a" is invalid: frozen',
    "jobs.batch \"a\" is forbidden: ValidatingAdmissionPolicy 'p' denied request: frozen",
]


def test_only_the_verdict_that_needs_events_waits_for_them(world):
    world.operator.api.fail("read", EVENT, NO, seconds=100)
    world.apply(template=DISK_LIMIT)
    pod = world.await_running()
    pod.process.sigterm_exit_code = 0
    message = "Pod ephemeral local storage usage exceeds the total limit of containers 1Mi."
    pod.kill_by_kubelet("Evicted", message, disruption=False)
    world.run(60)
    assert "Events" in world.trial().message
    assert str(NO) in world.trial().message
    world.finish()
    assert world.outcomes() == ["OutOfDisk"]


def test_a_trial_that_waits_for_events_can_be_stopped(world):
    world.operator.api.fail("read", EVENT, NO)
    world.apply(template=DISK_LIMIT)
    world.run(60)
    world.annotate(1, stop="true")
    world.finish(within=60)
    assert world.trial().phase == "Cancelled"


@pytest.mark.slow
def test_slow_starts_do_without_events(world):
    world.operator.api.fail("read", EVENT, NO)
    world.cluster.start_seconds = 40
    world.apply(**grid(3), parallelism=2)
    world.run(30)
    assert str(NO) in world.trial().message
    assert world.finish().trials.succeeded == 3


@pytest.mark.slow
def test_a_pod_that_cannot_be_looked_for_is_not_lost(world):
    world.apply(**grid(2), parallelism=2)
    world.await_running(2)
    world.operator.api.fail("read", JOB, NO, seconds=40)
    world.delete(JOB, "exp-1-1")
    world.run(30)
    assert (world.outcomes(), world.trial(2).phase) == ([None], "Succeeded")
    assert str(NO) in world.trial().message
    assert world.finish().trials.succeeded == 2


@pytest.mark.slow
@pytest.mark.parametrize("denial", DENIALS)
@pytest.mark.parametrize("after", [0, 5])
def test_a_denial_by_admission_leaves_no_hole(world, denial, after):
    world.apply(**grid(4), parallelism=2)
    world.run(after)
    world.operator.api.fail("create", JOB, Invalid(denial), seconds=60)
    world.run(50)
    last = world.trials()[-1].status
    assert (last.phase, denial in last.message, denial in world.status().message) == (
        "Pending",
        True,
        True,
    )
    assert world.finish().holds("Complete")
    assert [world.outcomes(number) for number in (1, 2, 3, 4)] == [["Completed"]] * 4
    assert "frozen" not in str(world.store.list(TRIAL) + world.store.list(EXPERIMENT))


@pytest.mark.slow
def test_a_denial_does_not_hide_an_invalid_template_for_good(world):
    world.operator.api.fail("create", JOB, Invalid(DENIALS[0]), seconds=60)
    world.apply(template=template(imagePullPolicy="never"))
    world.run(150)
    assert (world.status().reason, "imagePullPolicy" in world.status().message) == (
        "InvalidSpec",
        True,
    )
    world.edit(template=template())
    assert world.finish().holds("Complete")


def test_a_template_that_the_cluster_comes_to_accept_runs(world):
    error = Invalid('Job.batch "exp-0-1" is invalid: spec.template.spec.x: disabled by a gate')
    world.operator.api.fail("create", JOB, error, seconds=30)
    world.apply()
    world.run(20)
    assert world.status().message == "spec.template.spec.x: disabled by a gate"
    assert world.finish(within=100).holds("Complete")


def test_a_job_that_is_invalid_for_one_point_fails_that_trial_alone(world):
    policies = [{"name": "x", "type": "Choice", "values": ["Never", "never"]}]
    world.apply(parameters=policies, template=template(imagePullPolicy="${params.x}"))
    world.train_with(prints("loss=1"))
    world.finish()
    assert (world.outcomes(1), world.outcomes(2)) == (["Completed"], ["StartFailed"])


@pytest.mark.parametrize(
    "place",
    [
        "sweeplet.controller.reconcile.reconciler.plan_experiment",
        "sweeplet.controller.reconcile.spec_check.build_sample_jobs",
        "sweeplet.plan.planner.plan_trial",
        "sweeplet.controller.reconcile.writer.Writer.perform",
    ],
)
def test_a_defect_reaches_the_status(world, monkeypatch, place):
    def broken(*_, **__):
        raise TypeError("a defect")

    with monkeypatch.context() as patch:
        patch.setattr(place, broken)
        patch.setattr(world.defects, "emit", lambda _: None)
        world.apply()
        world.run(100)
    assert "TypeError: a defect" in world.status().message
    assert len(world.operator.api.writes) < 10
    assert "defect" not in world.finish().message


@pytest.mark.parametrize(("verb", "kind"), [("read", POD), ("read", TRIAL), ("replace", TRIAL)])
def test_a_call_that_keeps_failing_reaches_the_status(world, verb, kind):
    world.operator.api.fail(verb, kind, NO, seconds=60)
    world.apply()
    world.run(30)
    assert str(NO) in world.status().message
    assert world.finish().holds("Complete")


def test_a_kind_that_is_not_served_is_no_deletion(world):
    world.run(1)
    world.operator.api.fail("read", EXPERIMENT, NotServed("404 page not found"), seconds=5)
    world.apply()
    assert world.finish(within=60).holds("Complete")


def test_an_experiment_that_is_applied_again_while_its_loop_closes_starts(world, monkeypatch):
    close, closing = Observer.close, []

    async def close_slowly(observer):
        closing.append(observer)
        await asyncio.sleep(1)
        await close(observer)

    monkeypatch.setattr(Observer, "close", close_slowly)
    world.apply()
    world.await_running()
    world.delete(EXPERIMENT, "exp")
    world.until(lambda: closing)
    world.apply()
    assert world.finish(within=60).holds("Complete")


def test_a_status_that_the_crd_refuses_is_told_in_one_that_it_takes(world, monkeypatch):
    replace = world.store.replace

    def validate(kind, body, **options):
        if kind == EXPERIMENT and body["status"]["phase"] == "Succeeded":
            raise Invalid("status.phase: Unsupported value")
        return replace(kind, body, **options)

    with monkeypatch.context() as older:
        older.setattr(world.store, "replace", validate)
        world.apply()
        world.run(100)
    assert "status.phase: Unsupported value" in world.status().message
    assert len(world.operator.api.writes) < 40
    assert world.finish().holds("Complete")
