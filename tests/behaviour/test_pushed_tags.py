"""A tag that is pushed again is a version, whichever image each node still holds."""

import pytest

from sweeplet.kube.api import EXPERIMENT, TRIAL
from tests.behaviour import rungs
from tests.behaviour.disruptions import refuse_starts
from tests.behaviour.restores import WAYS
from tests.behaviour.versions import built, deploy, marks, push, start, verdicts
from tests.sim.world import grid, template

OUTDATED = "Outdated"


def begin(world, **spec):
    start(world, trainer=built, wait=False, **grid(60) | {"budget": {"trials": 2}} | spec)
    return world.finish()


def extend(world, trials):
    world.edit(budget={"trials": trials})
    return world.finish()


def counted(world):
    return [t.status.value for t in world.trials() if t.status.value and not t.status.withdrawn]


@pytest.mark.slow
@pytest.mark.parametrize("workers", [None, {}])
@pytest.mark.parametrize("stale", [(), ("node1",)])
def test_a_pushed_fix_outdates_the_results_of_the_old_image(world, stale, workers):
    begin(world, workers=workers, parallelism=2)
    push(world, "10", stale=stale)
    status = extend(world, 8)
    assert (status.best.value, min(counted(world))) == (11, 11)
    assert verdicts(world) == [("v1", None, 2), ("v2", "Differs", None)]
    assert (world.trial(8).withdrawn, status.trials.repeats) == (None, 3)


@pytest.mark.slow
def test_an_old_image_that_is_seen_second_is_not_taken_for_the_new_one(world):
    push(world, "10", stale=["node2"])
    begin(world)
    assert world.values()[:2] == [11, 2]
    assert (world.status().best.value, marks(world)[:2]) == (11, [None, OUTDATED])


@pytest.mark.slow
def test_later_pushes_are_seen_and_so_is_a_return_to_an_old_image(world):
    begin(world)
    for trials, digest in enumerate(["10", "20", "10"], 3):
        push(world, digest)
        assert extend(world, trials).best.value == 1 + int(digest)


@pytest.mark.slow
@pytest.mark.parametrize("registry", [True, False])
def test_images_that_differ_by_node_and_agree_lose_nothing(world, registry):
    world.cluster.has_registry = registry
    world.cluster.nodes["node2"].digest = "00"
    begin(world)
    status = extend(world, 6)
    assert (status.best.trial, any(marks(world)), status.warnings[1:]) == ("exp-1", False, ())
    assert {each.group for each in status.versions} == {1}
    assert extend(world, 9).trials.repeats == status.trials.repeats <= 8


@pytest.mark.slow
def test_with_no_registry_a_check_counts_only_on_the_new_image(world):
    world.cluster.has_registry = False
    begin(world)
    push(world, "10", stale=["node2"])
    status = extend(world, 6)
    assert (status.best.value, min(counted(world)), world.trial(6).withdrawn) == (11, 11, None)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [None, {}])
def test_an_image_that_cannot_be_pulled_runs_as_its_node_has_it(world, workers):
    world.cluster.refuses_pulls = True
    begin(world, workers=workers)
    push(world, "10")
    status = extend(world, 6)
    assert (status.phase, status.trials.failed, status.best.value) == ("Succeeded", 0, 11)
    assert min(counted(world)) == 11


@pytest.mark.slow
def test_failed_starts_come_to_an_end_though_refused_pulls_lie_between_them(world):
    world.cluster.refuses_pulls = True
    begin(world)
    push(world, "10")
    extend(world, 3)
    refuse_starts(world, ["error mounting /data: not a directory"] * 20)
    extend(world, 4)
    assert world.outcomes(4) == [*["Stopped", "Unproven"] * 2, "Stopped", "StartFailed"]


@pytest.mark.slow
def test_a_check_that_never_gets_the_new_image_gives_up_and_says_so(world):
    world.cluster.has_registry = False
    begin(world)
    push(world, "10")
    world.edit(budget={"trials": 3})
    world.until(lambda: world.status().versions[1:])
    push(world, "0")
    status = world.finish()
    assert (status.versions[-1].verdict, status.trials.repeats) == ("CheckFailed", 12)
    assert any("another image" in each.message for each in status.warnings)


@pytest.mark.slow
@pytest.mark.parametrize("registry", [True, False])
def test_a_trial_that_only_ever_gets_the_old_image_ends_as_outdated(world, registry):
    world.cluster.has_registry, world.cluster.refuses_pulls = registry, True
    begin(world)
    push(world, "10")
    extend(world, 3)
    push(world, "0")
    status = extend(world, 4)
    assert (status.best.value, world.trial(4).withdrawn) == (11, OUTDATED)
    assert registry or any("node that still holds" in each.message for each in status.warnings)


@pytest.mark.slow
def test_training_that_began_on_the_old_image_is_outdated_with_it(world):
    async def resuming(process):
        shift = process.files.setdefault("shift", float(process.digest))
        await process.work(3)
        process.print(f"epoch={process.fidelity} loss={process.params['x'] + shift}")

    world.train_with(resuming)
    rungs.apply(world, size=4, high=3, **rungs.CLAIM)
    world.until(lambda: world.status().best)
    push(world, "100")
    world.finish()
    assert min(counted(world)) > 100


@WAYS
@pytest.mark.slow
def test_a_restore_keeps_the_verdict_on_an_image(world, restore):
    push(world, "10", stale=["node2"])
    before = begin(world).best, marks(world)
    restore(world)
    world.run(1)
    assert (world.finish().best, marks(world)) == before


@pytest.mark.slow
@pytest.mark.parametrize(("lost", "best"), [({"version"}, 11), ({"version", "imageId"}, 1)])
def test_trials_of_an_earlier_release_are_checked_if_they_name_another_image(world, lost, best):
    begin(world)
    world.operator.stop()
    for kind in (EXPERIMENT, TRIAL):
        for body in world.store.list(kind):
            status = body["status"] | {"version": None, "versions": None}
            status["attempts"] = [
                {k: v for k, v in a.items() if k not in {*lost, "expectedVersion"}}
                for a in status.get("attempts", ())
            ] or None
            world.store.change(kind, body, {"status": status})
    world.add_operator().start()
    world.run(30)
    push(world, "10")
    assert extend(world, 3).best.value == best
    world.store.change(EXPERIMENT, world.store.list(EXPERIMENT)[0], {"status": {"versions": None}})
    world.run(30)
    assert world.finish().best.value == best


@pytest.mark.slow
def test_more_images_than_are_listed_are_each_checked_once(world, monkeypatch):
    monkeypatch.setattr("sweeplet.plan.experiment.version_history.MAX_VERSIONS", 4)
    begin(world)
    for pushes in range(1, 7):
        push(world, "0" * (pushes + 1))
        status = extend(world, 2 + pushes)
    assert (len(status.versions), status.trials.repeats, any(marks(world))) == (4, 6, False)
    push(world, "10")
    assert extend(world, 9).best.value == 11


def test_an_image_that_a_parameter_chose_is_no_push(world):
    world.cluster.nodes["node2"].digest = "00"
    status = begin(world, template=template(image="train:${x}", command=["t"]))
    assert (len(status.versions), len(world.trials())) == (1, 2)


def test_a_best_with_no_trial_left_to_check_is_withdrawn_by_a_new_version(world):
    start(world, size=1)
    world.delete(TRIAL, "exp-1")
    status = deploy(world, "10")
    assert status.best is None
    assert any('exp-1 had loss 1 with {"x": 1}' in each.message for each in status.warnings)
