"""The failure policy: automatic retries, rules and halting."""

from itertools import pairwise

import pytest

from sweeplet.kube.api import JOB, TRIAL
from tests.sim.kubelet import BAD_COMMAND
from tests.sim.process import OutOfMemory
from tests.sim.world import five_epochs, grid, prints, template, traceback

CLAIM = {"checkpoints": {"claimName": "store"}}


def rules(*rules, **policy):
    return {"failurePolicy": {"rules": list(rules), **policy}}


def fails_if(condition, output="boom", exit_code=1):
    async def trainer(process):
        if condition(process):
            return await prints(output, exit_code=exit_code)(process)
        return await five_epochs(process)

    return trainer


def test_automatic_retries_back_off_and_then_give_up(world):
    world.train_with(prints("boom", exit_code=1))
    world.apply(failurePolicy={"retries": 3})
    world.finish()
    attempts = world.trial().attempts
    waits = [(b.opened_at - a.finished_at).seconds for a, b in pairwise(attempts)]
    assert waits == pytest.approx([10, 20, 40], abs=3)
    assert world.trial().phase == "Failed"


@pytest.mark.parametrize("holder", ["container", "pod"])
def test_memory_grows_up_to_its_cap_and_no_further(world, holder):
    async def hungry(process):
        raise OutOfMemory

    world.train_with(hungry)
    rule = {"reason": "OutOfMemory", "retries": 9, "memoryFactor": 2, "maxMemory": "3Gi"}
    pod = template()["spec"]
    (pod if holder == "pod" else pod["containers"][0])["resources"] = {
        "limits": {"memory": "512Mi"}
    }
    world.apply(**rules(rule), template={"spec": pod})
    world.finish()
    assert [p.memory for p in world.cluster.processes[1:]] == ["1Gi", "2Gi", "3Gi"]
    assert world.trial().attempts[0].message == "Killed at its memory limit of 512Mi"
    assert not world.store.list(JOB)[-1]["spec"]["template"]["spec"].get("resources")


def test_the_timeout_grows(world):
    rule = {"reason": "TimedOut", "retries": 5, "timeoutFactor": 2, "maxTimeout": "1m"}
    world.apply(**rules(rule), timeouts={"run": "4s"})
    world.finish()
    assert world.outcomes() == ["TimedOut", "TimedOut", "Completed"]


def test_a_bad_node_is_avoided_even_if_its_line_has_long_scrolled_away(world):
    output = "uncorrectable ECC error\n" + ("x" * 999 + "\n") * 400
    world.cluster.node_turns = iter([0, 0, 0])
    world.train_with(fails_if(lambda process: process.node == "node1", output))
    world.apply(**rules({"logPattern": "uncorrectable ECC", "retries": 3, "avoidNode": True}))
    world.finish()
    assert [a.node for a in world.trial().attempts] == ["node1", "node2"]


def test_the_first_matching_rule_wins_and_may_forbid_a_retry(world):
    async def exits_with_x(process):
        return process.params["x"]

    world.train_with(exits_with_x)
    policy = rules({"exitCodes": [2], "retries": 0}, {"exitCodes": [2, 3], "retries": 2}, retries=1)
    world.apply(**grid(3), **policy)
    world.finish()
    assert [t.status.counters.attempts for t in world.trials()] == [2, 1, 3]


def test_a_rule_can_fail_an_attempt_that_swallowed_its_error(world):
    world.train_with(prints("worker 3 died: bad shard\nloss=0.1"))
    world.apply(**rules({"logPattern": r"worker \d+ died", "failOnMatch": True}))
    world.finish()
    failure = world.trial().failure
    assert (failure.reason, failure.message) == ("Error", "worker 3 died: bad shard")


def test_a_pattern_that_would_backtrack_for_ever_is_harmless(world):
    world.train_with(prints("a" * 50_000 + "!\nloss=1"))
    world.apply(**rules({"logPattern": "^(a+)+$", "failOnMatch": True}))
    assert world.finish().phase == "Succeeded"


@pytest.mark.parametrize("with_rule", [False, True])
def test_a_crash_on_a_damaged_checkpoint(world, with_rule):
    damaged = fails_if(lambda process: process.files, traceback("EOFError: Ran out of input"))
    world.train_with(damaged)
    rule = {"logPattern": "EOFError", "retries": 1, "discardCheckpoint": True}
    world.apply(**CLAIM, **(rules(rule) if with_rule else {}))
    world.cluster.evict(world.await_running())
    world.finish()
    if not with_rule:
        assert "sweeplet.dev/retry=checkpoint=discard" in world.trial().failure.message
        world.annotate(1, retry="checkpoint=discard")
        world.finish()
    assert world.outcomes() == ["Preempted", "Error", "Completed"]


@pytest.mark.slow
def test_a_template_that_always_fails_halts_early_and_its_fix_reruns_all(world):
    world.apply(**grid(20), parallelism=2, template=template(command=[BAD_COMMAND]))
    status = world.finish()
    assert (status.phase, status.holds("Stalled")) == ("Halted", True)
    assert status.last_trial_number <= 7
    assert "correct spec.template" in status.message
    world.edit(template=template(command=["train"]))
    assert world.finish().holds("Complete")
    assert world.values() == list(range(1, 21))


