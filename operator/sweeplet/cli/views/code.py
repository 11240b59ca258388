"""What a command says about the code that it sends."""

from collections.abc import Sequence

import typer

from sweeplet.api.experiment import Experiment
from sweeplet.formatting import format_count
from sweeplet.operations.code.bundle import Bundle, fold_names, format_names, format_size
from sweeplet.terminal_text import one_line


def print_sent(bundle: Bundle | None, experiment: Experiment) -> None:
    name, namespace = experiment.spec.code_name, experiment.metadata.namespace
    if bundle:
        print_contents(bundle, "Sent")
        _say(f"It is in the ConfigMap {name}. Whoever reads ConfigMaps in {namespace} can read it.")
    elif name:
        _say(
            f"No code was sent, so trials run the code in {name}. To replace that, use --code DIR. "
            "To run the image alone, set spec.code to null."
        )


def print_contents(bundle: Bundle, verb: str) -> None:
    amount = f"{format_count(len(bundle.files), 'file')}, {format_size(len(bundle.archive))}"
    _say(f"{verb} {amount} compressed: {format_names(fold_names(bundle.files))}")
    for line in bundle.describe_left_out():
        _say(line)


def print_new_search(earlier: Experiment, changed: Sequence[str]) -> None:
    name = earlier.metadata.name
    _say(
        f"This is a new search, since its code is not what {name} started with. "
        + (f"These files differ from that search's: {format_names(changed)}. " if changed else "")
        + f"To go on with that one, add --name {name}."
    )


def _say(line: str) -> None:
    typer.echo(one_line(line, 2000), err=True)
