"""`list`: the Experiments of a namespace or of a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from sweeplet.api.experiment import Experiment, ExperimentPhase
from sweeplet.api.model import Json
from sweeplet.kube.api import EXPERIMENT
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import parse_object
from sweeplet.operations.cluster.started_by import read_started_by
from sweeplet.operations.errors import SweepletError
from sweeplet.operations.status.progress import estimate_progress
from sweeplet.operations.status.watch import is_invalid


@dataclass(frozen=True, kw_only=True)
class SearchSummary:
    """One row of `sweeplet list`. What is not known is None."""

    namespace: str
    name: str
    phase: str
    ended: int
    """How many trials have ended."""
    trials: int | None
    """How many there will be in all."""
    metric: str | None
    """The first objective."""
    best: float | None
    gpu_hours: float | None
    cpu_hours: float | None
    started_by: str | None
    created_at: datetime | None
    warnings: tuple[str, ...]
    """The reason of each."""


def list_experiments(caller: Caller) -> list[Experiment]:
    """Return them oldest first. One that cannot be read is left out, with a warning."""
    return [experiment for experiment, _ in _read(caller, all_namespaces=False)]


def list_searches(caller: Caller, *, all_namespaces: bool) -> list[SearchSummary]:
    """Return a summary of each, oldest first."""
    found = _read(caller, all_namespaces=all_namespaces)
    return [_summarize(experiment, body, caller.source.now()) for experiment, body in found]


def _read(caller: Caller, *, all_namespaces: bool) -> Iterator[tuple[Experiment, Json]]:
    bodies: Iterator[Json]
    if all_namespaces and caller.archive is None:
        bodies = caller.session.list(EXPERIMENT, all_namespaces=True)
    else:
        bodies = caller.source.list(EXPERIMENT)
    for body in sorted(bodies, key=lambda body: body["metadata"].get("creationTimestamp", "")):
        try:
            yield parse_object(Experiment, body), body
        except SweepletError as error:
            caller.warn(str(error))


def _name_phase(experiment: Experiment) -> str:
    status = experiment.status
    if is_invalid(experiment):
        return "Invalid"
    is_stalled = status.holds("Stalled") and status.phase is not ExperimentPhase.HALTED
    return "Stalled" if is_stalled else status.phase.value


def _summarize(experiment: Experiment, body: Json, now: datetime) -> SearchSummary:
    metadata, status, objectives = (
        experiment.metadata,
        experiment.status,
        experiment.spec.objectives,
    )
    progress = estimate_progress(experiment, now)
    return SearchSummary(
        namespace=metadata.namespace,
        name=metadata.name,
        phase=_name_phase(experiment),
        ended=progress.ended,
        trials=progress.total,
        metric=objectives[0].metric if objectives else None,
        best=status.best.value if status.best else None,
        gpu_hours=status.usage.gpu_hours if status.usage else None,
        cpu_hours=status.usage.cpu_hours if status.usage else None,
        started_by=read_started_by(body),
        created_at=metadata.creation_timestamp,
        warnings=tuple(each.reason for each in status.warnings),
    )
