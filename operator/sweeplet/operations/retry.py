"""`retry`: run trials again, as they were, with overrides, on new code or with other parameters.

New code replaces that of the whole Experiment, before any trial is retried.

Other parameters need new trials. One write enqueues them and raises the budget, and only then are
the originals dismissed. An entry that is already in the list is not added again, so an interrupted
call can simply be repeated.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sweeplet.api.experiment import Experiment, ExperimentReason
from sweeplet.api.model import Json
from sweeplet.api.names import FUNCTION_FOLDER
from sweeplet.api.requests import BadRequest, parse_overrides
from sweeplet.api.search import MAX_ENQUEUED, Parameter, SchedulerName
from sweeplet.api.spec import MAX_TRIALS, ExperimentSpec
from sweeplet.api.trial import Phase, RequestAction, Trial
from sweeplet.api.units import parse_duration
from sweeplet.formatting import as_text, format_point
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.editing import edit, explain_hold, time_spent
from sweeplet.operations.cluster.requests import (
    Answers,
    TrialChoice,
    choose_trials,
    format_trials,
    send_requests,
)
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.code.local_files import take_new_snapshot
from sweeplet.operations.code.shipping import note_sent, pack_code, replace_code, require_store
from sweeplet.operations.errors import SweepletError
from sweeplet.results.best import reaches_target
from sweeplet.results.hours import RESOURCES
from sweeplet.search.repeats import count_missing_seeds
from sweeplet.search_space import build_scheduler, build_space


class EnqueuePlan(NamedTuple):
    points: list[Json]
    """The points that are not in `search.enqueue` yet."""
    budget: Json
    """The limits that must rise."""


def retry(
    caller: Caller,
    choice: TrialChoice,
    *,
    overrides: Mapping[str, object],
    parameters: Mapping[str, Any],
    code: str | None,
    dry_run: bool,
) -> tuple[Experiment, Answers]:
    """Retry the chosen trials. With `parameters`, the answers are those to the dismissals."""
    annotation = _build_annotation(overrides, with_parameters=bool(parameters))
    session, bundle = caller.session, pack_code(caller, code)
    experiment, trials = choose_trials(session, choice, all_failed_by_default=True)
    if not trials:
        caller.say(f"{experiment.metadata.name} has no failed trials.")
        if bundle:
            caller.warn("no trial is to be retried, so the code was not sent. Send it with run")
        return experiment, {}
    command = experiment.spec.template["spec"]["containers"][0].get("command")
    if FUNCTION_FOLDER not in str(command):  # A snapshot of its folder would lack the function.
        bundle = bundle or take_new_snapshot(caller, experiment)
    # Values that are refused must leave the code as it is.
    plan = _plan_enqueue(experiment, trials, parameters) if parameters else None
    if bundle and dry_run:
        require_store(bundle, has_store=experiment.spec.checkpoints is not None)
        caller.note(f"Would send {bundle.describe_contents()}")
    elif bundle:
        experiment = replace_code(caller, experiment, bundle)
        note_sent(caller, bundle, experiment)
    if plan is not None:
        plan = plan if dry_run else _enqueue(session, experiment, trials, parameters)
        _say_enqueued(caller, plan, dry_run=dry_run)
        return experiment, _dismiss_failed(caller, experiment, trials, dry_run=dry_run)
    if dry_run:
        which = format_trials(trial.spec.number for trial in trials)
        changes = ", ".join(f"{key}={value}" for key, value in overrides.items())
        caller.say(f"Would retry {which}" + (f" with {changes}" if changes else ""))
    answers = send_requests(session, trials, RequestAction.RETRY, annotation, dry_run=dry_run)
    return experiment, answers


def _build_annotation(overrides: Mapping[str, object], *, with_parameters: bool) -> str:
    """Return the retry annotation's value, checked as the operator will check it."""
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


def _enqueue(
    session: Session, experiment: Experiment, trials: Sequence[Trial], values: Mapping[str, Any]
) -> EnqueuePlan:
    plan = EnqueuePlan([], {})

    def change(current: Experiment) -> Json:
        nonlocal plan
        plan = _plan_enqueue(current, trials, values)
        entries = [*current.spec.search.enqueue, *plan.points]
        return {"search": {"enqueue": entries}, "budget": plan.budget}

    edit(session, experiment.metadata.name, change)
    return plan


def _say_enqueued(caller: Caller, plan: EnqueuePlan, *, dry_run: bool) -> None:
    for point in plan.points:
        caller.say(f"{'Would enqueue' if dry_run else 'Enqueued'} {format_point(point)}")
    if not plan.points:
        caller.say("Those parameters are in search.enqueue already")
    for field, limit in plan.budget.items():
        caller.say(f"{'Would raise' if dry_run else 'Raised'} budget.{field} to {limit}")


