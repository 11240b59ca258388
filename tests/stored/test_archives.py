"""Every archive format opens whole, and is restored. Never edit the captured files.

In format 1's, an ASHA search on a real cluster has ended, and `results.json` is what it answered.
"""

import json
from pathlib import Path

import pytest

from sweeplet.api.restore import build_restored
from sweeplet.kube.api import CONFIG_MAP, EXPERIMENT, TRIAL
from sweeplet.operations.archive.layout import FORMAT
from sweeplet.operations.archive.reader import Archive
from tests.sim.world import NAMESPACE, prints


@pytest.fixture(params=range(1, FORMAT + 1))
def archive(request):
    return Path(__file__).parent / f"archive-{request.param}" / "exp.tar.gz"


def test_it_answers_as_its_cluster_did(sweeplet, archive, tmp_path):
    def read(*arguments):
        result = sweeplet(*arguments, "--archive", archive)
        assert result.code == 0, result.err
        return result.out

    expected = json.loads(archive.with_name("results.json").read_text())
    for row, then in zip(json.loads(read("results", "-o", "json")), expected, strict=True):
        assert row.items() >= then.items()
    assert "ValueError: two is too many" in read("failures")
    assert read("logs", "best", "--attempt", "1") == "epoch=1 loss=9\n"
    assert read("logs", "best") == "epoch=2 loss=8\nepoch=3 loss=7\n"
    read("cp", "best", tmp_path / "best")
    assert (tmp_path / "best/deep/epoch").read_text() == "3\n"
    assert any("template.json" in body["data"] for body in Archive(archive).list(CONFIG_MAP))


def test_its_search_goes_on(world, archive):
    opened = Archive(archive)
    trials = list(opened.list(TRIAL))
    world.train_with(prints("epoch=1 loss=99"))
    image = trials[0]["status"]["attempts"][-1].get("imageId", "0")
    for node in world.cluster.nodes.values():  # Another image would be a new version.
        node.digest = image.rpartition(":")[2]
    manifests = [(EXPERIMENT, build_restored(opened.get(EXPERIMENT, "exp"), trials))]
    for kind, manifest in manifests + [(TRIAL, build_restored(body)) for body in trials]:
        manifest["metadata"]["namespace"] = NAMESPACE
        world.store.create(kind, manifest)
    world.run(30)
    world.edit(budget={"trials": 5})
    status = world.finish()
    assert (status.last_trial_number, status.best) == (5, opened.experiment.status.best)
    attempts = [len(trial.status.attempts) for trial in world.trials()]
    assert attempts == [*(len(body["status"]["attempts"]) for body in trials), 1]
