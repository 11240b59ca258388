"""`sweeplet retry`."""

from typing import Annotated

import typer

from sweeplet.cli.caller import in_cluster, interrupt_on_termination
from sweeplet.cli.messages import fail
from sweeplet.cli.options import Cause, CodeDir, DryRun, Numbers, Reason, Target, option
from sweeplet.cli.views.answers import print_answers
from sweeplet.cli.views.live import go_on_locally
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster.requests import TrialChoice, format_trials
from sweeplet.operations.retry import retry


@in_cluster
def command(
    caller: Caller,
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
) -> None:
    given = {"memory": memory, "cpu": cpu, "timeout": timeout, "image": image, "seed": seed}
    overrides = {key: value for key, value in given.items() if value is not None}
    overrides |= {f"env.{key}": value for key, value in _parse_pairs("--env", env).items()}
    overrides |= {"checkpoint": "discard"} if discard else {}
    parameters = _parse_pairs("--set", values)
    choice = TrialChoice(name, numbers, reason, cause)
    with interrupt_on_termination():
        experiment, answers = retry(
            caller, choice, overrides=overrides, parameters=parameters, code=code, dry_run=dry_run
        )
    if (answers or parameters) and not dry_run:
        print_answers(answers, format_trials)
        go_on_locally(caller, experiment)
        typer.echo(
            f"To follow: sweeplet status {experiment.metadata.name} --watch{caller.cluster_flags}"
        )


def _parse_pairs(flag: str, items: list[str] | None) -> dict[str, str]:
    for item in items or ():
        if "=" not in item:
            fail(f"{flag} takes NAME=VALUE, not {item[:40]!r}", 2)
    return dict(item.split("=", 1) for item in items or ())
