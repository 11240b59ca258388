"""How many hours the search had used at each moment."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from sweeplet.api.trial import Trial
from sweeplet.results.hours import Resource, find_trial_usage


def measure_hours_at(
    moments: Iterable[datetime], trials: Sequence[Trial], resource: Resource
) -> dict[datetime, float]:
    """Return the hours that these trials had used by each moment."""
    changes = sorted([*_list_changes(trials, resource), *((at, 0.0, 0.0) for at in set(moments))])
    hours: dict[datetime, float] = {}
    total, rate, last = 0.0, 0.0, changes[0][0]
    for at, faster, at_once in changes:
        total += rate * (at - last).total_seconds() + at_once
        hours[at], rate, last = float(f"{total:.6g}"), rate + faster, at
    return hours


def _list_changes(
    trials: Sequence[Trial], resource: Resource
) -> Iterator[tuple[datetime, float, float]]:
    """Yield when the rate of use changes, by how much, and the hours that came in no time.

    A trial's hours are spread evenly over the time that its listed attempts ran.
    """
    for trial in trials:
        hours = resource.of(find_trial_usage(trial))
        ended = ((a.started_at, a.finished_at) for a in trial.status.attempts)
        runs = [(min(start or end, end), end) for start, end in ended if end]
        if seconds := sum((end - start).total_seconds() for start, end in runs):
            for start, end in runs:
                yield from ((start, hours / seconds, 0), (end, -hours / seconds, 0))
        elif runs:
            yield runs[-1][1], 0, hours
