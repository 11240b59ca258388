"""The interface behind which an attempt runs in a pod of its own, in several, or on a worker."""

from sweeplet.api.attempt import Attempt
from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.trial import Trial, TrialStatus
from sweeplet.logs import ReportedMetrics
from sweeplet.plan.actions import DeleteJob, DeletePods
from sweeplet.plan.attempt.verdict import Fate, Stop, Verdict
from sweeplet.plan.attempt.waits import explain_slow_start
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.attempt import ObservedPod
from sweeplet.workload.manifest import build_job
from sweeplet.workload.observed.pod import ContainerExit


class Execution:
    """An open attempt, seen as if it had one pod to itself. The defaults suit such a pod."""

    view: ObservedPod
    """The Job, the pod and the log that stand for the attempt."""
    fate: Fate
    stop: Stop | None = None
    """A reason to stop it that only this way of running has."""
    has_lost_a_rank = False
    """One of its pods has failed or was disrupted, so no later reason to stop it applies."""
    may_have_run_unseen = False
    """It may have run, though no log that was read shows it."""
    shares_resources = False
    """Other attempts ran beside it, in the same pod."""
    shared_a_file = False
    """It had a path in common with those, and one of them wrote it."""
    may_be_read_late = False
    """Only its log tells of its end, so a timeout may have been declared after that."""

    def __init__(self, trial: Trial, state: ExperimentState) -> None:
        self.trial, self.state = trial, state
        self.attempt = trial.status.attempts[-1]

    @property
    def exit(self) -> ContainerExit | None:
        """How the container that ran the attempt has ended."""
        return self.view.pod.exit if self.view.pod else None

    @property
    def has_container_started(self) -> bool:
        return bool(self.view.pod and self.view.pod.started_at)

    @property
    def has_exited_well(self) -> bool:
        """Whether its own command exited with 0, even if that had been asked to stop."""
        return self.exit is not None and self.exit.code == 0

    @property
    def rank(self) -> int | None:
        """The rank of the pod in `view`, or None if there is only one pod."""
        return None

    def note_pods(self, attempt: Attempt) -> Attempt:
        """Return the attempt with the facts about its pods that `view` cannot show."""
        return attempt

    def explain_wait(self) -> str | None:
        """Return what keeps it from starting, or None while it is starting as usual."""
        return explain_slow_start(self.view, self.state)

    def read_tail(self, rank: int | None) -> str:
        """Return the last lines of this rank's log, or by default of the log in `view`."""
        return self.view.log.tail if self.view.log else ""

    def build_job(self, experiment: Experiment, attempt: Attempt) -> Json:
        return build_job(experiment, self.trial, attempt)

    def carry_out_stop(self) -> DeleteJob | DeletePods | None:
        """Return the deletion that stops the attempt, if one is still needed."""
        job = self.view.job
        return DeleteJob(job) if job and not job.deleting else None

    def review(self, verdict: Verdict, status: TrialStatus, reports: ReportedMetrics) -> Verdict:
        """Return the final verdict, given the one that a single pod would have had."""
        return verdict
