"""Each way in which a pod can end, or fail to begin."""

import pytest

from tests.e2e.manifests import EAT, SMALL, WAITS_ONCE, experiment, shell
from tests.sim.kubelet import BAD_COMMAND, BAD_IMAGE
from tests.sim.world import grid


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("evict {pod}", "Preempted"),
        ("delete pod {pod} --wait=false", "Preempted"),
        ("delete pod {pod} --force --grace-period=0", "Preempted"),
        ("delete job {job}", "Lost"),
    ],
    ids=["evicted", "deleted", "forced", "job deleted"],
)
def test_a_pod_that_is_taken_away_runs_again(kubectl, command, outcome):
    kubectl.apply(experiment(WAITS_ONCE))
    verb, *args = command.format(**kubectl.reporting()).split()
    kubectl.evict(*args) if verb == "evict" else kubectl.run(verb, *args)
    assert kubectl.finish()["best"]["value"] == 1
    assert kubectl.outcomes() == [outcome, "Completed"]


def test_a_suspended_job_stays_stopped_until_it_is_resumed_or_deleted(kubectl):
    kubectl.apply(experiment(WAITS_ONCE))
    job = kubectl.reporting()["job"]
    kubectl.run("patch", "job", job, "--type=merge", "-p", '{"spec":{"suspend":true}}')
    kubectl.until(lambda: "suspended" in kubectl.get("swexp", "exp")["status"]["message"], "a word")
    assert [each["metadata"]["name"] for each in kubectl.list("jobs")] == [job]
    kubectl.run("delete", "job", job)
    assert kubectl.finish()["best"]["value"] == 1
    assert kubectl.outcomes()[0] == "Preempted"


def test_priority_preemption(kubectl):
    port = {"ports": [{"containerPort": 80, "hostPort": 31999}]}
    kubectl.apply(experiment(WAITS_ONCE, container=port))
    on_its_node = {"kubernetes.io/hostname": kubectl.reporting()["node"]}
    kubectl.run("create", "priorityclass", kubectl.namespace, "--value=1000")
    pod = {"priorityClassName": kubectl.namespace, "nodeSelector": on_its_node}
    urgent = shell("true", pod=pod | {"restartPolicy": "Never"}, **port)
    kubectl.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "urgent"}} | urgent)
    kubectl.run("delete", "priorityclass", kubectl.namespace)
    assert kubectl.finish()["best"]["value"] == 1
    assert "PreemptionByScheduler" in kubectl.status()["attempts"][0]["message"]


def test_a_kubelet_that_refuses_every_pod(kubectl):
    (node, *_) = kubectl.list("nodes", "--selector=!node-role.kubernetes.io/control-plane")
    kubectl.apply(
        experiment(
            pod={"nodeName": node["metadata"]["name"]},
            container={"resources": {"requests": {"cpu": 9999}}},
            failurePolicy={"maxDisruptions": 2},
        )
    )
    (failure,) = kubectl.finish()["failures"]
    assert (failure["reason"], "OutOfcpu" in failure["message"]) == ("TooManyDisruptions", True)
    assert kubectl.outcomes() == ["Preempted"] * 3


