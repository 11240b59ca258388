"""The public client."""

import os
import sys
import warnings
from collections.abc import Iterable, Mapping
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, SupportsFloat, TypeAlias

from sweeplet.api.experiment import Best, Experiment
from sweeplet.api.model import Json, Metadata
from sweeplet.api.names import RETRY_ANNOTATION, STOP_ANNOTATION
from sweeplet.api.policy import FailurePolicy, FailureRule, Timeouts
from sweeplet.api.search import Fidelity, Objective, Parameter, Sampler, Scheduler, Search, When
from sweeplet.api.spec import Budget, Checkpoints, ExperimentSpec, MetricPattern, Metrics
from sweeplet.api.trial import Answer, Trial
from sweeplet.api.units import format_duration
from sweeplet.formatting import format_cluster_flags
from sweeplet.operations import add as adding
from sweeplet.operations import clean as cleanup
from sweeplet.operations import restore as restoring
from sweeplet.operations import results
from sweeplet.operations import retry as parameter_retry
from sweeplet.operations import status as waiting
from sweeplet.operations.archive.reader import Archive
from sweeplet.operations.arguments import (
    is_several,
    read_count,
    read_dict,
    read_manifest,
    read_name,
    read_numbers,
    read_optional_count,
    read_optional_path,
    read_path,
    read_point,
    read_subjects,
    read_timeout,
    read_trial,
)
from sweeplet.operations.cluster import editing, requests
from sweeplet.operations.cluster.lookup import (
    find_experiment,
    find_trial,
    list_all_trials,
    list_trials,
    select_trials,
)
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.code import Bundle, apply_with_code, pack, replace_code
from sweeplet.operations.code.bundle import find_folder
from sweeplet.operations.cp import download
from sweeplet.operations.errors import ExperimentFailed, SweepletError
from sweeplet.operations.export import Tracker, export_to_tracker
from sweeplet.operations.export import archive as exporting
from sweeplet.operations.export.files import Wanted
from sweeplet.operations.failures import build_failures_json
from sweeplet.operations.logs.choice import TrialLogs
from sweeplet.operations.paths import expand_home
from sweeplet.operations.reproduce.in_cluster import run_in_cluster
from sweeplet.operations.reproduce.local import open_command
from sweeplet.operations.reproduce.objects import build_objects
from sweeplet.operations.reproduce.original import find_original
from sweeplet.operations.rerun import MAX_SEEDS, start_rerun
from sweeplet.terminal_text import one_line

if TYPE_CHECKING:
    import optuna
    import pandas

__all__ = [
    "Budget",
    "Checkpoints",
    "Client",
    "Experiment",
    "ExperimentFailed",
    "ExperimentSpec",
    "FailurePolicy",
    "FailureRule",
    "Fidelity",
    "Metadata",
    "MetricPattern",
    "Metrics",
    "Objective",
    "Parameter",
    "Sampler",
    "Scheduler",
    "Search",
    "SweepletError",
    "Timeouts",
    "Trial",
    "When",
]

_Name: TypeAlias = "str | Experiment | pandas.Series"
_Trial: TypeAlias = "int | str | Trial | pandas.Series"
_Path: TypeAlias = str | os.PathLike[str]


class _Cluster(NamedTuple):
    """As the caller named it, for the commands that the client suggests."""

    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None


