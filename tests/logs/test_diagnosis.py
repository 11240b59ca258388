"""The root cause of a crash, whatever wraps it, precedes it or follows it."""

import json
import subprocess
import sys
from pathlib import Path
from textwrap import indent

import pytest

from sweeplet.logs import excerpt
from sweeplet.terminal_text import one_line
from tests.logs.crashes import CHILD_FAILED, LIBRARY, crash, explained, launcher, traceback

CAUSED = "\nThe above exception was the direct cause of the following exception:\n\n"
WORK = "epoch 1 loss=0.5\n" * 5


BUG = crash("KeyError: 'swish'")
CAUGHT_BUG = traceback("KeyError: 'swish'", ("/app/model.py", 3, "build"), (LIBRARY, 5, "get"))
OTHER = traceback("OSError: busy", ("/app/data.py", 7, "fetch"))
PEER = crash("RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer")
RANKS = zip(
    indent(BUG, "[rank0]: ").splitlines(), indent(PEER, "[rank1]: ").splitlines(), strict=True
)
NO_ENGINE = "Engine core initialization failed. See root cause above."
DISGUISES = {
    "vLLM": indent(CAUGHT_BUG, "(Worker pid=5) ERROR 03-04 10:00:01 [core.py:70] ")
    + crash(f"RuntimeError: {NO_ENGINE}"),
    "torchrun --tee": indent(BUG, "[trainer0]:[rank0]: ") + CHILD_FAILED,
    "a time on each line": "".join(
        f"2030-01-02 10:00:{n + 7},5 | {line}\n" for n, line in enumerate(BUG.splitlines())
    ),
    "numbered tasks": "".join(
        f"0: {a}\n1: {b}\n" for a, b in zip(BUG.splitlines(), PEER.splitlines(), strict=True)
    ),
    "after a bar": " 40%|##  | 4/10 [00:01<00:02]" + BUG,
    "in colour": BUG.replace("KeyError", "\x1b[1;35mKeyError\x1b[0m").replace("\n", "\r\n"),
    "header cut off": BUG[50:],
    "interrupted": BUG.replace("    code()\n", "    code()\nINFO: saved\nEpoch: 3\n"),
    "after a handled one": "WARNING retrying\n" + crash("OSError: busy") + WORK + BUG,
    "before a logged one": BUG + "ERROR:root:cleanup\n" + OTHER,
    "before an ignored one": CAUGHT_BUG + "Exception ignored in: <function __del__>\n" + OTHER,
    "before buffered output": BUG + WORK,
    "logged, then exit(1)": WORK + "ERROR:root:training failed\n" + CAUGHT_BUG,
    "a library's own cause": traceback("StopIteration", (LIBRARY, 2, "f")) + CAUSED + BUG,
    "torchrun": "".join(f"{a}\n{b}\n" for a, b in RANKS) + CHILD_FAILED,
    "torchrun's summary": CHILD_FAILED
    + "  rank : 0\n" * 20
    + "  traceback : "
    + indent(CAUGHT_BUG, "  ")[2:],
    "torch spawn": launcher("torch.multiprocessing.spawn.ProcessRaisedException: \n")
    + "-- Process 0 terminated with the following error:\n"
    + CAUGHT_BUG,
    "joblib": f'joblib._RemoteTraceback: \n"""\n{CAUGHT_BUG}"""\n{CAUSED}'
    + launcher("KeyError: 1"),
    "Ray": launcher("ray.exceptions.RayTaskError(KeyError): ray::train() (pid=7, ip=10.0.0.1)")
    + CAUGHT_BUG.partition("\n")[2],
    "Ray Tune": indent(CAUGHT_BUG, "(train pid=7) ") + launcher("ray.tune.error.TuneError: Trials"),
    "Hydra": "Error executing job with overrides: ['warmup=1']\n"
    + CAUGHT_BUG
    + "\nSet the environment variable HYDRA_FULL_ERROR=1 for a complete stack trace.\n"
    + WORK,
    "Rich": "╭── Traceback (most recent call last) ──╮\n│ /app/model.py:3 in build │\n"
    "│ ❱ 3 code() │\n╰──╯\nKeyError: 'swish'\n",
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_the_users_own_exception_is_found(disguise):
    found = explained(DISGUISES[disguise])
    assert (found.type, found.message) == ("KeyError", "KeyError: 'swish' (model.py:3)")
    assert found.signature == explained(BUG).signature
    assert found.excerpt.count("KeyError: 'swish'") == 1


PROGRAM = """\
import concurrent.futures, multiprocessing, subprocess, sys
def build():
    raise KeyError("swish")
def caught(action):
    try: action()
    except Exception as error: return error
def wrapped():
    raise ValueError("no model") from caught(build)
if sys.argv[1:]: build()
if __name__ == "__main__":
    {}
"""


@pytest.mark.parametrize(
    "statement",
    [
        "with multiprocessing.Pool(1) as pool: pool.apply(build)",
        "concurrent.futures.ProcessPoolExecutor(1).submit(build).result()",
        "p = multiprocessing.Process(target=build); p.start(); p.join(); sys.exit(p.exitcode)",
        "subprocess.run([sys.executable, __file__, 'child'], check=True)",
        "raise ExceptionGroup('a', [ExceptionGroup('b', [caught(wrapped)]), OSError('c')])",
    ],
)
@pytest.mark.slow
def test_against_this_interpreters_real_output(tmp_path, statement):
    script = tmp_path / "model.py"
    script.write_text(PROGRAM.format(statement))
    ended = subprocess.run([sys.executable, "-S", script], capture_output=True, text=True)
    assert explained(ended.stderr, ended.returncode).message == "KeyError: 'swish' (model.py:3)"


@pytest.mark.parametrize(
    ("tail", "exit_code", "message"),
    [
        ("", 1, "Exited with code 1 and no output"),
        (WORK, 3, "Exited with code 3 and no error message"),
        ("", 139, "Killed by SIGSEGV"),
        (OTHER, 137, "Killed by SIGKILL"),
        (OTHER + WORK + "no data for fold 3\n", 1, "no data for fold 3"),
        ("WARNING retry\n" + crash("OSError: x") + WORK + "giving up\n", 1, "giving up"),
        (crash("BadConfig"), 1, "BadConfig (model.py:3)"),
        (
            '  File "/a/t.py", line 2\n    x = (\n        ^\nSyntaxError: no',
            1,
            "SyntaxError: no (t.py:2)",
        ),
        (
            "Error in f(x) : \n  no 'y'\nCalls: g -> f\nExecution halted",
            1,
            "Error in f(x) : no 'y'",
        ),
        ("sh: 1: pyton: not found\nbye", 127, "sh: 1: pyton: not found"),
        ("usage: t.py\nt.py: error: unknown --lr", 2, "t.py: error: unknown --lr"),
        ("t.py: error: unknown --lr\n" + CHILD_FAILED, 1, "t.py: error: unknown --lr"),
        ("panic: oops\n\ngoroutine 1 [running]:\nmain.main()\nexit status 2", 2, "panic: oops"),
        (
            "thread 'main' panicked at a.rs:2:5:\noops\nnote: run with",
            101,
            "thread 'main' panicked at a.rs:2:5: oops",
        ),
        (
            'Exception in thread "main" a.B: x\n\tat c\nCaused by: d.E: y\n\t... 3 more',
            1,
            "Caused by: d.E: y",
        ),
        (
            "ERROR: LoadError: DomainError with -1\nStacktrace:\n [1] f",
            1,
            "ERROR: LoadError: DomainError with -1",
        ),
        ("TypeError: x is null\n    at f (a.js:1:1)\n\nNode.js v22.1.0", 1, "TypeError: x is null"),
        (
            "terminate called after throwing an instance of 'E'\n  what():  x",
            134,
            "Killed by SIGABRT: terminate called after throwing an instance of 'E' what(): x",
        ),
        ("lr=0.5 is too large", 1, "lr=0.5 is too large"),
        ("could not go on: disk failed\ncleaning up\n", 1, "could not go on: disk failed"),
        ("Error: flaky\n" + WORK + "stopping\n", 1, "stopping"),
    ],
)
def test_the_most_telling_line(tail, exit_code, message):
    assert explained(tail, exit_code).message == message


CRASHES = json.loads((Path(__file__).parent / "samples/crashes.json").read_text())


@pytest.mark.parametrize("case", CRASHES, ids=lambda case: case["name"])
def test_the_crashes_of_common_frameworks(case):
    found = explained(case["input"], case.get("exitCode", 1))
    assert case["expected"] in found.message
    assert found.out_of_gpu_memory == case.get("outOfGpuMemory", found.out_of_gpu_memory)


@pytest.mark.parametrize(
    "said",
    [
        "[LightGBM] [Fatal] [CUDA] out of memory /src/cuda_utils.cu 12",
        "ggml_backend: allocating 900 MiB on device 0: cudaMalloc failed: out of memory",
        "Out of memory error on GPU 0. Cannot allocate 2GB",
        "std::bad_alloc: out_of_memory: CUDA error at: cuda_memory_resource.hpp",
        "Cuda Runtime (out of memory)",
        "stack_like_memory_pool.h:302: Error: Out of memory. Requested 9.5 MB; Free 4 MB",
    ],
)
def test_a_full_gpu_is_seen_in_an_abort_and_further_down_a_message(said):
    record = {"sweeplet": 1, "exception": {"type": "RuntimeError", "message": "it failed"}}
    tail = crash(f"RuntimeError: it failed\n-----\n{said}")
    for found in (
        explained(f"{WORK}{said}\nAborted (core dumped)", 134),
        explained(tail),
        explained(tail, message=json.dumps(record)),
    ):
        assert (found.out_of_gpu_memory, said in found.message) == (True, True)
    assert not explained(f"WARNING: {said}, so retrying\nfatal: no data").out_of_gpu_memory


def test_a_recorded_exception_that_points_at_a_child_yields_to_the_childs():
    record = {"sweeplet": 1, "exception": {"type": "RuntimeError", "message": NO_ENGINE}}
    found = explained(DISGUISES["vLLM"], message=json.dumps(record))
    assert found.message == "KeyError: 'swish' (model.py:3)"


COMMAND = str(["python", "train.py", *["--flag=value"] * 40])
KILLED = "A child process was killed by SIGKILL (exit code -9)"


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        (CHILD_FAILED + "  exitcode  : -9 (pid: 4)\n  exitcode  : -15 (pid: 5)\n", KILLED),
        (
            launcher(f"subprocess.CalledProcessError: '{COMMAND}' died with <Signals.SIGKILL: 9>."),
            KILLED,
        ),
        ("mpirun noticed that process rank 1 on node a exited on signal 9 (Killed).", KILLED),
        ("worker failed (exitcode: -9)\n" + WORK + "no data\n", "no data"),
        ("[rank0]: cannot read a.csv\n" + CHILD_FAILED, "[rank0]: cannot read a.csv"),
        (CHILD_FAILED + "train.py FAILED\n", "ChildFailedError: train.py FAILED"),
        (
            launcher(f"subprocess.CalledProcessError: {COMMAND} returned 2"),
            "CalledProcessError: ['python', 'train.py', '--flag=value', …] returned 2",
        ),
        (
            "[rank1]:terminate called\x20without\n[rank0]:hello\n[rank1]:  what(): x\n",
            "terminate called without what(): x",
        ),
    ],
)
def test_a_launcher_does_not_hide_how_its_child_ended(tail, message):
    assert explained(tail).message == message


