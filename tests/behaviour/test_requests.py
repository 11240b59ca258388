"""Retries and stops, asked for with an annotation."""

import pytest

from sweeplet.kube.api import TRIAL
from tests.sim.world import five_epochs, grid, has_request, prints, template


@pytest.fixture
def failed(world):
    """A finished Experiment whose one trial failed, and would now succeed."""
    world.train_with(prints("loss=9", exit_code=1))
    resources = {"requests": {"cpu": "1"}, "limits": {"memory": "1Gi"}}
    world.apply(checkpoints={"claimName": "store"}, template=template(resources=resources))
    world.finish()
    world.train_with(five_epochs)
    return world


def retry(world, value):
    world.annotate(1, retry=value)
    world.finish()
    return world.cluster.processes[-1]


@pytest.mark.slow
@pytest.mark.parametrize("value", ["true", "True", "yes", "", " TRUE ", "{}"])
def test_a_retry_reopens_the_experiment_and_runs_the_same_trial_once(failed, value):
    again = retry(failed, value)
    first = failed.cluster.processes[0]
    assert (again.params, again.env["SWEEPLET_SEED"]) == (first.params, first.env["SWEEPLET_SEED"])
    assert again.files is first.files
    assert failed.outcomes() == ["Error", "Completed"]
    assert (failed.status().failures, failed.status().holds("Complete")) == ((), True)
    assert failed.trial().attempts[1].request == failed.trial().last_request.number == 1


@pytest.mark.parametrize(
    "value",
    [
        "memory=2Gi, cpu=500m ,image=train:2,  seed=123, env.DEBUG=a=$(b)",
        '{"memory": "2Gi", "cpu": "500m", "image": "train:2", "seed": 123, '
        '"env": {"DEBUG": "a=$(b)"}}',
    ],
)
def test_overrides_change_the_next_attempt(failed, value):
    again = retry(failed, value)
    assert again.container["resources"] == {
        "requests": {"cpu": "500m", "memory": "2Gi"},
        "limits": {"memory": "2Gi"},
    }
    assert again.container["image"] == "train:2"
    assert (again.env["SWEEPLET_SEED"], again.env["DEBUG"]) == ("123", "a=$(b)")
    assert failed.trial().attempts[1].seed == 123
    recorded = [(attempt.image, attempt.env) for attempt in failed.trial().attempts]
    assert recorded == [(None, None), ("train:2", {"DEBUG": "a=$(b)"})]


@pytest.mark.parametrize("value", ["checkpoint=discard", "seed=new"])
def test_a_new_seed_or_a_discard_starts_in_an_empty_directory(failed, value):
    first, again = failed.cluster.processes[0], retry(failed, value)
    assert again.files is not first.files
    assert failed.trial().checkpoint.path.endswith("/1-2")
    assert (again.env["SWEEPLET_SEED"] != first.env["SWEEPLET_SEED"]) == (value == "seed=new")


def test_overrides_last_and_a_retry_can_be_given_again(failed):
    retry(failed, "timeout=3s,memory=2Gi")
    assert retry(failed, "timeout=1h").memory == "2Gi"
    assert failed.outcomes() == ["Error", "TimedOut", "Completed"]


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        ("false", "'false' is neither true nor NAME=VALUE"),
        ("memory=2", "memory must be an amount such as 512Mi or 2Gi, not '2'"),
        ("lr=0.1", "add them to search.enqueue"),
        ("seed=-1", "seed must be new, or a number"),
        ("cpu=1,cpu=2", "cpu is given twice"),
        ("env.SWEEPLET_SEED=1", "not a variable that a retry can set"),
        ('{"memory": ', "not valid JSON"),
        ('{"memory": null}', "must be a string or a number"),
        ("x" * 5000, "longer than 4096"),
        ("\x1b[31m", "neither true"),
    ],
)
def test_a_malformed_retry_starts_nothing_and_is_answered_with_the_forms(failed, value, complaint):
    retry(failed, value)
    answer = failed.trial().last_request
    assert not answer.accepted
    assert complaint in answer.message
    assert "memory=2Gi, cpu=2" in answer.message
    assert answer.message.isprintable()
    assert failed.events("exp-1")[-1] == ("RetryRefused", answer.message)
    assert (failed.outcomes(), failed.status().phase) == (["Error"], "Failed")


@pytest.mark.slow
def test_a_running_or_succeeded_trial_refuses_a_retry(world):
    world.apply()
    world.await_running()
    world.annotate(1, retry="true")
    world.finish()
    assert "has not ended" in world.trial().last_request.message
    retry(world, "true")
    assert "has a result" in world.trial().last_request.message
    assert world.outcomes() == ["Completed"]


def test_finished_is_false_before_the_annotation_goes(failed):
    seen = []

    def watch(kind, old, new, deleted):
        if kind == TRIAL and has_request(old):
            seen.append(failed.status().holds("Finished"))

    failed.store.watchers.append(watch)
    retry(failed, "true")
    assert seen == [False]
    assert failed.values() == [1]


def test_retries_wait_for_a_free_slot(world):
    world.train_with(prints("", exit_code=1))
    world.apply(**grid(3))
    world.finish()
    world.train_with(five_epochs)
    for number in (1, 2, 3):
        world.annotate(number, retry="true")
    world.await_running(1)
    assert world.trial(3).message == "Waiting for a free slot"
    assert world.status().failures == ()
    world.finish()
    assert world.values() == [1, 2, 3]


def test_a_stop_cancels_a_running_trial_which_can_be_retried(world):
    world.apply(**grid(2))
    world.await_running().process.sigterm_exit_code = 0
    world.annotate(1, stop="true")
    assert world.finish().trials.cancelled == 1
    assert (world.outcomes(), world.values()) == (["Stopped"], [None, 2])
    retry(world, "true")
    assert world.values() == [1, 2]


def test_a_stop_dismisses_a_failed_trial(failed):
    failed.annotate(1, stop="")
    assert failed.finish().failures == ()
    assert failed.trial().phase == "Cancelled"
    assert failed.trial().message.startswith("Dismissed after Error")


def test_a_stop_that_says_no_stops_nothing(world):
    world.apply()
    world.await_running()
    world.annotate(1, stop="false")
    world.finish()
    assert (world.values(), world.trial().last_request.accepted) == ([1], False)
