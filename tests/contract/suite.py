"""What the simulation takes Kubernetes to do. It runs for real in tests/e2e.

A `site` has `namespace`, `call(method, ...)` for the `Api`, `until(predicate)`, `evict(pod)` and
`pod_states`, which holds what a watch has delivered, deletions included.
"""

from contextlib import suppress

import pytest

from sweeplet.kube.api import JOB, POD, TRIAL, Conflict, Invalid, NotFound
from sweeplet.workload.observed.job import Job
from sweeplet.workload.observed.pod import Pod
from tests.sim.kubelet import BAD_COMMAND, BAD_IMAGE

SCRIPTS = {
    "succeeds": "echo one; echo two; echo -n last words > /dev/termination-log",
    "crashes": "exit 3",
    "complains": "echo no data >&2; exit 3",
    "exits 0 on SIGTERM": "trap 'exit 0' TERM; echo up; sleep 300 & wait",
    "exits 143 on SIGTERM": "trap 'exit 143' TERM; echo up; sleep 300 & wait",
    "runs out of memory": "exec dd if=/dev/zero of=/dev/null bs=200M",
}


def trial(site, name="t", **metadata):
    return {
        "apiVersion": TRIAL.api_version,
        "kind": TRIAL.name,
        "metadata": {"name": name, "namespace": site.namespace, **metadata},
        "spec": {"experiment": name, "number": 1, "parameters": {"x": 1.0, "y": 0.5}, "seed": 1},
    }


def job(site, script="succeeds", *, pod=None, owner=None, **container):
    container = {
        "name": "train",
        "image": "localhost/busybox:1",
        "command": ["sh", "-c", SCRIPTS[script]],
        "resources": {"limits": {"memory": "64Mi"}},
        **container,
    }
    keeps_the_cause = {"action": "FailJob", "onPodConditions": [{"type": "DisruptionTarget"}]}
    return {
        "apiVersion": JOB.api_version,
        "kind": JOB.name,
        "metadata": {"name": "j", "namespace": site.namespace, "ownerReferences": owner or []},
        "spec": {
            "backoffLimit": 0,
            "podReplacementPolicy": "Failed",
            "podFailurePolicy": {"rules": [keeps_the_cause]},
            "template": {
                "metadata": {"annotations": {"sweeplet.dev/container": "train"}},
                "spec": {"restartPolicy": "Never", "containers": [container], **(pod or {})},
            },
        },
    }


def with_init(site, *scripts):
    """Start a pod with these init containers, named init-1 and so on."""
    containers = (job(site, each)["spec"]["template"]["spec"]["containers"][0] for each in scripts)
    inits = [each | {"name": f"init-{number}"} for number, each in enumerate(containers, 1)]
    site.call("create", JOB, job(site, pod={"initContainers": inits}))


def native_sidecar(site):
    (container,) = job(site, "exits 143 on SIGTERM")["spec"]["template"]["spec"]["containers"]
    return container | {"name": "proxy", "restartPolicy": "Always"}


def status_when(site, predicate):
    """The first status of the pod for which this holds, as the API server gives it."""
    return site.until(lambda: next(filter(predicate, (s["status"] for s in site.pod_states)), None))


def states(status):
    return {
        each["name"]: each["state"]
        for key in ("initContainerStatuses", "containerStatuses")
        for each in status.get(key, ())
    }


def conditions(status):
    return {each["type"]: each for each in status.get("conditions", ())}


def names(site, kind, **selectors):
    pages = site.call("list", kind, site.namespace, **selectors)
    return [body["metadata"]["name"] for page in pages for body in page.items]


def pod_when(site, predicate):
    """The first state of the pod for which this holds."""
    return site.until(lambda: next(filter(predicate, map(Pod.from_api, site.pod_states)), None))


def log(site, pod, container="train"):
    chunks = site.call("log", site.namespace, pod.name, container, since=None, follow=False)
    return b"".join(chunks).decode()


def running(site, script, **options):
    site.call("create", JOB, job(site, script, **options))
    pod = pod_when(site, lambda pod: pod.started_at)
    site.until(lambda: "up" in log(site, pod))
    return pod


def job_when_counted(site):
    def counted():
        body = site.call("get", JOB, site.namespace, "j")
        return body["status"].get("conditions") and Job.from_api(body)

    return site.until(counted)


