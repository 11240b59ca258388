"""Failed trials by cause, each cause with one excerpt and the command that would retry it."""

import re
from collections.abc import Sequence

from sweeplet.api.experiment import MAX_FAILURE_GROUPS
from sweeplet.api.model import Json
from sweeplet.api.spec import ExperimentSpec
from sweeplet.api.trial import Failure, Trial
from sweeplet.formatting import format_count, format_ranges
from sweeplet.report.origin import Origin
from sweeplet.report.results import Results
from sweeplet.results.failure_groups import FailureDetails, describe_failures
from sweeplet.results.missing_file import advise_on_missing_file

_MAX_LISTED = 60
MAX_EXCERPTS = 2000


def build_failures(results: Results, origin: Origin) -> Json:
    experiment, namespace = results.experiment, results.experiment.metadata.namespace
    groups = describe_failures(experiment, results.trials, origin.flags_for_writing(namespace))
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
    logged = next(t.status for t in group.trials if t.spec.number == group.log_trial)
    rank, own = logged.failed_rank, logged.failure or failure
    source = f"From trial {group.log_trial}{'' if rank is None else f', rank {rank}'}{code}"
    return {
        "cause": failure.cause,
        "reason": failure.reason,
        "message": failure.message,
        "count": format_count(len(group.trials), "trial"),
        "trials": numbers.replace(",", ", ") if len(numbers) <= _MAX_LISTED else "them all",
        "source": source + ("" if failure.log else ". It left no output."),
        "log": split_excerpt(own) if failure.log else None,
        "advice": advise_on_missing_file(spec, failure.message),
        "retry": group.retry_command,
    }


def split_excerpt(failure: Failure) -> tuple[str, str, str]:
    """Split an excerpt into the text before the error's line, that line, and the rest.

    A trial that was killed has no such line.
    """
    lines = failure.log.splitlines(keepends=True)
    texts = [" ".join(line.split()) for line in lines]
    headline = re.sub(r"^Rank \d+: | \([^()]*\)$", "", failure.message)[:40]
    found = [place for place, text in enumerate(texts) if headline and headline in text] or [
        place for place, text in enumerate(texts) if text[7:] and text[:60] in failure.message
    ]
    if not found:
        return failure.log, "", ""
    return "".join(lines[: found[-1]]), lines[found[-1]], "".join(lines[found[-1] + 1 :])


def collect_excerpts(trials: Sequence[Trial]) -> Json:
    """Return each distinct excerpt once, and for each failed trial the index of its own.

    An index beyond the end means that the excerpt was left out, and None that there is none.
    """
    failures = {t.spec.number: t.status.failure for t in trials if t.status.failure}
    different = {failure.log: failure for failure in failures.values() if failure.log}
    places = {log: place for place, log in enumerate(different)}
    return {
        "texts": list(map(split_excerpt, list(different.values())[:MAX_EXCERPTS])),
        "places": {number: places.get(failure.log) for number, failure in failures.items()},
    }
