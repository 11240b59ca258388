"""A worker with scripts that call `trial.serve`."""

import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from sweeplet.protocol.pod import SCRIPT_RELOADED
from tests.runner.workers import attempt

SERVES = """
    print("load", flush=True)
    def train():
        exec(trial.param("do", ""))
        print("done")
    trial.serve(train)
"""
HEEDS = """
trial.should_stop(); print("ready", flush=True)
while not trial.should_stop(): time.sleep(0.01)
"""


def do(id_, command, code="", **options):
    return attempt(id_, command, params={"do": code}, **options)


def test_a_script_loads_once_and_finishes_when_the_worker_leaves(worker):
    command = worker.script("""
        print("load")
        trial.serve(lambda: print(trial.param("x", 0), end=""))
        print("bye")
    """)
    ends = worker.run(*(attempt(id_, command, params={"x": x}) for x, id_ in enumerate("abc")))
    assert [end["code"] for end in ends] == [0, 0, 0]
    assert [worker.output(id_) for id_ in "abc"] == [["load", "0"], ["1"], ["2"]]
    worker.tell(leave="now")
    assert (worker.await_exit(), worker.lines[-1]) == (0, "bye")


def test_nothing_of_one_attempt_reaches_the_next(worker):
    def launch(id_, code, **env):
        env["SWEEPLET_CHECKPOINT_DIR"] = f"{worker.root}/checkpoint"
        return do(id_, command, code, env=env, checkpoint=f"{worker.root}/files/{id_}")

    command = worker.script(SERVES)
    first = """
import ctypes, threading
trial.report(1, old=trial.seed())
with trial.save(1): pass
thread = threading.Thread(target=lambda: 1 / 0); thread.start(); thread.join()
trial.should_stop(); signal.raise_signal(15)
ctypes.CDLL(None).puts(b"from C")"""
    second = "print(trial.seed(), trial.should_stop(), trial.restore()); trial.report(1, new=2)"
    a, b = worker.run(launch("a", first, SWEEPLET_SEED="7"), launch("b", second))
    assert '"old":7' in a["message"]
    assert "from C" in worker.output("a")
    assert worker.output("b")[0] == "0 False None"
    assert json.loads(b["message"]) == {"sweeplet": 1, "step": 1, "new": 2}
    (facts,) = worker.root.glob("files/*/*/*/checkpoint.json")
    assert "new" not in facts.read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "code"), [("1 / 0", 1), ("sys.exit(0)", 0), ("signal.raise_signal(11)", 139)]
)
def test_a_fault_ends_one_attempt_and_the_next_loads_afresh(worker, fault, code):
    command = worker.script(SERVES)
    _, b, c = worker.run(do("a", command), do("b", command, fault), do("c", command))
    assert (b["code"], b.get("unready"), c["code"], c.get("message")) == (code, None, 0, None)
    assert ("ZeroDivisionError" in b.get("message", "")) == (code == 1)
    assert worker.output("c") == ["load", "done"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "is_kept"),
    [
        (HEEDS, True),
        ("print('ready', flush=True); time.sleep(60)", False),
        (
            "signal.pthread_sigmask(0, [15]); print('ready', flush=True); signal.sigwait([15])",
            False,
        ),
    ],
    ids=["heeds", "dies", "has its own handling"],
)
def test_a_stop_keeps_only_a_script_that_asks_should_stop(worker, code, is_kept):
    command = "cd . && " + shlex.join(worker.script(SERVES))
    worker.tell(do("a", command, "trial.should_stop()"), do("b", command, code))
    worker.await_line("ready")
    b, c = worker.run({"id": "b", "stop": True}, do("c", command, "assert not trial.should_stop()"))
    assert (b["stopped"], c["code"]) == (True, 0)
    assert worker.output("c") == ["load"] * (not is_kept) + ["done"]


@pytest.mark.slow
def test_a_signal_or_a_death_between_attempts_does_not_harm_the_next(worker):
    wrapper = "import subprocess, sys, time; subprocess.call(sys.argv[1:]); time.sleep(60)"
    command = [worker.python, "-S", "-c", wrapper, *worker.script(SERVES)]
    worker.run(do("a", command, "print(os.getpid())"))
    pid = int(worker.output("a")[1])
    os.kill(pid, signal.SIGTERM)
    worker.run(do("b", command, "print(trial.should_stop())"))
    os.kill(pid, signal.SIGKILL)
    (c,) = worker.run(do("c", command))
    assert worker.output("b") == ["False", "done"]
    assert (c["code"], worker.output("c")[-2:]) == (0, ["load", "done"])
    worker.process.terminate()  # Or the wrapper would use up the grace period.


