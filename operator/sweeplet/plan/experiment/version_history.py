"""`status.versions`: recording each version, and acting on what its check finds.

Versions that agree form a group. Each group whose results still count is compared with the current
version, and then either joins its group or is outdated. That one rule covers a first edit, an edit
during a check, a return to an earlier version, and an old trial that ends after an edit.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from sweeplet.api import migration
from sweeplet.api.trial import Phase, RepeatPurpose, Withdrawal
from sweeplet.api.version import (
    MAX_VERSIONS,
    Version,
    VersionVerdict,
    add_digest,
    hash_version,
    strip_digest,
)
from sweeplet.formatting import format_value
from sweeplet.plan.experiment.repeat_trials import DueRepeat
from sweeplet.plan.experiment.version_check import (
    Finding,
    check_baseline,
    choose_baseline,
    is_measured,
    limit_misses,
    list_checks,
    list_missing_seeds,
)
from sweeplet.plan.experiment.version_images import (
    add_best_image,
    count_returns,
    find_return,
    list_new_images,
)
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.results.ranking import list_leaders
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.results.versions import Provenance, Versions, describe_check
from sweeplet.workload.manifest import template_hash

_UNDECIDED = (VersionVerdict.CHECKING, VersionVerdict.CHECK_FAILED)


@dataclass(frozen=True, kw_only=True)
class VersionPlan:
    versions: tuple[Version, ...]
    """What this plan will store."""
    due: Sequence[DueRepeat] = ()
    is_marking: bool = False
    """A verdict has yet to be stored, or to reach every Trial."""

    @property
    def current_id(self) -> str | None:
        return self.versions[-1].id if self.versions else None

    @property
    def verdict(self) -> VersionVerdict | None:
        return self.versions[-1].verdict if self.versions else None

    @property
    def is_pending(self) -> bool:
        """Whether the ranking may be about to change, so that nothing may be concluded from it."""
        return self.is_marking or self.verdict is VersionVerdict.CHECKING

    @property
    def is_in_doubt(self) -> bool:
        return self.is_marking or self.verdict in _UNDECIDED

    @property
    def wait(self) -> str:
        return describe_check(self.versions)


def plan_versions(snapshot: Snapshot) -> VersionPlan:
    stored, due = snapshot.experiment.status.versions, list[DueRepeat]()
    versions = list(stored)
    if not snapshot.spec_error:
        versions = _record_current(
            snapshot, _record_images(snapshot, versions or _rebuild(snapshot))
        )
        # One verdict at a time, since the Trials that it marks may have stand-ins to compare.
        while not _has_trials_to_mark(snapshot, versions):
            baseline, finding = _find_next(snapshot, Versions(versions))
            versions = _apply(versions, baseline, finding)
            if finding is None:
                versions = _outdate_deleted(snapshot, versions)
            if finding is None or finding.verdict in _UNDECIDED:
                due = list(finding.due if finding else list_missing_seeds(snapshot))
                break
    is_news = _list_outdated(versions) != _list_outdated(stored)
    return VersionPlan(
        versions=tuple(versions),
        due=due,
        is_marking=is_news or _has_trials_to_mark(snapshot, versions),
    )


def list_trials_to_mark(snapshot: Snapshot) -> Iterator[int]:
    """Yield the trials that the stored verdicts have yet to reach, and superseded checks."""
    index, listed = snapshot.index, snapshot.experiment.status.versions
    if due := _find_unmarked(snapshot, listed):
        yield from (each.number for each in index.summaries if each.provenance in due)
    is_same = Versions(listed).is_same
    for each in index.repeats if listed else ():
        is_failed = each.repeat_for is RepeatPurpose.VERSION_CHECK and each.phase is Phase.FAILED
        if is_failed and each.provenance and not is_same(each.provenance.last, listed[-1].id):
            yield each.number


def _list_outdated(versions: Sequence[Version]) -> set[str]:
    return {each.id for each in versions if each.outdated_by}


def _find_unmarked(snapshot: Snapshot, listed: Sequence[Version]) -> set[Provenance]:
    choose = Versions(listed).choose_mark
    return {each for each in snapshot.index.provenances if choose(each) != each.withdrawn}


def _has_trials_to_mark(snapshot: Snapshot, listed: Sequence[Version]) -> bool:
    """Whether any Trial has the wrong mark, or is still running on from an outdated version."""
    if not listed:
        return False
    index, versions = snapshot.index, Versions(listed)
    if due := _find_unmarked(snapshot, listed):
        writable = (each for each in index.summaries if each.number not in snapshot.unreadable)
        if any(each.provenance in due for each in writable):
            return True
    running = (t for t in snapshot.live.values() if t.status.rungs and not t.status.withdrawn)
    return any(
        versions.outdates(Provenance.of(each))
        for each in running
        if each.status.phase not in (Phase.FAILED, Phase.CANCELLED)
    )


def _record_images(snapshot: Snapshot, versions: list[Version]) -> list[Version]:
    """Add the images that attempts have run, so that the tag's present one comes last."""
    if not versions:
        return versions
    is_whole = len(versions) < MAX_VERSIONS - 1
    for key, image in list_new_images(snapshot, Versions(versions), is_whole=is_whole).items():
        if (last := Versions(versions).list_images(key)[-1]).id == last.spec_hash:
            versions = [v.but(id=key, image_id=image) if v is last else v for v in versions]
        else:
            new = _build(versions, key).but(image_id=image, commit=last.commit, dirty=last.dirty)
            versions = [*versions, new]
    if back := find_return(snapshot, Versions(versions)):
        return [*(v for v in versions if v is not back), back.but(returns=(back.returns or 0) + 1)]
    return versions


