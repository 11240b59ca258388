"""A folder of each format of local search opens whole, and goes on. Never edit the captured files.

To capture a new format: python -m tests.stored.test_local
"""

import json
import signal
import tarfile
import tempfile
from pathlib import Path

import pytest

from sweeplet.local.store import FORMAT
from tests.local.project import Project, until

# Under ASHA, x=1 is promoted from its checkpoint, and then waits for as long as it is told to.
SCRIPT = """
    import os, time
    from pathlib import Path
    from sweeplet import trial

    x, saved = trial.param("x", 0), trial.restore()
    total = int((saved.path / "total").read_text()) if saved else 0
    for epoch in range(saved.step + 1 if saved else 1, trial.fidelity(1) + 1):
        if epoch == 3 and "WAIT" in os.environ:
            Path(os.environ["OUTSIDE"], "waits").touch()
            time.sleep(600)
        print("training epoch", epoch)
        total += x
        with trial.save(epoch) as folder:
            (folder / "total").write_text(str(total))
        trial.report(epoch, loss=total)
"""


def locate(number):
    return Path(__file__).with_name(f"local-{number}.tar.gz")


@pytest.mark.slow
@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_it_answers_as_it_did_and_goes_on(tmp_path, number):
    with Project(tmp_path / "project") as project, tarfile.open(locate(number)) as archive:
        archive.extractall(project.path, filter="data")
        expected = json.loads((project.path / "results.json").read_text())
        for row, then in zip(project.results(), expected, strict=True):
            assert row.items() >= then.items()
        project.sweeplet("resume", "exp")
        assert {row["params.x"]: row["value"] for row in project.results()} == {1: 3, 2: 2, 3: 3}
        log = project.sweeplet("logs", "best", "--all-attempts")
        assert [log.count(f"training epoch {epoch}") for epoch in (1, 2, 3)] == [1, 1, 1]


def capture(folder):
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with Project(folder / "project") as project, tarfile.open(locate(FORMAT), "x:gz") as archive:
        project.write("train.py", SCRIPT)
        project.write_manifest(
            ["python", "train.py"],
            search={"sampler": {"name": "Grid"}, "scheduler": {"name": "ASHA"}},
            fidelity={"name": "epoch", "min": 1, "max": 3},
        )
        project.environment["WAIT"] = "1"
        process = project.start("run", "-f", "exp.json")
        until((project.outside / "waits").exists)
        process.send_signal(signal.SIGINT)
        project.finish(process, 130)
        project.write("results.json", json.dumps(project.results()))
        for name in (".sweeplet", "results.json"):
            archive.add(project.path / name, name, filter=anonymous)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        capture(Path(scratch))