@pytest.mark.parametrize(
    ("tail", "message", "expected"),
    [
        ("", BUG, "KeyError: 'swish' (model.py:3)"),
        (BUG, "training failed", "KeyError: 'swish' (model.py:3)"),
        ("bye\n", "the data set is empty", "the data set is empty"),
        ("bye\n", 'loss=0.3\n{"loss": 0.3}', "bye"),
        ("bye\n", '{"sweeplet": 1, "exception": 3}', "bye"),
    ],
)
def test_the_termination_message_as_evidence(tail, message, expected):
    assert explained(tail, message=message).message == expected


def test_the_log_completes_a_recorded_lead_in():
    record = {"sweeplet": 1, "exception": {"type": "GraphError", "message": "it failed:"}}
    found = explained(crash("GraphError: it failed:\n\nno rows"), message=json.dumps(record))
    assert found.message == "GraphError: it failed: no rows (model.py:3)"


def test_the_helpers_record_wins():
    exception = {"type": "KeyError", "message": "'swish'", "file": "model.py", "line": 3}
    found = explained(OTHER, message=json.dumps({"sweeplet": 1, "exception": exception}))
    assert found.message == "KeyError: 'swish' (model.py:3)"
    assert found.signature == explained(BUG).signature
    assert "OSError: busy" in found.excerpt


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (crash("ValueError: got -0.1"), crash("ValueError: got adam"), True),
        (crash("ValueError: x"), crash("KeyError: x"), False),
        (BUG, BUG.replace("line 3", "line 4"), False),
        ("bad rate -1e-05 at 0x7f3a9c", "bad rate 0.25 at 0xffe210", True),
        ("no /tmp/tmpabcx/run-7/a.pt", "no /tmp/tmpqrs/run-12/a.pt", True),
        (
            "lost 3fa85f64-5717-4562-b3fc-2c963f66afa6",
            "lost deadbeef-aaaa-4000-8000-abcdefabcdef",
            True,
        ),
        ("size 12 is odd", "size 1234567 is odd", True),
        ("no /data/a.pt", "no /data/b.pt", False),
    ],
)
def test_signatures_group_the_same_bug(one, other, is_same):
    assert (explained(one).signature == explained(other).signature) == is_same


