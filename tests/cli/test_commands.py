"""The commands, against a server on loopback."""

import csv
import io
import json
import os
import shutil
import sys
from dataclasses import replace

import pytest

from sweeplet.cli.main import complete_for_kubectl
from sweeplet.operations.code.bundle import pack
from tests.client.server import Refusal, condition, failed, ran
from tests.sim.world import manifest

NASTY = "\x1b]0;title\x07\x1b[2J[bold]a[/nope] :smile:\x9b"
HARMLESS = "[bold]a[/nope] :smile:"
GROUP = {"reason": "Error", "cause": "c1", "message": NASTY, "count": 1, "trials": "1"}


@pytest.mark.parametrize(
    ("args", "namespace"),
    [
        ("results", "ml"),
        ("-n a results", "a"),
        ("results -n a", "a"),
        ("-n a results --namespace=b", "b"),
        ("--context other results", "other"),
    ],
)
def test_kubectls_flags_go_before_or_after_the_command(server, sweeplet, args, namespace):
    sweeplet(*args.split())
    assert server.calls[0][2]["namespace"] == namespace


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "refusal", "code", "words"),
    [
        ("status", (0,), 1, "no answer from the API server"),
        ("status exp", (404, "404 page not found"), 1, "no Sweeplet CRDs"),
        ("status", (403, 'User "a" cannot list resource'), 1, "Ask for that right"),
        ("status", (401, "the token has expired"), 1, "Log in again"),
        ("resume exp", (400, "policy: Unauthorized image"), 1, "policy: Unauthorized image"),
        ("resume exp", (422, "{}" * 2000 + ": strict decoding error: unknown x"), 1, ": unknown x"),
        ("status --kubeconfig absent", None, 1, "cannot use the kubeconfig absent"),
        ("status nope", None, 1, "no Experiment nope in namespace ml"),
        ("status a/../b", None, 1, "is not a name"),
        ("status -o yaml", None, 2, "See: sweeplet status --help"),
        ("best", None, 1, "no trial of exp has a result"),
        ("logs 7", None, 1, "no Trial exp-7"),
        ("logs 1 --attempt 5", None, 1, "no attempt 5 on record. It has: 1"),
        ("retry exp 3-1", None, 1, "Write as in 1,2,15-20"),
        ("retry exp --reason Oom", None, 1, "Its failures are: Error (c1)"),
        ("retry exp --set lr", None, 2, "--set takes NAME=VALUE"),
        ("stop exp", None, 2, "say which trials"),
        ("extend exp --trials 2", None, 1, "no budget.trials to extend"),
        ("cp all out", None, 1, "set spec.checkpoints"),
        ("run -f absent.yaml", None, 1, "absent.yaml"),
    ],
)
def test_each_mistake_gets_one_line(server, sweeplet, args, refusal, code, words):
    def refuse(*_):
        if refusal:
            raise Refusal(*refusal)

    server.experiment(status={"failures": [GROUP]})
    server.trial(1, **failed())
    server.before = refuse
    result = sweeplet(*args.split())
    assert (result.code, result.out, result.err.count("\n")) == (code, "", 1)
    assert result.err.startswith("error: ")
    assert words in result.err


@pytest.mark.parametrize(
    ("status", "code"),
    [
        ({}, 0),
        ({"trials": {"failed": 1}, "failures": [GROUP]}, 3),
        ({"phase": "Failed"}, 4),
        ({"phase": "Halted", "failures": [GROUP]}, 4),
        ({"phase": "Pending", "conditions": [condition("Stalled", "InvalidSpec")]}, 5),
    ],
)
def test_run_tells_the_outcome_by_its_exit_code(server, sweeplet, tmp_path, status, code):
    server.experiment(status=status)
    (tmp_path / "exp.yaml").write_text(json.dumps(manifest()))
    result = sweeplet("run", "-f", tmp_path / "exp.yaml")
    assert result.code == code
    assert result.out.startswith("experiment.sweeplet.dev/exp unchanged\nexp ")
    assert ("1 trial failed. See why" in result.out) == (code == 3)
    assert "\x1b" not in result.out + result.err


def test_status_shows_the_pace_and_the_recoveries(server, sweeplet):
    status = {"phase": "Running", "conditions": [], "trials": {"succeeded": 1, "running": 1}}
    server.experiment(
        status=status | {"clock": {"seconds": 60}},
        parameters=None,
        search=None,
        budget={"trials": 4},
    )
    server.trial(1, counters={"disruptions": 2})
    server.trial(2, phase="Running", step=7, value=0.25)
    words = " ".join(sweeplet("status").out.split())
    assert "1/4 trials in 1m, about 3m left" in words
    assert "Recoveries 2 attempts" in words
    assert "exp-2 Running 1 7 0.25" in words


