"""`notify`: each event is told once, whatever becomes of the pod, and never in a flood."""

import json

import pytest

from sweeplet.kube.api import JOB, Forbidden
from tests.behaviour.restores import WAYS
from tests.sim.kubelet import BAD_IMAGE, NO_PYTHON
from tests.sim.usage_rules import count_seconds
from tests.sim.world import grid, prints, template, traceback

NOTIFY = {"notify": {"secretName": "slack"}}
HALTS = {**grid(9), "failurePolicy": {"maxConsecutiveFailed": 1}}


@pytest.fixture
def webhook(world):
    return world.cluster.webhook


def warning(world):
    return next((w.message for w in world.status().warnings if w.reason == "NoticeFailed"), None)


def notice_pod(world):
    pods = world.cluster.pods.values()
    return next((pod for pod in pods if "-tell-" in pod.name and pod.is_running), None)


def test_the_end_is_told_once_with_the_best_the_usage_and_the_failures(world, webhook):
    async def trainer(process):
        await process.work(60)
        process.print("loss=0.5" if process.params["x"] == 1 else traceback("KeyError: 'lr'"))
        return int(process.params["x"] != 1)

    world.train_with(trainer)
    world.apply(**grid(2), **NOTIFY, template=template(resources={"requests": {"cpu": "30"}}))
    status = world.finish()
    world.run(60)
    (post,) = webhook.posts
    assert (post["event"], post["phase"], post["namespace"]) == ("Ended", "Succeeded", "ml")
    assert post["best"] == {
        "trial": "exp-1",
        "metric": "loss",
        "value": 0.5,
        "parameters": {"x": 1},
    }
    assert post["usage"] == status.usage.to_json()
    assert [(each["count"], each["message"]) for each in post["failures"]] == [
        (1, "KeyError: 'lr' (train.py:3)")
    ]
    for words in ("ml/exp has ended", "exp-1, with loss 0.5", "CPU-hours", "KeyError: 'lr'"):
        assert words in post["text"]
    assert (warning(world), world.jobs()) == (None, ["exp-1-1", "exp-2-1"])
    writes = len(world.operator.api.writes)
    world.run(7200)
    assert len(world.operator.api.writes) == writes


def test_the_end_is_told_when_the_last_pod_is_counted(world, webhook):
    async def trainer(process):
        world.cluster.workers[0].unreported_seconds = 50
        process.print("loss=1")

    world.train_with(trainer)
    pod = template(command=["train"], resources={"requests": {"cpu": "1"}})
    world.apply(**NOTIFY, workers={}, template=pod)
    world.finish()
    world.run(120)
    (post,), (worker,) = webhook.posts, world.cluster.workers
    assert round(post["usage"]["cpuHours"] * 3600, 3) == count_seconds(worker.life)


@pytest.mark.parametrize("obstacle", ["quota", "image"])
def test_a_search_whose_trials_cannot_start_is_told_of_as_stalled(world, webhook, obstacle):
    if obstacle == "quota":
        world.cluster.quota_is_full = True
    image = {"image": BAD_IMAGE} if obstacle == "image" else {}
    world.apply(**grid(4), **NOTIFY, template=template(**image))
    world.run(50)
    assert not world.status().holds("Stalled")
    world.run(100)
    assert (world.status().reason, world.status().holds("Stalled")) == ("CannotStart", True)
    world.cluster.quota_is_full = False
    world.until(lambda: webhook.posts)
    assert (webhook.posts[0]["event"], webhook.posts[0]["reason"]) == ("Stalled", "CannotStart")
    assert obstacle in webhook.posts[0]["text"].lower()
    made = [name for *call, name in world.operator.api.writes if call == ["create", "Job"]]
    assert sum("-tell-" in name for name in made) == 1, "the first pod that posts gets through"


