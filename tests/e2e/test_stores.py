"""Trials' files in an object store and on a claim, reached from pods and from this machine."""

import pytest

from sweeplet.api.spec import Checkpoints
from sweeplet.client import SweepletError
from sweeplet.operations.cluster import Cluster
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.stores import open_store
from tests.e2e.bucket import reach_bucket
from tests.e2e.command import sweeplet
from tests.e2e.kubectl import cluster_environment
from tests.e2e.manifests import experiment
from tests.sim.world import grid
from tests.stores.suite import check_store

BUSYBOX = "localhost/busybox:1"

TRAIN = """
import os, time
from sweeplet import trial
saved = trial.restore()
weight = float((saved.path / "weight").read_text()) if saved else 0.3
for step in range(saved.step + 1 if saved else 1, 7):
    weight = 3.9 * weight * (1 - weight)
    trial.report(step, loss=weight)
    with trial.save(step) as folder:
        (folder / "weight").write_text(repr(weight))
        if (step, os.environ["SWEEPLET_ATTEMPT"], trial.param("x", 0)) == (4, "1", 1):
            print("in mid-save")
            time.sleep(600)
"""


@pytest.fixture
def reachable_bucket(kubectl, tmp_path):
    with reach_bucket(kubectl, tmp_path) as reached:
        yield reached.here, reached.pod, reached.container


def test_an_evicted_trial_resumes_from_s3(kubectl, reachable_bucket, tmp_path, monkeypatch):
    bucket, pod, container = reachable_bucket
    container["command"] = ["python", "-c", TRAIN]
    spec = {"parallelism": 2, "checkpoints": {"url": bucket.url}, "logs": {"keep": True}}
    kubectl.apply(experiment(pod=pod, container=container, **grid(2), **spec))
    first = kubectl.until(lambda: kubectl.status()["attempts"][0]["pod"], "the first pod")
    kubectl.until(lambda: "in mid-save" in kubectl.run("logs", first), "the fourth save")
    kubectl.evict(first)
    kubectl.finish()

    assert kubectl.outcomes() == ["Preempted", "Completed"]
    evicted, undisturbed = kubectl.status("exp-1"), kubectl.status("exp-2")
    assert evicted["value"] == undisturbed["value"]
    # The commands run in an environment that was captured before the server started.
    for name, value in bucket.env.items():
        monkeypatch.setitem(cluster_environment(), name, value)
    log = sweeplet(kubectl, "logs", "exp-1", "--all-attempts")
    assert [log.count(f'"step":{step},') for step in range(1, 7)] == [1, 1, 1, 2, 1, 1]
    assert "in mid-save" in log

    best = kubectl.get("swexp", "exp")["status"]["best"]["checkpoint"]["path"]
    sweeplet(kubectl, "clean", "exp", "--keep", 1)
    assert {path.split("/")[1] for path in bucket.list_files()} == {best.split("/")[1], "logs"}

    kubectl.run("delete", "swexp", "exp")
    sweeplet(kubectl, "cp", best, tmp_path / "out", "--url", bucket.url)
    (weight,) = (tmp_path / "out").rglob("weight")
    assert float(weight.read_text()) == evicted["value"]


def test_a_claim_with_no_experiment(kubectl, tmp_path):
    root = kubectl.claim("files")
    kubectl.run("label", "ns", kubectl.namespace, "pod-security.kubernetes.io/enforce=restricted")
    session = Session(Cluster(cluster_environment()["KUBECONFIG"], None, kubectl.namespace))
    place = Checkpoints(claim_name="files")
    with open_store(session, place, writable=True, image=BUSYBOX, user=1000) as store:
        check_store(store)
        (root / "link").symlink_to("one-more")
        with pytest.raises(SweepletError, match="is a link"):
            store.remove_folder("link/1-1")
        (root / "shut").mkdir(mode=0)
        with pytest.raises(SweepletError, match="--user"):
            list(store.read_folder("shut/1-1"))
    session.close()
    sweeplet(kubectl, "cp", "one-more/1-1", tmp_path, "--claim", "files", "--image", BUSYBOX)
    assert (tmp_path / "model").read_text() == "kept"
    assert not kubectl.list("pods")
