"""`failures`: the failed trials, grouped by cause."""

from functools import partial

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import select_trials
from sweeplet.results.failure_groups import describe_failures
from sweeplet.results.missing_file import advise_on_missing_file
from sweeplet.search_space import build_space


def list_failures(caller: Caller, experiment: Experiment) -> list[Json]:
    """Return what `sweeplet failures -o json` prints."""
    trials = select_trials(caller.source, experiment, None)
    flags, origin = caller.cluster_flags, caller.archive_flag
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
