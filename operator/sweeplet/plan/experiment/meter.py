"""The Experiment's hours. Its status records how many seconds of each pod are in the total.

One write stores both, so a crash, a lost reply or a second operator cannot count a second twice,
and it does not matter what has become of the pod's attempt or Trial. A finished Job is deleted only
when its pods are counted.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache

from sweeplet.api.experiment import ExperimentStatus
from sweeplet.api.trial import REPEAT_NUMBERS
from sweeplet.api.usage import HOUR, Amount, Hours, Meter, Usage
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.workload.observed.holding import NAME_DIGITS, identify_pod
from sweeplet.workload.observed.pod import Pod

INTERVAL = timedelta(minutes=1)
_GONE_KEPT = 32
"""An operator whose watch lags may yet see a pod that has gone, or has yet to see a new one."""


@dataclass(frozen=True, kw_only=True)
class MeterReading:
    usage: Usage
    """As of now."""
    meter: Meter
    due_at: datetime | None
    """When it must be stored, if nothing else has changed the status by then."""

    def add_to(self, status: ExperimentStatus, before: ExperimentStatus) -> ExperimentStatus:
        """Return the status with this reading, if that is due or costs no write of its own."""
        is_due = self.due_at is not None and self.due_at <= self.meter.read_at
        if not is_due and status.but(message=before.message) == before:
            return status
        is_same = (self.usage, self.meter.pods) == (
            before.usage,
            before.meter and before.meter.pods,
        )
        at = before.meter.read_at if is_same and before.meter and not is_due else self.meter.read_at
        return status.but(usage=self.usage, meter=self.meter.but(read_at=at))


def read_meter(snapshot: Snapshot) -> MeterReading:
    """Add to the stored hours whatever the pods have held since they were last counted."""
    status, now = start_meter(snapshot), snapshot.now.replace(microsecond=0)
    assert status.usage is not None
    assert status.meter is not None
    counted, in_use = _parse(status.meter.pods), _list_pods_in_use(snapshot)
    total, seconds, due_at = status.usage.amount, {}, None
    for pod in snapshot.pods:
        if held := pod.holding:
            before = counted.get(held.id, 0)
            seconds[held.id] = held.count_seconds(now, gone=pod.gone, counted=before)
            total = total.plus(held.rate.times((seconds[held.id] - before) / HOUR))
            if held.id not in in_use and not is_counted(pod, status):
                due_at = now
            elif due_at is None and (
                seconds[held.id] != before or not (held.until or held.deleted_at or pod.gone)
            ):
                due_at = status.meter.read_at + INTERVAL
    gone = [key for key in counted if key not in seconds]
    kept = (key for i, key in enumerate(gone) if i < _GONE_KEPT or key[:NAME_DIGITS] in in_use)
    seconds = dict(sorted(seconds.items())) | {key: counted[key] for key in kept}
    by_deleted = status.meter.lost_by_deleted
    if _has_new_deletions(snapshot) and status.usage.lost.amount:
        by_deleted = Hours().with_amount(status.usage.lost.amount.minus(snapshot.index.lost))
    lost = snapshot.index.lost.plus(by_deleted.amount if by_deleted else Amount())
    return MeterReading(
        usage=status.usage.with_amounts(total, lost.at_least(status.usage.lost.amount)),
        meter=status.meter.but(read_at=now, pods=_format(seconds), lost_by_deleted=by_deleted),
        due_at=due_at,
    )


def start_meter(snapshot: Snapshot) -> ExperimentStatus:
    """Return the status with a meter. If it has none, that starts from what the Trials record.

    The status may be new, or from an earlier release, or have been left out of a backup.
    """
    status, index, now = snapshot.experiment.status, snapshot.index, snapshot.now
    if status.meter and status.usage:
        return status
    in_use = _list_pods_in_use(snapshot)
    # A Trial records an attempt only at its end, so a worker's time since that began is to come.
    running = filter(None, (trial.status.open_attempt for trial in snapshot.live.values()))
    starts = sorted(
        ((a.started_at, a.pod) for a in running if a.started_at and a.pod), reverse=True
    )
    recorded_until = {name: at for at, name in starts}
    seconds = {
        held.id: min(
            held.count_seconds(now, gone=pod.gone, counted=0),
            held.measure(recorded_until.get(pod.name, now)),
        )
        for pod in snapshot.pods
        if (held := pod.holding) and index.hours and (pod.is_worker or held.id not in in_use)
    }
    return status.but(
        usage=Usage().with_amounts(index.hours, index.lost),
        meter=Meter(read_at=now.replace(microsecond=0), pods=_format(seconds)),
    )


def catch_up(snapshot: Snapshot) -> ExperimentStatus:
    """Return a restored status with at least its Trials' hours, which may have been saved later."""
    status, index = start_meter(snapshot), snapshot.index
    usage = status.usage or Usage()
    if max(index.hours.minus(usage.amount)) < 1e-6:
        return status
    return status.but(
        usage=usage.with_amounts(usage.amount.at_least(index.hours), usage.lost.amount)
    )


def is_counted(pod: Pod, status: ExperimentStatus) -> bool:
    """Whether nothing would be lost if a pod that has ended were forgotten."""
    held = pod.holding
    if pod.adds_hours or not (held and status.meter):
        return True
    before = find_counted(held.id, status)
    return held.count_seconds(status.meter.read_at, gone=pod.gone, counted=before) == before


def find_counted(pod_id: str, status: ExperimentStatus) -> int:
    return _parse(status.meter.pods).get(pod_id, 0) if status.meter else 0


def find_counted_by_name(name: str, status: ExperimentStatus) -> int:
    counted, start = _parse(status.meter.pods if status.meter else ""), identify_pod(name)
    return max((seconds for key, seconds in counted.items() if key.startswith(start)), default=0)


def _list_pods_in_use(snapshot: Snapshot) -> set[str]:
    """Return the open attempts' pods. The end of an attempt changes the status in any case."""
    pods = (each.pod for attempt in snapshot.attempts.values() for each in attempt.pods)
    seen = {pod.holding.id for pod in pods if pod and pod.holding}
    unseen = (
        name
        for number, trial in snapshot.live.items()
        if (attempt := trial.status.open_attempt) and number in snapshot.attempts
        if not all(each.pod for each in snapshot.attempts[number].pods)
        for name in attempt.pod_names
    )
    return seen.union(map(identify_pod, filter(None, unseen)))


def _has_new_deletions(snapshot: Snapshot) -> bool:
    status, index = snapshot.experiment.status, snapshot.index
    deleted = max(status.last_trial_number, index.last_number) - len(index)
    none = REPEAT_NUMBERS.start - 1
    new_repeats = (snapshot.last_repeat_number or none) - (status.last_repeat_number or none)
    has_all_repeats = len(index.repeats) >= (status.trials.repeats or 0) + new_repeats
    return deleted > status.trials.deleted or not has_all_repeats


@lru_cache(maxsize=64)
def _parse(text: str) -> Mapping[str, int]:
    entries = (entry.partition("=") for entry in text.split())
    return {key: int(seconds) for key, _, seconds in entries if seconds.isdecimal()}


def _format(seconds: Mapping[str, int]) -> str:
    return " ".join(f"{key}={count}" for key, count in seconds.items())
