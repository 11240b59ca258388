"""A search moves between the two kinds of store, which lay out a checkpoint differently."""

import signal

import pytest

from tests.local.project import Project, until

pytestmark = pytest.mark.slow

# Each epoch adds the letter of its place. In two places, a member waits in the middle of its interval.
SCRIPT = """
    import os, time
    from pathlib import Path
    from sweeplet import trial

    outside = Path(os.environ["OUTSIDE"])
    place, saved = outside.parent.name, trial.restore()
    history = (saved.path / "last").read_text() if saved else ""
    for epoch in range(saved.step + 1 if saved else 1, trial.fidelity(6) + 1):
        if (place, epoch) in (("a", 4), ("b", 6)):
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
        fidelity, store = {"name": "epoch", "max": 6}, {"claimName": "first"}
        a.write_manifest(search=search, fidelity=fidelity, checkpoints=store)
        interrupt(a, "run", "-f", "exp.json")
        interrupt(b, "restore", archive, "--url", (tmp_path / "bucket").as_uri())
        c.sweeplet("restore", archive, "--claim", "last")
        histories = {}
        for number in (5, 6):
            c.sweeplet("cp", str(number), folder := tmp_path / f"model-{number}")
            (histories[number],) = (each.read_text() for each in folder.rglob("history"))
    assert histories[5] in ("aaabbc", "aabbbc")
    assert histories[6] in ("aaabcc", "aabbcc")
