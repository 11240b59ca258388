"""The cluster's faults. Each gives the same trial a new attempt, and costs it nothing."""

from itertools import pairwise

import pytest

from sweeplet.kube.api import JOB, Forbidden
from tests.behaviour.disruptions import FAULTS
from tests.sim.world import five_epochs, grid, template

CLAIM = {"checkpoints": {"claimName": "store"}}


@pytest.mark.slow
@pytest.mark.parametrize("exit_code", [143, 137, 0])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_gives_a_free_attempt_with_the_same_parameters_and_seed(world, fault, exit_code):
    strike, outcome = FAULTS[fault]
    world.apply(budget={"trials": 1})
    pod = world.await_running()
    pod.process.sigterm_exit_code = exit_code
    strike(world, pod)
    assert world.finish().holds("Complete")
    assert world.outcomes() == [outcome, "Completed"]
    assert world.values() == [1]
    first, *_, last = world.cluster.processes
    assert (first.params, first.env["SWEEPLET_SEED"]) == (last.params, last.env["SWEEPLET_SEED"])
    counters = world.trial().counters
    assert (counters.disruptions, counters.failures, counters.retries) == (1, 0, 0)
    assert world.events("exp-1")[0][0] == outcome


@pytest.mark.slow
@pytest.mark.parametrize("exit_code", [143, 0])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_while_the_operator_is_down_is_never_a_result(world, fault, exit_code):
    world.apply()
    pod = world.await_running()
    pod.process.sigterm_exit_code = exit_code
    world.operator.stop()
    FAULTS[fault][0](world, pod)
    world.run(8)
    world.operator.start()
    world.finish()
    assert world.outcomes()[0] in ("Preempted", "NodeLost", "Lost")
    assert (world.values(), world.trial().counters.failures) == ([1], 0)


@pytest.mark.slow
def test_three_of_nine_evicted_with_no_retries_give_nine_results(world):
    world.apply(**grid(9), parallelism=3, failurePolicy={"retries": 0, "maxFailed": 0})
    for number in (2, 5, 8):
        world.cluster.evict(world.await_running(number))
    world.finish()
    assert world.values() == list(range(1, 10))


@pytest.mark.slow
def test_the_replacement_starts_as_soon_every_time(world):
    world.apply()
    delays = []
    for _ in range(8):
        pod = world.await_running()
        world.cluster.evict(pod)
        delays.append(world.until(lambda old=pod: world.pod() not in (None, old)))
    assert max(delays) < 3


def test_a_node_that_refuses_every_pod_is_asked_ever_less_often(world):
    for node in world.cluster.nodes.values():
        node.refusals = 3
    world.apply()
    world.until(lambda: world.trial() and "Runs again at" in world.trial().message)
    assert "OutOfcpu" in world.trial().message
    world.finish()
    assert world.outcomes() == ["Preempted"] * 6 + ["Completed"]
    times = [attempt.opened_at for attempt in world.trial().attempts]
    gaps = [after - before for before, after in pairwise(times)]
    assert gaps == sorted(gaps)
    assert gaps[-1] > 10 * gaps[0]


def test_a_trial_that_always_causes_its_eviction_is_given_up(world):
    async def glutton(process):
        await process.work(3)
        world.pod().kill_by_kubelet("Evicted", "The node was low on memory", disruption=True)
        await process.work(100)

    world.train_with(glutton)
    world.apply(failurePolicy={"maxDisruptions": 3})
    assert world.finish().phase == "Failed"
    failure = world.trial().failure
    assert (failure.reason, world.trial().counters.attempts) == ("TooManyDisruptions", 4)
    assert "low on memory" in failure.message


def test_disruptions_do_not_add_up_while_the_trial_makes_progress(world):
    world.apply(**CLAIM, failurePolicy={"maxDisruptions": 1})
    for _ in range(4):
        pod = world.await_running()
        world.cluster.evict(pod)
        world.until(lambda old=pod: not old.is_running)
    world.finish()
    assert world.values() == [1]


def test_a_recovered_trial_resumes_in_the_same_directory(world):
    world.apply(**CLAIM)
    world.cluster.evict(world.await_running(step=3))
    best = world.finish().best
    assert [len(process.lines) for process in world.cluster.processes] == [3, 2]
    assert world.trial().curve.values == (5, 4, 3, 2, 1)
    assert list(world.cluster.volumes) == [best.checkpoint.path]
    assert best.checkpoint == world.trial().checkpoint
    assert best.checkpoint.claim_name == "store"


