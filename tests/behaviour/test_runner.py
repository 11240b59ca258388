"""The operator's side of the runner, and the ConfigMaps that an Experiment owns."""

import json

import pytest

from sweeplet.kube.api import CONFIG_MAP, EXPERIMENT, JOB, Forbidden
from sweeplet.protocol.pod import CANNOT_START, LOG_NOT_KEPT, SCRIPT_RELOADED
from tests.sim.world import NAMESPACE, grid, prints, template

KEPT = {
    "logs": {"keep": True},
    "checkpoints": {"claimName": "files"},
    "template": template(command=["train"], args=["${params}"]),
}
WARNING = f"{LOG_NOT_KEPT}cannot write (OSError: loss=7 is full)"


def config_maps(world):
    return {body["metadata"]["name"].split("-")[1]: body for body in world.store.list(CONFIG_MAP)}


def test_each_config_map_is_made_once_before_its_job_and_goes_with_the_experiment(world):
    world.apply(**grid(4), parallelism=4, **KEPT)
    world.finish()
    made = [kind for _, kind, _ in world.operator.api.writes if kind in ("ConfigMap", "Job")]
    assert made == ["ConfigMap"] * 2 + ["Job"] * 4
    assert all(body["immutable"] for body in config_maps(world).values())
    world.delete(EXPERIMENT, "exp")
    world.run(1)
    assert not config_maps(world)


@pytest.mark.parametrize("spec", [{"runner": "Never"}, {"template": template(args=["a"])}])
def test_there_is_no_runner_if_it_is_declined_or_there_is_no_command(world, spec):
    world.apply(**KEPT | {"logs": None} | spec)
    world.finish()
    assert config_maps(world).keys() == {"template"}
    assert "runner" not in json.dumps(world.store.list(JOB))
    assert world.trial().logs is None


@pytest.mark.slow
def test_every_template_that_ran_is_stored(world):
    world.apply(**grid(2), template=template(args=["one"]))
    world.await_running(1)
    world.edit(template=template(args=["two"]))
    world.finish()
    for number, word in ((1, "one"), (2, "two")):
        name = f"exp-template-{world.trial(number).attempts[0].template_hash}"
        stored = json.loads(world.store.get(CONFIG_MAP, NAMESPACE, name)["data"]["template.json"])
        assert stored["template"] == template(args=[word])


@pytest.mark.slow
def test_a_quota_on_config_maps_holds_only_trials_that_need_the_runner(world):
    world.operator.api.fail("create", CONFIG_MAP, Forbidden("exceeded quota"), seconds=100)
    world.apply("plain", **grid(2))
    world.apply(**KEPT)
    assert world.finish("plain", within=60).phase == "Succeeded"
    assert "exceeded quota" in world.trial().message
    world.finish()
    assert world.outcomes() == ["Completed"]


@pytest.mark.parametrize("fate", ["orphaned", "deleted"])
def test_the_runners_config_map_is_taken_back(world, fate):
    world.apply(**KEPT | grid(2), budget={"trials": 1})
    world.finish()
    before = config_maps(world)["runner"]
    if fate == "orphaned":
        world.store.change(CONFIG_MAP, before, {"metadata": {"ownerReferences": None}})
    else:
        world.delete(CONFIG_MAP, before["metadata"]["name"])
    world.run(60)
    world.edit(budget={"trials": 2})
    world.finish()
    after = config_maps(world)["runner"]
    assert after["metadata"]["ownerReferences"] == before["metadata"]["ownerReferences"]


def test_a_template_with_no_command_is_told_so(world):
    world.apply(**KEPT | {"template": template()})
    world.run(5)
    assert "containers[0].command: Sweeplet's runner needs a command" in world.status().message


def test_a_command_that_the_runner_cannot_start_runs_again_once_the_spec_is_corrected(world):
    async def cannot_start(process):
        process.termination_message = f"{CANNOT_START}no python"
        return 128

    world.train_with(cannot_start)
    world.apply(**KEPT)
    world.finish()
    assert world.trial().failure.message == "StartError: no python"
    world.train_with(prints("loss=1"))
    world.edit(logs=None)
    world.finish()
    assert world.outcomes() == ["StartFailed", "Completed"]


def test_the_runners_warning_is_neither_a_report_nor_a_match_of_a_rule(world):
    world.train_with(prints(f"loss=1\n{WARNING}"))
    rule = {"logPattern": "OSError", "failOnMatch": True}
    world.apply(**KEPT, failurePolicy={"rules": [rule]})
    (warning,) = world.finish().warnings
    assert (world.values(), warning.reason) == ([1], "LogNotKept")
    assert "is full" in warning.message


def test_each_of_the_runners_warnings_is_shown(world):
    world.train_with(prints(f"{SCRIPT_RELOADED}its command differs\nloss=1\n{WARNING}"))
    world.apply(**KEPT)
    said = {warning.reason: warning.message for warning in world.finish().warnings}
    assert set(said) == {"LogNotKept", "ScriptReloaded"}
    assert "its command differs" in said["ScriptReloaded"]


@pytest.mark.parametrize("before", ["", "setting " * 400], ids=["whole", "cut"])
def test_the_cause_of_a_failure_is_neither_the_runners_warning_nor_a_cut_line(world, before):
    async def trainer(process):
        process.print(f"{before}\nno such column\n{WARNING}")
        process.termination_message = process.last_words(1)  # The kubelet's copy of the log's end.
        return 1

    world.train_with(trainer)
    world.apply(**KEPT)
    world.finish()
    failure = world.trial().failure
    assert failure.message == failure.log.splitlines()[-1] == "no such column"
