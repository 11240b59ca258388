"""From saving a file to a trial that runs it, by way of the real command."""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks.cluster.lab import Lab, Row
from benchmarks.cost.archives import COMMAND
from tests.e2e.kubectl import cluster_environment

_ROUNDS, _LIMIT = 5, 10
_SEARCH = ("--image=localhost/sweeplet:dev", "--minimize=began", "--trials=1", "--code=.")
# The nodes share this machine's clock.
_SCRIPT = "import time; print(f'began={{time.time() - {saved_at}}}')"


async def from_save_to_running(lab: Lab) -> AsyncIterator[Row]:
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        for number in range(_ROUNDS):
            name = f"exp-{number}"
            await asyncio.to_thread(_save_and_run, Path(folder), lab.kubectl.namespace, name)
            seconds.append((await lab.finished(name))["status"]["best"]["value"])
    yield Row(
        "From saving a file to that code running, with `sweeplet run --code`",
        f"{statistics.median(seconds):.1f} s, and {max(seconds):.1f} s at worst in {_ROUNDS} runs",
        "",
        f"{_LIMIT} s",
        max(seconds) < _LIMIT,
    )


def _save_and_run(folder: Path, namespace: str, name: str) -> None:
    (folder / "train.py").write_text(_SCRIPT.format(saved_at=time.time()))
    arguments = ["run", "-n", namespace, f"--name={name}", *_SEARCH, "--", "python3", "train.py"]
    command = [sys.executable, "-c", COMMAND, *arguments]
    subprocess.run(command, cwd=folder, env=cluster_environment(), capture_output=True, check=True)