@pytest.mark.parametrize("args", ["status", "failures", "best", "results", "logs 1", "logs 2"])
def test_text_from_trials_stays_text(server, sweeplet, args):
    best = {"trial": "exp-2", "value": 1, "parameters": {"x": NASTY}}
    parameters = [{"name": "x", "type": "Choice", "values": [NASTY]}]
    server.experiment(status={"failures": [GROUP], "best": best}, parameters=parameters)
    server.trial(1, {"x": NASTY}, **failed(NASTY, log=NASTY, pod="gone"))
    server.trial(2, {"x": NASTY}, value=1, attempts=[ran(outcome="Completed")])
    server.put("pods", {"metadata": {"name": "p"}, "spec": {"containers": []}})
    server.log = b"\xff\n" + NASTY.encode()
    code, out, _ = sweeplet(*args.split())
    assert code == 0
    assert HARMLESS in out
    assert out.replace("\n", "").isprintable()


def test_no_csv_cell_is_a_formula_and_numbers_stay_numbers(server, sweeplet):
    values = ["=1+1", " @SUM(A1)", "-2+3", "\t+cmd", "a\r=b", -1e-07, NASTY]
    server.experiment(parameters=[{"name": "x", "type": "Choice", "values": values}])
    for number, value in enumerate(values, start=1):
        server.trial(number, {"x": value}, value=-0.5)
    rows = list(csv.DictReader(io.StringIO(sweeplet("results", "-o", "csv").out)))
    expected = ["'=1+1", "' @SUM(A1)", "'-2+3", "'\t+cmd", "a\n=b", "-1e-07", HARMLESS]
    assert [row["params.x"] for row in rows] == expected
    assert {row["value"] for row in rows} == {"-0.5"}
    assert [row["params.x"] for row in json.loads(sweeplet("results", "-ojson").out)] == values


def test_failures_suggests_a_command_that_works(server, sweeplet):
    server.experiment()
    server.trial(1, **failed())
    for number in (2, 3):
        resources = {"limits": {"memory": "1Gi"}}
        server.trial(number, **failed(reason="OutOfMemory", cause="c2", resources=resources))
    command = json.loads(sweeplet("failures", "-n", "ml", "-o", "json").out)[0]["retry"]
    assert command == "sweeplet retry exp --cause c2 --memory 2Gi -n ml"
    assert (
        sweeplet(*command.split()[1:], "--dry-run").out
        == "Would retry trials 2,3 with memory=2Gi\n"
    )
    assert not server.writes
    assert sweeplet(*command.split()[1:]).out.startswith("Trials 2,3: Done\n")


@pytest.mark.parametrize("outcome", ["Completed", "Stopped", "Preempted"])
def test_keeping_jobs_is_advised_only_where_it_would_have_kept_the_pod(server, sweeplet, outcome):
    server.experiment()
    server.trial(1, attempts=[ran(outcome=outcome)])
    assert ("keepJobs" in sweeplet("logs", "1").err) == (outcome == "Completed")


def test_the_pod_of_a_failed_init_container_is_not_said_to_be_gone(server, sweeplet):
    server.experiment()
    server.trial(1, **failed(reason="StartFailed", log="no data", startedAt=None))
    result = sweeplet("logs", "1")
    assert result.out == "no data\n"
    assert "never started" in result.err
    assert "gone" not in result.err


def test_a_refused_manifest_gets_only_its_own_faults(server, sweeplet, tmp_path):
    def refuse(*_):
        raise Refusal(
            422,
            '"exp" is invalid: [spec.a: Required value, <nil>: Invalid value: null: some '
            "validation rules were not checked because the object was invalid; correct the "
            "existing errors to complete validation]",
        )

    server.before = refuse
    (tmp_path / "exp.yaml").write_text(json.dumps(manifest()))
    result = sweeplet("run", "-f", tmp_path / "exp.yaml")
    assert result.err == 'error: "exp" is invalid: [spec.a: Required value]\n'


def test_a_refused_request_is_an_error(server, sweeplet):
    server.experiment()
    server.trial(1)
    assert sweeplet("stop", "exp-1") == (1, "", "error: trial 1: Refused\n")


