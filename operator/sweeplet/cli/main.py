"""The command line. A command's module is imported only when it runs, to keep `--help` quick."""

import gc
import io
import os
import shlex
import sys
from contextlib import suppress
from importlib import import_module
from inspect import getdoc
from keyword import iskeyword
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from sweeplet.cli.options import with_cluster
from sweeplet.operations.cluster import Cluster
from sweeplet.own_output import noting_redirections

COMMANDS = {
    "run": "Start a search, from a manifest or from a command, and follow it to its end.",
    "list": "List the searches, with their progress, best value, hours and who started them.",
    "status": "Show progress, the best result, and what runs or has failed.",
    "failures": "Show the failed trials by cause, and how to retry each group.",
    "logs": "Print a trial's output: from its kept log, from its pod, or else its stored excerpt.",
    "best": "Show the best trial, its exact parameters and where its files are.",
    "results": "List every trial: best first as text, by number as CSV or JSON.",
    "report": "Write one HTML file with the plots, trials and failures, or serve it live.",
    "cp": "Copy a trial's files from its claim, its object store or an archive.",
    "retry": "Run trials again: by default, all the failed ones.",
    "stop": "Cancel trials, or dismiss failed ones.",
    "invalidate": "Withdraw results that should not count, or take that back.",
    "suspend": "Stop the running trials and start no more, until resume.",
    "resume": "Go on with a suspended Experiment.",
    "extend": "Add to the budget, which reopens a finished Experiment.",
    "add": "Add earlier results, for the sampler to learn from.",
    "confirm": "Train the leading points again on fresh seeds, and name the winner by their means.",
    "rerun": "Train one point again with new seeds, and show the mean and standard deviation.",
    "reproduce": "Run an attempt again as it was, without touching the search.",
    "export": "Write a search to one archive, or to MLflow or TensorBoard.",
    "restore": "Make a search again from its archive, in any cluster, and let it go on.",
    "clean": "Delete the files that a search no longer needs.",
    "check": "Validate an Experiment and preview its first trial, without a cluster.",
    "import": "Turn a Katib Experiment or a W&B sweep file into an Experiment.",
    "operator": "Run the operator, in a pod or against a kubeconfig.",
}


def load_command(name: str) -> Any:
    """Import a command's module, and build the command from its function."""
    from sweeplet.cli.messages import with_one_line_errors

    command = import_module(f"sweeplet.cli.commands.{name}{'_' * iskeyword(name)}").command
    single = typer.Typer(add_completion=False, rich_markup_mode=None)
    single.command(
        name,
        help=f"{COMMANDS[name]}\n\n{getdoc(command) or ''}",
        # Even with no `--`, the -n of a trial's command is not a namespace.
        context_settings={"allow_interspersed_args": name != "run"},
    )(with_one_line_errors(command))
    return typer.main.get_command(single)


class _LazyGroup(TyperGroup):
    """Lists each command by its summary alone, and loads only the one that is called."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for name, summary in COMMANDS.items():
            self.add_command(TyperCommand(name, short_help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, name and load_command(name), rest


app = typer.Typer(
    cls=_LazyGroup,
    pretty_exceptions_enable=False,
    # Help drawn by Rich takes several times as long to appear.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback(invoke_without_command=True)
@with_cluster
def _sweeplet(
    cluster: Cluster,
    invocation: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Hyperparameter search on Kubernetes that never loses a trial."""
    if version:
        from importlib import metadata

        typer.echo(f"sweeplet {metadata.version('sweeplet')}")
        raise typer.Exit
    if invocation.invoked_subcommand is None:
        typer.echo(invocation.get_help())
    # Options that come before a command's name are the defaults of its own.
    defaults = {key: value for key, value in cluster._asdict().items() if value is not None}
    invocation.default_map = dict.fromkeys(COMMANDS, defaults | {"local": bool(cluster.local)})


@noting_redirections()
def main() -> None:
    # Thousands of Trials are millions of objects, which the default searches too often.
    gc.set_threshold(20_000)
    is_plugin = Path(sys.argv[0]).name.startswith("kubectl-")
    name = "kubectl sweeplet" if is_plugin else "sweeplet"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        code = app(prog_name=name, standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        problem = " ".join(error.format_message().replace("Value error, ", "").split())
        where = getattr(getattr(error, "ctx", None), "command_path", name)
        full_stop = "" if problem.endswith((".", "?", "?)")) else "."
        typer.echo(f"error: {problem}{full_stop} See: {where} --help", err=True)
        code = error.exit_code
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            typer.echo(f"error: {error}", err=True)
        # Python would otherwise try the same write again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    sys.exit(code)


def complete_for_kubectl() -> None:
    """`kubectl_complete-sweeplet`: kubectl passes it the words, and reads one offer a line."""
    words = ["sweeplet", *(sys.argv[1:] or [""])]
    os.environ |= {
        "_SWEEPLET_COMPLETE": "complete_bash",
        "COMP_WORDS": shlex.join(words),
        "COMP_CWORD": str(len(words) - 1),
    }
    with suppress(SystemExit):
        app(args=[], prog_name="sweeplet")
    print(":0")
