"""An Experiment's Trials in the form that a plan reads, updated by their changes alone."""

import asyncio
from contextlib import suppress

from pydantic import ValidationError

from sweeplet.api.model import Json, Metadata
from sweeplet.api.names import IDENTITY_ANNOTATION, VELERO_STATUS_ANNOTATION, is_valid_trial_name
from sweeplet.api.ownership import owner_uid
from sweeplet.api.skew import read_leniently
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import StatusWarning, Trial, TrialSpec, WarningReason
from sweeplet.controller.cache.unreadable import (
    explain_unreadable_trial,
    summarize_unreadable_trial,
)
from sweeplet.plan.observed.orphan import Orphan, is_adoptable
from sweeplet.results.imported import Imported
from sweeplet.results.trial_index import TrialIndex, describe_indexed
from sweeplet.results.trial_summary import TrialSummary, unpack_body

_MARKS = {IDENTITY_ANNOTATION, VELERO_STATUS_ANNOTATION}


class TrialIndexer:
    def __init__(self) -> None:
        self.live: dict[int, Trial] = {}
        self.unreadable: dict[str, tuple[int, str]] = {}
        """By UID, the number of each Trial that is left alone, and why. It is never live."""
        self.orphans: dict[str, Orphan] = {}
        self.unmarked: dict[str, Metadata] = {}
        self.pending_imports: dict[str, Trial] = {}
        self._imported: dict[str, Imported] = {}
        self._imports_changed = False
        self._spec_seen: ExperimentSpec | None = None
        self._bodies: dict[str, tuple[str, bytes]] = {}
        self._read_under = ""
        """What the spec said when the summaries were made."""
        self._changes: dict[str, tuple[str, bytes] | None] = {}
        self._summaries: dict[str, TrialSummary] = {}
        self._index: TrialIndex | None = None
        self._indexed: dict[str, TrialSummary | None] = {}
        """For each Trial that has changed since the last TrialIndex, what that has of it."""

    def record(self, uid: str, change: tuple[str, bytes] | None) -> None:
        """Note a Trial's name and packed body, or None if it is gone. Another's has no body."""
        self._changes[uid] = change if change and change[1] else None

    async def drain_backlog(self, spec: ExperimentSpec) -> None:
        """Apply most pending changes in batches, so that other Experiments need not wait.

        There are thousands after a restart or an edit.
        """
        self._notice_edit(spec)
        while len(self._changes) > 200:
            for _ in range(100):
                self._apply(spec, *self._changes.popitem())
            await asyncio.sleep(0)

    def index(self, spec: ExperimentSpec) -> TrialIndex:
        self._notice_edit(spec)
        while self._changes:
            self._apply(spec, *self._changes.popitem())
        if self._index is None:
            self._index = TrialIndex(spec, self._summaries.values())
            self._index.imported = list(self._imported.values())
        elif self._indexed:
            removed = list(filter(None, self._indexed.values()))
            added = list(filter(None, map(self._summaries.get, self._indexed)))
            self._index = self._index.apply_changes(removed, added)
        if self._imports_changed:
            self._index = self._index.replace_imported(self._imported.values())
        self._imports_changed = False
        self._indexed.clear()
        return self._index

    @property
    def warning(self) -> StatusWarning | None:
        if not self.unreadable:
            return None
        (_, first), others = min(self.unreadable.values()), len(self.unreadable) - 1
        more = f" and {others} more" if others else ""
        return StatusWarning(
            reason=WarningReason.UNREADABLE_TRIAL.value,
            message=f"{first}. It leaves that Trial{more} alone. Upgrade the operator",
        )

    def _notice_edit(self, spec: ExperimentSpec) -> None:
        """Summarize all Trials again if the spec has changed in a way that affects summaries."""
        if spec is self._spec_seen:
            return
        self._spec_seen = spec
        if (described := describe_indexed(spec)) != self._read_under:
            self._read_under, self._index = described, None
            self._changes = {**self._bodies, **self._changes}

    def _apply(self, spec: ExperimentSpec, uid: str, change: tuple[str, bytes] | None) -> None:
        if change:
            self._bodies[uid] = change
        else:
            self._bodies.pop(uid, None)
        old = self._summaries.pop(uid, None)
        for each in (self.unreadable, self.orphans, self.unmarked, self.pending_imports):
            each.pop(uid, None)
        self._imports_changed |= self._imported.pop(uid, None) is not None
        if old and (live := self.live.get(old.number)) and live.metadata.uid == uid:
            del self.live[old.number]
        if new := change and self._read(spec, uid, *change):
            self._summaries[uid] = new
        if new != old:
            self._indexed.setdefault(uid, old)

    def _read(
        self, spec: ExperimentSpec, uid: str, name: str, packed: bytes
    ) -> TrialSummary | None:
        body = unpack_body(packed)
        number = body["spec"]["number"]
        is_ours = is_valid_trial_name(name, body["spec"]["experiment"], number)
        if not is_ours or body["metadata"].get("deletionTimestamp"):
            return None
        if owner_uid(body) is None:
            if (orphan := _read_orphan(body, spec)) is None:
                return None
            self.orphans[uid] = orphan
        try:
            trial = Trial.from_api(body)
            TrialSpec.model_validate(body["spec"])  # Unlike `from_api`, it refuses unknown fields.
            if result := trial.spec.imported_result:
                self._keep_imported(trial, Imported.of(trial, result, spec))
                return None
            summary = TrialSummary.of(trial, spec, packed)
        except Exception as error:  # Whatever it is, the Trial must not pass for deleted.
            why = explain_unreadable_trial(body, error)
            self.unreadable[uid] = number, f"This operator cannot read Trial {name}: {why}"
            return summarize_unreadable_trial(body, spec) if number else None
        if summary.packed is None:
            self.live[number] = trial
        if not _MARKS.issubset(trial.metadata.annotations or ()):
            self.unmarked[uid] = trial.metadata
        return summary

    def _keep_imported(self, trial: Trial, imported: Imported) -> None:
        self._imported[trial.metadata.uid], self._imports_changed = imported, True
        if imported.observation is None or trial.is_asked:
            self.pending_imports[trial.metadata.uid] = trial


def _read_orphan(body: Json, spec: ExperimentSpec) -> Orphan | None:
    with suppress(ValidationError):
        trial = read_leniently(Trial, body)
        if not body["metadata"].get("ownerReferences") and is_adoptable(trial, spec):
            return Orphan.of(trial, body.get("status"))
    return None
