import gc
import os
import resource

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the operator does.
# macOS allows 256 open files, and some tests hold both ends of over a hundred connections.
_SOFT, _HARD = resource.getrlimit(resource.RLIMIT_NOFILE)
if 0 < _SOFT < 1024:
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, _HARD))
pytest.register_assert_rewrite(
    "tests.proof.schedules", "tests.contract.suite", "tests.stores.suite"
)

from tests.cli.fixtures import sweeplet as sweeplet  # noqa: E402
from tests.client.fixtures import client as client  # noqa: E402
from tests.client.fixtures import server as server  # noqa: E402
from tests.s3 import Bucket, serve_s3  # noqa: E402
from tests.sim.world import World  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="let every write meet every mishap")


@pytest.fixture(scope="session", autouse=True)
def state_folder(tmp_path_factory):
    """Sweeplet notes there which files it has written, and tests must not fill the user's own."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def world():
    with World() as world:
        yield world


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with serve_s3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """An empty prefix on a real S3 server, which this process's environment then points to."""
    bucket = Bucket.open(s3_server, monkeypatch)
    filesystem = type(bucket.fs)  # Now, since the test may hide fsspec.
    yield bucket
    # s3fs closes its session on whichever loop runs when it is collected, such as a later World's.
    filesystem.clear_instance_cache()
    gc.collect()
