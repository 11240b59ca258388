"""Compares the current version with one group of earlier ones, by training their best again.

The verdict follows from the Trials alone, so a lost status can be worked out again.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from sweeplet.api.names import format_namespace_flag, trial_name
from sweeplet.api.trial import INACTIVE, Phase, RepeatPurpose, RequestAction, Trial, Withdrawal
from sweeplet.api.version import Version, VersionVerdict
from sweeplet.formatting import format_count, format_value
from sweeplet.plan.experiment.repeat_trials import DueRepeat, count_repeats_left
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.results.constraints import collect_values
from sweeplet.results.ranking import find_results, rank_key
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.results.versions import Versions
from sweeplet.search import derive_seed
from sweeplet.search.shift import STAGES, Shift, detect_shift

MAX_MISSES = 12


class Finding(NamedTuple):
    verdict: VersionVerdict
    message: str
    due: Sequence[DueRepeat] = ()


def is_measured(summary: TrialSummary) -> bool:
    """Whether the trial has a result that another could be compared with."""
    losses = summary.observation.losses
    return summary.has_result and bool(losses) and all(map(math.isfinite, losses))


def list_checks(snapshot: Snapshot, versions: Versions, key: str | None) -> list[TrialSummary]:
    """Return the checks that ran under this version, and those that have yet to start."""
    return [
        each
        for each in snapshot.index.repeats
        if each.repeat_for is RepeatPurpose.VERSION_CHECK and not each.withdrawn
        if (versions.is_same(each.provenance.last, key) if each.provenance else True)
        if each.phase is not Phase.CANCELLED or _was_stopped(snapshot.trial(each.number))
    ]


def choose_baseline(snapshot: Snapshot, rivals: Sequence[TrialSummary]) -> TrialSummary:
    """Return the best of these trials, preferring those that one version alone gave.

    Under PBT that is a member of the first generation, which needs no other trial's files.
    """
    plain = [
        each
        for each in rivals
        if (known := each.provenance) and known.first == known.last
        if not (known.reinstated_under or each.is_overridden or each.observation.parent)
    ]
    candidates = {each.number: each for each in plain or rivals}
    results = find_results(snapshot.experiment.spec, candidates.values())
    best = min(results, key=rank_key, default=None)
    return candidates[best.number if best else min(candidates)]


def check_baseline(
    snapshot: Snapshot,
    baseline: TrialSummary,
    checks: Sequence[TrialSummary],
    list_rivals: Callable[[], Sequence[TrialSummary]],
) -> Finding:
    """Return what those of the checks that repeat the baseline show, or which are still due."""
    metadata, original = snapshot.experiment.metadata, snapshot.trial(baseline.number)
    name, fidelity = original.metadata.name, _find_fidelity(original)
    checks = [
        each
        for each in checks
        if each.origin == baseline.origin and each.number != baseline.number
        if snapshot.trial(each.number).spec.repeat_fidelity == fidelity
    ]
    waiting = f"Training {name} again, to see whether the earlier results still hold"
    if any(each.phase is Phase.CANCELLED for each in checks):
        return Finding(VersionVerdict.ACCEPTED, "Its check was stopped, so earlier results stand")
    if any(each.phase not in INACTIVE for each in checks):
        stage = next((runs for runs in STAGES if runs >= len(checks)), 0)
        return Finding(VersionVerdict.CHECKING, waiting, _list_due(original, len(checks), stage))
    if failed := next((each for each in checks if not is_measured(each)), None):
        check = (
            f"{trial_name(metadata.name, failed.number)}{format_namespace_flag(metadata.namespace)}"
        )
        return Finding(
            VersionVerdict.CHECK_FAILED,
            f"Training {name} again gave no result, so the earlier results may no longer hold. "
            f"To try again: sweeplet retry {check} — or, to accept them: sweeplet stop {check}",
        )
    if checks and (finding := _compare(snapshot, baseline, checks, list_rivals())):
        return finding
    stage = next(runs for runs in STAGES if runs > len(checks))
    if stage - len(checks) > count_repeats_left(snapshot):
        return Finding(VersionVerdict.CHECK_FAILED, "No more repeats can be made to check it")
    return Finding(VersionVerdict.CHECKING, waiting, _list_due(original, len(checks), stage))


def limit_misses(snapshot: Snapshot, current: Version, finding: Finding) -> Finding:
    """Give a check up if its runs keep coming to nodes that have another image under the tag."""
    misses = sum(
        each.provenance.missed == current.term
        for each in snapshot.index.repeats
        if finding.due and each.repeat_for is RepeatPurpose.VERSION_CHECK and each.provenance
    )
    if misses < MAX_MISSES:
        return finding
    return Finding(
        VersionVerdict.CHECK_FAILED,
        f"{misses} runs of its check got another image under the same tag, so the earlier results "
        "may no longer hold. To check them, give the image a tag of its own",
    )


def list_missing_seeds(snapshot: Snapshot) -> Iterator[DueRepeat]:
    """Yield reruns of the other seeds of each point for which a check stands in.

    Otherwise one seed or fold could be all that is left to be best.
    """
    index = snapshot.index
    for check in index.repeats if snapshot.experiment.spec.search.repeats > 1 else ():
        if check.repeat_for is RepeatPurpose.VERSION_CHECK and check.number in index.stand_ins:
            begun = {each.origin for each in index.repeats if each.number >= check.number}
            for seed in index.points.list_seeds(index.points.find(check.origin)):
                is_outdated = seed.provenance and seed.provenance.withdrawn is Withdrawal.OUTDATED
                if is_outdated and seed.number not in begun:
                    yield DueRepeat(seed.number, RepeatPurpose.RERUN)


def _was_stopped(trial: Trial) -> bool:
    answer = trial.status.last_request
    return bool(answer and answer.accepted and answer.action is RequestAction.STOP)


def _find_fidelity(original: Trial) -> int | None:
    """Return how far a repeat must train for its value to be comparable."""
    status = original.status
    return (status.phase is Phase.PRUNED and status.reached_fidelity) or status.fidelity


def _list_due(original: Trial, made: int, stage: int) -> list[DueRepeat]:
    """Return the repeats that complete a stage.

    Only the first has the original's seed. A harmless edit, or an inexact resume, can change which
    random numbers a seed gives, so the noise is measured between other seeds.
    """
    return [
        DueRepeat(
            original.spec.number,
            RepeatPurpose.VERSION_CHECK,
            seed=derive_seed(original.spec.seed, "check", run) if run else None,
            fidelity=_find_fidelity(original),
        )
        for run in range(made, stage)
    ]


def _compare(
    snapshot: Snapshot,
    baseline: TrialSummary,
    checks: Sequence[TrialSummary],
    rivals: Sequence[TrialSummary],
) -> Finding | None:
    """Return the verdict, or None if it takes more runs."""
    shifts = list(_detect_shifts(snapshot, baseline, checks, rivals))
    if found := next((text for shift, text in shifts if shift is Shift.FOUND), None):
        return Finding(VersionVerdict.DIFFERS, found)
    if any(shift is Shift.UNSURE for shift, _ in shifts):
        return None
    return Finding(VersionVerdict.AGREES, shifts[0][1])


def _detect_shifts(
    snapshot: Snapshot,
    baseline: TrialSummary,
    checks: Sequence[TrialSummary],
    rivals: Sequence[TrialSummary],
) -> Iterator[tuple[Shift, str]]:
    """Yield the shift in each objective and constrained metric, with its values in words."""
    spec, original = snapshot.experiment.spec, snapshot.trial(baseline.number)
    before = collect_values(spec, original.status)
    runs = [collect_values(spec, snapshot.trial(each.number).status) for each in checks]
    objectives = {each.metric: (index, each) for index, each in enumerate(spec.objectives)}
    for metric in spec.judged_metrics:
        if not all(metric in each for each in (before, *runs)):
            continue
        old, new = before[metric], [each[metric] for each in runs]
        if metric in objectives:
            index, objective = objectives[metric]
            results = [each.observation.losses[index] for each in rivals]
            shift = detect_shift(objective.loss(old), list(map(objective.loss, new)), results)
        else:
            shift = detect_shift(old, new, ())
        mean = f", the mean of {format_count(len(new), 'run')}" if new[1:] else ""
        yield (
            shift,
            f"{original.metadata.name} had {metric} {format_value(old)}, "
            f"and now gives {format_value(fmean(new))}{mean}",
        )
