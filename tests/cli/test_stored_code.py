"""Code that is too large for a ConfigMap: the client, a store, and the runner that fetches it."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tracemalloc
from contextlib import nullcontext

import pytest

from sweeplet.api.experiment import Experiment
from sweeplet.client import SweepletError
from sweeplet.operations.caller import Caller
from sweeplet.operations.check.findings import expand_command
from sweeplet.operations.code.bundle import pack
from sweeplet.operations.code.shipping import download
from sweeplet.workload.validation import build_sample_job
from tests.client.server import failed, ran
from tests.runner.pods import mount_runner
from tests.sim.world import manifest, template

pytestmark = pytest.mark.slow

TEMPLATE = template(command=["sh", "train.sh"])
DATA = random.Random(0).randbytes(2**20)


@pytest.fixture(autouse=True)
def folder(server, tmp_path, monkeypatch):
    def observe(*_):
        for body in server.objects["experiments"].values():
            body.setdefault("status", {})["observedGeneration"] = body["metadata"]["generation"]

    monkeypatch.chdir(tmp_path)
    for name in ("run", "rerun"):
        monkeypatch.setattr(f"sweeplet.cli.commands.{name}.watch", lambda *_: None)
    monkeypatch.setattr("sweeplet.operations.restore._PATIENCE", 0)
    (tmp_path / "src").mkdir()
    (tmp_path / "src/data.bin").write_bytes(DATA)
    (tmp_path / "src/train.sh").write_text("wc -c <data.bin")
    server.objects["experiments"].clear()
    server.before = observe
    return tmp_path / "src"


def with_store(store):
    url = store if isinstance(store, str) else f"file://{store}"
    return manifest(template=TEMPLATE, checkpoints={"url": url})


def copies(store):
    return sorted(store.glob("sweeplet-code-*/*/*"))


def start_pod(server, root, *, claim=None):
    """Start the runner of the Experiment's Job. `claim` is a folder to take for its store."""
    body = json.loads(json.dumps(server.objects["experiments"]["exp"]))
    if claim:
        body["spec"]["checkpoints"] = {"claimName": "store"}
    experiment = Experiment.from_api(body)
    (container,) = build_sample_job(experiment)["spec"]["template"]["spec"]["containers"]
    mount_runner(root, experiment)
    words = expand_command(container)[2:]
    for mount in (each for each in container["volumeMounts"] if each.get("subPath")):
        words = [w.replace(f"={mount['mountPath']}", f"={claim / mount['subPath']}") for w in words]
    shutil.rmtree(root / "work", ignore_errors=True)
    (root / "work").mkdir()
    variables = {"SWEEPLET_POD_UID": "u", "SWEEPLET_TERMINATION_LOG": str(root / "message")}
    return subprocess.Popen(
        [sys.executable, root / "runner", *words],
        cwd=root / "work",
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run_pod(server, root, **options):
    with start_pod(server, root, **options) as process:
        return process.communicate()[0]


def test_with_no_store_the_refusal_says_how_to_name_one(server, client, sweeplet):
    quick = ("run", "--image=i", "--minimize=loss", "--code=src")
    said = [sweeplet(*quick, *flag, "t", "--x~int(1,9)").err for flag in ([], ["--dry-run"])]
    server.experiment(template=TEMPLATE)
    server.trial(1, **failed())
    said += [sweeplet("retry", "exp", "--code=src").err]
    for words in ("--claim NAME or --url URL", "spec.checkpoints", "data.bin (1.0 MiB)"):
        assert all(words in each for each in said)
    assert (list(server.objects["experiments"]), server.objects["configmaps"]) == (["exp"], {})


def test_it_is_sent_once_for_all_searches_until_it_changes(server, sweeplet, folder, tmp_path):
    def run(space):
        flags = ("--image=i", "--minimize=loss", "--code=src", f"--url=file://{store}")
        return sweeplet("run", *flags, "t", f"--x~{space}").err

    store = tmp_path / "store"
    assert f"It is in file://{store}." in run("int(1,9)")
    (first,) = copies(store)
    assert "not sent again" in run("int(1,5)")
    assert (copies(store), len(server.objects["experiments"])) == ([first], 2)
    (folder / "train.sh").write_text("true")
    assert "These files differ from that search's: train.sh." in run("int(1,5)")
    assert len(copies(store)) == 2


def test_a_pod_fetches_it_from_a_bucket(server, client, bucket, tmp_path):
    client.apply(with_store(bucket.url), code="src")
    assert str(len(DATA)) in run_pod(server, tmp_path).split()


def test_no_search_names_code_whose_upload_was_interrupted(server, client, tmp_path, monkeypatch):
    def interrupt(task, done, total):
        if task == "Sending the code" and done > total / 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Caller, "progress", lambda _: nullcontext(interrupt))
    with pytest.raises(KeyboardInterrupt):
        client.apply(with_store(tmp_path / "store"), code="src")
    assert not any(server.objects.values())
    assert not copies(tmp_path / "store")


