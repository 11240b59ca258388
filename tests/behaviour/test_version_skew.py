"""Objects from a later release, and CRDs from an earlier one."""

import pytest

from sweeplet.api.crd import experiment_crd
from sweeplet.kube.api import EXPERIMENT, TRIAL
from tests.sim.world import grid, manifest, template

PASSES_X = template(args=["${params}"])


def stored(world, kind, name):
    return world.store.get(kind, "ml", name)


def change(world, kind, name, **patch):
    return world.store.change(kind, stored(world, kind, name), patch)


def reasons(world):
    return [reason for reason, _ in world.events("exp")]


def test_status_fields_of_a_later_version_are_never_erased(world):
    world.apply()
    world.await_running()
    world.operator.stop()
    attempts = [stored(world, TRIAL, "exp-1")["status"]["attempts"][0] | {"gpu": "a"}]
    change(
        world, TRIAL, "exp-1", status={"later": 1, "attempts": attempts, "counters": {"later": 2}}
    )
    change(
        world, EXPERIMENT, "exp", status={"later": 3, "trials": {"later": 4}, "phase": "Restoring"}
    )
    world.operator.start()
    world.finish()
    status = stored(world, TRIAL, "exp-1")["status"]
    assert (status["later"], status["counters"]["later"]) == (1, 2)
    assert status["attempts"][0]["gpu"] == "a"
    status = stored(world, EXPERIMENT, "exp")["status"]
    assert (status["later"], status["trials"]["later"]) == (3, 4)


@pytest.mark.parametrize(
    ("later", "earlier", "named"),
    [
        (
            {"status": {"phase": "Frozen"}},
            {"status": {"phase": "Running"}},
            "Frozen of status.phase",
        ),
        ({"spec": {"rival": 7}}, {"spec": {"rival": None}}, "the field spec.rival"),
        ({"status": {"value": {"mean": 1}}}, {"status": {"value": None}}, "status.value"),
    ],
)
def test_the_siblings_of_an_unreadable_trial_go_on(world, later, earlier, named):
    world.invariants.left_alone.add("exp-1")
    world.apply(**grid(3), template=PASSES_X)
    world.await_running()
    body = change(world, TRIAL, "exp-1", **later)
    world.run(5)
    assert world.jobs() == ["exp-1-1"]
    world.run(100)
    status = world.status()
    assert (status.trials.succeeded, status.trials.deleted, status.last_trial_number) == (2, 0, 3)
    assert (status.holds("Finished"), status.holds("Stalled")) == (False, False)
    assert "Waiting for trial 1" in status.message
    assert named in status.warnings[0].message
    assert reasons(world).count("UnreadableTrial") == 1
    assert stored(world, TRIAL, "exp-1") == body
    change(world, TRIAL, "exp-1", **earlier)
    assert world.finish().warnings == ()
    assert (world.values(), len(world.cluster.processes)) == ([1, 2, 3], 3)


def test_an_unreadable_trial_that_has_ended_keeps_its_result(world):
    world.apply(**grid(3), template=PASSES_X)
    world.await_running(2)
    (attempt,) = stored(world, TRIAL, "exp-1")["status"]["attempts"]
    body = change(world, TRIAL, "exp-1", status={"attempts": [attempt | {"trigger": "Exploit"}]})
    status = world.finish()
    assert (status.best.trial, status.trials.succeeded) == ("exp-1", 3)
    assert "Exploit of status.attempts[0].trigger" in status.warnings[0].message
    assert stored(world, TRIAL, "exp-1") == body


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["ASHA", "Hyperband", "ASHAStopping", "MedianStopping"])
def test_a_scheduler_goes_on_around_an_unreadable_trial(world, scheduler):
    world.invariants.left_alone.add("exp-1")
    search = {"sampler": {"name": "Random"}, "scheduler": {"name": scheduler}}
    spec = grid(50) | {"search": search, "fidelity": {"name": "epoch", "max": 5}}
    world.apply(**spec, budget={"trials": 6})
    world.await_running()
    body = change(world, TRIAL, "exp-1", status={"phase": "Frozen"})
    world.run(300)
    assert world.status().last_trial_number == 6
    assert stored(world, TRIAL, "exp-1") == body


