"""Which results from elsewhere an Experiment takes in, for `search.warmStart` and `sweeplet add`.

An imported Trial is named by its point and its values, so that no result can be there twice.
"""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json, Metadata
from sweeplet.api.names import EXPERIMENT_LABEL, imported_trial_name
from sweeplet.api.spec import MAX_IMPORTED, ExperimentSpec
from sweeplet.api.trial import MAX_ORIGIN_LENGTH, Trial, TrialSpec
from sweeplet.results.earlier_results import EarlierResult, LeftOut, Row, leave_out_partial_points
from sweeplet.search import Dimension, Float, JsonValue, Point, Space, fits_type
from sweeplet.search_space import build_space
from sweeplet.terminal_text import one_line

# A spreadsheet keeps 15 digits, and a result that has been through one is still the same result.
_DIGITS = 12


@dataclass
class Selection:
    new: list[Trial] = field(default_factory=list)
    known: list[str] = field(default_factory=list)
    """The rows that the Experiment has already."""
    left_out: list[LeftOut] = field(default_factory=list)


def select_results(
    experiment: Experiment,
    source: str,
    rows: Iterable[Row],
    *,
    held: Iterable[tuple[Point, Mapping[str, float]]],
    imported: int,
) -> Selection:
    """Sort rows into new Trials, results that are known already, and rows that are left out.

    `held` has the points and metrics of the Experiment's results, and `imported` counts the
    imported ones.
    """
    spec, space, selection = experiment.spec, build_space(experiment.spec), Selection()
    known = {_identify(spec, space.complete(point), metrics) for point, metrics in held}
    first_rows: dict[str, str] = {}
    for row in leave_out_partial_points(list(rows)):
        if isinstance(fitted := _fit(spec, space, row), LeftOut):
            selection.left_out.append(fitted)
            continue
        key = _identify(spec, fitted.point, fitted.result.metrics)
        if first := first_rows.get(key):
            selection.left_out.append(LeftOut(row.label, f"it is the same as {first}"))
        elif key in known:
            selection.known.append(row.label)
        elif imported + len(selection.new) >= MAX_IMPORTED:
            why = f"an Experiment holds at most {MAX_IMPORTED:,} imported results"
            selection.left_out.append(LeftOut(row.label, why))
        else:
            selection.new.append(_build_trial(experiment, key, source, fitted))
        first_rows.setdefault(key, row.label)
    return selection


def format_origin(source: str, label: str) -> str:
    return one_line(f"{source}, {label}", MAX_ORIGIN_LENGTH)


def _fit(spec: ExperimentSpec, space: Space, row: Row) -> Row:
    """Return the row in this Experiment's terms, without the parameters that it does not use."""
    if isinstance(row, LeftOut):
        return row
    result, values = row.result, space.complete(row.point)
    point: Json = {}
    for dimension in space.dimensions:
        if dimension.name in values and (dimension.when is None or dimension.when.holds(point)):
            point[dimension.name] = _snap(dimension, values[dimension.name])
    if not spec.fidelity or row.unit != spec.fidelity.name:
        result = result.but(fidelity=None, rungs=None)
    if not spec.objectives or row.ranked_by != spec.objectives[0].metric:
        result = result.but(rungs=None)
    if result.pruned and not (spec.scheduler and result.fidelity):
        return LeftOut(row.label, "it was not fully trained, and no scheduler here compares it")
    if missing := [name for name in spec.judged_metrics if name not in result.metrics]:
        return LeftOut(row.label, f"it has no value of {missing[0]}")
    if misfit := space.find_error(point):
        # Without the advice to use another value: a result belongs to the point that gave it.
        return LeftOut(row.label, misfit.problem)
    metrics = {name: result.metrics[name] for name in spec.metric_names if name in result.metrics}
    return row._replace(point=space.typed(point), result=result.but(metrics=metrics))


def _snap(dimension: Dimension, value: JsonValue) -> JsonValue:
    """Round a value to the nearest step or bound, since other tools write 0.30000000000000004."""
    if not (isinstance(dimension, Float) and fits_type(dimension, value)):
        return value
    number = dimension.typed(value)
    nearest = min(max(number, dimension.low), dimension.high)
    nearest = dimension.at(dimension.index(nearest)) if dimension.count else nearest
    noise = (dimension.step or 0) * 10**-_DIGITS
    return nearest if math.isclose(number, nearest, rel_tol=10**-_DIGITS, abs_tol=noise) else value


def _identify(spec: ExperimentSpec, point: Point, metrics: Mapping[str, float]) -> str:
    """Return a hash of a result's point and values, which is also the end of its Trial's name."""

    def round_off(value: JsonValue) -> JsonValue:
        return float(f"{value:.{_DIGITS}g}") if isinstance(value, float) else value

    values = [round_off(metrics.get(objective.metric)) for objective in spec.objectives]
    content = [{name: round_off(value) for name, value in point.items()}, values]
    # Longer than a fingerprint, of which two in 10,000 could well be the same.
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _build_trial(experiment: Experiment, key: str, source: str, row: EarlierResult) -> Trial:
    name = experiment.metadata.name
    return Trial(
        metadata=Metadata(
            name=imported_trial_name(name, key),
            namespace=experiment.metadata.namespace,
            labels={EXPERIMENT_LABEL: name},
        ),
        spec=TrialSpec(
            experiment=name,
            number=0,
            parameters=row.point,
            seed=0,
            imported_from=format_origin(source, row.label),
            imported_result=row.result,
        ),
    )