@pytest.mark.slow
@pytest.mark.parametrize("start", [0, 70])
def test_trials_that_take_turns_under_a_quota_are_not_stalled(world, start):
    async def train(process):
        await process.work(70)
        process.print("loss=1")

    world.train_with(train)
    world.initialize_with(lambda process: process.work(start))
    world.cluster.pod_quota = 1
    pod = template()["spec"] | {"initContainers": [{"name": "fetch", "image": "other:1"}]}
    world.apply(**grid(2), parallelism=2, template={"spec": pod})
    world.finish()
    assert "CannotStart" not in str(world.events("exp"))


def test_a_wait_for_a_node_is_no_stall_and_an_error_after_it_must_last_to_be_one(world):
    for node in world.cluster.nodes.values():
        node.room = 0
    world.apply(template=template(image=BAD_IMAGE))
    world.run(100)
    assert (world.trial().phase, world.status().holds("Stalled")) == ("Pending", False)
    for node in world.cluster.nodes.values():
        node.room = 1
    world.run(40)
    assert ("Pull" in world.status().message, world.status().holds("Stalled")) == (True, False)
    world.run(40)
    assert world.status().holds("Stalled")


def test_a_halt_is_told_and_a_trials_words_stay_text(world, webhook):
    error = "ValueError: <!channel> @here <https://x.test|go> $(HOME) s3://me:hunter2@x.test"
    world.train_with(prints(traceback(error), exit_code=1))
    world.apply(**HALTS, **NOTIFY, template=template(env=[{"name": "HOME", "value": "/root"}]))
    world.until(lambda: webhook.posts)
    (post,) = webhook.posts
    assert (post["event"], post["reason"]) == ("Halted", "ConsecutiveFailures")
    assert "&lt;!channel&gt; @\u200bhere &lt;https://x.test|go&gt; $(HOME)" in post["text"]
    assert "<" not in post["text"]
    assert "<!channel>" in post["failures"][0]["message"]
    assert "hunter2" not in json.dumps(post)


def test_parameters_are_masked_and_left_out_if_they_are_too_long(world, webhook):
    world.train_with(prints("loss=1"))
    for name, value in {"small": "postgres://me:hunter2@db", "large": "\N{SNOWMAN}" * 5300}.items():
        choice = {"name": "x", "type": "Choice", "values": [value]}
        world.apply(name, parameters=[choice], **NOTIFY)
    world.until(lambda: len(webhook.posts) == 2)
    found = {post["experiment"]: post["best"]["parameters"] for post in webhook.posts}
    assert found == {"small": {"x": "***"}, "large": None}


@pytest.mark.parametrize(
    "container", [{"image": "${params.absent}"}, {"imagePullPolicy": "Soon"}, {"image": ""}]
)
def test_an_invalid_template_is_told_unless_it_is_corrected_at_once(world, webhook, container):
    world.apply(**NOTIFY, template=template(**container))
    world.apply("corrected", **NOTIFY, template=template(**container), suspend=True)
    world.run(10)
    world.edit("corrected", template=template())
    world.run(600)
    assert [(post["experiment"], post["reason"]) for post in webhook.posts] == [
        ("exp", "InvalidSpec")
    ]
    assert webhook.events == ["Stalled"]


@pytest.mark.slow
def test_a_hung_trial_is_told_once_and_so_is_the_end(world, webhook):
    async def trainer(process):
        for epoch in range(1, 21):
            await process.work(1200 if (process.params["x"], epoch) == (2, 15) else 5)
            process.print(f"epoch={epoch} loss=1")

    world.train_with(trainer)
    world.apply(**grid(2), **NOTIFY)
    world.finish()
    world.run(60)
    assert webhook.events == ["Silent", "Ended"]
    assert "sweeplet stop" in webhook.posts[0]["text"]


@pytest.mark.parametrize(
    "pod",
    [
        template(image=BAD_IMAGE),
        template(image=NO_PYTHON),
        {"spec": template()["spec"] | {"nodeSelector": {"pool": "absent"}}},
    ],
)
def test_what_stops_the_trials_does_not_stop_the_notice(world, webhook, pod):
    world.apply(**NOTIFY, template=pod, timeouts={"schedule": "1m", "start": "1m"})
    world.until(lambda: webhook.posts)
    world.run(10)
    assert (len(webhook.posts), warning(world)) == (1, None)


