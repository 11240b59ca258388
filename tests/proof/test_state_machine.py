"""The state machine is the one place that sets a trial's phase."""

import ast
from pathlib import Path

import pytest

from sweeplet import plan
from sweeplet.api.trial import Phase, TrialStatus
from sweeplet.plan.trial.state_machine import Transition, transition


def test_no_other_file_sets_a_trials_phase():
    setters = {
        path.name
        for path in Path(plan.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call)
        and getattr(node.func, "attr", "") == "but"
        and any(keyword.arg == "phase" for keyword in node.keywords)
    }
    of_other_things = {"experiment_status.py", "confirmation.py"}
    assert setters - of_other_things == {"state_machine.py"}


@pytest.mark.parametrize(
    "by", [by for by in Transition if by not in (Transition.CONTINUE, Transition.WITHDRAW)]
)
def test_only_a_raised_fidelity_or_a_proven_leak_leads_out_of_succeeded(by):
    with pytest.raises(ValueError, match="a Succeeded trial cannot"):
        transition(TrialStatus(phase=Phase.SUCCEEDED), by)
