"""The Experiment's status, derived whole from its stored Trials in every plan."""

from collections.abc import Sequence
from datetime import datetime

from sweeplet.api.attempt import BareCause
from sweeplet.api.experiment import (
    Clock,
    Enqueued,
    ExperimentPhase,
    ExperimentStatus,
    TrialCounts,
)
from sweeplet.api.trial import ENDED, Trial
from sweeplet.formatting import format_value
from sweeplet.plan.defects import Defects
from sweeplet.plan.experiment.best_trial import find_pareto_front
from sweeplet.plan.experiment.failure_limits import find_last_success
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.status.conditions import build_conditions
from sweeplet.plan.status.experiment_warnings import collect_warnings
from sweeplet.plan.status.phase import summarize_phase
from sweeplet.plan.status.progress import format_progress, measure_progress
from sweeplet.results.failure_groups import summarize_failures
from sweeplet.workload.manifest import find_image
from sweeplet.workload.new_trial import experiment_seed

_MAX_IMAGES = 16


def build_status(
    snapshot: Snapshot, state: ExperimentState, active: Sequence[Trial], defects: Defects
) -> ExperimentStatus:
    experiment, budget, best = snapshot.experiment, state.budget, state.best
    before = experiment.status
    phases, deleted = snapshot.index.phases, budget.last_number - len(snapshot.index)
    counts = TrialCounts(deleted=deleted, **{phase.lower(): n for phase, n in phases.items()})
    counts = counts.but(imported=len(snapshot.index.imported) or None)
    summary = summarize_phase(snapshot, state, active, counts)
    ended = deleted + sum(phases[phase] for phase in ENDED)
    halt = state.halt if summary.phase is ExperimentPhase.HALTED else None
    is_over = summary.phase in (ExperimentPhase.SUCCEEDED, ExperimentPhase.FAILED)
    progress = measure_progress(state, active, untrained=snapshot.index.untrained, is_over=is_over)
    warnings = before.warnings
    with defects.isolate("work out the warnings"):
        warnings = collect_warnings(snapshot, state)
    return before.but(
        progress=progress,
        observed_generation=experiment.metadata.generation,
        phase=summary.phase,
        message=summary.message,
        conditions=build_conditions(before, summary, experiment.metadata, snapshot.now),
        warnings=warnings,
        trials=before.trials.but(**counts.__dict__),
        best=best,
        better_import=state.better_import,
        pareto_front=find_pareto_front(snapshot, best),
        infeasible=sum(len(each.trials) for each in snapshot.index.infeasible) or None,
        failures=summarize_failures(snapshot.index.failed),
        seed=experiment_seed(experiment),
        sampler=experiment.sampler.value,
        last_trial_number=budget.last_number,
        enqueued=None if budget.enqueued == Enqueued() else budget.enqueued,
        grid=budget.grid,
        images_without_python=_list_images_without_python(state, active),
        warm_start=tuple(state.warm_start.done),
        last_success=find_last_success(snapshot),
        halted_by=halt.trials if halt else (),
        clock=_update_clock(before.clock, summary.phase, snapshot.now),
        display=before.display.but(
            progress=format_progress(progress, state.spec, ended=ended),
            best=format_value(best.value if best else None),
        ),
    )


def _update_clock(clock: Clock, phase: ExperimentPhase, now: datetime) -> Clock:
    if phase is ExperimentPhase.RUNNING:
        return clock.but(running_since=clock.running_since or now)
    return clock.but(seconds=int(clock.spent(now).total_seconds()), running_since=None)


def _list_images_without_python(state: ExperimentState, active: Sequence[Trial]) -> tuple[str, ...]:
    """It is remembered, so that later trials need not find it out again."""
    found = [
        find_image(state.spec, trial, attempt)
        for trial in active
        if (attempt := trial.status.open_attempt) and attempt.bare is BareCause.NO_PYTHON
        if attempt.template_hash == state.template_hash
    ]
    known = dict.fromkeys([*state.experiment.status.images_without_python, *found])
    return tuple(known)[:_MAX_IMAGES]
