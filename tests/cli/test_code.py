"""`--code` and `code=`, against a server on loopback."""

import io
import json
import subprocess
import sys

import pytest

from sweeplet.client import Client, SweepletError
from sweeplet.operations.code.bundle import pack
from sweeplet.operations.code.shipping import download
from sweeplet.operations.stores.files import Entry, save_files
from tests.cli.process import MAIN
from tests.client.server import Refusal, failed, ran
from tests.sim.world import manifest, template

TEMPLATE = template(command=["python", "train.py"])
MANIFEST = manifest(template=TEMPLATE) | {"metadata": {"name": "exp"}}


@pytest.fixture(autouse=True)
def search(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sweeplet.cli.commands.run.watch", lambda *_: None)
    monkeypatch.setattr("sweeplet.cli.commands.rerun.watch", lambda *_: None)
    (tmp_path / "src").mkdir()
    (tmp_path / "exp.json").write_text(json.dumps(MANIFEST))
    server.experiment(template=TEMPLATE)
    server.before = lambda *_: observe(server)


@pytest.fixture
def save(tmp_path):
    def save(text):
        (tmp_path / "src/train.py").write_text(text)
        return pack("src").config_map_name("exp")

    return save


def observe(server):
    if body := server.objects["experiments"].get("exp"):
        body.setdefault("status", {})["observedGeneration"] = body["metadata"]["generation"]


def copies(server):
    return server.objects["configmaps"]


def test_run_says_what_it_sent_and_later_that_the_code_stays(server, sweeplet, save, tmp_path):
    server.objects["experiments"].clear()
    name = save("one")
    (tmp_path / "src/.env").touch()
    said = sweeplet("run", "-f", "exp.json", "--code", "src").err
    for words in ("Sent 1 file", "train.py", "as secrets: .env", "Whoever reads ConfigMaps in ml"):
        assert words in said
    assert copies(server)[name]["metadata"]["ownerReferences"][0]["uid"] == "uid-exp"
    assert f"trials run the code in {name}" in sweeplet("run", "-f", "exp.json").err
    assert server.spec["code"] == {"configMap": name}
    Client().apply(MANIFEST | {"spec": MANIFEST["spec"] | {"code": None}})
    assert "code" not in server.spec


@pytest.mark.parametrize("plural", ["configmaps", "experiments"])
def test_a_missing_right_is_named_and_leaves_nothing(server, client, save, plural):
    def forbid(method, asked, _):
        if (method, asked) == ("POST", plural):
            raise Refusal(403, f'User "u" cannot create resource "{plural}"')

    save("one")
    server.objects["experiments"].clear()
    server.before = forbid
    with pytest.raises(SweepletError, match=f'create resource "{plural}". Ask for that right'):
        client.apply(MANIFEST, code="src")
    assert not any(server.objects.values())


def test_only_copies_that_nothing_refers_to_are_deleted(server, client, save):
    names = []
    for text in ("ran", "never ran", "current"):
        names.append(save(text))
        client.apply(MANIFEST, code="src")
        server.trial(1, attempts=[ran(code=names[0])])
    assert list(copies(server)) == [names[0], names[2]]


def test_a_copy_that_is_sent_again_while_it_is_being_deleted_stays(server, client, save):
    def send_the_first_again(method, *_):
        observe(server)
        if method == "DELETE":
            server.before = lambda *_: observe(server)
            save("one")
            Client().apply(MANIFEST, code="src")

    first = save("one")
    client.apply(MANIFEST, code="src")
    save("two")
    server.before = send_the_first_again
    client.apply(MANIFEST, code="src")
    assert list(copies(server)) == [server.spec["code"]["configMap"]] == [first]


def test_a_copy_that_is_deleted_just_before_the_spec_names_it_comes_back(server, client, save):
    name = save("one")
    server.before = lambda *call: call[:2] == ("PATCH", "experiments") and copies(server).clear()
    client.apply(MANIFEST, code="src")
    assert list(copies(server)) == [name]


def test_no_retry_is_asked_for_until_the_operator_has_seen_the_code(
    server, sweeplet, save, monkeypatch
):
    server.trial(1, **failed())
    name = save("fixed")
    assert "Would send 1 file" in sweeplet("retry", "exp", "--code", "src", "--dry-run").err
    assert not server.writes
    with monkeypatch.context() as patch:
        patch.setattr("sweeplet.operations.code.shipping._PATIENCE", 0.01)
        patch.setattr(server, "before", lambda *_: None)
        assert "nothing was retried" in sweeplet("retry", "exp", "--code", "src").err
    assert "trials" not in dict(server.writes)
    assert "Trial 1: Done" in sweeplet("retry", "exp", "--code", "src").out
    assert server.spec["code"] == {"configMap": name}


def test_a_retry_leaves_a_search_that_cannot_take_code_as_it_is(server, client, save):
    save("one")
    server.experiment()
    server.trial(1, **failed())
    with pytest.raises(SweepletError, match="needs a command"):
        client.retry("exp", code="src")
    assert not server.writes


def test_code_is_not_dropped_in_silence_when_nothing_has_failed(server, client, save):
    save("one")
    server.experiment()
    with pytest.warns(UserWarning, match="the code was not sent"):
        assert client.retry("exp", code="src") == {}


def test_a_rerun_an_archive_and_a_restore_have_the_code(
    server, client, sweeplet, save, tmp_path, monkeypatch
):
    monkeypatch.setattr("sweeplet.operations.restore._PATIENCE", 0)
    name = save("one")
    client.apply(MANIFEST, code="src")
    server.trial(1, value=1, attempts=[ran(code=name)])
    content = copies(server)[name]["binaryData"]
    assert sweeplet("export", "exp", "-o", "a.tar.gz").code == 0
    sweeplet("rerun", "exp", "1")
    _, rerun = server.objects["experiments"].values()
    copy = copies(server)[rerun["spec"]["code"]["configMap"]]
    assert copy["binaryData"] == content
    assert copy["metadata"]["ownerReferences"][0]["uid"] == rerun["metadata"]["uid"]

    for objects in server.objects.values():
        objects.clear()
    assert sweeplet("restore", "a.tar.gz").code == 0
    download(client._source, client.experiment("exp"), name, "copy")
    assert (tmp_path / "copy/train.py").read_text() == "one"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "error", "name"),
    [
        ("python train.py", "python: can't open file '//train.py': [Errno 2] No such", "train.py"),
        ("python -m lib.train", "/usr/bin/python: No module named lib.train", "lib/train.py"),
        ("sh ./run.sh", "sh: 0: cannot open ./run.sh: No such file", "run.sh"),
        ("t", "FileNotFoundError: [Errno 2] No such file or directory: 'a/b' (t.py:3)", "a/b"),
        ("t", "FileNotFoundError: [Errno 2] No such file or directory: '/data/a.csv'", None),
        ("python train.py", "ModuleNotFoundError: No module named 'torch' (train.py:1)", None),
        ("sh -c python", "sh: python: not found", None),
    ],
)
def test_a_file_that_a_trial_missed_is_named_with_how_to_send_it(
    server, sweeplet, command, error, name
):
    server.trial(1, **failed(error))
    for code, fix in [(None, "add --code ."), ({"configMap": "c"}, f"add !{name} to")]:
        server.experiment(template=template(command=command.split()), code=code)
        said = sweeplet("failures", "exp").out
        assert (f"{name} was not found" in said and fix in said) if name else "--code" not in said


