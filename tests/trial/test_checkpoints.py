"""Checkpoints under kills, and under two attempts at once."""

import shutil
import signal
from pathlib import Path

import pytest

from sweeplet.protocol.pod import NOT_SAVED
from tests.trial.checkpoints import VERBS, loaded

FROZEN = Path(__file__).with_name("format-1")


@pytest.mark.slow
def test_only_the_last_one_is_kept_even_if_its_step_is_lower(trial):
    trial.run(VERBS + "assert trial.restore() is None; save(9); save(10); save(2)")
    assert trial.stored == ["attempt-1", "checkpoint-1-3"]
    assert loaded(trial) == 2


def test_a_kill_in_mid_save_falls_back_and_the_litter_goes_later(trial):
    running = trial.start(VERBS + "save(1); save(2, wait=True)").until("saving")
    running.process.kill()
    running.finish(-signal.SIGKILL)
    trial.run(VERBS + "assert load(trial.restore()) == 1; save(2)")
    assert trial.stored == ["attempt-1", "attempt-2", "checkpoint-2-1"]


@pytest.mark.slow
def test_a_kill_before_any_change_to_the_files_leaves_a_whole_checkpoint(trial):
    outcomes = trial.run(
        VERBS
        + """
import itertools
sys.stdout = None
def attempt(number, work):
    if os.fork() == 0:
        os.environ["SWEEPLET_ATTEMPT"] = str(number)
        os._exit(work() or 0)
    return os.waitstatus_to_exitcode(os.wait()[1])

def resume():
    before(("os.mkdir", "os.re", "os.rmdir", "open"), lambda: signal.raise_signal(9), count)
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
    assert set(outcomes) == {"1", "2"}
    assert list(outcomes) == sorted(outcomes)


@pytest.mark.slow
def test_everything_is_synced_before_it_counts_and_before_any_pruning(trial):
    log = trial.run(
        VERBS
        + """
save(1)
print("second")
sync, rename = os.fsync, os.rename
os.fsync = lambda fd: (print(os.fstat(fd).st_ino), sync(fd))
os.rename = lambda old, new: (print(new.name.partition("-")[0]), rename(old, new))
save(2)
"""
    ).log
    draft, _, rest = log.partition("second\n")[2].partition("checkpoint\n")
    folder = trial.checkpoints / "sweeplet-v1/checkpoint-1-2"
    assert {str(path.stat().st_ino) for path in [folder, *folder.rglob("*")]} <= set(draft.split())
    assert rest.split() == [str(folder.parent.stat().st_ino), "trash"]


@pytest.mark.slow
def test_a_block_that_raises_saves_nothing(trial):
    trial.run(VERBS + "save(1)\nwith trial.save(2): 1 / 0", exits=1)
    assert trial.stored == ["attempt-1", "checkpoint-1-1"]


@pytest.mark.slow
def test_a_replaced_attempt_saves_nothing_and_never_exits_with_0(trial):
    old = trial.start(VERBS + "save(1)\ntry: save(8, wait=True)\nexcept BaseException: pass")
    old.until("saving")
    assert loaded(trial) == 1
    assert "attempt 1 was replaced" in old.proceed().finish(143).log
    assert loaded(trial) == 1


@pytest.mark.slow
def test_a_replaced_attempt_that_cannot_see_its_successor_does_no_harm(trial):
    # A network volume may serve a listing that is a minute old.
    old = trial.start(
        VERBS
        + """
from pathlib import Path
save(1)
store = Path(os.environ["SWEEPLET_CHECKPOINT_DIR"], "sweeplet-v1")
stale, fresh = list(store.iterdir()), Path.iterdir
Path.iterdir = lambda path: stale if path == store else fresh(path)
input("cut off\\n")
save(9)
"""
    ).until("cut off")
    new = trial.start(VERBS + "saved = trial.restore(); input('found\\n'); print(load(saved))")
    new.until("found")
    old.proceed().finish()
    assert "checkpoint-1-2" in trial.stored
    new.proceed().until("1").finish()
    assert loaded(trial) == 1


@pytest.mark.slow
def test_a_checkpoint_that_is_pruned_as_it_is_adopted_gives_way_to_the_newer(trial):
    pause = "before('os.rename', lambda: input('paused\\n')"
    old = trial.start(VERBS + f"save(1); {pause}, count=2); save(2)").until("paused")
    new = trial.start(VERBS + f"{pause}); print(load(trial.restore()))").until("paused")
    old.proceed().finish()
    new.proceed().until("2").finish()


def test_an_attempt_that_starts_after_its_successor_takes_nothing_from_it(trial):
    trial.run(VERBS + "save(1)", attempt=10)
    trial.run(VERBS + "trial.restore(); save(9)", attempt=9, exits=143)
    trial.run(VERBS + "assert load(trial.restore()) == 1", attempt=11)


@pytest.mark.slow
def test_processes_of_one_attempt_restore_the_same_checkpoint(trial):
    trial.run(VERBS + "save(1)")
    pause = "before('os.rename', lambda: input('paused\\n'))"
    slow = trial.start(VERBS + f"{pause}; print(load(trial.restore()))").until("paused")
    trial.run(VERBS + "assert load(trial.restore()) == 1", attempt=2)
    slow.proceed().until("1").finish()


def test_resuming_at_the_last_step_gives_the_result_without_passing_for_progress(trial):
    trial.run(VERBS + "save(4); trial.report(4, test_loss=0.75); trial.report(5, loss=9)")
    resumed = trial.run("trial.restore()")
    assert resumed.log == ""
    progress = resumed.left("loss", "test_loss")
    assert (progress.step, progress.latest) == (4, {"loss": 0.25, "test_loss": 0.75})


@pytest.mark.slow
def test_a_kill_between_save_and_report_does_not_pass_the_step_before_for_the_last(trial):
    trial.run("trial.report(2, loss=0.5)\nwith trial.save(3): pass")
    assert trial.run("assert trial.restore().step == 3").left("loss").latest == {}


@pytest.mark.slow
def test_a_save_with_nowhere_to_go_says_so_once(trial):
    log = trial.run(VERBS + "save(1); save(2)", checkpoint_dir="").log
    assert log.count(NOT_SAVED) == 1


@pytest.mark.slow
def test_a_checkpoint_of_format_1_still_opens(trial):
    shutil.copytree(FROZEN, trial.checkpoints, dirs_exist_ok=True)
    code = "saved = trial.restore(); print(saved.step, (saved.path / 'model').read_text().strip())"
    resumed = trial.run(code, attempt=3)
    assert resumed.log == "12 newest\n"
    progress = resumed.left("val/loss", "loss")
    assert (progress.curve, progress.diverged) == (((11, 0.25),), {"loss"})


@pytest.mark.slow
def test_a_later_format_is_refused_and_left_alone(trial):
    (trial.checkpoints / "sweeplet-v2").mkdir()
    for code in ("trial.restore()", "with trial.save(1): pass"):
        assert "format 2, and this sweeplet.trial knows only format 1. Upgrade" in (
            trial.run(code, exits=1).diagnosis.message
        )
    assert [path.name for path in trial.checkpoints.iterdir()] == ["sweeplet-v2"]
