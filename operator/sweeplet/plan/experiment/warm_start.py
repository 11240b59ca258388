"""Imports the results that `search.warmStart` names. Each source is imported only once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sweeplet.api.experiment import Experiment, WarmStarted
from sweeplet.api.trial import WITH_RESULT
from sweeplet.plan.actions import CreateTrial
from sweeplet.plan.observed.snapshot import Snapshot
from sweeplet.results.earlier_results import LeftOut
from sweeplet.results.importing import format_origin, select_results
from sweeplet.terminal_text import one_line
from sweeplet.workload.new_trial import build_manifest

READ_AGAIN_AFTER = timedelta(seconds=10)
_AT_ONCE = 200
_REASONS_KEPT = 3


@dataclass(kw_only=True)
class WarmStartPlan:
    done: list[WarmStarted]
    actions: list[CreateTrial] = field(default_factory=list)
    wait: str | None = None
    """Why no trial may start yet."""
    is_stalled: bool = False
    """The next source is missing or cannot be read."""
    requeue_at: datetime | None = None


def list_unread_sources(experiment: Experiment) -> list[str]:
    done = {each.experiment for each in experiment.status.warm_start}
    return [name for name in _list_sources(experiment) if name not in done]


def plan_warm_start(snapshot: Snapshot) -> WarmStartPlan:
    """Plan the import of the next source.

    Sources go one at a time, so that each is checked for duplicates of the earlier ones.
    """
    experiment, imported = snapshot.experiment, snapshot.index.imported
    sources = _list_sources(experiment)
    plan = WarmStartPlan(done=[w for w in experiment.status.warm_start if w.experiment in sources])
    if any(trial.status.phase not in WITH_RESULT for trial in snapshot.pending_imports):
        plan.wait = "Taking in imported results"
    if snapshot.spec_error or not (unread := list_unread_sources(experiment)):
        return plan
    name, rows = unread[0], snapshot.earlier_results
    plan.wait = f"Importing the results of {name}"
    count = sum(each.origin.startswith(format_origin(name, "")) for each in imported)
    if isinstance(rows, str):
        if count and not experiment.status.last_trial_number:
            rows = f"{rows}, and only {count} of its results were imported"
        if count and experiment.status.last_trial_number:  # A restore has lost the record.
            plan.done.append(WarmStarted(experiment=name, imported=count))
        else:
            plan.wait = f"Waiting for search.warmStart: {rows}. To go on without it, remove it"
            plan.is_stalled, plan.requeue_at = True, snapshot.now + READ_AGAIN_AFTER
        return plan
    held = ((each.point, each.result.metrics) for each in imported)
    selection = select_results(experiment, name, rows, held=held, imported=len(imported))
    plan.actions = [CreateTrial(build_manifest(experiment, t)) for t in selection.new[:_AT_ONCE]]
    if not plan.actions:
        plan.done.append(_build_record(name, len(selection.known), selection.left_out))
    return plan


def _list_sources(experiment: Experiment) -> list[str]:
    return list(dict.fromkeys(each.experiment for each in experiment.spec.search.warm_start or ()))


def _build_record(name: str, imported: int, left_out: Sequence[LeftOut]) -> WarmStarted:
    reasons = (one_line(f"{each.label}: {each.why}", 200) for each in left_out[:_REASONS_KEPT])
    return WarmStarted(
        experiment=name, imported=imported, left_out=len(left_out), reasons=tuple(reasons)
    )
