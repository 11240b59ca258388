"""One Experiment's objects, as last seen by a watch, a read or the operator's own write.

Whichever of these has the higher resourceVersion wins, so a lagging watch never undoes a write.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

from sweeplet.api.experiment import Experiment
from sweeplet.api.ownership import owner_uid
from sweeplet.controller.cache.trial_indexer import TrialIndexer
from sweeplet.controller.cache.unreadable import Unreadable, read_experiment
from sweeplet.kube.api import EXPERIMENT, JOB, POD, TRIAL, Kind
from sweeplet.results.trial_summary import pack
from sweeplet.workload.observed.job import Job
from sweeplet.workload.observed.pod import Pod

Body = Mapping[str, Any]
T = TypeVar("T")

_OURS = "ours"


class _Unnumbered(bytes):
    """A packed import or repeat. It is told apart so that `lastTrialNumber` does not count it."""


class _Row(NamedTuple, Generic[T]):
    name: str
    version: int
    value: T


class Store(Generic[T]):
    """Objects of one kind, by UID. Of two that have had one name, only the later is kept."""

    def __init__(
        self,
        read: Callable[[Body, T | None], T],
        *,
        tombstone: Callable[[T], T | None] = lambda _: None,
        notify: Callable[[str, tuple[str, T] | None], None] = lambda *_: None,
        index_by: Callable[[T], str | None] = lambda _: None,
    ) -> None:
        self._read, self._tombstone, self._notify = read, tombstone, notify
        self._rows: dict[str, _Row[T]] = {}
        self._uids_by_name: dict[str, str] = {}
        self._index_by = index_by
        self._index: dict[str, dict[str, T]] = {}
        self._deleted: set[str] = set()
        self.removals = 0
        """How many objects that `index_by` gave a key have been removed."""

    def __iter__(self) -> Iterator[T]:
        return (row.value for row in self._rows.values())

    def __len__(self) -> int:
        return len(self._rows)

    def find(self, key: str | None) -> Collection[T]:
        """Return the objects for which `index_by` gives this key."""
        return self._index[key].values() if key in self._index else ()

    def put(self, body: Body, *, amend: bool = False) -> bool:
        """Cache an object if it is newer, or amends the cached version. Return whether it did."""
        metadata = body["metadata"]
        uid, version = metadata["uid"], int(metadata["resourceVersion"])
        holder = self._uids_by_name.get(metadata["name"], uid)
        latest = self._rows.get(holder)
        if uid in self._deleted or (latest and latest.version >= version + amend):
            return False
        if holder != uid:
            self.remove(holder)
        old = self._rows.get(uid)
        row = _Row(metadata["name"], version, self._read(body, old and old.value))
        self._set(uid, row)
        self._notify(uid, (row.name, row.value))
        return True

    def remove(self, uid: str) -> None:
        if uid in self._deleted:
            return
        self._deleted.add(uid)
        if (row := self._pop(uid)) is None:
            return
        self.removals += bool(self._index_by(row.value))
        self._notify(uid, None)
        if (remains := self._tombstone(row.value)) is not None:
            self._set(uid, row._replace(value=remains))

    def remove_named(self, name: str) -> None:
        if uid := self._uids_by_name.get(name):
            self.remove(uid)

    def forget(self, unwanted: Callable[[T], bool]) -> None:
        for uid in [uid for uid, row in self._rows.items() if unwanted(row.value)]:
            self._pop(uid)

    def matches(self, versions: Mapping[str, int]) -> bool:
        """Whether a list, as resourceVersions by UID, shows just what is cached."""
        cached = {uid: row.version for uid, row in self._rows.items()}
        return all(uid in self._deleted for uid, _ in cached.items() ^ versions.items())

    def begin_list(self) -> None:
        """Forget the UIDs of deleted objects, since a list that starts now cannot hold them."""
        self._deleted &= self._rows.keys()

    def end_list(self, listed: set[str], version: int) -> None:
        """Remove what the list lacks, since a watch misses deletions while it reconnects."""
        for uid in [
            u for u, row in self._rows.items() if u not in listed and row.version <= version
        ]:
            self.remove(uid)

    def _set(self, uid: str, row: _Row[T]) -> None:
        self._pop(uid)
        self._rows[uid], self._uids_by_name[row.name] = row, uid
        if key := self._index_by(row.value):
            self._index.setdefault(key, {})[uid] = row.value

    def _pop(self, uid: str) -> _Row[T] | None:
        row = self._rows.pop(uid, None)
        if row and self._uids_by_name.get(row.name) == uid:
            del self._uids_by_name[row.name]
        if row and (key := self._index_by(row.value)):
            del self._index[key][uid]
            if not self._index[key]:
                del self._index[key]
        return row


def _pack_trial(body: Body) -> bytes:
    is_searched = body["spec"]["number"] and "repeatOf" not in body["spec"]
    return pack(body) if is_searched else _Unnumbered(pack(body))


class ExperimentCache:
    """An Experiment with this UID, its Trials, and the Jobs and pods that carry its name."""

    def __init__(self, uid: str) -> None:
        self.uid = uid
        self.experiments = Store[Experiment | Unreadable](read_experiment)
        self.indexer = TrialIndexer()
        # Another owner's Trial is kept as a version only, since it may yet be orphaned and adopted.
        self.trials = Store[bytes](
            lambda body, _: _pack_trial(body) if owner_uid(body) in (uid, None) else b"",
            notify=self.indexer.record,
            index_by=lambda packed: (
                _OURS if packed and not isinstance(packed, _Unnumbered) else None
            ),
        )
        self.jobs = Store[Job](lambda body, _: Job.from_api(body), index_by=lambda job: job.name)
        # A deleted pod is kept until its attempt is recorded: its last state is the evidence.
        self.pods = Store[Pod](
            lambda body, earlier: Pod.from_api(body).after(earlier),
            tombstone=lambda pod: replace(pod, gone=True),
            index_by=lambda pod: pod.job_uid,
        )
        self.stale: set[tuple[Kind, str]] = set()
        """Objects to read again before the next plan, since a write to them failed."""

    def count_trials(self) -> int:
        return len(self.trials.find(_OURS))

    def table(self, kind: Kind) -> Store[Any]:
        tables: dict[Kind, Store[Any]] = {
            EXPERIMENT: self.experiments,
            TRIAL: self.trials,
            JOB: self.jobs,
            POD: self.pods,
        }
        return tables[kind]

    def put(self, kind: Kind, body: Body) -> bool:
        if kind == EXPERIMENT and body["metadata"]["uid"] != self.uid:
            self.stale.add((kind, body["metadata"]["name"]))
            return False
        return self.table(kind).put(body)

    def remove(self, kind: Kind, body: Body) -> None:
        if kind == POD:
            self.pods.put(body)
        self.table(kind).remove(body["metadata"]["uid"])