def test_how_trials_fail(kubectl):
    hang = "trap 'exit 0' TERM; echo loss=1; while sleep 1; do echo waiting; done"
    disk = {"resources": {"limits": {"ephemeral-storage": "1Mi"}}}
    secret = {"envFrom": [{"secretRef": {"name": "absent"}}]}
    gpu = {"resources": {"limits": {"example.com/gpu": 1}}}
    probe = {"livenessProbe": {"exec": {"command": ["false"]}, "periodSeconds": 1}}
    soon = {"start": "2s", "schedule": "3s"}
    cases = {
        "oom": (experiment(f"exec {EAT}", container=SMALL), "OutOfMemory", "limit of 64Mi"),
        "child": (experiment(f"{EAT}; echo loss=1", container=SMALL), "OutOfMemory", "64Mi"),
        "disk": (
            experiment(f"head -c 5000000 /dev/zero > /tmp/f; {hang}", container=disk),
            "OutOfDisk",
            "ephemeral",
        ),
        "probe": (experiment(hang, container=probe), "Error", "Liveness probe"),
        "deadline": (experiment(hang, pod={"activeDeadlineSeconds": 10}), "TimedOut", "Deadline"),
        "run": (experiment(hang, timeouts={"run": "3s"}), "TimedOut", "3s"),
        "progress": (experiment(hang, timeouts={"progress": "4s"}), "NoProgress", "4s"),
        "signal": (experiment("sh -c 'kill -SEGV $$$$'; exit $?"), "Error", "SIGSEGV"),
        "command": (experiment(container={"command": [BAD_COMMAND]}), "StartFailed", BAD_COMMAND),
        "image": (
            experiment(container={"image": BAD_IMAGE}, timeouts={"start": "2s"}),
            "StartFailed",
            BAD_IMAGE,
        ),
        "secret": (experiment(container=secret, timeouts={"start": "2s"}), "StartFailed", "absent"),
        "gpu": (experiment(container=gpu, timeouts=soon), "Unschedulable", "example.com/gpu"),
    }
    for name, (manifest, _, _) in cases.items():
        kubectl.apply(manifest | {"metadata": {"name": name}})
    for name, (_, reason, words) in cases.items():
        status = kubectl.finish(name)
        (failure,) = status["failures"]
        assert (name, status["phase"], failure["reason"]) == (name, "Failed", reason)
        assert words in failure["message"]
        assert kubectl.outcomes(f"{name}-1") == [reason]


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("create quota none --hard=pods=0", "delete quota none", "quota"),
        ("create quota none --hard=count/jobs.batch=0", "delete quota none", "quota"),
        ("delete serviceaccount trainer", "create serviceaccount trainer", "trainer"),
    ],
    ids=["no pods", "no jobs", "no account"],
)
def test_a_trial_waits_in_the_clusters_words_until_that_is_fixed(kubectl, before, after, words):
    kubectl.run("create", "serviceaccount", "trainer")
    kubectl.run(*before.split())
    kubectl.apply(experiment(pod={"serviceAccountName": "trainer"}))
    kubectl.until(lambda: words in kubectl.status()["message"], "the reason")
    assert kubectl.status()["phase"] == "Pending"
    kubectl.run(*after.split())
    kubectl.finish()
    assert kubectl.outcomes() == ["Completed"]


def test_a_sidecar_that_never_exits(kubectl):
    manifest = experiment()
    sidecar = shell("trap exit TERM; sleep 600 & wait", name="proxy")["spec"]["containers"]
    manifest["spec"]["template"]["spec"]["containers"] += sidecar
    kubectl.apply(manifest)
    assert kubectl.finish()["best"]["value"] == 1
    kubectl.until(lambda: not kubectl.list("pods"), "the sidecar to be stopped")


def test_a_non_root_trial_resumes_after_a_suspension_and_a_stop_cancels(kubectl):
    folder = kubectl.claim("store")
    script = """
        trap 'exit 0' TERM
        cd ${trial.checkpointDir}
        echo ${trial.attempt} >> attempts
        echo loss=$(wc -l < attempts)
        [ ${trial.attempt} = 2 ] || { sleep 600 & wait; }
    """
    non_root = {"securityContext": {"runAsUser": 1000}}
    claim = {"claimName": "store"}
    kubectl.apply(experiment(script, pod=non_root, **grid(2), checkpoints=claim))
    kubectl.reporting()
    kubectl.patch(suspend=True)
    kubectl.until(lambda: kubectl.outcomes() == ["Stopped"], "the trial to stop")
    assert kubectl.get("swexp", "exp")["status"]["phase"] == "Suspended"
    kubectl.patch(suspend=False)
    kubectl.reporting("exp-2")
    kubectl.run("annotate", "swtrial", "exp-2", "sweeplet.dev/stop=true")
    status = kubectl.finish()
    assert (status["best"]["value"], status["trials"]["cancelled"]) == (2, 1)
    assert (folder / status["best"]["checkpoint"]["path"] / "attempts").read_text() == "1\n2\n"