class Client:
    """The Experiments of one namespace. It finds the cluster as kubectl does."""

    def __init__(
        self,
        kubeconfig: str | os.PathLike[str] | None = None,
        context: str | None = None,
        namespace: str | None = None,
    ) -> None:
        path = read_path(kubeconfig, "kubeconfig") if kubeconfig else None
        self._source: Session | Archive = Session(path, context, namespace)
        self._cluster = _Cluster(path, context, namespace)
        self._archive: str | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A client that reads what `sweeplet export` wrote, with no cluster."""
        client = cls.__new__(cls)
        client._archive = read_path(path, "the archive")
        client._source = Archive(client._archive)
        client._cluster = _Cluster()
        return client

    @property
    def _session(self) -> Session:
        if isinstance(self._source, Archive):
            place = self._source.place
            raise SweepletError(f"{place} can only be read. To go on, use sweeplet restore")
        return self._source

    @property
    def namespace(self) -> str:
        return self._source.namespace

    def experiment(self, name: "_Name | None" = None) -> Experiment:
        """The Experiment as it is now. With no name, the newest that is not a rerun."""
        return find_experiment(self._source, read_name(name))

    def trials(self, name: "_Name | None" = None) -> list[Trial]:
        """All of an Experiment's Trials, by number, and then its imported results."""
        return list_all_trials(self._source, self.experiment(name))

    def apply(
        self,
        experiment: Experiment | Mapping[str, Any],
        *,
        code: str | os.PathLike[str] | None = None,
    ) -> Experiment:
        """Create the Experiment or update it, as `kubectl apply` does. Sends the folder `code`."""
        return apply_with_code(self._session, read_manifest(experiment), _pack(code))[0]

    def wait(
        self,
        name: "_Name | None" = None,
        *,
        timeout: SupportsFloat | timedelta | None = None,
        progress: bool = False,
    ) -> Experiment:
        """Return the Experiment once it has Succeeded, or raise `ExperimentFailed`."""
        seconds = read_timeout(timeout)
        return waiting.wait(
            self._session, self.experiment(name), timeout=seconds, progress=progress
        )

    def suspend(self, name: _Name) -> Experiment:
        """Stop the running trials and start no more, until `resume`."""
        return editing.suspend(self._session, self.experiment(name).metadata.name)

    def resume(self, name: _Name) -> Experiment:
        """Go on with a suspended Experiment."""
        return editing.resume(self._session, self.experiment(name).metadata.name, _warn)

    def extend(
        self,
        name: _Name,
        *,
        trials: int | None = None,
        fidelity: int | None = None,
        duration: str | timedelta | None = None,
    ) -> Experiment:
        """Add this much to the budget, which reopens a finished Experiment."""
        if trials is None and fidelity is None and duration is None:
            raise SweepletError("say how much more, with trials, fidelity or duration")
        if isinstance(duration, timedelta):
            duration = format_duration(duration)
        return editing.extend(
            self._session,
            self.experiment(name).metadata.name,
            _warn,
            trials=read_optional_count(trials, "trials", least=1),
            fidelity=read_optional_count(fidelity, "fidelity", least=1),
            duration=None if duration is None else str(duration),
        )

    def retry(
        self,
        name: _Name,
        trials: "_Trial | Iterable[_Trial] | None" = None,
        *,
        reason: str | None = None,
        cause: str | None = None,
        overrides: Mapping[str, str | int | float] | None = None,
        parameters: "Mapping[str, Any] | pandas.Series | None" = None,
        code: str | os.PathLike[str] | None = None,
    ) -> dict[int, Answer]:
        """Run these trials again, or all the failed ones. Returns the operator's answers.

        `overrides` has the keys of the retry annotation. With `parameters`, new trials that have
        those values take the originals' place. `code` is a folder that replaces the Experiment's.
        """
        session, experiment = self._session, self.experiment(name)
        point = {} if parameters is None else read_point(parameters, experiment)
        changes = read_dict(overrides, "overrides")
        if isinstance(changes.get("seed"), float):
            changes["seed"] = read_count(changes["seed"], "seed")
        text = requests.build_retry_annotation(changes, with_parameters=bool(point))
        numbers = None if trials is None else read_numbers(trials, experiment)
        chosen = select_trials(session, experiment, numbers, reason=reason, cause=cause)
        if chosen and (bundle := _pack(code)):
            experiment = replace_code(session, experiment, bundle)
        elif code is not None:
            _warn("no trial is to be retried, so the code was not sent. Send it with apply")
        if point:
            parameter_retry.enqueue(session, experiment, chosen, point)
            return requests.send_requests(
                session, parameter_retry.select_failed(chosen), STOP_ANNOTATION, "true"
            )
        return requests.send_requests(session, chosen, RETRY_ANNOTATION, text)

    def stop(self, name: _Name, trials: "_Trial | Iterable[_Trial]") -> dict[int, Answer]:
        """Cancel these trials, or dismiss them if they have failed."""
        experiment = self.experiment(name)
        chosen = select_trials(self._session, experiment, read_numbers(trials, experiment))
        return requests.send_requests(self._session, chosen, STOP_ANNOTATION, "true")

    def logs(
        self, name: _Name, trial: _Trial, *, attempt: int | None = None, rank: int | None = None
    ) -> str:
        """What `sweeplet logs` prints. If that may not be the whole log, there is a warning."""
        found = find_trial(self._source, read_trial(trial, self.experiment(name)), None)
        attempt, rank = read_optional_count(attempt, "attempt"), read_optional_count(rank, "rank")
        with TrialLogs(self._source, found, note=warnings.warn, rank=rank) as reader:
            blocks = reader.read(*reader.choose_attempt(attempt, wait=False), follow=False)
            return "".join(f"{block}\n" for block in blocks)

    def reproduce(
        self,
        name: _Name,
        trial: _Trial,
        *,
        attempt: int | None = None,
        local: bool = False,
        code: _Path | None = None,
    ) -> int:
        """Run an attempt again as it was, apart from the search. Returns its exit code.

        Its output is printed. With `local` it runs on this machine, in the folder `code` if given.
        """
        if local not in (True, False):
            raise SweepletError("local is no folder. To run in one, pass local=True, code=folder")
        if code is not None and not local:
            raise SweepletError("code needs local=True. To try a fix in the cluster, use retry")
        if self._archive and not local:
            raise SweepletError(f"{self._archive} has no cluster to run in. Pass local=True")
        folder = None if code is None else find_folder(read_path(code, "code"))
        found = find_trial(self._source, read_trial(trial, self.experiment(name)), None)
        original = find_original(self._source, found, read_optional_count(attempt, "attempt"))
        if local:
            with open_command(self._source, original, folder) as command:
                for difference in (*original.differences, *command.differences):
                    _warn(difference)
                return command.run()
        objects = build_objects(self._session, original, self.namespace)
        for difference in (*original.differences, *objects.differences):
            _warn(difference)
        return run_in_cluster(self._session, original, objects, show=print, note=_note)

    def rerun(self, name: _Name, trial: _Trial, *, seeds: int = 5) -> Experiment:
        """Start an Experiment that trains this trial's point with new seeds, and return it."""
        search, count = self.experiment(name), read_count(seeds, "seeds", least=1, most=MAX_SEEDS)
        original = find_trial(self._session, read_trial(trial, search), None)
        return start_rerun(self._session, search, original, count, _warn)[0]

    def add(
        self,
        name: _Name,
        source: "_Path | pandas.DataFrame | pandas.Series | Iterable[Mapping[str, Any]]",
        *,
        columns: Mapping[str, str] | None = None,
        decimal: Literal[".", ","] | None = None,
        dry_run: bool = False,
    ) -> int:
        """Add earlier results, from a CSV file, an archive or a table. Returns how many are new."""
        from sweeplet.operations.results.dataframes import write_csv

        session, experiment = self._session, self.experiment(name)
        titles = read_dict(columns, "columns")
        if decimal not in (None, ".", ","):
            raise SweepletError(f"decimal must be '.' or ',', not {decimal!r:.40}")
        if isinstance(source, str | os.PathLike):
            label, data = os.fspath(source), adding.read_file(source)
        elif isinstance(source, Iterable) and not isinstance(source, bytes):
            label, data, decimal = "DataFrame", write_csv(source), decimal or "."
        else:
            raise SweepletError(f"source must be a path or a table, not {source!r:.60}")
        rows, _ = adding.read_rows(label, data, experiment, titles, decimal, _warn)
        selection = adding.plan_addition(session, experiment, Path(label).name, rows)
        left_out = "; ".join(f"{row.label}: {row.why}" for row in selection.left_out)
        if not (selection.new or selection.known):
            raise SweepletError(
                f"{label} has no result that fits {experiment.metadata.name}. {left_out}"
            )
        if left_out:
            _warn(f"left out {len(selection.left_out)} of the rows: {left_out}")
        if not dry_run:
            adding.create_trials(session, experiment, selection.new, _ignore)
        return len(selection.new)

    def clean(self, name: _Name, *, keep: int, dry_run: bool = False) -> list[int]:
        """Delete the files that are no longer needed, but for the best trials'. Returns whose."""
        session, experiment, keep = self._session, self.experiment(name), read_count(keep, "keep")
        folders = cleanup.find_folders(experiment, list_trials(session, experiment), keep)
        return sorted(
            folders if dry_run else cleanup.delete_folders(session, experiment, folders, keep)
        )

    def download(
        self,
        name: _Name,
        trial: _Trial,
        folder: _Path,
        *,
        image: str | None = None,
        user: int | None = None,
    ) -> Path:
        """Copy a trial's files, or with `all` every trial's, into the folder, and return that."""
        experiment, target = self.experiment(name), expand_home(read_path(folder, "folder"))
        is_all = isinstance(trial, str) and trial == "all"
        reference = "all" if is_all else read_trial(trial, experiment)
        user = read_optional_count(user, "user")
        download(
            self._source, experiment.metadata.name, reference, target, _warn, image=image, user=user
        )
        return target

    def export(
        self,
        name: "_Name | None" = None,
        output: _Path | None = None,
        *,
        to: "Literal['archive'] | Tracker" = "archive",
        logs: bool | None = None,
        files: Literal["best", "all", "none"] | None = None,
        image: str | None = None,
        user: int | None = None,
    ) -> str:
        """Write a search to an archive, to MLflow or for TensorBoard. Returns where it went.

        An archive holds the logs and the best trial's files, unless `logs` is False or `files` is
        "none".
        """
        experiment, place = self.experiment(name), read_optional_path(output, "output")
        user = read_optional_count(user, "user")
        wanted = Wanted(
            logs=None if logs is None else bool(logs), files=files, image=image, user=user
        )
        if files not in (None, "best", "all", "none"):
            raise SweepletError(f"files must be 'best', 'all' or 'none', not {files!r:.40}")
        if to != "archive":
            if logs or files in ("best", "all") or image or user is not None:
                raise SweepletError("only an archive holds logs and files. Leave those out")
            return export_to_tracker(self._source, experiment, to, place, _ignore).place
        path = expand_home(place or f"{experiment.metadata.name}.tar.gz")
        done = exporting.export(self._session, experiment.metadata.name, path, wanted, _ignore)
        for warning in done.list_warnings(wanted):
            _warn(warning)
        return str(path)

    def restore(
        self, path: _Path, *, image: str | None = None, user: int | None = None
    ) -> Experiment:
        """Make a search again from its archive, in this namespace, and let it go on."""
        user = read_optional_count(user, "user")
        with closing(Archive(read_path(path, "the archive"))) as archive:
            done = restoring.restore(self._session, archive, _ignore, image=image, user=user)
        for warning in done.warnings:
            _warn(warning)
        return self.experiment(archive.experiment)

    def best(self, name: "_Name | None" = None) -> Best:
        """The best trial, with its exact parameters. It is an error if there is none."""
        return results.find_best(self.experiment(name))

    def failures(self, name: "_Name | None" = None) -> list[Json]:
        """The failed trials by cause, as `sweeplet failures -o json` prints them."""
        experiment = self.experiment(name)
        failed = select_trials(self._source, experiment, None)
        flags = format_cluster_flags(*self._cluster)
        return build_failures_json(experiment, failed, flags, self._archive)

    def report(
        self, *names: "_Name | _Trial | Iterable[_Name | _Trial]", output: _Path | None = None
    ) -> Path:
        """Write the page of `sweeplet report`, and return its path. Several are compared."""
        from sweeplet.operations.report import open_report

        kubeconfig, context, _ = self._cluster
        report = open_report(
            self._source, read_subjects(names), kubeconfig=kubeconfig, context=context
        )
        return report.write(read_optional_path(output, "output"))

    def dataframe(
        self, name: "_Name | Iterable[_Name] | None" = None, *others: _Name
    ) -> "pandas.DataFrame":
        """One row for each trial, indexed by its number. Imported results come last, with 0.

        With several names or a list, the index begins with the Experiment's name.
        """
        from sweeplet.operations.results.dataframes import build_dataframe, join_dataframes

        searches = self._read_searches(name, others)
        return (
            join_dataframes(searches)
            if others or is_several(name)
            else build_dataframe(*searches[0])
        )

    def curves(
        self, name: "_Name | Iterable[_Name] | None" = None, *others: _Name
    ) -> "pandas.DataFrame":
        """One row for each stored point of each metric's learning curve."""
        from sweeplet.operations.results.dataframes import build_curves

        return build_curves(self._read_searches(name, others))

    def _read_searches(
        self, first: Any, others: Iterable[_Name]
    ) -> list[tuple[Experiment, list[Trial]]]:
        if not (names := [*(first if is_several(first) else [first]), *others]):
            raise SweepletError("the list of Experiments is empty. Name at least one")
        found = {each.metadata.name: each for each in map(self.experiment, names)}
        return [(each, list_all_trials(self._source, each)) for each in found.values()]

    def study(self, name: "_Name | None" = None) -> "optuna.Study":
        """A copy, in memory, of the trials that have a result or have failed."""
        experiment = self.experiment(name)
        return results.build_study(experiment, list_trials(self._source, experiment))

    def close(self) -> None:
        """Drop the connection now, rather than when the client is collected."""
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _pack(folder: str | os.PathLike[str] | None) -> Bundle | None:
    bundle = None if folder is None else pack(read_path(folder, "code"))
    if bundle and (left_out := bundle.describe_left_out()):
        warnings.warn(" ".join(left_out), stacklevel=3)
    return bundle


def _warn(message: str) -> None:
    warnings.warn(one_line(message, 2000), stacklevel=3)


def _note(message: str) -> None:
    print(one_line(message, 2000), file=sys.stderr)


def _ignore(*_: object) -> None:
    """In place of a progress bar."""
