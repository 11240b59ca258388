"""A search moves between the two kinds of store, which lay out a checkpoint differently."""

import signal

import pytest

from tests.local.project import Project, until

pytestmark = pytest.mark.slow

# Each epoch adds the letter of its place. Members 3 and 4 each wait in mid-interval.
SCRIPT = """
    import os, time
    from pathlib import Path
    from sweeplet import trial

    outside = Path(os.environ["OUTSIDE"])
    place, saved = outside.parent.name, trial.restore()
    history = (saved.path / "last").read_text() if saved else ""
    for epoch in range(saved.step + 1 if saved else 1, trial.fidelity(4) + 1):
        if epoch == 4 and place + os.environ["SWEEPLET_TRIAL"][-1] in ("a3", "b4"):
            (outside / "waits").touch()
            time.sleep(600)
        history += place
        with trial.save(epoch) as folder:
            (folder / "deep").mkdir()
            (folder / "deep/history").write_text(history)
            (folder / "last").symlink_to("deep/history")
        trial.report(epoch, loss=1 / epoch)
"""


def test_pbt_goes_from_a_claim_to_a_url_and_back(tmp_path):
    def interrupt(project, *command):
        process = project.start(*command)
        until(lambda: (project.outside / "waits").exists() or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        project.finish(process, 130)
        project.sweeplet("export", "-o", archive)

    archive = tmp_path / "exp.tar.gz"
    a, b, c = (Project(tmp_path / place / "project") for place in "abc")
    with a, b, c:
        a.write("train.py", SCRIPT)
        search = {"scheduler": {"name": "PBT", "interval": 2, "population": 2}}
        fidelity, store = {"name": "epoch", "max": 4}, {"claimName": "first"}
        a.write_manifest(search=search, fidelity=fidelity, checkpoints=store)
        interrupt(a, "run", "-f", "exp.json")
        interrupt(b, "restore", archive, "--url", (tmp_path / "bucket").as_uri())
        c.sweeplet("restore", archive, "--claim", "last")
        c.sweeplet("cp", "4", tmp_path / "model")
    assert [each.read_text() for each in (tmp_path / "model").rglob("history")] == ["aabc"]
    assert "aaab" in [each.read_text() for each in (tmp_path / "bucket").rglob("history")]


def test_a_command_may_rely_on_the_default_store(project):
    flags = ("--minimize=loss", "--scheduler=pbt", "--fidelity=epoch=1..2", "--dry-run")
    assert "claimName: local" in project.sweeplet("run", *flags, "t", "${trial.checkpointDir}")
