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
    with tempfile.TemporaryDirectory() as root, closing(Worker(Path(root))) as worker:
        yield worker
