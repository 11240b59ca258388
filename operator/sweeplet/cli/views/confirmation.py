"""Ties with the best trial, and the verdict of a confirmation, as text."""

from collections.abc import Iterator

from rich.console import RenderableType

from sweeplet.api.experiment import Contender, Experiment
from sweeplet.api.search import MAX_FRESH_SEEDS
from sweeplet.cli.views.terminal import make_table, render_command, render_text
from sweeplet.formatting import format_value
from sweeplet.operations.caller import Caller
from sweeplet.operations.confirm import read_ties
from sweeplet.results.confirmation import describe_confirmation, format_interval
from sweeplet.results.contenders import describe_ties, would_confirming_help


def render_ties(caller: Caller, experiment: Experiment) -> Iterator[RenderableType]:
    """Name the trials that are tied with the best, and give the command that settles it."""
    if ties := read_ties(caller, experiment):
        yield from ("", render_text(describe_ties(experiment.spec, ties), "yellow"))
        if would_confirming_help(experiment.spec) and not caller.archive:
            command = f"sweeplet confirm {experiment.metadata.name}{caller.cluster_flags}"
            yield render_command(command, label="To settle it on fresh seeds: ")


def render_contenders(caller: Caller, experiment: Experiment) -> Iterator[RenderableType]:
    """Show a confirmation's contenders and its verdict, if there is a confirmation."""
    if (confirmation := experiment.status.confirmation) is None:
        return
    confirmed = experiment.status.confirmed

    def judge(each: Contender) -> str:
        if each not in confirmed:
            return "ruled out" if each.ruled_out else ""
        if not confirmation.contenders[1:]:
            return "no rival"
        return "winner" if each == confirmed[0] else "tied" if each.tied else "behind"

    table = make_table("CONTENDER", "IN SEARCH", "MEAN", "STD", "95% INTERVAL", "SEEDS", "VERDICT")
    for each in confirmation.contenders:
        values = map(format_value, (each.observed, each.mean, each.standard_deviation))
        cells = (each.trial, *values, format_interval(each.interval), str(each.seeds))
        table.add_row(*(render_text(cell or "-") for cell in cells), render_text(judge(each)))
    yield from ("", table, "", render_text(describe_confirmation(experiment.spec, confirmation)))
    is_tied = any(each.tied for each in confirmed)
    if is_tied and confirmed[0].seeds < MAX_FRESH_SEEDS and not caller.archive:
        seeds = min(2 * confirmed[0].seeds, MAX_FRESH_SEEDS)
        command = f"sweeplet confirm {experiment.metadata.name} --seeds {seeds}"
        yield render_command(command + caller.cluster_flags, label="To add seeds: ")
