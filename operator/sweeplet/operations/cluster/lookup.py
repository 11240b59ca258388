"""Finding Experiments and Trials by the names and numbers that a user gives."""

import gc
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar, cast

from pydantic import ValidationError

from sweeplet.api.experiment import Best, Experiment
from sweeplet.api.model import Json, Model, describe_error
from sweeplet.api.names import LOCAL_NAMESPACE, trial_name
from sweeplet.api.ownership import owner_uid
from sweeplet.api.search import Direction, ParameterType
from sweeplet.api.skew import find_unknown, read_leniently
from sweeplet.api.trial import Trial, TrialSpec
from sweeplet.formatting import format_ranges
from sweeplet.kube.api import EXPERIMENT, TRIAL
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.cluster.source import Source
from sweeplet.operations.errors import Missing, SweepletError, suggest_command
from sweeplet.results.best import NOTHING_COUNTS
from sweeplet.search_space import build_space

FETCHED_ONE_BY_ONE = 50

M = TypeVar("M", bound=Model)
_WithPoint = TypeVar("_WithPoint", Best, TrialSpec)


def parse_object(model: type[M], body: Json) -> M:
    """Parse an object. What a later release added is kept, unless results would be misread."""
    try:
        parsed = read_leniently(model, body)
    except ValidationError as error:
        why = describe_error(error)
    else:
        unknown = find_unknown(model, body) if isinstance(parsed, Experiment) else ()
        if not (vital := next((u for u in unknown if u.enum in (Direction, ParameterType)), None)):
            return cast(M, _type_best(parsed)) if isinstance(parsed, Experiment) else parsed
        why = f"{vital} is unknown"
    raise SweepletError(f"cannot read {body['metadata']['name']} ({why}). Upgrade sweeplet")


def _type_best(experiment: Experiment) -> Experiment:
    if (best := experiment.status.best) is None:
        return experiment
    status = _replace(experiment.status, best=_type_parameters(best, experiment))
    return _replace(experiment, status=status)


def _type_parameters(holder: _WithPoint, experiment: Experiment) -> _WithPoint:
    """Give each parameter its declared type again, since the API server stores 1.0 as 1."""
    typed = build_space(experiment.spec).complete(holder.parameters)
    return _replace(holder, parameters={n: v for n, v in typed.items() if n in holder.parameters})


def _replace(model: M, **changes: object) -> M:
    """Copy a model with changes. `but` would change nothing here, because 1 equals 1.0."""
    return model.model_copy(update=changes)


def find_experiment(source: Source, name: str | None) -> Experiment:
    """Return the named Experiment, or else the newest that is not a rerun."""
    where = f"in {source.place}"
    if name is not None:
        try:
            return parse_object(Experiment, source.get(EXPERIMENT, name))
        except Missing:
            hint = _suggest_listing(source, "swexp -A")
            raise Missing(f"no Experiment {name} {where}{hint}") from None
    bodies = list(source.list(EXPERIMENT))
    if not bodies:
        is_local = source.namespace == LOCAL_NAMESPACE
        other = "Go to the search's folder" if is_local else "Choose another with -n"
        raise Missing(f"no Experiments {where}. {other}, or use sweeplet run")
    searches = [body for body in bodies if not _is_rerun(body)] or bodies
    return parse_object(
        Experiment, max(searches, key=lambda body: body["metadata"]["creationTimestamp"])
    )


def _is_rerun(body: Json) -> bool:
    """Whether it has the name and the search that `build_rerun` gives."""
    search = body["spec"].get("search") or {}
    is_fixed = "seed" in search and search.get("sampler") == {"name": "Random"}
    return is_fixed and re.search(r"-rerun-[0-9a-f]{5}$", body["metadata"]["name"]) is not None


def list_trial_bodies(source: Source, experiment: Experiment, *fields: str) -> Iterator[Json]:
    selector = ",".join([f"spec.experiment={experiment.metadata.name}", *fields])
    # The Trials of a deleted Experiment of the same name may linger.
    uid = experiment.metadata.uid
    return (body for body in source.list(TRIAL, fields=selector) if owner_uid(body) == uid)


