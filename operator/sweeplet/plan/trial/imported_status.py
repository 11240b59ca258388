"""Writes an imported Trial's status from its spec, since users cannot write a status themselves."""

from collections.abc import Iterator

from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import WITH_RESULT, ImportedResult, Trial, TrialDisplay, TrialStatus
from sweeplet.formatting import format_display_parameters, format_value
from sweeplet.plan.actions import StoreRequest, WriteStatus
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.trial.state_machine import Transition, transition
from sweeplet.plan.trial.user_requests import answer_request, find_annotation


def plan_imported_trials(
    snapshot: Snapshot, state: ExperimentState
) -> Iterator[WriteStatus | StoreRequest]:
    """Yield the writes that give imported Trials their status, and answer requests to them."""
    for trial in snapshot.pending_imports:
        if (result := trial.spec.imported_result) and trial.status.phase not in WITH_RESULT:
            yield WriteStatus(trial, _build_status(trial, result, state.spec))
        elif request := trial.unanswered_request:
            yield WriteStatus(trial, answer_request(trial, request, state) or trial.status)
        elif store := find_annotation(trial):
            yield store


def _build_status(trial: Trial, result: ImportedResult, spec: ExperimentSpec) -> TrialStatus:
    values = [result.metrics[o.metric] for o in spec.objectives if o.metric in result.metrics]
    values = values if len(values) == len(spec.objectives) else []
    value = values[0] if values else None
    point = format_display_parameters(trial.spec.parameters, experiment=trial.metadata.name)
    status = TrialStatus(
        message=f"Imported from {trial.spec.imported_from}. It cannot be retried or stopped",
        value=value,
        values=tuple(values) if values[1:] else (),
        metrics=result.metrics or None,
        reached_fidelity=result.fidelity,
        display=TrialDisplay(value=format_value(value), parameters=point),
    )
    if result.pruned:
        return transition(transition(status, Transition.PAUSE), Transition.PRUNE)
    return transition(status, Transition.SUCCEED)
