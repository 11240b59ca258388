"""The client has every verb and option of the command line, and they do the same."""

import inspect
import json
from pathlib import Path

import pytest

from sweeplet.cli.main import COMMANDS, load_command
from sweeplet.client import Client, SweepletError
from tests.client.server import RETRY, STOP, failed, ran
from tests.sim.world import manifest, template

# The methods of a verb, where they are not named as it is.
METHODS = {
    "run": ["run", "apply"],
    "list": ["searches"],
    "status": ["experiment", "wait"],
    "logs": ["logs", "follow_logs"],
    "results": ["dataframe"],
    "report": ["report", "serve_report"],
    "cp": ["download"],
    "clean": ["clean", "clean_store"],
    "import": ["import_file"],
}
# What stands for an option or an argument in Python, where the name differs.
RENAMED = {
    "words": "command",
    "filename": "experiment",
    "experiment": "name",
    "numbers": "trials",
    "column": "columns",
    "values": "parameters",
    "file": "path",
    "archive": "load",
    "watch": "wait",
    "follow": "follow_logs",
    "serve": "serve_report",
    **dict.fromkeys(["memory", "cpu", "timeout", "image", "seed", "env", "discard"], "overrides"),
}
ONLY_FOR_PRINTING = {"failures": {"everything", "output"}, "run": {"detach"}} | {
    verb: {"output"} for verb in ("list", "status", "best", "results", "check")
}


@pytest.mark.parametrize("verb", sorted(COMMANDS.keys() - {"operator"}))
def test_the_client_has_each_verb_with_all_its_options(verb):
    methods = METHODS.get(verb, [verb])
    offered = {"load", "local", *methods, *inspect.signature(Client).parameters}
    for method in methods:
        offered.update(inspect.signature(getattr(Client, method)).parameters)
    options = {each.name for each in load_command(verb).params} - ONLY_FOR_PRINTING.get(verb, set())
    assert not {name for name in options if offered.isdisjoint({name, RENAMED.get(name)})}


def test_each_public_method_documents_its_arguments_and_has_an_example():
    for name, method in inspect.getmembers(Client, inspect.isroutine):
        if not name.startswith("_"):
            arguments = inspect.signature(method).parameters.keys() - {"self"}
            assert not [each for each in arguments if f"{each}: " not in method.__doc__], name
            assert "Example:" in method.__doc__, name


@pytest.fixture
def search(server, tmp_path, monkeypatch):
    """Trials 1 and 2 have failed, for different reasons."""
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    Path("src/train.py").write_text("")
    space = [{"name": "x", "type": "Int", "min": 1, "max": 9}]
    server.experiment(template=template(command=["python"]), parameters=space)
    server.trial(1, **failed())
    server.trial(2, **failed(reason="OutOfMemory", cause="c2"))


def test_a_dry_run_names_the_trials_and_changes_nothing(search, server, client):
    assert client.retry("exp", code="src", dry_run=True).keys() == {1, 2}
    assert client.retry("exp-2", dry_run=True).keys() == {2}
    assert client.retry("exp", [1], parameters={"x": 5}, dry_run=True).keys() == {1}
    assert not client.stop("exp", cause="c1", dry_run=True)[1].accepted
    assert not server.writes


def test_stop_chooses_by_reason_and_never_takes_all(search, server, client):
    with pytest.raises(SweepletError, match="say which trials"):
        client.stop("exp")
    assert client.stop("exp", reason="OutOfMemory").keys() == {2}
    assert server.writes[0][1]["metadata"]["annotations"] == {STOP: "true"}
    assert client.retry("exp-1").keys() == {1}
    assert server.writes[1][1]["metadata"]["annotations"] == {RETRY: "true"}


def test_a_reason_that_no_trial_has_is_told_at_the_callers_line(search, client):
    with pytest.warns(UserWarning, match="no such failure") as caught:
        assert client.retry("exp", reason="Oom") == {}
    assert caught[0].filename == __file__


def test_new_parameters_that_have_to_wait_are_warned_of(search, server, client):
    server.update("experiments", "exp", spec={"suspend": True})
    with pytest.warns(UserWarning, match="may have to wait, since the search is suspended"):
        client.retry("exp", [1], parameters={"x": 5})


def test_refused_parameters_leave_the_code_as_it_is(search, server, sweeplet):
    assert "cannot take those values" in sweeplet("retry", "exp", "--code=src", "--set=x=99").err
    assert not server.writes


def test_the_command_does_not_drop_code_in_silence(search, server, sweeplet):
    server.objects["trials"].clear()
    assert "the code was not sent" in sweeplet("retry", "exp", "--code", "src").err


