"""A restored search uses nothing that the original wrote after the backup, and shares nothing."""

import json

import pytest

from sweeplet.kube.api import EXPERIMENT, JOB
from tests.behaviour.disruptions import reboot
from tests.behaviour.restores import ASHA, go_on, lose, orphan_and_apply
from tests.proof.schedules import results, without_faults
from tests.sim import backup as b
from tests.sim.world import five_epochs, grid

CALLS = pytest.mark.parametrize("calls", [b.velero, b.sweeplet_restore])
STORE = {"claimName": "store"}


def paths(world):
    return [trial.status.checkpoint and trial.status.checkpoint.path for trial in world.trials()]


def checks(world):
    return [name for *_, name in world.operator.api.writes if "-check-" in str(name)]


def pause_asha(world):
    ASHA.start(world)
    world.until(lambda: world.pod(3))
    world.edit(suspend=True)
    world.run(60)
    return b.back_up(world)


@CALLS
@pytest.mark.slow
def test_it_ends_as_the_original_did_though_that_ran_on(world, calls):
    backup = pause_asha(world)
    world.edit(suspend=False)
    spent = world.finish().fidelity.spent
    world.run(60)
    lose(world)
    b.replay(world, calls(world, backup))
    world.run(60)
    assert "so they are not used" in world.trial(1).message
    world.edit(suspend=False)
    assert world.finish().fidelity.spent == spent
    assert results(world) == without_faults(ASHA)


@pytest.mark.slow
@CALLS
def test_directories_that_nothing_has_touched_are_kept(world, calls):
    backup, before = pause_asha(world), paths(world)
    lose(world)
    b.replay(world, calls(world, backup))
    world.run(60)
    assert (paths(world), world.status().reason) == (before, "Suspended")
    assert not [job for job in world.store.list(JOB) if "-check-" in job["metadata"]["name"]]
    made = checks(world)
    orphan_and_apply(world)
    world.run(60)
    assert (paths(world), checks(world)) == (before, made)


@pytest.mark.slow
@CALLS
def test_in_another_namespace_it_gets_copies_and_deletes_only_those(world, calls):
    world.apply(**grid(3), checkpoints=STORE)
    world.finish()
    theirs, backup = paths(world), lose(world)
    metadata = backup[EXPERIMENT][0]["metadata"]
    identity = json.loads(metadata["annotations"]["sweeplet.dev/identity"]) | {"namespace": "old"}
    annotations = metadata["annotations"] | {"sweeplet.dev/identity": json.dumps(identity)}
    backup[EXPERIMENT][0]["metadata"] = metadata | {"annotations": annotations, "namespace": "old"}
    b.replay(world, calls(world, backup))
    world.run(60)
    ours, volumes = paths(world), world.cluster.volumes
    assert set(ours).isdisjoint(theirs)
    assert [volumes[path] for path in ours] == [volumes[path] for path in theirs]
    assert world.status().best.checkpoint.path == ours[0]
    world.edit(checkpoints=STORE | {"keep": 1})
    world.run(60)
    assert [bool(volumes.get(path)) for path in (*ours, *theirs)] == [1, 0, 0, 1, 1, 1]


@pytest.mark.slow
def test_clean_up_spares_the_directory_that_a_restored_trial_discarded(world):
    async def second_fails(process):
        await five_epochs(process)
        return process.params["x"] == 2 and process.attempt == 1

    world.train_with(second_fails)
    world.apply(**grid(2), checkpoints=STORE | {"keep": 1})
    world.finish()
    theirs = paths(world)[1]
    b.replay(world, b.velero(world, lose(world)))
    world.run(60)
    world.annotate(2, retry="checkpoint=discard")
    world.finish()
    world.run(60)
    assert world.trial(2).message.endswith("Its files were cleaned up")
    assert world.cluster.volumes[theirs]


@pytest.mark.slow
def test_what_cannot_be_checked_is_not_resumed_from(world):
    async def full(process):
        process.termination_message = "cp: No space left on device\n"
        return 1

    world.cluster.checker = full
    backup = pause_asha(world)
    lose(world)
    b.replay(world, b.sweeplet_restore(world, backup))
    world.run(60)
    assert "No space left on device" in world.trial(1).message
    assert paths(world) == [None] * 3
    world.edit(suspend=False)
    world.finish()
    assert results(world) == without_faults(ASHA)


@pytest.mark.slow
def test_a_check_whose_node_reboots_before_it_starts_is_made_again(world):
    def find_check():
        return [pod for pod in world.cluster.pods.values() if "-check-" in pod.name and pod.node]

    backup = pause_asha(world)
    before = paths(world)
    lose(world)
    world.cluster.start_seconds = 20
    b.replay(world, b.sweeplet_restore(world, backup))
    world.until(find_check)
    reboot(world, *find_check())
    world.run(120)
    assert (world.status().reason, paths(world)) == ("Suspended", before)


@pytest.mark.slow
def test_a_check_that_cannot_start_says_why_and_can_be_waived(world):
    backup = pause_asha(world)
    lose(world)
    world.cluster.quota_is_full = True
    b.replay(world, b.sweeplet_restore(world, backup))
    world.run(600)
    assert world.status().reason == "Restoring"
    assert "has not started" in world.status().message
    go_on(world)
    world.run(30)
    assert (world.status().reason, paths(world)) == ("Suspended", [None] * 3)
