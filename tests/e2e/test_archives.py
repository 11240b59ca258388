"""A search moves to another namespace in an archive, by a user with ordinary rights."""

import json
import shutil

import pytest

from tests.e2e.command import sweeplet
from tests.e2e.kubectl import Kubectl
from tests.e2e.manifests import experiment
from tests.sim.world import grid

# Trial 2 saves, and then waits for the move. It can end only if it finds what it saved.
SCRIPT = """
cd $SWEEPLET_CHECKPOINT_DIR
[ -e saved ] && { echo "$SWEEPLET_SEED" >> saved; echo loss=0.5; exit; }
echo "$SWEEPLET_SEED" > saved
echo loss=${params.x}
if [ ${params.x} = 2 ]; then trap 'exit 0' TERM; sleep 600 & wait; fi
"""


@pytest.fixture
def elsewhere(kubectl):
    other = Kubectl(f"{kubectl.namespace}-b")
    other.run("create", "namespace", other.namespace)
    other.run("create", "serviceaccount", "user")
    account = f"--serviceaccount={other.namespace}:user"
    other.run("create", "rolebinding", "user", "--clusterrole=edit", account)
    yield other
    other.run("delete", "namespace", other.namespace, "--wait=false")


def write_users_kubeconfig(kubectl, path):
    config = json.loads(kubectl.run("config", "view", "--minify", "--flatten", "--output=json"))
    config["users"][0]["user"] = {"token": kubectl.run("create", "token", "user").strip()}
    path.write_text(json.dumps(config))
    return path


def test_export_delete_restore_and_go_on(kubectl, elsewhere, tmp_path):
    old, new = kubectl.claim("files"), elsewhere.claim("files")
    pod = {"securityContext": {"runAsUser": 1000}}
    kubectl.apply(experiment(SCRIPT, pod=pod, **grid(3), checkpoints={"claimName": "files"}))
    kubectl.reporting("exp-2")
    archive, first = tmp_path / "exp.tar.gz", kubectl.status("exp-1")
    sweeplet(kubectl, "export", "exp", "-o", archive, "--files", "all")
    seed = kubectl.get("swexp", "exp")["status"]["seed"]
    kubectl.run("delete", "swexp", "exp")
    (folder,) = old.iterdir()
    shutil.rmtree(folder)

    user = ("--kubeconfig", write_users_kubeconfig(elsewhere, tmp_path / "kubeconfig"))
    assert "with 2 trials" in sweeplet(elsewhere, "restore", archive, *user)
    status = elsewhere.finish()
    assert (status["phase"], status["seed"], status["best"]["trial"]) == (
        "Succeeded",
        seed,
        "exp-2",
    )
    assert elsewhere.status("exp-1") == first
    assert {job["metadata"]["name"] for job in elsewhere.list("jobs")} == {"exp-2-2", "exp-3-1"}
    assert elsewhere.status("exp-2")["counters"].get("failures", 0) == 0
    one, two, three = (trial["spec"]["seed"] for trial in elsewhere.trials())
    saved = {path.parent.name: path.read_text() for path in (new / folder.name).glob("*/saved")}
    # A directory that is new since the restore cannot be one that the original went on to use.
    third = f"3-1-{elsewhere.get('swexp', 'exp')['metadata']['uid'][:8]}"
    assert saved == {"1-1": f"{one}\n", "2-1": f"{two}\n{two}\n", third: f"{three}\n"}


# As root, with files that only root can read. It resumes by a link, and fails if it is ahead.
BY_EPOCH = """
umask 077; cd $SWEEPLET_CHECKPOINT_DIR
done=$(cat last 2>/dev/null || echo 0)
[ $done -lt ${trial.fidelity} ] || { echo "already at epoch $done"; exit 1; }
for epoch in $(seq $((done + 1)) ${trial.fidelity}); do
  echo $epoch > epoch-$epoch; ln -sf epoch-$epoch last
  echo epoch=$epoch loss=$((${params.x} + 9 - epoch)) started_at=$done
done
"""


@pytest.mark.parametrize(("files", "started_at"), [("all", 1), ("none", 0)])
def test_a_restore_onto_the_claim_on_which_the_original_ran_on(
    kubectl, tmp_path, files, started_at
):
    def train_to(epochs):
        kubectl.run("patch", "swexp/exp", "--type=merge", "-p", json.dumps({"spec": up_to(epochs)}))
        kubectl.until(lambda: kubectl.status().get("reachedFidelity") == epochs, "more epochs")
        return kubectl.status()

    def up_to(epochs):
        return {"fidelity": {"name": "epoch", "max": epochs}}

    root, archive = kubectl.claim("files"), tmp_path / "exp.tar.gz"
    spec = {"checkpoints": {"claimName": "files"}, "metrics": {"extra": ["started_at"]}}
    pod = {"securityContext": {"runAsUser": 0}}
    kubectl.apply(experiment(BY_EPOCH, pod=pod, **grid(1), **spec, **up_to(1)))
    kubectl.finish()
    sweeplet(kubectl, "export", "exp", "-o", archive, "--files", files)
    original = train_to(3)
    kubectl.run("delete", "swexp", "exp")

    sweeplet(kubectl, "restore", archive)
    restored, theirs = train_to(2), root / original["checkpoint"]["path"]
    assert (restored["value"], restored["metrics"]["started_at"]) == (8, started_at)
    assert str((theirs / "last").readlink()) == "epoch-3"
    kubectl.finish()
    sweeplet(kubectl, "cp", "best", tmp_path / "model")
    assert str((tmp_path / "model/last").readlink()) == "epoch-2"
    if files == "all":
        first, copied = (each / "epoch-1" for each in (theirs, tmp_path / "model"))
        assert int(copied.stat().st_mtime) == int(first.stat().st_mtime)
