"""Installing requirements with the real pip, by the commands of the operator's Jobs."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.api.packages import with_packages
from sweeplet.operations.check.findings import expand_command
from sweeplet.operations.code.bundle import pack
from sweeplet.protocol.packages import parse_message
from sweeplet.workload.install_job import build_install_job
from sweeplet.workload.validation import build_sample_job
from tests.package_index import BACKEND, PYPROJECT, serve_index
from tests.runner.pods import mount_runner
from tests.sim.world import manifest, template

pytestmark = pytest.mark.slow


class Search:
    """Runs containers as processes, with each pod's /sweeplet in a folder of its own."""

    def __init__(self, root, index):
        self.root, self.index, self.code, self._pods = root, index, root / "code", count()
        self.cache, self.store, self.packages, self.image = root / "cache", None, None, "python"
        self.variables = {"TOKEN": "s3cr3t"}
        self.code.mkdir()
        self.cache.mkdir()

    def write(self, files):
        for name, content in files.items():
            (path := self.code / name).parent.mkdir(exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.bundle = pack(self.code)

    def resolve(self):
        """Run the install Job, and return its pins, or else its message."""
        code, message, self.log = self._run(build_install_job(self._build(["true"], prefer=True)))
        self.packages = self.packages if code else parse_message(message)
        return message if code else self.packages.pins

    def train(self, *command):
        """Return what a trial prints, or else why its pod failed."""
        code, message, log = self._run(build_sample_job(self._build(command)))
        lines = (line for line in log.splitlines() if not line.startswith("sweeplet runner"))
        return message or log if code else "\n".join(lines)

    def _build(self, command, *, prefer=False):
        code = {"configMap": f"exp-code-{self.bundle.digest}", "requirements": "requirements.txt"}
        pod = template(command=list(command), image=self.image)
        body = manifest(template=pod, code=code, checkpoints=self.store)
        body["metadata"]["uid"] = "uid-exp"
        experiment = Experiment.from_api(body)
        earlier = experiment.but(spec=experiment.spec.but(code=None)) if prefer else experiment
        if not (self.root / "runner").exists():
            mount_runner(self.root, experiment)
        return experiment.but(metadata=with_packages(earlier, self.packages).metadata)

    def _run(self, job):
        pod, home = job["spec"]["template"]["spec"], self.root / f"pod{next(self._pods)}"
        for folder in ("code", "code-archive", "packages"):
            (home / folder).mkdir(parents=True)
        (home / "code-archive/code.tar.gz").write_bytes(self.bundle.archive)
        (home / "runner").symlink_to(self.root / "runner")
        (home / "package-cache").symlink_to(self.cache)
        variables = self.variables | {
            "PATH": f"{os.path.dirname(sys.executable)}:{os.defpath}",  # noqa: PTH120
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": self.index.url,
            "PIP_RETRIES": "0",
            "SWEEPLET_PACKAGES": f"{home}/packages/venv",
            "SWEEPLET_POD_UID": "uid",
            "SWEEPLET_TERMINATION_LOG": f"{home}/message",
        }
        for container in (*pod.get("initContainers", ()), *pod["containers"]):
            (home / "message").write_text("")
            words = [word.replace("/sweeplet/", f"{home}/") for word in expand_command(container)]
            ran = subprocess.run(
                words, env=variables, cwd=home / "code", capture_output=True, text=True, check=False
            )
            if ran.returncode:
                break
        return ran.returncode, (home / "message").read_text(), ran.stdout + ran.stderr


@pytest.fixture
def search(tmp_path):
    with serve_index(tmp_path / "index") as index:
        index.publish("tiny", 1, "base", "pytest")
        index.publish("base", 1)
        yield Search(tmp_path, index)


def test_trials_get_the_recorded_versions_and_the_images_own_packages(search):
    search.index.publish("argparse", 1)
    search.write(
        {
            "requirements.txt": "# Größe\r\n-r more/other.txt\r\n-e .\r\n".encode("utf-16"),
            "more/other.txt": "tiny  # für\nargparse".encode("cp1252"),
            "pyproject.toml": PYPROJECT,
            "backend.py": BACKEND,
            "src/mine.py": "",
        }
    )
    assert search.resolve() == ("argparse==1", "base==1", "tiny==1")
    assert not any("pytest" in path for path in search.index.requests)
    search.index.publish("base", 2)
    # The image's own Python sees them too, as its scripts must.
    script = "import argparse, mine, pytest, base; argparse.Action; print(base.VERSION)"
    command = f"base-train && python -c '{script}' && {sys.executable} -c '{script}'"
    assert search.train("sh", "-c", command) == "loss=1\n1\n1"


def test_at_a_url_new_code_needs_no_index_and_a_variable_that_pip_reads_counts(search):
    search.store, search.variables["WANTED"] = {"url": f"file://{search.cache}"}, "base"
    search.write({"requirements.txt": "${WANTED}"})
    search.resolve()
    search.index.requests.clear()
    search.write({"train.py": "", "requirements.txt": "# A comment changes nothing\n${WANTED}\n"})
    assert search.resolve() == ("base==1",)
    assert search.train("base-train") == "loss=1"
    assert search.index.requests == []
    search.index.publish("base", 2)
    search.variables["WANTED"] = "base>1"
    assert search.resolve() == ("base==2",)


def test_a_cache_that_is_cut_short_or_is_another_images_is_not_used(search):
    search.store = {"claimName": "store"}
    search.write({"requirements.txt": "base"})
    search.resolve()
    (archive,) = search.cache.iterdir()
    os.truncate(archive, 5120)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(search.train, ["base-train"] * 2)) == ["loss=1"] * 2
    assert [*search.cache.iterdir()] == [archive]
    assert archive.stat().st_size > 5120
    search.index.publish("base", 2)
    search.image = "another"
    assert search.resolve() == ("base==1",)
    assert len([*search.cache.iterdir()]) == 2


def test_a_url_that_gives_another_file_is_not_run_as_the_same_version(search):
    search.write({"requirements.txt": f"{search.index.url}base/base-1-py3-none-any.whl"})
    search.resolve()
    search.index.publish("base", 1, "pytest")
    assert "its URL now gives base==1#" in search.train("base-train")


def test_a_failure_has_pips_words_and_no_credential(search):
    url = search.index.url.replace("//", "//me:${TOKEN}@")
    search.write({"requirements.txt": f"--index-url {url}\nbase @ {url}base-9-py3-none-any.whl"})
    message = search.resolve()
    assert "ERROR: HTTP error 404" in message
    assert "***@127.0.0.1" in message
    assert "s3cr3t" not in message + search.log
