"""A search outlives its objects: Velero, `sweeplet restore`, and an orphaning delete."""

import json
from pathlib import Path

import pytest

from sweeplet.kube.api import CONFIG_MAP, EXPERIMENT, JOB, POD, TRIAL, Forbidden
from tests.behaviour.restores import (
    ASHA,
    WAYS,
    annotate,
    by_velero,
    go_on,
    lose,
    orphan_and_apply,
)
from tests.proof.schedules import results, without_faults
from tests.sim import backup as b
from tests.sim.world import grid, prints

OLD = Path(__file__).parents[1] / "stored" / "84d0c46.json"
ORDERS = pytest.mark.parametrize("order", [b.VELERO_ORDER, b.TRIALS_FIRST], ids=["exp", "trials"])
RANDOM = {
    "parameters": [{"name": "x", "type": "Float", "min": 1, "max": 4}],
    "search": {"sampler": {"name": "Random"}},
    "budget": {"trials": 5},
    "checkpoints": {"claimName": "store"},
}


def folders(world):
    paths = (trial.status.checkpoint.path for trial in world.trials() if trial.status.checkpoint)
    return {path.partition("/")[0] for path in paths}


def jobs_made(world):
    made = (name for *call, name in world.operator.api.writes if call == ["create", "Job"])
    return [name for name in made if "-check-" not in name]


def without_annotations(body):
    return body | {"metadata": {k: v for k, v in body["metadata"].items() if k != "annotations"}}


@pytest.mark.slow
@ORDERS
@pytest.mark.parametrize("calls", [b.velero, b.sweeplet_restore])
@pytest.mark.parametrize(("pause", "restarts"), [(0.02, False), (7, True), (200, False)])
def test_a_restored_search_ends_as_if_undisturbed(world, calls, order, pause, restarts):
    ASHA.start(world)
    world.until(lambda: world.pod(4))
    (folder,), backup = folders(world), lose(world)
    made = len(jobs_made(world))
    needed = max(map(order.index, (EXPERIMENT, TRIAL))) + 1
    for _ in calls(world, backup, order[:needed]):
        assert len(jobs_made(world)) == made, "something started before all had arrived"
        if restarts:
            world.operator.stop()
            world.operator.start()
        world.run(pause)
    b.replay(world, calls(world, backup, order[needed:]), pause=pause)
    status = world.finish()
    assert results(world) == without_faults(ASHA)
    assert (folders(world), status.trials.deleted) == ({folder}, 0)
    assert status.fidelity.spent == sum(trial.status.spent_fidelity for trial in world.trials())
    finished = {a["job"] for t in backup[TRIAL] for a in t["status"]["attempts"] if "outcome" in a}
    assert finished.isdisjoint(jobs_made(world)[made:])
    for kind in (TRIAL, JOB, POD, CONFIG_MAP):
        assert all(body["metadata"].get("ownerReferences") for body in world.store.list(kind))


@pytest.mark.slow
@WAYS
def test_the_default_seed_and_the_folder_outlast_two_restores(world, restore):
    world.apply(**RANDOM)
    world.await_running(2)
    seed, before = world.status().seed, folders(world)
    restore(world)
    world.await_running(4)
    restore(world)
    assert (world.finish().seed, folders(world)) == (seed, before)
    world.apply("twin", **RANDOM | {"search": RANDOM["search"] | {"seed": seed}})
    world.finish("twin")
    specs = [[(t.spec.parameters, t.spec.seed) for t in world.trials(n)] for n in ("exp", "twin")]
    assert specs[0] == specs[1]
    assert all(world.outcomes(n).count("Completed") == 1 for n in range(1, 6))


@pytest.mark.slow
@WAYS
def test_a_finished_search_stays_as_it_was_with_its_deleted_trials(world, restore):
    ASHA.start(world)
    world.edit(suspend=False, keepJobs=1)
    world.finish()
    world.delete(TRIAL, next(t for t in world.trials() if len(t.status.rungs) == 1).metadata.name)
    world.run(5)
    before, made = world.status(), jobs_made(world)
    restore(world)
    after = world.finish()
    assert (after.trials, after.best, after.seed) == (before.trials, before.best, before.seed)
    assert (after.fidelity.spent, jobs_made(world)) == (before.fidelity.spent, made)


