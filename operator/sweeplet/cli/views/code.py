"""What a command says about the code that it sends."""

from collections import Counter
from collections.abc import Sequence

import typer

from sweeplet.api.experiment import Experiment
from sweeplet.client.code.bundle import Bundle, format_size
from sweeplet.client.code.selection import IGNORE_FILE
from sweeplet.formatting import format_count
from sweeplet.terminal_text import one_line

_MOST_NAMES = 12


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
    tops = Counter("".join(name.partition("/")[:2]) for name in bundle.files)
    names = [f"{top} ({count})" if top.endswith("/") else top for top, count in tops.items()]
    amount = f"{format_count(len(bundle.files), 'file')}, {format_size(len(bundle.archive))}"
    _say(f"{verb} {amount} compressed: {_join(names)}")
    if bundle.secrets:
        _say(
            f"Held back as secrets: {_join(bundle.secrets)}. "
            f"To send one, add !NAME to {IGNORE_FILE}."
        )
    if bundle.outside_links:
        _say(f"Left out, as links that leave the folder: {_join(bundle.outside_links)}")


def _join(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more} more" if more > 0 else "")


def _say(line: str) -> None:
    typer.echo(one_line(line, 2000), err=True)
