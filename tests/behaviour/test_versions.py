"""A new version is checked against the old best, and outdates earlier results if it disagrees."""

import random

import pytest

from sweeplet.kube.api import EXPERIMENT, TRIAL
from tests.behaviour import rungs
from tests.behaviour.cleanups import folders, keep, settle
from tests.behaviour.restores import WAYS
from tests.behaviour.versions import CHECK, deploy, marks, shifted, start, verdicts
from tests.sim.kubelet import BAD_IMAGE
from tests.sim.process import OutOfMemory
from tests.sim.world import grid, template

OUTDATED = "Outdated"


def warning(status, reason="ResultsOutdated"):
    return next((each.message for each in status.warnings if each.reason == reason), "")


@pytest.mark.parametrize("workers", [None, {}])
@pytest.mark.slow
def test_a_version_that_disagrees_outdates_the_results_and_says_how_to_undo_it(world, workers):
    start(world, workers=workers)
    status = deploy(world, "10")
    assert world.values() == [1, 2, 3, 11, 11, 11]
    assert marks(world) == [OUTDATED] * 3 + [None] * 3
    assert (status.best.trial, status.best.value) == ("exp-100001", 11)
    assert verdicts(world) == [("v1", None, 2), ("v2", "Differs", None)]
    assert warning(status) == (
        "The results of v1 are outdated: exp-1 had loss 1, and now gives 11, the mean of 3 runs. "
        "To count them again: sweeplet invalidate exp outdated -n ml --undo "
        "— or, to train the best of them again: sweeplet invalidate exp outdated -n ml --rerun 3"
    )


@pytest.mark.slow
def test_a_version_that_agrees_costs_one_trial_which_never_takes_over(world):
    start(world)
    status = deploy(world, "0.0")
    assert (world.values(), status.best.trial, warning(status)) == ([1, 2, 3, 1], "exp-1", "")
    assert world.trials()[-1].spec.seed == world.trials()[0].spec.seed
    world.annotate(1, invalidate="true")
    assert world.finish().best.trial == "exp-2"


def test_resources_placement_and_timeouts_are_no_version(world):
    start(world)
    edited = template(image="train:0", command=["t"], resources={"limits": {"memory": "9Gi"}})
    edited["spec"] |= {"nodeSelector": {}, "volumes": [{"name": "shm", "emptyDir": {}}]}
    world.edit(template=edited, timeouts={"run": "1h"})
    assert ([each.id for each in world.finish().versions], len(world.trials())) == (
        ["aeabd6a8-0"],
        3,
    )


def test_a_fix_for_a_crash_is_not_checked_while_there_is_no_result(world):
    start(world, "crash", size=2, **rungs.CLAIM)
    deploy(world, "0")
    world.annotate(1, retry="true")
    assert (world.finish().best.value, len(world.trials())) == (1, 2)


@pytest.mark.slow
def test_a_script_that_merely_varies_keeps_its_results(world):
    rng = random.Random(1)

    async def noisy(process):
        process.print(f"loss={process.params['x'] + rng.gauss(0, 0.3)}")

    start(world, trainer=noisy)
    assert deploy(world, "1").versions[-1].verdict == "Agrees"
    assert not any(marks(world))


@pytest.mark.slow
def test_a_fix_that_only_moves_a_seeded_scripts_random_numbers_keeps_its_results(world):
    async def seeded(process):
        rng = random.Random(process.env["SWEEPLET_SEED"] + process.container["image"])
        process.print(f"loss={process.params['x'] + rng.gauss(0, 0.3)}")

    start(world, trainer=seeded)
    assert deploy(world, "1").versions[-1].verdict == "Agrees"


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", [{}, {"scheduler": {"name": "ASHA"}}])
def test_after_an_outdating_the_best_is_a_mean_over_all_its_folds(world, scheduler):
    async def folds(process):
        shift, fold = (
            float(process.container["image"].partition(":")[2]),
            int(process.env["SWEEPLET_REPEAT"]),
        )
        process.print(f"loss={process.params['x'] + 3 * fold + shift}")

    start(world, size=6, trainer=folds, search=grid(2)["search"] | {"repeats": 3} | scheduler)
    best = deploy(world, "1").best
    assert (best.value, best.repeats) == (5, 3)