@pytest.mark.slow
@WAYS
def test_enqueued_points_do_not_run_again(world, restore):
    world.apply(**grid(2) | {"search": {"sampler": {"name": "Grid"}, "enqueue": [{"x": 2}]}})
    world.await_running(2)
    restore(world)
    assert world.finish().enqueued.count == 1
    assert world.values() == [2, 1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("calls", [b.velero, b.sweeplet_restore, None])
def test_the_time_without_an_experiment_is_not_spent(world, calls):
    world.apply(**RANDOM | {"budget": {"trials": 5, "duration": "10m"}})
    world.await_running(3)
    saved = lose(world) if calls else b.delete_keeping_trials(world)
    world.run(3600)
    b.replay(world, calls(world, saved) if calls else [world.store.create(EXPERIMENT, saved)])
    status = world.finish()
    assert status.trials.succeeded == 5
    assert 40 < status.clock.seconds < 80


@pytest.mark.slow
def test_after_an_orphaning_delete_the_running_pod_goes_on(world):
    world.apply(**grid(3))
    world.await_running(2)
    orphan_and_apply(world)
    assert world.finish().holds("Complete")
    assert len(world.cluster.processes) == 3


@pytest.mark.slow
def test_an_experiment_that_is_being_deleted_adopts_nothing_though_its_watch_lags(world):
    world.apply(**grid(2))
    world.finish()
    world.run(100)
    world.operator.watches[EXPERIMENT].lag = 30
    b.delete_keeping_trials(world)
    world.run(60)
    assert world.values() == [1, 2]


@pytest.mark.slow
def test_a_missing_trial_is_waited_for_until_the_user_gives_it_up(world):
    world.apply(**grid(4))
    world.await_running(3)
    backup = lose(world)
    late = backup[TRIAL].pop(0)
    b.replay(world, b.velero(world, backup))
    world.run(3600)
    status = world.status()
    assert (status.reason, status.holds("Finished"), world.jobs()) == ("Restoring", False, [])
    assert "1 more Trial" in status.message
    assert "kubectl annotate swexp exp -n ml sweeplet.dev/restore-done=true" in status.message
    go_on(world)
    assert world.finish().trials.deleted == 1
    b.replay(world, b.velero(world, {TRIAL: [late]}, [TRIAL]))
    world.run(30)
    assert (world.finish().trials.deleted, world.values()) == (0, [1, 2, 3, 4])
    assert "restore-done" not in str(world.store.get(EXPERIMENT, "ml", "exp")["metadata"])


@pytest.mark.slow
def test_a_backup_whose_trials_are_newer_than_its_experiment_keeps_the_budget(world):
    ASHA.start(world)
    world.until(lambda: world.pod(2))
    experiments = b.back_up(world)[EXPERIMENT]
    world.until(lambda: world.pod(5))
    b.replay(world, b.velero(world, lose(world) | {EXPERIMENT: experiments}))
    assert world.finish().fidelity.spent == sum(t.status.spent_fidelity for t in world.trials())
    assert results(world) == without_faults(ASHA)


@pytest.mark.slow
def test_the_jobs_and_pods_that_velero_makes_again_give_no_result(world):
    world.train_with(prints("", exit_code=1))
    world.apply(**grid(2))
    world.until(lambda: world.trial(1) and world.trial(1).phase == "Failed")
    world.train_with(lambda process: process.print("loss=0") or process.work(3600))
    world.await_running(2)
    world.run(1)
    b.replay(world, b.velero(world, lose(world)), pause=1)
    strays = [process for process in world.cluster.processes if not process.ended]

    async def alone(process):
        assert all(stray.ended for stray in strays)
        process.print("loss=2")

    world.train_with(alone)
    world.finish()
    assert (world.outcomes(1), world.outcomes(2)) == (["Error"], ["Lost", "Completed"])
    assert (world.values(), world.jobs()) == ([None, 2], ["exp-2-2"])


@pytest.mark.slow
@pytest.mark.parametrize("from_saved_yaml", [False, True])
def test_delete_and_apply_starts_afresh(world, from_saved_yaml):
    world.apply(**RANDOM)
    seed, before = world.finish().seed, folders(world)
    saved = world.store.get(EXPERIMENT, "ml", "exp")
    world.delete(EXPERIMENT, "exp")
    world.store.create(EXPERIMENT, saved if from_saved_yaml else without_annotations(saved))
    assert world.finish().seed != seed
    assert folders(world).isdisjoint(before)
    assert len(world.cluster.processes) == 10


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        {"objectives": [{"metric": "acc", "direction": "Minimize"}]},
        {"objectives": [{"metric": "loss", "direction": "Maximize"}]},
        {"parameters": [{"name": "y", "type": "Int", "min": 1, "max": 2}]},
    ],
)
def test_trials_that_do_not_fit_are_left_alone_and_nobody_is_told_to_delete_them(world, change):
    world.apply(**grid(2))
    world.finish()
    orphan_and_apply(world, **change)
    before = world.store.list(TRIAL)
    world.run(600)
    assert world.store.list(TRIAL) == before
    assert "under another name" in world.status().message
    assert "delet" not in world.status().message


