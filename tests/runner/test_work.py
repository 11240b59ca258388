"""A worker with commands that know nothing of it."""

import json
import shlex
import signal
from contextlib import suppress

import psutil
import pytest

from sweeplet.protocol.pod import LOG_NOT_KEPT
from sweeplet.protocol.references import expand
from sweeplet.workload.worker import build_worker_job
from tests.behaviour.workers import on_workers
from tests.local.project import until
from tests.runner.pods import ADDED_BY_THE_SYSTEM
from tests.runner.workers import PREFIX, attempt

HANG = "echo ready; exec sleep 60"
AWAIT_GO = "echo ready; until [ -e go ]; do sleep 0.01; done"


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def test_attempts_run_in_order_each_with_its_output_code_and_message(worker):
    first = attempt("a", 'printf out; echo err >&2; echo why >"$SWEEPLET_TERMINATION_LOG"; exit 3')
    a, b = worker.run(first, attempt("b", "echo $SWEEPLET_TRIAL"))
    assert worker.events == ["begin a", "end a", "begin b", "end b"]
    assert (worker.output("a"), a["code"], a["message"]) == (["err", "out"], 3, "why\n")
    assert (worker.output("b"), b["code"], b.get("message"), b["count"]) == (["b"], 0, None, 2)
    assert a["startedAt"] <= a["finishedAt"] <= b["startedAt"]


def test_an_id_runs_once_however_the_queue_comes_and_goes(worker):
    file, once = worker.root / "queue/queue.json", attempt("a", "true")
    file.touch()
    worker.start()
    worker.run(once)
    file.unlink()
    worker.run(attempt("b", "true"))
    worker.run(once, attempt("c", "true"))
    assert worker.events == [f"{event} {id_}" for id_ in "abc" for event in ("begin", "end")]


def test_references_are_expanded_as_by_the_kubelet(worker):
    worker.start(env={"A": "1"})
    words = ["$(A)", "$(B)", "$$(A)", "$(NONE)", "$(SWEEPLET_POD_UID)", "$$$", "$(A"]
    worker.run(attempt("a", ["echo", *words], env={"B": "$(A)$(C)", "C": "late", "A": "$(A)2"}))
    assert worker.output("a") == ["12 1$(C) $(A) $(NONE) $(SWEEPLET_POD_UID) $$ $(A"]


def test_a_variable_of_the_image_is_no_more_expanded_than_by_the_kubelet(worker):
    words = ["echo", "$(PATH)", "$(FROM_SECRET)", "$(LOGS)", "$(ls -l)"]
    env = [{"name": "LOGS", "value": "$(HOME)/${params.x}"}]
    job = build_worker_job(on_workers(command=words, env=env), "worker")
    known = {"FROM_SECRET": "s"}
    for entry in job["spec"]["template"]["spec"]["containers"][0]["env"]:
        if "value" in entry:
            known[entry["name"]] = expand(entry["value"], known)
    worker.start(env=known | {"HOME": "/root"})
    worker.run(attempt("a", words, env={"LOGS": "$(HOME)/1"}))
    assert worker.output("a") == ["$(PATH) s $(HOME)/1 $(ls -l)"]


def test_a_command_sees_its_own_variables_and_none_of_the_runners(worker):
    worker.run(
        attempt("a", "true", env={"FIRST": "1"}), attempt("b", ["env"], env={"PYTHONPATH": "x"})
    )
    seen = dict(line.split("=", 1) for line in worker.output("b"))
    assert seen.pop("PYTHONPATH") == f"x:{worker.root}/runner/lib"
    own = {"TRIAL", "ATTEMPT", "PARAMS", "TERMINATION_LOG", "WORKER_SOCKET", "WORKER_VERSION"}
    assert set(seen) - ADDED_BY_THE_SYSTEM == {"PATH", *(f"SWEEPLET_{name}" for name in own)}


def test_a_mark_breaks_no_line_and_is_repeated_while_its_id_is_listed(worker):
    worker.start(REPEAT_SECONDS=0.05)
    worker.run(attempt("old", "true"), attempt("a", "exit 2"))
    worker.tell({"id": "a"}, attempt("b", f"printf loss=; ({AWAIT_GO}) >&2; echo 1"), {"id": "c"})
    worker.await_line("ready")
    del worker.marks[:]
    worker.await_mark(lambda mark: mark["id"] == "c" and mark.get("again"))
    repeats = {(m["id"], m["event"], m.get("code")) for m in worker.marks}
    assert repeats - {("b", "begin", None)} <= {("a", "end", 2), ("c", "return", None)}
    assert worker.await_mark(lambda mark: mark["id"] == "b")["again"]
    assert worker.answer("a")["again"]
    (worker.root / "go").touch()
    worker.answer("b")
    assert worker.output("b") == ["ready", "loss=1"]


def test_a_trial_cannot_print_a_mark_or_one_that_is_too_long(worker):
    forged = PREFIX + json.dumps({"event": "end", "id": "a", "code": 0})
    script = f"""
        printf %s '{forged[:9]}'; echo '{forged[9:]}'; head -c 200000 /dev/zero | tr '\\0' x
        (head -c 5000 /dev/zero; printf end) >$SWEEPLET_TERMINATION_LOG; exit 1"""
    (end,) = worker.run(attempt("a", script))
    assert (end["code"], end["message"]) == (1, "?" * 4093 + "end")
    assert worker.output("a")[1:] == ["x" * 200_000]
    assert worker.message.read_text() == ""


