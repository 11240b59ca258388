"""The checkpoints, kept logs and shipped code of each release open whole. Never edit the captures.

Each archive holds a search's store as that release wrote it. See `capture_archives.py`.
"""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from sweeplet.kube.api import TRIAL
from sweeplet.operations.archive.reader import Archive
from sweeplet.operations.code.shipping import download
from tests.stored.capture_archives import read_files

ARCHIVES = sorted(Path(__file__).parent.glob("archives/*/*.tar.gz"))
RESUME = """
import json
from sweeplet import trial
saved = trial.restore()
print(json.dumps([saved.step, {path.name: path.read_text() for path in saved.path.iterdir()}]))
"""


@pytest.fixture(params=ARCHIVES, ids=lambda path: f"{path.parent.name}-{path.name[:-7]}")
def archive(request):
    return request.param


@pytest.fixture
def answers(archive):
    return json.loads(archive.with_name(archive.name.replace(".tar.gz", ".json")).read_text())


@pytest.fixture
def read(sweeplet, archive):
    def read(*arguments):
        result = sweeplet(*arguments, "--archive", archive)
        assert result.code == 0, result.err
        return result.out

    return read


def test_its_results_are_those_of_the_live_search(read, answers):
    rows = json.loads(read("results", "-o", "json"))
    for row, then in zip(rows, answers["results"], strict=True):
        assert row.items() >= then.items()


@pytest.mark.slow
def test_its_logs_and_files_are_those_of_the_live_search(read, answers, tmp_path):
    assert any("bytes were not kept" in log for log in answers["logs"].values())
    for question, log in answers["logs"].items():
        assert read("logs", *question.split()) == log
    for name, files in answers["files"].items():
        read("cp", name, tmp_path / name)
        assert read_files(tmp_path / name) == files


def test_its_code_unpacks(archive, answers, tmp_path):
    opened = Archive(archive)
    download(opened, opened.experiment, opened.experiment.spec.code.config_map, tmp_path)
    assert read_files(tmp_path) == answers["code"]


@pytest.mark.slow
def test_a_later_attempt_resumes_from_each_checkpoint(archive, tmp_path):
    with tarfile.open(archive) as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(tar.extractfile(member).read())
    opened = Archive(archive)
    for status in (body["status"] for body in opened.list(TRIAL)):
        folder = tmp_path / "files" / status["checkpoint"]["path"]
        scheme = "file://" if "url" in status["checkpoint"] else ""
        variables = {
            "SWEEPLET_CHECKPOINT_DIR": f"{scheme}{folder}",
            "SWEEPLET_ATTEMPT": "9",
            "SWEEPLET_TERMINATION_LOG": tmp_path / "message",
        }
        (tmp_path / "message").write_text("")
        said = subprocess.check_output([sys.executable, "-c", RESUME], env=os.environ | variables)
        step, shards = json.loads(said)
        ranks = range(opened.experiment.spec.pods_per_trial or 1)
        assert step == status["step"]
        assert shards == {f"shard-{rank}": repr(float(status["value"])) for rank in ranks}
        assert json.loads((tmp_path / "message").read_text())["loss"] == status["value"]
