import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.runner.pods import Pods
from tests.runner.workers import Worker


@pytest.fixture
def pods(tmp_path):
    return Pods(tmp_path)


@pytest.fixture
def worker():
    # The path of a socket must be short.
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as root,
        closing(Worker(Path(root).resolve())) as worker,
    ):
        yield worker


@pytest.fixture(params=["as it is", "without /proc"])
def any_worker(request, worker):
    """The second finds out about processes as it must on macOS."""
    if request.param == "without /proc":
        worker.flags = []
        worker.start(_HAS_PROC=False)
    return worker
