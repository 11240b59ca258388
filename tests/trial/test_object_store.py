"""Checkpoints on a real S3 server: under kills, under two attempts at once, and misconfigured."""

import re
import signal
import sys

import pytest

from sweeplet.operations.stores import save_files
from sweeplet.operations.stores.object_store import ObjectStore
from tests.trial.checkpoints import VERBS, loaded

pytestmark = pytest.mark.slow

CALLS = """
import s3fs
def before_call(action, when):
    "Act just before each request to the server for which when(method, key) holds."
    call = s3fs.S3FileSystem._call_s3
    async def hooked(self, method, *args, **given):
        if when(method, given.get("Key", "")):
            action()
        return await call(self, method, *args, **given)
    s3fs.S3FileSystem._call_s3 = hooked

def pause_once(method, ending):
    first = iter([True])
    when = lambda m, key: m == method and key.endswith(ending) and next(first, False)
    before_call(lambda: input("paused\\n"), when)
"""
ALL = VERBS + CALLS


@pytest.fixture
def trial(trial, bucket, tmp_path):
    (tmp_path / "tmp").mkdir()
    trial.python, trial.checkpoints = [sys.executable], bucket.url
    trial.env = bucket.env | {"TMPDIR": str(tmp_path / "tmp")}
    return trial


def stored(bucket) -> list[str]:
    return sorted({path.split("/")[1] for path in bucket.list_files()})


def test_a_checkpoint_comes_back_whole_and_only_the_last_is_kept(trial, bucket, tmp_path):
    trial.run(
        VERBS
        + """
assert trial.restore() is None
save(9)
with trial.save(2) as folder:
    (folder / "empty").mkdir()
    (folder / "a[1]* é").write_bytes(b"")
    (folder / "big").write_bytes(bytes(range(256)) * 50_000)
    (folder / "link").symlink_to("big")
trial.report(2, loss=0.25)
trial.report(3, loss=9)
"""
    )
    assert stored(bucket) == ["attempt-1", "checkpoint-1-2"]
    resumed = trial.run(
        VERBS
        + """
saved = trial.restore()
assert sorted(os.listdir(saved.path)) == ["a[1]* é", "big", "empty", "link"]
assert (saved.step, (saved.path / "link").read_bytes()) == (2, bytes(range(256)) * 50_000)
"""
    )
    assert (resumed.log, resumed.left("loss").latest) == ("", {"loss": 0.25})
    trial.run(VERBS + "saved = trial.restore(); save(4); assert not saved.path.exists()")
    assert stored(bucket) == ["attempt-1", "attempt-2", "attempt-3", "checkpoint-3-1"]
    assert not list((tmp_path / "tmp").iterdir())


def test_a_kill_before_any_write_leaves_a_whole_checkpoint(trial):
    outcomes = trial.run(
        ALL
        + """
import itertools
sys.stdout = None
def attempt(number, work):
    if os.fork() == 0:
        os.environ["SWEEPLET_ATTEMPT"] = str(number)
        os._exit(work() or 0)
    return os.waitstatus_to_exitcode(os.wait()[1])

def resume():
    writes = itertools.count(1)
    is_due = lambda method, _: method.startswith(("put", "delete")) and next(writes) == count
    before_call(lambda: signal.raise_signal(9), is_due)
    trial.restore()
    save(2)

root = os.environ["SWEEPLET_CHECKPOINT_DIR"]
for count in itertools.count(1):
    os.environ["SWEEPLET_CHECKPOINT_DIR"] = f"{root}/{count}"
    attempt(1, lambda: save(1))
    code = attempt(2, resume)
    os.write(1, b"%d" % attempt(3, lambda: load(trial.restore())))
    if code != -9:
        sys.exit(code)
"""
    ).log
    assert re.fullmatch("1{4,}2{3,}", outcomes)


def test_what_a_kill_left_is_passed_over_in_a_copy_too_and_goes_later(trial, bucket, tmp_path):
    running = trial.start(ALL + "save(1); pause_once('put_object', '.json'); save(2)")
    running.until("paused").process.kill()
    running.finish(-signal.SIGKILL)
    assert stored(bucket) == ["attempt-1", "checkpoint-1-1", "checkpoint-1-2"]
    root, _, folder = bucket.url.rpartition("/")
    save_files(ObjectStore(root).read_folder(folder), tmp_path / "copy")
    by_hand = {"in_cluster": False, "checkpoint_dir": tmp_path / "copy"}
    trial.run(VERBS + "assert load(trial.restore()) == 1", **by_hand)
    trial.run(VERBS + "assert load(trial.restore()) == 1; save(2)")
    assert stored(bucket) == ["attempt-1", "attempt-3", "checkpoint-3-1"]


def test_an_attempt_that_is_replaced_as_it_uploads_saves_nothing(trial):
    code = "save(1); pause_once('put_object', 'model'); save(8)"
    old = trial.start(ALL + code).until("paused")
    assert loaded(trial) == 1
    assert "attempt 1 was replaced" in old.proceed().finish(143).log
    assert loaded(trial) == 1


def test_a_late_marker_takes_nothing_from_a_successor(trial):
    old = trial.start(ALL + "save(1); pause_once('put_object', '.json'); save(8)").until("paused")
    code = "pause_once('get_object', 'model'); assert load(trial.restore()) == 1; save(2)"
    new = trial.start(ALL + code).until("paused")
    old.proceed().finish(143)
    new.proceed().finish()
    assert loaded(trial) == 2


def test_a_marker_that_comes_after_a_successor_saved_does_not_count(trial):
    old = trial.start(ALL + "pause_once('put_object', '.json'); save(8)").until("paused")
    trial.run(VERBS + "assert trial.restore() is None; save(2)")
    old.proceed().finish(143)
    assert loaded(trial) == 2


def test_a_checkpoint_that_is_pruned_as_it_is_fetched_gives_way_to_the_newer(trial):
    saving = trial.start(VERBS + "save(1); input('saved\\n'); save(2)").until("saved")
    code = "pause_once('get_object', 'shards/0'); assert load(trial.restore()) == 2"
    peer = trial.start(ALL + code, attempt=1).until("paused")
    saving.proceed().finish()
    peer.proceed().finish()


def test_a_checkpoint_that_has_lost_a_file_is_not_taken_for_none(trial, bucket):
    trial.run(VERBS + "save(1)")
    (model,) = (path for path in bucket.list_files() if path.endswith("/model"))
    bucket.fs.rm_file(f"{bucket.url}/{model}")
    message = trial.run("trial.restore()", exits=1).recorded.message
    assert "checkpoint-1-1 has lost a file. Retry with checkpoint=discard" in message


def test_what_is_missing_is_named(trial, bucket):
    def complaint(code="", **variables):
        return trial.run(f"{code}\ntrial.restore()", exits=1, **variables).recorded.message

    for module in ("fsspec", "s3fs"):
        assert "needs s3fs. Install it in the image" in complaint(f"sys.modules['{module}'] = None")
    keyless = "del os.environ['AWS_ACCESS_KEY_ID'], os.environ['AWS_SECRET_ACCESS_KEY']"
    assert "Check the pod's credentials (NoCredentialsError" in complaint(keyless)
    wrong = "os.environ['AWS_SECRET_ACCESS_KEY'] = 'wrong'"
    assert "Check the pod's credentials (PermissionError" in complaint(wrong)


def test_a_file_system_with_real_folders_works_too(trial, tmp_path):
    trial.checkpoints = f"file://{tmp_path}/new/1-1"
    trial.run(VERBS + "assert trial.restore() is None; save(1); save(2)")
    assert loaded(trial) == 2
