"""`sweeplet stop`."""

import typer

from sweeplet.api.names import STOP_ANNOTATION
from sweeplet.cli.options import (
    Cause,
    Context,
    DryRun,
    Kubeconfig,
    Namespace,
    Numbers,
    Reason,
    Target,
    open_session,
)
from sweeplet.cli.trial_requests import choose_trials, format_trials, print_answers


def stop(
    name: Target,
    numbers: Numbers = None,
    reason: Reason = None,
    cause: Cause = None,
    dry_run: DryRun = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Cancel trials, or dismiss failed ones."""
    from sweeplet.operations.cluster.requests import send_requests

    with open_session(kubeconfig, context, namespace) as session:
        _, trials = choose_trials(session, name, numbers, reason, cause, by_default=False)
        if dry_run:
            typer.echo(f"Would stop {format_trials(trials)}")
        else:
            print_answers(send_requests(session, trials, STOP_ANNOTATION, "true"))
