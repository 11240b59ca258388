"""Running trials again on corrected code."""

from collections.abc import Sequence

from sweeplet.api.experiment import Experiment
from sweeplet.api.names import RETRY_ANNOTATION
from sweeplet.api.outcomes import Outcome
from sweeplet.api.trial import Answer, Trial
from sweeplet.client.requests import send_requests
from sweeplet.client.session import Session


def request_retries(
    session: Session, experiment: Experiment, trials: Sequence[Trial], text: str
) -> dict[int, Answer]:
    """New code reruns a trial that never started, so a plain request may be refused as late."""
    answers = send_requests(session, trials, RETRY_ANNOTATION, text)
    for trial in trials:
        failure, number = trial.status.failure, trial.spec.number
        never_started = failure is not None and failure.reason == Outcome.START_FAILED
        if (
            never_started
            and text == "true"
            and trial.status.attempts[-1].code != experiment.spec.code_name
        ):
            answers[number] = answers[number].but(accepted=True, message="Retrying")
    return answers
