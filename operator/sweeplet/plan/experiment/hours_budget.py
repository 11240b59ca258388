"""How much more `budget.gpuHours` and `budget.cpuHours` are expected to pay for.

The unit is a trial, or a step of fidelity under a scheduler that pauses trials. Its price is all
that the search has used so far, over the units that are done, so failures and idling are in it.
A short grant is mostly the start of its pod, so a start has a price too, counted in steps.
"""

import math
from statistics import linear_regression
from typing import NamedTuple

from sweeplet.api.experiment import FidelityLedger
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import INACTIVE, REPEAT_NUMBERS, Trial
from sweeplet.api.usage import HOUR, Amount, add_up
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.search.repeats import count_missing_seeds


class Allowance(NamedTuple):
    """What may still start. None stands for no limit."""

    trials: int | None = None
    steps: int | None = None
    overhead: float = 0
    """How many of those steps each start costs."""
    is_spent: bool = False
    """The hours are used up, and not merely spoken for."""


UNLIMITED = Allowance()
_RECENT_TRIALS = 256


def find_allowance(snapshot: Snapshot, used: Amount, ledger: FidelityLedger | None) -> Allowance:
    spec, status = snapshot.experiment.spec, snapshot.experiment.status
    caps = (spec.budget.gpu_hours, spec.budget.cpu_hours)
    if caps == (None, None):
        return UNLIMITED
    last = max(status.last_trial_number, snapshot.index.last_number)
    repeats = (snapshot.last_repeat_number or REPEAT_NUMBERS.start - 1) - REPEAT_NUMBERS.start + 1
    by_steps = ledger if spec.pauses else None
    full = spec.fidelity.max if by_steps and spec.fidelity else 1
    busy = [trial for trial in snapshot.live.values() if trial.status.phase not in INACTIVE]
    owed: list[tuple[float, Amount]]
    owed = [(_count_units(t, spec) if by_steps else 1, _measure_open(t, snapshot)) for t in busy]
    if by_steps:
        owed += [(grant.cost, Amount()) for grant in by_steps.grants]
    done = (by_steps.spent if by_steps else last) + repeats * full - sum(n for n, _ in owed)
    overhead, starts_per_step = _fit_overhead(snapshot, full) if by_steps else (0, 0)
    done *= 1 + overhead * starts_per_step
    owed = [(units + overhead, hours) for units, hours in owed]
    confirm = spec.search.confirm
    if confirm and not any(trial.spec.confirms for trial in busy):
        seeds = math.ceil(confirm.seeds / spec.search.repeats) * spec.search.repeats
        owed.append((confirm.top * seeds * (full + overhead), Amount()))

    running, affordable, is_spent = add_up(hours for _, hours in owed), math.inf, False
    for i, cap in ((i, cap) for i, cap in enumerate(caps) if cap is not None):
        price = max(0, used[i] - running[i]) / done if done > 0 else 0
        left = cap - used[i] - sum(max(0, units * price - hours[i]) for units, hours in owed)
        is_spent |= used[i] >= cap
        if price or left <= 0:
            affordable = min(affordable, max(0, left) / (price or 1))
    if affordable == math.inf:
        return UNLIMITED
    units = int(affordable + 1e-6)
    if by_steps:
        return Allowance(steps=units, overhead=overhead, is_spent=is_spent)
    # A point's seeds count only together, so it gets all of them or none.
    missing = count_missing_seeds(last, spec.first_repeats)
    points = max(0, units - missing) // spec.first_repeats
    return Allowance(trials=missing + points * spec.first_repeats, is_spent=is_spent)


def _fit_overhead(snapshot: Snapshot, full: int) -> tuple[float, float]:
    """Return what a start costs in steps, by least squares, and the starts for each step.

    Until grants of two lengths have run, a start cannot be told from a step, and counts as nothing.
    A trial that lost an attempt is left out, since the lost steps would pass for a costly start.
    """
    recent = snapshot.index.searched[-_RECENT_TRIALS:]
    done = [each for each in recent if each.has_result and each.hours and each.runs]
    lengths = [each.spent / each.runs for each in done]
    if snapshot.experiment.spec.breeds or len(set(lengths)) < 2:
        return 0, 0
    step, start = linear_regression(lengths, [sum(each.hours) / each.runs for each in done])
    overhead = max(0, start / step) if start < full * step else full
    return overhead, sum(each.runs for each in done) / sum(each.spent for each in done)


def _count_units(trial: Trial, spec: ExperimentSpec) -> int:
    """Count the steps from a trial's last rung to its grant."""
    status = trial.status
    reached = max((rung.fidelity for rung in status.rungs), default=0) if spec.checkpoints else 0
    return max(0, (status.fidelity or 0) - max(reached, trial.spec.inherited_fidelity))


def _measure_open(trial: Trial, snapshot: Snapshot) -> Amount:
    """Return the hours that a trial's open attempt has used so far."""
    attempt, observed = trial.status.open_attempt, snapshot.attempts.get(trial.spec.number)
    if not (attempt and observed):
        return Amount()
    pods = [(pod, pod.holding) for each in observed.pods if (pod := each.pod) and pod.holding]
    if attempt.worker:
        span = (snapshot.now - (attempt.started_at or snapshot.now)).total_seconds()
        job = observed.pods[0].job
        share = max(0, span) / (job.lanes if job else snapshot.experiment.spec.concurrency)
        return add_up(held.rate for _, held in pods).times(share / HOUR)
    return add_up(
        held.rate.times(held.count_seconds(snapshot.now, gone=pod.gone, counted=0) / HOUR)
        for pod, held in pods
    )
