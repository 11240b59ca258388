"""`checkpoints.keep` and requests to clean: whose files go, and what becomes of those trials."""

import json

import pytest

from sweeplet.kube.api import EXPERIMENT, JOB, POD, TRIAL
from tests.behaviour.cleanups import folders, keep, settle
from tests.behaviour.rungs import apply, epochs_trained, to_fidelity
from tests.sim.world import NAMESPACE, World, five_epochs, grid, prints, template


def cleanup_jobs(world):
    return [job for job in world.store.list(JOB) if "-clean-" in job["metadata"]["name"]]


def warnings(world):
    return [each.message for each in world.status().warnings if each.reason == "CleanupFailed"]


def copy_result(world, count):
    original = world.store.get(TRIAL, NAMESPACE, "exp-2")
    status = {key: value for key, value in original["status"].items() if key != "checkpoint"}
    for number in range(3, 3 + count):
        metadata = original["metadata"] | {"name": f"exp-{number}"}
        spec = original["spec"] | {"number": number}
        copy = world.store.create(TRIAL, original | {"metadata": metadata, "spec": spec})
        world.store.replace(TRIAL, copy | {"status": status}, status=True)


def ask(world, text):
    body = world.store.get(EXPERIMENT, NAMESPACE, "exp")
    world.store.change(
        EXPERIMENT, body, {"metadata": {"annotations": {"sweeplet.dev/clean": text}}}
    )


@pytest.mark.parametrize(("count", "left"), [(0, ["1-1"]), (2, ["1-1", "2-1"])])
def test_the_best_keep_their_files_and_the_rest_say_that_theirs_are_gone(world, count, left):
    world.apply(**grid(5), **keep(count))
    status = settle(world)
    assert folders(world) == left
    assert status.best.checkpoint.path.endswith("/1-1")
    gone = world.trial(5)
    assert (gone.value, gone.checkpoint, gone.files_to_delete) == (5, None, None)
    assert gone.files_deleted_at
    assert gone.message == "Its files were cleaned up"
    assert cleanup_jobs(world) == []
    version = world.store.version
    world.run(4000)
    assert world.store.version == version


@pytest.mark.slow
def test_one_job_serves_the_trials_of_half_a_minute(world):
    world.apply(**grid(16), **keep(1), parallelism=4)
    settle(world)
    creates = [name for *call, name in world.operator.api.writes if call == ["create", "Job"]]
    assert (folders(world), sum("-clean-" in name for name in creates)) == (["1-1"], 2)


@pytest.mark.slow
def test_the_whole_pareto_front_is_kept_though_the_status_lists_only_part(world):
    async def trades_off(process):
        x = process.params["x"]
        process.files["model"] = x
        process.print(f"a={x} b={-x if x < 36 else 0}")

    world.train_with(trades_off)
    objectives = [{"metric": name, "direction": "Minimize"} for name in "ab"]
    world.apply(**grid(37), **keep(1), objectives=objectives, parallelism=10)
    assert len(settle(world).pareto_front) == 32
    assert set(folders(world)) == {f"{number}-1" for number in range(1, 36)}


def test_the_seeds_of_a_point_are_kept_or_deleted_together(world):
    async def first_seed_misleads(process):
        number = int(process.env["SWEEPLET_TRIAL"].rpartition("-")[2])
        await process.work(50)
        process.files["model"] = number
        process.print(f"loss={[3, 3, 5, 0, 9, 1][number - 1]}")

    world.train_with(first_seed_misleads)
    search = {"sampler": {"name": "Grid"}, "repeats": 2}
    world.apply(parameters=grid(3)["parameters"], search=search, **keep(1))
    settle(world)
    assert folders(world) == ["3-1", "4-1"]


def test_a_plain_sweep_keeps_the_newest(world):
    world.apply(**grid(4), **keep(2), objectives=None)
    settle(world)
    assert folders(world) == ["3-1", "4-1"]


def test_a_failed_trial_keeps_its_files_until_it_is_dismissed(world):
    async def second_fails(process):
        await five_epochs(process)
        return process.params["x"] == 2

    world.train_with(second_fails)
    world.apply(**grid(2), **keep(1))
    settle(world)
    world.annotate(2, retry="checkpoint=discard")
    world.finish()
    world.run(4000)
    assert folders(world) == ["1-1", "2-1", "2-2"]
    world.annotate(2, stop="true")
    settle(world)
    assert folders(world) == ["1-1"]


def test_a_stopped_trial_has_an_hour_to_be_retried_and_then_starts_afresh(world):
    world.apply(**grid(2), **keep(1))
    world.await_running(2, step=2)
    world.annotate(2, stop="true")
    settle(world)
    assert folders(world) == ["1-1", "2-1"]
    world.run(3600)
    assert folders(world) == ["1-1"]
    world.annotate(2, retry="true")
    world.await_running(2)
    assert (world.trial(2).checkpoint.path[-4:], world.trial(2).files_deleted_at) == ("/2-2", None)
    settle(world)
    assert len(world.cluster.processes[-1].lines) == 5


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["ASHA", "Hyperband"])
def test_paused_trials_keep_their_files(scheduler):
    with World(to_fidelity) as world:
        apply(world, scheduler, **keep(0))
        assert settle(world).fidelity.spent == epochs_trained(world) == 9 + 3 * 2 + 6
        assert folders(world) == ["1-1"]


