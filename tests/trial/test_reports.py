"""Reports, as the operator's own reader sees them in the log and in the termination message."""

import json
import signal
import sys

import pytest

from sweeplet.logs import MetricQuery, ReportedMetrics, add_returned
from sweeplet.protocol.pod import RETURNED


def test_tensors_numpy_scalars_and_any_name_are_read_exactly(trial):
    trial.python = [sys.executable]
    ran = trial.run("""
        import numpy as np
        class Tensor:
            def item(self): return -7.5e-05
        others = {"val/loss": np.float32(0.25), "top 1": np.array([3]), "précision": 1 / 3}
        trial.report(np.int64(4), loss=Tensor(), **others)
    """)
    expected = {"loss": -7.5e-05, "val/loss": 0.25, "top 1": 3, "précision": 1 / 3}
    assert ran.log.count("\n") == 1
    for progress in (ran.logged(*expected), ran.left(*expected)):
        assert (progress.latest, progress.step) == (expected, 4)


@pytest.mark.parametrize("value", ["nan", "-inf"])
def test_a_value_that_is_not_finite_is_divergence_and_still_json(trial, value):
    ran = trial.run(f"trial.report(1, loss=1); trial.report(2, loss=float('{value}'))")
    assert ran.logged("loss").diverged == ran.left("loss").diverged == {"loss"}
    assert json.loads(ran.message)["loss"] == value


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("1, loss=[1, 2]", "TypeError: metric loss is not a single number"),
        ("0.5, loss=1", "ValueError: a step is a whole number"),
        ("1, sweeplet=2", "ValueError: a metric cannot be named sweeplet"),
    ],
)
def test_a_bad_report_points_at_the_callers_line(trial, arguments, complaint):
    failed = trial.run(f"trial.report({arguments})", exits=1)
    assert failed.diagnosis.message.startswith(complaint)
    assert failed.diagnosis.message.endswith("(train1.py:2)")
    assert "copied.py" not in failed.log


def test_a_report_after_output_with_no_newline_keeps_its_step(trial):
    ran = trial.run("print('...', end=''); trial.report(7, loss=0.5)")
    assert ran.logged("loss").curve == ((7, 0.5),)


def test_the_message_keeps_each_metric_at_its_own_last_step(trial):
    ran = trial.run("trial.report(1, val=0.123456789, loss=0.987654321); trial.report(2, loss=1)")
    assert ran.left("val").curve == ((1, 0.123456789),)
    assert ran.left("loss").curve == ((2, 1),)


def test_a_full_message_drops_whole_metrics_and_never_keeps_a_stale_one(trial):
    ran = trial.run("""
        trial.report(1, late=1)
        trial.report(2, loss=0.5, **{f"class {n}": n / 7 for n in range(999)}, late=2)
    """)
    assert 3000 < len(ran.message.encode()) < 4096
    assert ran.left("loss", "class 1", "late").latest == {"loss": 0.5, "class 1": 1 / 7}
    assert ran.logged("late").latest == {"late": 2}


def test_an_exception_in_any_alphabet_leaves_a_full_message_within_the_limit(trial):
    failed = trial.run(
        """
        trial.report(1, loss=0.5, **{f"precision of class {n}": n / 7 for n in range(999)})
        raise ValueError("数" * 999)
        """,
        exits=1,
    )
    assert len(failed.message.encode()) < 4096


@pytest.mark.slow
def test_a_message_of_any_size_is_read(trial):
    trial.run(f"""
        sys.path += {sys.path}
        sys.stdout = None
        from pathlib import Path
        from sweeplet.logs.metrics.whole_text import whole_lines
        message = Path(os.environ["SWEEPLET_TERMINATION_LOG"])
        while message.stat().st_size < 2100:
            trial.report(1, **{{str(message.stat().st_size): 1}}, loss=1)
            for digits in range(12):
                trial.report(1, loss=10**digits)
                assert "loss" in whole_lines(message.read_text())
    """)


def test_a_kill_while_the_message_shrinks_leaves_it_whole(trial):
    killed = trial.run(
        """
        trial.report(1, loss=0.123456789012, other=0.123456789012)
        write = os.pwrite
        os.pwrite = lambda *args: (write(*args), signal.raise_signal(signal.SIGKILL))
        trial.report(2, loss=5, other=6)
        """,
        exits=-signal.SIGKILL,
    )
    assert json.loads(killed.message) == {"sweeplet": 1, "step": 2, "loss": 5, "other": 6}


@pytest.mark.slow
def test_threads_report_whole_lines(trial):
    ran = trial.run("""
        def work(name):
            for step in range(50): trial.report(step, **{name: step})
        for name in "abcd": threading.Thread(target=work, args=[name]).start()
    """)
    assert len(list(map(json.loads, ran.log.splitlines()))) == 200
    assert ran.left(*"abcd").latest == dict.fromkeys("abcd", 49)


def test_a_message_that_cannot_be_written_does_not_stop_training(trial):
    ran = trial.run("trial.report(1, loss=2)", termination_log=trial.folder / "absent")
    assert ran.logged("loss").latest == {"loss": 2}


@pytest.mark.slow
def test_only_the_numbers_that_a_served_function_returns_are_passed_on(trial):
    trial.python = [sys.executable]
    script = """
        import numpy as np
        class Tensor:
            def item(self): return 0.5
        results = [None, True, np.True_, "1", object(), (1, 2), np.ones(2), {1: 2}, {}, Tensor()]
        results += [np.float32(0.25), float("nan"), {"loss": np.int64(3), "model": [], "ok": True}]
        for result in results:
            trial.serve(lambda: result)
    """
    ran, query = trial.run(script), MetricQuery(metrics=("loss",))
    notes = [line.removeprefix(RETURNED) for line in ran.log.splitlines() if line]
    read = [add_returned(ReportedMetrics(), query, note) for note in notes]
    assert [each.latest.get("loss") for each in read] == [0.5, 0.25, None, 3]
    assert read[2].diverged == {"loss"}
    assert (ran.logged("loss").latest, ran.message) == ({}, "")
    trial.env = {"WORLD_SIZE": "2", "RANK": "1"}
    assert trial.run("trial.serve(lambda: 1)").log == ""
