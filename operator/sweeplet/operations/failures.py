"""The failed trials by cause, as `sweeplet failures -o json` prints them."""

import shlex
from collections.abc import Sequence
from functools import partial

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.trial import Trial
from sweeplet.results.failure_groups import describe_failures
from sweeplet.results.missing_file import advise_on_missing_file
from sweeplet.search_space import build_space


def build_failures_json(
    experiment: Experiment, trials: Sequence[Trial], flags: str, archive: str | None
) -> list[Json]:
    origin = "" if archive is None else f" --archive {shlex.quote(archive)}"
    space = build_space(experiment.spec)
    advise = partial(advise_on_missing_file, experiment.spec)
    return [
        {
            **group.failure.to_json(),
            "count": len(group.trials),
            "trials": [
                {"trial": t.metadata.name, "parameters": space.complete(t.spec.parameters)}
                | ({} if t.status.failed_rank is None else {"rank": t.status.failed_rank})
                for t in group.trials
            ],
            "retry": group.retry_command,
            "reproduce": f"sweeplet reproduce {group.trials[0].metadata.name}{flags}{origin}",
        }
        | ({"advice": advice} if (advice := advise(group.failure.message)) else {})
        for group in describe_failures(experiment, trials, flags)
    ]
