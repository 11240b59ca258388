"""Under PBT, `best` and the report show the same lineage, from a cluster or an archive."""

import json

import pytest

from tests.client.server import failed
from tests.report import cases


@pytest.fixture
def case(server):
    case = cases.bred()
    server.put("experiments", case.experiment.to_json())
    owners = [{"uid": case.experiment.metadata.uid, "controller": True}]
    for trial in case.trials:
        server.put("trials", trial.to_json())
        server.update("trials", trial.metadata.name, metadata={"ownerReferences": owners})
    return case


@pytest.mark.slow
def test_best_and_the_report_show_the_winners_schedule(case, sweeplet, tmp_path):
    lineage = json.loads(sweeplet("best", "-o", "json").out)["lineage"]
    assert [each["to"] for each in lineage] == [2, 4, 6, 8, 10]
    assert lineage[-1]["trial"] == case.experiment.status.best.trial
    text = sweeplet("best").out
    rows = text.partition("LINEAGE")[2].splitlines()[1:]
    assert [row.split()[0] for row in rows] == [each["trial"] for each in lineage]
    panel = next(each for each in case.view()["panels"] if each["title"] == "Schedule of lr")
    assert panel["figure"]["data"][-1]["y"][::2] == [each["parameters"]["lr"] for each in lineage]
    archive = str(tmp_path / "search.tar.gz")
    sweeplet("export", "exp", "-o", archive, "--files", "none")
    assert sweeplet("best", "--archive", archive).out == text


def test_a_retry_with_other_parameters_is_refused_and_changes_nothing(case, server, sweeplet):
    server.update("trials", "exp-2", status=failed())
    result = sweeplet("retry", "exp", "2", "--set", "lr=0.01")
    assert "uses PBT" in result.err
    assert server.writes == []