PARAMETER = {"name": "x", "type": "Int", "min": 1, "max": 2}


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"later": {}}, "the field spec.later"),
        ({"budget": {"later": 3}}, "the field spec.budget.later"),
        ({"parameters": [PARAMETER | {"later": 1}]}, "the field spec.parameters[0].later"),
        ({"checkpoints": {"later": "s3://a"}}, "the field spec.checkpoints.later"),
        ({"search": {"sampler": {"name": "Later"}}}, "the value Later of spec.search.sampler.name"),
        ({"parameters": [PARAMETER | {"prior": 1, "confidence": "Later"}]}, "[0].confidence"),
    ],
)
def test_an_unknown_part_of_a_spec_is_named_and_starts_nothing(world, spec, named):
    world.store.create(EXPERIMENT, manifest(**spec))
    world.run(100)
    status = stored(world, EXPERIMENT, "exp")["status"]
    (stalled,) = (c for c in status["conditions"] if c["type"] == "Stalled")
    assert (stalled["status"], stalled["reason"]) == ("True", "Unreadable")
    assert named in status["message"]
    assert (world.trials(), reasons(world)) == ([], ["Unreadable"])


def test_a_stall_loses_no_result_and_costs_no_time(world):
    world.apply(**grid(2), budget={"duration": "60s"})
    world.await_running()
    change(world, EXPERIMENT, "exp", spec={"later": 1}, status={"phase": "Restoring"})
    world.run(100)
    assert "spec.later" in stored(world, EXPERIMENT, "exp")["status"]["message"]
    change(world, EXPERIMENT, "exp", spec={"later": None})
    world.finish()
    assert (world.values(), len(world.cluster.processes)) == ([1, 2], 2)


def test_an_upgrade_acts_on_the_edit_that_stalled_a_finished_search(world, monkeypatch):
    world.apply(**grid(2), budget={"trials": 1})
    world.finish()
    with monkeypatch.context() as older:
        older.setattr("sweeplet.controller.cache.unreadable.find_unknown", lambda *_: ["it"])
        world.edit(budget={"trials": 2})
        world.run(5)
        assert world.status().reason == "Unreadable"
        world.operator.stop()
    world.operator.start()
    assert world.finish().trials.succeeded == 2


def without(value, field):
    if isinstance(value, list):
        return [without(item, field) for item in value]
    if isinstance(value, dict):
        return {key: without(item, field) for key, item in value.items() if key != field}
    return value


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "field"),
    [
        (EXPERIMENT, "clock"),
        (EXPERIMENT, "progress"),
        (TRIAL, "reading"),
        (TRIAL, "display"),
        (TRIAL, "jobUid"),
    ],
)
def test_a_crd_that_prunes_a_status_field_gives_one_warning(world, monkeypatch, kind, field):
    replace = world.store.replace

    def prune(written, body, **options):
        body = without(body, field) if written == kind else body
        return replace(written, without(body, "warnings"), **options)

    with monkeypatch.context() as older:
        older.setattr(world.store, "replace", prune)
        world.apply(**grid(3), template=PASSES_X, budget={"trials": 2})
        world.finish()
        world.run(5)
        writes = len(world.operator.api.writes)
        world.run(1000)
    assert len(world.operator.api.writes) == writes < 70
    assert world.values() == [1, 2]
    (warning,) = (text for reason, text in world.events("exp") if reason == "OutdatedCRD")
    assert field in warning
    world.edit(budget={"trials": 3})
    assert world.finish().warnings == ()


def list_defaults(schema, path):
    if schema.get("default") is not None:
        yield path
    if "items" in schema:
        yield from list_defaults(schema["items"], path)
    for name, child in schema.get("properties", {}).items():
        yield from list_defaults(child, f"{path}.{name}".lstrip("."))


def test_the_crd_gives_no_new_spec_field_a_default():
    """It would appear in every stored spec, and so stall them all under an earlier operator."""
    (version,) = experiment_crd()["spec"]["versions"]
    spec = version["schema"]["openAPIV3Schema"]["properties"]["spec"]
    assert set(list_defaults(spec, "")) == {
        "budget",
        "failurePolicy",
        "failurePolicy.backoff",
        "failurePolicy.maxConsecutiveFailed",
        "failurePolicy.maxDisruptions",
        "failurePolicy.retries",
        "failurePolicy.rules",
        "failurePolicy.rules.avoidNode",
        "failurePolicy.rules.discardCheckpoint",
        "failurePolicy.rules.exitCodes",
        "failurePolicy.rules.failOnMatch",
        "fidelity.min",
        "keepJobs",
        "metrics",
        "metrics.extra",
        "metrics.patterns",
        "objectives",
        "objectives.take",
        "parallelism",
        "parameterFormat",
        "parameters",
        "parameters.log",
        "search",
        "search.confirm.seeds",  # These appear only in a spec that has `confirm`.
        "search.confirm.top",
        "search.enqueue",
        "search.repeats",
        "suspend",
        "timeouts",
        "timeouts.nodeLost",
        "timeouts.start",
    }
