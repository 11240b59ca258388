"""`extend` says so whenever a larger budget will start nothing."""

import pytest

from tests.client.server import condition

EPOCHS = {"fidelity": {"name": "epoch", "max": 9}, "budget": {"trials": 2, "fidelity": 20}}


@pytest.mark.parametrize(
    ("reason", "status", "spec", "more", "why"),
    [
        ("PatienceSpent", {}, {"budget": {"trials": 9, "patience": 1}}, {}, "patience is spent"),
        ("LastGenerationEnded", {}, {}, {}, "Raise fidelity.max"),
        ("ConsecutiveFailures", {"phase": "Halted"}, {}, {}, "halted"),
        ("BudgetSpent", {}, {"suspend": True}, {}, "suspended"),
        ("BudgetSpent", {}, {"budget": {"trials": 2, "duration": "1m"}}, {}, "Add --duration"),
        ("BudgetSpent", {}, EPOCHS, {}, "only 2 left"),
        ("BudgetSpent", {}, EPOCHS, {"fidelity": 6}, "only 8 left"),
        ("BudgetSpent", {}, EPOCHS, {"fidelity": 7, "trials": None}, "Add --trials"),
    ],
)
def test_it_names_the_limit_that_still_holds(server, client, reason, status, spec, more, why):
    spent = {"lastTrialNumber": 2, "clock": {"seconds": 90}, "fidelity": {"spent": 18}}
    status = spent | {"conditions": [condition("Finished", reason)]} | status
    server.experiment(status=status, **{"budget": {"trials": 2}} | spec)
    with pytest.warns(Warning, match=f"no new trial will start, since .*{why}"):
        client.extend("exp", **{"trials": 1} | more)