def test_extend_counts_from_what_is_spent(server, sweeplet):
    status = {"lastTrialNumber": 7, "clock": {"seconds": 90}}
    server.experiment(status=status, budget={"trials": 5, "duration": "1m"})
    sweeplet("extend", "exp", "--trials", 3, "--duration", "1h")
    assert server.spec["budget"] == {"trials": 10, "duration": "1h1m30s"}


def test_cp_removes_a_pod_that_cannot_start(server, sweeplet, tmp_path):
    def kubelet(*_):
        waiting = {"name": "copy", "state": {"waiting": {"reason": "ErrImagePull"}}}
        for pod in server.objects["pods"].values():
            pod["spec"]["nodeName"], pod["status"] = "n", {"containerStatuses": [waiting]}

    server.experiment(checkpoints={"claimName": "c"})
    checkpoint = {"claimName": "c", "path": "exp/1-1"}
    server.trial(1, checkpoint=checkpoint, overrides={"image": "fixed:2"}, attempts=[ran()])
    server.before = kubelet
    assert "(ErrImagePull). Name an image" in sweeplet("cp", "exp-1", tmp_path).err
    (container,) = server.writes[0][1]["spec"]["containers"]
    assert (container["image"], container["volumeMounts"][0]["readOnly"]) == ("fixed:2", True)
    assert not server.objects["pods"]


@pytest.mark.parametrize(
    ("words", "offer"),
    [(["sus"], "suspend"), (["retry", "--mem"], "--memory"), (["best", ""], "exp")],
)
def test_kubectl_can_complete(server, monkeypatch, capsys, words, offer):
    server.experiment()
    monkeypatch.setattr("os.environ", dict(os.environ))
    monkeypatch.setattr(sys, "argv", ["kubectl_complete-sweeplet", *words])
    complete_for_kubectl()
    assert capsys.readouterr().out.split() == [offer, ":0"]


def test_run_warns_of_what_yaml_reads_otherwise_than_it_looks(sweeplet, tmp_path):
    (tmp_path / "exp.yaml").write_text("kind: A\nvalues: [no]\n---\nkind: B\n")
    assert sweeplet("run", "-f", tmp_path / "exp.yaml").err.startswith("warning: ")


@pytest.mark.parametrize("command", ["status", "results", "failures", "report"])
def test_objects_of_a_later_release_are_shown(server, sweeplet, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.experiment()
    search = {"sampler": {"name": "Later"}, "scheduler": {"name": "Latest"}}
    spec = {
        "search": search,
        "later": 1,
        "budget": {"trials": 2},
        "fidelity": {"name": "e", "max": 9},
    }
    server.update("experiments", "exp", spec=spec, status={"phase": "Frozen"})
    server.trial(1)
    server.update("trials", "exp-1", spec={"tutor": 1}, status={"phase": "Frozen"})
    result = sweeplet(command, "exp", *(["-o", "page.html"] if command == "report" else []))
    assert result.code == 0, result.err
    assert command not in ("status", "results") or "Frozen" in result.out


def test_an_experiment_that_would_be_misread_is_refused(server, sweeplet):
    server.experiment()
    server.update("experiments", "exp", spec={"objectives": [{"metric": "a", "direction": "Near"}]})
    assert "Near of spec.objectives[0].direction is unknown). Upgrade" in sweeplet("results").err


@pytest.mark.parametrize("command", [["report"], ["export"], ["export", "--to", "tensorboard"]])
def test_a_tilde_that_names_no_user_is_part_of_the_name(
    server, sweeplet, tmp_path, monkeypatch, command
):
    server.experiment()
    monkeypatch.chdir(tmp_path)
    assert sweeplet(*command, "-o", "~draft").code == 0
    assert (tmp_path / "~draft").exists()


@pytest.mark.slow
def test_what_the_commands_write_into_the_project_is_not_sent_as_code(server, sweeplet, tmp_path):
    server.experiment()
    server.trial(1, value=1, metrics={"loss": 1}, attempts=[ran()])
    (folder := tmp_path / "project").mkdir()
    (folder / "index.html").write_text("<title>Sweeplet</title>")
    (folder / "broken.tar.gz").write_bytes(b"\x1f\x8b\x08 and no more")
    shutil.make_archive(folder / "data", "gztar", folder, "index.html")
    before = pack(folder)
    assert before.files == ("broken.tar.gz", "data.tar.gz", "index.html")
    assert sweeplet("report", "-o", folder / "exp.html").code == 0
    assert sweeplet("export", "-o", folder / "exp.tar.gz").code == 0
    assert sweeplet("export", "--to", "tensorboard", "-o", folder / "runs").code == 0
    assert pack(folder) == replace(before, own_output=("exp.html", "exp.tar.gz"))
