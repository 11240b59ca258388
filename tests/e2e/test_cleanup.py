"""Deleting files from a real claim, as a user who is not root."""

from tests.e2e.command import sweeplet
from tests.e2e.manifests import experiment
from tests.sim.world import grid

SAVES = "head -c 1000 /dev/zero > $SWEEPLET_CHECKPOINT_DIR/model; echo loss=${params.x}"


def test_keep_then_clean_then_remove_what_a_deleted_experiment_left(kubectl):
    claim = kubectl.claim("files")
    spec = {"parallelism": 3, "checkpoints": {"claimName": "files", "keep": 2}}
    pod = {"securityContext": {"runAsUser": 1000}}
    kubectl.apply(experiment(SAVES, **grid(3), **spec, pod=pod))
    folder = claim / kubectl.finish()["best"]["checkpoint"]["path"].partition("/")[0]
    kubectl.until(lambda: not (folder / "3-1").exists(), "the worst trial's files to go")
    kubectl.until(lambda: "filesToDelete" not in kubectl.status("exp-3"), "that to be recorded")

    out = sweeplet(kubectl, "clean", "exp", "--keep", 0)
    assert out.startswith("Deleted the files of 1 trial (2), freeing 1.0 kB")
    assert [path.name for path in folder.iterdir()] == ["1-1"]

    kubectl.run("delete", "swexp", "exp", "--cascade=foreground")
    remove = ("--remove", folder.name, "--image", "localhost/busybox:1", "--user", 1000)
    assert "freeing 1.0 kB" in sweeplet(kubectl, "clean", "--claim", "files", *remove)
    assert not folder.exists()
