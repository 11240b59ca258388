"""Hours in `status`, `results`, `extend` and `run`."""

import json

import pytest
import yaml

USAGE = {"gpuHours": 12.5, "cpuHours": 96, "lost": {"gpuHours": 0.4, "cpuHours": 3}}


@pytest.fixture
def spent(server):
    server.trial(1, value=1, usage=USAGE)
    server.experiment(status={"lastTrialNumber": 1, "usage": USAGE}, budget={"gpuHours": 10})


@pytest.mark.usefixtures("spent")
def test_status_and_results_show_the_hours(sweeplet):
    assert "12.5 of 10 GPU-hours (0.4 lost), 96 CPU-hours (3 lost)" in sweeplet("status").out
    assert sweeplet("results").out.split()[-1] == "12.5"
    (row,) = json.loads(sweeplet("results", "-o", "json").out)
    assert (row["gpuHours"], row["lost.cpuHours"]) == (12.5, 3)


@pytest.mark.usefixtures("spent")
def test_extend_adds_to_what_was_used(server, sweeplet):
    assert "Use --gpu-hours" in sweeplet("extend", "exp", "--cpu-hours", 5).err
    assert "above 0" in sweeplet("extend", "exp", "--gpu-hours", "nan").err
    sweeplet("extend", "exp", "--gpu-hours", 5)
    assert server.spec["budget"] == {"gpuHours": 17.5}


def test_extend_says_if_the_hours_will_not_pay_for_a_trial(server, sweeplet):
    ended = {"type": "Finished", "status": "True", "reason": "HoursSpent", "message": ""}
    ended |= {"lastTransitionTime": "2030-01-01T00:00:00Z", "observedGeneration": 1}
    status = {"lastTrialNumber": 3, "trials": {"repeats": 2}, "usage": USAGE, "conditions": [ended]}
    server.experiment(status=status, budget={"gpuHours": 13})
    assert "a trial takes about 2.5 hours" in sweeplet("extend", "exp", "--gpu-hours", 1).err
    assert "no new trial" not in sweeplet("extend", "exp", "--gpu-hours", 1).err


def test_run_takes_hours_in_place_of_trials_if_the_resource_is_requested(sweeplet):
    words = ["run", "--dry-run", "--image", "a:1", "--minimize", "loss", "--gpu-hours", 8]
    command = ["--", "train", "--x~uniform(0,1)"]
    assert "--gpus 1" in sweeplet(*words, *command).err
    manifest = yaml.safe_load(sweeplet(*words, "--gpus", 1, *command).out)
    assert manifest["spec"]["budget"] == {"gpuHours": 8}
