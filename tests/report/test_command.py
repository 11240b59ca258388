"""`sweeplet report`, against a server on loopback."""

import json
import os
import socket

import pytest
from typer.testing import CliRunner

from sweeplet.cli.main import app
from sweeplet.client import Client, SweepletError
from tests.client.server import failed
from tests.sim.world import template


@pytest.fixture
def run(server, monkeypatch, tmp_path):
    server.experiment()
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(
        app, ["report", *arguments], catch_exceptions=False
    )


def test_it_writes_a_file_named_for_the_experiment_or_to_stdout(run, tmp_path):
    assert run().stdout.startswith("Wrote exp.html")
    assert (tmp_path / "exp.html").read_bytes().startswith(b"<!doctype html>")
    assert run("exp", "-o", "-").stdout.startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["other"], "no Experiment other"),
        (["-o", "no/such.html"], "cannot write no/such.html: No such file"),
        (["exp", "7"], "no Trial exp-7"),
        (list("abcdefghi"), "at most 8"),
        (["-o", "json"], "sweeplet results"),
        (["--serve", "-o", "a.html"], "either --serve or --output"),
        (["--port", "8000"], "Add --serve"),
        (["--serve", "--port", "70000"], "no port 70000"),
    ],
)
def test_bad_input_gets_one_line(run, arguments, words):
    result = run(*arguments)
    (line,) = result.stderr.splitlines()
    assert result.exit_code != 0
    assert words in line


def view_of(page):
    return json.loads(page.partition('type="application/json">')[2].partition("</script>")[0])[
        "view"
    ]


def test_it_takes_several_experiments_and_trials_by_name_or_number(run, server):
    server.experiment("other", parallelism=7)
    server.trial(1)
    server.trial(2)
    assert run("exp", "other").stdout.startswith("Wrote exp-vs-other.html")
    view = view_of(run("other", "exp-2", "1", "-o", "-").stdout)
    assert [each["summary"]["name"] for each in view["reports"]] == ["other", "exp"]
    assert view["chosen"] == ["exp-2", "exp-1"]
    assert [path for path, _ in view["contrast"]["differences"]] == ["parallelism"]


def test_the_client_writes_the_same_page_from_names_and_rows(run, server, tmp_path):
    server.experiment("other")
    server.trial(1)
    server.trial(2, **failed())
    with Client(context="ml") as client:
        assert client.report("exp", "other").samefile(tmp_path / "exp-vs-other.html")
        page = client.report(client.dataframe("exp")[::-1], output=tmp_path / "a.html").read_text()
        assert view_of(client.report("exp", [2, 1]).read_text()) == view_of(page)
        table = client.dataframe("exp")[::-1]
        assert view_of(client.report("exp", table[["seed"]]).read_text()) == view_of(page)
        with pytest.raises(SweepletError, match="nothing to report"):
            client.report(table[table.phase == "Pruned"])
    assert view_of(page) == view_of(run("exp", "2", "1", "--context", "ml", "-o", "-").stdout)


def test_every_command_on_the_page_reaches_the_same_cluster(run, server):
    server.experiment(status={"message": "To retry them: kubectl annotate swtrial -n ml"})
    server.trial(1, **failed())
    (report,) = view_of(run("--context", "ml", "-o", "-").stdout)["reports"]
    assert report["failures"]["groups"][0]["retry"].endswith(" -n ml --context ml")
    assert report["flags"] == " -n ml --context ml"
    assert "kubectl --context ml annotate" in report["summary"]["message"]


def test_a_port_in_use_gets_one_line(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        (line,) = run("--serve", "--port", str(taken.getsockname()[1])).stderr.splitlines()
    assert "Choose another with --port" in line


def test_a_comparison_has_no_row_for_an_empty_parent(run, server):
    server.experiment("other", budget={})
    server.experiment("third", budget={"trials": 77})
    contrast = view_of(run("other", "third", "-o", "-").stdout)["contrast"]
    assert [path for path, _ in contrast["differences"]] == ["budget.trials"]


def test_a_comparison_says_that_secrets_differ_and_not_what_they_are(run, server):
    for name, secret in {"exp": "hunter", "other": "swordfish"}.items():
        script = f"export DB_PASS={secret}; t --db-password {secret} --max-tokens 5 --to {name}"
        pod = template(
            command=["sh", "-c", script],
            args=["--wandb-key", secret, f"https://me:{secret}@example.org/a"],
            env=[{"name": "ANY", "value": secret}],
            livenessProbe={"httpGet": {"httpHeaders": [{"name": "X", "value": secret}]}},
        )
        server.experiment(name, template=pod | {"metadata": {"annotations": {"a": secret}}})
    view = view_of(run("exp", "other", "-o", "-").stdout)
    assert "hunter" not in str(view)
    assert "swordfish" not in str(view)
    shown = {path.rpartition(".")[2]: texts for path, texts in view["contrast"]["differences"]}
    assert shown["value"] == ["*** (value 1)", "*** (value 2)"]
    assert shown["command"][1].endswith('--max-tokens 5 --to other"]')


def test_a_comparison_shows_a_late_difference_and_marks_the_winner(run, server):
    for name, value in {"exp": 2, "other": 1}.items():
        best = {"trial": f"{name}-1", "value": value, "parameters": {}}
        command = ["a b " * 2000, f"--epochs={value}", "c d " * 2000]
        server.experiment(name, status={"best": best}, template=template(command=command))
    contrast = view_of(run("exp", "other", "-o", "-").stdout)["contrast"]
    ((_, (one, other)),) = contrast["differences"]
    assert ("--epochs=2" in one, "--epochs=1" in other, len(one) < 1000) == (True, True, True)
    assert contrast["winners"] == [1]


def test_the_commands_on_a_page_from_an_archive_name_it(run, server):
    server.trial(1, **failed())
    with Client() as client:
        client.export("exp", "a b.tar.gz")
    (report,) = view_of(run("--archive", "a b.tar.gz", "-o", "-").stdout)["reports"]
    path = f"'{os.path.realpath('a b.tar.gz')}'"
    assert report["flags"] == f" --archive {path}"
    assert report["failures"]["restore"] == f"sweeplet restore {path} -n ml"
