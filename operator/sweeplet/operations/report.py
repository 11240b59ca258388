"""`report`: one page about some Experiments or trials, written to a file or served live."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from sweeplet.operations.arguments import expand_home
from sweeplet.operations.caller import Caller
from sweeplet.operations.cluster import Cluster
from sweeplet.operations.cluster.lookup import find_experiment, find_trial, list_trials
from sweeplet.operations.cluster.source import Source
from sweeplet.operations.errors import Missing, SweepletError, UsageError
from sweeplet.report import Feed, ReportServer
from sweeplet.report.view import Reading

_MAX_NAMES = 8
"""The page has a colour for each."""


def write_report(caller: Caller, names: Sequence[str], output: str | None) -> Path:
    feed, experiments = open_feed(caller, names)
    path = expand_home(output or f"{'-vs-'.join(experiments)[:200]}.html")
    try:
        path.write_bytes(feed.render().encode())
    except OSError as error:
        raise SweepletError(
            f"cannot write {path}: {error.strerror}. Name another file for the output"
        ) from None
    return path


def serve_report(caller: Caller, names: Sequence[str], port: int | None) -> None:
    """Print the address of a live page, and serve it until the user interrupts."""
    if port is not None and not 0 <= port <= 65535:
        raise UsageError(f"there is no port {port}. Use one from 1024 to 65535")
    feed, _ = open_feed(caller, names)
    try:
        server = ReportServer(feed, port=port or 0)
    except OSError as error:
        raise SweepletError(
            f"cannot listen on port {port or 0}: {error.strerror}. Choose another with --port"
        ) from None
    with server, suppress(KeyboardInterrupt):
        print(f"Live at {server.url} (Ctrl-C to stop)", flush=True)
        server.serve_forever()


def open_feed(caller: Caller, names: Sequence[str]) -> tuple[Feed, list[str]]:
    """Return the page's data and its Experiments' names. With no name, it is the newest's."""
    if len(names) > _MAX_NAMES:
        raise SweepletError(
            f"a report compares at most {_MAX_NAMES} Experiments or trials. Name fewer"
        )
    source = caller.source
    experiments, trials = _resolve(source, names)

    # By name from here on, so that a live page does not jump to a newer Experiment.
    def fetch(name: str) -> Reading:
        return (found := find_experiment(source, name)), list_trials(source, found)

    # The page's commands may be run from any directory.
    kubeconfig, context, *_ = caller.cluster or Cluster()
    kubeconfig = kubeconfig and str(expand_home(kubeconfig).absolute())
    archive = caller.archive and str(expand_home(caller.archive).absolute())
    feed = Feed(
        *(partial(fetch, name) for name in experiments),
        chosen=trials,
        missing=(Missing,),
        cluster_flags=Cluster(kubeconfig, context).flags,
        archive=archive,
        now=source.now,
    )
    return feed, experiments


def _resolve(source: Source, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The names of the Experiments to show, and of the trials to compare."""
    if not names:
        return [find_experiment(source, None).metadata.name], []
    experiments: list[str] = []
    trials = []
    for name in names:
        try:
            experiments.append(find_experiment(source, name).metadata.name)
        except Missing as no_experiment:
            try:
                trial = find_trial(source, name, experiments[-1] if experiments else None)
            except Missing as no_trial:
                raise (no_trial if name.isdecimal() else no_experiment) from None
            if trial.is_imported:
                raise SweepletError(
                    f"{name} is an imported result, which reports leave out. Name a trial that ran"
                ) from None
            experiments.append(trial.spec.experiment)
            trials.append(trial.metadata.name)
    return list(dict.fromkeys(experiments)), list(dict.fromkeys(trials))
