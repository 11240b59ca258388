"""An attempt in a pod of its own."""

from sweeplet.api.trial import Trial
from sweeplet.plan.attempt.execution import Execution
from sweeplet.plan.attempt.pod_fate import find_fate, use_command_exit_code
from sweeplet.plan.attempt.unread_log import give_up_on_log
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import ObservedPod


class OwnPod(Execution):
    def __init__(self, trial: Trial, observed: ObservedPod, state: ExperimentState) -> None:
        super().__init__(trial, state)
        self.view = use_command_exit_code(give_up_on_log(trial.status, observed, state))
        self.fate = find_fate(self.attempt, self.view, state)
