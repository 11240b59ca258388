"""Faults of nodes, of the control plane and of the operator itself."""

from collections import Counter

from tests.e2e.manifests import WAITS_ONCE, experiment, prefers
from tests.sim.world import grid

UNTIL_TOLD = """
trap 'exit 0' TERM
echo loss=9
cd ${trial.checkpointDir}
until [ -e go ]; do sleep 0.2; done
echo loss=${params.x}
"""
_SPREAD = {
    "maxSkew": 1,
    "topologyKey": "kubernetes.io/hostname",
    "whenUnsatisfiable": "DoNotSchedule",
    "nodeTaintsPolicy": "Honor",
    "labelSelector": {"matchLabels": {"sweeplet.dev/experiment": "pair"}},
}
ON_BOTH_NODES = {"podsPerTrial": 2, "pod": {"topologySpreadConstraints": [_SPREAD]}}
FETCHES = {
    "initContainers": [{"name": "fetch", "image": "localhost/busybox:1", "command": ["true"]}]
}
NEEDS_A_SECRET = {"envFrom": [{"secretRef": {"name": "late"}}]}
CLAIM = {"checkpoints": {"claimName": "store"}}


def test_a_drain_and_then_a_reboot(kubectl, cluster):
    node = cluster.node_without_operator()
    kubectl.apply(experiment(WAITS_ONCE, pod=prefers(node)))
    assert kubectl.reporting()["node"] == node
    try:
        ours = "--pod-selector=sweeplet.dev/experiment=exp"
        kubectl.run("drain", node, ours, "--delete-emptydir-data")
    finally:
        kubectl.run("uncordon", node)
    kubectl.apply(experiment(WAITS_ONCE, name="reboot", pod=prefers(node)))
    kubectl.apply(experiment(WAITS_ONCE, name="pair", **ON_BOTH_NODES))
    # The missing Secret holds this pod where a slow pull would: between two of its containers.
    kubectl.apply(experiment(name="early", pod=prefers(node) | FETCHES, container=NEEDS_A_SECRET))
    assert kubectl.reporting("reboot-1")["node"] == node
    kubectl.until(lambda: kubectl.status("pair-1")["phase"] == "Running", "both pods to run")
    kubectl.until(lambda: "not found" in kubectl.status("early-1")["message"], "the init to end")
    kubectl.finish()
    cluster.run("power-off", node)
    kubectl.run("create", "secret", "generic", "late")
    cluster.run("power-on", node)
    assert kubectl.outcomes("exp-1") == ["Preempted", "Completed"]
    for name in ("reboot", "pair", "early"):
        assert kubectl.finish(name)["best"]["value"] == 1
        assert kubectl.outcomes(f"{name}-1") == ["NodeLost", "Completed"]


def test_a_node_that_is_cut_off_and_then_deleted(kubectl, cluster):
    node = cluster.node_without_operator()
    kubectl.apply(experiment(WAITS_ONCE, pod=prefers(node), timeouts={"nodeLost": "3s"}))
    kubectl.apply(experiment(WAITS_ONCE, name="patient", pod=prefers(node)))
    first = kubectl.reporting()
    assert first["node"] == kubectl.reporting("patient-1")["node"] == node
    cluster.run("unplug", node)
    assert kubectl.finish()["best"]["value"] == 1
    assert kubectl.outcomes() == ["NodeLost", "Completed"]
    assert kubectl.get("pod", first["pod"])["status"]["phase"] == "Running"
    assert "is not answering" in kubectl.status("patient-1")["message"]
    cluster.run("power-off", node)
    kubectl.run("delete", "node", node)
    assert kubectl.finish("patient")["best"]["value"] == 1
    assert kubectl.outcomes("patient-1") == ["NodeLost", "Completed"]
    cluster.run("plug", node)
    cluster.run("power-on", node)
    kubectl.until(lambda: kubectl.get("node", node), "the node to join again")


