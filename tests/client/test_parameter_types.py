"""The API server stores 1.0 as 1. Every way out gives the declared type back."""

import json

import pytest

from sweeplet.client import Client

PARAMETERS = [
    {"name": "share", "type": "Float", "min": 0, "max": 1, "step": 0.5},
    {"name": "net", "type": "Choice", "values": [{"drop": [1.0]}, "none"]},
    {"name": "most", "type": "Choice", "values": [1, 0.5]},
    {"name": "depth", "type": "Int", "min": 1, "max": 9}
    | {"when": {"parameter": "most", "values": [1]}},
]
STORED = {"share": 1, "net": {"drop": [1]}, "most": 1, "depth": 3}
DECLARED = '{"share": 1.0, "net": {"drop": [1.0]}, "most": 1, "depth": 3}'


@pytest.fixture(autouse=True)
def _search(server):
    best = {"trial": "exp-1", "value": 0.5, "parameters": STORED}
    server.experiment(status={"best": best}, parameters=PARAMETERS)
    server.trial(1, STORED, value=0.5)
    server.trial(2, {"share": 0.5, "net": "none", "most": 0.5}, value=0.7)


def test_in_python_and_from_an_archive(server, client, tmp_path):
    server.experiment("other", parameters=PARAMETERS[:1])
    with Client.load(client.export("exp", tmp_path / "exp.tar.gz")) as archive:
        for each in (client, archive):
            rows = [each.dataframe(names).iloc[0] for names in ("exp", ["exp"])]
            points = [
                each.best("exp").parameters,
                each.experiment("exp").status.best.parameters,
                each.trials("exp")[0].spec.parameters,
                *({name: row[f"params.{name}"] for name in STORED} for row in rows),
            ]
            assert [json.dumps(point) for point in points] == [DECLARED] * 5


def test_on_the_command_line(sweeplet):
    def read(command):
        return json.loads(sweeplet(command, "-o", "json").out)

    row = {name: read("results")[0][f"params.{name}"] for name in STORED}
    points = [read("best")["parameters"], read("status")["status"]["best"]["parameters"], row]
    assert [json.dumps(point) for point in points] == [DECLARED] * 3
    assert ',1.0,"{""drop"":[1.0]}",1,3,' in sweeplet("results", "-o", "csv").out
    assert "1.0" in sweeplet("best").out.splitlines()[1]
