"""`sweeplet retry`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from sweeplet.api.names import RETRY_ANNOTATION, STOP_ANNOTATION
from sweeplet.cli.options import (
    Cause,
    CodeDir,
    Context,
    DryRun,
    Kubeconfig,
    Namespace,
    Numbers,
    Reason,
    Target,
    fail,
    format_cluster_flags,
    open_session,
    option,
    warn,
)
from sweeplet.cli.trial_requests import choose_trials, format_trials, print_answers

if TYPE_CHECKING:
    from sweeplet.client import Experiment, Trial
    from sweeplet.operations.cluster.session import Session


def retry(
    name: Target,
    numbers: Numbers = None,
    reason: Reason = None,
    cause: Cause = None,
    memory: Annotated[str | None, option("AMOUNT", "Such as 2Gi.")] = None,
    cpu: Annotated[str | None, option("CORES", "Such as 2 or 500m.")] = None,
    timeout: Annotated[str | None, option("DURATION", "Replaces timeouts.run.")] = None,
    image: Annotated[str | None, option("NAME", "Another image.")] = None,
    code: CodeDir = None,
    seed: Annotated[str | None, option("new|N", "Another seed, and a fresh checkpoint.")] = None,
    env: Annotated[list[str] | None, option("NAME=VALUE", "Set a variable. Repeatable.")] = None,
    discard: Annotated[
        bool, typer.Option("--discard-checkpoint", help="Start from an empty directory.")
    ] = False,
    values: Annotated[
        list[str] | None,
        option("NAME=VALUE", "Run new trials with this value instead. Repeatable.", "--set"),
    ] = None,
    dry_run: DryRun = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Run trials again: by default, all the failed ones."""
    from sweeplet.cli.views.code import print_contents, print_sent
    from sweeplet.operations.cluster.requests import build_retry_annotation, send_requests
    from sweeplet.operations.code import pack, replace_code

    given = {"memory": memory, "cpu": cpu, "timeout": timeout, "image": image, "seed": seed}
    overrides = {key: value for key, value in given.items() if value is not None}
    overrides |= {f"env.{key}": value for key, value in _parse_pairs("--env", env).items()}
    overrides |= {"checkpoint": "discard"} if discard else {}
    parameters = _parse_pairs("--set", values)
    with open_session(kubeconfig, context, namespace) as session:
        text = build_retry_annotation(overrides, with_parameters=bool(parameters))
        bundle = None if code is None else pack(code)
        experiment, trials = choose_trials(session, name, numbers, reason, cause)
        if bundle and dry_run:
            print_contents(bundle, "Would send")
        elif bundle:
            experiment = replace_code(session, experiment, bundle)
            print_sent(bundle, experiment)
        if parameters:
            _retry_with_parameters(session, experiment, trials, parameters, dry_run)
        elif dry_run:
            changes = ", ".join(f"{key}={value}" for key, value in overrides.items())
            typer.echo(
                f"Would retry {format_trials(trials)}" + (f" with {changes}" if changes else "")
            )
        else:
            print_answers(send_requests(session, trials, RETRY_ANNOTATION, text))
    if not dry_run:
        flags = format_cluster_flags(kubeconfig, context, namespace)
        typer.echo(f"To follow: sweeplet status {experiment.metadata.name} --watch{flags}")


def _parse_pairs(flag: str, items: list[str] | None) -> dict[str, str]:
    for item in items or ():
        if "=" not in item:
            fail(f"{flag} takes NAME=VALUE, not {item[:40]!r}", 2)
    return dict(item.split("=", 1) for item in items or ())


def _retry_with_parameters(
    session: "Session",
    experiment: "Experiment",
    trials: Sequence["Trial"],
    parameters: Mapping[str, str],
    dry_run: bool,
) -> None:
    from sweeplet.formatting import format_point
    from sweeplet.operations.cluster.editing import explain_hold
    from sweeplet.operations.cluster.requests import send_requests
    from sweeplet.operations.retry import enqueue, plan_enqueue, select_failed

    if dry_run:
        plan = plan_enqueue(experiment, trials, parameters)
    else:
        plan = enqueue(session, experiment, trials, parameters)
    for point in plan.points:
        typer.echo(f"{'Would enqueue' if dry_run else 'Enqueued'} {format_point(point)}")
    if not plan.points:
        typer.echo("Those parameters are in search.enqueue already")
    for field, limit in plan.budget.items():
        typer.echo(f"{'Would raise' if dry_run else 'Raised'} budget.{field} to {limit}")
    if not dry_run:
        print_answers(send_requests(session, select_failed(trials), STOP_ANNOTATION, "true"))
    elif select_failed(trials):
        typer.echo(f"Would dismiss {format_trials(select_failed(trials))}")
    # Dismissing every failure lifts a halt.
    has_other_failures = experiment.status.trials.failed > len(select_failed(trials))
    if (experiment.spec.suspend or has_other_failures) and (why := explain_hold(experiment)):
        warn(f"the new trials may have to wait, since {why}")
