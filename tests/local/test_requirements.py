"""A requirements file is installed for a local search as it is in a cluster."""

import json
import os

import pytest

from tests.package_index import serve_index

pytestmark = pytest.mark.slow


def test_a_failed_install_halts_and_the_same_command_then_goes_on(project, tmp_path_factory):
    project.write("requirements.txt", "tiny")
    with serve_index(tmp_path_factory.mktemp("index")) as index:
        run = ("run", "--requirements=requirements.txt", "--minimize=loss", "--trials=2")
        run += (f"--env=PIP_INDEX_URL={index.url}", f"--env=PIP_CONFIG_FILE={os.devnull}")
        run += ("--workers", "--", "tiny-train")
        assert "No matching distribution" in project.sweeplet(*run, code=4)
        index.publish("tiny", 7)
        assert "best loss=7" in project.sweeplet(*run)
    assert sum(path.endswith(".whl") for path in index.requests) == 1
    assert json.loads(project.sweeplet("status", "-o", "json"))["status"]["packages"] == ["tiny==7"]
