"""The helper called from every rank, as real processes, on a volume and on an object store."""

import sys

import pytest

from tests.trial.checkpoints import VERBS, loaded

RANKS = """
import socket
def launch(attempt, work, size=3):
    "Fork the ranks. Like gloo's, their barrier raises when a peer has died."
    pairs = [socket.socketpair() for _ in range(size - 1)]
    pids = []
    for rank in range(size):
        if pid := os.fork():
            pids.append(pid)
            continue
        own = [pairs[rank - 1][1]] if rank else [pair[0] for pair in pairs]
        for end in {end for pair in pairs for end in pair} - set(own):
            end.close()
        def barrier():
            for sends in (rank > 0, rank == 0):
                for end in own:
                    if not (end.send(b".") if sends else end.recv(1)):
                        raise ConnectionError
        names = {"ATTEMPT": attempt, "RANK": rank, "PODS": size}
        os.environ.update({f"SWEEPLET_{name}": str(value) for name, value in names.items()})
        code = 1
        try:
            code = work(rank, barrier) or 0
        except ConnectionError:
            pass
        except Exception as error:
            print(f"{rank}: {error!r}\\n", end="", file=sys.stderr)
        os._exit(code)
    for pair in pairs:
        pair[0].close(), pair[1].close()
    return [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids]

def shard(step, rank, barrier, name=None):
    trial.report(step, loss=rank + 1 / step)
    with trial.save(step, barrier=barrier) as folder:
        (folder / "shards").mkdir()
        (folder / "shards" / (name or str(rank))).write_text(f"{step}")

def gather(rank, barrier):
    saved = trial.restore()
    texts = {path.name: path.read_text() for path in (saved.path / "shards").iterdir()}
    assert texts == dict.fromkeys("012", str(saved.step)), texts
    return saved.step

def begin():
    assert launch(1, lambda rank, barrier: shard(2, rank, barrier)) == [0, 0, 0]
"""
ALL = VERBS + RANKS


@pytest.fixture(params=["volume", "url", pytest.param("s3", marks=pytest.mark.slow)])
def anywhere(request, trial):
    if request.param == "s3":
        bucket = request.getfixturevalue("bucket")
        trial.python, trial.checkpoints, trial.env = [sys.executable], bucket.url, dict(bucket.env)
    elif request.param == "url":
        trial.python, trial.checkpoints = [sys.executable], f"file://{trial.checkpoints}"
    trial.env["TMPDIR"] = str(trial.folder)
    return trial


@pytest.mark.slow
def test_shards_make_one_checkpoint_that_one_process_can_restore(anywhere):
    code = """
begin()
def resume(rank, barrier):
    assert gather(rank, barrier) == 2
    shard(4, rank, barrier)
    return gather(rank, barrier)
assert launch(2, resume) == [4, 4, 4]
"""
    assert anywhere.run(ALL + code).logged("loss").curve == ((2, 0.5), (4, 0.25))
    assert anywhere.run(ALL + "gather(0, None)", attempt=3).left("loss").latest == {"loss": 0.25}


@pytest.mark.slow
@pytest.mark.parametrize(("scheme", "victim"), [("", 0), ("", 2), ("file://", 0)])
def test_a_kill_of_a_rank_at_any_step_leaves_all_shards_of_one_save(trial, scheme, victim):
    trial.python, trial.env = [sys.executable], {"TMPDIR": str(trial.folder)}
    code = f"""
import itertools, fsspec.implementations.local
sys.stdout = None
os.fsync = lambda _: None  # It is slow, and matters only in a power cut.
def resume(rank, barrier):
    if rank == {victim}:
        before(("os.mkdir", "os.re", "os.rmdir", "open"), lambda: signal.raise_signal(9), count)
    trial.restore()
    shard(3, rank, barrier)

for count in itertools.count(1):
    os.environ["SWEEPLET_CHECKPOINT_DIR"] = f"{scheme}{trial.checkpoints}/{{count}}"
    begin()
    codes = launch(2, resume)
    (step,) = set(launch(3, gather))
    os.write(1, b"%d" % step)
    if -9 not in codes:
        sys.exit(max(codes))
"""
    assert set(trial.run(ALL + code).log) == {"2", "3"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ("shard(3 + (rank == 2), rank, barrier)", "rank 0 is not saving the same step"),
        ("shard(3, rank, barrier, name='model')", "several ranks saved shards/model"),
        ("rank or shard(3, rank, lambda: None)", "a rank has not written its shard"),
        ("shard(3, rank, barrier, name='no/folder' * (rank == 1))", "FileNotFoundError"),
    ],
)
def test_shards_that_do_not_make_a_whole_are_not_committed(trial, mistake, complaint):
    code = f"begin(); launch(1, lambda rank, barrier: {mistake}); print(launch(2, gather))"
    log = trial.run(ALL + code).log
    assert complaint in log
    assert log.endswith("[2, 2, 2]\n")