@pytest.mark.slow
def test_a_script_that_resumes_inexactly_keeps_its_results(world):
    async def forgetful(process):
        rng = random.Random(process.env["SWEEPLET_SEED"] + str(process.files.get("epoch")))
        process.print(f"epoch={process.fidelity} loss={process.params['x'] + rng.gauss(0, 0.2)}")
        process.files["epoch"] = process.fidelity

    world.train_with(forgetful)
    rungs.apply(world, size=3, high=3, **rungs.CLAIM)
    world.finish()
    assert deploy(world, "1").versions[-1].verdict == "Agrees"
    assert len({trial.spec.seed for trial in world.trials()[3:]}) > 1


@pytest.mark.slow
def test_an_undo_holds_until_a_later_version_disagrees(world):
    start(world)
    deploy(world, "10")
    for number in (1, 2, 3):
        world.annotate(number, invalidate="false")
    status = world.finish()
    assert (status.best.trial, warning(status), len(world.trials())) == ("exp-1", "", 6)
    assert deploy(world, "20").best.value == 21


@pytest.mark.slow
def test_going_back_to_an_outdated_version_needs_no_check(world):
    start(world)
    deploy(world, "-10")
    status = deploy(world, "0")
    assert (status.best.trial, marks(world)) == ("exp-1", [None] * 3 + [OUTDATED] * 3)
    assert "v2 are outdated: the search has gone back to v1" in warning(status)


def test_an_edit_during_a_check_replaces_it(world):
    start(world)
    deploy(world, "10", wait=False)
    world.await_running(CHECK)
    assert "Checking version v2" in world.status().message
    status = deploy(world, "0.0")
    assert (world.trial(CHECK).phase, status.best.trial) == ("Cancelled", "exp-1")
    assert verdicts(world) == [("v1", None, None), ("v2", None, None), ("v3", "Agrees", None)]


def test_a_failed_check_decides_nothing_until_it_is_dismissed(world):
    start(world, **rungs.CLAIM)
    world.edit(**keep(1), template=template(image="train:crash", command=["t"]))
    status = settle(world)
    assert "sweeplet stop exp-100001 -n ml" in warning(status, "VersionNotChecked")
    assert (status.best.trial, folders(world)) == ("exp-1", ["1-1", "2-1", "3-1"])
    world.annotate(CHECK, stop="true")
    assert (settle(world).versions[-1].verdict, folders(world)) == ("Accepted", ["1-1"])


@pytest.mark.slow
@pytest.mark.parametrize("image", ["train:crash", BAD_IMAGE])
def test_the_next_version_dismisses_a_failed_check(world, image):
    start(world)
    world.edit(template=template(image=image, command=["t"]))
    assert world.finish().trials.failed == 1
    status = deploy(world, "0.0")
    assert (status.holds("Complete"), status.trials.repeats) == (True, 2)


@pytest.mark.slow
@pytest.mark.parametrize("phase", ["Pending", "Running"])
def test_stopping_a_check_accepts_that_version_alone(world, phase):
    async def slow(process):
        await process.work(60 * (process.params["x"] - 1))
        await shifted(process)

    start(world, size=2, trainer=slow, wait=False)
    world.await_running(2, step=0)
    deploy(world, "0.0", wait=False)
    world.until(lambda: (check := world.trial(CHECK)) and check.phase == phase)
    world.annotate(CHECK, stop="true")
    assert world.finish().versions[-1].verdict == "Accepted"
    assert deploy(world, "10").best.value == 11


