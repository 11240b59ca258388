"""However a local search is cut short, it leaves no process, and goes on where it was."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from sweeplet.client import Client
from tests.local.project import until

pytestmark = pytest.mark.slow

# The second trial waits at its second epoch until there is a file called `go`.
SCRIPT = """
    import os, subprocess, time
    from pathlib import Path
    from sweeplet import trial

    outside = Path(os.environ["OUTSIDE"])

    def train():
        saved, number = trial.restore(), os.environ["SWEEPLET_TRIAL"].rpartition("-")[2]
        for epoch in range(saved.step + 1 if saved else 1, 3):
            if (number, epoch) == ("2", 2) and not (outside / "go").exists():
                subprocess.run("sleep 600 &", shell=True, start_new_session=True)
                (outside / "waits").touch()
                while not (outside / "go").exists():
                    if trial.should_stop():
                        return
                    time.sleep(0.05)
            assert not (outside / f"break-{number}").exists()
            with open(outside / "epochs", "a") as log:
                print(number, epoch, file=log)
            with trial.save(epoch) as folder:
                (folder / "model").touch()
            trial.report(epoch, loss=trial.param("x", 0) / epoch)

    trial.serve(train)
"""
COMMAND = ("--minimize=loss", "--", "python", "train.py", "--x~int(1,3)")


def start_and_hold(project, *flags, **options):
    project.write("train.py", SCRIPT)
    process = project.start("run", *flags, *COMMAND, **options)
    until((project.outside / "waits").exists)
    return process


@pytest.mark.parametrize(
    ("how", "flags"),
    [("SIGINT", []), ("SIGHUP", ["--workers"]), ("SIGKILL", ["--workers"]), ("power cut", [])],
)
def test_the_same_command_goes_on(project, how, flags):
    process = start_and_hold(project, *flags)
    if how == "power cut":
        everything = project.list_processes()
        for action in ("suspend", "kill"):
            for each in everything:
                with suppress(psutil.NoSuchProcess):
                    getattr(each, action)()
    else:
        os.killpg(process.pid, getattr(signal, how))
    if how in ("SIGINT", "SIGHUP"):
        assert "Nothing is lost" in project.finish(process, 130)
        assert not project.list_processes()
    else:
        project.finish(process, -signal.SIGKILL)
        until(lambda: not project.list_processes())
    assert "Nothing runs" in project.sweeplet("status", "--watch", code=1)
    (project.outside / "go").touch()
    project.sweeplet("run", *flags, *COMMAND)
    assert {row["params.x"]: row["value"] for row in project.results()} == {1: 0.5, 2: 1, 3: 1.5}
    epochs = (project.outside / "epochs").read_text().splitlines()
    assert sorted(epochs) == ["1 1", "1 2", "2 1", "2 2", "3 1", "3 2"]


def test_a_second_run_is_refused_while_reading_and_retry_work(project):
    (project.outside / "break-1").touch()
    process = start_and_hold(project, "--name=exp", on_hangup=signal.SIG_IGN)
    process.send_signal(signal.SIGHUP)  # Under nohup, it goes on.
    assert f"process {process.pid} already runs" in project.sweeplet("run", *COMMAND, code=1)
    assert "Nothing runs" not in project.sweeplet("status")
    (project.outside / "break-1").unlink()
    assert "To follow" in project.sweeplet("retry", "exp")
    follower = project.start("status", "--watch")
    (project.outside / "go").touch()
    project.finish(process)
    assert "3/3 trials" in project.finish(follower)


def test_an_abandoned_search_sleeps_and_its_clock_stands_still(project):
    process = start_and_hold(project)
    process.send_signal(signal.SIGINT)
    project.finish(process, 130)
    name, stopped_at = project.results()[0]["trial"].rpartition("-")[0], time.monotonic()
    (project.outside / "go").touch()
    project.sweeplet(
        "run", "--minimize=loss", "--trials=1", "--", "sh", "-c", "sleep 4; echo loss=1"
    )
    assert [row["phase"] for row in project.results(name)] == ["Succeeded", "Pending"]
    asleep = time.monotonic() - stopped_at
    project.write("notes.txt", "The folder has changed, as by `| tee`.")
    assert f"{name} configured" in project.sweeplet("run", *COMMAND)
    assert f"{name} unchanged" in project.sweeplet("run", *COMMAND)
    experiment = json.loads(project.sweeplet("status", name, "-o", "json"))
    age = time.time() - (project.path / "train.py").stat().st_mtime
    assert experiment["status"]["clock"]["seconds"] < age - asleep + 2


def test_a_process_that_hides_its_variables_is_killed_too(project):
    project.write("hoard.py", "import time; hoard = bytes([1]) * 150_000_000; time.sleep(600)")
    hide = f"exec env -i OUTSIDE=$OUTSIDE {sys.executable} hoard.py"
    run = ("run", "--minimize=loss", "--trials=1", "--memory=100Mi", "--", "sh", "-c", hide)
    assert "OutOfMemory" in project.sweeplet(*run, code=4)
    assert not project.list_processes()


def test_a_programs_forked_child_holds_nothing_up(project):
    program = """
        import os, time
        from sweeplet.client import Client

        client = Client.local()
        wait = "touch $OUTSIDE/runs; until [ -e $OUTSIDE/go ]; do sleep 0.1; done; echo loss=1"
        search = client.run(["sh", "-c", wait], minimize="loss", trials=1)
        while not os.path.exists(os.environ["OUTSIDE"] + "/runs"):
            time.sleep(0.1)
        reader, writer = os.pipe()
        if not os.fork():
            os.close(writer)
            os._exit(len(os.read(reader, 1)))
        open(os.environ["OUTSIDE"] + "/go", "w").close()
        client.wait(search)
        client.close()
        Client.local().run(["true"], minimize="loss", trials=1)
    """
    project.write("program.py", program)
    where = {"cwd": project.path, "env": project.environment}
    subprocess.run([sys.executable, "program.py"], **where, check=True, timeout=100)


def test_no_hours_are_used_between_a_kill_and_the_next_command(project):
    process = start_and_hold(project, "--name=exp", "--cpu=1")
    os.killpg(process.pid, signal.SIGKILL)
    killed_at = time.time()
    project.finish(process, -signal.SIGKILL)
    time.sleep(3)
    (project.outside / "go").touch()
    project.sweeplet("run", "--name=exp", "--cpu=1", *COMMAND)
    status = Client.local(project.path).trials("exp")[1].status
    lost = status.attempts[0]
    assert status.usage.lost.cpu_hours * 3600 < killed_at - lost.opened_at.timestamp() + 2
