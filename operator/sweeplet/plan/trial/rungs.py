"""A trial at its rungs: recording a value there, and pausing, promoting or pruning it."""

from dataclasses import replace

from sweeplet.api.attempt import NextAttempt, Trigger
from sweeplet.api.experiment import Grant
from sweeplet.api.search import Take
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import WITH_RESULT, Phase, Reading, Rung, Trial, TrialStatus
from sweeplet.logs import ReportedMetrics
from sweeplet.logs.metrics.steps import Training, count_steps, measure_training
from sweeplet.plan.trial.state_machine import Transition, transition
from sweeplet.results.constraints import collect_rung_values, collect_values, note_infeasible
from sweeplet.results.reported_metrics import add_rungs, load_reports, set_values
from sweeplet.results.trial_summary import find_full_fidelity, find_reached_fidelity
from sweeplet.search_space import build_scheduler


def clear_rungs(status: TrialStatus, spec: ExperimentSpec) -> TrialStatus:
    """Mark the rungs so far as passed, for a scheduler that judges a trial once at each."""
    if not build_scheduler(spec).clears_rungs:
        return status
    return status.but(rungs=tuple(rung.but(cleared=True) for rung in status.rungs))


def measure_attempt(status: TrialStatus, spec: ExperimentSpec) -> Training | None:
    """Return how far the completed attempt has trained, or None if there is no `spec.fidelity`."""
    if spec.fidelity is None or status.fidelity is None:
        return None
    rungs, before = build_scheduler(spec).rungs, status.reached_fidelity or 0
    return measure_training(
        load_reports(status), granted=status.fidelity, rungs=rungs, before=before
    )


def complete_trial(
    status: TrialStatus, training: Training | None, spec: ExperimentSpec
) -> TrialStatus:
    """Return the status after a result: the trial pauses at its rung, or has succeeded."""
    if spec.fidelity is None or training is None:
        return transition(status, Transition.SUCCEED, reading=None)
    scheduler, name = build_scheduler(spec), spec.fidelity.name
    rungs = scheduler.rungs
    if not scheduler.extends_trials:
        # It is judged at its grant, and its child makes up for any steps that it left out.
        trained = max(training.trained, training.granted)
        training, rungs = replace(training, trained=trained, stopped_itself=False), ()
    status = _refund(status, training.granted - training.trained).but(
        reached_fidelity=training.reached
    )
    if training.stopped_itself:
        message = f"Stopped by itself at {name} {training.reached}"
        status = status.but(full_fidelity=spec.fidelity.max if spec.pauses else None)
        return transition(status, Transition.SUCCEED, message=message, reading=None)
    rung = max([training.granted, *(each for each in rungs if each <= training.reached)])
    if spec.scheduler and status.value is not None:
        status = add_rungs(status.but(fidelity=rung), {rung: collect_values(spec, status)}, spec)
        if scheduler.promotes and rung < spec.fidelity.max:
            return transition(
                status,
                Transition.PAUSE,
                message=f"Paused at {name} {training.reached}",
                counters=status.counters.but(disruptions_in_a_row=0, unread_results=0),
            )
    return transition(status, Transition.SUCCEED, reading=None)


def prune_paused_trial(status: TrialStatus, spec: ExperimentSpec) -> TrialStatus:
    assert spec.fidelity is not None
    message = f"Pruned at {spec.fidelity.name} {status.reached_fidelity or status.fidelity}"
    return _prune(status, message, spec)


def prune_stopped_trial(
    status: TrialStatus, reports: ReportedMetrics, spec: ExperimentSpec
) -> TrialStatus:
    """Prune a trial that the scheduler has stopped, and refund the steps that it did not train."""
    assert spec.fidelity is not None
    granted = status.fidelity or spec.fidelity.max
    step = min(reports.step or 0, granted)
    trained = reports.steps_before_restart + min(count_steps(reports), granted)
    judged = next((rung for rung in status.rungs if not rung.cleared), None)
    if judged and reports.steps_before_restart:
        # Its later reports are from another fold.
        values, step = collect_rung_values(spec, judged), judged.fidelity
        status = set_values(status, *(values.get(o.metric) for o in spec.objectives))
        status = status.but(
            step=step, metrics=(status.metrics or {}) | (judged.metrics or {}) or None
        )
    status = _refund(status, granted - trained).but(reached_fidelity=step, reading=None)
    message = f"Pruned at {spec.fidelity.name} {step}"
    return _prune(status, message, spec)


def _prune(status: TrialStatus, message: str, spec: ExperimentSpec) -> TrialStatus:
    status = transition(status, Transition.PRUNE, message=message, next_attempt=None)
    return note_infeasible(status, spec)


def _refund(status: TrialStatus, unused: int) -> TrialStatus:
    if not unused:
        return status
    return status.but(
        spent_fidelity=max(0, (status.spent_fidelity or 0) - unused),
        refunded_fidelity=(status.refunded_fidelity or 0) + unused,
    )


def apply_grant(trial: Trial, grant: Grant, spec: ExperimentSpec) -> TrialStatus:
    """Take up a grant from the ledger. A trial with a result is thereby promoted or continued."""
    status = trial.status
    if status.phase is Phase.SUCCEEDED:
        status = _keep_result(status, spec)
    spent = (status.spent_fidelity or 0) + grant.cost
    status = status.but(fidelity=grant.fidelity, spent_fidelity=spent)
    if status.phase not in WITH_RESULT:
        return status
    # What it reported at the last rung must not pass for its result at the next.
    promotion = NextAttempt(trigger=Trigger.PROMOTION)
    by = Transition.CONTINUE if status.phase is Phase.SUCCEEDED else Transition.PROMOTE
    return transition(status, by, next_attempt=promotion, metrics=None)


def _keep_result(status: TrialStatus, spec: ExperimentSpec) -> TrialStatus:
    """Store the result as a final rung, so that further training cannot lose it."""
    level, step = find_full_fidelity(status, spec), find_reached_fidelity(status, spec)
    values = collect_values(spec, status)
    others = {name: values[name] for name in spec.judged_metrics[1:] if name in values}
    final = Rung(fidelity=level, value=status.value, metrics=others or None, final=True)
    rungs = [rung for rung in status.rungs if rung.fidelity != level]
    rungs.append(final.but(step=None if step == level else step))
    best = {o.metric: values[o.metric] for o in spec.objectives if o.take is Take.BEST}
    reading = Reading(best=best, file_best=best if spec.metrics.file else None) if best else None
    return clear_rungs(status.but(rungs=tuple(rungs), full_fidelity=None, reading=reading), spec)