def test_with_no_image_that_has_python_it_is_a_warning(world, webhook):
    world.operator.image = None
    world.apply(**NOTIFY, template=template(image=NO_PYTHON))
    assert world.finish().holds("Complete")
    world.run(30)
    assert 'Ended: exec: "python3": executable file not found' in warning(world)


def test_a_refusal_is_a_warning_until_a_later_try_succeeds(world, webhook):
    webhook.refusal = "the webhook answered 503"
    world.apply(**NOTIFY)
    world.finish()
    world.run(100)
    assert warning(world).endswith("Ended: the webhook answered 503. It is tried again")
    assert world.status().holds("Complete")
    webhook.refusal = None
    world.run(200)
    assert (webhook.events, warning(world)) == (["Ended"], None)
    assert [reason for reason, _ in world.events("exp")].count("NoticeFailed") == 1


@pytest.mark.slow
def test_it_is_given_up_in_the_end(world, webhook):
    webhook.refusal = "the webhook answered 404"
    world.apply(**NOTIFY)
    world.run(4 * 3600)
    assert (webhook.tries, world.jobs()) == (12, ["exp-1-1"])
    assert warning(world).endswith("404. It was given up")
    world.edit(notify=None)
    world.run(5)
    assert (world.status().notices, warning(world)) == (None, None)


def test_a_job_that_is_forbidden_is_a_warning_and_nothing_more(world, webhook):
    def refuse(verb, kind, name):
        if (verb, kind) == ("create", JOB) and "-tell-" in name:
            raise Forbidden("exceeded quota")

    world.operator.api.refuse = refuse
    world.apply(**NOTIFY)
    message = world.finish().message
    world.run(200)
    assert "its Job was refused: exceeded quota" in warning(world)
    assert world.status().message == message


@pytest.mark.slow
def test_a_failing_notice_gives_way_once_its_event_has_passed(world, webhook):
    webhook.refusal = "the webhook answered 503"
    world.apply(**NOTIFY, template=template(imagePullPolicy="Soon"))
    world.run(3000)
    webhook.refusal = None
    world.edit(template=template())
    world.run(60)
    assert webhook.events == ["Ended"]


def test_after_an_eviction_it_is_sent_again_with_the_same_id(world, webhook):
    world.apply(**NOTIFY)
    world.until(lambda: notice_pod(world) and webhook.posts)
    world.cluster.evict(notice_pod(world))
    world.run(60)
    first, second = webhook.posts
    assert (first["id"], first["at"]) == (second["id"], second["at"])


@pytest.mark.slow
def test_a_search_that_ends_again_and_again_is_held_to_the_limit(world, webhook):
    world.apply(**grid(20), budget={"trials": 1}, **NOTIFY)
    for trials in range(2, 7):
        world.finish()
        world.run(20)
        world.edit(budget={"trials": trials})
    world.run(3000)
    assert [post["trials"]["succeeded"] for post in webhook.posts] == [1, 2, 3]
    world.run(700)
    assert [post["trials"]["succeeded"] for post in webhook.posts] == [1, 2, 3, 6]
    assert len({post["id"] for post in webhook.posts}) == 4


def test_an_end_from_before_notify_is_not_told_but_a_halt_is(world, webhook):
    world.apply(**grid(2), budget={"trials": 1})
    world.apply("halted", **HALTS, template=template(command=["/no/such/command"]))
    world.run(600)
    world.edit(**NOTIFY)
    world.edit("halted", **NOTIFY)
    world.run(60)
    assert webhook.events == ["Halted"]
    world.edit(budget={"trials": 2})
    world.run(60)
    assert webhook.events == ["Halted", "Ended"]


@WAYS
def test_a_restore_does_not_tell_the_end_again(world, webhook, restore):
    world.apply(**NOTIFY)
    world.run(60)
    restore(world)
    world.run(600)
    assert (world.status().phase, webhook.events) == ("Succeeded", ["Ended"])