def test_sigterm_to_the_worker_lets_the_script_end_by_itself(worker):
    command = worker.script(SERVES + "    sys.exit(5)")
    worker.tell(do("a", command), do("b", command, HEEDS), do("c", command))
    worker.await_line("ready")
    worker.process.terminate()
    assert (worker.await_exit(), worker.answer("b")["terminated"]) == (5, True)
    assert worker.events[-1] == "end b"


@pytest.mark.slow
def test_a_wrapper_that_closes_descriptors_and_a_fork_that_returns_do_no_harm(worker):
    wrapper = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"
    command = [worker.python, "-S", "-c", wrapper, *worker.script(SERVES)]
    worker.run(do("a", command, "os.fork() and os.wait()"), do("b", command))
    assert (worker.output("a"), worker.output("b")) == (["load", "done", "done"], ["done"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "env", "why"),
    [
        ("{run} {x}", {}, "its command differs"),
        ("{run}", {"LR": "$(SWEEPLET_TRIAL)"}, "its variable LR differs"),
        ("{run} | cat", {}, "its output goes through another program"),
        ("{run} & {run}; wait", {}, "several of its processes"),
        ("exec {run} $SWEEPLET_TRIAL", {}, "it reads SWEEPLET_TRIAL as it loads"),
    ],
)
def test_a_script_that_cannot_be_reused_is_loaded_afresh_and_says_why(worker, shape, env, why):
    run = shlex.join(worker.script(SERVES))
    meet = "open(f'{os.getppid()}-{os.getpid()}', 'w')\n"
    meet += (
        "while sum(n.startswith(f'{os.getppid()}-') for n in os.listdir()) < 2: time.sleep(0.01)"
    )
    code = meet if "&" in shape else ""
    worker.run(*(do(x, shape.format(run=run, x=x), code, env=env) for x in "ab"))
    said, *rest = worker.output("b")
    assert said.startswith(SCRIPT_RELOADED + why)
    assert (
        sorted(rest)
        == sorted(worker.output("a"))
        == sorted(["done", "load"] * shape.count("{run}"))
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    ["{run} && echo eval", "{run}\necho eval", "sh -c '{run}'; echo eval", "exec sh both.sh"],
)
def test_what_a_shell_runs_after_the_script_is_part_of_each_attempt(worker, shape):
    run = shlex.join(worker.script(SERVES))
    (worker.root / "both.sh").write_text(f"{run}\necho eval")
    worker.run(*(do(x, shape.format(run=run)) for x in "ab"))
    said, *rest = worker.output("b")
    assert said.startswith(SCRIPT_RELOADED + "a shell may run more after it")
    assert rest == worker.output("a") == ["load", "done", "eval"]


@pytest.mark.slow
def test_a_shell_is_noticed_on_any_system(any_worker):
    worker = any_worker
    run = shlex.join(worker.script(SERVES))
    worker.run(*(do(x, f"{run}; echo eval") for x in "ab"))
    assert worker.output("b")[0].startswith(SCRIPT_RELOADED + "a shell may run more after it")


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["set -e\ncd .\n{run} \\\n  --name 'a b'\n", "exec {run} $PWD"])
def test_a_shells_last_command_stays_loaded(worker, shape):
    run = shlex.join(worker.script(SERVES))
    worker.run(*(do(x, shape.format(run=run)) for x in "ab"))
    assert worker.output("b") == ["done"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("read", "seen"),
    [
        ("os.environ['SWEEPLET_TRIAL']", ["load", "b"]),
        ("os.environ.copy() and os.getenv('SWEEPLET_TRIAL')", ["load", "b"]),
        ("os.environ.copy() and os.getenv('SWEEPLET_TERMINATION_LOG') and 'same'", ["same"]),
    ],
)
def test_a_script_that_read_its_attempts_variable_as_it_loaded_is_loaded_afresh(worker, read, seen):
    command = worker.script(f"print('load'); name = {read}; trial.serve(lambda: print(name))")
    worker.run(attempt("a", command), attempt("b", command))
    said = [f"{SCRIPT_RELOADED}it reads SWEEPLET_TRIAL as it loads. Read it in the served function"]
    assert worker.output("b") == said * ("load" in seen) + seen


