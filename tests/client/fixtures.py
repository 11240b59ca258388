import json
import threading
from itertools import count

import pytest

from sweeplet.client import Client
from tests.client.server import Server


@pytest.fixture
def server(tmp_path, monkeypatch):
    with Server() as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.005])
        thread.start()
        config = {
            "current-context": "ml",
            "contexts": [
                {"name": name, "context": {"cluster": "c", "user": "u", "namespace": name}}
                for name in ("ml", "other")
            ],
            "clusters": [
                {"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}
            ],
            "users": [{"name": "u", "user": {"token": "t"}}],
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
        monkeypatch.setattr("sweeplet.operations.status.watch.POLL", 0.001)
        # Loading the system's certificates would take most of each test's time.
        monkeypatch.setattr("ssl.SSLContext.load_default_certs", lambda *_: None)
        yield server
        with server.changed:
            server.closing = True
            server.changed.notify_all()
        server.shutdown()
        thread.join()


@pytest.fixture
def client(server):
    with Client() as client:
        yield client


def at_polls(server, steps):
    """Run each step just before the Experiment is read for the nth time."""
    polls = count(1)

    def before(method, plural, _):
        if (method, plural) == ("GET", "experiments"):
            steps.pop(next(polls), lambda: None)()

    server.before = before
    return steps