def test_a_cut_off_node_that_returns_cannot_report(world):
    async def lies_at_first(process):
        if process.attempt > 1:
            return await five_epochs(process)
        process.print("loss=9")
        await process.work(86)
        process.print("loss=-100")

    world.train_with(lies_at_first)
    world.apply(timeouts={"nodeLost": "1m"})
    node = world.await_running().node.name
    world.cluster.unplug(node)
    world.until(lambda: "is not answering" in world.trial().message)
    world.until(lambda: len(world.cluster.processes) == 2)
    world.cluster.processes[0].print("loss=-100")
    world.cluster.plug(node)
    world.finish()
    assert (world.outcomes(), world.values()) == (["NodeLost", "Completed"], [1])
    assert world.trial().attempts[1].node != node


def test_a_node_that_returns_in_time_loses_nothing(world):
    world.apply()
    node = world.await_running().node.name
    world.cluster.unplug(node)
    world.run(120)
    world.cluster.plug(node)
    world.finish()
    assert (world.outcomes(), world.values()) == (["Completed"], [1])


def test_a_restart_goes_on_with_the_same_pod_and_reads_what_it_missed(world):
    world.apply()
    world.await_running(step=2)
    world.operator.stop()
    world.run(5)
    world.operator.start()
    world.finish()
    assert world.outcomes() == ["Completed"]
    assert world.trial().curve.steps == (1, 2, 3, 4, 5)


@pytest.mark.parametrize(
    ("meanwhile", "outcomes"),
    [
        (lambda world, pod: None, ["Completed"]),
        (lambda world, pod: pod.delete(), ["Lost", "Completed"]),
        (lambda world, pod: world.delete(JOB, "exp-1-1"), ["Lost", "Completed"]),
    ],
)
def test_a_trial_that_finishes_unseen_counts_only_if_its_pod_is_untouched(
    world, meanwhile, outcomes
):
    world.apply()
    pod = world.await_running()
    world.operator.stop()
    world.run(60)
    meanwhile(world, pod)
    world.run(5)
    world.operator.start()
    world.finish()
    assert (world.outcomes(), world.values()) == (outcomes, [1])


def test_trials_that_are_stopping_end_though_node_and_operator_die(world):
    world.apply(**grid(2), parallelism=2)
    for number in (1, 2):
        world.await_running(number).process.sigterm_seconds = 20
        world.annotate(number, stop="true")
    world.until(lambda: world.status().trials.stopping == 2)
    world.operator.stop()
    world.cluster.power_off("node1")
    world.run(30)
    world.cluster.plug("node1")
    world.operator.start()
    assert world.finish().trials.cancelled == 2
    assert len(world.cluster.processes) == 2


def test_a_trainer_that_ends_at_once_is_read(world):
    async def instant(process):
        process.print("loss=0.5")

    world.train_with(instant)
    world.apply()
    assert world.finish().best.value == 0.5


def test_a_sidecar_that_never_exits_holds_nothing_up(world):
    with_sidecar = template()
    with_sidecar["spec"]["containers"].append({"name": "proxy", "image": "proxy:1"})
    world.apply(template=with_sidecar)
    assert world.finish(within=15).best.value == 1
    world.run(5)
    assert world.cluster.pods == {}


@pytest.mark.slow
def test_a_full_quota_is_named_and_waited_for(world):
    world.cluster.quota_is_full = True
    world.apply()
    world.run(3600)
    assert world.trial().phase == "Pending"
    assert "exceeded quota" in world.trial().message
    assert "exceeded quota" in world.status().message
    world.cluster.quota_is_full = False
    world.finish()
    assert world.outcomes() == ["Completed"]


@pytest.mark.slow
def test_a_forbidden_job_is_named_and_asked_for_again(world):
    def refuse(verb, kind, name):
        if name == "exp-1-1":
            raise Forbidden("exceeded quota: count/jobs.batch")

    world.operator.api.refuse = refuse
    world.apply(**grid(2), parallelism=2)
    world.run(100)
    assert world.trial(1).message == "Cannot create its Job: exceeded quota: count/jobs.batch"
    assert world.trial(2).phase == "Succeeded"
    world.operator.api.refuse = lambda *_: None
    assert world.finish(within=40).holds("Complete")


@pytest.mark.slow
def test_a_job_that_a_queue_has_not_admitted_is_waiting(world):
    world.cluster.suspends_new_jobs = True
    world.apply()
    world.run(3600)
    assert "suspended" in world.trial().message
    world.store.change(JOB, world.store.get(JOB, "ml", "exp-1-1"), {"spec": {"suspend": False}})
    world.finish()
    assert world.outcomes() == ["Completed"]
