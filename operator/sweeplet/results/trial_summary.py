"""A Trial, reduced to what the Experiment as a whole needs to know of it.

`TrialSummary.of` is the one place that decides whether a trial's result counts. The ranking, the
front, patience, `keep`, samplers and schedulers all read summaries, and never a Trial's status.

Tens of thousands of summaries stay in memory, so an inactive one keeps its Trial compressed.
"""

import json
import math
import zlib
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from operator import attrgetter
from typing import Any, NamedTuple, Self

from sweeplet.api import migration
from sweeplet.api.attempt import Doubt
from sweeplet.api.model import Json
from sweeplet.api.outcomes import OWN_FAILURES, Outcome
from sweeplet.api.search import Take
from sweeplet.api.skew import read_leniently
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import (
    ENDED,
    INACTIVE,
    WITH_RESULT,
    Phase,
    RepeatPurpose,
    Rung,
    Trial,
    TrialStatus,
)
from sweeplet.api.usage import NOTHING, Amount
from sweeplet.results.constraints import collect_rung_values, collect_values, measure_violations
from sweeplet.results.versions import Provenance, is_overridden
from sweeplet.search import Observation, Score, TrialState
from sweeplet.search.history import CurvePoint
from sweeplet.search_space import build_scheduler

Reported = tuple[float, ...]
"""The last value of each objective, or nothing if one of them has none."""


class FailureCause(NamedTuple):
    reason: str
    id: str
    message: str
    rank: int | None = None


class FinalResult(NamedTuple):
    """A result of full training, from before `fidelity.max` was raised."""

    fidelity: int
    step: int
    score: Score