def _record_current(snapshot: Snapshot, versions: list[Version]) -> list[Version]:
    """Move the spec's version to the end. A return to an outdated one reverses that verdict."""
    spec = snapshot.experiment.spec
    current = _find_or_build(versions, hash_version(spec))
    if spec.code:
        current = current.but(commit=spec.code.commit, dirty=bool(spec.code.dirty))
    others = [
        each.but(verdict=None, message="") if each.is_undecided else each
        for each in versions
        if each.id != current.id
    ]
    if current.outdated_by:
        groups = {each.group for each in others if each.number == current.outdated_by}
        why = f"the search has gone back to {current.label}"
        others = _outdate(others, groups, current.number, why)
        *others, current = _outdate([*others, current], {current.group}, None, "")
    while len(others) >= MAX_VERSIONS:
        counting = (each for each in snapshot.index.provenances if not each.withdrawn)
        used = {each.id for p in counting for each in Versions(versions).list_behind(p)}
        others.remove(min(others, key=lambda each: (each.id in used, each.number)))
    return [*others, current]


def _find_or_build(versions: Sequence[Version], key: str) -> Version:
    return (Versions(versions).list_images(key) or [_build(versions, key)])[-1]


def _build(versions: Sequence[Version], key: str) -> Version:
    number = max((each.number for each in versions), default=0) + 1
    return Version(number=number, id=key, group=number)


def _find_next(
    snapshot: Snapshot, versions: Versions
) -> tuple[TrialSummary | None, Finding | None]:
    """Return the trial that the current version is to be compared with, and how that stands."""
    index = snapshot.index
    if not any(versions.list_uncompared(each) for each in index.provenances if each.can_be_marked):
        return None, None
    checks = list_checks(snapshot, versions, versions.listed[-1].id)
    list_rivals = partial(_list_rivals, snapshot, versions)
    begun = (each for check in checks for each in _find_counted(snapshot, check.origin))
    baseline = next((each for each in begun if _is_rival(each, versions)), None)
    if baseline is None:
        if not (rivals := list_rivals()):
            return None, None
        baseline = choose_baseline(snapshot, rivals)
    finding = check_baseline(snapshot, baseline, checks, list_rivals)
    return baseline, limit_misses(snapshot, versions.listed[-1], finding)


def _outdate_deleted(snapshot: Snapshot, versions: list[Version]) -> list[Version]:
    """Outdate the results that only the status holds, if no Trial is left to check them by."""
    experiment, known = snapshot.experiment, Versions(versions)
    *others, current = versions
    deleted = (key for n, key in list_leaders(experiment).items() if not snapshot.index.get(n))
    groups = {v.group for v in map(known.find, deleted) if not v.outdated_by} - {current.group}
    if not groups:
        return versions
    why = "no Trial is left to check them by"
    if (best := experiment.status.best) and known.find(best.version).group in groups:
        value = f"{experiment.spec.objectives[0].metric} {format_value(best.value)}"
        why += f". {best.trial} had {value} with {json.dumps(best.parameters)[:400]}"
    current = current.but(verdict=VersionVerdict.NOTHING_TO_CHECK, message=why)
    return _outdate([*others, current], groups, current.number, why)


def _find_counted(snapshot: Snapshot, origin: int) -> Sequence[TrialSummary]:
    index = snapshot.index
    return [s for s in index.points.list_counted(index.points.find(origin)) if s.origin == origin]


def _is_rival(summary: TrialSummary, versions: Versions) -> bool:
    return is_measured(summary) and bool(versions.list_uncompared(summary.provenance))


def _list_rivals(snapshot: Snapshot, versions: Versions) -> list[TrialSummary]:
    """Return the results that count, and that the current version is not known to match."""
    index = snapshot.index
    uncompared = frozenset(filter(versions.list_uncompared, index.provenances))
    found = index.select_by_provenance(uncompared)
    return [each for each in found if is_measured(each) and each.number not in snapshot.unreadable]


