"""Retries, and retries with other parameters."""

import pytest

from sweeplet.client import SweepletError
from tests.client.server import RETRY, STOP, Refusal, failed

SPACE = [
    {"name": "x", "type": "Int", "min": 1, "max": 9},
    {"name": "opt", "type": "Choice", "values": ["adam", "sgd"]},
    {
        "name": "m",
        "type": "Float",
        "min": 0,
        "max": 1,
        "when": {"parameter": "opt", "values": ["sgd"]},
    },
]


def two_failures(server, status=None, **spec):
    spec = {"parameters": SPACE, "budget": {"trials": 2}, "search": None} | spec
    server.experiment(status={"lastTrialNumber": 2} | (status or {}), **spec)
    server.trial(1, {"x": 1, "opt": "sgd", "m": 0.5}, **failed())
    server.trial(2, {"x": 2, "opt": "sgd", "m": 0.5}, **failed(reason="OutOfMemory", cause="c2"))


def test_a_retry_asks_only_the_chosen_trials(server, client):
    two_failures(server)
    answers = client.retry("exp", reason="outofmemory", overrides={"env.LIST": "a,b"})
    assert {number: answer.accepted for number, answer in answers.items()} == {2: True}
    ((_, patch),) = server.writes
    assert patch["metadata"]["annotations"] == {RETRY: '{"env.LIST": "a,b"}'}


def test_an_earlier_answer_is_not_taken_for_this_one(server, client, monkeypatch):
    monkeypatch.setattr("sweeplet.operations.cluster.requests.PATIENCE", 0)
    two_failures(server)
    client.retry("exp", [1])
    server.answers = False
    with pytest.raises(TimeoutError, match=r"the request stands\. Check that the operator"):
        client.retry("exp", [1])


def test_new_parameters_are_stored_before_the_originals_go_and_only_once(server, client):
    two_failures(server)

    def cut_off(method, plural, _):
        if (method, plural) == ("PATCH", "trials"):
            raise Refusal(0)

    server.before = cut_off
    with pytest.raises(SweepletError, match="no answer"):
        client.retry("exp", parameters={"opt": "adam"})
    stored = server.spec
    assert stored["search"]["enqueue"] == [{"x": 1, "opt": "adam"}, {"x": 2, "opt": "adam"}]
    assert stored["budget"] == {"trials": 4}
    server.before = lambda *_: None
    assert client.retry("exp", parameters={"opt": "adam"}).keys() == {1, 2}
    assert server.spec == stored
    assert server.writes[-1][1]["metadata"]["annotations"] == {STOP: "true"}


def test_an_entry_that_someone_adds_meanwhile_is_kept(server, client):
    two_failures(server)
    theirs = [{"x": 9, "opt": "adam"}]

    def meanwhile(method, plural, _):
        if method == "PATCH" and "search" not in server.spec:
            server.update("experiments", "exp", spec={"search": {"enqueue": theirs}})

    server.before = meanwhile
    client.retry("exp", [1], parameters={"m": ".25"})
    assert server.spec["search"]["enqueue"] == [*theirs, {"x": 1, "opt": "sgd", "m": 0.25}]
    assert server.spec["budget"] == {"trials": 4}


EPOCHS = {"fidelity": {"name": "epoch", "max": 9}, "budget": {"fidelity": 20}}
ASHA = {"search": {"scheduler": {"name": "ASHA"}}}


@pytest.mark.parametrize(
    ("spec", "budget"),
    [
        ({"search": {"repeats": 2}}, {"trials": 4}),
        ({"budget": {"trials": 0}}, {"trials": 3}),
        ({"budget": {"trials": 10}}, {"trials": 11}),
        (EPOCHS | {"search": {"repeats": 2}}, {"fidelity": 20 + 2 * 9}),
        (EPOCHS | ASHA, {"fidelity": 20 + 1 + 3 + 9}),
        (EPOCHS | ASHA | {"checkpoints": {"claimName": "c"}}, {"fidelity": 20 + 9}),
    ],
)
def test_the_budget_rises_to_fit_one_new_point(server, client, spec, budget):
    two_failures(server, {"fidelity": {"spent": 18}}, **spec)
    client.retry("exp", parameters={"x": 5})
    assert server.spec["budget"] == budget


@pytest.mark.parametrize(
    ("spec", "arguments", "message"),
    [
        ({}, {"parameters": {"x": 99}}, "exp-1 cannot take those values: x: 99"),
        ({}, {"parameters": {"y": 1}}, "is not a parameter"),
        ({}, {"parameters": {"x": 1}}, "Use a plain retry"),
        ({}, {"parameters": {"x": 5}, "overrides": {"cpu": 2}}, "Drop cpu"),
        ({}, {"overrides": {"memory": "2"}}, "memory must be an amount"),
        ({}, {"trials": [1, 7]}, "exp has no trial 7"),
        ({"budget": {"duration": "1m"}}, {"parameters": {"x": 5}}, "out of time"),
        (
            {"search": {"enqueue": [{"x": 1, "opt": "adam"}] * 256}},
            {"parameters": {"x": 5}},
            "at most 256 entries",
        ),
    ],
)
def test_a_retry_that_cannot_work_changes_nothing(server, client, spec, arguments, message):
    two_failures(server, {"clock": {"seconds": 90}}, **spec)
    with pytest.raises(SweepletError, match=message):
        client.retry("exp", **arguments)
    assert not server.writes