@pytest.mark.slow
@pytest.mark.parametrize("call", ["param('x', 1)", "seed()", "fidelity(1)", "restore()"])
def test_a_script_that_asks_before_serve_is_loaded_afresh(worker, call):
    command = worker.script(f"print('load'); trial.{call}; trial.serve(lambda: None)")
    env = {"SWEEPLET_CHECKPOINT_DIR": f"{worker.root}/checkpoint"}
    worker.run(*(attempt(x, command, env=env, checkpoint=f"{worker.root}/{x}") for x in "ab"))
    said, *rest = worker.output("b")
    assert (said.startswith(SCRIPT_RELOADED + "it reads SWEEPLET_"), rest) == (True, ["load"])


@pytest.mark.slow
def test_a_failure_is_one_of_loading_only_if_the_script_is_known_to_serve(worker):
    worker.start(FAILURES_BEFORE_RETURN=100)
    worker.script("trial.serve(train)\nif", "serves.py")
    worker.script("# trial.serve(train)\n'trial.serve(train)'", "plain.py")
    commands = {
        "false ./serves.py": "load",
        "false -m serves": "load",
        "false -c 'trial.serve(f)'": "load",
        "true serves.py": None,
        "false plain.py absent.py": None,
        "false # serves.py trial.serve(f)": None,
    }
    ends = worker.run(*(attempt(command, command) for command in commands))
    assert {end["id"]: end.get("unready") for end in ends} == commands
    command = worker.script("open('once', 'x'); getattr(trial, 'serve')(lambda: 1 / 0)")
    ends = worker.run(attempt("a", command), attempt("b", command))
    assert [(end["code"], end.get("unready")) for end in ends] == [(1, None), (1, "load")]


@pytest.mark.slow
def test_each_attempt_saves_and_inherits_at_its_own_url(worker, bucket):
    def launch(id_, folder, code, **options):
        env = {"SWEEPLET_CHECKPOINT_DIR": f"{bucket.url}/{folder}"}
        return do(id_, command, code, env=env, **options)

    worker.start(env=bucket.env)
    command = [word for word in worker.script(SERVES) if word != "-S"]
    save = "print(trial.restore())\nwith trial.save({}) as to: (to / 'model').write_text('{}')"
    show = "found = trial.restore(); print(found.step, (found.path / 'model').read_text())"
    inherit = [worker.python, f"{worker.root}/runner", "inherit"]
    worker.run(
        launch("a", "1-1", save.format(1, "first")),
        launch("b", "2-1", save.format(2, "second")),
        launch("c", "1-1", show),
        launch("d", "3-1", show, prepare=[*inherit, f"{bucket.url}/2-1", f"{bucket.url}/3-1"]),
    )
    assert [worker.output(id_) for id_ in "abcd"] == [
        ["load", "None", "done"],
        ["None", "done"],
        ["1 first", "done"],
        ["2 second", "done"],
    ]


@pytest.mark.slow
def test_it_runs_on_python_3_9(worker):
    tool = [Path(__file__).parents[2] / "hack/tool", "python3.9"]
    found = subprocess.check_output([*tool, "-c", "import sys; print(sys.executable)"], text=True)
    worker.python = found.strip()
    test_nothing_of_one_attempt_reaches_the_next(worker)


@pytest.mark.slow
@pytest.mark.parametrize("spoil", ["sys.stdout.close()", "sys.stdout = open(os.devnull, 'w')"])
def test_an_attempt_that_spoils_a_stream_leaves_the_next_its_own(worker, spoil):
    command = worker.script("""
        def train():
            print("began")
            exec(trial.param("do", ""))
        trial.serve(train)
    """)
    ends = worker.run(do("a", command, spoil), do("b", command))
    assert [(end["code"], end["served"]) for end in ends] == [(0, True), (0, True)]
    assert worker.output("b")[-1] == "began"