def test_invalidating_a_stand_in_brings_up_no_other_run_of_its_check(world):
    start(world, size=1)
    deploy(world, "10")
    world.annotate(CHECK, invalidate="true")
    assert world.finish().best is None


@pytest.mark.slow
def test_a_deleted_check_runs_again(world):
    start(world)
    deploy(world, "10", wait=False)
    world.await_running(CHECK)
    world.delete(TRIAL, f"exp-{CHECK}")
    assert world.finish().best.trial == "exp-100002"


def test_a_check_gets_the_memory_that_the_best_trial_needed(world):
    async def hungry(process):
        if "resources" not in process.container:
            raise OutOfMemory
        process.print("loss=1")

    start(world, size=1, trainer=hungry)
    world.annotate(1, retry="memory=2Gi")
    world.finish()
    assert deploy(world, "1").versions[-1].verdict == "Agrees"


def test_deleted_results_leave_the_best_and_the_front_with_their_version(world):
    async def trade_off(process):
        await shifted(process)
        process.print(f"size={-process.params['x']}")

    objectives = [{"metric": m, "direction": "Minimize"} for m in ("loss", "size")]
    start(world, trainer=trade_off, objectives=objectives)
    world.delete(TRIAL, "exp-1")
    status = deploy(world, "10")
    assert (status.best.value, [m.trial for m in status.pareto_front]) == (12, ["exp-100001"])


@pytest.mark.parametrize(("shift", "trials"), [("0.0", 1), ("10", 3)])
def test_a_reached_target_waits_for_the_verdict(world, shift, trials):
    start(world, objectives=[{"metric": "loss", "direction": "Minimize", "target": 1}])
    assert deploy(world, shift).last_trial_number == trials


def test_an_old_trial_that_ends_after_the_edit_is_checked_then(world):
    start(world, size=2, wait=False)
    world.await_running(1)
    assert deploy(world, "10").best.value == 11
    assert (world.values()[:2], marks(world)[:2]) == ([1, 12], [OUTDATED, None])


@pytest.mark.slow
def test_a_trial_that_is_under_way_starts_afresh(world):
    async def slow(process):
        if process.params["x"] == 2 and process.container["image"] == "train:0":
            process.files["old"] = True
            await process.work(1000)
        assert not process.files
        await shifted(process)

    start(world, size=2, trainer=slow, parallelism=2, wait=False, **rungs.CLAIM)
    world.until(lambda: world.status().best)
    status = deploy(world, "10")
    assert (world.trial(2).value, world.trial(2).version) == (12, status.versions[-1].id)


@pytest.mark.parametrize("scheduler", ["ASHA", "Hyperband", "ASHAStopping", "MedianStopping"])
@pytest.mark.slow
def test_no_outdated_rung_or_checkpoint_is_built_on(world, scheduler):
    async def resuming(process):
        shift = process.files.setdefault("shift", float(process.container["image"][6:]))
        for epoch in range(process.files.get("epoch", 0) + 1, process.fidelity + 1):
            await process.work(3)
            process.print(f"epoch={epoch} loss={process.params['x'] + 9 / epoch + shift}")
            process.files["epoch"] = epoch

    world.train_with(resuming)
    rungs.apply(world, scheduler, size=4, high=3, parallelism=2, **rungs.CLAIM)
    world.until(lambda: world.status().best)
    assert deploy(world, "100").best.value == 104
    current = [trial for trial in world.trials() if not trial.status.withdrawn]
    assert all(rung.value > 100 for trial in current for rung in trial.status.rungs)
    # A version check that others have made needless ends with no value.
    needed = (t for t in current if not (t.spec.repeat_of and t.status.phase == "Cancelled"))
    assert all(trial.status.value > 100 for trial in needed)


