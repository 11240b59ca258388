"""`sweeplet rerun`."""

from typing import Annotated

import typer

from sweeplet.cli.caller import in_cluster
from sweeplet.cli.messages import say
from sweeplet.cli.options import RequiredName
from sweeplet.cli.views.live import watch
from sweeplet.cli.views.results import format_rerun
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import list_trials
from sweeplet.operations.rerun import MAX_SEEDS, rerun


@in_cluster
def command(
    caller: Caller,
    name: RequiredName,
    trial: Annotated[str, typer.Argument(metavar="TRIAL", help="Its number or name, or best.")],
    seeds: Annotated[
        int, typer.Option(min=1, max=MAX_SEEDS, metavar="N", help="How many runs.")
    ] = 5,
) -> None:
    """The runs are an Experiment of their own. Ctrl-C and the exit codes are as for run."""
    experiment, original = rerun(caller, name, trial, seeds=seeds)

    def conclude() -> None:
        runs = list_trials(caller.session, experiment)
        for line in format_rerun(experiment.spec, original, runs):
            say(line)

    watch(caller, experiment, conclude)