@dataclass(frozen=True, kw_only=True, slots=True)
class TrialSummary:
    number: int
    uid: str
    phase: Phase
    observation: Observation
    point: int = 0
    """The number of its point, which all of the point's seeds and their repeats share."""
    repeat: int = 0
    """Which of its point's seeds or folds it trains, from 0."""
    repeat_of: int | None = None
    repeat_for: RepeatPurpose | None = None
    seed: int = 0
    """The seed of its latest attempt."""
    fresh_seed: int | None = None
    """Its seed, if it is a repeat for a confirmation."""
    provenance: Provenance | None = None
    is_overridden: bool = False
    """A retry gave it another image, or variables."""
    granted: int = 0
    """The fidelity that it may train to."""
    reached_fidelity: int
    """How far it had trained for its result."""
    ranked_fidelity: int
    """The fidelity that it is ranked at. After full training, what `fidelity.max` then was."""
    finals: tuple[FinalResult, ...] = ()
    stranded_at: int | None = None
    """The fidelity of its result, if that was an earlier `fidelity.max` or a former rung."""
    spent: int
    refunded: int
    """Fidelity that it was granted and did not use."""
    untrained: int = 0
    """Fidelity that it stays charged for, though it failed or was cancelled before using it."""
    runs: int = 0
    """How many attempts it took, if each of them trained a whole grant. Otherwise 0."""
    hours: Amount = NOTHING
    lost: Amount = NOTHING
    warnings: tuple[tuple[str, str], ...]
    """The hash of the template that it ran, with the reason of each warning."""
    enqueued: str | None
    cause: FailureCause | None
    ended_at: datetime | None
    succeeded_at: datetime | None
    """When an attempt last gave a result, at a rung or for good."""
    template_hash: str | None
    objectives_hash: str | None = None
    job: str | None = None
    """The worker that gave its result, if its last attempt ran on one."""
    reported: Reported = ()
    was_checked: bool = False
    """It tied with another trial on a worker, and has since given a result in a pod of its own."""
    was_sampled: bool = False
    """It runs, or has run to its end, in a fresh process as a check on a reused one."""
    was_reused: bool = False
    """Its result rests on a process that had served another attempt."""
    checkpoint_path: str | None = None
    path_to_delete: str | None = None
    packed: bytes | None
    """None while the trial is live: it waits, runs, or has been asked for something."""

    @property
    def origin(self) -> int:
        """The number of the search's own trial that it is, or that it repeats."""
        return self.repeat_of or self.number

    @property
    def withdrawn(self) -> bool:
        return self.observation.withdrawn

    @property
    def has_result(self) -> bool:
        return self.succeeded_at is not None and self.observation.state is TrialState.DONE

    @classmethod
    def of(cls, trial: Trial, spec: ExperimentSpec, packed: bytes) -> Self:
        status, failure = trial.status, trial.status.failure
        last = status.attempts[-1] if status.attempts else None
        stopped = status.phase is Phase.PRUNED and not spec.pauses
        good = [a for a in status.attempts if a.outcome == Outcome.COMPLETED or stopped]
        top, observation = find_full_fidelity(status, spec), _build_observation(trial, spec)
        reached, stranded_at = find_reached_fidelity(status, spec), _find_stranding(status, spec)
        finals = [_read_final(rung, spec) for rung in status.rungs if rung.final]
        if stranded_at and status.phase is Phase.SUCCEEDED:
            finals.append(
                FinalResult(top, reached, _build_score(spec, collect_values(spec, status)))
            )
        if status.withdrawn:
            finals, stranded_at = [], None
        is_charged = not trial.spec.repeat_of
        is_cut_short = is_charged and status.phase in ENDED - WITH_RESULT
        on_worker = last if last and last.worker and last.outcome == Outcome.COMPLETED else None
        tie = next((a.number for a in status.attempts if a.doubt is Doubt.WORKER_TIE), math.inf)
        point, repeat = trial.spec.locate(spec.first_repeats)
        usage = migration.find_usage(status)
        return cls(
            number=trial.spec.number,
            point=point,
            repeat=repeat,
            uid=trial.metadata.uid,
            phase=status.phase,
            observation=observation,
            repeat_of=trial.spec.repeat_of,
            repeat_for=trial.spec.repeat_for,
            seed=last.seed if last else trial.spec.seed,
            fresh_seed=trial.spec.seed if trial.spec.confirms else None,
            provenance=Provenance.of(trial),
            is_overridden=is_overridden(status),
            granted=status.fidelity or 0,
            reached_fidelity=reached,
            ranked_fidelity=min(reached, top - 1) if stopped else top,
            finals=tuple(finals),
            stranded_at=stranded_at,
            spent=status.spent_fidelity or 0,
            refunded=_count_refunded(status, spec) if is_charged else 0,
            untrained=count_steps_left(trial) if is_cut_short else 0,
            runs=len(good) if len(good) == status.counters.attempts else 0,
            hours=usage.amount if usage else NOTHING,
            lost=(usage and usage.lost.amount) or NOTHING,
            warnings=tuple((last.template_hash, w.reason) for w in status.warnings if last),
            enqueued=trial.spec.enqueued,
            cause=FailureCause(failure.reason, failure.cause, failure.message, status.failed_rank)
            if failure
            else None,
            ended_at=last.finished_at if last else None,
            succeeded_at=good[-1].finished_at if good else None,
            template_hash=last.template_hash if last else None,
            objectives_hash=last.objectives_hash if last else None,
            job=on_worker.job if on_worker else None,
            reported=list_reported(status.metrics, spec) if on_worker else (),
            was_checked=any(each.number > tie and not each.worker for each in good),
            was_sampled=any(each.doubt is Doubt.WORKER_SAMPLE for each in status.attempts)
            and not (stopped or status.phase in ENDED - WITH_RESULT),
            was_reused=any(each.reused and not each.doubt for each in good),
            checkpoint_path=status.checkpoint.path if status.checkpoint else None,
            path_to_delete=status.files_to_delete.path if status.files_to_delete else None,
            packed=packed if status.phase in INACTIVE and not trial.is_asked else None,
        )


def list_reported(metrics: Mapping[str, float] | None, spec: ExperimentSpec) -> Reported:
    values = tuple(metrics[o.metric] for o in spec.objectives if metrics and o.metric in metrics)
    return values if len(values) == len(spec.objectives) else ()


