"""What a template may hold under workers, and how it is split between the pod and each launch."""

from datetime import UTC, datetime

import pytest

from sweeplet.api.trial import Checkpoint, Overrides, Trial
from sweeplet.operations.check.findings import expand_command
from sweeplet.plan.trial.start_attempt import start_attempt
from sweeplet.workload.manifest import build_job
from sweeplet.workload.runner import find_trial_command
from sweeplet.workload.validation import find_spec_error
from sweeplet.workload.worker import build_launch, build_worker_job, fits_a_worker
from tests.behaviour.workers import on_workers

POD = "spec.template.spec"
FIRST = f"{POD}.containers[0]"


def waiting(x=1, **status):
    spec = {"experiment": "exp", "number": 1, "parameters": {"x": x}, "seed": 7}
    trial = Trial.from_api({"metadata": {"name": "exp-1"}, "spec": spec})
    return trial.but(status=trial.status.but(**status))


def mounting(path):
    return {"volumeMounts": [{"name": "data", "mountPath": path}]}


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"image": "train:${params.x}"}, f"{FIRST}.image: ${{params.x}} cannot vary"),
        ({"resources": {"limits": {"cpu": "${params.x}"}}}, f"{FIRST}.resources.limits.cpu: "),
        ({"workingDir": "${trial.checkpointDir}"}, f"{FIRST}.workingDir: "),
        ({"env": [{"name": "A${params.x}"}]}, f"{FIRST}.env[0].name: "),
        ({"labels": {"x${params.x}": "on"}}, "spec.template.metadata.labels: "),
        (
            {"pod": {"initContainers": [{"name": "a", "args": ["${params}"]}]}},
            f"{POD}.initContainers[0].args[0]: ",
        ),
        ({"pod": {"activeDeadlineSeconds": 60}}, "Use spec.timeouts.run"),
        (mounting("/sweeplet/"), f"{FIRST}.volumeMounts[0].mountPath: "),
        (mounting("/sweeplet/files/a"), f"{FIRST}.volumeMounts[0].mountPath: "),
    ],
)
def test_what_attempts_cannot_share_is_refused(fields, error):
    assert error in find_spec_error(on_workers(**fields))


def test_escaped_text_is_no_placeholder():
    experiment = on_workers(workingDir="/$${params.x}", **mounting("/sweeplets"))
    assert find_spec_error(experiment) is None
    pod = build_worker_job(experiment, "worker")["spec"]["template"]["spec"]
    assert pod["containers"][0]["workingDir"] == "/${params.x}"


def test_a_launch_sees_what_a_pod_of_its_own_would():
    values = {
        "FIXED": "$${params.x} $$(FIXED)",
        "FILLED": "${params.x}",
        "DERIVED": "$(FILLED)/$(FIXED)/$(SWEEPLET_SEED)",
        "REPLACED": "old",
        "FOLLOWS": "$(REPLACED)",
    }
    env = [{"name": name, "value": value} for name, value in values.items()]
    shown = [f"$({name})" for name in (*values, "SWEEPLET_PARAMS", "PYTHONUNBUFFERED")]
    experiment = on_workers(env=env, args=["${params}", "${trial.checkpointDir}", *shown])
    trial = waiting("$(FIXED)", overrides=Overrides(env={"REPLACED": "new"}))
    trial = trial.but(status=start_attempt(trial, experiment, now=datetime.now(UTC)))
    attempt = trial.status.attempts[-1]
    alone, worker = (
        job["spec"]["template"]["spec"]["containers"][0]
        for job in (build_job(experiment, trial, attempt), build_worker_job(experiment, "worker"))
    )
    launch = build_launch(experiment, trial, attempt)
    env = [*worker["env"], *({"name": name, "value": value} for name, value in launch["env"])]
    seen = expand_command({"command": launch["command"], "env": env})
    assert seen == find_trial_command(expand_command(alone))
    assert "FIXED" not in dict(launch["env"])


@pytest.mark.parametrize(
    ("status", "fits"),
    [
        ({"overrides": Overrides(seed=1, timeout="1h", env={"A": "b"})}, True),
        ({"overrides": Overrides(memory="1Gi")}, False),
        ({"overrides": Overrides(avoid_nodes=("a",))}, False),
        ({"overrides": Overrides(env={"A": "b" * 33_000})}, False),
        ({"checkpoint": Checkpoint(claim_name="store", path="exp-12345678/1-1")}, True),
        ({"checkpoint": Checkpoint(claim_name="other", path="exp-12345678/1-1")}, False),
        ({"checkpoint": Checkpoint(claim_name="store", path="exp-87654321/1-1")}, False),
    ],
)
def test_which_trials_fit_a_worker(status, fits):
    assert fits_a_worker(on_workers(), waiting(**status)) is fits
