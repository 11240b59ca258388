"""What the status says of versions: outdated results, and a check that failed."""

from collections.abc import Iterator

from sweeplet.api.names import format_namespace_flag
from sweeplet.api.trial import StatusWarning, WarningReason, Withdrawal
from sweeplet.api.version import VersionVerdict, find_pullable
from sweeplet.plan.experiment.version_history import VersionPlan
from sweeplet.plan.observed.snapshot import Snapshot


def find_version_warnings(snapshot: Snapshot, plan: VersionPlan) -> Iterator[StatusWarning]:
    metadata, versions = snapshot.experiment.metadata, plan.versions
    if plan.verdict is VersionVerdict.CHECK_FAILED:
        message = f"{versions[-1].label}: {versions[-1].message}"
        yield WarningReason.VERSION_NOT_CHECKED.warn(message)
    if not any(each.withdrawn is Withdrawal.OUTDATED for each in snapshot.index.provenances):
        if plan.verdict is VersionVerdict.NOTHING_TO_CHECK:
            message = f"The results of earlier versions are outdated: {versions[-1].message}"
            yield WarningReason.RESULTS_OUTDATED.warn(message)
        return
    outdated = sorted((each for each in versions if each.outdated_by), key=lambda v: v.number)
    causes = (each.outdated_because for each in reversed(versions) if each.outdated_because)
    why = f": {cause}" if (cause := next(causes, "")) else ""
    labels = ", ".join(each.label for each in outdated) or "earlier versions"
    if any(each.spec_hash == versions[-1].spec_hash for each in outdated):
        why += ". The tag names another image now"
        if not find_pullable(versions[-1].image_id):
            why += ", and a node that still holds the old one gives outdated results"
    command = (
        f"sweeplet invalidate {metadata.name} outdated{format_namespace_flag(metadata.namespace)}"
    )
    message = f"The results of {labels} are outdated{why}. To count them again: {command} --undo"
    if not snapshot.experiment.spec.breeds:
        message += f" — or, to train the best of them again: {command} --rerun 3"
    yield WarningReason.RESULTS_OUTDATED.warn(message)
