"""Failed trials grouped by cause, for `status.failures`, `sweeplet failures` and the report."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sweeplet.api.containers import memory_of
from sweeplet.api.experiment import MAX_FAILURE_GROUPS, Experiment, FailureGroup
from sweeplet.api.model import Metadata
from sweeplet.api.names import LOCAL_NAMESPACE, RETRY_ANNOTATION
from sweeplet.api.outcomes import Outcome
from sweeplet.api.trial import Failure, Phase, Trial
from sweeplet.api.units import format_duration, format_memory, parse_duration, parse_quantity
from sweeplet.formatting import format_ranges
from sweeplet.results.trial_summary import TrialSummary

T = TypeVar("T")
_MAX_RANKS_NAMED = 4


@dataclass(frozen=True, kw_only=True)
class FailureDetails:
    """A failure group, with the details that only whole Trials hold."""

    trials: Sequence[Trial]
    failure: Failure
    """The first trial's reason and message, with the exit code and log of `log_trial`."""
    log_trial: int
    """The first trial that left a log excerpt, or else the first trial."""
    retry_command: str


def summarize_failures(failed: Sequence[TrialSummary]) -> tuple[FailureGroup, ...]:
    """Return the largest groups, for `status.failures`."""
    groups = _group_by_cause((each.cause.id, each) for each in failed if each.cause)
    return tuple(
        FailureGroup(
            reason=first.reason,
            cause=first.id,
            message=_name_ranks(first.message, [each.cause.rank for each in group if each.cause]),
            count=len(group),
            trials=format_ranges(each.number for each in group),
        )
        for group in groups[:MAX_FAILURE_GROUPS]
        if (first := group[0].cause)
    )


def describe_failures(
    experiment: Experiment, trials: Sequence[Trial], flags: str
) -> list[FailureDetails]:
    """Return every group in detail. `flags` selects the namespace and cluster in its command."""
    failed = ((t, t.status.failure) for t in trials if t.status.phase is Phase.FAILED)
    groups = _group_by_cause((failure.cause, (t, failure)) for t, failure in failed if failure)
    return [_describe_group(experiment, group, flags) for group in groups]


def _group_by_cause(members: Iterable[tuple[str, T]]) -> list[list[T]]:
    """Group members by cause, the largest group first. Ties and members keep their order."""
    groups: dict[str, list[T]] = defaultdict(list)
    for cause, member in members:
        groups[cause].append(member)
    return sorted(groups.values(), key=len, reverse=True)


def _name_ranks(message: str, ranks: Sequence[int | None]) -> str:
    """Return the first trial's message, followed by the ranks on which the others failed."""
    others = sorted({rank for rank in ranks if rank is not None and rank != ranks[0]})
    if len(others) >= _MAX_RANKS_NAMED:
        return f"{message} (also on {len(others)} other ranks)"
    return f"{message} (also on rank {', '.join(map(str, others))})" if others else message


def _describe_group(
    experiment: Experiment, group: Sequence[tuple[Trial, Failure]], flags: str
) -> FailureDetails:
    trials, first = [trial for trial, _ in group], group[0][1]
    log_trial, logged = next((member for member in group if member[1].log), group[0])
    overrides = _suggest_overrides(experiment, trials, first.reason)
    message = _name_ranks(first.message, [trial.status.failed_rank for trial in trials])
    return FailureDetails(
        trials=trials,
        failure=logged.but(reason=first.reason, message=message),
        log_trial=log_trial.spec.number,
        retry_command=build_sweeplet_retry(experiment.metadata.name, first.cause, overrides, flags),
    )


def _suggest_overrides(
    experiment: Experiment, trials: Sequence[Trial], reason: str
) -> dict[str, str]:
    """Suggest twice the memory or time that ran out, since a plain retry would fail again."""
    if reason == Outcome.OUT_OF_MEMORY:
        resources = (a.resources for trial in trials for a in trial.status.attempts[-1:])
        amounts = (parse_quantity(memory_of(each)) for each in resources)
        if most := max(filter(None, amounts), default=None):
            return {"memory": format_memory(2 * most)}
    if reason == Outcome.TIMED_OUT:
        own = (trial.status.overrides.timeout for trial in trials if trial.status.overrides)
        if limits := list(filter(None, [experiment.spec.timeouts.run, *own])):
            return {"timeout": format_duration(2 * max(map(parse_duration, limits)))}
    return {}


def build_sweeplet_retry(name: str, cause: str, overrides: Mapping[str, str], flags: str) -> str:
    """Return the command that retries one group. `flags` must already be quoted."""
    options = (word for key, value in overrides.items() for word in (f"--{key}", value))
    return shlex.join(["sweeplet", "retry", name, "--cause", cause, *options]) + flags


def build_retry_of_all(experiment: Metadata) -> str:
    """Return the command that retries every failed trial. In a cluster it needs only kubectl."""
    if experiment.namespace == LOCAL_NAMESPACE:
        return f"sweeplet retry {experiment.name} --local"
    selector = f"spec.experiment={experiment.name},status.phase=Failed"
    return (
        f"kubectl annotate swtrial -n {experiment.namespace} --field-selector {selector} "
        f"{RETRY_ANNOTATION}=true"
    )