def group_points(summaries: Iterable[TrialSummary]) -> dict[int, list[TrialSummary]]:
    """Return the trials of each point, by its number. Both keep the order of the summaries."""
    points: dict[int, list[TrialSummary]] = {}
    for each in summaries:
        points.setdefault(each.point, []).append(each)
    return points


def select_summaries(
    summaries: Sequence[TrialSummary], first: int, last: int
) -> Sequence[TrialSummary]:
    """Return the summaries numbered from `first` to `last`. They must be in order of number."""
    number = attrgetter("number")
    start = bisect_left(summaries, first, key=number)
    return summaries[start : bisect_left(summaries, last + 1, start, key=number)]


def exchange_summaries(
    summaries: list[TrialSummary],
    removed: Sequence[TrialSummary],
    added: Sequence[TrialSummary],
    *,
    only: Callable[[TrialSummary], bool] | None = None,
    key: Callable[[TrialSummary], Any] = attrgetter("number"),
) -> list[TrialSummary]:
    """Return a sorted copy with some members changed. A sampler's thread may read the old list."""
    removed, added = list(filter(only, removed)), list(filter(only, added))
    summaries = list(summaries) if removed or added else summaries
    for summary in removed:
        del summaries[summaries.index(summary, bisect_left(summaries, key(summary), key=key))]
    for summary in added:
        insort(summaries, summary, key=key)
    return summaries


def pack(body: Mapping[str, Any]) -> bytes:
    metadata = {key: value for key, value in body["metadata"].items() if key != "managedFields"}
    return zlib.compress(json.dumps({**body, "metadata": metadata}).encode(), level=1)


def unpack(packed: bytes) -> Trial:
    return read_leniently(Trial, unpack_body(packed))


def unpack_body(packed: bytes) -> Json:
    body: Json = json.loads(zlib.decompress(packed))
    return body


def _build_observation(trial: Trial, spec: ExperimentSpec) -> Observation:
    """Return the trial as samplers and schedulers see it, with values turned into losses."""
    status, objectives = trial.status, spec.objectives

    def loss(value: float | None, index: int = 0) -> float:
        return math.inf if value is None else objectives[index].loss(value)

    state = _classify_trial(status)
    if status.withdrawn:
        state = state if state is TrialState.RUNNING else TrialState.VOID
        return Observation(
            number=trial.spec.number,
            point=trial.spec.parameters,
            state=state,
            # Under successive halving it gives up its places at the higher rungs.
            fidelity=None if build_scheduler(spec).promotes else status.fidelity,
            withdrawn=True,
            parent=trial.spec.parent.number if trial.spec.parent else None,
            inherited=trial.spec.inherited_fidelity,
        )
    values: tuple[float | None, ...]
    values = (status.values or (status.value,)) if objectives and state is TrialState.DONE else ()
    if values:
        # A trial may be stopped before it has reported every objective.
        values += (None,) * (len(objectives) - len(values))
    points: tuple[CurvePoint, ...] = ()
    if status.curve and objectives:
        losses = map(loss, status.curve.values)
        taken = accumulate(losses, min) if objectives[0].take is Take.BEST else losses
        points = build_scheduler(spec).thin_curve(zip(status.curve.steps, taken, strict=False))
    rungs = {rung.fidelity: loss(rung.value) for rung in status.rungs if spec.scheduler}
    scores = None
    if spec.scheduler and (spec.constraints or objectives[1:]):
        scores = {
            r.fidelity: _build_score(spec, collect_rung_values(spec, r)) for r in status.rungs
        }
    # Full fidelity was granted, so this is what full training gives, however soon it stopped.
    top = find_full_fidelity(status, spec)
    if status.phase is Phase.SUCCEEDED and spec.scheduler and status.fidelity == top:
        rungs[top] = loss(status.value)
        if scores is not None:
            scores[top] = _build_score(spec, collect_values(spec, status))
    is_judged = spec.constraints and (values or points)
    return Observation(
        number=trial.spec.number,
        point=trial.spec.parameters,
        state=state,
        losses=tuple(loss(value, index) for index, value in enumerate(values)),
        fidelity=status.fidelity,
        violations=measure_violations(spec, collect_values(spec, status)) if is_judged else (),
        rungs=rungs,
        scores=scores,
        curve=points,
        cleared=max((rung.fidelity for rung in status.rungs if rung.cleared), default=0),
        restarts=status.files_deleted_at is not None,
        has_checkpoint=status.checkpoint is not None,
        parent=trial.spec.parent.number if trial.spec.parent else None,
        inherited=trial.spec.inherited_fidelity,
    )


