"""`sweeplet stop`."""

from sweeplet.cli.caller import in_cluster
from sweeplet.cli.options import Cause, DryRun, Numbers, Reason, Target
from sweeplet.cli.views.answers import print_answers
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.requests import TrialChoice, format_trials
from sweeplet.operations.stop import stop


@in_cluster
def command(
    caller: Caller,
    name: Target,
    numbers: Numbers = None,
    reason: Reason = None,
    cause: Cause = None,
    dry_run: DryRun = False,
) -> None:
    answers = stop(caller, TrialChoice(name, numbers, reason, cause), dry_run=dry_run)
    if not dry_run:
        print_answers(answers, format_trials)
