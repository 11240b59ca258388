"""How much of its budget an Experiment has used."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sweeplet.api.experiment import Experiment, ExperimentPhase, Progress
from sweeplet.api.units import parse_duration
from sweeplet.formatting import format_count, format_elapsed
from sweeplet.results.hours import RESOURCES, find_usage


@dataclass(frozen=True)
class BudgetProgress:
    ended: int
    total: int | None
    training: str
    """Under a scheduler, trials end late, but this moves with each step."""
    fraction: float | None
    """How much is used of the budget that is nearest to its end."""
    left: timedelta | None

    def format_ended(self) -> str:
        total = self.total
        trials = f"{self.ended}/{total} trials" if total else format_count(self.ended, "trial")
        return f"{trials}, {self.training}" if self.training else trials

    def describe(self, spent: timedelta) -> str:
        words = self.format_ended() + (f" in {format_elapsed(spent)}" if spent else "")
        return words + (f", about {format_elapsed(self.left)} left" if self.left else "")


def estimate_progress(experiment: Experiment, now: datetime) -> BudgetProgress:
    spec, status, counts = experiment.spec, experiment.status, experiment.status.trials
    ended = counts.succeeded + counts.pruned + counts.failed + counts.cancelled + counts.deleted
    progress = status.progress or Progress(trials=spec.budget.trials)
    ended = ended if progress.ended is None else progress.ended
    training = progress.format_training(spec.fidelity.name) if spec.fidelity else ""
    if status.phase in (ExperimentPhase.SUCCEEDED, ExperimentPhase.FAILED):
        return BudgetProgress(ended, status.last_trial_number, training, 1, None)
    total, spent, shares = progress.trials, status.clock.spent(now), []
    if progress.planned:
        shares.append((progress.trained or 0) / progress.planned)
    elif total:
        shares.append(ended / total)
    if spec.budget.duration:
        shares.append(spent / parse_duration(spec.budget.duration))
    caps = ((each, each.find_cap(experiment)) for each in RESOURCES)
    shares += [each.of(find_usage(experiment)) / cap for each, cap in caps if cap]
    fraction, left = min(1, max(shares)) if shares else None, None
    if status.phase is ExperimentPhase.RUNNING and fraction and 1e-6 < fraction < 1:
        left = spent * (1 - fraction) / fraction
    return BudgetProgress(ended, total, training, fraction, left)
