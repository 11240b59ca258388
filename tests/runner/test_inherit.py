"""The copy of a parent's checkpoint, by the commands that a PBT member's Job really holds."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sweeplet
from sweeplet.runner.store_commands import inherit
from sweeplet.workload.scripts import CHECK_SCRIPT, INHERIT_SCRIPT

PACKAGE = Path(sweeplet.__file__).parent
SAVE = """
from sweeplet import trial
found = trial.restore()
before = (found.path / "model").read_text() if found else ""
with trial.save(len(before) + 1) as folder:
    (folder / "model").write_text(before + "x")
print(before + "x", trial.should_stop())
"""


def train(directory, attempt):
    env = os.environ | {"SWEEPLET_CHECKPOINT_DIR": str(directory), "SWEEPLET_ATTEMPT": str(attempt)}
    return subprocess.check_output([sys.executable, "-c", SAVE], env=env, text=True).strip()


def on_claim(root, parent="1-1", child="2-1", **env):
    command = ["sh", "-c", INHERIT_SCRIPT, "inherit", root, parent, child]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)


def in_store(root, parent="1-1", child="2-1"):
    command = [sys.executable, "-m", "sweeplet.runner", "inherit"]
    return subprocess.run(
        [*command, f"{root}/{parent}", f"{root}/{child}"], capture_output=True, text=True
    )


@pytest.fixture(params=["claim", pytest.param("store", marks=pytest.mark.slow)])
def place(request, tmp_path):
    if request.param == "claim":
        return tmp_path, on_claim
    return request.getfixturevalue("bucket").url + "/exp", in_store


@pytest.mark.slow
def test_a_child_resumes_from_a_parent_of_many_attempts_and_is_not_copied_over(place):
    root, copy = place
    assert [train(f"{root}/1-1", attempt) for attempt in (9, 10)] == ["x False", "xx False"]
    assert copy(root).returncode == 0
    assert train(f"{root}/2-1", 1) == "xxx False"
    assert copy(root).returncode == 0
    assert train(f"{root}/2-1", 2) == "xxxx False"
    assert copy(root, "2-1", "3-1").returncode == 0
    assert train(f"{root}/3-1", 1) == "xxxxx False"
    assert train(f"{root}/1-1", 11) == "xxx False"


def test_a_missing_parent_is_a_failure_and_not_a_fresh_start(place):
    root, copy = place
    result = copy(root)
    assert (result.returncode, "missing" in result.stderr) == (1, True)


@pytest.mark.parametrize("tool", ["cp", "sync"])
def test_a_kill_in_mid_copy_leaves_no_directory_and_the_next_attempt_tidies_up(tmp_path, tool):
    root, tools = tmp_path / "claim", tmp_path / "bin"
    (root / "1-1/deep").mkdir(parents=True)
    (root / "1-1/deep/.model").write_text("weights")
    tools.mkdir()
    (tools / tool).write_text(f'#!/bin/sh\n{shutil.which(tool)} "$@"\nkill -9 $PPID\n')
    (tools / tool).chmod(0o755)
    assert on_claim(root, PATH=f"{tools}:{os.environ['PATH']}").returncode == -9
    assert not (root / "2-1").exists()
    assert on_claim(root).returncode == 0
    assert (root / "2-1/deep/.model").read_text() == "weights"
    assert sorted(path.name for path in root.iterdir()) == ["1-1", "2-1"]


@pytest.mark.slow
def test_a_copy_that_was_cut_short_in_a_store_is_made_again(bucket):
    for path, text in {"1-1/a": b"whole", "1-1/b": b"whole", "2-1/a": b"wh"}.items():
        bucket.fs.pipe(f"{bucket.url}/{path}", text)
    assert in_store(bucket.url).returncode == 0
    bucket.fs.invalidate_cache()
    assert [bucket.fs.cat(f"{bucket.url}/2-1/{name}") for name in "ab"] == [b"whole"] * 2


def test_of_several_pods_only_rank_0_copies_and_the_others_wait_for_it(tmp_path):
    root, tools = tmp_path / "claim", tmp_path / "bin"
    (root / "1-1").mkdir(parents=True)
    (root / "1-1/model").write_text("weights")
    tools.mkdir()
    script = tmp_path / "inherit.sh"
    script.write_text(INHERIT_SCRIPT)
    # Rank 0 runs while rank 1 sleeps.
    (tools / "sleep").write_text(
        f"#!/bin/sh\necho waited\nSWEEPLET_RANK=0 sh {script} {root} 1-1 2-1\n"
    )
    (tools / "sleep").chmod(0o755)
    result = on_claim(root, SWEEPLET_RANK="1", PATH=f"{tools}:{os.environ['PATH']}")
    assert (result.returncode, result.stdout) == (0, "waited\n")
    assert (root / "2-1/model").read_text() == "weights"


@pytest.mark.parametrize("rank", ["0", "1"])
@pytest.mark.parametrize(
    "left", ["", "runs/empty/", "sweeplet-v1/attempt-1", "sweeplet-v1/checkpoint-1-1/files/half"]
)
def test_a_parent_that_saved_nothing_fails_every_pod(tmp_path, monkeypatch, capsys, left, rank):
    folder, _, file = f"1-1/{left}".rpartition("/")
    (tmp_path / folder).mkdir(parents=True)
    if file:
        (tmp_path / folder / file).write_text("x")
    monkeypatch.setenv("SWEEPLET_RANK", rank)
    result = on_claim(tmp_path)
    assert (result.returncode, "left no files" in result.stderr) == (1, True)
    assert inherit([f"{tmp_path}/1-1", f"{tmp_path}/2-1"]) == 1
    assert "left no files" in capsys.readouterr().err
    assert not (tmp_path / "2-1").exists()


def test_in_a_store_too_the_other_ranks_wait(tmp_path, monkeypatch):
    (tmp_path / "1-1").mkdir()
    (tmp_path / "1-1/model").write_text("weights")
    arguments, leader = [f"{tmp_path}/1-1", f"{tmp_path}/2-1"], []

    def run_rank_0(_):
        monkeypatch.setenv("SWEEPLET_RANK", "0")
        leader.append(inherit(arguments))

    monkeypatch.setattr("time.sleep", run_rank_0)
    monkeypatch.setenv("SWEEPLET_RANK", "1")
    assert (inherit(arguments), leader) == (0, [0])


def test_a_claim_that_refuses_to_set_times_still_gets_the_files_in_their_order(tmp_path):
    root, tools, names = tmp_path / "claim", tmp_path / "bin", ["b", "deep/c c", "a"]
    (root / "1-1/deep").mkdir(parents=True)
    for time, name in enumerate(names):
        (root / "1-1" / name).write_text(name)
        os.utime(root / "1-1" / name, (time, time))
    tools.mkdir()
    (tools / "cp").write_text(f'#!/bin/sh\n{shutil.which("cp")} "$@"\n[ "$1" != -a ]\n')
    (tools / "cp").chmod(0o755)
    path = f"{tools}:{os.environ['PATH']}"
    assert on_claim(root, PATH=path).returncode == 0
    check = ["sh", "-c", CHECK_SCRIPT, "check", root, tmp_path / "out", "1-1,1,0,3-1"]
    subprocess.run(check, env=os.environ | {"PATH": path}, check=True)
    for copy in (root / "2-1", root / "3-1"):
        assert sorted(sorted(names), key=lambda name: (copy / name).stat().st_mtime) == names
        assert [(copy / name).read_text() for name in names] == names


@pytest.mark.slow
def test_markers_of_directories_are_not_copied_as_files(bucket):
    name, _, prefix = bucket.url.removeprefix("s3://").partition("/")
    for key in ("1-1/", "1-1/empty/", "1-1/deep/", "1-1/deep/model"):
        body = b"" if key.endswith("/") else b"weights"
        bucket.fs.call_s3("put_object", Bucket=name, Key=f"{prefix}/{key}".lstrip("/"), Body=body)
    assert in_store(bucket.url).returncode == 0
    bucket.fs.invalidate_cache()
    assert bucket.fs.cat(f"{bucket.url}/2-1/deep/model") == b"weights"


def test_a_driver_whose_copy_returns_before_it_ends_is_not_trusted(tmp_path, monkeypatch):
    from fsspec.implementations.local import LocalFileSystem

    class LikeAzure(LocalFileSystem):
        protocol = ("abfs", "az", "file")

        def cp_file(self, _, path):
            self.pipe_file(path, b"")

    monkeypatch.setattr("fsspec.core.url_to_fs", lambda url: (LikeAzure(), url))
    (tmp_path / "1-1").mkdir()
    (tmp_path / "1-1/model").write_text("weights")
    assert inherit([f"{tmp_path}/1-1", f"{tmp_path}/2-1"]) == 0
    assert (tmp_path / "2-1/model").read_text() == "weights"
