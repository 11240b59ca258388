"""The simulation can fail: break a rule of the design, and it notices."""

import pytest

from sweeplet.controller.reconcile import writer
from sweeplet.plan import planner as experiment
from sweeplet.plan.actions import DeleteJob, TrialPlan, WriteStatus
from sweeplet.plan.attempt import pod_fate
from sweeplet.plan.trial import next_step as trial
from sweeplet.plan.trial.start_attempt import Slot
from sweeplet.workload.observed import pod
from tests.proof.faults import start_a_second_operator
from tests.proof.schedules import Setup, draw, play
from tests.sim import runner


def wait_for_a_pod_that_has_gone(patch):
    patch.setattr(pod_fate, "_classify_missing_pod", lambda *_: pod_fate.Open())


def launch_retries_by_a_path_of_their_own(patch):
    def advance(each, observed, state, *, slot):
        jumps_the_queue = each.status.next_attempt and not trial.find_hold(each, state)
        return trial.plan_trial(
            each, observed, state, slot=Slot.OWN_POD if jumps_the_queue else slot
        )

    patch.setattr(experiment, "plan_trial", advance)


def write_with_no_precondition(patch):
    patch.setattr(writer, "_precondition", lambda m: {"name": m.name, "namespace": m.namespace})


def delete_the_job_before_writing_why(patch):
    def advance(each, observed, *args, slot):
        step = trial.plan_trial(each, observed, *args, slot=slot)
        stops = isinstance(step.action, WriteStatus) and step.action.status.phase == "Stopping"
        job = observed.pods[0].job
        return TrialPlan(DeleteJob(job)) if stops and job else step

    patch.setattr(experiment, "plan_trial", advance)


def take_exit_0_for_a_result(patch):
    """Both the pod and the runner tell of a stop."""
    end = runner.end
    patch.setattr(pod, "_disturbance", lambda *_, **__: None)
    patch.setattr(runner, "end", lambda *args, **_: end(*args, terminated=False))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "break_it", "complaint"),
    [
        (2, wait_for_a_pod_that_has_gone, "still waiting"),
        (3, launch_retries_by_a_path_of_their_own, "over parallelism"),
        (4, delete_the_job_before_writing_why, "deleted before its outcome was stored"),
        (5, take_exit_0_for_a_result, "other results"),
    ],
)
def test_a_broken_rule_is_caught(monkeypatch, rule, break_it, complaint):
    def play_many():
        for seed in range(0, 2000, 4):
            play(*draw(seed))

    break_it(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        play_many()


def test_a_write_with_no_precondition_is_caught(monkeypatch):
    """Rule 4 again. Only a second operator shows it, which few of the random schedules have."""

    def play_with_rivals():
        for n in range(12):
            play(Setup(), [(n % 4, start_a_second_operator, n)])

    write_with_no_precondition(monkeypatch)
    with pytest.raises(AssertionError, match=r"changed|forgotten|the mark fell|a time moved"):
        play_with_rivals()
