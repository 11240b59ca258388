"""Shipped code in a real container."""

import json
import os

from tests.e2e.command import sweeplet
from tests.e2e.manifests import experiment

LOCKED_DOWN = {
    "image": "localhost/sweeplet:dev",
    "command": ["./train.sh"],
    "workingDir": "/app",
    "securityContext": {"runAsUser": 1234, "readOnlyRootFilesystem": True},
    "volumeMounts": [{"name": "data", "mountPath": "/app/data"}],
}


def test_a_halted_search_is_retried_on_corrected_code(kubectl, tmp_path):
    script = tmp_path / "train.sh"
    script.write_text("#!/bin/sh\necho 'ValueError: a bug'; exit 1")
    script.chmod(0o755)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/sample").touch()
    manifest = experiment(
        container=LOCKED_DOWN,
        pod={"volumes": [{"name": "data", "emptyDir": {}}]},
        failurePolicy={"maxFailed": 0},
    )
    out = sweeplet(
        kubectl, "run", "-f", "-", "--code", tmp_path, stdin=json.dumps(manifest), code=4
    )
    assert "a bug" in out

    script.write_text("#!/bin/sh\ntouch /app/out && test ! -e data/sample && echo loss=7")
    sweeplet(kubectl, "retry", "exp", "--code", tmp_path)
    assert kubectl.finish()["best"]["value"] == 7
    ran = {attempt["code"] for attempt in kubectl.status()["attempts"]}
    assert len(ran) == 2
    assert ran <= {each["metadata"]["name"] for each in kubectl.list("configmaps")}


def test_a_large_folder_goes_through_the_claim(kubectl, tmp_path):
    claim = kubectl.claim("results")
    (tmp_path / "set.bin").write_bytes(os.urandom(3 * 2**20))
    (tmp_path / "train.sh").write_text("#!/bin/sh\necho loss=$(wc -c <set.bin)")
    (tmp_path / "train.sh").chmod(0o755)
    manifest = experiment(
        container=LOCKED_DOWN | {"volumeMounts": []}, checkpoints={"claimName": "results"}
    )
    sweeplet(kubectl, "run", "-f", "-", "--code", tmp_path, stdin=json.dumps(manifest))
    assert kubectl.finish()["best"]["value"] == 3 * 2**20
    assert len(list(claim.glob("sweeplet-code-*/*/code.tar.gz"))) == 1
