"""The logs and failures of trials that have several pods."""

import json

import pytest

from sweeplet.client import Client, SweepletError
from sweeplet.results.failure_groups import summarize_failures
from sweeplet.results.trial_summary import TrialSummary
from tests.client.server import failed, ran
from tests.runner.conftest import pods as pods

RANKS = [{"pod": f"p{rank}", "node": "n"} for rank in range(3)]


def blamed(rank, ranks=RANKS):
    status = failed(f"Rank {rank}: KeyError", log="excerpt", ranks=ranks, rank=rank, pod=f"p{rank}")
    return status | {"counters": {"attempts": 1}}


@pytest.mark.slow
def test_each_rank_keeps_its_own_log_which_an_archive_holds_too(server, sweeplet, pods, tmp_path):
    server.experiment(checkpoints={"url": pods.url}, logs={"keep": True}, podsPerTrial=3)
    for attempt, rank, pod in [(1, 0, "old0"), (1, 1, "old1"), (2, 0, "p0"), (2, 2, "p2")]:
        env = {"SWEEPLET_RANK": str(rank), "SWEEPLET_POD": pod}
        pods.run(f"echo from {pod}", attempt=attempt, env=env)
    status = blamed(2)
    status["attempts"][0]["number"] = 2  # The Trial no longer lists the first.
    server.trial(1, **status, logs={"url": pods.url, "path": pods.folder})
    archive = tmp_path / "search.tar.gz"
    assert sweeplet("export", "-o", archive, "--logs").code == 0
    for source in ([], ["--archive", archive]):
        note = "This is rank 2. For another, add --rank with 0 to 2.\n"
        assert sweeplet("logs", 1, *source) == (0, "from p2\n", note)
        assert sweeplet("logs", 1, "--rank=0", *source) == (0, "from p0\n", "")
        assert sweeplet("logs", 1, "--attempt=1", *source).out == "from old0\n"
        assert sweeplet("logs", 1, "--attempt=1", "--rank=1", *source).out == "from old1\n"
        assert sweeplet("logs", 1, "--all-attempts", *source).out.split("\n")[1::2] == [
            "from old0",
            "from p2",
        ]
    assert Client.load(archive).logs("exp", 1, rank=0) == "from p0\n"


@pytest.mark.parametrize("fields", [{}, {"outcome": "Requeued", "startedAt": None}])
def test_a_rank_is_read_from_its_own_pod(server, sweeplet, fields):
    server.experiment()
    server.trial(1, phase="Running", attempts=[ran(ranks=RANKS, pod="p0", **fields)])
    state = {"running": {"startedAt": "2026-01-01T00:00:00Z"}}
    pod = {
        "metadata": {"name": "p1", "annotations": {"sweeplet.dev/container": "main"}},
        "spec": {"containers": [{"name": "main"}]},
        "status": {"containerStatuses": [{"name": "main", "state": state}]},
    }
    server.put("pods", pod)
    server.log = b"live\n"
    assert sweeplet("logs", 1, "--rank=1", "-f") == (0, "live\n", "")
    result = sweeplet("logs", 1)
    assert (result.code, result.out) == (1, "")
    assert "rank 0 in attempt 1 of exp-1" in result.err


def test_the_excerpt_is_only_that_of_the_rank_that_failed(server, client):
    server.experiment()
    server.trial(1, **blamed(2))
    with pytest.warns(UserWarning, match="rank 2 in attempt 1 of exp-1 is gone. This is the stor"):
        assert client.logs("exp", 1) == "excerpt\n"
    with pytest.raises(SweepletError, match="only the rank that failed leaves an excerpt"):
        client.logs("exp", 1, rank=0)
    for rank, words in ((3, "has no rank 3. It has: 0-2"), (-1, "0 or more")):
        with pytest.raises(SweepletError, match=words):
            client.logs("exp", 1, rank=rank)


@pytest.mark.parametrize("cause", [None, "RankFailed", "TimedOut", "PartlyPlaced"])
def test_keeping_more_jobs_is_no_advice_for_pods_that_were_stopped(server, sweeplet, cause):
    server.experiment()
    status = blamed(2)
    status["attempts"][0]["stopCause"] = cause
    server.trial(1, **status)
    assert ("keepJobs" in sweeplet("logs", 1, "--rank=0").err) == (cause is None)


def test_a_rank_that_found_no_room_is_not_said_to_be_gone(server, sweeplet):
    server.experiment()
    released = {"outcome": "Requeued", "stopCause": "PartlyPlaced", "message": "No room"}
    server.trial(1, phase="Pending", attempts=[ran(ranks=[RANKS[0], {}], pod="p0", **released)])
    error = "error: rank 1 in attempt 1 of exp-1 never started: No room\n"
    assert sweeplet("logs", 1, "--rank=1") == (1, "", error)


@pytest.mark.parametrize(
    ("ranks", "named"),
    [
        ([2, 2], "Rank 2: KeyError"),
        ([2, 0, 1], "Rank 2: KeyError (also on rank 0, 1)"),
        ([1, 2, 3, 4, 5], "Rank 1: KeyError (also on 4 other ranks)"),
    ],
)
def test_a_group_of_failures_names_the_ranks_of_all_its_trials(
    server, sweeplet, client, ranks, named
):
    server.experiment()
    for number, rank in enumerate(ranks, 1):
        server.trial(number, **blamed(rank, RANKS * 2))
    (group,) = json.loads(sweeplet("failures", "-o", "json").out)
    assert [trial["rank"] for trial in group["trials"]] == ranks
    assert f"exp-2 (rank {ranks[1]})" in sweeplet("failures").out
    spec = client.experiment().spec
    (stored,) = summarize_failures([TrialSummary.of(each, spec, b"") for each in client.trials()])
    assert group["message"] == stored.message == named


def test_logs_are_those_of_the_rank_that_reports_unless_another_failed(server, sweeplet):
    server.experiment(podsPerTrial=3, metrics={"rank": 2})
    server.trial(1, attempts=[ran(ranks=RANKS, pod="p0", outcome="Completed")])
    server.trial(2, **blamed(0))
    assert "This is rank 2." in sweeplet("logs", 1).err
    assert "This is rank 0." in sweeplet("logs", 2).err
