"""The command line's side of an object store, against a real S3 server."""

import json
import sys

import pytest

from sweeplet import trial
from sweeplet.api.names import SAVED_STATUS_ANNOTATION
from sweeplet.operations.stores.object_store import ObjectStore
from tests.client.server import ran
from tests.stores.suite import check_store, write

pytestmark = pytest.mark.slow


def test_s3(bucket):
    check_store(ObjectStore(bucket.url))


def test_a_file_system_with_real_folders(tmp_path):
    check_store(ObjectStore(f"file://{tmp_path}/new/"))


def test_cp_before_and_after_the_experiment_is_deleted(bucket, server, sweeplet, tmp_path):
    write(ObjectStore(bucket.url), "exp-ab", {"1-1/model": b"one", "2-1/model": b"two"})
    server.experiment(checkpoints={"url": bucket.url})
    for number in (1, 2):
        place = {"url": bucket.url, "path": f"exp-ab/{number}-1"}
        server.trial(number, checkpoint=place, attempts=[ran()])
    assert sweeplet("cp", "all", tmp_path / "all").code == 0
    assert (tmp_path / "all/exp-2/model").read_text() == "two"
    server.trial(3, filesDeletedAt="2026-01-02T00:00:00Z", attempts=[ran()])
    assert "clean-up has deleted them" in sweeplet("cp", 3, tmp_path).err
    archive = tmp_path / "exp.tar.gz"
    assert sweeplet("export", "exp", "-o", archive).code == 0
    assert sweeplet("export", "exp", "-o", tmp_path / "full.tar.gz", "--files", "all").code == 0
    assert not server.writes

    for objects in server.objects.values():
        objects.clear()
    assert "use --claim or --url" in sweeplet("cp", "exp-1", tmp_path).err
    assert f"add --url {bucket.url}" in sweeplet("cp", 1, tmp_path, "--archive", archive).err
    wrong = sweeplet("cp", "exp-ab/3-1", tmp_path, "--url", bucket.url)
    assert (wrong.code, wrong.err.split(": ")[-1]) == (1, "exp-ab/1-1, exp-ab/2-1\n")
    ways = [
        ("exp-ab/1-1/", "--url", bucket.url),
        (1, "--archive", archive, "--url", bucket.url),
        (1, "--archive", tmp_path / "full.tar.gz"),
    ]
    for index, (which, *flags) in enumerate(ways):
        assert sweeplet("cp", which, tmp_path / str(index), *flags).code == 0
        assert (tmp_path / f"{index}/model").read_text() == "one"


def test_what_is_missing_is_named(bucket, sweeplet, monkeypatch, tmp_path):
    driver = type(bucket.fs)

    def complaint(url=bucket.url):
        driver.clear_instance_cache()
        result = sweeplet("cp", "exp/1-1", tmp_path, "--url", url)
        assert result.code
        return result.err

    assert "there is no bucket misspelt" in complaint("s3://misspelt/x")
    assert "secret" not in complaint("s3://key:secret@results/x")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "Check this machine's credentials" in complaint()
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert "Unable to locate credentials). Check this machine's credentials" in complaint()
    monkeypatch.setitem(sys.modules, "fsspec", None)
    assert "Run: pip install s3fs" in complaint()


def test_a_search_goes_on_from_an_archive_after_its_bucket_is_emptied(
    bucket, server, sweeplet, tmp_path, monkeypatch
):
    monkeypatch.setattr("sweeplet.operations.restore._PATIENCE", 0)
    store, folder, archive = ObjectStore(bucket.url), "exp-0123abcd", tmp_path / "exp.tar.gz"
    server.experiment(checkpoints={"url": bucket.url})
    server.update("experiments", "exp", metadata={"uid": "0123abcd-uid"})
    files, logs = ({"url": bucket.url, "path": f"{folder}/{each}"} for each in ("1-1", "logs/1"))
    server.trial(1, checkpoint=files, logs=logs, attempts=[ran()])
    owners = [{"uid": "0123abcd-uid", "controller": True}]
    server.update("trials", "exp-1", metadata={"ownerReferences": owners})
    write(store, logs["path"], {f"1-p/{0:015}.log": b"epoch 3\n"})
    monkeypatch.setenv("SWEEPLET_CHECKPOINT_DIR", f"{bucket.url}/{files['path']}")
    monkeypatch.setenv("SWEEPLET_ATTEMPT", "1")
    monkeypatch.setattr(trial, "_this", trial._Process())
    with trial.save(3) as draft:
        (draft / "empty").mkdir()
        (draft / "model [1]").write_text("weights")
    exported = sweeplet("export", "exp", "-o", archive, "--logs", "--files", "all")
    assert (exported.code, exported.err) == (0, "")

    store.remove_folder(folder)
    for objects in server.objects.values():
        objects.clear()
    restored = sweeplet("restore", archive)
    assert restored.code == 0, restored.err
    # This server still lists the emptied folders, so the files may have got a new one.
    annotations = server.objects["trials"]["exp-1"]["metadata"]["annotations"]
    path = json.loads(annotations[SAVED_STATUS_ANNOTATION])["checkpoint"]["path"]
    monkeypatch.setenv("SWEEPLET_CHECKPOINT_DIR", f"{bucket.url}/{path}")
    monkeypatch.setenv("SWEEPLET_ATTEMPT", "2")
    found = trial.restore()
    assert (found.step, (found.path / "model [1]").read_text()) == (3, "weights")
    assert (found.path / "empty").is_dir()
    assert b"".join(store.read_file(f"{logs['path']}/1-p/{0:015}.log")) == b"epoch 3\n"
