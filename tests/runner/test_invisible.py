"""A command cannot tell that it runs under the runner, and neither can its exit or its output."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sweeplet.protocol.pod import CANNOT_START
from tests.runner.pods import ADDED_BY_THE_SYSTEM

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "code"),
    [("true", 0), ("exit 3", 3), ("exit 255", 255), ("kill -SEGV $$", 139), ("kill -9 $$", 137)],
)
def test_the_exit_code_is_the_one_that_a_runtime_reports(pods, script, code):
    assert pods.run(script) == (code, "", "")


def test_both_streams_pass_in_whole_lines_and_so_does_the_termination_message(pods):
    script = r"printf 'a\r\n\377\nloss=1'; printf 'bar\r' >&2; echo hi > $SWEEPLET_TERMINATION_LOG"
    assert pods.run(script) == (0, "a\r\n\ufffd\nloss=1\nbar\r\n", "")
    assert pods.message.read_text() == "hi\n"


def test_arguments_pass_as_they_are(pods):
    words = ["--", "--logs=x", "", "a b", "$HOME", "-h"]
    assert pods.run(["printf", r"%s\n", *words])[1].splitlines() == words


def test_the_environment_gains_only_a_path_for_the_helper(pods):
    found = dict(line.split("=", 1) for line in pods.run(["env"])[1].splitlines())
    expected = {"PATH", "SWEEPLET_ATTEMPT", "SWEEPLET_TERMINATION_LOG", "PYTHONPATH"}
    assert found.keys() - ADDED_BY_THE_SYSTEM == expected
    code = "from sweeplet import trial; trial.report(1, loss=2)"
    assert '"loss":2' in pods.run([sys.executable, "-S", "-c", code])[1]


def test_a_sweeplet_of_the_images_own_wins(pods):
    (pods.root / "own/sweeplet").mkdir(parents=True)
    (pods.root / "own/sweeplet/__init__.py").write_text("print('own')")
    code = "import sys; sys.path.append('own'); import sweeplet"
    assert pods.run([sys.executable, "-S", "-c", code]) == (0, "own\n", "")


def test_a_closed_pipe_ends_its_writer_quietly(pods):
    assert pods.run("yes | head -1") == (0, "y\n", "")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1", "QUIT"])
def test_a_signal_to_a_shell_reaches_the_whole_process_group(pods, name):
    inner = f"trap 'echo inner; exit' {name}; echo ready; while :; do sleep 0.05; done"
    with pods.start(f"trap 'echo outer; exit 7' {name}; sh -c \"{inner}\"") as process:
        assert [process.stdout.readline() for _ in range(2)][1] == b"ready\n"
        process.send_signal(signal.Signals[f"SIG{name}"])
        lines = process.communicate()[0].splitlines()
        assert (process.returncode, {b"inner", b"outer"} <= set(lines)) == (7, True)
        assert (b'"terminated":true' in lines[-1]) == (name in ("TERM", "INT", "QUIT"))


def test_a_program_keeps_its_helpers_while_it_winds_up(pods):
    code = """
import signal, subprocess
helper = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print("ready", flush=True)
signal.sigwait([signal.SIGTERM])
print(helper.communicate(b"saved")[0].decode())
"""
    with pods.start([sys.executable, "-c", code]) as process:
        assert [process.stdout.readline() for _ in range(2)][1] == b"ready\n"
        process.terminate()
        assert process.communicate()[0].startswith(b"saved\n")


def test_what_a_filter_still_holds_at_the_exit_comes_before_the_end_mark(pods):
    script = "exec > >(sleep 0.2; cat); echo loss=9.25; echo loss=0.5"
    assert pods.run(["bash", "-c", script]) == (0, "loss=9.25\nloss=0.5\n", "")


def test_the_output_stands_between_two_marks(pods):
    pods.run("echo a; exit 3")
    assert [(mark["event"], mark.get("code")) for mark in pods.marks] == [
        ("begin", None),
        ("end", 3),
    ]


def test_it_does_not_exit_with_0_once_it_has_been_told_to_stop(pods):
    assert pods.run("trap 'exit 0' TERM; kill $PPID; while :; do sleep 0.05; done")[0] == 143
    assert (pods.marks[-1]["code"], pods.marks[-1]["terminated"]) == (0, True)


def test_it_stays_until_its_last_mark_has_been_read(pods):
    with pods.start("touch ended") as process:
        while not (pods.root / "ended").exists():
            time.sleep(0.01)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)
        assert b'"end"' in process.communicate()[0]


def test_it_does_not_wait_for_what_the_command_leaves_behind(pods):
    assert pods.run("sleep 10000 & yes '' >&2 & echo done")[1].split() == ["done"]


def test_a_command_that_closes_its_output_is_waited_for(pods):
    assert pods.run("exec >&- 2>&-; sleep 0.1; exit 4") == (4, "", "")


def test_a_terminal_stays_one(pods):
    reader, writer = os.openpty()
    with pods.start("[ -t 1 ] && [ ! -t 2 ] && echo terminal", stdout=writer) as process:
        assert process.wait() == 0
    assert b"\nterminal\r\n" in os.read(reader, 1000)
    os.close(reader), os.close(writer)


@pytest.mark.parametrize(("command", "why"), [("absent", "No such file"), ("/", "denied")])
def test_a_command_that_cannot_start(pods, command, why):
    assert pods.run([command])[0] == 128
    assert pods.message.read_text().startswith(f'{CANNOT_START}exec: "{command}": ')
    assert why in pods.message.read_text()


def test_a_script_whose_interpreter_is_missing_is_not_said_to_be_missing(pods, tmp_path):
    script = tmp_path / "train.py"
    script.write_text("#!/opt/absent/python\n")
    script.chmod(0o755)
    assert pods.run([str(script)])[0] == 128
    assert "correct its #! line" in pods.message.read_text()


def test_an_older_python_is_named(pods):
    (pods.root / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 8)")
    assert pods.run("true", env={"PYTHONPATH": str(pods.root)})[0] == 128
    assert "needs python3 (3.9 or later) in the image" in pods.message.read_text()


@pytest.mark.slow
def test_it_runs_on_python_3_9(pods):
    command = [ROOT / "hack/tool", "python3.9", "-c", "import sys; print(sys.executable)"]
    pods.python = subprocess.check_output(command, text=True).strip()
    assert pods.run("echo a; exit 2") == (2, "a\n", "")
    assert [path.read_text() for path in pods.logs.glob("*/*.log")] == ["a\n"]
