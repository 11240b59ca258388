"""What only a real process shows."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.cli.process import MAIN, python

ROOT = Path(__file__).parents[2]


def test_help_imports_nothing_heavy():
    done = python(f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {MAIN}", "-h")
    heavy = {"rich", "pydantic", "kubernetes", "aiohttp", "asyncio", "yaml", "numpy"}
    assert "Commands:" in done.stdout
    assert not heavy & set(done.stdout.split())


def test_an_old_python_gets_one_line():
    done = python(f"import sys; sys.version_info = (3, 10, 0); {MAIN}")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "needs Python 3.11" in done.stderr


def test_a_closed_pipe_is_no_news():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        assert python(MAIN, "--help", stdout=pipe).stderr == ""


@pytest.mark.slow
def test_the_wheel_works_outside_the_checkout(tmp_path):
    def run(*command, check=True):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout + done.stderr

    uv = shutil.which("uv", path=f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}")
    scripts = tmp_path / "venv/bin"
    run(uv, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, ROOT)
    run(uv, "venv", "--python", sys.executable, "venv")
    run(uv, "pip", "install", "--python", scripts / "python", *tmp_path.glob("*.whl"))
    shutil.copy(ROOT / "examples/shell/experiment.yaml", tmp_path)

    assert "Usage: kubectl sweeplet" in run(scripts / "kubectl-sweeplet", "--help")
    run(scripts / "sweeplet", "check", "-f", "experiment.yaml")
    # Each imports all that it needs, and only then looks for its kubeconfig.
    for command in ("operator", "status", "report"):
        said = run(scripts / "sweeplet", command, "--kubeconfig", "absent", check=False)
        assert said.startswith("error: cannot use the kubeconfig absent")
    where = run(scripts / "python", "-c", "import sweeplet; print(*sweeplet.__path__)").strip()
    assert Path(where).is_relative_to(tmp_path)
    assert _files(Path(where)) == _files(ROOT / "operator/sweeplet")


def _files(package):
    paths = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
    return {path for path in paths if "__pycache__" not in path.parts}