@pytest.mark.slow
def test_an_annotation_cannot_name_the_folder_of_another(world):
    world.apply(**RANDOM)
    annotate(world, {"sweeplet.dev/identity": '{"folder": "../other-12345678"}'})
    world.finish()
    assert folders(world) == {
        f"exp-{world.store.get(EXPERIMENT, 'ml', 'exp')['metadata']['uid'][:8]}"
    }


@pytest.mark.slow
def test_annotations_that_kubectl_replace_drops_come_back_from_the_trials(world):
    world.apply(**RANDOM)
    world.await_running(2)
    seed, before = world.status().seed, folders(world)
    orphan_and_apply(world)
    world.await_running(3)
    annotate(world, None)
    assert (world.finish().seed, folders(world)) == (seed, before)


@pytest.mark.slow
def test_a_search_runs_though_the_operator_may_not_annotate_it(world):
    world.operator.api.fail("patch", EXPERIMENT, Forbidden("no"))
    world.apply(**grid(2))
    assert "Cannot annotate Experiment ml/exp: no" in world.finish().message


def load_old_release():
    bodies = json.loads(OLD.read_text())
    by_kind = {kind: [x for x in bodies if x["kind"] == kind.name] for kind in b.VELERO_ORDER}
    return bodies, by_kind


def assert_carried_on(world, bodies):
    world.run(120)
    for body in bodies:
        name, before = body["metadata"]["name"], body["status"]
        now = world.store.get(EXPERIMENT if "seed" in before else TRIAL, "ml", name)
        assert b.asks_for_status(now), name
        if "seed" in before:
            assert world.status(name).reason != "Restoring", world.status(name).message
            assert world.status(name).seed == before["seed"]
            paths = [t.status.checkpoint.path for t in world.trials(name) if t.status.checkpoint]
            assert all(p.startswith(f"{name}-{body['metadata']['uid'][:8]}/") for p in paths)
        if before["phase"] in ("Succeeded", "Pruned", "Cancelled"):
            now["status"].get("best", {}).pop("standardDeviation", None)  # It is newer.
            for field in ("phase", "value", "best", "attempts", "rungs", "trials"):
                assert now["status"].get(field) == before.get(field)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["velero", "velero, trials first", "sweeplet"])
