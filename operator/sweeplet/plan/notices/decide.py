"""Which notice is due. It is stored first, and a later plan sends what is stored.

An event is told once for as long as it holds. Each has limits of its own, so one that comes and
goes cannot hold back the notice of another.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from sweeplet.api.experiment import ExperimentPhase, ExperimentStatus
from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.notices import Delivery, Notice, NoticeEvent, Notices
from sweeplet.api.trial import WarningReason
from sweeplet.plan.actions import TrialPlan
from sweeplet.plan.notices.deliver import delete_notice_jobs, plan_delivery
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.terminal_text import one_line

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_LIMITS = {_HOUR: 3, _DAY: 10}
_SILENT_LIMITS = {_HOUR: 1, _DAY: 4}
# A shorter stall has passed by itself, or was corrected by someone who was watching.
_LASTING_STALL = timedelta(seconds=30)
# A pod that is being deleted still adds to the hours. On a lost node it never ends.
_LAST_POD_WAIT = timedelta(minutes=1)


class _News(NamedTuple):
    reason: str
    message: str
    ready_at: datetime | None
    """When it may be told. None while that is not known."""


def plan_notices(
    snapshot: Snapshot, status: ExperimentStatus
) -> tuple[ExperimentStatus, list[TrialPlan]]:
    """Return this plan's status with its notices and their warning, and the steps to take."""
    experiment, steps = snapshot.experiment, list(delete_notice_jobs(snapshot))
    if experiment.spec.notify is None:
        return (_store(status, None) if status.notices else status), steps
    news = dict(_list_news(snapshot, status))
    # An end that came before `notify` is no news. Anything else still needs someone.
    notices, step = plan_delivery(
        snapshot, experiment.status.notices or Notices(told=(NoticeEvent.ENDED.value,))
    )
    notices = notices.but(told=tuple(event for event in notices.told if event in news))
    steps.append(step)
    sending = notices.sending
    # One that has failed gives way, if what it tells of has passed.
    if sending is None or (sending.tries and sending.notice.event not in news):
        for event, (reason, message, ready_at) in news.items():
            if event in notices.told or ready_at is None:
                continue
            due_at = max([ready_at, *_list_ends_of_limits(notices, event)])
            if due_at <= snapshot.now:
                return _store(status, _add_notice(snapshot, notices, event, reason, message)), steps
            steps.append(TrialPlan(requeue_at=due_at))
    return _store(status, notices), steps


def _list_news(snapshot: Snapshot, status: ExperimentStatus) -> Iterator[tuple[str, _News]]:
    """Yield each event that holds, the most important first."""
    reason, message, now = status.reason or "", status.message, snapshot.now
    since = {each.type: each.last_transition_time for each in status.conditions}
    if status.phase in (ExperimentPhase.SUCCEEDED, ExperimentPhase.FAILED):
        wait = _LAST_POD_WAIT if any(pod.adds_hours for pod in snapshot.pods) else timedelta()
        ready_at = since["Finished"] + wait if status.holds("Finished") else None
        yield NoticeEvent.ENDED.value, _News(reason, message, ready_at)
    elif status.phase is ExperimentPhase.HALTED:
        yield NoticeEvent.HALTED.value, _News(reason, message, now)
    elif status.holds("Stalled"):
        yield NoticeEvent.STALLED.value, _News(reason, message, since["Stalled"] + _LASTING_STALL)
    for warning in status.warnings:
        if warning.reason == NoticeEvent.SILENT:
            yield NoticeEvent.SILENT.value, _News(warning.reason, warning.describe(""), now)


def _list_ends_of_limits(notices: Notices, event: str) -> Iterator[datetime]:
    """Yield when each limit next has room for a notice of this event."""
    times = [each.at for each in notices.recent if each.event == event]
    for period, most in (_SILENT_LIMITS if event == NoticeEvent.SILENT else _LIMITS).items():
        if len(times) >= most:
            yield times[-most] + period


def _add_notice(
    snapshot: Snapshot, notices: Notices, event: str, reason: str, message: str
) -> Notices:
    now, uid, count = snapshot.now, snapshot.experiment.metadata.uid, notices.count + 1
    # The count starts again if `notify` is removed and added, so the time is in it too.
    notice = Notice(id=f"{uid}-{count}-{fingerprint(now.isoformat())}", event=event, at=now)
    return notices.but(
        count=count,
        failure=None,
        told=(*notices.told, event),
        recent=(*(each for each in notices.recent if now < each.at + _DAY), notice),
        sending=Delivery(
            notice=notice, reason=reason, message=one_line(message, 1000), next_try_at=now
        ),
    )


def _store(status: ExperimentStatus, notices: Notices | None) -> ExperimentStatus:
    reason = WarningReason.NOTICE_FAILED
    warnings = [each for each in status.warnings if each.reason != reason]
    if notices and notices.failure:
        outlook = "It is tried again" if notices.sending else "It was given up"
        warnings.append(reason.warn(f"{notices.failure}. {outlook}"))
    return status.but(notices=notices, warnings=tuple(sorted(warnings, key=lambda w: w.reason)))
