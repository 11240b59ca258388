"""Installing, watching and running the operator."""

import json
import subprocess
import sys
from pathlib import Path

from tests.e2e.kubectl import (
    OPERATOR_PODS,
    Kubectl,
    cluster_environment,
    execute,
    operator_metrics,
)
from tests.e2e.manifests import experiment
from tests.sim.world import grid

RELEASE = ("sweeplet", "--namespace=sweeplet")
IMAGE = "--set=image.repository=localhost/sweeplet,image.tag=dev,image.pullPolicy=Never"


def test_helm_test():
    assert "Succeeded" in execute("helm", "test", *RELEASE, env=cluster_environment())


def test_metrics_and_logs_tell_what_happened(kubectl):
    before = operator_metrics().get('sweeplet_attempts_total{outcome="Diverged"}', 0)
    kubectl.apply(experiment("echo loss=nan"))
    kubectl.finish()
    metrics = operator_metrics()
    assert metrics['sweeplet_attempts_total{outcome="Diverged"}'] == before + 1
    assert metrics['sweeplet_trials{phase="Failed"}'] >= metrics["sweeplet_leader"] == 1
    assert metrics["sweeplet_reconcile_seconds_count"] > 0
    assert metrics['sweeplet_api_calls_total{kind="Job",verb="create"}'] > 0
    named = f'experiment="exp",namespace="{kubectl.namespace}"'
    assert metrics[f'sweeplet_experiment_trials{{{named},phase="Failed"}}'] == 1
    log = Kubectl("sweeplet").run("logs", OPERATOR_PODS, "--tail=-1")
    lines = [json.loads(line) for line in log.splitlines()]
    ours = [x for x in lines if (x.get("namespace"), x.get("name")) == (kubectl.namespace, "exp-1")]
    decisions = [line["decision"] for line in ours if line["decision"] != "Running"]
    assert decisions == ["Created", "Opened", "Diverged"]


def test_the_namespaced_mode_and_then_the_operator_outside_the_cluster(kubectl, cluster):
    cluster.stop_operator()
    elsewhere = Kubectl("default")
    elsewhere.apply(experiment(name="outside"))
    release = ("scoped", f"--namespace={kubectl.namespace}")
    values = (
        f"watchNamespaces={{{kubectl.namespace}}},crds.install=false,admissionPolicy.enabled=false"
    )
    try:
        cluster.helm("install", *release, "charts/sweeplet", IMAGE, f"--set={values}", "--wait")
        kubectl.apply(experiment())
        assert kubectl.finish()["phase"] == "Succeeded"
        account = f"--as=system:serviceaccount:{kubectl.namespace}:scoped"
        assert "Forbidden" in elsewhere.refusal("get", "swexp", account)
        assert elsewhere.list("swtrial") == []
        cluster.helm("uninstall", *release)

        command = [Path(sys.executable).with_name("sweeplet"), "operator"]
        with subprocess.Popen(command, env=cluster_environment()) as operator:
            try:
                assert elsewhere.finish("outside")["phase"] == "Succeeded"
            finally:
                operator.terminate()
        assert operator.returncode == 0
        assert not elsewhere.get("lease", "sweeplet")["spec"].get("holderIdentity")
    finally:
        elsewhere.run("delete", "swexp", "--all", "--cascade=foreground")


def test_a_trial_that_floods_its_log_keeps_its_result_and_holds_up_no_other(kubectl, cluster):
    """It takes the whole machine, and so runs alone."""
    script = """
        yes "all is well, and there is a great deal more to say" | head -c 1000000 > /tmp/mb
        echo loss=9
        until [ -e /tmp/enough ]; do cat /tmp/mb; sleep 0.1; done
        echo; echo loss=1 | tee /dev/termination-log
    """
    before = operator_metrics()["process_resident_memory_bytes"]
    kubectl.apply(experiment(script, name="flood"))
    pod = kubectl.reporting("flood-1")["pod"]
    kubectl.apply(experiment(**grid(3)))
    assert kubectl.finish()["trials"]["succeeded"] == 3
    assert operator_metrics()["process_resident_memory_bytes"] < before + 50e6
    kubectl.run("exec", pod, "--", "touch", "/tmp/enough")
    assert kubectl.finish("flood")["best"]["value"] == 1