def test_a_backup_of_release_84d0c46_carries_on_and_can_be_backed_up_again(world, how):
    world.train_with(prints("loss=7 speed=7"))
    bodies, backup = load_old_release()
    if how == "sweeplet":
        for experiment in backup[EXPERIMENT]:
            own = [
                t
                for t in backup[TRIAL]
                if t["spec"]["experiment"] == experiment["metadata"]["name"]
            ]
            b.replay(world, b.sweeplet_restore(world, {EXPERIMENT: [experiment], TRIAL: own}))
    else:
        order = b.VELERO_ORDER if how == "velero" else b.TRIALS_FIRST
        b.replay(world, b.velero(world, backup, order, all_statuses=True))
    assert_carried_on(world, bodies)
    by_velero(world)
    assert_carried_on(world, bodies)


@pytest.mark.slow
def test_an_upgrade_makes_what_was_stored_fit_for_a_backup(world):
    world.apply(**RANDOM)
    world.await_running(3)
    seed, before = world.status().seed, folders(world)
    world.operator.stop()
    for kind in (EXPERIMENT, TRIAL):
        for body in world.store.list(kind):
            world.store.change(kind, body, {"metadata": {"annotations": None}})
    world.operator.start()
    world.run(1)
    by_velero(world)
    assert (world.finish().seed, folders(world), world.outcomes(1)) == (seed, before, ["Completed"])


@pytest.mark.slow
def test_a_restore_that_drops_every_status_starts_nothing_unasked(world):
    world.apply(**grid(2))
    world.finish()
    backup = {kind: list(map(without_annotations, each)) for kind, each in lose(world).items()}
    b.replay(world, b.velero(world, backup))
    world.run(3600)
    assert "the Experiment's status" in world.status().message
    assert len(world.cluster.processes) == 2
    go_on(world)
    assert (world.finish().holds("Complete"), world.values()) == (True, [1, 2])


def test_a_users_own_jobs_and_pods_are_no_strays_though_they_have_the_label(world):
    world.train_with(lambda process: process.print("loss=0") or process.work(3600))
    world.apply(**grid(1))
    world.await_running(1)
    backup = lose(world)
    (job,), (pod,) = backup[JOB], backup[POD]
    copies = [(JOB, job, "exp-1-1-debug"), (JOB, job, "tensorboard"), (POD, pod, "exp-1-1-debug")]
    for kind, body, name in copies:
        backup[kind].append(body | {"metadata": body["metadata"] | {"name": name}})
    b.replay(world, b.velero(world, backup))
    world.run(120)
    assert world.status().reason != "Restoring"
    for kind, _, name in copies:
        assert "deletionTimestamp" not in world.store.get(kind, "ml", name)["metadata"]


@pytest.mark.slow
@pytest.mark.parametrize("calls", [b.velero, b.sweeplet_restore])
def test_a_new_trial_does_not_get_a_directory_that_was_used_after_the_backup(world, calls):
    world.apply(**RANDOM)
    world.await_running(2)
    backup, used = b.back_up(world), set()
    for _ in range(3):
        world.finish()
        paths = [trial.status.checkpoint.path for trial in world.trials()]
        # Trial 2 finds that the original has left it nothing to do, and so trains again.
        assert used.isdisjoint(paths[1:])
        assert paths[0] == backup[TRIAL][0]["status"]["checkpoint"]["path"]
        used.update(paths)
        lose(world)
        b.replay(world, calls(world, backup))
    world.finish()
    world.edit(checkpoints={"claimName": "store", "keep": 0})
    world.run(300)
    best = world.status().best.trial
    assert all(t.status.files_deleted_at for t in world.trials()[2:] if t.metadata.name != best)
    assert not any(trial.status.files_to_delete for trial in world.trials())


def test_a_stray_that_cannot_be_deleted_does_not_get_in_the_way_of_veleros_status(world):
    world.apply()
    world.await_running()
    backup = lose(world)
    world.operator.api.fail("delete", POD, Forbidden("not now"), seconds=5)
    calls = b.velero(world, backup)
    while not world.store.list(EXPERIMENT):
        next(calls)
    blank = world.store.get(EXPERIMENT, "ml", "exp")
    world.run(2)
    assert world.store.get(EXPERIMENT, "ml", "exp") == blank
    b.replay(world, calls)
    assert world.finish().holds("Complete")
