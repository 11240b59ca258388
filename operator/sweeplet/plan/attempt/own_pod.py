"""An attempt in a pod of its own."""

from sweeplet.api.trial import Trial
from sweeplet.plan.attempt.execution import Execution
from sweeplet.plan.attempt.pod_fate import find_fate, see_through_runner
from sweeplet.plan.attempt.unread_log import give_up_on_log
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import ObservedPod


class OwnPod(Execution):
    def __init__(self, trial: Trial, observed: ObservedPod, state: ExperimentState) -> None:
        super().__init__(trial, state)
        self.view = see_through_runner(give_up_on_log(trial.status, observed, state))
        self.fate = find_fate(self.attempt, self.view, state)
