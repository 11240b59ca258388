"""The images that one tag has named. Each is a version, known once an attempt has run it.

The image that was seen last is taken to be the new one. But a node may still hold an old one, so a
check makes its node pull the tag, and what the registry gives outranks that guess.
"""

from collections.abc import Iterable

from sweeplet.api.experiment import Experiment
from sweeplet.api.trial import RepeatPurpose, Trial, TrialStatus
from sweeplet.api.version import Version, add_digest, find_pullable, hash_version, strip_digest
from sweeplet.plan.experiment.version_check import is_measured
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.results.trial_summary import TrialSummary
from sweeplet.results.versions import Provenance, Versions

MAX_RETURNS = 3
"""A tag of several architectures may give each node another image for ever."""
PULL_ERRORS = ("ErrImagePull", "ImagePullBackOff", "RegistryUnavailable")


def find_current(experiment: Experiment) -> Version:
    """Return the version that an attempt which opens now is expected to run."""
    key = hash_version(experiment.spec)
    images = Versions(experiment.status.versions).list_images(key)
    return images[-1] if images else Version(number=0, id=key, group=0)


def list_rival_images(trial: Trial, experiment: Experiment) -> list[Version]:
    """Return the tag's other images, on which this trial's training would be wasted."""
    current = find_current(experiment)
    is_check = trial.spec.repeat_for is RepeatPurpose.VERSION_CHECK
    return [
        each
        for each in Versions(experiment.status.versions).list_images(current.id)
        if each.group != current.group and (is_check or each.outdated_by)
    ]


def must_pull(trial: Trial, experiment: Experiment) -> bool:
    """Whether the trial's node must pull the tag. A pinned digest would hide the next push."""
    container, overrides = experiment.spec.template["spec"]["containers"][0], trial.status.overrides
    if container.get("imagePullPolicy") == "Never" or (overrides and overrides.image):
        return False
    if any(last.pulls and last.stop_reason in PULL_ERRORS for last in trial.status.attempts[-1:]):
        return False
    rivals = list_rival_images(trial, experiment)
    return bool(rivals and find_pullable(find_current(experiment).image_id))


def note_image(status: TrialStatus, experiment: Experiment) -> TrialStatus:
    """Give the last attempt the version of the image that it really has."""
    attempt = status.attempts[-1]
    name = str(experiment.spec.template["spec"]["containers"][0].get("image"))
    if not (attempt.expected_version and attempt.image_id) or attempt.image or "${" in name:
        return status
    key = add_digest(attempt.expected_version.split("/")[0], attempt.image_id)
    status = status.with_last_attempt(attempt.but(version=key))
    return status if attempt.builds_on_earlier else status.but(version=key)


def list_new_images(snapshot: Snapshot, versions: Versions, *, is_whole: bool) -> dict[str, str]:
    """Return the image of each version that has run and is not listed, by id.

    Unless the list is whole, that could be one which was dropped, so only those are new that
    attempts got in place of the current one.
    """
    return {
        each.last: each.image_id
        for each in snapshot.index.provenances
        if each.last and each.image_id and not each.withdrawn and each.last not in versions
        if each.last != strip_digest(each.last) and strip_digest(each.last) in versions
        if is_whole or each.missed == versions.listed[-1].term
    }


def add_best_image(key: str, trials: Iterable[TrialSummary]) -> str:
    """Return the version of trials that record none, as up to 693249f, with their best's image."""
    images = [
        (not is_measured(each), each.observation.losses, known.image_id)
        for each in trials
        if (known := each.provenance) and known.image_id and not each.is_overridden
    ]
    return add_digest(key, min(images)[2]) if images else strip_digest(key)


def find_return(snapshot: Snapshot, versions: Versions) -> Version | None:
    """Return the earlier image that a pull gave in place of the current one."""
    current = versions.listed[-1]
    pulled = {p.last for p in snapshot.index.provenances if p.pulled and p.missed == current.term}
    others = reversed(versions.list_images(current.id)[:-1])
    return next((v for v in others if v.id in pulled and (v.returns or 0) < MAX_RETURNS), None)


def count_returns(provenances: Iterable[Provenance], key: str) -> int | None:
    """Return a number of returns for a rebuilt version, such that no old pull counts against it."""
    terms = (each.missed.partition("/") for each in provenances if each.pulled and each.missed)
    return max((int(count or 0) + 1 for name, _, count in terms if name == key), default=None)