def list_trials(source: Source, experiment: Experiment, *fields: str) -> list[Trial]:
    """Return the Experiment's Trials by number, without its imported results."""
    return [t for t in list_all_trials(source, experiment, *fields) if not t.is_imported]


def list_all_trials(source: Source, experiment: Experiment, *fields: str) -> list[Trial]:
    """Return the Experiment's Trials by number, and then its imported results."""
    bodies = list_trial_bodies(source, experiment, *fields)
    with _pause_garbage_collection():
        parsed = (parse_object(Trial, body) for body in bodies)
        trials = [_replace(each, spec=_type_parameters(each.spec, experiment)) for each in parsed]
    return sorted(trials, key=lambda t: (t.is_imported, t.spec.number, t.metadata.name))


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Trials hold no cycles, yet looking for some takes longer than parsing many of them."""
    if not gc.isenabled() or gc.get_freeze_count():  # The program has its own arrangements.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        # This moves them to the oldest generation, unseen.
        gc.freeze()
        gc.unfreeze()
        gc.enable()


def find_trial(source: Source, reference: str, experiment: str | None) -> Trial:
    """Find a Trial by name, or by number or `best` in that Experiment or the newest search."""
    name = reference
    if reference == "best" or reference.isdecimal():
        found = find_experiment(source, experiment)
        name = (
            require_best(found).trial
            if reference == "best"
            else f"{found.metadata.name}-{reference}"
        )
    try:
        return parse_object(Trial, source.get(TRIAL, name))
    except Missing:
        hint = _suggest_listing(source, f"swtrial -n {source.namespace}")
        raise Missing(f"no Trial {name} in {source.place}{hint}") from None


def _suggest_listing(source: Source, what: str) -> str:
    return f". See: kubectl get {what}" if isinstance(source, Session) and not source.site else ""


def require_best(experiment: Experiment) -> Best:
    if experiment.status.best:
        return experiment.status.best
    name = experiment.metadata.name
    if not experiment.spec.objectives:
        raise SweepletError(f"{name} has no objective, so no trial is best. Use sweeplet results")
    if experiment.status.infeasible:
        raise SweepletError(
            f"no trial of {name} meets the constraints. "
            f"See: {suggest_command('results', experiment)}"
        )
    if experiment.status.trials.withdrawn:
        raise SweepletError(
            f"{name} has no best: {NOTHING_COUNTS}. See: {suggest_command('status', experiment)}"
        )
    raise SweepletError(
        f"no trial of {name} has a result. See: {suggest_command('status', experiment)}"
    )


def select_trials(
    source: Source,
    experiment: Experiment,
    numbers: Iterable[int] | None,
    *,
    reason: str | None = None,
    cause: str | None = None,
) -> list[Trial]:
    """The numbered trials, or else the Failed ones, narrowed down by reason and cause."""
    if numbers is None:
        trials = list_trials(source, experiment, "status.phase=Failed")
    else:
        trials = _get_numbered_trials(source, experiment, set(numbers))
    if reason is None and cause is None:
        return trials
    failed = [(trial, trial.status.failure) for trial in trials if trial.status.failure]
    return [
        trial
        for trial, failure in failed
        if (reason is None or reason.lower() == failure.reason.lower())
        and cause in (None, failure.cause)
    ]


def _get_numbered_trials(source: Source, experiment: Experiment, numbers: set[int]) -> list[Trial]:
    name = experiment.metadata.name
    if len(numbers) > FETCHED_ONE_BY_ONE:
        trials = [t for t in list_trials(source, experiment) if t.spec.number in numbers]
    else:
        selectors = (f"metadata.name={trial_name(name, number)}" for number in sorted(numbers))
        trials = [t for selector in selectors for t in list_trials(source, experiment, selector)]
    if absent := numbers - {trial.spec.number for trial in trials}:
        raise Missing(
            f"{name} has no trial {format_ranges(absent)}. "
            f"See: {suggest_command('results', experiment)}"
        )
    return trials
