"""Requirements in real containers, from an index that runs in the test's namespace."""

import base64
import json

from tests.e2e.command import sweeplet
from tests.e2e.kubectl import find_operator_image
from tests.e2e.manifests import experiment
from tests.package_index import publish


def start_index(kubectl, *wheels):
    files = {each.name: base64.b64encode(each.read_bytes()).decode() for each in wheels}
    named = {"apiVersion": "v1", "metadata": {"name": "index"}}
    kubectl.apply(named | {"kind": "ConfigMap", "binaryData": files})
    container = {
        "name": "index",
        "volumeMounts": [{"name": "index", "mountPath": "/index/tiny"}],
        "image": find_operator_image(),
        "command": ["python", "-m", "http.server", "-d", "/index"],
        "readinessProbe": {"tcpSocket": {"port": 8000}, "periodSeconds": 1},
    }
    volumes = [{"name": "index", "configMap": {"name": "index"}}]
    spec = {"containers": [container], "volumes": volumes, "terminationGracePeriodSeconds": 0}
    kubectl.apply(named | {"kind": "Pod", "spec": spec})
    kubectl.run("wait", "pod/index", "--for=condition=Ready", "--timeout=90s")
    host = kubectl.get("pod", "index")["status"]["podIP"]
    variables = {"PIP_INDEX_URL": f"http://{host}:8000", "PIP_TRUSTED_HOST": host}
    return [{"name": name, "value": value} for name, value in variables.items()]


def test_a_corrected_file_is_installed_once_for_a_user_that_can_write_nothing(kubectl, tmp_path):
    env, cache = start_index(kubectl, publish(tmp_path, "tiny", 7)), kubectl.claim("store")
    container = {
        "image": find_operator_image(),
        "command": ["tiny-train"],
        "env": env,
        "securityContext": {"runAsUser": 1234, "readOnlyRootFilesystem": True},
    }
    manifest = json.dumps(experiment(container=container, checkpoints={"claimName": "store"}))
    (code := tmp_path / "code").mkdir()
    run = ("run", "-f", "-", "--code", code, "--requirements", file := code / "requirements.txt")
    file.write_text("tiny==8")
    assert "No matching distribution" in sweeplet(kubectl, *run, stdin=manifest, code=4)

    file.write_text("tiny\npydantic")
    assert "loss=7" in sweeplet(kubectl, *run, stdin=manifest)
    assert kubectl.finish()["packages"] == ["tiny==7"]
    assert len([*cache.glob("*/packages/*.tar")]) == 1
    assert kubectl.run("logs", "index").count(".whl") == 1
