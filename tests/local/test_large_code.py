"""A folder that is too large for a ConfigMap, in real processes."""

import os

import pytest


@pytest.mark.slow
def test_workers_and_a_reproduction_get_it_from_the_store(project):
    (project.path / "set.bin").write_bytes(os.urandom(2**21))
    project.write("train.py", "import os; print('loss =', os.lstat('set.bin').st_size)")
    command = ("--minimize=loss", "--", "python", "train.py", "--x~int(1,2)")
    project.sweeplet("run", "--trials=1", "--workers", *command)
    assert [row["value"] for row in project.results()] == [2**21]
    assert len(list(project.path.glob(".sweeplet/claims/*/sweeplet-code-*/*/code.tar.gz"))) == 1
    (project.path / "set.bin").unlink()
    assert f"loss = {2**21}" in project.sweeplet("reproduce", "1")


@pytest.mark.slow
def test_an_edit_of_a_script_that_the_snapshot_lacks_is_a_new_search(project):
    for loss in (1, 2):
        project.write("train.py", f"KEY = 'hf_{'a1' * 17}'; print('loss={loss}')")
        run = ("run", "--minimize=loss", "--trials=1", "--", "python", "train.py", "--x~int(1,9)")
        output = project.sweeplet(*run)
        assert f"best loss={loss}" in output
