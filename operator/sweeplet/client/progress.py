"""How much of its budget an Experiment has used."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sweeplet.api.experiment import Experiment, ExperimentPhase
from sweeplet.api.units import parse_duration
from sweeplet.formatting import format_count, format_elapsed
from sweeplet.plan.experiment.budget import count_points
from sweeplet.plan.repeats import count_trials_needed
from sweeplet.plan.search_space import build_space


@dataclass(frozen=True)
class BudgetProgress:
    ended: int
    total: int | None
    fraction: float | None
    """How much is used of the budget that is nearest to its end."""
    left: timedelta | None

    def format_ended(self) -> str:
        total = self.total
        return f"{self.ended}/{total} trials" if total else format_count(self.ended, "trial")

    def describe(self, spent: timedelta) -> str:
        words = self.format_ended() + (f" in {format_elapsed(spent)}" if spent else "")
        return words + (f", about {format_elapsed(self.left)} left" if self.left else "")


def estimate_progress(experiment: Experiment, now: datetime) -> BudgetProgress:
    spec, status, counts = experiment.spec, experiment.status, experiment.status.trials
    ended = counts.succeeded + counts.pruned + counts.failed + counts.cancelled + counts.deleted
    if status.phase in (ExperimentPhase.SUCCEEDED, ExperimentPhase.FAILED):
        return BudgetProgress(ended, status.last_trial_number, 1, None)
    total, spent, shares = _count_planned_trials(experiment), status.clock.spent(now), []
    if total:
        shares.append((ended + counts.paused) / total)
    if spec.budget.fidelity and status.fidelity:
        # Fidelity is spent when it is granted, before the work is done.
        done = (ended + counts.paused) / max(1, status.last_trial_number)
        shares.append(done * status.fidelity.spent / spec.budget.fidelity)
    if spec.budget.duration:
        shares.append(spent / parse_duration(spec.budget.duration))
    fraction = min(1, max(shares)) if shares else None
    if status.phase is ExperimentPhase.RUNNING and fraction and 1e-6 < fraction < 1:
        return BudgetProgress(ended, total, fraction, spent * (1 - fraction) / fraction)
    return BudgetProgress(ended, total, fraction, None)


def _count_planned_trials(experiment: Experiment) -> int | None:
    spec, space = experiment.spec, build_space(experiment.spec)
    limits = [] if spec.budget.trials is None else [spec.budget.trials]
    if not space.find_errors() and (
        points := count_points(spec, enqueued=len(spec.search.enqueue))
    ):
        limits.append(count_trials_needed(0, points, spec.search.repeats))
    return max(min(limits), experiment.status.last_trial_number) if limits else None
