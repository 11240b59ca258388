"""`sweeplet rerun`."""

from typing import Annotated

import typer

from sweeplet.cli.caller import in_cluster, interrupt_on_termination
from sweeplet.cli.messages import say
from sweeplet.cli.options import RequiredName
from sweeplet.cli.views.live import watch
from sweeplet.cli.views.results import format_rerun
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.lookup import list_trials
from sweeplet.operations.rerun import MAX_SEEDS, format_copy_command, rerun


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
    with interrupt_on_termination():
        experiment, original = rerun(caller, name, trial, seeds=seeds)

    def conclude() -> None:
        runs = list_trials(caller.session, experiment)
        for line in format_rerun(experiment.spec, original, runs):
            say(line)
        if experiment.spec.checkpoints:
            own = experiment.metadata.name
            say(f"To copy the files: {format_copy_command(caller, experiment.spec, own, own)}")

    watch(caller, experiment, conclude)