class EverywhereContract:
    """What also holds without a cluster."""

    def test_a_create_drops_status_rewrites_numbers_and_happens_once(self, site):
        site.call("create", TRIAL, trial(site) | {"status": {"phase": "Succeeded"}})
        made = site.call("get", TRIAL, site.namespace, "t")
        assert (made["status"], made["metadata"]["generation"]) == ({"phase": "Pending"}, 1)
        assert repr(made["spec"]["parameters"]) == "{'x': 1, 'y': 0.5}"
        with pytest.raises(Conflict):
            site.call("create", TRIAL, trial(site))

    def test_a_status_write_changes_only_status_and_only_from_the_latest_version(self, site):
        made = site.call("create", TRIAL, trial(site))
        change = made | {"status": {"phase": "Running"}, "spec": made["spec"] | {"seed": 2}}
        new = site.call("replace", TRIAL, change, status=True)
        assert (new["status"], new["spec"]) == ({"phase": "Running"}, made["spec"])
        assert new["metadata"]["generation"] == 1
        assert int(new["metadata"]["resourceVersion"]) > int(made["metadata"]["resourceVersion"])
        with pytest.raises(Conflict):
            site.call("replace", TRIAL, change, status=True)

    def test_one_patch_moves_an_annotation_into_the_spec(self, site):
        made = site.call("create", TRIAL, trial(site, annotations={"a": "1", "b": "2"}))
        request = {"number": 1, "action": "Stop", "value": ""}
        at = {key: made["metadata"][key] for key in ("name", "namespace", "resourceVersion")}
        patch = {"metadata": at | {"annotations": {"a": None}}, "spec": {"request": request}}
        new = site.call("patch", TRIAL, patch)
        assert (new["metadata"]["annotations"], new["spec"]["request"]) == ({"b": "2"}, request)
        with pytest.raises(Conflict):
            site.call("patch", TRIAL, patch)

    def test_selectors(self, site):
        for name in "ab":
            site.call("create", TRIAL, trial(site, name, labels={"is": name}))
        assert names(site, TRIAL, fields="spec.experiment=a") == ["a"]
        assert names(site, TRIAL, labels="is=b") == ["b"]

    def test_a_delete_needs_the_uid_and_takes_what_is_owned(self, site):
        uid = site.call("create", TRIAL, trial(site))["metadata"]["uid"]
        owner = [{"apiVersion": TRIAL.api_version, "kind": "Trial", "name": "t", "uid": uid}]
        running(site, "exits 0 on SIGTERM", owner=owner)
        with pytest.raises(Conflict):
            site.call("delete", TRIAL, site.namespace, "t", uid="another")
        site.call("delete", TRIAL, site.namespace, "t", uid=uid)
        site.until(lambda: names(site, JOB) == names(site, POD) == [])

    def test_a_pod_that_succeeds_has_a_log_until_it_is_deleted(self, site):
        site.call("create", JOB, job(site))
        pod = pod_when(site, lambda pod: pod.finished)
        assert (pod.exit.code, pod.exit.message, pod.disturbance) == (0, "last words", None)
        lines = [line.split(" ") for line in log(site, pod).splitlines()]
        assert [(len(stamp), text) for stamp, text in lines] == [(30, "one"), (30, "two")]
        site.call("delete", POD, site.namespace, pod.name, uid=pod.uid)
        assert pod_when(site, lambda pod: pod.deleted_at).disturbance
        site.until(lambda: names(site, POD) == [])
        with pytest.raises(NotFound):
            log(site, pod)

    @pytest.mark.parametrize("code", [0, 143])
    @pytest.mark.parametrize("evicted", [True, False])
    def test_a_pod_that_is_taken_away(self, site, evicted, code):
        pod = running(site, f"exits {code} on SIGTERM")
        if evicted:
            site.evict(pod.name)
        else:
            site.call("delete", POD, site.namespace, pod.name, uid=pod.uid)
        pod = pod_when(site, lambda pod: pod.exit)
        assert (pod.exit.code, bool(pod.disruption), bool(pod.deleted_at)) == (code, evicted, True)
        failure = job_when_counted(site).failure
        assert (bool(failure), "DisruptionTarget" in failure) == (code > 0, evicted and code > 0)
        site.until(lambda: names(site, POD) == [])

    @pytest.mark.parametrize(
        ("options", "code", "reason"),
        [
            ({"script": "crashes"}, 3, "Error"),
            ({"script": "runs out of memory"}, 137, "OOMKilled"),
            ({"command": [BAD_COMMAND]}, 128, "StartError"),
        ],
    )
    def test_a_container_that_fails(self, site, options, code, reason):
        site.call("create", JOB, job(site, **options))
        pod = pod_when(site, lambda pod: pod.finished)
        assert (pod.exit.code, pod.exit.reason, pod.disturbance) == (code, reason, None)
        assert bool(pod.started_at) == (reason != "StartError")
        assert job_when_counted(site).failure


