"""An S3 bucket on this machine that pods can reach too."""

import compileall
import secrets
import shutil
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.e2e import tunnel
from tests.e2e.kubectl import cluster_environment, execute, find_operator_image
from tests.s3 import Bucket, environment, serve_s3

DRIVER = ("s3fs", "fsspec", "aiobotocore", "aioitertools", "botocore", "jmespath", "wrapt")
_PORT = 8333


@dataclass(frozen=True)
class ReachableBucket:
    here: Bucket
    """As this machine reaches it."""
    pod: dict
    """The fields of a pod that reaches it."""
    container: dict
    """Those of its container. To spare a build, it is the operator's image, given the driver."""


@contextmanager
def reach_bucket(kubectl, folder):
    """Serve a bucket from `folder`, through a pod in kubectl's namespace."""
    shared = Path(execute("hack/cluster", "storage").strip()) / f"s3-{secrets.token_hex(4)}"
    for name in DRIVER:
        shutil.copytree(Path(sysconfig.get_path("purelib"), name), shared / name)
    compileall.compile_dir(shared, quiet=2)  # Pods cannot write here, so each would do it again.
    pod = {"volumes": [{"name": "driver", "hostPath": {"path": str(shared)}}]}
    container = {
        "image": find_operator_image(),
        "imagePullPolicy": "Never",
        "volumeMounts": [{"name": "driver", "mountPath": "/driver"}],
    }
    relay = container | {
        "name": "relay",
        "command": ["sleep", "86400"],
        "readinessProbe": {"tcpSocket": {"port": _PORT}, "periodSeconds": 1},
    }
    spec = pod | {"containers": [relay], "terminationGracePeriodSeconds": 0}
    kubectl.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "s3"}, "spec": spec})
    try:
        with (
            serve_s3(folder) as server,
            _open_tunnel(kubectl, urlsplit(server.endpoint).port),
            pytest.MonkeyPatch.context() as monkeypatch,
        ):
            kubectl.run("wait", "pod/s3", "--for=condition=Ready", "--timeout=90s")
            address = kubectl.get("pod", "s3")["status"]["podIP"]
            env = environment(f"http://{address}:{_PORT}") | {"PYTHONPATH": "/driver"}
            container["env"] = [{"name": name, "value": value} for name, value in env.items()]
            yield ReachableBucket(Bucket.open(server, monkeypatch), pod, container)
    finally:
        shutil.rmtree(shared)


@contextmanager
def _open_tunnel(kubectl, port):
    """Have the pod `s3` answer as this machine's `port` does."""
    kubectl.until(lambda: kubectl.get("pod", "s3")["status"]["phase"] == "Running", "the relay")
    listen = ["python", "-c", Path(tunnel.__file__).read_text(), "listen", str(_PORT)]
    far = ["kubectl", f"--namespace={kubectl.namespace}", "exec", "--stdin", "s3", "--", *listen]
    near = [sys.executable, "-I", tunnel.__file__, "connect", str(port)]
    with (
        subprocess.Popen(near, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as here,
        subprocess.Popen(
            far, stdin=here.stdout, stdout=here.stdin, env=cluster_environment()
        ) as there,
    ):
        try:
            yield
        finally:
            there.kill()
            here.kill()
