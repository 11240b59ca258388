"""How `status`, `best` and the report show a warning that comes with a command."""

import pytest

COMMAND = f"kubectl patch swexp exp -n ml --type=json -p '[{'x' * 200}]'"


@pytest.mark.slow
@pytest.mark.parametrize("words", [["status"], ["best"], ["report", "-o", "-"]])
def test_a_warnings_command_is_shown_whole(server, sweeplet, words):
    warning = {"reason": "BestOnBound", "message": "It lies at the edge", "command": COMMAND}
    best = {"trial": "exp-1", "value": 1, "parameters": {"x": 1}}
    server.trial(1, {"x": 1}, value=1)
    server.experiment(status={"best": best, "lastTrialNumber": 1, "warnings": [warning]})
    result = sweeplet(*words)
    assert "It lies at the edge" in result.out + result.err
    assert COMMAND in result.out + result.err