def _apply(
    versions: list[Version], baseline: TrialSummary | None, finding: Finding | None
) -> list[Version]:
    """Return the versions with the finding on record."""
    *others, current = versions
    if baseline is None or finding is None:
        is_moot = current.is_undecided
        return [*others, current.but(verdict=None, message="") if is_moot else current]
    group = Versions(versions).list_uncompared(baseline.provenance)[0].group
    versions = [*others, current.but(verdict=finding.verdict, message=finding.message)]
    if finding.verdict is VersionVerdict.DIFFERS:
        return _outdate(versions, {group}, current.number, finding.message)
    if finding.verdict in _UNDECIDED:
        return versions
    return _merge(versions, {group, current.group})


def _outdate(versions: list[Version], groups: set[int], by: int | None, why: str) -> list[Version]:
    """Outdate these groups, or with no `by` let them count again."""
    return [
        v.but(outdated_by=by, outdated_because=why) if v.group in groups else v for v in versions
    ]


def _merge(versions: list[Version], groups: set[int]) -> list[Version]:
    return [each.but(group=min(groups)) if each.group in groups else each for each in versions]


def _rebuild(snapshot: Snapshot) -> list[Version]:
    """Work out the versions from the Trials, after an upgrade or a restore with no status."""
    experiment, index = snapshot.experiment, snapshot.index
    key = hash_version(experiment.spec)
    ran = [(each, each.provenance) for each in index.summaries if each.provenance]
    ran.sort(key=lambda pair: (pair[0].ended_at or snapshot.now, pair[0].number))
    checks = [each for each in index.repeats if each.repeat_for is RepeatPurpose.VERSION_CHECK]
    keys = [known.first for _, known in ran if known.first]
    keys += [known.last for _, known in ran if known.last]
    if templates := {each.template_hash for each, known in ran if known.first is None}:
        by_template = {each.template_hash: known.last for each, known in ran if known.last}
        by_template[template_hash(experiment.spec)] = key
        same = next((version for each, version in by_template.items() if each in templates), None)
        same = same or migration.infer_version(experiment, key, was_checked=bool(checks))
        keys.insert(0, add_best_image(same, (each for each, known in ran if known.first is None)))
    versions = _build_all(snapshot, keys)
    if not versions:
        return []
    find = Versions(versions).find
    marked = {
        find(each.first).id
        for each in index.provenances
        if each.withdrawn is Withdrawal.OUTDATED or each.reinstated_under
        if each.first == each.last
    }
    # Of a tag's images, the current one is the last that is not outdated.
    current = _find_or_build(sorted(versions, key=lambda each: each.id not in marked), key)
    marked.discard(current.id)
    versions.sort(key=lambda each: each is current)
    for check in (each for each in checks if each.provenance):
        assert check.provenance is not None
        for baseline in _find_counted(snapshot, check.origin):
            if check.provenance.last != current.id and baseline.provenance:
                versions = _replay(snapshot, versions, baseline, check.provenance.last)
    return [v.but(outdated_by=current.number) if v.id in marked else v for v in versions]


def _build_all(snapshot: Snapshot, keys: Sequence[str]) -> list[Version]:
    """Return a version for each id. One with no digest is the first of its spec that has one."""
    provenances = snapshot.index.provenances
    images = {each.image_id for each in provenances if each.image_id}
    first = {strip_digest(key): key for key in reversed(keys) if key != strip_digest(key)}
    versions: list[Version] = []
    for key in [*dict.fromkeys(first.get(key, key) for key in keys)][1 - MAX_VERSIONS :]:
        image = min((each for each in images if add_digest(key, each) == key), default=None)
        returns = count_returns(provenances, key)
        versions.append(_build(versions, key).but(image_id=image, returns=returns))
    return versions


def _replay(
    snapshot: Snapshot, versions: list[Version], baseline: TrialSummary, key: str | None
) -> list[Version]:
    """Join two groups again if an earlier version's check had found that they agree."""
    known = Versions(versions)
    groups = {known.find(key).group, *(v.group for v in known.list_behind(baseline.provenance))}
    if len(groups) == 1 or not is_measured(baseline):
        return versions
    checks = list_checks(snapshot, known, key)
    rivals = partial(snapshot.index.select_by_provenance, frozenset([baseline.provenance]))
    finding = check_baseline(
        snapshot, baseline, checks, lambda: list(filter(is_measured, rivals()))
    )
    agrees = finding.verdict in (VersionVerdict.AGREES, VersionVerdict.ACCEPTED)
    return _merge(versions, groups) if agrees else versions
