"""What a notebook does: tables, values from numpy and pandas, and the commands' other tasks."""

import sys
from datetime import timedelta

import numpy as np
import pytest

from sweeplet.client import Client, Parameter, Search, SweepletError
from tests.client.fixtures import at_polls
from tests.client.server import condition, failed, ran
from tests.sim.world import manifest

PARAMETERS = [
    {"name": "deep", "type": "Choice", "values": [True, False]},
    {
        "name": "n",
        "type": "Int",
        "min": 1,
        "max": 9,
        "when": {"parameter": "deep", "values": [True]},
    },
    {"name": "shape", "type": "Choice", "values": [[1, 2], [3], None]},
    {"name": "norm", "type": "Choice", "values": ["batch", None]},
]
POINTS = [
    {"deep": True, "n": 3, "shape": [1, 2], "norm": None},
    {"deep": False, "shape": None, "norm": "batch"},
    {"deep": True, "n": 7, "shape": [3], "norm": "batch"},
]
CURVE = {"steps": [1, 2], "values": [2.0, 1.0]}


@pytest.fixture(autouse=True)
def search(server, tmp_path, monkeypatch):
    """Trial 2 is from a release that kept one curve, and 3 has failed."""
    monkeypatch.chdir(tmp_path)
    best = {"trial": "exp-1", "value": 1, "parameters": POINTS[0]}
    status = {"best": best, "lastTrialNumber": 3}
    spec = {"parameters": PARAMETERS, "metrics": {"extra": ["acc"]}}
    server.experiment(status=status, budget={"trials": 3, "duration": "1h"}, **spec)
    server.experiment("twin", **spec)
    done = {"value": 1, "metrics": {"loss": 1}, "curve": CURVE, "attempts": [ran()]}
    place = {"url": (tmp_path / "bucket").as_uri(), "path": "exp-0123abcd/1-1"}
    others = {"acc": {"steps": [2], "values": [0.5]}}
    server.trial(1, POINTS[0], otherCurves=others, checkpoint=place, **done)
    server.trial(2, POINTS[1], **done)
    server.trial(3, POINTS[2], **failed())


def test_curves_are_tidy_and_outlast_the_cluster(client):
    rows = [[1, "loss", 1, 2], [1, "loss", 2, 1], [1, "acc", 2, 0.5]]
    rows += [[2, "loss", 1, 2], [2, "loss", 2, 1]]
    with Client.load(client.export("exp", files="none")) as archive:
        for curves in (client.curves("exp", "twin"), archive.curves()):
            assert curves[["number", "metric", "step", "value"]].to_numpy().tolist() == rows
    assert client.curves("twin").empty


def test_several_experiments_share_a_table_whose_labels_name_trials(client):
    table = client.dataframe(np.array(["exp", "twin"]))
    assert table.index.tolist() == [("exp", 1), ("exp", 2), ("exp", 3)]
    assert table.equals(client.dataframe("exp", "twin"))
    assert [*client.stop("exp", table.index[2])] == [*client.stop("exp", table.index[2:])] == [3]
    with pytest.raises(SweepletError, match="not a trial of twin"):
        client.stop("twin", table.iloc[2])


def test_a_trial_is_named_in_any_way_that_a_table_offers(client):
    table = client.dataframe("exp")
    rows = table[table.phase == "Failed"]
    row = rows.iloc[0]
    ways = [np.int64(3), 3.0, (3,), rows, rows.index, rows.trial, row, row.to_dict(), "exp-3"]
    by_name = rows.reset_index().set_index("trial")
    ways += [by_name, by_name.number]
    for way in [*ways, rows.itertuples(), next(rows.itertuples()), client.trials("exp")[2]]:
        assert list(client.retry(row, way, overrides={"seed": np.float64(4)})) == [3]
    for wrong in (table.phase == "Failed", 2.5, np.nan, [None]):
        with pytest.raises(SweepletError, match="whole number"):
            client.stop("exp", wrong)


def test_a_table_of_one_row_is_one_trial(client):
    table = client.dataframe("exp")
    for way in (table.head(1), table[["seed"]].head(1)):
        assert client.rerun("exp", way).spec.search.enqueue == (POINTS[0],)
    with pytest.raises(SweepletError, match=r"has 3 rows.*iloc\[0\]"):
        client.rerun("exp", table)


@pytest.mark.parametrize("method", ["stop", "logs", "report"])
def test_a_row_without_its_trial_is_not_read_as_numbers_of_trials(client, method):
    table = client.dataframe("exp")
    cells, by_name = table[["params.n"]], table.set_index("trial")[["params.n"]]
    by_position = cells.reset_index(drop=True).tail(1)
    for row in (cells.loc[1], next(cells.itertuples()), by_name.loc["exp-1"], by_position):
        with pytest.raises(SweepletError, match="no trial column"):
            getattr(client, method)("exp", row)


@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize("convert", [lambda row: row, dict, lambda row: row.filter(like="params")])
def test_a_row_gives_its_point_back(client, server, number, convert):
    client.retry("exp", 3, parameters=convert(client.dataframe("exp").loc[number]))
    assert repr(server.spec["search"]["enqueue"]) == repr([POINTS[number - 1]])


