"""First-hand and second-hand errors. The samples are cut from runs of torch 2.13 over gloo."""

import json

import pytest

from tests.logs.crashes import CHILD_FAILED, crash, explained
from tests.logs.sample_files import sample

NCCL = "torch.distributed.DistBackendError: NCCL error in: /pytorch/c10d/NCCLUtils.cpp:77, "
WATCHDOG = "[rank1]:[E1 ProcessGroupNCCL.cpp:6] Watchdog caught collective operation timeout: W\n"
JAX = "client.h:77] Terminating process because the JAX distributed service detected fatal errors\n"
DUMP = 'Fatal Python error: Aborted\n\nCurrent thread 0x1:\n  File "/app/fit.py", line 4 in main\n'


def torchrun(name):
    return sample(f"torchrun_{name}.log")


def printed_by_the_rank(name):
    return "".join(line for line in torchrun(name).splitlines(True) if line.startswith("[rank"))


def ended_by(signal):
    return f"{CHILD_FAILED}  exitcode  : -{signal} (pid: 4)\n"


@pytest.mark.parametrize(
    ("name", "words", "is_second_hand"),
    [
        ("key_error", "KeyError: 'momentum' (train.py:10)", False),
        ("sigkill", "killed by SIGKILL", False),
        ("sigterm", "got signal: 15", True),
        ("peer_closed", "(train.py:14)", True),
        ("peer_reset", "(train.py:14)", True),
        ("peer_hangs", "for recv operation to complete (train.py:14)", True),
        ("peer_absent", "1/2 clients joined", True),
        ("leader_absent", "DistNetworkError: The client socket has timed out", True),
    ],
)
def test_what_torchrun_prints(name, words, is_second_hand):
    found = explained(torchrun(name))
    assert words in found.message
    assert found.blames_a_peer == is_second_hand


def test_an_error_has_one_signature_from_any_rank():
    log = torchrun("key_error")
    logs = (log, log.replace("[rank1]", "[rank12]"), log.replace("[rank1]: ", ""))
    assert {explained(each).signature for each in logs} == {"KeyError train.py:10"}


@pytest.mark.parametrize("other", ["peer_closed", "peer_reset", "peer_hangs"])
@pytest.mark.parametrize("is_recorded", [False, True])
def test_among_the_processes_of_one_pod_the_first_hand_error_wins(other, is_recorded):
    echo = printed_by_the_rank(other)
    exception = {"type": "RuntimeError", "message": echo.rpartition("RuntimeError: ")[2][:280]}
    message = json.dumps({"sweeplet": 1, "exception": exception}) if is_recorded else ""
    raised = explained(printed_by_the_rank("key_error") + echo + CHILD_FAILED, message=message)
    assert raised.message == "KeyError: 'momentum' (train.py:10)"
    assert "SIGKILL" in explained(echo + ended_by(9), message=message).message
    abort = "[rank1]:terminate called after throwing an instance of 'c10::Error'\n"
    assert "c10::Error" in explained(abort + echo + ended_by(6), message=message).message


@pytest.mark.parametrize(
    ("tail", "exit_code"),
    [
        (printed_by_the_rank("peer_closed") + ended_by(15), 1),
        (printed_by_the_rank("peer_hangs") + "terminate called without\n" + ended_by(6), 1),
        (crash(NCCL + "remote process exited or there was a network error"), 1),
        (crash(NCCL + "unhandled system error (run with NCCL_DEBUG=INFO for details)"), 1),
        (crash("torch.distributed.DistBackendError: NCCL communicator was aborted on rank 0."), 1),
        (WATCHDOG + ended_by(6), 1),
        (WATCHDOG, 134),
        (WATCHDOG + DUMP, 134),
        (crash("torch.distributed.DistNetworkError: Failed to recv, got 0 bytes."), 1),
        (crash("torch.distributed.elastic.rendezvous.api.RendezvousTimeoutError"), 1),
        ("F0926 17:26:32.075587 15 " + JAX + "/job:jax_worker/replica:0/task:3\n", 134),
        ("2025-01-02 08:00:00.1: F external/xla/" + JAX + DUMP, 134),
        (crash("jax.errors.JaxRuntimeError: DEADLINE_EXCEEDED: Barrier timed out."), 1),
        (crash("ConnectionResetError: [Errno 104] Connection reset by peer"), 1),
        (crash("BrokenPipeError: [Errno 32] Broken pipe"), 1),
        (crash("socket.gaierror: [Errno -2] Name or service not known"), 1),
        (crash("RuntimeError: cannot join exp-1-1-0: Temporary failure in name resolution"), 1),
        ("panic: dial tcp: lookup exp-1-1-0.sweeplet-exp: no such host\n", 2),
        ("nc: bad address 'exp-1-1-0.sweeplet-exp'\n", 1),
        ("curl: (6) Could not resolve host: exp-1-1-0.sweeplet-exp\n", 6),
        ("Error: getaddrinfo ENOTFOUND exp-1-1-0.sweeplet-exp\n", 1),
        ("java.net.UnknownHostException: exp-1-1-0.sweeplet-exp\n", 1),
        (crash("OSError: [Errno -2] Name does not resolve"), 1),
        (crash("TimeoutError: timed out"), 1),
        (crash("TimeoutError: timed out waiting for rank 2"), 1),
        (crash("EOFError"), 1),
        ("", 143),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_second_hand_errors(tail, exit_code):
    assert explained(tail, exit_code).blames_a_peer


@pytest.mark.parametrize(
    "exception",
    [
        "TimeoutError: the data set took too long to download",
        "KeyError: 'timeout'",
        "KeyError: 'nccl'",
        "ValueError: Invalid backend: 'gloo2'",
        "RuntimeError: DataLoader timed out after 5 seconds",
        "RuntimeError: Distributed package doesn't have NCCL built in",
        "RuntimeError: [enforce fail at gloo/transport/tcp/pair.cc:4] op.preamble.length <= 8",
        NCCL + "invalid usage (run with NCCL_DEBUG=WARN for details)",
        NCCL + "unhandled cuda error (run with NCCL_DEBUG=INFO for details)",
        "torch.distributed.DistNetworkError: The server socket has failed to listen on any address",
        "requests.exceptions.ConnectionError: HTTPConnectionPool(host='a'): Connection refused",
        "urllib.error.URLError: <urlopen error [Errno 111] Connection refused>",
        "EOFError: Ran out of input",
    ],
)
def test_first_hand_errors(exception):
    assert not explained(crash(exception) + CHILD_FAILED).blames_a_peer