def test_what_happens_while_the_operator_is_down(kubectl, cluster):
    folder = kubectl.claim("store")
    kubectl.apply(experiment(UNTIL_TOLD, **grid(4), **CLAIM, parallelism=4))
    runs, finishes, evicted, deleted = (kubectl.reporting(f"exp-{n}") for n in range(1, 5))
    signals = [folder / t["status"]["checkpoint"]["path"] / "go" for t in kubectl.trials()]
    cluster.stop_operator()
    kubectl.evict(evicted["pod"])
    kubectl.run("delete", "job", deleted["job"], "--cascade=foreground")
    kubectl.run("wait", "--for=delete", f"pod/{evicted['pod']}")
    for signal in signals[1:]:
        signal.touch()
    kubectl.run("wait", "--for=condition=Complete", f"job/{finishes['job']}")
    cluster.start_operator()
    kubectl.until(lambda: kubectl.status("exp-2")["phase"] == "Succeeded", "the result")
    signals[0].touch()
    kubectl.finish()
    assert [trial["status"]["value"] for trial in kubectl.trials()] == [1, 2, 3, 4]
    assert [kubectl.outcomes(f"exp-{n}") for n in range(1, 5)] == [
        *(["Completed"], ["Completed"], ["Lost", "Completed"], ["Lost", "Completed"])
    ]
    assert kubectl.status()["attempts"][0]["pod"] == runs["pod"]


def test_a_standby_takes_over(kubectl, cluster):
    operator = cluster.operator

    def leader():
        return operator.get("lease", "sweeplet")["spec"]["holderIdentity"]

    operator.run("scale", "deployment/sweeplet", "--replicas=2")
    operator.run("rollout", "status", "deployment/sweeplet")
    first = leader()
    cluster.run("kill-pod", "sweeplet", first)
    kubectl.apply(experiment())
    assert kubectl.finish()["phase"] == "Succeeded"
    second = leader()
    operator.run("delete", "pod", second)
    third = operator.until(leader, "the next leader")
    assert len({first, second, third}) == 3


def test_chaos(kubectl, cluster):
    folder = kubectl.claim("store")
    script = """
        trap 'exit 0' TERM
        echo ${trial.attempt} >> ${trial.checkpointDir}/ran
        for step in 3 2 1; do echo loss=$((${params.x} * ${params.x} + step)); sleep 1; done
        case ${params.x} in 6|31) until [ -e ${trial.checkpointDir}/go ]; do sleep 0.2; done; esac
        echo loss=$((${params.x} * ${params.x}))
    """
    kubectl.apply(experiment(script, **grid(40), **CLAIM, parallelism=5))

    def after(results):
        def reached():
            return kubectl.get("swexp", "exp")["status"]["trials"]["succeeded"] >= results

        kubectl.until(reached, f"{results} results", timeout=180)

    def evict_all(held):
        """Trials end in waves, so one is held back, or every eviction might come too late."""

        def status():
            found = kubectl.list("swtrial", f"--field-selector=metadata.name={held}")
            return found[0].get("status", {}) if found else {}

        kubectl.until(lambda: status().get("phase") == "Running", f"{held} to run", timeout=180)
        before = status()["counters"]["attempts"]
        for pod in kubectl.list("pods", "--field-selector=status.phase=Running"):
            kubectl.evict(pod["metadata"]["name"])
        kubectl.until(lambda: status()["counters"]["attempts"] > before, f"{held} to recover")
        go = folder / status()["checkpoint"]["path"] / "go"
        kubectl.until(go.parent.exists, f"{held} to have a directory")
        go.touch()

    evict_all("exp-6")
    after(7)
    cluster.kill_operator()
    after(12)
    node = cluster.node_without_operator()
    cluster.run("power-off", node)
    cluster.run("power-on", node)
    after(18)
    cluster.run("control-off")
    cluster.run("control-on")
    evict_all("exp-31")
    cluster.kill_operator()
    assert kubectl.finish(timeout=240)["trials"]["succeeded"] == 40

    trials = kubectl.trials()
    assert [trial["status"]["value"] for trial in trials] == [x * x for x in range(1, 41)]
    outcomes = Counter()
    for status in (trial["status"] for trial in trials):
        ran = (folder / status["checkpoint"]["path"] / "ran").read_text().split()
        assert len(ran) == len(set(ran))
        assert max(map(int, ran)) == status["counters"]["attempts"]
        outcomes.update(attempt["outcome"] for attempt in status["attempts"])
    assert outcomes.pop("Completed") == 40
    assert outcomes.total() >= 2
    assert outcomes.keys() <= {"Preempted", "NodeLost", "Lost"}