def _dismiss_failed(
    caller: Caller, experiment: Experiment, trials: Sequence[Trial], *, dry_run: bool
) -> Answers:
    failed = [trial for trial in trials if trial.status.phase is Phase.FAILED]
    answers = send_requests(caller.session, failed, RequestAction.STOP, dry_run=dry_run)
    if dry_run and failed:
        caller.say(f"Would dismiss {format_trials(answers)}")
    # Dismissing every failure lifts a halt.
    has_other_failures = experiment.status.trials.failed > len(failed)
    if (experiment.spec.suspend or has_other_failures) and (why := explain_hold(experiment)):
        caller.warn(f"the new trials may have to wait, since {why}")
    return answers


def _plan_enqueue(
    experiment: Experiment, trials: Sequence[Trial], values: Mapping[str, Any]
) -> EnqueuePlan:
    spec, space = experiment.spec, build_space(experiment.spec)
    declared = {parameter.name: parameter for parameter in spec.parameters}
    values = {name: _parse_value(value, declared.get(name)) for name, value in values.items()}
    entries = map(space.place, spec.search.enqueue)
    listed = {space.key(point) for point in entries if point is not None}
    points = {}
    for trial in trials:
        before = space.complete(trial.spec.parameters)
        point = {name: value for name, value in before.items() if name in declared} | values
        for dimension in space.dimensions:
            if dimension.when and not dimension.when.holds(point) and dimension.name not in values:
                point.pop(dimension.name, None)
        if problem := space.find_error(point):
            raise SweepletError(f"{trial.metadata.name} cannot take those values: {problem}")
        if not space.find_error(before) and space.key(point) == space.key(before):
            raise SweepletError(f"{trial.metadata.name} has those values. Use a plain retry for it")
        if space.key(point) not in listed:
            points[space.key(point)] = space.typed(point)
    if not points:
        return EnqueuePlan([], {})
    check_can_enqueue(experiment, len(points))
    return EnqueuePlan(list(points.values()), raise_budget(experiment, len(points)))


def _parse_value(value: Any, parameter: Parameter | None) -> Any:
    """Return the value that a text, as from a command line, stands for."""
    if parameter is None or not isinstance(value, str) or value in (parameter.values or ()):
        return value
    for choice in parameter.values or ():
        if as_text(choice) == value:
            return choice
    for number in (int, float):
        with suppress(ValueError):
            return number(value)
    return value


def check_can_enqueue(experiment: Experiment, points: int) -> None:
    name, spec = experiment.metadata.name, experiment.spec
    if spec.breeds:
        raise SweepletError(
            f"{name} uses PBT, whose generations have no room for another trial. Retry with the "
            "same parameters, or edit search.enqueue to give a later member other values"
        )
    if len(spec.search.enqueue) + points > MAX_ENQUEUED:
        raise SweepletError(
            f"search.enqueue holds at most {MAX_ENQUEUED} entries. "
            "Choose fewer trials, or remove the entries that have run"
        )
    if reaches_target(experiment.status.observed_best, spec):
        raise SweepletError(f"{name} has reached its target, and starts no trial. Start another")
    if spec.budget.duration and time_spent(experiment) >= parse_duration(spec.budget.duration):
        raise SweepletError(f"{name} is out of time. First: sweeplet extend {name} --duration 1h")
    if experiment.status.reason == ExperimentReason.HOURS_SPENT:
        flags = " ".join(f"{r.flag} N" for r in RESOURCES if r.find_cap(experiment) is not None)
        raise SweepletError(f"{name} is out of hours. First: sweeplet extend {name} {flags}")


def raise_budget(experiment: Experiment, points: int) -> Json:
    spec, status = experiment.spec, experiment.status
    repeats, limits = spec.search.repeats, spec.budget
    # Earlier entries go first, and so do the missing seeds of a point that has begun.
    waiting = len(spec.search.enqueue) - len(status.enqueued.started if status.enqueued else ())
    due = count_missing_seeds(status.last_trial_number, spec.first_repeats)
    due += (max(0, waiting) + points) * repeats
    if status.last_trial_number + due > MAX_TRIALS:
        raise SweepletError(f"an Experiment holds at most {MAX_TRIALS} trials. Start another")
    budget = {}
    if limits.trials is not None:
        fitting = max(limits.trials + points * repeats, status.last_trial_number + due)
        budget["trials"] = min(fitting, MAX_TRIALS)
    if limits.fidelity is not None:
        spent, cost = status.fidelity.spent if status.fidelity else 0, _full_cost(spec)
        budget["fidelity"] = max(limits.fidelity + points * repeats * cost, spent + due * cost)
    return budget


def _full_cost(spec: ExperimentSpec) -> int:
    """Return the fidelity that trains a trial fully. With no checkpoint, each rung starts anew."""
    if spec.scheduler not in (None, *SchedulerName):
        raise SweepletError(f"the scheduler {spec.scheduler} is unknown. Upgrade sweeplet")
    rungs = build_scheduler(spec).rungs
    return sum(rungs) if spec.pauses and not spec.checkpoints else rungs[-1]
