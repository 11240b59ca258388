"""The report of the Experiments and trials that a user names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sweeplet.formatting import format_cluster_flags
from sweeplet.operations.archive.reader import Archive
from sweeplet.operations.cluster.lookup import find_experiment, find_trial, list_trials
from sweeplet.operations.cluster.source import Source
from sweeplet.operations.errors import Missing, SweepletError
from sweeplet.operations.paths import expand_home
from sweeplet.report import Feed
from sweeplet.report.view import Reading

_MAX_NAMES = 8
"""The page has a colour for each."""


@dataclass(frozen=True)
class Report:
    feed: Feed
    file_name: str

    def write(self, output: str | None) -> Path:
        path = expand_home(output or self.file_name)
        try:
            path.write_bytes(self.feed.render().encode())
        except OSError as error:
            raise SweepletError(
                f"cannot write {path}: {error.strerror}. Name another file for the output"
            ) from None
        return path


def open_report(
    source: Source, names: Sequence[str], *, kubeconfig: str | None, context: str | None
) -> Report:
    """With no name, it is the newest Experiment's."""
    if len(names) > _MAX_NAMES:
        raise SweepletError(
            f"a report compares at most {_MAX_NAMES} Experiments or trials. Name fewer"
        )
    experiments, trials = _resolve(source, names)

    # By name from here on, so that a live page does not jump to a newer Experiment.
    def fetch(name: str) -> Reading:
        return (found := find_experiment(source, name)), list_trials(source, found)

    # The page's commands may be run from any directory.
    kubeconfig = kubeconfig and str(expand_home(kubeconfig).absolute())
    archive = str(expand_home(source.place).absolute()) if isinstance(source, Archive) else None
    feed = Feed(
        *(partial(fetch, name) for name in experiments),
        chosen=trials,
        missing=(Missing,),
        cluster_flags=format_cluster_flags(kubeconfig, context, None),
        archive=archive,
        now=source.now,
    )
    return Report(feed, f"{'-vs-'.join(experiments)[:200]}.html")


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