def test_an_archive_takes_no_columns_and_is_not_exported_again(search, client):
    path = client.export("exp", logs=False)
    for wrong in ({"columns": {"x": "y"}}, {"decimal": ","}):
        with pytest.raises(SweepletError, match="is an archive"):
            client.add("exp", path, **wrong)
    with Client.load(path) as loaded, pytest.raises(SweepletError, match="an archive already"):
        loaded.export()


def test_the_files_of_a_deleted_experiment_are_listed_copied_and_removed(search, client, tmp_path):
    (folder := tmp_path / "store/old-00000000/1-1").mkdir(parents=True)
    (folder / "model").write_text("weights")
    url = f"file://{tmp_path}/store"
    with pytest.raises(SweepletError, match="The folders are: old-00000000/1-1"):
        client.download(None, "old-00000000/9-1", "out", url=url)
    assert (client.download(None, "old-00000000/1-1", "out", url=url) / "model").exists()
    left = client.clean_store(url=url)
    assert left == client.clean_store(url=url, remove=left) == {"old-00000000": 7}
    assert not folder.exists()


def test_a_better_import_is_warned_of(search, server, client):
    best = {"trial": "exp-1", "value": 2, "parameters": {"x": 1}}
    server.update("experiments", "exp", status={"best": best, "betterImport": best | {"value": 1}})
    with pytest.warns(UserWarning, match="(?i)import"):
        assert client.best("exp").value == 2


def test_a_log_is_followed_line_by_line_or_read_for_all_attempts(search, server, client):
    server.trial(3, phase="Running", attempts=[ran(finishedAt=None)])
    pod = {"metadata": {"name": "p"}, "spec": {"containers": [{"name": "train"}]}}
    server.put("pods", pod)
    server.log = b"one\n\ntwo\n"
    assert list(client.follow_logs("exp", 3)) == ["one", "", "two"]
    assert server.calls[-1][2]["follow"].lower() == "true"
    assert (
        client.logs("exp", 3, all_attempts=True) == "==> attempt 1 of exp-3: open <==\none\n\ntwo\n"
    )


def test_following_waits_for_a_trial_that_is_yet_to_be_created(search, server, client):
    def create_when_missed(method, plural, _):
        if plural == "trials" and any(call[1] == "trials" for call in server.calls):
            server.trial(3, **failed(log="excerpt"))

    with pytest.raises(SweepletError, match="no Trial exp-3"):
        list(client.follow_logs("exp", 3))
    server.experiment(status={"phase": "Running", "conditions": []}, budget={"trials": 3})
    with pytest.raises(SweepletError, match="no Trial exp-4"):
        list(client.follow_logs("exp", 4))
    server.calls.clear()
    server.before = create_when_missed
    with pytest.warns(UserWarning, match="stored excerpt"):
        assert list(client.follow_logs("exp", 3)) == ["excerpt"]


def test_a_run_from_flags_is_the_commands_own(search, server, client, sweeplet, monkeypatch):
    monkeypatch.setattr("sweeplet.cli.commands.run.watch", lambda *_: None)
    command, flags = "python train.py --lr~uniform(0,1)", {"image": "i", "minimize": "loss"}
    assert client.run(command, **flags, cpu=2, dry_run=True).spec.parameters[0].name == "lr"
    assert not server.writes
    name = client.run(command, **flags).metadata.name
    out = sweeplet("run", "--image=i", "--minimize=loss", "--", *command.split()).out
    assert out == f"experiment.sweeplet.dev/{name} unchanged\n"


def test_check_and_import_need_no_cluster(search, sweeplet, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", "absent")
    Path("exp.json").write_text(json.dumps(manifest()))
    printed = json.loads(sweeplet("check", "-f", "exp.json", "-ojson").out)
    assert printed["ok"]
    assert Client.check(manifest()) == Client.check(Path("exp.json")) == printed
    assert not Client.check(manifest(parallelism=-1))["ok"]
    sweep = {"program": "a.py", "method": "grid", "parameters": {"x": {"values": [1]}}, "odd": 1}
    Path("sweep.json").write_text(json.dumps(sweep))
    with pytest.warns(UserWarning):  # noqa: PT030 - each change of meaning has its own words
        (imported,) = Client.import_file("sweep.json", image="i", name="sweep")
    assert Client.check(imported)["ok"]
    with pytest.raises(SweepletError, match="found no Katib Experiment"):
        Client.import_file("exp.json")


def test_experiments_are_listed_and_deleted_even_if_one_cannot_be_read(search, server, client):
    server.experiment("odd", objectives=[{"metric": "loss", "direction": "Sideways"}])
    with pytest.warns(UserWarning, match="cannot read odd"):
        assert [each.metadata.name for each in client.experiments()] == ["exp"]
    for wrong in (None, client.trials("exp")[0], "absent"):
        with pytest.raises(SweepletError, match=r"is not a name|no Experiment absent"):
            client.delete(wrong)
    client.delete("odd")
    client.delete(*client.experiments())
    assert client.experiments() == []