def test_a_stop_ends_one_attempt_and_a_withdrawal_returns_only_those_that_wait(worker):
    worker.tell(attempt("a", HANG), *(attempt(id_, "true") for id_ in "bcd"))
    worker.await_line("ready")
    worker.tell({"id": "a"}, {"id": "b"}, attempt("c", "true") | {"stop": True})
    worker.answer("c")
    a, e = worker.run({"id": "a", "stop": True}, attempt("e", "true"))
    assert worker.events == ["begin a", "return b", "return c", "end a", "begin e", "end e"]
    assert (a["code"], a["stopped"], e["code"], e.get("stopped")) == (143, True, 0, None)


def test_an_attempt_that_is_no_longer_listed_is_killed_after_the_grace(worker):
    worker.start(grace=0.05)
    worker.tell(attempt("a", f"trap '' TERM; {HANG}"))
    worker.await_line("ready")
    worker.run(attempt("b", "true"))
    assert (worker.answer("a")["code"], worker.answer("a")["stopped"]) == (137, True)


@pytest.mark.slow
def test_what_a_command_leaves_running_is_killed(any_worker):
    command = any_worker.script("""
        os.setsid()
        if pid := os.fork():
            print(pid, flush=True)
            open("go", "w")
        time.sleep(60)
    """)
    any_worker.run(attempt("a", f"{shlex.join(command)} & {AWAIT_GO}"))
    (pid,) = filter(str.isdigit, any_worker.output("a"))
    until(lambda: not is_alive(int(pid)), seconds=10)


@pytest.mark.slow
def test_a_command_that_cannot_be_run_has_the_words_of_a_pod_of_its_own(worker, pods):
    a, b = worker.run(attempt("a", ["nowhere"]), attempt("b", ["echo", "\0"]))
    code, _, _ = pods.run(["nowhere"])
    assert (a["code"], a["message"]) == (code, pods.message.read_text())
    assert a["unready"] == b["unready"] == "command"


def test_each_attempt_has_its_own_directory_preparation_and_kept_log(worker):
    def launch(id_, prepare):
        place = {"checkpoint": f"{worker.root}/files/{id_}", "logs": f"{worker.root}/logs/{id_}"}
        return attempt(id_, "ls checkpoint/", prepare=prepare, maxLogBytes=10_000, **place)

    ends = worker.run(
        launch("a", ["touch", "checkpoint/$(SWEEPLET_TRIAL)"]),
        launch("b", ["touch", "checkpoint/b"]),
        launch("c", ["false"]),
        attempt("d", "test ! -e checkpoint", logs="/dev/null/logs", maxLogBytes=10_000),
    )
    assert [(end["code"], end.get("unready")) for end in ends[2:]] == [(1, "prepare"), (0, None)]
    for id_ in "ab":
        kept = [path.read_text() for path in sorted(worker.root.glob(f"logs/{id_}/1-pod/*"))]
        assert kept == [f"{id_}\n", ""]
    assert worker.output("d")[0].startswith(LOG_NOT_KEPT)


def test_what_waits_is_returned_after_three_failures_in_a_row(worker):
    ends = worker.run(*(attempt(str(n), f"exit {code}") for n, code in enumerate("11011100")))
    assert [end["event"] for end in ends] == ["end"] * 6 + ["return"] * 2
    assert worker.run(attempt("later", "true"))[0]["code"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("reason", [{"leave": "now"}, {"maxTrials": 1}])
def test_a_worker_finishes_its_attempt_and_returns_the_rest_before_it_leaves(worker, reason):
    attempts = attempt("a", AWAIT_GO), attempt("b", "true")
    worker.tell(*attempts)
    worker.await_line("ready")
    worker.tell(*attempts, **reason)
    worker.answer("b")
    (worker.root / "go").touch()
    assert (worker.await_exit(), worker.events) == (0, ["begin a", "return b", "end a"])


def test_an_abandoned_worker_leaves(worker):
    worker.start(ABANDONED_SECONDS=0.05)
    assert (worker.await_exit(), worker.lines) == (0, [])


def test_sigterm_leaves_the_verdict_to_the_pod(worker):
    script = f"trap 'echo last >$SWEEPLET_TERMINATION_LOG; exit 7' TERM; {AWAIT_GO}"
    worker.tell(attempt("a", script), attempt("b", "true"))
    worker.await_line("ready")
    worker.process.terminate()
    assert (worker.await_exit(), worker.events) == (7, ["begin a", "end a"])
    assert worker.marks[-1]["terminated"]
    assert worker.message.read_text() == "last\n"


def test_an_idle_worker_keeps_no_signal_for_later_and_ends_well_on_sigterm(worker):
    worker.run(attempt("a", "true"))
    worker.process.send_signal(signal.SIGUSR1)
    assert worker.run(attempt("b", "true"))[0]["code"] == 0
    worker.process.terminate()
    assert worker.await_exit() == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("counter", "ending", "code"),
    [
        ("unused", "kill -9 $$", 137),
        ("memory.events", "true", 0),
        ("memory/memory.oom_control", "false", 1),
    ],
)
def test_a_kill_for_want_of_memory_leaves_the_verdict_to_the_pod(worker, counter, ending, code):
    (worker.root / "cgroup/memory").mkdir(parents=True)
    (worker.root / "cgroup" / counter).write_text("oom_kill_disable 0\noom_kill 1\n")
    script = f"echo oom_kill 2 >cgroup/{counter}; echo last >$SWEEPLET_TERMINATION_LOG; {ending}"
    worker.tell(attempt("a", "true"), attempt("b", script), attempt("c", "true"))
    assert (worker.await_exit(), worker.events) == (code, ["begin a", "end a", "begin b"])
    assert worker.message.read_text() == "last\n"