@pytest.mark.parametrize(
    ("tail", "is_gpu"),
    [
        (crash("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"), True),
        (crash("RuntimeError: HIP out of memory."), True),
        (crash("RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling"), True),
        (crash("jaxlib.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying"), True),
        (
            crash(
                "tf.ResourceExhaustedError: Graph execution error:\n\nDetected at node\n\n"
                "OOM when allocating tensor with shape[9] by allocator GPU_0_bfc"
            ),
            True,
        ),
        (crash("RuntimeError: CUDA out of memory.") + CAUSED + crash("RuntimeError: no"), True),
        ("CUDA error: out of memory\n", True),
        (crash("RuntimeError: DefaultCPUAllocator: can't allocate memory"), False),
        ("CUDA out of memory, halving the batch\n" + WORK + BUG, False),
        ('Exception in thread "main" java.lang.OutOfMemoryError: Java heap space', False),
    ],
)
def test_out_of_gpu_memory(tail, is_gpu):
    assert explained(tail).out_of_gpu_memory == is_gpu


def test_a_huge_exception_keeps_its_place_and_its_last_frames():
    frames = [("/app/deep.py", n, "f") for n in range(500)]
    found = explained(traceback("ValueError: " + "é" * 9000, *frames))
    assert len(found.message) == 300
    assert found.message.endswith("é… (deep.py:499)")
    assert len(found.excerpt.encode()) <= 2048
    assert "line 499" in found.excerpt


def test_text_is_made_safe_to_show():
    assert excerpt("old\n" * 999 + "1%\r99%\r\n\x1b[31m\tred\x07\n\n").endswith("old\n99%\n\tred")
    assert one_line(" a\n\x1b]0;title\x07b\x00\u202e\tc ") == "a b c"
    assert one_line("abcdef", 4) == "abc…"
