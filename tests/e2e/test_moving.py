"""A search begins without a cluster, and is finished in one."""

import signal

from tests.e2e.command import sweeplet
from tests.local.project import Project, until

# Outside the cluster, the first trial to be promoted waits there for the interruption.
SCRIPT = """
    import os, time
    from pathlib import Path
    from sweeplet import trial

    saved = trial.restore()
    history = (saved.path / "history").read_text() if saved else ""
    if saved and (outside := os.environ.get("OUTSIDE")):
        Path(outside, "waits").touch()
        time.sleep(600)
    for epoch in range(saved.step + 1 if saved else 1, trial.fidelity(3) + 1):
        history += "L" if "OUTSIDE" in os.environ else "C"
        print("trained", history)
        trial.report(epoch, loss=trial.param("x", 0) / epoch)
        with trial.save(epoch) as folder:
            (folder / "history").write_text(history)
"""
SEARCH = ("--name=exp", "--minimize=loss", "--sampler=grid", "--parallelism=2")
ASHA = ("--scheduler=asha", "--fidelity=epoch=1..3", "--", "python3", "train.py", "--x~int(1,3)")


def test_asha_is_interrupted_on_a_laptop_and_resumes_in_a_cluster(kubectl, tmp_path):
    archive = tmp_path / "exp.tar.gz"
    with Project(tmp_path / "project") as project:
        project.write("train.py", SCRIPT)
        process = project.start("run", *SEARCH, *ASHA)
        until((project.outside / "waits").exists)
        process.send_signal(signal.SIGINT)
        project.finish(process, 130)
        project.sweeplet("export", "-o", archive)

    kubectl.claim("files")
    move = ("restore", archive, "--image=localhost/sweeplet:dev")
    sweeplet(kubectl, *move, "--claim=absent", code=1)
    assert not kubectl.list("swexp")
    sweeplet(kubectl, *move, "--claim=files")
    status = kubectl.finish()
    assert (status["phase"], status["versions"][-1]["verdict"]) == ("Succeeded", "Agrees")
    assert sweeplet(kubectl, "best", "-o", "args") == "--x=1\n"
    sweeplet(kubectl, "cp", "best", tmp_path / "model")
    assert [path.read_text() for path in (tmp_path / "model").rglob("history")] == ["LCC"]
    assert "trained L\n" in sweeplet(kubectl, "logs", "best", "--attempt=1")