@pytest.fixture
def halted(world):
    """Trial 1 failed while three others ran."""
    world.train_with(fails_if(lambda process: process.params["x"] == 1))
    world.apply(**grid(8), parallelism=4, failurePolicy={"maxFailed": 0})
    world.finish()
    world.train_with(five_epochs)
    return world


def test_a_halt_lets_running_trials_finish_and_says_what_to_type(halted):
    status = halted.status()
    assert (status.phase, halted.values()) == ("Halted", [None, 2, 3, 4])
    assert status.message.startswith("1 trial failed, and maxFailed is 0. The last was exp-1: boom")
    assert (
        "kubectl annotate swtrial -n ml --field-selector spec.experiment=exp,status.phase=Failed "
        "sweeplet.dev/retry=true"
    ) in status.message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cure", "first"),
    [
        (lambda world: world.annotate(1, retry="true"), 1),
        (lambda world: world.annotate(1, stop="true"), None),
        (lambda world: world.edit(failurePolicy={"maxFailed": 1}), None),
    ],
)
def test_a_halt_lifts_once_its_cause_is_gone(halted, cure, first):
    cure(halted)
    assert halted.finish().phase == "Succeeded"
    assert halted.values() == [first, *range(2, 9)]


def test_deleting_the_failed_trial_starts_nothing(halted):
    halted.delete(TRIAL, "exp-1")
    halted.run(60)
    assert (halted.status().phase, halted.values()) == ("Halted", [2, 3, 4])
    halted.edit(parallelism=3)
    assert halted.finish().phase == "Succeeded"


def test_recoveries_and_requested_retries_run_under_a_halt(world):
    world.train_with(fails_if(lambda process: process.params["x"] < 3 and process.attempt == 1))
    world.apply(**grid(8), parallelism=3, failurePolicy={"maxFailed": 0})
    world.until(lambda: world.status().trials.failed == 2)
    world.cluster.evict(world.await_running(3))
    world.annotate(1, retry="true")
    assert world.finish().phase == "Halted"
    assert world.values() == [1, None, 3]


@pytest.mark.slow
def test_a_success_breaks_a_run_of_failures(world):
    world.train_with(fails_if(lambda process: process.params["x"] % 5))
    world.apply(**grid(15))
    status = world.finish()
    assert (status.phase, status.trials.failed) == ("Succeeded", 12)


@pytest.mark.slow
@pytest.mark.parametrize("deleted", [(), (10,), (5, 10)])
def test_a_run_of_failures_counts_from_the_last_success_even_if_that_is_deleted(world, deleted):
    world.train_with(fails_if(lambda process: process.params["x"] not in (5, 10)))
    world.apply(**grid(20))
    world.until(lambda: world.status().trials.succeeded == 2)
    for number in deleted:
        world.delete(TRIAL, f"exp-{number}")
    status = world.finish()
    assert (status.phase, status.halted_by) == ("Halted", (11, 12, 13, 14, 15))


@pytest.mark.parametrize(("kind", "outcome"), [("limits", "OutOfMemory"), ("requests", "Error")])
def test_a_bare_137_under_a_memory_limit_is_likely_out_of_memory(world, kind, outcome):
    world.train_with(fails_if(lambda process: process.memory != "2Gi", "", 137))
    rule = {"reason": "OutOfMemory", "retries": 1, "memoryFactor": 2, "maxMemory": "8Gi"}
    world.apply(template=template(resources={kind: {"memory": "1Gi"}}), **rules(rule))
    world.finish()
    first = world.trial().attempts[0]
    assert first.outcome == outcome
    if outcome == "OutOfMemory":
        assert ("likely" in first.message, world.trial().phase) == (True, "Succeeded")


@pytest.mark.slow
def test_a_trial_in_back_off_leaves_its_slot_to_others(world):
    world.train_with(fails_if(lambda process: process.params["x"] % 2 and process.attempt == 1, ""))
    world.apply(**grid(16), failurePolicy={"retries": 1, "backoff": "10m"})
    world.run(300)
    assert world.status().trials.succeeded == 8
    assert world.finish().holds("Complete")


def test_a_trial_that_the_nodes_refuse_keeps_its_slot_and_its_turn(world):
    for node in world.cluster.nodes.values():
        node.refusals = 2
    world.apply(**grid(2), parallelism=1)
    world.until(lambda: world.trial(2))
    assert world.outcomes(1) == ["Preempted"] * 4 + ["Completed"]


@pytest.mark.slow
def test_back_offs_do_not_let_a_bug_spend_the_budget(world):
    world.train_with(fails_if(lambda _: True, ""))
    world.apply(**grid(100), failurePolicy={"retries": 1, "backoff": "10m"})
    world.run(590)
    assert len(world.trials()) == 5
    assert world.finish().phase == "Halted"
