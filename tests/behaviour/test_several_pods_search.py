"""What a user and a scheduler can do to a trial of one pod, they can do to one of several."""

import pytest

from sweeplet.kube.api import EXPERIMENT, JOB, POD, SERVICE, Forbidden
from tests.behaviour.several_pods import (
    all_but,
    apply,
    await_ranks,
    crash,
    for_long,
    in_step,
    list_running,
)
from tests.sim.world import grid


def test_the_result_is_what_rank_0_reported(world):
    apply(world, **grid(2), parallelism=2)
    assert world.finish().holds("Complete")
    assert (world.values(), world.trial().curve.values) == ([1, 2], (3, 2, 1))
    (attempt,) = world.trial().attempts
    own = sorted((p for p in world.cluster.processes if p.trial == "exp-1"), key=lambda p: p.rank)
    assert [(rank.pod, rank.node) for rank in attempt.ranks] == [
        (process.pod["metadata"]["name"], process.node) for process in own
    ]
    assert (attempt.pod, attempt.rank, attempt.exit_code) == (attempt.ranks[0].pod, None, 0)


def test_deleting_the_experiment_leaves_nothing(world):
    apply(world)
    await_ranks(world)
    world.delete(EXPERIMENT, "exp")
    world.run(10)
    assert world.store.list(SERVICE) == world.store.list(JOB) == world.store.list(POD) == []


@pytest.mark.parametrize("exit_code", [0, 143])
def test_a_stop_ends_every_pod(world, exit_code):
    apply(world)
    for pod in await_ranks(world):
        pod.process.sigterm_exit_code = exit_code
    world.annotate(1, stop="true")
    world.finish()
    assert (world.trial().phase, world.outcomes()) == ("Cancelled", ["Stopped"])
    assert not list_running(world)


def test_a_stop_while_a_failure_is_wound_up_is_obeyed(world):
    world.cluster.network.resets_connections = False
    apply(world, trainer=all_but(2, crash), failurePolicy={"retries": 3})
    await_ranks(world)[0].process.sigterm_seconds = 20
    world.until(lambda: world.trial().phase == "Stopping")
    world.annotate(1, stop="true")
    world.finish()
    assert (world.trial().phase, len(world.outcomes())) == ("Cancelled", 1)


def test_a_suspended_trial_resumes_at_no_cost(world):
    apply(world, checkpoints={"claimName": "store"})
    await_ranks(world)
    world.edit(suspend=True)
    world.until(lambda: world.trial().phase == "Pending")
    assert not list_running(world)
    world.edit(suspend=False)
    world.finish()
    counters = world.trial().counters
    assert (world.outcomes(), counters.failures, counters.disruptions) == (
        ["Stopped", "Completed"],
        0,
        0,
    )


def test_the_target_stops_the_other_trials(world):
    apply(
        world,
        trainer=lambda process: (in_step if process.params["x"] == 1 else for_long)(process),
        **grid(2),
        parallelism=2,
        objectives=[{"metric": "loss", "direction": "Minimize", "target": 1}],
    )
    world.finish(within=30)
    assert [trial.status.phase for trial in world.trials()] == ["Succeeded", "Cancelled"]


@pytest.mark.parametrize(("limit", "reason"), [("run", "TimedOut"), ("progress", "NoProgress")])
def test_a_timeout_stops_every_pod(world, limit, reason):
    apply(world, trainer=for_long, timeouts={limit: "30s"})
    world.finish(within=60)
    assert (world.outcomes(), list_running(world)) == ([reason], [])


@pytest.mark.slow
@pytest.mark.parametrize("scheduler", ["ASHA", "ASHAStopping"])
def test_a_scheduler_prunes_and_promotes(world, scheduler):
    apply(
        world,
        2,
        trainer=lambda process: in_step(process, epoch_seconds=6),
        parameters=grid(4)["parameters"],
        search={"sampler": {"name": "Grid"}, "scheduler": {"name": scheduler, "eta": 2}},
        fidelity={"name": "epoch", "max": 4},
        checkpoints={"claimName": "store"},
    )
    status = world.finish()
    assert (status.best.value, status.trials.failed) == (0, 0)
    assert status.trials.pruned >= 2
    assert not any(trial.status.counters.disruptions for trial in world.trials())


@pytest.mark.parametrize(("before", "after"), [(3, 2), (2, 1), (1, 2)])
def test_a_new_number_of_pods_applies_from_the_next_attempt(world, before, after):
    apply(world, before, **grid(2))
    await_ranks(world, before)
    world.edit(podsPerTrial=after)
    world.finish()
    assert (world.outcomes(1), world.outcomes(2)) == (["Completed"], ["Completed"])
    assert [process.pods for process in world.cluster.processes] == (
        [before] * before + [after] * after
    )


@pytest.mark.parametrize(("before", "after"), [(3, 2), (2, 1), (1, 2)])
def test_the_number_may_change_between_an_attempt_and_its_job(world, before, after):
    world.operator.api.fail("create", JOB, Forbidden("not now"), seconds=10)
    apply(world, before)
    world.run(5)
    world.edit(podsPerTrial=after)
    world.finish()
    assert (world.values(), world.trial().counters.failures) == ([1], 0)
    assert len(world.trial().attempts[-1].pod_names) == world.cluster.processes[-1].pods


def test_workers_are_refused(world):
    with pytest.raises(ValueError, match="workers"):
        apply(world, workers={})
