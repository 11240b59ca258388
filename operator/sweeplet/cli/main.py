"""The command line. Each command imports what it needs when it runs, to keep `--help` quick."""

import gc
import io
import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from sweeplet.cli.commands.add import add
from sweeplet.cli.commands.best import best
from sweeplet.cli.commands.check.command import check
from sweeplet.cli.commands.clean import clean
from sweeplet.cli.commands.cp import cp
from sweeplet.cli.commands.export import export
from sweeplet.cli.commands.extend import extend
from sweeplet.cli.commands.failures import failures
from sweeplet.cli.commands.import_ import import_
from sweeplet.cli.commands.logs import logs
from sweeplet.cli.commands.operator import operator
from sweeplet.cli.commands.report import report
from sweeplet.cli.commands.reproduce import reproduce
from sweeplet.cli.commands.rerun import rerun
from sweeplet.cli.commands.restore import restore
from sweeplet.cli.commands.results import results
from sweeplet.cli.commands.resume import resume
from sweeplet.cli.commands.retry import retry
from sweeplet.cli.commands.run import run
from sweeplet.cli.commands.status import status
from sweeplet.cli.commands.stop import stop
from sweeplet.cli.commands.suspend import suspend
from sweeplet.cli.options import Context, Kubeconfig, Namespace
from sweeplet.own_output import noting_redirections

_COMMANDS = {
    command.__name__.rstrip("_"): command
    for command in (
        *(run, status, failures, logs, best, results, report, cp),
        *(retry, stop, suspend, resume, extend, add, rerun, reproduce),
        *(export, restore, clean),
        *(check, import_, operator),
    )
}

app = typer.Typer(
    pretty_exceptions_enable=False,
    # Help drawn by Rich takes several times as long to appear.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


@app.callback(invoke_without_command=True)
def _sweeplet(
    invocation: typer.Context,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Hyperparameter search on Kubernetes that never loses a trial."""
    if version:
        from importlib import metadata

        typer.echo(f"sweeplet {metadata.version('sweeplet')}")
        raise typer.Exit
    if invocation.invoked_subcommand is None:
        typer.echo(invocation.get_help())
    given = {"namespace": namespace, "context": context, "kubeconfig": kubeconfig}
    defaults = {key: value for key, value in given.items() if value is not None}
    invocation.default_map = dict.fromkeys(_COMMANDS, defaults)


for _name, _command in _COMMANDS.items():
    app.command(
        _name,
        short_help=(_command.__doc__ or "").partition("\n")[0],
        # Even with no `--`, the -n of a trial's command is not a namespace.
        context_settings={"allow_interspersed_args": _command is not run},
    )(_command)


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
