"""Opening an archive of 20,000 Trials. They are copies of those of a simulated ASHA search."""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from benchmarks.cluster.lab import Row
from sweeplet.api.ownership import owner_reference
from sweeplet.operations.archive import layout
from sweeplet.operations.archive.writer import encode_object, write_archive
from tests.report import cases

_TRIALS = 20_000
_LIMIT = 5
_BASELINE = """
import json, sys, tarfile
with tarfile.open(sys.argv[1]) as tar:
    trials = list(map(json.loads, tar.extractfile("trials.jsonl")))
"""
_LOAD = f"""
import sys
from sweeplet.client import Client
assert len(Client.load(sys.argv[1]).trials()) == {_TRIALS}
"""
COMMAND = "from sweeplet.cli.main import main; main()"


def _write(path: Path) -> None:
    case = cases.scheduled()
    owners = [owner_reference(case.experiment)]
    lines = []
    for number, model in zip(range(1, _TRIALS + 1), cycle(t.to_json() for t in case.trials)):
        metadata = model["metadata"] | {"name": f"exp-{number}", "ownerReferences": owners}
        spec = model["spec"] | {"number": number}
        lines.append(encode_object(model | {"metadata": metadata, "spec": spec}))
    experiment = case.experiment.but(status=case.experiment.status.but(last_trial_number=_TRIALS))
    with write_archive(path, case.now) as archive:
        archive.add_objects(layout.EXPERIMENT_JSON, [encode_object(experiment.to_json())])
        archive.add_objects(layout.TRIALS_JSONL, lines)
        archive.add_objects(layout.CONFIG_MAPS_JSONL, [])


def _time_process(code: str, *arguments: object) -> float:
    """The least CPU time of three runs, from the interpreter's start."""
    times = []
    for _ in range(3):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-c", code, *map(str, arguments)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(times)


def opening() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        _write(path := Path(folder, "search.tar.gz"))
        baseline = _time_process(_BASELINE, path)
        for work, *command in [
            ("`Client.load` and `trials()`", _LOAD, path),
            ("`sweeplet status`", COMMAND, "status", "--archive", path),
            (
                "`sweeplet results`, which also ranks and prints them",
                COMMAND,
                "results",
                "--archive",
                path,
            ),
        ]:
            seconds = _time_process(*command)
            yield Row(
                f"An archive of {_TRIALS:,} Trials: {work}",
                f"{seconds:.1f} s: {seconds / baseline:.1f} times",
                f"{baseline:.1f} s to parse its JSON",
                f"{_LIMIT} s",
                seconds <= _LIMIT,
            )
