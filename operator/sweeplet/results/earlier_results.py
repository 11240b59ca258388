"""Results as their source gives them, before they are fitted to the Experiment that takes them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from sweeplet.api.model import Json
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import (
    MAX_IMPORTED_RUNGS,
    WITH_RESULT,
    ImportedResult,
    ImportedRung,
    Phase,
    Trial,
)
from sweeplet.results.stand_ins import select_counted
from sweeplet.results.trial_summary import TrialSummary, find_reached_fidelity
from sweeplet.search import value_key
from sweeplet.search_space import build_scheduler, build_space


class EarlierResult(NamedTuple):
    label: str
    """Its place in the source, as in `line 7` or `trial 7`."""
    point: Json
    result: ImportedResult
    unit: str | None = None
    """The name of its fidelity."""
    ranked_by: str | None = None
    """The metric that its rungs hold."""
    needs: int = 1
    """How many results its point must have. One that ASHA left with fewer folds would mislead."""


class LeftOut(NamedTuple):
    label: str
    why: str


Row: TypeAlias = EarlierResult | LeftOut


def read_result(trial: Trial, spec: ExperimentSpec) -> Row:
    """Return the result of a Trial of another Experiment, whose spec this is."""
    status, result = trial.status, trial.spec.imported_result
    label = trial.metadata.name if result else f"trial {trial.spec.number}"
    if status.withdrawn:
        return LeftOut(label, f"it is {status.withdrawn.lower()}")
    if result is None:
        if status.phase not in WITH_RESULT:
            return LeftOut(label, f"it is {status.phase}")
        if trial.spec.parent:
            return LeftOut(label, "it began from another trial's checkpoint")
        is_first_generation = not build_scheduler(spec).extends_trials
        pruned = status.phase is not Phase.SUCCEEDED or is_first_generation
        reached = find_reached_fidelity(status, spec)
        rungs = (
            ImportedRung(fidelity=r.fidelity, value=r.value)
            for r in status.rungs
            if r.value is not None
        )
        result = ImportedResult(
            metrics=read_metrics(trial, spec),
            # One that ended by itself has had all the training that it could use.
            fidelity=(reached if pruned else status.fidelity) or None,
            pruned=pruned or None,
            rungs=tuple(rungs)[-MAX_IMPORTED_RUNGS:] or None,
        )
    return EarlierResult(
        label,
        dict(build_space(spec).complete(trial.spec.parameters)),
        result,
        unit=spec.fidelity.name if spec.fidelity else None,
        ranked_by=spec.objectives[0].metric if spec.objectives else None,
        needs=spec.search.repeats if spec.halves_repeats and not trial.is_imported else 1,
    )


ReadTrial: TypeAlias = tuple[Row, TrialSummary | None]


def read_trial(trial: Trial, spec: ExperimentSpec) -> ReadTrial:
    summary = None if trial.is_imported else TrialSummary.of(trial, spec, b"")
    return read_result(trial, spec), summary


def list_rows(trials: Sequence[ReadTrial]) -> list[Row]:
    """Return the rows of Trials in order of number, with only those repeats that stand in.

    Any other would count its point again, or bring back a result that was withdrawn.
    """
    counted = {each.number for each in select_counted([s for _, s in trials if s])}
    return [
        LeftOut(row.label, f"it only repeats trial {summary.repeat_of}")
        if summary and summary.repeat_of and not (summary.number in counted or summary.withdrawn)
        else row
        for row, summary in trials
    ]


def leave_out_partial_points(rows: Sequence[Row]) -> Iterator[Row]:
    counts = Counter(
        value_key(r.point) for r in rows if isinstance(r, EarlierResult) and r.needs > 1
    )
    for row in rows:
        if isinstance(row, EarlierResult) and 0 < counts[value_key(row.point)] < row.needs:
            yield LeftOut(row.label, "its point did not get every repeat")
        else:
            yield row


def read_metrics(trial: Trial, spec: ExperimentSpec) -> dict[str, float]:
    """Return a trial's last metrics, with its result in place of each objective's last report.

    A metric that diverged is left out.
    """
    status = trial.status
    results = zip(spec.objectives, status.values or (status.value,), strict=False)
    metrics = (status.metrics or {}) | {objective.metric: value for objective, value in results}
    diverged = status.reading.diverged if status.reading else ()
    objectives = {objective.metric for objective in spec.objectives}
    return {
        name: value
        for name, value in metrics.items()
        if value is not None and (name in objectives or name not in diverged)
    }
