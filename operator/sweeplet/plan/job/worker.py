"""A worker's Job, and how it launches each attempt."""

from sweeplet.api.attempt import Attempt
from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.trial import Trial
from sweeplet.runner.worker_protocol import Launch


def build_worker_job(experiment: Experiment, name: str) -> Json:
    raise NotImplementedError


def build_launch(experiment: Experiment, trial: Trial, attempt: Attempt) -> Launch:
    raise NotImplementedError


def fits_a_worker(experiment: Experiment, trial: Trial) -> bool:
    """Whether the pod that all workers share will do for this trial's next attempt."""
    raise NotImplementedError