@pytest.mark.slow
def test_sweeplets_own_output_does_not_start_a_new_search(server, sweeplet, tmp_path):
    quick = ("run", "--image=i", "--minimize=loss", "--code=.", "python", "t.py", "--x~int(1,9)")
    name = sweeplet(*quick).out.split()[0].partition("/")[2]
    server.trial(1, value=1)
    for form in ("csv", "json", "text"):
        (tmp_path / f"results.{form}").write_text(sweeplet("results", "exp", "-o", form).out)
    sweeplet("report", "exp")
    sweeplet("export", "exp", "-o", "exp.archive")
    save_files([Entry("model.pt", 1, io.BytesIO(b"1"))], tmp_path / "src")
    save_files([Entry("last.pt", link="model.pt")], tmp_path / "src")
    with (tmp_path / "saved.txt").open("w") as file:
        subprocess.run([sys.executable, "-c", MAIN, "--help"], stdout=file, check=True)
    again = sweeplet(*quick)
    assert f"{name} unchanged" in again.out
    assert "own output: exp.archive, exp.html, results.csv, results.json, results.text" in again.err

    (tmp_path / "saved.txt").write_text("Edited, it is the user's.")
    said = sweeplet(*quick).err
    assert (
        f"differ from that search's: saved.txt. To go on with that one, add --name {name}" in said
    )
