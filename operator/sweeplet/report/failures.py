"""Failed trials by cause, each cause with one excerpt and the command that would retry it."""

from sweeplet.api.experiment import MAX_FAILURE_GROUPS
from sweeplet.api.model import Json
from sweeplet.api.spec import ExperimentSpec
from sweeplet.formatting import format_count, format_ranges
from sweeplet.report.excerpts import split_excerpt
from sweeplet.report.origin import Origin
from sweeplet.report.results import Results
from sweeplet.results.failure_groups import FailureDetails, describe_failures
from sweeplet.results.missing_file import advise_on_missing_file

_MAX_LISTED = 60


def build_failures(results: Results, origin: Origin) -> Json:
    experiment, namespace = results.experiment, results.experiment.metadata.namespace
    groups = describe_failures(experiment, results.trials, origin.reach_cluster(namespace))
    failed = sum(len(group.trials) for group in groups)
    note = f"{format_count(failed, 'trial')}, {format_count(len(groups), 'cause')}."
    if len(groups) > MAX_FAILURE_GROUPS:
        note += (
            f" These are the {MAX_FAILURE_GROUPS} most common; the table has every trial's message."
        )
    return {
        "note": note,
        "restore": origin.restore(namespace),
        "groups": [_build_group(group, experiment.spec) for group in groups[:MAX_FAILURE_GROUPS]],
    }


def _build_group(group: FailureDetails, spec: ExperimentSpec) -> Json:
    failure, numbers = group.failure, format_ranges(trial.spec.number for trial in group.trials)
    code = "" if failure.exit_code is None else f", exit code {failure.exit_code}"
    rank = next(t.status.failed_rank for t in group.trials if t.spec.number == group.log_trial)
    source = f"From trial {group.log_trial}{'' if rank is None else f', rank {rank}'}{code}"
    return {
        "cause": failure.cause,
        "reason": failure.reason,
        "message": failure.message,
        "count": format_count(len(group.trials), "trial"),
        "trials": numbers.replace(",", ", ") if len(numbers) <= _MAX_LISTED else "them all",
        "source": source + ("" if failure.log else ". It left no output."),
        "log": split_excerpt(failure) if failure.log else None,
        "advice": advise_on_missing_file(spec, failure.message),
        "retry": group.retry_command,
    }
