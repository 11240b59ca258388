"""How much more `budget.gpuHours` and `budget.cpuHours` are expected to pay for.

The unit is a trial, or a step of fidelity under a scheduler that pauses trials. Its price is all
that the search has used so far, over the units that are done, so failures and idling are in it.
"""

import math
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
    is_spent: bool = False
    """The hours are used up, and not merely spoken for."""


UNLIMITED = Allowance()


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
    owed = [(_count_units(t, spec) if by_steps else 1, _measure_open(t, snapshot)) for t in busy]
    if by_steps:
        owed += [(grant.cost, Amount()) for grant in by_steps.grants]
    done = (by_steps.spent if by_steps else last) + repeats * full - sum(n for n, _ in owed)
    confirm = spec.search.confirm
    if confirm and not any(trial.spec.confirms for trial in busy):
        seeds = math.ceil(confirm.seeds / spec.search.repeats) * spec.search.repeats
        owed.append((confirm.top * seeds * full, Amount()))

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
        return Allowance(steps=units, is_spent=is_spent)
    # A point's seeds count only together, so it gets all of them or none.
    missing = count_missing_seeds(last, spec.first_repeats)
    points = max(0, units - missing) // spec.first_repeats
    return Allowance(trials=missing + points * spec.first_repeats, is_spent=is_spent)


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