def test_a_spec_takes_numpy_values_tuples_and_rows(client):
    table = client.dataframe("exp")
    assert list(Search(enqueue=table, seed=np.int64(1)).enqueue) == POINTS
    choice = Parameter(name="a", type="Choice", values=(np.float32(0.1), (np.int8(1), np.True_)))
    assert repr(choice.to_json()["values"]) == "[0.1, [1, True]]"
    parameters = [*PARAMETERS[:3], PARAMETERS[3] | {"values": np.array(["batch", None])}]
    spec = {"search": {"enqueue": (table.loc[2],)}, "budget": {"trials": np.int64(3)}}
    given = manifest("new", parameters=parameters, **spec)
    assert client.apply(given).spec.search.enqueue == (POINTS[1],)


def test_a_table_is_added_once(client):
    table = client.dataframe("exp")
    with pytest.warns(UserWarning, match="its state is Failed"):
        assert client.add("twin", table) == 2
    assert client.add("twin", table.loc[1]) == 0
    added = [trial.spec.parameters for trial in client.trials("twin")]
    assert sorted(added, key=len, reverse=True) == POINTS[:2]


def test_suspend_resume_and_extend(client):
    assert client.suspend("exp").spec.suspend
    assert not client.resume("exp").spec.suspend
    budget = client.extend("exp", trials=np.int64(2), duration=timedelta(hours=1)).spec.budget
    assert (budget.trials, budget.duration) == (5, "2h")
    for wrong in ({}, {"trials": -1}, {"duration": 5}, {"fidelity": 1}):
        with pytest.raises(SweepletError):
            client.extend("exp", **wrong)


def test_best_failures_and_rerun(client):
    assert client.best("exp").parameters == POINTS[0]
    (cause,) = client.failures("exp")
    assert cause["trials"] == [{"trial": "exp-3", "parameters": POINTS[2]}]
    spec = client.rerun("exp", client.best("exp"), seeds=np.int64(3)).spec
    assert (spec.search.enqueue, spec.search.repeats) == ((POINTS[0],), 3)


def test_download(client, tmp_path):
    (tmp_path / "bucket/exp-0123abcd/1-1").mkdir(parents=True)
    (tmp_path / "bucket/exp-0123abcd/1-1/model").write_text("weights")
    assert (client.download("exp", "best", "one") / "model").read_text() == "weights"
    assert (client.download("exp", "all", "all") / "exp-1/model").read_text() == "weights"
    with pytest.raises(SweepletError, match="exp-2 has no files"):
        client.download("exp", 2, "none")


@pytest.mark.parametrize("place", ["log", "terminal", "notebook"])
def test_a_wait_shows_progress(client, server, capsys, monkeypatch, place):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    running = {"phase": "Running", "conditions": [], "trials": {"succeeded": 1}}
    done = {"phase": "Succeeded", "conditions": [condition("Finished")], "trials": {"succeeded": 3}}
    server.update("experiments", "exp", status=running)
    at_polls(server, {5: lambda: server.update("experiments", "exp", status=done)})
    client.wait("exp", progress=True, timeout=np.float32(60))
    first = "exp Running: 33%, 1/3 trials, best 1 (exp-1)"
    last = "exp Succeeded: 100%, 3/3 trials, best 1 (exp-1)"
    expected = f"{first}\n{last}\n" if place == "log" else f"\r{first}\r{last}\n"
    assert capsys.readouterr().err == expected


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda client: client.apply("exp.yaml"), "exp.yaml: No such file"),
        (lambda client: client.apply(None, code="."), "an Experiment, a dict or the path"),
        (lambda client: client.retry("exp", overrides="memory=2Gi"), "overrides must be a dict"),
        (lambda client: client.add("exp", "a.csv", columns=["x"]), "columns must be a dict"),
        (lambda client: client.wait("exp", timeout="1h"), "number of seconds"),
        (lambda client: client.reproduce("exp", 1, local="fix"), "local=True, code="),
        (lambda client: client.reproduce("exp", 1, local=True, code=True), "code must be a path"),
        (lambda client: client.retry("exp", code=True), "code must be a path"),
        (lambda client: client.download("exp", 1, None), "folder must be a path"),
        (lambda client: client.export("exp", True), "output must be a path"),
        (lambda client: client.report("exp", output=True), "output must be a path"),
        (lambda client: client.add("exp", True), "source must be a path or a table"),
        (lambda client: client.add("exp", None), "source must be a path or a table"),
        (lambda _: Client(kubeconfig={"kind": "Config"}), "kubeconfig must be a path"),
        (lambda client: client.restore(None), "archive must be a path"),
        (lambda client: client.load(None), "archive must be a path"),
        (
            lambda client: client.load(client.export("exp", files="none")).reproduce("exp", 1),
            "local=True",
        ),
        (lambda client: client.report(client.dataframe("exp")[["value"]]), "Name their Experiment"),
        (lambda client: client.logs("exp", 99), r"kubectl get swtrial -n \w+$"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(client, call, words):
    with pytest.raises(SweepletError, match=words):
        call(client)


def test_a_timeout_may_be_a_timedelta(client):
    assert client.wait("exp", timeout=timedelta(minutes=1)).metadata.name == "exp"
