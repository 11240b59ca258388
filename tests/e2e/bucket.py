"""An S3 bucket on this machine that pods can reach too."""

import compileall
import secrets
import shutil
import sysconfig
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.e2e.kubectl import execute, find_operator_image
from tests.s3 import Bucket, environment, serve_s3

DRIVER = ("s3fs", "fsspec", "aiobotocore", "aioitertools", "botocore", "jmespath", "wrapt")

# Pods have no route to this machine, but share a folder with it, and so a Unix socket.
RELAY = """
import asyncio
async def pipe(source, sink):
    while data := await source.read(65536):
        sink.write(data)
        await sink.drain()
    sink.close()
async def relay(reader, writer):
    answers, requests = await asyncio.open_unix_connection("/driver/s3")
    await asyncio.gather(pipe(reader, requests), pipe(answers, writer))
async def main():
    await (await asyncio.start_server(relay, port=8333)).serve_forever()
asyncio.run(main())
"""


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
        "command": ["python", "-c", RELAY],
        "securityContext": {"runAsUser": 0},
        "readinessProbe": {"tcpSocket": {"port": 8333}, "periodSeconds": 1},
    }
    spec = pod | {"containers": [relay], "terminationGracePeriodSeconds": 0}
    kubectl.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "s3"}, "spec": spec})
    try:
        with (
            serve_s3(folder, unix_socket=shared / "s3") as server,
            pytest.MonkeyPatch.context() as monkeypatch,
        ):
            kubectl.run("wait", "pod/s3", "--for=condition=Ready", "--timeout=90s")
            address = kubectl.get("pod", "s3")["status"]["podIP"]
            env = environment(f"http://{address}:8333") | {"PYTHONPATH": "/driver"}
            container["env"] = [{"name": name, "value": value} for name, value in env.items()]
            yield ReachableBucket(Bucket.open(server, monkeypatch), pod, container)
    finally:
        shutil.rmtree(shared)