def test_a_pod_runs_only_the_very_code_that_was_sent(server, client, folder, tmp_path):
    store = tmp_path / "store"
    client.apply(with_store(store), code="src")
    (copy,) = copies(store)
    whole = copy.read_bytes()
    copy.write_bytes(whole[:-100])  # As a client that is killed leaves it.
    assert "no whole copy" in run_pod(server, tmp_path, claim=store)
    client.apply(with_store(store), code="src")
    assert str(len(DATA)) in run_pod(server, tmp_path, claim=store).split()

    (folder / "train.sh").write_text("echo other")
    client.apply(with_store(store), code="src")
    (other,) = (each for each in copies(store) if each.parents[1] != copy.parents[1])
    shutil.rmtree(other.parent)
    (planted := other.parents[1] / f"{len(whole)}-0").mkdir()
    (planted / copy.name).write_bytes(whole)
    said = run_pod(server, tmp_path, claim=store)
    assert "cannot start: cannot unpack the code: it is damaged (its digest differs)" in said
    assert str(len(DATA)) not in said


def test_a_pod_that_is_stopped_while_it_fetches_starts_nothing(server, client, tmp_path):
    client.apply(with_store(tmp_path / "store"), code="src")
    os.mkfifo(waits := tmp_path / "waits")
    (tmp_path / "runner").mkdir()
    (tmp_path / "runner/fsspec.py").write_text(f"open({str(waits)!r}).read()")
    with start_pod(server, tmp_path) as process, waits.open("w"):
        process.send_signal(signal.SIGTERM)
        assert (process.wait(), process.stdout.read()) == (143, "")


def test_it_follows_the_search_to_another_store(server, client, sweeplet, folder, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    client.apply(with_store(old), code="src")
    client.apply(with_store(new))
    assert len(copies(new)) == 1
    with pytest.raises(SweepletError, match="needs a store"):
        client.apply(manifest(template=TEMPLATE))
    shutil.rmtree(old)
    server.trial(1, value=1, attempts=[ran(code=server.spec["code"]["configMap"])])
    assert sweeplet("rerun", "exp", "1").code == 0
    assert (len(copies(new)), len(server.objects["configmaps"])) == (1, 2)
    shutil.rmtree(new)
    with pytest.raises(SweepletError, match=r"is not in the store\. Send it again"):
        client.apply(with_store(old))


def test_every_version_goes_through_an_archive_into_another_store(
    server, client, sweeplet, folder, tmp_path
):
    old, new = tmp_path / "old", tmp_path / "new"
    client.apply(with_store(old), code="src")
    server.trial(1, **failed(code=(first := server.spec["code"]["configMap"])))
    (folder / "train.sh").write_text("echo fixed")
    client.retry("exp", code="src")
    assert "left out" not in sweeplet("export", "exp", "-o", "all.tar.gz").err
    assert "left it out" in sweeplet("export", "exp", "-o", "bare.tar.gz", "--files=none").err
    shutil.rmtree(old)
    assert sweeplet("reproduce", 1, "--archive=all.tar.gz", "--local").code == 0

    def restore(archive):
        for objects in server.objects.values():
            objects.clear()
        return sweeplet("restore", archive, f"--url=file://{new}")

    assert "no trial starts until you send it again" in restore("bare.tar.gz").err
    assert list(server.objects["configmaps"]) == [first]
    assert restore("all.tar.gz").code == 0
    assert "fixed" in run_pod(server, tmp_path).split()
    download(client._source, client.experiment("exp"), first, "copy")
    assert (tmp_path / "copy/data.bin").read_bytes() == DATA


def test_clean_removes_only_copies_that_nothing_names(server, client, sweeplet, folder, tmp_path):
    store, folders = tmp_path / "store", []
    for text in ("ran", "never ran", "current"):
        (folder / "train.sh").write_text(text)
        client.apply(with_store(store), code="src")
        folders.append(f"sweeplet-code-{pack('src').digest}")
        if text == "ran":
            server.trial(1, attempts=[ran(code=server.spec["code"]["configMap"])])
    assert len(server.objects["configmaps"]) == 2
    clean = ("clean", f"--url=file://{store}")
    assert sweeplet(*clean).out.split()[::3] == [folders[1]]
    assert [sweeplet(*clean, "--remove", name).code for name in folders] == [1, 0, 1]
    assert {each.name for each in store.iterdir()} == {folders[0], folders[2]}


def test_the_archive_is_never_in_memory(server, client, folder, tmp_path):
    client.apply(with_store(tmp_path / "store"), code="src")  # Whatever is imported, is now.
    (folder / "data.bin").write_bytes(DATA * 10)
    tracemalloc.start()
    try:
        search = client.apply(with_store(tmp_path / "store"), code="src")
        download(client._source, search, search.spec.code_name, "copy")
        assert tracemalloc.get_traced_memory()[1] < 6 * 2**20
    finally:
        tracemalloc.stop()
