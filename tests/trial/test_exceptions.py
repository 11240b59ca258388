"""Uncaught exceptions, as the operator diagnoses them."""

import pytest

IN_A_THREAD = "t = threading.Thread(target=lambda: {}); t.start(); t.join()\n"


@pytest.mark.slow
def test_it_is_recorded_once_at_the_users_own_line(trial):
    failed = trial.run("import json\ntrial.report(1, loss=1)\njson.loads('')", exits=1)
    assert failed.recorded.type == "json.decoder.JSONDecodeError"
    assert failed.recorded.message.endswith("(char 0) (train1.py:4)")
    assert (failed.log + failed.message).count('"exception"') == 1
    assert "Traceback (most recent call last)" in failed.diagnosis.excerpt


@pytest.mark.slow
def test_one_that_can_be_neither_pickled_nor_printed_keeps_its_type(trial):
    code = """
        class Awkward(Exception):
            def __str__(self): raise SystemExit
            __repr__ = __reduce__ = __str__
        raise Awkward(threading.Lock())
    """
    expected = "Awkward: <the exception cannot be printed> (train1.py:5)"
    assert trial.run(code, exits=1).diagnosis.message == expected


@pytest.mark.slow
def test_a_huge_one_fits_beside_a_full_message(trial):
    code = r"""
        trial.report(1, **{f"class {n}": n for n in range(999)})
        raise ValueError("bad \ud800" + "\0" * 99999)
    """
    failed = trial.run(code, exits=1)
    assert len(failed.message.encode()) < 4096
    assert failed.recorded.type == "ValueError"


@pytest.mark.slow
def test_the_first_one_in_a_thread_is_recorded(trial):
    threads = map(IN_A_THREAD.format, ["sys.exit()", "1 / 0", "[][0]"])
    failed = trial.run("".join(threads) + "sys.exit(1)", exits=1)
    assert failed.recorded.message == "ZeroDivisionError: division by zero (train1.py:3)"


@pytest.mark.slow
def test_one_in_the_main_thread_outranks_it(trial):
    failed = trial.run(IN_A_THREAD.format("1 / 0") + "raise KeyError(1)", exits=1)
    assert failed.diagnosis.type == "KeyError"


@pytest.mark.slow
def test_one_that_training_outlived_is_forgotten(trial):
    ran = trial.run(IN_A_THREAD.format("1 / 0") + "trial.report(1, loss=1)")
    assert "exception" not in ran.message


@pytest.mark.slow
def test_the_first_process_to_fail_is_the_cause(trial):
    code = """
        if os.fork() == 0: raise MemoryError("rank 1")
        os.wait()
        raise ConnectionError("rank 1 has gone")
    """
    assert trial.run(code, exits=1).diagnosis.type == "MemoryError"


@pytest.mark.parametrize(
    "code",
    [
        "with trial.save(1): 1 / 0",
        "try: trial.report(-1)\nexcept ValueError as error: raise KeyError from error",
        "try: trial.report(-1)\nexcept ValueError: 1 / 0",
        IN_A_THREAD.format("trial.report(-1)") + "sys.exit(1)",
    ],
)
@pytest.mark.slow
def test_the_traceback_holds_no_frames_of_ours(trial, code):
    log = trial.run(code, exits=1).log
    assert 'train1.py", line 2' in log
    assert "copied.py" not in log


@pytest.mark.slow
def test_the_record_does_not_hide_a_root_cause_that_the_log_shows(trial):
    code = """
        try: 1 / 0
        except Exception as error: raise RuntimeError("training failed") from error
    """
    failed = trial.run(code, exits=1)
    assert failed.diagnosis.message == "ZeroDivisionError: division by zero (train1.py:2)"
    assert failed.recorded.message == "RuntimeError: training failed (train1.py:3)"
