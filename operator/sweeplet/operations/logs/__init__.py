"""`logs`: a trial's output, from its kept log, from its pod, or else from its stored excerpt."""

from collections.abc import Generator, Iterator
from contextlib import suppress

from sweeplet.api.attempt import Attempt
from sweeplet.api.spec import MAX_TRIALS
from sweeplet.api.trial import Trial
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import find_experiment, find_trial
from sweeplet.operations.cluster.polling import Poll
from sweeplet.operations.cluster.source import Source
from sweeplet.operations.errors import Missing, SweepletError, UsageError
from sweeplet.operations.logs.choice import TrialLogs
from sweeplet.operations.status.watch import WatchState

_SECONDS_TO_APPEAR = 5.0
"""A Trial may be counted in its Experiment's status just before it exists."""


class IncompleteLog(SweepletError):
    """An attempt that ran had nothing to show. The caller has been warned of each such attempt."""


def read_logs(
    caller: Caller,
    trial: str,
    experiment: str | None = None,
    *,
    attempt: int | None,
    all_attempts: bool,
    rank: int | None,
    follow: bool,
    image: str | None,
    user: int | None,
) -> Generator[str]:
    """Yield blocks of whole lines, with no last newline. Close this to remove a claim's pod."""
    if follow and caller.archive is not None:
        raise UsageError("an archive never changes. Use either --follow or --archive")
    if all_attempts and (attempt or follow):
        raise UsageError(f"use either --all-attempts or {'--attempt' if attempt else '--follow'}")
    found = (_await_trial if follow else find_trial)(caller.source, trial, experiment)
    with TrialLogs(caller.source, found, caller.warn, rank=rank, image=image, user=user) as logs:

        def read(number: int, each: Attempt | None) -> Iterator[str]:
            shown, pods = logs.choose_rank(number, each)
            if rank is None and pods > 1:
                caller.note(f"This is rank {shown}. For another, add --rank with 0 to {pods - 1}.")
            return logs.read(number, each, follow=follow)

        on_record, is_whole = {each.number: each for each in found.status.attempts}, True
        if not (all_attempts and on_record):
            yield from read(*logs.choose_attempt(attempt, wait=follow))
            return
        for number in logs.list_numbers():
            each = on_record.get(number)
            outcome = f": {each.outcome or 'open'}" if each else ""
            yield f"==> attempt {number} of {found.metadata.name}{outcome} <=="
            try:
                yield from read(number, each)
            except SweepletError as error:
                caller.warn(str(error))
                is_whole &= each is not None and not each.started_at
    if not is_whole:
        raise IncompleteLog("some attempts have no output to show")


def _await_trial(source: Source, reference: str, experiment: str | None) -> Trial:
    """Find a Trial, waiting for one that its search has yet to create, as just after `run`."""
    poll = Poll(0)
    for _ in poll:
        with suppress(Missing):
            if _is_yet_to_come(source, reference, experiment):
                poll.renew(_SECONDS_TO_APPEAR)
        with suppress(Missing):
            return find_trial(source, reference, experiment)
    return find_trial(source, reference, experiment)


def _is_yet_to_come(source: Source, reference: str, experiment: str | None) -> bool:
    owner, _, number = reference.rpartition("-")
    if not number.isdecimal():
        return False
    search = find_experiment(source, owner or experiment)
    limit = MAX_TRIALS if search.spec.budget.trials is None else search.spec.budget.trials
    is_over = WatchState(experiment=search).is_over
    return search.status.last_trial_number < int(number) <= limit and not is_over
