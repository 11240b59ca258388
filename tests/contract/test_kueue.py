"""What Kueue really writes is understood. `kueue.json` is from Kueue at commit ff69552e79ad.

It holds Workloads, and the Events of a Job that was admitted, preempted and admitted again.
"""

import json
from pathlib import Path

import pytest

from sweeplet.controller.reconcile.admission_reader import WORKLOADS
from sweeplet.workload.observed.events import find_suspension
from tests.behaviour.test_admission import queue_a_job

SEEN = json.loads(Path(__file__).with_name("kueue.json").read_text())


@pytest.mark.parametrize(
    ("case", "why"),
    [
        ("misspelt", "LocalQueue reserch doesn't exist"),
        ("too large", "request (3) > maximum capacity (1)"),
        ("preempted", "insufficient unused quota"),
        ("admitted", "a queue that has not admitted it yet"),
    ],
)
def test_a_workload_is_found_by_its_jobs_uid_and_says_why_it_waits(world, case, why):
    workload = SEEN["workloads"][case]
    (job,) = workload["metadata"]["ownerReferences"]
    assert workload["metadata"]["labels"] == {"kueue.x-k8s.io/job-uid": job["uid"]}
    assert workload["apiVersion"] == WORKLOADS[0].api_version
    queue_a_job(world, workload["status"])
    world.run(20)
    assert why in world.trial().message


def test_an_event_says_why_a_job_was_stopped_until_it_starts_again():
    events = SEEN["events"]
    stopped = [each["reason"] for each in events].index("Stopped")
    assert find_suspension(events[:stopped]) is None
    assert find_suspension(events[: stopped + 2]).message.startswith("Preempted to accommodate")
    assert find_suspension(events) is None
