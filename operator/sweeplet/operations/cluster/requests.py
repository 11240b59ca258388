"""Asking for retries and stops, and waiting for the operator's answers."""

import json
import time
from collections.abc import Mapping, Sequence

from sweeplet.api.requests import BadRequest, parse_overrides
from sweeplet.api.trial import Answer, Trial
from sweeplet.kube.api import TRIAL
from sweeplet.operations.cluster.lookup import parse_object
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import Outage, SweepletError, TimedOut

PATIENCE = 60.0
_POLL = 0.25


def build_retry_annotation(overrides: Mapping[str, object], *, with_parameters: bool) -> str:
    """The annotation's value, checked as the operator will check it."""
    if overrides and with_parameters:
        raise SweepletError(
            "other parameters make new trials, which run the template as it is. "
            f"Drop {next(iter(overrides))}, or change the template"
        )
    text = json.dumps(dict(overrides), default=str) if overrides else "true"
    try:
        parse_overrides(text)
    except BadRequest as error:
        raise SweepletError(str(error)) from None
    return text


def send_requests(
    session: Session, trials: Sequence[Trial], annotation: str, text: str
) -> dict[int, Answer]:
    """Every request is made before any is awaited, so none depends on this process staying."""
    for trial in trials:
        metadata = {
            "name": trial.metadata.name,
            "namespace": session.namespace,
            "uid": trial.metadata.uid,
            "annotations": {annotation: text},
        }
        session.run(session.api.patch(TRIAL, {"metadata": metadata}))
    return {trial.spec.number: _await_answer(session, trial.metadata.name) for trial in trials}


def _await_answer(session: Session, name: str) -> Answer:
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            trial = parse_object(Trial, session.get(TRIAL, name))
            if trial.status.last_request and not trial.is_asked:
                return trial.status.last_request
            suspect = "Check that the operator is running"
        except Outage as outage:
            suspect = str(outage)
        if time.monotonic() >= deadline:
            raise TimedOut(
                f"no answer about {name} in {PATIENCE:g} s, but the request stands. {suspect}"
            )
        time.sleep(_POLL)