@pytest.mark.slow
@pytest.mark.parametrize("extra", range(8, 16, 2))
def test_a_trial_that_is_promoted_without_its_files_is_charged_from_the_start(extra):
    with World(to_fidelity) as world:
        apply(world, size=99, budget={"trials": 4}, **keep(1))
        spent = settle(world).fidelity.spent
        world.edit(budget={"trials": 9, "fidelity": spent + extra})
        status = settle(world)
        assert status.fidelity.spent == epochs_trained(world) <= spent + extra
        if extra == 14:
            second = world.trial(2)
            assert (second.fidelity, second.spent_fidelity, second.value) == (3, 1 + 3, 5)


@pytest.mark.slow
def test_a_grant_is_priced_again_if_another_leader_gave_up_the_files_first():
    with World(to_fidelity) as world:
        apply(world, size=99, budget={"trials": 4}, checkpoints={"claimName": "store"})
        world.finish()

        def give_up(kind, old, new, deleted):
            grants = (
                new["status"].get("fidelity", {}).get("grants", ()) if kind == EXPERIMENT else ()
            )
            if {"trial": 2, "fidelity": 3, "cost": 2} in grants and not world.trial(
                2
            ).files_deleted_at:
                status = {"checkpoint": None, "filesDeletedAt": world.loop.stamp()}
                status["counters"] = {"discardedCheckpoints": 1}
                world.store.change(
                    TRIAL, world.store.get(TRIAL, NAMESPACE, "exp-2"), {"status": status}
                )

        world.store.watchers.append(lambda *event: world.loop.call_soon(give_up, *event))
        world.edit(budget={"trials": 9})
        assert world.finish().fidelity.spent == epochs_trained(world) == 22


def test_a_request_takes_only_the_folders_that_it_names_and_the_rule_allows(world):
    world.apply(**grid(4), checkpoints={"claimName": "store"})
    world.await_running(4)
    paths = [world.trial(number).checkpoint.path for number in (1, 2, 4)]
    world.edit(suspend=True)
    ask(world, json.dumps({"keep": 0, "paths": paths}))
    world.run(20)
    assert folders(world) == ["1-1", "3-1", "4-1"]


def test_an_unreadable_request_is_a_warning(world):
    world.apply(**grid(2), checkpoints={"claimName": "store"})
    ask(world, "true")
    settle(world)
    assert folders(world) == ["1-1", "2-1"]
    assert "use sweeplet clean" in warnings(world)[0]


@pytest.mark.slow
@pytest.mark.parametrize("field", ["checkpoint", "filesToDelete"])
@pytest.mark.parametrize(
    "path",
    ["other-12345678/2-1", "{}/1-1", "{}/2-1/../1-1", "{}/logs", "{}", "{}/", "", "/2-1", "../2-1"],
)
def test_a_path_that_is_not_the_trials_own_is_never_deleted(world, field, path):
    world.apply(**grid(2), checkpoints={"claimName": "store"})
    folder = world.finish().best.checkpoint.path.partition("/")[0]
    status = {"checkpoint": None, field: {"claimName": "store", "path": path.format(folder)}}
    world.store.change(TRIAL, world.store.get(TRIAL, NAMESPACE, "exp-2"), {"status": status})
    world.edit(**keep(0))
    settle(world)
    assert not [name for *_, name in world.operator.api.writes if "-clean-" in str(name)]


def test_a_failed_delete_is_a_warning_and_is_tried_again(world):
    async def denied(process):
        process.termination_message = "rm: can't remove 'model': Permission denied\n"
        return 1

    world.cluster.cleaner = denied
    world.apply(**grid(2), **keep(1))
    assert settle(world).holds("Complete")
    assert "Permission denied" in warnings(world)[0]
    assert world.trial(2).files_to_delete
    del world.cluster.cleaner
    world.run(900)
    assert (folders(world), warnings(world), cleanup_jobs(world)) == (["1-1"], [], [])


def test_a_job_that_its_node_refuses_is_replaced_with_no_warning(world):
    world.apply(**grid(2), checkpoints={"claimName": "store"})
    world.finish()
    for node in world.cluster.nodes.values():
        node.refusals = 1
    world.edit(**keep(1))
    world.run(120)
    assert folders(world) == ["1-1"]
    assert "CleanupFailed" not in dict(world.events("exp"))


