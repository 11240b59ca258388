"""Which copy of an attempt's output to show: the kept log, the pod's, or the stored excerpt."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property

from sweeplet.api.attempt import Attempt, StopCause
from sweeplet.api.experiment import Experiment
from sweeplet.api.names import attempt_id
from sweeplet.api.outcomes import DISRUPTIONS, Outcome
from sweeplet.api.trial import Trial, WarningReason
from sweeplet.formatting import format_ranges
from sweeplet.operations.archive.reader import Archive
from sweeplet.operations.cluster.lookup import find_experiment
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import Missing, SweepletError
from sweeplet.operations.logs.kept import KeptLog, fetch_log, find_log_folders
from sweeplet.operations.logs.pod import (
    explain_wait,
    find_pod,
    find_started_attempt,
    read_stored_excerpt,
    sanitize_stream,
    stream_pod_log,
)
from sweeplet.operations.logs.worker import find_part
from sweeplet.operations.stores import Store, open_store
from sweeplet.workload.observed.pod import Pod

_IS_EXCERPT = "This is the stored excerpt."
_ROTATED_AT_BYTES = 10 * 2**20
"""By default, a pod's log is whole up to this size."""


class TrialLogs(ExitStack):
    """One trial's logs. The store is opened only if needed, since for a claim that takes a pod."""

    def __init__(
        self,
        source: Session | Archive,
        trial: Trial,
        warn: Callable[[str], None],
        *,
        rank: int | None = None,
        image: str | None = None,
        user: int | None = None,
    ) -> None:
        super().__init__()
        self._source, self._trial, self._warn = source, trial, warn
        self._rank, self._image, self._user = rank, image, user
        self._store: Store | None = None
        self._store_error: SweepletError | None = None

    def list_numbers(self) -> list[int]:
        """The attempts on record, and older ones whose logs were kept."""
        kept = (number for number, _ in self._folders)
        return sorted({*kept, *(each.number for each in self._trial.status.attempts)})

    def choose_attempt(self, number: int | None, *, wait: bool) -> tuple[int, Attempt | None]:
        """Return that attempt or the latest, with None for one that the Trial no longer lists."""
        on_record = (each.number for each in self._trial.status.attempts)
        if number and number not in on_record and number in self.list_numbers():
            return number, None
        attempt = find_started_attempt(self._source, self._trial, number, wait=wait)
        return attempt.number, attempt

    def choose_rank(self, number: int, attempt: Attempt | None) -> tuple[int, int]:
        """Return the rank to show, and how many ranks the attempt has."""
        if attempt:
            pods = len(attempt.pod_names)
        else:
            pods = 1 + max(rank for own, rank in self._folders if own == number)
        return self._find_default_rank(attempt, pods) if self._rank is None else self._rank, pods

    def _find_default_rank(self, attempt: Attempt | None, pods: int) -> int:
        """Return the rank that failed, or else the one whose output is read."""
        if attempt and attempt.rank is not None:
            return attempt.rank
        with suppress(Missing):
            if pods > 1 and (rank := self._experiment.spec.metrics.rank or 0) < pods:
                return rank
        return 0

    def read(self, number: int, attempt: Attempt | None, *, follow: bool) -> Iterator[str]:
        """Blocks of lines. `attempt` is None if the Trial no longer lists it."""
        which = f"attempt {number} of {self._trial.metadata.name}"
        rank, pods = self.choose_rank(number, attempt)
        if rank not in range(pods):
            raise SweepletError(f"{which} has no rank {rank}. It has: {format_ranges(range(pods))}")
        if pods > 1:
            which = f"rank {rank} in {which}"
        elif attempt and attempt.outcome == Outcome.REQUEUED:
            raise SweepletError(
                f"{which} never ran: it was taken back from a worker's queue, at no cost to the "
                "trial. See the others with --all-attempts"
            )
        if attempt and _found_no_room(attempt, rank):
            raise SweepletError(f"{which} never started: {attempt.message}")
        pod = find_pod(self._source, attempt, rank) if attempt else None
        is_open = attempt is not None and not attempt.outcome
        kept = None if pod and is_open else self._fetch(number, rank)
        from_pod = None
        if attempt and pod and (kept is None or _lacks_the_end(kept, attempt)):
            from_pod = self._read_pod(pod, attempt, which, follow=follow)
        archived = self._find_archived(attempt, rank) if attempt and kept is None else None
        if attempt and archived:
            from_pod = self._cut_out(*archived, attempt, which)
        if kept and from_pod is None:
            yield from sanitize_stream(kept.read())
            if kept.size is None:
                self._warn(f"The log of {which} was not closed, so its end may be missing.")
            return
        has_excerpt = rank == self._find_default_rank(attempt, pods)
        excerpt = read_stored_excerpt(self._trial, attempt) if attempt and has_excerpt else ""
        if self._store_error and (from_pod or excerpt):
            self._warn(f"cannot read the kept log: {self._store_error}")
        if from_pod:
            yield from sanitize_stream(from_pod)
        else:
            yield self._fall_back(attempt, which, excerpt, has_pod=bool(pod or archived))

    def _read_pod(
        self, pod: Pod, attempt: Attempt, which: str, *, follow: bool
    ) -> Iterator[bytes] | None:
        """Return the pod's log, or None if it is a worker's that no longer holds this attempt."""
        assert isinstance(self._source, Session)
        is_worker = bool(attempt.worker)
        follow &= not (is_worker and attempt.outcome)
        chunks = stream_pod_log(self._source, pod, follow=follow, timestamps=is_worker)
        return self._cut_out(pod.uid, chunks, attempt, which)

    def _find_archived(self, attempt: Attempt, rank: int) -> tuple[str, Iterator[bytes]] | None:
        name = attempt.pod_names[rank]
        if name and attempt.started_at and isinstance(self._source, Archive):
            return self._source.read_pod_log(name)
        return None

    def _cut_out(
        self, pod_uid: str, chunks: Iterator[bytes], attempt: Attempt, which: str
    ) -> Iterator[bytes] | None:
        """Return the attempt's part of a pod's log. Only a worker's has other parts."""
        if not attempt.worker:
            return chunks
        return find_part(
            chunks,
            pod_uid,
            attempt_id(self._trial.metadata.name, attempt.number),
            on_gap=lambda: self._warn(
                f"Some of the output of {which} has been rotated out of its worker's log."
            ),
        )

    @cached_property
    def _experiment(self) -> Experiment:
        return find_experiment(self._source, self._trial.spec.experiment)

    @cached_property
    def _folders(self) -> dict[tuple[int, int], str]:
        source, trial = self._source, self._trial
        if (place := trial.status.logs) is None:
            return {}
        try:
            if isinstance(source, Archive):
                self._store = source.store
            else:
                opened = open_store(
                    source,
                    place,
                    experiment=self._experiment,
                    trial=trial,
                    image=self._image,
                    user=self._user,
                )
                self._store = self.enter_context(opened)
            return find_log_folders(self._store, trial)
        except SweepletError as error:
            self._store_error = error
            return {}

    def _fetch(self, number: int, rank: int) -> KeptLog | None:
        if not ((folder := self._folders.get((number, rank))) and self._store):
            return None
        try:
            kept = self.enter_context(fetch_log(self._store, folder))
        except SweepletError as error:
            self._store_error = error
            return None
        return kept if kept.segments or kept.size == 0 else None

    def _fall_back(
        self, attempt: Attempt | None, which: str, excerpt: str, *, has_pod: bool
    ) -> str:
        lost = f"pod of {which} is gone"
        if has_pod:
            lost = f"output of {which} has been rotated out of its worker's log"
        elif attempt and attempt.worker:
            lost = f"worker that ran {which} is gone"
        if attempt and not attempt.started_at:
            if why := explain_wait(attempt):
                raise SweepletError(f"{which} has not started: {why}")
            why = attempt.message or attempt.outcome
            if attempt.ranks and not excerpt:
                raise SweepletError(f"{which} left no log, and not all of the pods started: {why}")
            if not excerpt:
                raise SweepletError(f"{which} never started: {why}")
            who = "Not all of the pods" if attempt.ranks else "The trial's container never"
            self._warn(f"{who} started in {which}. {_IS_EXCERPT}")
        elif excerpt:
            why = "" if self._store_error else f" {self._explain_absence()}."
            self._warn(f"The {lost}. {_IS_EXCERPT}{why}")
        elif self._store_error:
            raise SweepletError(f"cannot read the kept log of {which}: {self._store_error}")
        elif attempt and has_pod and not attempt.outcome:
            raise SweepletError(f"so far, the {lost}. Wait for more with --follow")
        else:
            fix = self._explain_absence()
            was_ended = (Outcome.STOPPED, *DISRUPTIONS)
            could_stay = attempt and not (attempt.stop_cause or attempt.outcome in was_ended)
            if could_stay and not (has_pod or self._experiment.spec.keeps_logs):
                fix += ". Or raise spec.keepJobs to keep more pods"
            only = "the rank that failed leaves" if attempt and attempt.ranks else "failures leave"
            raise SweepletError(f"the {lost}, and only {only} an excerpt. {fix}")
        return excerpt

    def _explain_absence(self) -> str:
        spec, status = self._experiment.spec, self._trial.status
        for warning in status.warnings:
            if warning.reason == WarningReason.LOG_NOT_KEPT:
                return warning.message.rstrip(".")
        if status.logs and isinstance(self._source, Archive) and not self._folders:
            return "The archive holds no log of it: export without --no-logs"
        if not spec.keeps_logs:
            store = "" if spec.checkpoints else ", and spec.checkpoints to a claim or a URL"
            return f"To keep whole logs from now on, set spec.logs.keep to true{store}"
        if status.logs:
            return f"There is no log of it in {status.logs.address}"
        return "It ran before spec.logs.keep was set"


def _found_no_room(attempt: Attempt, rank: int) -> bool:
    is_released = attempt.stop_cause is StopCause.PARTLY_PLACED and attempt.outcome
    return bool(is_released and attempt.ranks and not attempt.ranks[rank].node)


def _lacks_the_end(kept: KeptLog, attempt: Attempt) -> bool:
    """Tell whether only the pod has the last lines, as when the runner died with the trial."""
    return kept.size is None and kept.reach <= _ROTATED_AT_BYTES and attempt.exit_code is not None
