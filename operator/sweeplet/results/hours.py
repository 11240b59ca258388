"""A search's hours and the age of its best result, as text and as columns."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from sweeplet.api import migration
from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import Trial
from sweeplet.api.usage import Hours, Usage, add_up
from sweeplet.formatting import format_elapsed


class Resource(NamedTuple):
    field: str
    """Its name in `budget` and in `usage`."""
    label: str
    flag: str
    place: int
    """Its place in an `Amount`."""

    def of(self, hours: Hours) -> float:
        return hours.amount[self.place]

    def find_cap(self, experiment: Experiment) -> float | None:
        budget = experiment.spec.budget
        return (budget.gpu_hours, budget.cpu_hours)[self.place]


RESOURCES = (
    Resource("gpuHours", "GPU-hours", "--gpu-hours", 0),
    Resource("cpuHours", "CPU-hours", "--cpu-hours", 1),
)


def find_trial_usage(trial: Trial) -> Usage:
    return migration.find_usage(trial.status) or Usage()


def find_usage(experiment: Experiment, trials: Sequence[Trial] = ()) -> Usage:
    """Return the search's hours. An archive from an earlier release has only its Trials'."""
    if experiment.status.usage:
        return experiment.status.usage
    each = list(map(find_trial_usage, trials))
    return Usage().with_amounts(add_up(u.amount for u in each), add_up(u.lost.amount for u in each))


def list_resources(experiment: Experiment, trials: Sequence[Trial] = ()) -> list[Resource]:
    """Return the resources that the search has used or has a budget of, GPUs first."""
    usage = find_usage(experiment, trials)
    return [each for each in RESOURCES if each.of(usage) or each.find_cap(experiment) is not None]


def format_hours(hours: float) -> str:
    """Three digits, or whole hours, and never an exponent."""
    if hours >= 100:
        return f"{hours:,.0f}"
    return f"{Decimal(f'{hours:.3g}'):f}"


def describe_hours(experiment: Experiment, resource: Resource) -> str:
    """Return text such as `12.5 of 200 GPU-hours (0.4 lost)`."""
    usage, cap = find_usage(experiment), resource.find_cap(experiment)
    text = format_hours(resource.of(usage)) + ("" if cap is None else f" of {format_hours(cap)}")
    lost = resource.of(usage.lost)
    return f"{text} {resource.label}" + (f" ({format_hours(lost)} lost)" if lost else "")


def describe_improvement(experiment: Experiment, now: datetime) -> str:
    """Say how long ago the best result came, or for a finished search how long before its end."""
    status = experiment.status
    if not (status.best and status.improved_at):
        return ""
    ends = (c.last_transition_time for c in status.conditions if c.type == "Finished")
    if status.holds("Finished"):
        return f"last improved {format_elapsed(next(ends) - status.improved_at)} before the end"
    return f"last improved {format_elapsed(now - status.improved_at)} ago"
