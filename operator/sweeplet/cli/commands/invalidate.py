"""`sweeplet invalidate`."""

from typing import Annotated

import typer

from sweeplet.cli.caller import in_cluster
from sweeplet.cli.options import DryRun, Target
from sweeplet.cli.views.answers import print_answers
from sweeplet.cli.views.live import go_on_locally
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.requests import find_owner
from sweeplet.operations.invalidate import MAX_RERUNS, describe_trials, invalidate

_WHICH = "As in 1,2,15-20 or v1. Or best, outdated, invalidated or imported."
_RERUN = "Train the N best of these points again, outside the budget."


@in_cluster
def command(
    caller: Caller,
    name: Target,
    trials: Annotated[str | None, typer.Argument(metavar="TRIALS", help=_WHICH)] = None,
    rerun: Annotated[int, typer.Option(min=0, max=MAX_RERUNS, metavar="N", help=_RERUN)] = 0,
    undo: Annotated[bool, typer.Option("--undo", help="Let these results count again.")] = False,
    dry_run: DryRun = False,
) -> None:
    """A withdrawn result is never best and teaches nothing. It stays listed, with its files."""
    answers = invalidate(caller, name, trials, rerun=rerun, undo=undo, dry_run=dry_run)
    if not dry_run:
        print_answers(answers, describe_trials)
    if caller.local_folder and rerun and not dry_run:
        go_on_locally(caller, find_owner(caller.session, name, may_be_trial=trials is None)[0])