def _build_score(spec: ExperimentSpec, values: Mapping[str, float]) -> Score:
    losses = (o.loss(values[o.metric]) if o.metric in values else math.inf for o in spec.objectives)
    return Score(tuple(losses), measure_violations(spec, values))


def _classify_trial(status: TrialStatus) -> TrialState:
    """Return what the search can learn from a trial.

    A failure counts against the point unless it came before the start, or while resuming.
    """
    if status.phase in WITH_RESULT:
        return TrialState.DONE
    if status.phase not in INACTIVE:
        return TrialState.RUNNING
    if not status.attempts or status.attempts[-1].outcome not in OWN_FAILURES:
        return TrialState.VOID
    failures = (attempt for attempt in status.attempts if attempt.outcome in OWN_FAILURES)
    excused = all(
        (each.outcome == Outcome.ERROR and each.was_resuming)
        or (each.outcome == Outcome.TIMED_OUT and not each.started_at)
        for each in failures
    )
    return TrialState.VOID if excused else TrialState.FAILED


def find_full_fidelity(status: TrialStatus, spec: ExperimentSpec) -> int:
    """Return what full training is for a trial: `fidelity.max`, or what that was when it ended."""
    top = spec.fidelity.max if spec.fidelity else 0
    if spec.pauses and status.phase is not Phase.SUCCEEDED:
        return top
    if spec.pauses and all(rung.fidelity != status.fidelity for rung in status.rungs):
        return status.full_fidelity or top
    return status.full_fidelity or status.fidelity or top


def _find_stranding(status: TrialStatus, spec: ExperimentSpec) -> int | None:
    """Return the fidelity at which a raise of `fidelity.max` has left a trial, if it has."""
    if spec.fidelity is None or not build_scheduler(spec).extends_trials:
        return None
    if status.phase is Phase.SUCCEEDED:
        level = find_full_fidelity(status, spec)
    elif spec.pauses and status.phase in WITH_RESULT:
        if not status.fidelity or status.fidelity in build_scheduler(spec).rungs:
            return None
        level = status.fidelity
    else:
        return None
    return level if level < spec.fidelity.max else None


def _read_final(rung: Rung, spec: ExperimentSpec) -> FinalResult:
    score = _build_score(spec, collect_rung_values(spec, rung))
    return FinalResult(rung.fidelity, rung.step or rung.fidelity, score)


def find_reached_fidelity(status: TrialStatus, spec: ExperimentSpec) -> int:
    """Return the step that a trial's result belongs to."""
    if status.reached_fidelity is None:
        return migration.infer_reached_fidelity(status, spec)
    return status.reached_fidelity


def count_steps_left(trial: Trial) -> int:
    """Count the steps between a trial's latest report and its grant."""
    status = trial.status
    at_a_rung = status.fidelity if any(r.fidelity == status.fidelity for r in status.rungs) else 0
    reached = max(status.step or 0, trial.spec.inherited_fidelity, at_a_rung or 0)
    return max(0, (status.fidelity or 0) - reached)


def _count_refunded(status: TrialStatus, spec: ExperimentSpec) -> int:
    if status.refunded_fidelity is None:
        return migration.infer_refunded_fidelity(status, spec)
    return status.refunded_fidelity