@pytest.mark.slow
def test_pbt_checks_a_founder_and_starts_a_new_population(world):
    world.train_with(shifted)
    world.apply(
        parameters=[{"name": "x", "type": "Float", "min": 1, "max": 2}],
        search={
            "sampler": {"name": "Random"},
            "scheduler": {"name": "PBT", "population": 2, "interval": 1},
        },
        fidelity={"name": "epoch", "max": 3},
        budget={"trials": 30},
        parallelism=2,
        **rungs.CLAIM,
    )
    world.await_running(3)
    status = deploy(world, "10")
    trials = world.trials()
    assert not trials[-1].spec.parent
    kept = [t for t in trials if not (t.status.withdrawn or t.spec.repeat_of)]
    assert [t.spec.inherited_fidelity for t in kept] == [0, 0, 1, 1, 2, 2]
    assert {t.status.version for t in kept} == {status.versions[-1].id}


def test_with_several_seeds_the_point_is_compared_seed_by_seed(world):
    async def seeded(process):
        await shifted(process, extra=int(process.env["SWEEPLET_SEED"]) % 7)

    start(world, size=4, trainer=seeded, search=grid(2)["search"] | {"repeats": 2})
    assert deploy(world, "0.0").trials.repeats == 1


@pytest.mark.slow
@pytest.mark.parametrize(("shift", "winner"), [("0.0", "exp-1"), ("10", "exp-100005")])
def test_a_confirmation_holds_or_goes_with_its_version(world, shift, winner):
    async def seeded(process):
        await shifted(process, extra=int(process.env["SWEEPLET_SEED"]) % 97 / 1000)

    search = grid(3)["search"] | {"confirm": {"top": 2, "seeds": 2}}
    before = start(world, trainer=seeded, search=search).best
    best = deploy(world, shift).best
    assert (best.trial, best.value) == (winner, pytest.approx(before.value + float(shift)))


@pytest.mark.slow
def test_more_trials_are_marked_than_are_woken_at_once(world, monkeypatch):
    monkeypatch.setattr("sweeplet.plan.planner._WOKEN_AT_ONCE", 2)
    start(world, size=7, parallelism=4, **keep(7))
    deploy(world, "10", wait=False)
    world.edit(**keep(1))
    assert settle(world).trials.withdrawn == 7
    assert {f"{n}-1" for n in range(1, 8)} < set(folders(world))


def test_several_pods_are_checked_as_one_trial(world):
    start(world, size=1, podsPerTrial=2)
    assert deploy(world, "10").best.value == 11


@WAYS
@pytest.mark.slow
def test_a_restore_checks_and_outdates_nothing_again(world, restore):
    start(world)
    for shift in ("10", "10.0", "10.00"):
        deploy(world, shift)
    world.annotate(3, invalidate="false")
    before = world.finish(), marks(world)
    restore(world)
    world.run(1)
    status = world.finish()
    assert (status.best, marks(world)) == (before[0].best, before[1])
    assert [(v.id, v.group) for v in status.versions] == [
        (v.id, v.group) for v in before[0].versions
    ]


@pytest.mark.slow
def test_an_upgrade_checks_nothing_and_the_next_edit_is_checked(world):
    start(world)
    world.operator.stop()
    for kind in (EXPERIMENT, TRIAL):
        for body in world.store.list(kind):
            status = body["status"] | {"version": None, "versions": None}
            status["attempts"] = [
                {k: v for k, v in a.items() if k != "version"} for a in status.get("attempts", ())
            ] or None
            world.store.change(kind, body, {"status": status})
    world.add_operator().start()
    world.run(30)
    assert (verdicts(world), world.trial(1).version) == ([("v1", None, None)], None)
    assert deploy(world, "10").best.value == 11
    assert deploy(world, "0").best.trial == "exp-1"


@pytest.mark.slow
def test_the_list_of_versions_is_bounded_and_keeps_those_with_results(world):
    start(world, size=1)
    world.edit(suspend=True)
    for shift in range(1, 40):
        deploy(world, str(shift), wait=False)
        world.run(1)
    world.edit(suspend=False)
    status = world.finish()
    assert (len(status.versions), status.versions[0].outdated_by) == (32, 40)