@pytest.mark.slow
def test_shards_of_a_replaced_attempt_are_dropped_and_no_rank_is_left_waiting(trial):
    code = """
begin()
assert launch(2, gather) == [2, 2, 2]
assert launch(1, lambda *own: shard(9, *own)) == [143] * 3
assert launch(3, gather) == [2, 2, 2]
"""
    trial.run(ALL + code)


@pytest.mark.slow
def test_a_slow_rank_restores_what_rank_0_did_and_a_restarted_one_the_newest(anywhere):
    code = """
def resume(rank, barrier):
    if rank == 1:
        barrier()
    saved = trial.restore()
    step = saved.step if saved else 0
    if rank == 0:
        save(step + 1), save(step + 2)
    if rank != 1:
        barrier()
    return load(saved) if saved and rank else step

for attempt in (1, 2, 3):
    assert launch(attempt, resume) == [2 * attempt - 2] * 3
assert launch(3, lambda *_: load(trial.restore())) == [6, 6, 6]
"""
    anywhere.run(ALL + code)


def test_only_the_first_and_the_last_checkpoint_of_an_attempt_are_kept(trial):
    for _ in range(3):
        trial.run(VERBS + "trial.restore(); save(1); save(2)", pods=2, rank=0)
    kept = [name for name in trial.stored if name.startswith("checkpoint")]
    assert kept == ["checkpoint-3-0", "checkpoint-3-2"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pod", "launcher", "leads"),
    [
        (0, {}, True),
        (1, {}, False),
        (0, {"RANK": "8"}, True),
        (0, {"WORLD_SIZE": "4", "RANK": "0", "LOCAL_RANK": "0"}, True),
        (0, {"WORLD_SIZE": "4", "RANK": "1", "LOCAL_RANK": "1"}, False),
        (0, {"WORLD_SIZE": "4", "LOCAL_RANK": "1"}, False),
        (1, {"WORLD_SIZE": "4", "LOCAL_RANK": "0"}, False),
    ],
)
def test_only_rank_0_reports(trial, pod, launcher, leads):
    trial.env = launcher
    ran = trial.run("trial.report(2, loss=0.5)", pods=2, rank=pod)
    expected = {"loss": 0.5} if leads else {}
    assert ran.logged("loss").latest == ran.left("loss").latest == expected


@pytest.mark.slow
@pytest.mark.parametrize("rank", range(4))
def test_the_first_process_of_the_pod_in_metrics_rank_reports(trial, rank):
    trial.env = {"WORLD_SIZE": "4", "RANK": str(rank), "LOCAL_RANK": str(rank % 2)}
    ran = trial.run("trial.report(2, loss=0.5)", pods=2, rank=rank // 2, metrics_rank=1)
    assert bool(ran.logged("loss").latest) == (rank == 2)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "exits"), [("model", 0), ("shard-1", 1)])
def test_without_a_barrier_another_rank_may_only_have_files_that_rank_0_saves(trial, name, exits):
    trial.env = {"WORLD_SIZE": "2", "RANK": "0", "LOCAL_RANK": "0"}
    trial.run(VERBS + "save(2)", attempt=1)
    trial.env = {"WORLD_SIZE": "2", "RANK": "1", "LOCAL_RANK": "1"}
    code = f"trial.report(2, loss=9)\nwith trial.save(2) as folder: (folder / '{name}').touch()"
    ran = trial.run(code, attempt=1, exits=exits)
    assert ("only rank 0's files would be saved, and not shard-1" in ran.log) == bool(exits)
    trial.env = {}
    assert (ran.logged("loss").latest, loaded(trial)) == ({}, 2)


def test_two_processes_that_save_at_once_leave_a_whole_checkpoint(trial):
    code = "before('os.rename', lambda: input('paused\\n'), count=2); save(2)"
    slow = trial.start(VERBS + code).until("paused")
    trial.run(VERBS + "save(1)", attempt=1)
    slow.proceed().finish()
    assert loaded(trial) == 2


def test_a_report_of_rank_0_leaves_the_exception_of_a_rank_in_its_pod(trial):
    pod = {"attempt": 1, "pods": 1, "rank": 0}
    trial.env = {"WORLD_SIZE": "2", "RANK": "0"}
    code = "input('ready\\n'); trial.report(1, loss=1); raise ConnectionError"
    leader = trial.start(code, **pod).until("ready")
    trial.env["RANK"] = "1"
    trial.run("{}['lr']", exits=1, termination_log=trial.folder / "message1", **pod)
    assert leader.proceed().finish(1).recorded.type == "KeyError"
