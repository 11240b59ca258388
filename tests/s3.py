"""A real S3 server for the tests: SeaweedFS, on this machine's loopback address."""

import json
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
BUCKET, KEY, SECRET = "results", "dummy-key", "dummy-secret"


def environment(endpoint: str) -> dict[str, str]:
    """With these, a driver reaches nothing else, even if the credentials are taken out."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "BOTO_CONFIG": os.devnull,
        "no_proxy": "*",
    }


@dataclass(frozen=True)
class Server:
    endpoint: str


@contextmanager
def serve_s3(folder: Path) -> Iterator[Server]:
    """It has one bucket, BUCKET."""
    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    lock, ports = _reserve_ports(names)
    options = ports | {
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "dir": folder,
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 64,
        "volume.minFreeSpace": "64MiB",
        "filer.localSocket": "filer.sock",  # The whole path may be too long for a socket.
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    weed, log = [ROOT / "hack/tool", "weed"], folder / "log"
    subprocess.run([*weed, "version"], check=True, stdout=subprocess.DEVNULL)  # Installs it.
    command = [*weed, "server", *(f"-{name}={value}" for name, value in options.items())]
    server = Server(f"http://127.0.0.1:{ports['s3.port']}")
    with (
        lock,
        log.open("wb") as output,
        subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as process,
    ):
        try:
            deadline = time.monotonic() + 120
            while not _accepts(ports["s3.port"]):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            # The shell takes the master's two ports in this form.
            master = f"127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"
            subprocess.run(
                [*weed, "shell", f"-master={master}"],
                input=f"s3.bucket.create -name {BUCKET}\n".encode(),
                check=True,
                capture_output=True,
                timeout=120,
            )
            yield server
        finally:
            process.kill()


def _reserve_ports(names: list[str]) -> tuple[socket.socket, dict[str, int]]:
    """Find free ports, and a socket that keeps other tests off them while it is open.

    They are below those that the system hands out, which any process could get in the meantime.
    """
    for first in range(21_000, 29_000, len(names) + 1):
        ports = {name: first + offset for offset, name in enumerate(names, 1)}
        with suppress(OSError), ExitStack() as stack:
            lock = stack.enter_context(socket.create_server(("127.0.0.1", first)))
            for port in ports.values():
                socket.create_server(("127.0.0.1", port)).close()
            stack.pop_all()
            return lock, ports
    raise AssertionError("no ports are free")


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass(frozen=True)
class Bucket:
    url: str
    env: dict[str, str]
    """For a child process."""

    @classmethod
    def open(cls, server: Server, monkeypatch) -> "Bucket":
        import s3fs

        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            monkeypatch.delenv(name)
        env = environment(server.endpoint)
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        return cls(f"s3://{BUCKET}/{secrets.token_hex(4)}", env)

    @property
    def fs(self):
        import s3fs

        return s3fs.S3FileSystem(use_listings_cache=False)

    def list_files(self) -> list[str]:
        """Their paths from the prefix."""
        return sorted(path.split("/", 2)[2] for path in self.fs.find(self.url))
