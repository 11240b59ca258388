"""The Experiment's status, derived whole from its stored Trials in every plan."""

from collections.abc import Sequence
from datetime import datetime

from sweeplet.api.experiment import (
    Enqueued,
    ExperimentPhase,
    ExperimentStatus,
    TrialCounts,
)
from sweeplet.api.packages import find_packages
from sweeplet.api.trial import ENDED, Trial
from sweeplet.formatting import format_value
from sweeplet.plan.actions import Defects
from sweeplet.plan.experiment.best_trial import find_pareto_front
from sweeplet.plan.experiment.failure_limits import find_last_success
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.status.conditions import build_conditions, update_clock
from sweeplet.plan.status.experiment_warnings import collect_warnings
from sweeplet.plan.status.phase import summarize_phase
from sweeplet.plan.status.progress import format_progress, measure_progress
from sweeplet.plan.trial.without_runner import list_images_without_python
from sweeplet.results.failure_groups import summarize_failures
from sweeplet.results.trial_index import TrialIndex
from sweeplet.workload.new_trial import experiment_seed


def build_status(
    snapshot: Snapshot, state: ExperimentState, active: Sequence[Trial], defects: Defects
) -> ExperimentStatus:
    experiment, budget, best = snapshot.experiment, state.budget, state.best
    before = experiment.status
    counts = count_trials(snapshot.index, budget.last_number)
    summary = summarize_phase(snapshot, state, active, counts)
    ended = counts.deleted + sum(snapshot.index.phases[phase] for phase in ENDED)
    ended -= sum(each.phase in ENDED for each in snapshot.index.repeats)
    halt = state.halt if summary.phase is ExperimentPhase.HALTED else None
    is_over = summary.phase in (ExperimentPhase.SUCCEEDED, ExperimentPhase.FAILED)
    progress = measure_progress(state, active, untrained=snapshot.index.untrained, is_over=is_over)
    warnings = before.warnings
    with defects.isolate("work out the warnings"):
        warnings = collect_warnings(snapshot, state)
    return before.but(
        progress=progress.but(ended=ended),
        observed_generation=experiment.metadata.generation,
        phase=summary.phase,
        message=summary.message,
        conditions=build_conditions(before, summary, experiment.metadata, snapshot.now),
        warnings=warnings,
        trials=before.trials.but(**counts.__dict__),
        best=best,
        improved_at=_find_improvement(snapshot) if best else None,
        confirmation=state.confirmation,
        better_import=state.better_import,
        pareto_front=find_pareto_front(snapshot, best),
        infeasible=sum(len(each.trials) for each in snapshot.index.infeasible) or None,
        failures=summarize_failures(snapshot.index.failed),
        versions=state.versions.versions,
        packages=packages.pins if (packages := find_packages(experiment)) else None,
        seed=experiment_seed(experiment),
        sampler=experiment.sampler.value,
        last_trial_number=budget.last_number,
        last_repeat_number=snapshot.last_repeat_number,
        withdrawn_set=snapshot.index.withdrawn_set,
        enqueued=None if budget.enqueued == Enqueued() else budget.enqueued,
        grid=budget.grid,
        faulty_nodes=state.faulty_nodes or None,
        images_without_python=list_images_without_python(state, active),
        warm_start=tuple(state.warm_start.done),
        last_success=find_last_success(snapshot),
        halted_by=halt.trials if halt else (),
        clock=update_clock(
            before.clock, snapshot.now, runs=summary.phase is ExperimentPhase.RUNNING
        ),
        display=before.display.but(
            progress=format_progress(progress, state.spec, ended=ended),
            best=format_value(best.value if best else None),
        ),
    )


def _find_improvement(snapshot: Snapshot) -> datetime | None:
    """Return when the best result came. Deleting its Trials does not make that earlier."""
    index, stored = snapshot.index, snapshot.experiment.status.improved_at
    seeds = map(index.get, index.best_result.trials if index.best_result else ())
    ends = [each.succeeded_at for each in seeds if each]
    return max(
        filter(None, [*ends, None if snapshot.has_new_withdrawals else stored]), default=None
    )


def count_trials(index: TrialIndex, last_number: int) -> TrialCounts:
    phases = {phase.lower(): count for phase, count in index.phases.items()}
    return TrialCounts(
        deleted=last_number - len(index),
        imported=len(index.imported) or None,
        withdrawn=len(index.withdrawn) or None,
        repeats=len(index.repeats) or None,
        **phases,
    )
