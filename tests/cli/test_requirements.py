"""`--requirements` and `requirements=`, against a server on loopback."""

import json
from pathlib import Path

import pytest

from sweeplet.api.packages import find_packages, record_packages
from sweeplet.client import Client
from sweeplet.protocol.packages import Packages
from tests.client.server import failed, ran
from tests.sim.world import manifest, template

MANIFEST = manifest(template=template(command=["python", "a.py"])) | {"metadata": {"name": "exp"}}
COMMAND = ("--name=exp", "--minimize=loss", "--", "python", "a.py")


@pytest.fixture(autouse=True)
def folder(server, tmp_path, monkeypatch):
    (tmp_path := tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path)
    for command in ("run", "rerun"):
        monkeypatch.setattr(f"sweeplet.cli.commands.{command}.watch", lambda *_: None)
    (tmp_path / "src").mkdir()
    for name in ("requirements.txt", "src/a.py", "src/gpu.txt"):
        (tmp_path / name).write_text("tiny")
    (tmp_path / "exp.json").write_text(json.dumps(MANIFEST))

    def observe(*_):
        for body in server.objects["experiments"].values():
            body.setdefault("status", {})["observedGeneration"] = body["metadata"]["generation"]

    server.before = observe


def test_alone_it_sends_this_folder_to_a_stock_image(server, sweeplet):
    said = sweeplet("run", "--requirements=requirements.txt", *COMMAND).err
    assert "Sent 4 files" in said
    assert server.spec["code"]["requirements"] == "requirements.txt"
    assert server.spec["template"]["spec"]["containers"][0]["image"].startswith("python:3.")


def test_it_stays_as_the_code_does_until_a_manifest_drops_it(server, sweeplet):
    sweeplet("run", "-f", "exp.json", "--code=src", "--requirements=src/gpu.txt")
    for flags in ([], ["--code=src"]):
        sweeplet("run", "-f", "exp.json", *flags)
        assert server.spec["code"]["requirements"] == "gpu.txt"
    dropped = MANIFEST | {"spec": MANIFEST["spec"] | {"code": {"requirements": None}}}
    assert Client().apply(dropped, code="src").spec.requirements is None


def test_a_manifest_that_names_the_file_sends_this_folder(server):
    named = MANIFEST | {"spec": MANIFEST["spec"] | {"code": {"requirements": "requirements.txt"}}}
    spec = Client().apply(named).spec
    assert (spec.requirements, bool(spec.code_name)) == ("requirements.txt", True)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--requirements=no.txt"], "there is no requirements file no.txt"),
        (["--requirements=requirements.txt", "--code=src"], "Copy it there, or use --code ."),
        (["--requirements=src/gpu.txt"], "add !src/gpu.txt to .sweepletignore"),
    ],
)
def test_a_file_that_would_not_arrive_is_refused(server, sweeplet, flags, words):
    Path(".sweepletignore").write_text("gpu.txt")
    assert words in sweeplet("run", *flags, *COMMAND).err
    assert not server.objects["experiments"]


def test_running_again_tries_a_failed_install_again(server, sweeplet):
    sweeplet("run", "--requirements=requirements.txt", *COMMAND)
    halted = {"type": "Ready", "status": "False", "reason": "InstallFailed"}
    halted |= {"lastTransitionTime": "2024-01-01T00:00:00Z", "observedGeneration": 1}
    server.objects["experiments"]["exp"]["status"] = {"conditions": [halted]}
    sweeplet("run", "--requirements=requirements.txt", *COMMAND)
    assert server.spec["code"]["installRetries"] == 1


def test_a_failed_import_names_the_flag(server, sweeplet):
    sweeplet("run", "-f", "exp.json", "--code=.")
    server.trial(1, **failed(message="ModuleNotFoundError: No module named 'tiny'"))
    assert "--requirements requirements.txt" in " ".join(sweeplet("failures").out.split())


def test_rerun_and_reproduce_install_what_the_search_did(server, sweeplet):
    client, packages = Client(), Packages("r", ("tiny==1",))
    search = client.apply(MANIFEST, requirements="requirements.txt")
    body = server.objects["experiments"]["exp"]
    body["metadata"]["annotations"] |= record_packages(search, packages)
    attempt = ran(code=search.spec.code_name)
    server.trial(1, attempts=[attempt])
    assert "It had: tiny==1" in sweeplet("reproduce", "exp-1", "--dry-run").err
    sweeplet("rerun", "exp", "1")
    assert [find_packages(each) for each in client.experiments()] == [packages] * 2
