"""The arguments and options that commands share. `--help` imports it, so it must stay light."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from sweeplet.operations.cluster import Cluster

Command = Callable[..., None]


def complete_experiment_name(invocation: typer.Context, incomplete: str) -> list[str]:
    """Offer the names of Experiments to the shell. This must be quick, and never complain."""
    from sweeplet.kube.api import EXPERIMENT
    from sweeplet.operations.cluster.session import Session
    from sweeplet.operations.errors import SweepletError

    own, outer = invocation.params, invocation.find_root().params
    given = {key: own.get(key) or outer.get(key) for key in Cluster._fields}
    try:
        bodies = list(Session(_read_cluster(given)).list(EXPERIMENT, timeout=3))
    except (SweepletError, TimeoutError):
        return []
    return [name for body in bodies if (name := body["metadata"]["name"]).startswith(incomplete)]


def name_argument(text: str) -> Any:
    return typer.Argument(metavar="NAME", help=text, autocompletion=complete_experiment_name)


def option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


CodeDir = Annotated[
    str | None, option("DIR", "Send this folder to be the trials' working directory.", "--code")
]
Name = Annotated[str | None, name_argument("The Experiment. By default the newest search.")]
RequiredName = Annotated[str, name_argument("The Experiment.")]
Output = Annotated[
    Literal["text", "json"], typer.Option("--output", "-o", help="The output format.")
]
ExperimentOption = Annotated[
    str | None,
    typer.Option(
        "--experiment", "-e", metavar="NAME", help="Whose trial. By default the newest search's."
    ),
]
Target = Annotated[str, name_argument("The Experiment, or one Trial.")]
Numbers = Annotated[str | None, typer.Argument(metavar="TRIALS", help="As in 1,2,15-20.")]
Reason = Annotated[str | None, option("NAME", "Only failures such as OutOfMemory.")]
Cause = Annotated[str | None, option("ID", "Only one group of sweeplet failures.")]
ClaimImage = Annotated[
    str | None, option("NAME", "For a claim: one with sh, sleep and tar. By default the trial's.")
]
ClaimUser = Annotated[
    int | None,
    typer.Option(
        min=0, metavar="UID", help="For a claim: act as this user. By default the trial's."
    ),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would be asked, and stop.")]


_CLUSTER_OPTIONS = {
    "namespace": option("NAME", "By default the context's.", "--namespace", "-n"),
    "context": option("NAME", "The kubeconfig context to use.", "--context"),
    "kubeconfig": option("FILE", "By default $KUBECONFIG or ~/.kube/config.", "--kubeconfig"),
    "local": typer.Option("--local", help="Use no cluster, but this folder's own searches."),
}


def _read_cluster(given: dict[str, Any]) -> Cluster:
    return Cluster(**given)._replace(local=Path.cwd() if given["local"] else None)


def with_cluster(command: Command, **more_options: Any) -> Command:
    """Give a command kubectl's options, which it receives as a `Cluster` in its first parameter."""

    @wraps(command)
    def call(**arguments: Any) -> None:
        command(_read_cluster({key: arguments.pop(key) for key in _CLUSTER_OPTIONS}), **arguments)

    _, *parameters = signature(command).parameters.values()
    for name, each in (_CLUSTER_OPTIONS | more_options).items():
        kind = Annotated[bool | None, each] if name == "local" else Annotated[str | None, each]
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind))
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    call.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    return call
