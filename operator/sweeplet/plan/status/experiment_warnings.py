"""The Experiment's warnings: one for each reason, for as long as that reason holds."""

from collections.abc import Iterator

from sweeplet.api.search import SamplerName
from sweeplet.api.trial import StatusWarning, WarningReason
from sweeplet.formatting import format_value
from sweeplet.plan.cleanup.delete_files import find_cleanup_warnings
from sweeplet.plan.experiment.faulty_nodes import find_node_warnings
from sweeplet.plan.experiment.job_cleanup import find_quota_warnings
from sweeplet.plan.experiment.state import ExperimentState
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.plan.status.bound_warning import check_bounds
from sweeplet.plan.status.version_warnings import find_version_warnings
from sweeplet.plan.trial.silence import find_silent_trials
from sweeplet.search_space import build_space


def collect_warnings(snapshot: Snapshot, state: ExperimentState) -> tuple[StatusWarning, ...]:
    warnings = [
        *snapshot.warnings,
        *find_cleanup_warnings(snapshot),
        *find_quota_warnings(snapshot),
        *find_node_warnings(state.faulty_nodes),
        *find_version_warnings(snapshot, state.versions),
        *_check_first_rung(snapshot),
        *check_bounds(state),
        *_collect_from_trials(snapshot, state),
        *find_silent_trials(state),
    ]
    if all(each.reason != WarningReason.PARAMETER_NOT_PASSED for each in warnings):
        warnings += _check_values_differ(snapshot, state)
    for each in (each for each in state.warm_start.done if not each.imported):
        why = each.reasons[0] if each.reasons else "it had no trials"
        message = f"search.warmStart took no result from {each.experiment}: {why}"
        warnings.append(WarningReason.NOTHING_IMPORTED.warn(message))
    if may_repeat_points(snapshot, state):
        warnings.append(
            WarningReason.POINTS_MAY_REPEAT.warn(
                f"The {state.experiment.sampler} sampler forgets the points of deleted Trials, "
                "and may try them again in place of others"
            )
        )
    by_reason = {warning.reason: warning for warning in warnings}
    return tuple(by_reason[reason] for reason in sorted(by_reason))


def may_repeat_points(snapshot: Snapshot, state: ExperimentState) -> bool:
    """Whether a finite space has been sampled since Trials were deleted."""
    status, last = snapshot.experiment.status, state.budget.last_number
    if any(warning.reason == WarningReason.POINTS_MAY_REPEAT for warning in status.warnings):
        return True
    return (
        last > max(len(snapshot.index), status.last_trial_number)
        and state.experiment.sampler is not SamplerName.GRID
        and not state.spec_error
        and bool(state.spec.parameters and build_space(state.spec).size)
    )


def _check_values_differ(snapshot: Snapshot, state: ExperimentState) -> Iterator[StatusWarning]:
    """Warn if different points all gave one value. Two may tie, so it takes three until the end."""
    same = snapshot.index.same_value
    if same is None or same.points < (2 if state.search_is_over else 3):
        return
    fix = f"Check that the script uses its parameters, and that {same.metric} is the right metric"
    if state.spec.pods > 1:
        fix += ". Only one pod's output is read: if another knows the value, set metrics.rank"
    yield WarningReason.SAME_VALUE.warn(
        f"Different points all gave {same.metric} {format_value(same.value)}. {fix}"
    )


def _check_first_rung(snapshot: Snapshot) -> Iterator[StatusWarning]:
    """Warn if the order at the first rung says nothing about the order at the second.

    Keeping the warning takes less evidence than giving it, so that it does not come and go.
    """
    reason, fidelity = WarningReason.FIRST_RUNG_UNINFORMATIVE, snapshot.experiment.spec.fidelity
    if not fidelity or not (agreement := snapshot.index.rung_agreement):
        return
    stored = [each for each in snapshot.experiment.status.warnings if each.reason == reason]
    if stored and agreement.seems_useless:
        yield from stored
    elif agreement.is_useless:
        first, second = snapshot.index.scheduler.rungs[:2]
        yield reason.warn(
            f"The order of trials at {fidelity.name} {first} does not foretell their order at "
            f"{fidelity.name} {second} (rank correlation {agreement.tau:.2f} over "
            f"{agreement.trials} trials), so good trials may be pruned. Use a new Experiment "
            f"with a fidelity.min of at least {second}, or with no scheduler"
        )


def _collect_from_trials(snapshot: Snapshot, state: ExperimentState) -> Iterator[StatusWarning]:
    """Yield the warnings of trials that ran the present template, each from its first trial."""
    stored = {warning.reason: warning for warning in snapshot.experiment.status.warnings}
    for template_hash, reason in snapshot.index.warnings:
        if template_hash != state.template_hash or reason == WarningReason.SILENT:
            continue
        if reason in stored:
            yield stored[reason]
            continue
        first = next(s for s in snapshot.index.summaries if (template_hash, reason) in s.warnings)
        trial = snapshot.trial(first.number)
        warning = next(each for each in trial.status.warnings if each.reason == reason)
        yield warning.but(message=f"{trial.metadata.name}: {warning.message}")
