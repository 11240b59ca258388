"""Which version each result came from, and whether that version is outdated."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from sweeplet.api.attempt import Attempt
from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import WITH_RESULT, RepeatPurpose, Trial, TrialStatus, Withdrawal
from sweeplet.api.version import Version, VersionVerdict, strip_digest


class Provenance(NamedTuple):
    """What decides how a trial stands to the versions. Most trials of a search share one."""

    first: str | None = None
    """The earliest version that it rests on. It is None if an earlier release ran it."""
    last: str | None = None
    reinstated_under: str | None = None
    withdrawn: Withdrawal | None = None
    can_be_marked: bool = False
    """It has a result, or it goes on from another trial's checkpoint."""
    image_id: str | None = None
    """The exact image of its last attempt."""
    missed: str | None = None
    """The term of the version that its last attempt was to run, if that ran another image."""
    pulled: bool = False
    """That attempt had its image from the registry, and not from its node's cache."""

    @classmethod
    def of(cls, trial: Trial) -> "Provenance | None":
        """Return None for a trial that rests on no version yet."""
        status = trial.status
        if not (status.attempts or status.version):
            return None
        can_be_marked = status.phase in WITH_RESULT or trial.spec.parent is not None
        marks = status.reinstated_under, status.withdrawn, can_be_marked
        if not status.attempts:
            return _share(cls(status.version, status.version, *marks))
        last = status.attempts[-1]
        missed = last.expected_version if ran_another_image(last) else None
        image = last.image_id, missed, bool(last.pulls)
        return _share(cls(status.version, last.version, *marks, *image))


@lru_cache(maxsize=256)
def _share(provenance: Provenance) -> Provenance:
    """Return an equal one that is in use, since tens of thousands are kept in memory."""
    return provenance


def ran_another_image(attempt: Attempt) -> bool:
    """Whether its node had another image under the tag than the current version's."""
    expected = attempt.expected_version
    return bool(expected and attempt.image_id) and attempt.version != str(expected).split("/")[0]


class Versions:
    """`status.versions`, of which the last is the current one."""

    def __init__(self, listed: Sequence[Version]) -> None:
        self.listed = listed
        # An id from before any image was seen means the first image that was.
        latest_first = sorted(listed, key=lambda each: -each.number)
        self._by_id = {v.spec_hash: v for v in latest_first} | {v.id: v for v in listed}

    def __contains__(self, key: str | None) -> bool:
        return key in self._by_id

    def is_same(self, key: str | None, other: str | None) -> bool:
        return key in self and other in self and self.find(key) is self.find(other)

    def list_images(self, key: str) -> list[Version]:
        """Return the versions that have this one's spec. The last is what its tag names now."""
        return [each for each in self.listed if each.spec_hash == strip_digest(key)]

    def find(self, key: str | None) -> Version:
        """Return a version by id. The earliest stands for those that are not listed."""
        return self._by_id.get(key or "") or min(self.listed, key=lambda each: each.number)

    def list_behind(self, provenance: Provenance | None) -> list[Version]:
        """Return the versions that a trial answers to. An undo replaces those that are outdated."""
        if not (provenance and self.listed):
            return []
        own = [self.find(provenance.first), self.find(provenance.last)]
        if provenance.reinstated_under:
            return [self.find(provenance.reinstated_under) if v.outdated_by else v for v in own]
        return own

    def is_outdated(self, key: str | None) -> bool:
        return bool(self.listed and self.find(key).outdated_by)

    def outdates(self, provenance: Provenance | None) -> bool:
        return any(each.outdated_by for each in self.list_behind(provenance))

    def list_uncompared(self, provenance: Provenance | None) -> list[Version]:
        """Return the versions of a trial that counts which are not known to match the current."""
        if not provenance or provenance.withdrawn or self.outdates(provenance):
            return []
        return [v for v in self.list_behind(provenance) if v.group != self.listed[-1].group]

    def are_comparable(self, repeat: Provenance | None, original: Provenance | None) -> bool:
        """Whether a repeat's version is known to match its original's, or the current one."""
        groups = {each.group for each in [*self.list_behind(original), *self.listed[-1:]]}
        return all(each.group in groups for each in self.list_behind(repeat))

    def find_groups(self, provenance: Provenance | None) -> set[int]:
        """Return the groups of the versions that a trial really ran on, whatever was undone."""
        keys = (provenance.first, provenance.last) if provenance and self.listed else ()
        return {self.find(key).group for key in keys}

    def choose_mark(self, provenance: Provenance) -> Withdrawal | None:
        """Return what the trial's `status.withdrawn` should be."""
        if provenance.withdrawn is None:
            is_due = provenance.can_be_marked and self.outdates(provenance)
            return Withdrawal.OUTDATED if is_due else None
        if provenance.withdrawn is Withdrawal.OUTDATED and self._is_current(provenance):
            return None
        return provenance.withdrawn

    def _is_current(self, provenance: Provenance) -> bool:
        behind = self.list_behind(provenance)
        is_listed = all(key in self._by_id for key in (provenance.first, provenance.last) if key)
        if not (behind and is_listed and (provenance.first or self.find(None).number == 1)):
            return False
        return all(each.group == self.listed[-1].group for each in behind)

    def label(self, status: TrialStatus) -> str | None:
        """Return a trial's version as `v2`, or as `v2+` if a retry set its image or variables."""
        if not (status.attempts and self.listed):
            return None
        is_listed = status.version is None or status.version in self._by_id
        name = self.find(status.version).label if is_listed else status.version
        return f"{name}+" if is_overridden(status) else name


def is_overridden(status: TrialStatus) -> bool:
    return bool(status.overrides and (status.overrides.image or status.overrides.env))


def has_several_versions(experiment: Experiment, trials: Iterable[Trial]) -> bool:
    """Whether the trials' versions are worth showing."""
    listed = experiment.status.versions
    return bool(listed[1:] or (listed and any(is_overridden(each.status) for each in trials)))


def describe_version(version: Version) -> str:
    """Return a label with its commit, as in `v2 (commit 1a2b3c4 with changes)`."""
    if not version.commit:
        return version.label
    return f"{version.label} (commit {version.commit[:7]}{' with changes' * version.dirty})"


def describe_check(listed: Sequence[Version]) -> str:
    """Say that the current version is being checked, if it is."""
    if not listed or listed[-1].verdict is not VersionVerdict.CHECKING:
        return ""
    return f"Checking version {listed[-1].label}. {listed[-1].message}"


def describe_standing(trial: Trial) -> str:
    """Say that a trial is withdrawn or a repeat, as in `Outdated; Rerun of 3`."""
    spec = trial.spec
    purpose = "Version check" if spec.repeat_for is RepeatPurpose.VERSION_CHECK else spec.repeat_for
    repeat = f"{purpose} of {spec.repeat_of}" if spec.repeat_of else None
    return "; ".join(filter(None, [trial.status.withdrawn, repeat]))
