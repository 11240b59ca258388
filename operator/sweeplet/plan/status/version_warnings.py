"""What the status says of versions: outdated results, a failed check, and a tag that has moved."""

from collections.abc import Iterator

from sweeplet.api.trial import StatusWarning, WarningReason, Withdrawal
from sweeplet.api.version import VersionVerdict
from sweeplet.formatting import format_ranges
from sweeplet.plan.experiment.version_history import VersionPlan
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.results.trial_index import end_of

_LONGEST_LIST = 400


def find_version_warnings(snapshot: Snapshot, plan: VersionPlan) -> Iterator[StatusWarning]:
    metadata, versions = snapshot.experiment.metadata, plan.versions
    yield from _check_digests(snapshot, plan)
    if plan.verdict is VersionVerdict.CHECK_FAILED:
        message = f"{versions[-1].label}: {versions[-1].message}"
        yield WarningReason.VERSION_NOT_CHECKED.warn(message)
    if not any(each.withdrawn is Withdrawal.OUTDATED for each in snapshot.index.provenances):
        return
    outdated = sorted((each for each in versions if each.outdated_by), key=lambda v: v.number)
    causes = (each.outdated_because for each in reversed(versions) if each.outdated_because)
    why = f": {cause}" if (cause := next(causes, "")) else ""
    labels = ", ".join(each.label for each in outdated) or "earlier versions"
    command = f"sweeplet invalidate {metadata.name} outdated -n {metadata.namespace}"
    message = f"The results of {labels} are outdated{why}. To count them again: {command} --undo"
    if not snapshot.experiment.spec.breeds:
        message += f" — or, to train the best of them again: {command} --rerun 3"
    yield WarningReason.RESULTS_OUTDATED.warn(message)


def _check_digests(snapshot: Snapshot, plan: VersionPlan) -> Iterator[StatusWarning]:
    """Warn if the current version's results came from several images of one name.

    That is no new version, since each node may hold either image. A check could not be sure to run
    the new one, and nothing says which of them is new.
    """
    experiment, index = snapshot.experiment, snapshot.index
    key = plan.current_id
    own = frozenset(p for p in index.provenances if p.last == key and p.digest and not p.withdrawn)
    if snapshot.spec_error or len({each.digest for each in own}) < 2:
        return
    image = str(experiment.spec.template["spec"]["containers"][0].get("image"))
    found = [] if "${" in image else [s for s in index.select_by_provenance(own) if s.has_result]
    digests = {s.number: s.provenance and s.provenance.digest for s in found}
    latest = digests[max(found, key=end_of).number] if found else None
    if not (others := [number for number, digest in digests.items() if digest != latest]):
        return
    name, namespace = experiment.metadata.name, experiment.metadata.namespace
    which = format_ranges(others)
    which = which if len(which) <= _LONGEST_LIST else "TRIALS"
    yield WarningReason.IMAGE_CHANGED.warn(
        f"{image[:200]} was another image for some trials than for the latest, as when a tag is "
        "pushed again. Give each build a tag of its own, so that it is checked. If the code has "
        f"changed: sweeplet invalidate {name} {which} -n {namespace}"
    )
