"""`sweeplet list`, and who started a search."""

import json
import re

import pytest

from tests.client.server import ran
from tests.sim.world import manifest

STARTED_BY = "sweeplet.dev/started-by"


def test_a_row_has_the_progress_best_hours_and_warnings(server, sweeplet, client):
    assert "No searches in namespace ml" in sweeplet("list").err
    status = {
        "phase": "Running",
        "conditions": [],
        "progress": {"ended": 3, "trials": 12},
        "best": {"trial": "exp-1", "value": 0.25, "parameters": {"x": 1}},
        "usage": {"gpuHours": 1.5},
        "warnings": [{"reason": "Silent", "message": "No output"}],
    }
    server.experiment(status=status)
    server.update("experiments", "exp", metadata={"annotations": {STARTED_BY: "ada\x1b[2J"}})
    server.put("experiments", manifest("new", objectives=None))
    _, first, second = (line.split() for line in sweeplet("list", "-A").out.splitlines())
    assert server.calls[-1][2]["namespace"] == ""
    assert first[:7] == ["ml", "exp", "Running", "3/12", "loss=0.25", "1.5", "-"]
    assert first[8:] == ["ada", "Silent"]
    assert second[:7] + second[8:] == ["ml", "new", "Pending", "0", "-", "-", "-", "-"]
    row = json.loads(sweeplet("list", "-ojson").out)[0]
    assert server.calls[-1][2]["namespace"] == "ml"
    assert (row["metric"], row["gpuHours"], row["warnings"]) == ("loss", 1.5, ["Silent"])
    assert [each.best for each in client.searches(all_namespaces=True)] == [0.25, None]


@pytest.mark.parametrize("user", ["ada", None])
def test_the_name_is_the_servers_word_for_whoever_created_it(server, client, user):
    body = manifest()
    body["metadata"]["annotations"] = {STARTED_BY: "copied"}
    for server.user in (user, "editor"):
        client.apply(body)
        assert client.searches()[0].started_by == user


@pytest.mark.parametrize(("manager", "shown"), [("sweeplet", "ada"), ("kubectl-create", None)])
def test_a_name_that_another_tool_wrote_is_unknown(server, client, manager, shown):
    fields = {"f:metadata": {"f:annotations": {f"f:{STARTED_BY}": {}}}}
    managed = [{"manager": manager, "fieldsV1": fields}, {"manager": "other", "fieldsV1": {}}]
    server.experiment()
    metadata = {"annotations": {STARTED_BY: "ada"}, "managedFields": managed}
    server.update("experiments", "exp", metadata=metadata)
    assert client.searches()[0].started_by == shown


def test_status_has_each_running_trials_age_and_last_report_and_the_silent_first(server, sweeplet):
    server.experiment(status={"phase": "Running", "conditions": []})
    time = "2026-01-01T00:00:30Z"
    server.trial(1, phase="Running", attempts=[ran(finishedAt=None)])
    server.trial(2, phase="Running", attempts=[ran(reportedAt=time, silentSince=time)])
    silent, other = sweeplet("status").out.splitlines()[-2:]
    assert re.fullmatch(r"exp-2 +Running +1 +\d+d\w* +\d+d\w* ago +x=2", silent)
    assert re.fullmatch(r"exp-1 +Running +1 +\d+d\w* +not yet +x=1", other)
