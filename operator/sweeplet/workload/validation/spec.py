"""Errors in a spec that its schema cannot find."""

from collections.abc import Iterator
from itertools import chain, islice
from random import Random

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import FieldError
from sweeplet.api.search import SamplerName, Search
from sweeplet.api.spec import MAX_TRIALS, ExperimentSpec
from sweeplet.formatting import as_text
from sweeplet.logs import pattern_error
from sweeplet.search import MAX_LISTED, WhereError, check_choices
from sweeplet.search_space import build_space
from sweeplet.workload.new_trial import list_entries_by_id
from sweeplet.workload.validation.budget import find_budget_errors
from sweeplet.workload.validation.files import find_file_errors, find_shared_file_errors
from sweeplet.workload.validation.peers import find_launcher_errors, find_peer_errors
from sweeplet.workload.validation.template import find_container_errors, find_template_errors
from sweeplet.workload.validation.workers import find_worker_errors

MAX_POINT_BYTES = 16 * 1024
_CHECKED_POINTS = 5000


def find_spec_errors(experiment: Experiment) -> list[FieldError]:
    """Return the first error, or all errors in containers. Each check relies on those before it."""
    spec = experiment.spec
    errors = chain(
        _find_parameter_errors(spec),
        _find_enqueue_errors(experiment),
        find_template_errors(experiment),
        find_file_errors(spec),
        find_shared_file_errors(spec),
        find_worker_errors(spec),
        find_peer_errors(spec),
        find_launcher_errors(spec),
        find_budget_errors(spec),
        _find_pattern_errors(spec),
        _find_grid_errors(spec),
    )
    return list(islice(errors, 1)) or list(find_container_errors(spec))


def find_spec_error(experiment: Experiment) -> str | None:
    """Return the first error as text, for the Experiment's status."""
    return next(map(str, find_spec_errors(experiment)), None)


def _find_parameter_errors(spec: ExperimentSpec) -> Iterator[FieldError]:
    for error in build_space(spec).find_errors():
        yield FieldError(f"spec.parameters[{error.index}].{error.field}", error.message)
    largest = 0
    for index, parameter in enumerate(spec.parameters):
        values = parameter.values or ()
        possible = values if parameter.default is None else (*values, parameter.default)
        largest += max((len(as_text(value).encode()) for value in possible), default=0)
        alone = build_space(spec.but(parameters=(parameter.but(when=None),), search=Search()))
        if len({alone.key({parameter.name: value}) for value in values}) < len(values):
            yield FieldError(
                f"spec.parameters[{index}].values", "a value is listed twice. Remove one"
            )
    if largest > MAX_POINT_BYTES:
        yield FieldError(
            "spec.parameters",
            f"one trial's values can take {largest} bytes, and the limit is "
            f"{MAX_POINT_BYTES}. Pass the name of a file instead",
        )
    yield from _find_where_errors(spec)


def _find_enqueue_errors(experiment: Experiment) -> Iterator[FieldError]:
    """Check the entries that have yet to run. The space may have been edited since the others."""
    space, enqueued = build_space(experiment.spec), experiment.status.enqueued
    for index, (key, point) in enumerate(list_entries_by_id(experiment.spec).items()):
        if enqueued and key in enqueued.started:
            continue
        if spec_error := space.find_error(space.complete(point)):
            yield FieldError(f"spec.search.enqueue[{index}]", str(spec_error))


def _find_where_errors(spec: ExperimentSpec) -> Iterator[FieldError]:
    if spec.search.where is None:
        return
    space, rng = build_space(spec), Random(0)
    try:
        passed = sum(space.evaluate_where(space.draw(rng)) for _ in range(_CHECKED_POINTS))
        check_choices(spec.search.where, {p.name: p.values for p in spec.parameters if p.values})
    except WhereError as error:
        yield FieldError("spec.search.where", str(error))
        return
    if space.size is None and spec.named_sampler is SamplerName.GRID:
        yield FieldError(
            "spec.search.where",
            f"the grid has {space.combinations:,} points to filter, and the "
            f"limit is {MAX_LISTED:,}. Use larger steps, or another sampler",
        )
    elif space.size == 0:
        yield FieldError("spec.search.where", "no point passes it. Loosen it, or widen the ranges")
    elif space.size is None and not passed:
        yield FieldError(
            "spec.search.where",
            f"none of {_CHECKED_POINTS:,} random points passes it. "
            "Loosen it, or narrow the ranges to where it holds",
        )


def _find_pattern_errors(spec: ExperimentSpec) -> Iterator[FieldError]:
    for index, pattern in enumerate(spec.metrics.patterns):
        if error := pattern_error(pattern.regex, groups=1):
            yield FieldError(f"spec.metrics.patterns[{index}].regex", error)
    for index, rule in enumerate(spec.failure_policy.rules):
        if rule.log_pattern and (error := pattern_error(rule.log_pattern)):
            yield FieldError(f"spec.failurePolicy.rules[{index}].logPattern", error)


def _find_grid_errors(spec: ExperimentSpec) -> Iterator[FieldError]:
    size = (build_space(spec).size or 0) * spec.first_repeats
    if spec.named_sampler is SamplerName.GRID and not spec.budget.to_json() and size > MAX_TRIALS:
        yield FieldError(
            "spec.parameters",
            f"the grid makes {size} trials, and an Experiment holds at most "
            f"{MAX_TRIALS}. Set budget.trials",
        )