class Contract(EverywhereContract):
    def test_a_dry_run_checks_and_stores_nothing(self, site):
        site.call("create", JOB, job(site), dry_run=True)
        with pytest.raises(Invalid, match=r"is invalid: spec.template.spec.containers\[0\].image"):
            site.call("create", JOB, job(site, image=""), dry_run=True)
        assert names(site, JOB) == []

    def test_a_pod_past_its_deadline_may_exit_with_0(self, site):
        running(site, "exits 0 on SIGTERM", pod={"activeDeadlineSeconds": 8})
        pod = pod_when(site, lambda pod: pod.finished)
        assert (pod.exit.code, pod.kubelet_reason.reason, pod.deleted_at) == (
            0,
            "DeadlineExceeded",
            None,
        )

    @pytest.mark.parametrize(
        ("options", "reasons"),
        [
            ({"image": BAD_IMAGE}, ("ErrImagePull", "ImagePullBackOff")),
            ({"pod": {"nodeSelector": {"gpu": "none"}}}, ("Unschedulable",)),
        ],
    )
    def test_a_pod_that_cannot_start_waits(self, site, options, reasons):
        site.call("create", JOB, job(site, **options))
        pod = pod_when(site, lambda pod: pod.waiting_reason)
        assert (pod.waiting_reason.reason in reasons, pod.is_over) == (True, False)

    def test_an_init_container_has_its_own_log_and_runs_first(self, site):
        with_init(site, "succeeds")
        status = status_when(site, lambda status: status["phase"] == "Succeeded")
        init, train = (states(status)[name]["terminated"] for name in ("init-1", "train"))
        assert (init["exitCode"], init["message"]) == (0, "last words")
        assert init["finishedAt"] <= train["startedAt"]
        assert log(site, pod_when(site, bool), "init-1").split()[1::2] == ["one", "two"]

    @pytest.mark.parametrize(
        ("script", "code", "reason"),
        [("crashes", 3, "Error"), ("runs out of memory", 137, "OOMKilled")],
    )
    def test_an_init_container_that_fails_ends_the_pod(self, site, script, code, reason):
        with_init(site, script, "succeeds")
        status = status_when(site, lambda status: status["phase"] == "Failed")
        end = states(status)["init-1"]["terminated"]
        assert (end["exitCode"], end["reason"], status.get("reason")) == (code, reason, None)
        for name in ("init-2", "train"):
            assert states(status)[name]["waiting"]["reason"] == "PodInitializing"
        assert job_when_counted(site).failure

    def test_an_init_container_that_hangs_keeps_the_pod_pending_until_it_is_evicted(self, site):
        with_init(site, "exits 143 on SIGTERM")
        status = status_when(site, lambda status: "running" in states(status).get("init-1", ()))
        assert status["phase"] == "Pending"
        assert states(status)["train"]["waiting"]["reason"] == "PodInitializing"
        pod = pod_when(site, bool)
        site.until(lambda: "up" in log(site, pod, "init-1"))
        with pytest.raises(Invalid, match="waiting to start"):
            log(site, pod)
        site.evict(pod.name)
        status = status_when(site, lambda status: status["phase"] == "Failed")
        assert states(status)["init-1"]["terminated"]["exitCode"] == 143
        assert "waiting" in states(status)["train"]
        assert conditions(status)["DisruptionTarget"]["status"] == "True"

    def test_a_closed_readiness_gate_makes_a_pod_unready_while_its_containers_are_ready(self, site):
        gates = [{"conditionType": "example.com/registered"}]
        running(site, "exits 0 on SIGTERM", pod={"readinessGates": gates})

        def is_gated(status):
            return conditions(status).get("Ready", {}).get("reason") == "ReadinessGatesNotReady"

        found = conditions(status_when(site, is_gated))
        assert (found["Ready"]["status"], found["ContainersReady"]["status"]) == ("False", "True")

    def test_an_init_container_may_give_its_log_as_its_message(self, site):
        (init,) = job(site, "complains")["spec"]["template"]["spec"]["containers"]
        init |= {"name": "fetch", "terminationMessagePolicy": "FallbackToLogsOnError"}
        site.call("create", JOB, job(site, pod={"initContainers": [native_sidecar(site), init]}))
        pod = pod_when(site, lambda pod: pod.finished)
        assert (pod.failed_init.container, pod.failed_init.message) == ("fetch", "no data\n")
        assert pod.exit is None

    def test_a_native_sidecar_outlives_the_container_and_is_then_stopped(self, site):
        site.call("create", JOB, job(site, pod={"initContainers": [native_sidecar(site)]}))
        pod = pod_when(site, lambda pod: pod.exit)
        assert (pod.finished, pod.others_run, pod.lingers) == (False, True, False)
        assert pod_when(site, lambda pod: pod.finished).failed_init is None

    def test_a_resumed_job_has_counted_no_failure_and_makes_another_pod(self, site):
        running(site, "exits 143 on SIGTERM")
        first, at = pod_when(site, lambda pod: pod.started_at), {"name": "j"}
        at["namespace"] = site.namespace
        site.call("patch", JOB, {"metadata": at, "spec": {"suspend": True}})
        site.until(lambda: not names(site, POD))
        site.call("patch", JOB, {"metadata": at, "spec": {"suspend": False}})
        pod_when(site, lambda pod: pod.started_at and pod.uid != first.uid)
        resumed = Job.from_api(site.call("get", JOB, site.namespace, "j"))
        assert not resumed.lost_a_pod
        assert resumed.resumed_at >= first.started_at

    def test_a_job_that_a_queue_holds_has_no_pod_and_may_be_changed(self, site):
        """Kueue suspends a Job as it is created, and adds a placement as it admits it."""
        held, at = job(site), {"name": "j", "namespace": site.namespace}
        held["spec"]["suspend"] = True
        site.call("create", JOB, held)
        seen = job_when_counted(site)
        assert (seen.suspended, seen.resumed_at, names(site, POD)) == (True, None, [])
        template = {"spec": {"tolerations": [{"key": "flavor", "operator": "Exists"}]}}
        site.call("patch", JOB, {"metadata": at, "spec": {"suspend": False, "template": template}})
        assert pod_when(site, lambda pod: pod.finished).exit.code == 0
        assert Job.from_api(site.call("get", JOB, site.namespace, "j")).resumed_at

    def test_a_rule_on_exit_codes_fails_even_a_suspended_job(self, site):
        """So a Job that has one loses its place in a queue, if its stopped pod is seen in time."""
        body, at = job(site, "exits 143 on SIGTERM"), {"name": "j", "namespace": site.namespace}
        rule = {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}
        body["spec"]["podFailurePolicy"]["rules"].append(rule)
        body["spec"]["template"]["metadata"]["finalizers"] = ["example.com/seen"]
        site.call("create", JOB, body)
        pod = pod_when(site, lambda pod: pod.started_at)
        try:
            site.until(lambda: "up" in log(site, pod))
            site.call("patch", JOB, {"metadata": at, "spec": {"suspend": True}})
            site.until(lambda: Job.from_api(site.call("get", JOB, site.namespace, "j")).failure)
        finally:
            with suppress(NotFound):
                site.call("patch", POD, {"metadata": at | {"name": pod.name, "finalizers": None}})

    def test_a_suspended_job_deletes_its_pod(self, site):
        running(site, "exits 0 on SIGTERM")
        at = {"name": "j", "namespace": site.namespace}
        site.call("patch", JOB, {"metadata": at, "spec": {"suspend": True}})
        pod = pod_when(site, lambda pod: pod.exit)
        assert (bool(pod.deleted_at), pod.disruption) == (True, None)


async def call(api, method, *args, **options):
    result = getattr(api, method)(*args, **options)
    return [each async for each in result] if method in ("list", "log") else await result
