"""Several attempts at once in one worker each give what a pod of their own would give."""

import json

import pytest

from sweeplet.client import Client

pytestmark = pytest.mark.slow

MEETING = """
    import os, sys, tempfile, time
    from pathlib import Path
    from sweeplet import trial

    outside, pod = Path(os.environ["OUTSIDE"]), os.environ["SWEEPLET_LOCAL_POD"]

    def meet(x, place="here"):
        (outside / f"{place}-{x}").touch()
        is_beside_others = "SWEEPLET_WORKER_SOCKET" in os.environ
        while is_beside_others and len(list(outside.glob(f"{place}-*"))) < 3:
            time.sleep(0.02)
"""


def run(project, script, **spec):
    project.write("train.py", MEETING + script)
    project.write_manifest(
        ("python", "train.py"), parallelism=3, workers={"concurrency": 3}, **spec
    )
    project.sweeplet("run", "-f", "exp.json", "--code=.")
    statuses = [each.status for each in Client.local(project.path).trials("exp")]
    assert [each.value for each in statuses] == [1, 2, 3]
    return statuses


def test_attempts_that_run_at_once_have_their_own_files_logs_and_gpus(project):
    project.write("model.pt", "shipped")
    project.environment["CUDA_VISIBLE_DEVICES"] = "5,7"
    (too_long_for_a_socket := project.outside / ("T" * 48)).mkdir()  # As it is on macOS.
    project.environment["TMPDIR"] = str(too_long_for_a_socket)
    script = """
    x = trial.param("x", 0)
    folders = ".", tempfile.gettempdir(), os.environ["SWEEPLET_CHECKPOINT_DIR"]
    names = [f"{folder}/model.pt" for folder in folders]
    assert Path("model.pt").read_text() == "shipped"
    for name in names:
        Path(name).write_text(str(x))
    Path("results.json").write_text('{"loss": %d}' % x)
    print("gpu", os.environ["CUDA_VISIBLE_DEVICES"], "of", x, end="")
    meet(x)
    assert [Path(name).read_text() for name in names] == [str(x)] * 3
    """
    limits = {"resources": {"limits": {"nvidia.com/gpu": 2}}}
    statuses = run(project, script, container=limits, metrics={"file": "results.json"})
    assert len({attempt.pod for status in statuses for attempt in status.attempts}) == 1
    client = Client.local(project.path)
    logs = [client.logs("exp", x).splitlines()[0].split() for x in (1, 2, 3)]
    assert [words[2:] for words in logs] == [["of", "1"], ["of", "2"], ["of", "3"]]
    assert sorted(words[1] for words in logs) == ["5", "5", "7"]


def test_attempts_that_write_one_path_of_the_pod_run_again_alone(project):
    script = """
    meet(x := trial.param("x", 0))  # A lane that started after the write would take no attempt.
    Path(pod, "tmp/model.pt").write_text(str(x))
    meet(x, "written")
    print("loss=" + Path(pod, "tmp/model.pt").read_text())
    """
    for status in run(project, script):
        assert [(a.doubt, a.worker is None) for a in status.attempts] == [
            ("WorkerFiles", False),
            (None, True),
        ]
        assert "tmp/model.pt" in json.dumps([each.message for each in status.warnings])


def test_running_out_of_memory_beside_others_is_no_failure(project):
    script = """
    meet(x := trial.param("x", 0))
    if x == 2 and "SWEEPLET_WORKER_SOCKET" in os.environ:
        os.kill(os.getpid(), 9)
    print(f"loss={x}")
    """
    first, last = run(project, script)[1].attempts
    assert (first.doubt, last.worker) == ("WorkerFailure", None)