def test_an_evicted_job_is_replaced_with_no_warning(world):
    world.apply(**grid(2), **keep(1))
    pods = world.cluster.pods
    world.until(lambda: any("-clean-" in name for name in pods))
    world.cluster.evict(next(pod for name, pod in pods.items() if "-clean-" in name))
    world.run(60)
    assert folders(world) == ["1-1"]
    assert "CleanupFailed" not in dict(world.events("exp"))


@pytest.mark.slow
@pytest.mark.parametrize("copies", [0, 1500])
def test_a_job_whose_end_the_watches_miss_gives_no_warning(world, copies):
    """A long search lists its Trials less often."""
    world.apply(**grid(2), checkpoints={"claimName": "store"})
    world.finish()
    copy_result(world, copies)
    world.run(700)
    world.operator.watches[JOB].broken = world.operator.watches[POD].broken = True
    world.edit(**keep(1))
    world.run(200)
    assert (folders(world), cleanup_jobs(world)) == (["1-1"], [])
    assert "CleanupFailed" not in dict(world.events("exp"))


def test_a_job_that_cannot_start_or_be_created_is_told_of(world):
    world.apply(**grid(2), checkpoints={"claimName": "store"}, keepJobs=0)
    settle(world)
    world.cluster.count_quotas[JOB] = 0
    world.edit(**keep(1))
    world.run(30)
    assert "exceeded quota" in world.status().message
    world.cluster.count_quotas.clear()
    world.cluster.quota_is_full = True
    world.run(500)
    assert "has not started" in warnings(world)[0]


@pytest.mark.parametrize("store", [{"claimName": "store"}, {"url": "s3://bucket/runs"}])
def test_the_job_has_the_trials_identity_and_credentials_but_not_its_hardware(world, store):
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in ("key", "data")]
    pod = template(
        resources={"limits": {"nvidia.com/gpu": 1}},
        envFrom=[{"secretRef": {"name": "s3"}}],
        volumeMounts=mounts,
    )
    pod["spec"] |= {"serviceAccountName": "trainer", "securityContext": {"runAsUser": 7}}
    pod["spec"]["initContainers"] = [{"name": "fetch", "image": "fetch:1"}]
    pod["spec"]["volumes"] = [
        {"name": "key", "secret": {"secretName": "key"}},
        {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
    ]
    world.train_with(prints("loss=1"))
    world.cluster.cleaner = lambda process: process.work(100)
    world.apply(**grid(2), template=pod, checkpoints=store | {"keep": 1})
    world.until(lambda: cleanup_jobs(world))
    spec = cleanup_jobs(world)[0]["spec"]["template"]["spec"]
    (container,) = spec["containers"]
    assert (spec["serviceAccountName"], spec["securityContext"]) == ("trainer", {"runAsUser": 7})
    assert not any(word in json.dumps(spec) for word in ("gpu", "fetch", '"data"'))
    folder = world.trial(1).checkpoint.path.partition("/")[0]
    if "url" in store:
        assert container["command"][-3:] == ["clean", f"s3://bucket/runs/{folder}", "2-1"]
        assert (container["envFrom"], container["volumeMounts"][0]) == (
            [{"secretRef": {"name": "s3"}}],
            mounts[0],
        )
    else:
        assert [mount["subPath"] for mount in container["volumeMounts"]] == [folder]


def test_a_trial_says_that_its_files_are_gone_only_once_they_are(world):
    world.apply(**grid(2), checkpoints={"claimName": "store"})
    world.finish()
    world.cluster.quota_is_full = True
    world.edit(**keep(1))
    world.run(100)
    assert (folders(world), world.trial(2).message) == (["1-1", "2-1"], "")
    world.cluster.quota_is_full = False
    world.run(1000)
    assert (folders(world), world.trial(2).message) == (["1-1"], "Its files were cleaned up")


def test_the_job_needs_no_command_that_an_old_trial_could_fill_in(world):
    world.apply(**grid(2), checkpoints={"claimName": "store"})
    world.finish()
    pod = template(args=["${params.x...}"])
    armor = "container.apparmor.security.beta.kubernetes.io"
    own = pod["spec"]["containers"][0]["name"]
    notes = {"gke-gcsfuse/volumes": "true", f"{armor}/{own}": "unconfined", "n": "${trial.number}"}
    world.train_with(prints("loss=9"))
    world.edit(
        parameters=[{"name": "x", "type": "Choice", "values": [[1, 2]]}],
        template=pod | {"metadata": {"annotations": notes}},
        **keep(1),
    )
    world.finish()
    world.annotate(100_001, stop="true")  # The version check cannot start either.
    world.until(lambda: cleanup_jobs(world))
    found = cleanup_jobs(world)[0]["spec"]["template"]["metadata"]["annotations"]
    expected = {"gke-gcsfuse/volumes": "true", f"{armor}/clean": "unconfined", "n": "2"}
    assert found.items() >= expected.items()
    assert f"{armor}/{own}" not in found
    settle(world)
    assert folders(world) == ["1-1"]
