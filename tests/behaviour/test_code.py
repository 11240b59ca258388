"""The operator's side of shipped code."""

import pytest

from sweeplet.kube.api import CONFIG_MAP, JOB, Forbidden
from tests.sim.worker import Worker
from tests.sim.world import NAMESPACE, five_epochs, grid, prints, template

SPEC = {"template": template(command=["train"]), "code": {"configMap": "one"}}
STORED = SPEC | {
    "code": {"configMap": f"exp-stored-code-{'0' * 20}"},
    "checkpoints": {"claimName": "store"},
}


def upload(world, *names):
    for name in names:
        world.store.create(CONFIG_MAP, {"metadata": {"name": name, "namespace": NAMESPACE}})


def mounted(world, attempt):
    pod = world.store.get(JOB, NAMESPACE, attempt.job)["spec"]["template"]["spec"]
    return {volume["configMap"]["name"] for volume in pod["volumes"] if "configMap" in volume}


@pytest.mark.slow
@pytest.mark.parametrize("way", [{}, {"workers": {}}, {"podsPerTrial": 2}])
def test_new_code_is_for_later_attempts_and_each_records_its_own(world, way):
    upload(world, "one", "two")
    world.apply(**SPEC | grid(2) | way)
    world.await_running(1)
    assert "one" in mounted(world, world.trial(1).attempts[-1])
    world.edit(code={"configMap": "two"})
    world.await_running(2)
    assert "two" in mounted(world, world.trial(2).attempts[-1])
    world.finish()
    assert world.outcomes(1) == ["Completed"]
    assert [world.trial(number).attempts[-1].code for number in (1, 2)] == ["one", "two"]


@pytest.mark.slow
@pytest.mark.parametrize("way", [{}, {"workers": {}}, {"podsPerTrial": 2}])
def test_stored_code_is_mounted_from_the_claim_and_needs_it(world, way):
    upload(world, STORED["code"]["configMap"])
    world.apply(**STORED | way)
    world.await_running(1)
    pod = world.store.get(JOB, NAMESPACE, world.trial().attempts[-1].job)["spec"]["template"][
        "spec"
    ]
    (claim,) = (each["name"] for each in pod["volumes"] if "persistentVolumeClaim" in each)
    mount = {"name": claim, "subPath": f"sweeplet-code-{'0' * 20}", "readOnly": True}
    assert any(mount.items() <= each.items() for each in pod["containers"][0]["volumeMounts"])
    world.edit(checkpoints=None)
    world.until(lambda: "Name that store again" in world.status().message)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seconds", "code", "is_replaced"), [(300, None, False), (900, None, True), (5, 143, True)]
)
def test_a_worker_has_time_to_fetch_stored_code(world, monkeypatch, seconds, code, is_replaced):
    async def fetch_first(self, work=Worker.work_through_queue):
        monkeypatch.undo()
        await self.work(seconds)
        return code or await work(self)

    monkeypatch.setattr(Worker, "work_through_queue", fetch_first)
    upload(world, STORED["code"]["configMap"])
    world.apply(**STORED, workers={})
    world.finish(within=2000)
    assert world.outcomes()[-1] == "Completed"
    assert len(world.outcomes()) == 1 + is_replaced


def test_new_code_lifts_a_halt(world):
    upload(world, "one", "two")
    world.train_with(prints("ValueError: no", exit_code=1))
    world.apply(**SPEC | grid(3), failurePolicy={"maxConsecutiveFailed": 2})
    world.until(lambda: world.status().phase == "Halted")
    world.train_with(five_epochs)
    world.edit(code={"configMap": "two"})
    world.until(lambda: world.status().trials.succeeded == 1)


def test_code_that_changes_before_the_job_is_made_is_not_run_under_the_old_name(world):
    upload(world, "one", "two")
    world.operator.api.fail("create", JOB, Forbidden("not now"), seconds=10)
    world.apply(**SPEC)
    world.run(5)
    world.edit(code={"configMap": "two"})
    world.await_running(1)
    attempt = world.trial().attempts[-1]
    assert attempt.code == "two"
    assert "two" in mounted(world, attempt)


@pytest.mark.slow
def test_a_trial_waits_for_missing_code_and_says_how_to_send_it(world):
    world.apply(**SPEC)
    world.run(900)
    for message in (world.trial().message, world.status().message):
        assert "there is no ConfigMap one. Send it again" in message
    upload(world, "one")
    world.finish()
    assert world.outcomes() == ["Completed"]


@pytest.mark.parametrize("directory", ["/", "app", "/sweeplet/x", "/data/", "/${trial.name}"])
def test_a_working_directory_that_cannot_hold_the_code_is_refused(world, directory):
    mounts = [{"name": "data", "mountPath": "/data"}]
    pod = template(command=["train"], workingDir=directory, volumeMounts=mounts)
    world.apply(**SPEC | {"template": pod})
    world.run(5)
    assert "workingDir: the shipped code replaces this folder" in world.status().message
