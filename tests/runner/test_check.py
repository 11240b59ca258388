"""The check of a restore's directories gives the same answers on a claim and at a URL."""

import os
import subprocess

import pytest

from sweeplet.runner.store_commands import check
from sweeplet.workload.scripts import CHECK_SCRIPT

THEN = 1_700_000_000


def on_claim(folder, answers, questions):
    return subprocess.call(["sh", "-c", CHECK_SCRIPT, "check", folder, answers, *questions])


def at_url(folder, answers, questions):
    return check([folder.as_uri(), str(answers), *questions])


@pytest.mark.parametrize("run", [on_claim, at_url])
def test_only_what_is_as_it_was_is_kept_or_copied(run, tmp_path):
    folder, answers = tmp_path / "exp", tmp_path / "answers"
    for number in range(1, 6):
        (home := folder / f"{number}-1/sweeplet-v1").mkdir(parents=True)
        for name in ("attempt-2", "attempt-2-rank-9", "a model\nof mine"):
            (home / name).write_text(str(number))
    (folder / "3-1/sweeplet-v1/attempt-3").touch()
    for path in folder.rglob("*"):
        os.utime(path, (THEN, THEN))
    for number in (2, 4):
        (folder / f"{number}-1/sweeplet-v1/a model\nof mine").write_text("later")
    questions = [
        *(f"1-1,2,{THEN},", f"2-1,2,{THEN},2-1-a", "3-1,2,0,", "4-1,2,0,"),
        *(f"5-1,2,{THEN},5-1-a", f"6-1,2,{THEN},6-1-a"),
    ]
    expected = ["1=same", "2=changed", "3=changed", "4=same", "5=copied", "6=missing"]
    for _ in range(2):
        assert run(folder, answers, questions) == 0
        assert answers.read_text().split() == expected
    assert {path.name for path in folder.iterdir()} == {"1-1", "2-1", "3-1", "4-1", "5-1", "5-1-a"}
    assert (folder / "5-1-a/sweeplet-v1/a model\nof mine").read_text() == "5"
