"""Sweeplet from Python. The names in `__all__` are public, and no other module's are.

Each method reads its arguments and calls the same operation as the command for that verb.
"""

import contextlib
import json
import os
import shlex
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, SupportsFloat, TypeAlias

from sweeplet.api.experiment import Best, Confirmation, Experiment
from sweeplet.api.model import Json, Metadata
from sweeplet.api.plain import to_plain
from sweeplet.api.policy import FailurePolicy, FailureRule, Timeouts
from sweeplet.api.search import (
    MAX_CONTENDERS,
    MAX_FRESH_SEEDS,
    Fidelity,
    Objective,
    Parameter,
    Sampler,
    Scheduler,
    Search,
    When,
)
from sweeplet.api.spec import Budget, Checkpoints, ExperimentSpec, MetricPattern, Metrics, Notify
from sweeplet.api.trial import Answer, Trial
from sweeplet.api.units import format_duration
from sweeplet.manifests import Source
from sweeplet.operations.add import add
from sweeplet.operations.arguments import (
    expand_home,
    is_several,
    read_count,
    read_dict,
    read_endings,
    read_flags,
    read_hours,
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
    read_words,
)
from sweeplet.operations.best import find_best, find_lineage
from sweeplet.operations.caller import Caller
from sweeplet.operations.check import check
from sweeplet.operations.clean import clean
from sweeplet.operations.clean.abandoned_folders import clean_store
from sweeplet.operations.cluster import Cluster
from sweeplet.operations.cluster.lookup import find_experiment, list_trials
from sweeplet.operations.cluster.requests import NoSuchFailure, TrialChoice
from sweeplet.operations.code.bundle import find_folder
from sweeplet.operations.confirm import confirm, list_tied, read_ties, require_verdict
from sweeplet.operations.cp import copy_files
from sweeplet.operations.delete import delete
from sweeplet.operations.errors import ExperimentFailed, SweepletError
from sweeplet.operations.evaluate import evaluate
from sweeplet.operations.export import Destination, export
from sweeplet.operations.export.files import Wanted
from sweeplet.operations.extend import extend
from sweeplet.operations.failures import list_failures
from sweeplet.operations.import_ import import_file
from sweeplet.operations.invalidate import MAX_RERUNS, invalidate
from sweeplet.operations.list_ import SearchSummary, list_experiments, list_searches
from sweeplet.operations.logs import IncompleteLog, read_logs
from sweeplet.operations.report import serve_report, write_report
from sweeplet.operations.reproduce import reproduce
from sweeplet.operations.rerun import MAX_SEEDS, rerun
from sweeplet.operations.restore import restore
from sweeplet.operations.results import read_results
from sweeplet.operations.retry import retry
from sweeplet.operations.run import preview_command, read_manifest_file, run_command, run_manifest
from sweeplet.operations.status import wait
from sweeplet.operations.stop import stop
from sweeplet.operations.suspend import resume, suspend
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
    "Notify",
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


class Client:
    """The Experiments of one namespace. It finds the cluster as kubectl does.

    An Experiment is given as its name, an `Experiment` or a row of its table. Where it is optional,
    the default is the newest that is not a rerun. A trial is given as its number, its name,
    `"best"`, a `Trial` or a row. Every error is a `SweepletError`, and what a command prints as a
    warning is a Python warning.

    Args:
        kubeconfig: By default `$KUBECONFIG`, the pod's account or `~/.kube/config`.
        context: The kubeconfig context to use.
        namespace: By default the context's.

    Example:
        >>> with Client(namespace="ml") as client:
        ...     print(client.best("digits").parameters)
    """

    def __init__(
        self,
        kubeconfig: _Path | None = None,
        context: str | None = None,
        namespace: str | None = None,
    ) -> None:
        path = read_path(kubeconfig, "kubeconfig") if kubeconfig else None
        self._open(Cluster(path, context, namespace), None)

    @classmethod
    def load(cls, path: _Path) -> Self:
        """Return a client that reads an archive, with no cluster.

        Args:
            path: What `export` wrote.

        Example:
            >>> Client.load("digits.tar.gz").dataframe()
        """
        client = cls.__new__(cls)
        client._open(None, read_path(path, "the archive"))
        return client

    @classmethod
    def local(cls, folder: _Path = ".") -> Self:
        """Return a client whose searches run on this machine, with no cluster.

        Trials run while this program does. `close` stops them, and `wait` goes on with a search.

        Args:
            folder: The one with the trials' code. The searches are kept in its `.sweeplet/`.

        Example:
            >>> client = Client.local()
            >>> client.wait(client.run("python train.py --lr~uniform(0,1)", minimize="loss"))
        """
        client = cls.__new__(cls)
        client._open(Cluster(local=find_folder(read_path(folder, "folder"))), None)
        return client

    def _open(self, cluster: Cluster | None, archive: str | None) -> None:
        self._caller = _Program(cluster, archive)
        self._source = self._caller.source

    @property
    def namespace(self) -> str:
        """The namespace that this client works in."""
        return self._source.namespace

    @staticmethod
    def check(
        experiment: Experiment | Mapping[str, Any] | _Path,
        *,
        log: _Path | None = None,
        metrics_file: _Path | None = None,
        local: bool = False,
    ) -> Json:
        """Validate an Experiment and preview its first trial, without a cluster.

        Args:
            experiment: A model, a manifest as a dict, or the path of a file.
            log: A file with a trial's output, to see what would be read from it.
            metrics_file: A sample of `metrics.file`, to the same end.
            local: Also refuse what only a cluster can do.

        Returns:
            What `sweeplet check -o json` prints. An invalid Experiment makes its `ok` false.

        Example:
            >>> Client.check("experiment.yaml", log="train.log")["ok"]
            True
        """
        manifest: str | Source
        if isinstance(experiment, str | os.PathLike):
            manifest = _locate(experiment, "experiment")
        else:
            manifest = Source("the manifest", json.dumps(read_manifest(experiment), default=str))
        return check(
            manifest,
            log=None if log is None else _locate(log, "log"),
            metrics_file=None if metrics_file is None else _locate(metrics_file, "metrics_file"),
            local=local,
        )

    @staticmethod
    def import_file(
        file: _Path, *, image: str | None = None, name: str | None = None
    ) -> list[Json]:
        """Convert a Katib or W&B file, without a cluster. Each change of meaning is a warning.

        Args:
            file: A Katib Experiment or a W&B sweep, as YAML or JSON.
            image: The trial's image. A W&B sweep needs it.
            name: The Experiment's name. By default the file's own.

        Returns:
            A manifest for each search in the file.

        Example:
            >>> (manifest,) = Client.import_file("sweep.yaml", image="example.com/train:1")
            >>> client.apply(manifest)
        """
        conversion = import_file(_locate(file, "file"), name=name, image=image)
        for warning in conversion.warnings:
            _warn(warning)
        return conversion.manifests

    def apply(
        self,
        experiment: Experiment | Mapping[str, Any] | _Path,
        *,
        code: _Path | None = None,
        requirements: _Path | None = None,
    ) -> Experiment:
        """Create the Experiment or update it, as `kubectl apply` does, and return it.

        Args:
            experiment: A model, a manifest as a dict, or the path of a file.
            code: A folder to send, to be the trials' working directory.
            requirements: A file in it for pip to install. `code` is then `"."` by default.

        Example:
            >>> client.wait(client.apply("experiment.yaml", code="src"))
        """
        if isinstance(experiment, str | os.PathLike):
            manifest = read_manifest_file(self._caller, _locate(experiment, "experiment"))
        else:
            manifest = read_manifest(experiment)
        return run_manifest(self._caller, manifest, **_read_sent(code, requirements))

    def run(
        self,
        command: str | Sequence[str],
        *,
        image: str | None = None,
        minimize: str | Sequence[str] | None = None,
        maximize: str | Sequence[str] | None = None,
        metric: str | Sequence[str] | None = None,
        trials: int | None = None,
        gpu_hours: float | None = None,
        cpu_hours: float | None = None,
        name: str | None = None,
        parallelism: int | None = None,
        sampler: str | None = None,
        scheduler: str | None = None,
        fidelity: str | None = None,
        env: Mapping[str, object] | None = None,
        timeout: str | float | timedelta | None = None,
        claim: str | None = None,
        url: str | None = None,
        no_logs: bool = False,
        gpus: int | None = None,
        memory: str | None = None,
        cpu: str | float | None = None,
        node_selector: Mapping[str, str] | None = None,
        keep_entrypoint: bool = False,
        workers: bool = False,
        concurrency: int | None = None,
        notify: str | None = None,
        code: _Path | None = None,
        requirements: _Path | None = None,
        dry_run: bool = False,
    ) -> Experiment:
        """Start a search from a command, with no manifest, and return it for you to `wait` on.

        Args:
            command: What each trial runs, as words or as one line. A word such as
                `--lr~loguniform(1e-5,1e-1)` is a parameter, as in `sweeplet run`.
            image: The image to run in. A local search needs none, and nor do `requirements`.
            minimize: The metric or metrics that should be low.
            maximize: The metric or metrics that should be high.
            metric: Another metric to record, or several.
            trials: How many run in all. By default 20, unless there is a budget of hours.
            gpu_hours: Search until so many GPU-hours are used.
            cpu_hours: Search until so many CPU-hours are used.
            name: By default the script's, with a hash of the search.
            parallelism: How many run at once. By default 1, or `concurrency`.
            sampler: What chooses the parameters, such as `"TPE"`.
            scheduler: What decides how far each trial trains, such as `"ASHA"`.
            fidelity: The least and the most that a trial trains, such as `"epoch=1..27"`.
            env: Variables for each trial.
            timeout: How long one attempt may run, such as `"2h"`. A number is seconds.
            claim: Keep checkpoints and logs on this claim.
            url: Or in an object store, such as `"s3://bucket/prefix"`.
            no_logs: Keep no logs in the store.
            gpus: NVIDIA GPUs for each trial.
            memory: Each trial's request and limit, such as `"8Gi"`.
            cpu: Each trial's request, such as 2 or `"500m"`.
            node_selector: Run only on nodes with these labels.
            keep_entrypoint: Pass the command to the image's entrypoint, instead of replacing it.
            workers: Run many trials in each pod.
            concurrency: How many trials each worker runs at once, on its one set of resources.
            notify: A Secret whose key `url` is a webhook, to tell of an end, a halt or a hang.
            code: A folder to send, to be the trials' working directory.
            requirements: A file in it for pip to install. `code` is then `"."` by default.
            dry_run: Return the Experiment without creating it.

        Example:
            >>> command = "python train.py --lr~loguniform(1e-5,1e-1)"
            >>> client.wait(client.run(command, image="python:3.12", minimize="loss", code="."))
        """
        try:
            words = read_words(
                shlex.split(command) if isinstance(command, str) else command, "command"
            )
        except ValueError as error:
            raise SweepletError(
                f"cannot split the command: {error}. Give a list of words"
            ) from None
        flags = read_flags(
            image=image,
            minimize=minimize,
            maximize=maximize,
            metric=metric,
            trials=trials,
            gpu_hours=gpu_hours,
            cpu_hours=cpu_hours,
            name=name,
            parallelism=parallelism,
            sampler=sampler,
            scheduler=scheduler,
            fidelity=fidelity,
            env=env,
            timeout=timeout,
            claim=claim,
            url=url,
            no_logs=no_logs,
            gpus=gpus,
            memory=memory,
            cpu=cpu,
            node_selector=node_selector,
            keep_entrypoint=keep_entrypoint,
            workers=workers,
            concurrency=concurrency,
            notify=notify,
        )
        sent = _read_sent(code, requirements)
        if dry_run:
            return Experiment.from_api(preview_command(self._caller, words, flags, **sent))
        return run_command(self._caller, words, flags, **sent)

    def tune(
        self,
        function: Callable[..., object],
        space: Mapping[str, Any],
        *,
        code: _Path | None = None,
        requirements: _Path | None = None,
        keep_results: bool = False,
        allow_secrets: bool = False,
        wait: bool = True,
        progress: bool = True,
        **options: Any,
    ) -> Experiment:
        """Search over a function's arguments on workers, wait, and return the Experiment.

        The same call goes on with the same search, unless the function or its data has changed.

        Args:
            function: It takes the parameters by name, or as one dict. It returns the first
                objective, or a dict of metrics, and may use `sweeplet.trial`.
            space: For each parameter, a distribution as in `run`, a list of choices, or a dict
                of its fields.
            code: A folder to send, for the files that the function reads. Its modules are sent
                anyway.
            requirements: A file for pip to install.
            keep_results: With `name`, go on with the results of an earlier function.
            allow_secrets: Send the function though it seems to hold a secret.
            wait: If false, return as soon as the search has started.
            progress: Keep one line up to date on stderr.
            **options: Those of `run`, such as `minimize`, `trials` and `parallelism`. `image` is
                by default the stock one of this Python. With `trials=0`, only `evaluate` runs any.

        Raises:
            ExperimentFailed: It failed or halted, or the image cannot load the function.

        Example:
            >>> space = {"lr": "loguniform(1e-5,1e-1)", "width": [64, 128]}
            >>> client.best(client.tune(objective, space, minimize="loss", trials=30)).parameters
        """
        from sweeplet.operations.tune import read_options, tune

        return tune(
            self._caller,
            function,
            space,
            read_options(options),
            **_read_sent(code, requirements),
            keep_results=keep_results,
            allow_secrets=allow_secrets,
            waits=wait,
            progress=progress,
        )

    def evaluate(
        self,
        name: _Name,
        points: "Iterable[Mapping[str, Any]] | pandas.DataFrame",
        *,
        progress: bool = False,
    ) -> list[Trial]:
        """Run these points on top of the budget, wait, and return the Trial of each, failed or not.

        Args:
            name: The Experiment.
            points: The parameters of each. A point that has had a trial is not run again.
            progress: Keep one line up to date on stderr.

        Raises:
            ExperimentFailed: It halted before all of them had run.

        Example:
            >>> [each.status.value for each in client.evaluate("digits", [{"lr": 0.01}])]
        """
        experiment = self.experiment(name)
        plain = to_plain(list(points) if isinstance(points, Iterator) else points)
        if not isinstance(plain, list):
            raise SweepletError("points must be a list of dicts, or a table")
        given = [read_point(each, experiment) for each in plain]
        return evaluate(self._caller, experiment, given, progress=progress)

    def experiments(self) -> list[Experiment]:
        """Return every Experiment in the namespace, oldest first.

        Example:
            >>> {each.metadata.name: each.status.phase for each in client.experiments()}
        """
        return list_experiments(self._caller)

    def searches(self, *, all_namespaces: bool = False) -> list[SearchSummary]:
        """Return the rows of `sweeplet list`, oldest first.

        Args:
            all_namespaces: List those of every namespace.

        Example:
            >>> [(each.name, each.gpu_hours, each.started_by) for each in client.searches()]
        """
        return list_searches(self._caller, all_namespaces=all_namespaces)

    def experiment(self, name: "_Name | None" = None) -> Experiment:
        """Return the Experiment as it is now.

        Args:
            name: The Experiment.

        Example:
            >>> client.experiment("digits").status.trials.failed
        """
        return find_experiment(self._source, read_name(name))

    def trials(self, name: "_Name | None" = None) -> list[Trial]:
        """Return an Experiment's Trials by number, and then its imported results.

        Args:
            name: The Experiment.

        Example:
            >>> [trial.status.value for trial in client.trials("digits")]
        """
        return read_results(self._caller, read_name(name))[1]

    def wait(
        self,
        name: "_Name | None" = None,
        *,
        timeout: SupportsFloat | timedelta | None = None,
        progress: bool = False,
    ) -> Experiment:
        """Wait until the Experiment has succeeded, and return it.

        Args:
            name: The Experiment.
            timeout: In seconds, or a `timedelta`. Its error is also a `TimeoutError`.
            progress: Keep one line up to date on stderr.

        Raises:
            ExperimentFailed: It failed, halted or is invalid.

        Example:
            >>> client.wait("digits", timeout=3600, progress=True)
        """
        return wait(self._caller, read_name(name), timeout=read_timeout(timeout), progress=progress)

    def suspend(self, name: _Name) -> Experiment:
        """Stop the running trials and start no more, until `resume`. Return the Experiment.

        Args:
            name: The Experiment.

        Example:
            >>> client.suspend("digits")
        """
        return suspend(self._caller, read_name(name))

    def resume(self, name: _Name) -> Experiment:
        """Go on with a suspended Experiment, and return it.

        Args:
            name: The Experiment.

        Example:
            >>> client.wait(client.resume("digits"))
        """
        return resume(self._caller, read_name(name))

    def extend(
        self,
        name: _Name,
        *,
        trials: int | None = None,
        fidelity: int | None = None,
        duration: str | timedelta | None = None,
        gpu_hours: float | None = None,
        cpu_hours: float | None = None,
    ) -> Experiment:
        """Add to the budget, which reopens a finished Experiment, and return it.

        Args:
            name: The Experiment.
            trials: More trials.
            fidelity: More training, such as epochs.
            duration: More time, as text such as `"2h"` or as a `timedelta`.
            gpu_hours: More GPU-hours.
            cpu_hours: More CPU-hours.

        Example:
            >>> client.wait(client.extend("digits", trials=20))
        """
        if isinstance(duration, timedelta):
            duration = format_duration(duration)
        return extend(
            self._caller,
            read_name(name),
            trials=read_optional_count(trials, "trials", least=1),
            fidelity=read_optional_count(fidelity, "fidelity", least=1),
            duration=None if duration is None else str(duration),
            gpu_hours=read_hours(gpu_hours, "gpu_hours"),
            cpu_hours=read_hours(cpu_hours, "cpu_hours"),
        )

    def delete(self, name: str | Experiment) -> None:
        """Delete an Experiment with its Trials, and wait until it is gone. Files in a store stay.

        Args:
            name: Its name or the `Experiment`. A trial or a row does not stand for it here.

        Example:
            >>> client.export("digits")
            >>> client.delete("digits")
        """
        delete(self._caller, name.metadata.name if isinstance(name, Experiment) else name)

    def retry(
        self,
        name: _Name,
        trials: "_Trial | Iterable[_Trial] | None" = None,
        *,
        reason: str | None = None,
        cause: str | None = None,
        overrides: Mapping[str, str | int | float] | None = None,
        parameters: "Mapping[str, Any] | pandas.Series | None" = None,
        code: _Path | None = None,
        dry_run: bool = False,
    ) -> dict[int, Answer]:
        """Run trials again.

        Args:
            name: The Experiment.
            trials: One or several. By default all that have failed.
            reason: Only failures such as `"OutOfMemory"`.
            cause: Only one group of `failures`.
            overrides: The keys of the retry annotation, such as `memory` and `env.DEBUG`.
            parameters: Enqueue new trials with these values, and dismiss the failed originals.
            code: A folder that replaces the code of the whole Experiment.
            dry_run: Change nothing, and only show who would be asked.

        Returns:
            The operator's answers by trial number. A refusal is no error, so check `accepted`.

        Example:
            >>> client.retry("digits", reason="OutOfMemory", overrides={"memory": "2Gi"})
        """
        point = {} if parameters is None else read_point(parameters, self.experiment(name))
        changes = read_dict(overrides, "overrides")
        if isinstance(changes.get("seed"), float):
            changes["seed"] = read_count(changes["seed"], "seed")
        choice, folder = self._choose(name, trials, reason, cause), read_optional_path(code, "code")
        with _warn_if_none_match():
            return retry(
                self._caller,
                choice,
                overrides=changes,
                parameters=point,
                code=folder,
                dry_run=dry_run,
            )[1]
        return {}

    def stop(
        self,
        name: _Name,
        trials: "_Trial | Iterable[_Trial] | None" = None,
        *,
        reason: str | None = None,
        cause: str | None = None,
        dry_run: bool = False,
    ) -> dict[int, Answer]:
        """Cancel trials, or dismiss them if they have failed. Return answers as `retry` does.

        Args:
            name: The Experiment.
            trials: One or several. Without it, `reason` or `cause` selects from the failed ones.
            reason: Only failures such as `"Diverged"`.
            cause: Only one group of `failures`.
            dry_run: Change nothing, and only show who would be asked.

        Example:
            >>> client.stop("digits", [3, 7])
        """
        with _warn_if_none_match():
            return stop(self._caller, self._choose(name, trials, reason, cause), dry_run=dry_run)
        return {}

    def invalidate(
        self,
        name: _Name,
        trials: "_Trial | Iterable[_Trial] | None" = None,
        *,
        rerun: int = 0,
        undo: bool = False,
        dry_run: bool = False,
    ) -> dict[str, Answer]:
        """Withdraw results, so that they are never best. Return the answers by Trial name.

        Args:
            name: The Experiment.
            trials: One or several, or text such as `"1-20"`, `"v1"`, `"outdated"` or `"imported"`.
            rerun: Train so many of the best of these points again, outside the budget.
            undo: Let these results count again.
            dry_run: Change nothing, and only show who would be asked.

        Example:
            >>> client.invalidate("digits", "v1", rerun=3)
        """
        if not (trials is None or isinstance(trials, str)):
            trials = ",".join(read_endings(trials, self.experiment(name)))
            if not trials:
                return {}
        count = read_count(rerun, "rerun", most=MAX_RERUNS)
        return invalidate(
            self._caller, read_name(name), trials, rerun=count, undo=undo, dry_run=dry_run
        )

    def logs(
        self,
        name: _Name,
        trial: _Trial,
        *,
        attempt: int | None = None,
        all_attempts: bool = False,
        rank: int | None = None,
        image: str | None = None,
        user: int | None = None,
    ) -> str:
        """Return a trial's output. If that may not be the whole log, there is a warning.

        Args:
            name: The Experiment.
            trial: The trial.
            attempt: By default the latest.
            all_attempts: Every attempt in turn, each under a heading.
            rank: Which pod. By default the one that failed, or `metrics.rank`.
            image: For a claim, one that has sh, sleep and tar. By default the trial's.
            user: For a claim, act as this user. By default the trial's.

        Example:
            >>> print(client.logs("digits", "best"))
        """
        blocks: list[str] = []
        with suppress(IncompleteLog):
            blocks += self._read_logs(
                name, trial, attempt, rank, image, user, all_attempts=all_attempts
            )
        return "".join(f"{block}\n" for block in blocks)

    def follow_logs(
        self,
        name: _Name,
        trial: _Trial,
        *,
        attempt: int | None = None,
        rank: int | None = None,
        image: str | None = None,
        user: int | None = None,
    ) -> Iterator[str]:
        """Wait for an attempt to start, and yield its lines, without newlines, until it ends.

        Args:
            name: The Experiment.
            trial: The trial.
            attempt: By default the latest.
            rank: Which pod. By default the one that failed, or `metrics.rank`.
            image: For a claim, one that has sh, sleep and tar. By default the trial's.
            user: For a claim, act as this user. By default the trial's.

        Example:
            >>> for line in client.follow_logs("digits", 1):
            ...     print(line)
        """
        blocks = self._read_logs(name, trial, attempt, rank, image, user, follow=True)
        return (line for block in blocks for line in block.split("\n"))

    def reproduce(
        self,
        name: _Name,
        trial: _Trial,
        *,
        attempt: int | None = None,
        local: bool = False,
        code: _Path | None = None,
        dry_run: bool = False,
        archive: _Path | None = None,
    ) -> int:
        """Run an attempt again as it was, apart from the search. Print its output.

        Args:
            name: The Experiment.
            trial: The trial.
            attempt: By default the last that started.
            local: Run it on this machine.
            code: With `local`, run in this folder and not in the attempt's own code.
            dry_run: Only print the command that `local` would run.
            archive: Take the trial from this archive, and run it in this client's cluster.

        Returns:
            Its exit code.

        Example:
            >>> client.reproduce("digits", 7, local=True, code="src")
        """
        if local not in (True, False):
            raise SweepletError("local is no folder. To run in one, pass local=True, code=folder")
        with self._read_from(archive) as caller:
            return reproduce(
                caller,
                read_trial(trial, find_experiment(caller.source, read_name(name))),
                attempt=read_optional_count(attempt, "attempt", least=1),
                local=local,
                code=read_optional_path(code, "code"),
                dry_run=dry_run,
            )

    def confirm(
        self,
        name: _Name,
        *,
        top: int | None = None,
        seeds: int | None = None,
        timeout: SupportsFloat | timedelta | None = None,
        progress: bool = False,
    ) -> Confirmation:
        """Train the leading points again on fresh seeds, wait, and return the verdict.

        It sets `search.confirm`, and warns if nothing could be confirmed.

        Args:
            name: The Experiment.
            top: How many points. By default as before, and at first 3.
            seeds: How many seeds for each. By default as before, and at first 4.
            timeout: As for `wait`.
            progress: As for `wait`.

        Example:
            >>> winner = client.confirm("digits", seeds=8).contenders[0]
            >>> winner.mean, winner.interval
        """
        top = None if top is None else read_count(top, "top", least=1, most=MAX_CONTENDERS)
        seeds = None if seeds is None else read_count(seeds, "seeds", least=2, most=MAX_FRESH_SEEDS)
        limit = read_timeout(timeout)
        edited = confirm(self._caller, read_name(name), top=top, seeds=seeds)
        return require_verdict(self._caller, self.wait(edited, timeout=limit, progress=progress))

    def rerun(self, name: _Name, trial: _Trial, *, seeds: int = 5) -> Experiment:
        """Start an Experiment that trains a trial's point with new seeds, and return it.

        Args:
            name: The Experiment.
            trial: The trial whose point is trained.
            seeds: How many runs.

        Example:
            >>> runs = client.wait(client.rerun("digits", "best", seeds=10))
        """
        search, count = self.experiment(name), read_count(seeds, "seeds", least=1, most=MAX_SEEDS)
        return rerun(self._caller, search.metadata.name, read_trial(trial, search), seeds=count)[0]

    def add(
        self,
        name: _Name,
        source: "_Path | pandas.DataFrame | pandas.Series | Iterable[Mapping[str, Any]]",
        *,
        columns: Mapping[str, str] | None = None,
        decimal: Literal[".", ","] | None = None,
        dry_run: bool = False,
    ) -> int:
        """Add earlier results, for the sampler to learn from. Return how many are new.

        Args:
            name: The Experiment.
            source: A CSV file, an archive, a file of Katib's trials, or a table.
            columns: The title of the column of each parameter, metric or fidelity that differs.
            decimal: The decimal mark, if a CSV file leaves doubt.
            dry_run: Only count them.

        Example:
            >>> client.add("digits", "optuna.csv", columns={"lr": "Learning rate"})
        """
        data: str | bytes
        if isinstance(source, str | os.PathLike):
            data = os.fspath(source)
        elif isinstance(source, Iterable) and not isinstance(source, bytes):
            from sweeplet.operations.results.dataframes import write_csv

            data, decimal = write_csv(source), decimal or "."
        else:
            raise SweepletError(f"source must be a path or a table, not {source!r:.60}")
        titles = read_dict(columns, "columns")
        added = add(
            self._caller, read_name(name), data, columns=titles, decimal=decimal, dry_run=dry_run
        )
        return len(added.new)

    def clean(self, name: _Name, *, keep: int, dry_run: bool = False) -> list[int]:
        """Delete the files that a search no longer needs, and return their trials' numbers.

        Args:
            name: The Experiment.
            keep: Keep the files of this many of the best trials.
            dry_run: Only return the numbers.

        Example:
            >>> client.clean("digits", keep=3)
        """
        keep = read_count(keep, "keep")
        return clean(self._caller, read_name(name), keep=keep, dry_run=dry_run, measure=False)

    def clean_store(
        self,
        *,
        claim: str | None = None,
        url: str | None = None,
        remove: str | Iterable[str] = (),
        dry_run: bool = False,
        image: str | None = None,
        user: int | None = None,
    ) -> dict[str, int]:
        """List the folders that deleted Experiments have left in a store, or remove some.

        Args:
            claim: The claim to look on.
            url: Or the object store to look in.
            remove: Remove these of the listed folders, logs too.
            dry_run: Only check and measure those.
            image: For a claim, one that has sh.
            user: For a claim, act as this user.

        Returns:
            The bytes in each folder that was listed or removed.

        Example:
            >>> left = client.clean_store(claim="checkpoints")
            >>> client.clean_store(claim="checkpoints", remove=left)
        """
        names = read_words(list(remove) if is_several(remove) else remove, "remove")
        user = read_optional_count(user, "user")
        return clean_store(
            self._caller,
            claim=claim,
            url=url,
            remove=names,
            dry_run=dry_run,
            image=image,
            user=user,
        )

    def download(
        self,
        name: "_Name | None",
        trial: _Trial,
        folder: _Path,
        *,
        claim: str | None = None,
        url: str | None = None,
        image: str | None = None,
        user: int | None = None,
        archive: _Path | None = None,
    ) -> Path:
        """Copy a trial's files into a folder, as `sweeplet cp` does, and return the folder.

        Args:
            name: The Experiment. With `claim` or `url` there need be none.
            trial: The trial, or `"all"`. With `claim` or `url` and no archive, a folder there.
            folder: Where the files go. With `"all"`, each trial gets a folder in it.
            claim: Read this claim, as for the files of a deleted Experiment.
            url: Or read this object store.
            image: For a claim, one that has sh, sleep and tar. By default the trial's.
            user: For a claim, act as this user. By default the trial's.
            archive: Take the trial from this archive, and `claim` from this client's cluster.

        Example:
            >>> client.download("digits", "best", "model")
        """
        target, user = read_path(folder, "folder"), read_optional_count(user, "user")
        with self._read_from(archive) as caller:
            if (claim or url) and caller.archive is None:
                owner, reference = None, read_path(trial, "with claim or url, trial")
            else:
                experiment = find_experiment(caller.source, read_name(name))
                is_all = isinstance(trial, str) and trial == "all"
                owner = experiment.metadata.name
                reference = "all" if is_all else read_trial(trial, experiment)
            return copy_files(
                caller, reference, owner, target, claim=claim, url=url, image=image, user=user
            )

    def export(
        self,
        name: "_Name | None" = None,
        output: _Path | None = None,
        *,
        to: Destination = "archive",
        logs: bool | None = None,
        files: Literal["best", "all", "none"] | None = None,
        image: str | None = None,
        user: int | None = None,
        mlflow_experiment: str | None = None,
    ) -> str:
        """Write a search to an archive, to MLflow or for TensorBoard. Return where it went.

        Args:
            name: The Experiment.
            output: A file (`NAME.tar.gz`), MLflow's URI (`$MLFLOW_TRACKING_URI`) or a folder
                (`runs`).
            to: `"archive"`, `"mlflow"` or `"tensorboard"`.
            logs: Whether an archive holds the logs, as it does by default.
            files: Whose files an archive holds. By default the best trial's, and those that the
                search needs to go on.
            image: For a claim, one that has sh, sleep and tar. By default the trial's.
            user: For a claim, act as this user. By default the trial's.
            mlflow_experiment: MLflow's experiment, by default one of the search's name.

        Example:
            >>> client.export("digits", files="all")
            'digits.tar.gz'
        """
        logs, user = None if logs is None else bool(logs), read_optional_count(user, "user")
        wanted = Wanted(logs=logs, files=files, image=image, user=user)
        return export(
            self._caller,
            read_name(name),
            read_optional_path(output, "output"),
            to,
            wanted,
            mlflow_experiment=mlflow_experiment,
        )

    def restore(
        self,
        path: _Path,
        *,
        image: str | None = None,
        claim: str | None = None,
        url: str | None = None,
        copy_image: str | None = None,
        user: int | None = None,
    ) -> Experiment:
        """Make a search again from its archive, in this namespace, and return it. It goes on.

        Args:
            path: What `export` wrote.
            image: The trials' new image, with `claim` or `url`, or for a local search. Otherwise
                it is `copy_image`.
            claim: Move the files and logs to this claim.
            url: Or to this object store.
            copy_image: For a claim, one that has sh, sleep and tar. By default the trial's.
            user: For a claim, act as this user. By default the trial's.

        Example:
            >>> client.wait(client.restore("digits.tar.gz"))
        """
        path, user = read_path(path, "the archive"), read_optional_count(user, "user")
        name = restore(
            self._caller, path, image=image, claim=claim, url=url, copy_image=copy_image, user=user
        )
        return self.experiment(name)

    def best(self, name: "_Name | None" = None) -> Best:
        """Return the best trial, with its exact parameters. It is an error if there is none.

        Args:
            name: The Experiment.

        Example:
            >>> client.best("digits").parameters
            {'lr': 0.0031}
        """
        return find_best(self._caller, read_name(name))[1]

    def ties(self, name: "_Name | None" = None) -> list[str]:
        """Return the names of the trials that cannot be told apart from the best.

        Args:
            name: The Experiment.

        Example:
            >>> if client.ties("digits"):
            ...     client.confirm("digits")
        """
        experiment = self.experiment(name)
        return list_tied(experiment, read_ties(self._caller, experiment))

    def lineage(self, name: "_Name | None" = None) -> list[Trial]:
        """Return the best trial's ancestors and then itself, under PBT. Otherwise it is empty.

        Args:
            name: The Experiment.

        Example:
            >>> [trial.spec.parameters["lr"] for trial in client.lineage("digits")]
        """
        return find_lineage(self._caller, self.experiment(name))

    def failures(self, name: "_Name | None" = None) -> list[Json]:
        """Return the failed trials by cause, as `sweeplet failures -o json` prints them.

        Args:
            name: The Experiment.

        Example:
            >>> {group["message"]: group["count"] for group in client.failures("digits")}
        """
        return list_failures(self._caller, self.experiment(name))

    def report(
        self, *names: "_Name | _Trial | Iterable[_Name | _Trial]", output: _Path | None = None
    ) -> Path:
        """Write one HTML file with the plots, trials and failures, and return its path.

        Args:
            *names: The Experiment, or up to 8 Experiments or trials to compare.
            output: By default `NAME.html`.

        Example:
            >>> client.report(client.dataframe("digits").nsmallest(3, "value"))
        """
        return write_report(
            self._caller, read_subjects(names), read_optional_path(output, "output")
        )

    def serve_report(
        self, *names: "_Name | _Trial | Iterable[_Name | _Trial]", port: int | None = None
    ) -> None:
        """Serve the report live on 127.0.0.1, and print its address. It ends when you interrupt.

        Args:
            *names: The Experiment, or up to 8 Experiments or trials to compare.
            port: By default any free one.

        Example:
            >>> client.serve_report("digits")
        """
        serve_report(self._caller, read_subjects(names), read_optional_count(port, "port"))

    def dataframe(
        self, name: "_Name | Iterable[_Name] | None" = None, *others: _Name
    ) -> "pandas.DataFrame":
        """Return one row for each trial, indexed by its number. Imported results come last, with 0.

        Args:
            name: The Experiment, or a list. With several, the index begins with their names.
            *others: More Experiments.

        Example:
            >>> client.dataframe("digits").sort_values("value")
        """
        from sweeplet.operations.results.dataframes import build_dataframe, join_dataframes

        searches = self._read_searches(name, others)
        if others or is_several(name):
            return join_dataframes(searches)
        return build_dataframe(*searches[0])

    def curves(
        self, name: "_Name | Iterable[_Name] | None" = None, *others: _Name
    ) -> "pandas.DataFrame":
        """Return one row for each stored point of each metric's learning curve.

        Args:
            name: The Experiment, or a list.
            *others: More Experiments.

        Example:
            >>> client.curves("digits").query("metric == 'loss'").groupby("trial").value.min()
        """
        from sweeplet.operations.results.dataframes import build_curves

        return build_curves(self._read_searches(name, others))

    def study(self, name: "_Name | None" = None) -> "optuna.Study":
        """Return the trials that have a result or have failed, as an Optuna study in memory.

        Args:
            name: The Experiment.

        Example:
            >>> optuna.importance.get_param_importances(client.study("digits"))
        """
        from sweeplet.operations.results.study import build_study

        experiment = self.experiment(name)
        return build_study(experiment, list_trials(self._source, experiment))

    def close(self) -> None:
        """Drop the connection now, rather than when the client is collected.

        Example:
            >>> client.close()
        """
        self._caller.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _choose(
        self, name: _Name, trials: Any, reason: str | None, cause: str | None
    ) -> TrialChoice:
        numbers = None if trials is None else read_numbers(trials, self.experiment(name))
        return TrialChoice(read_name(name), numbers, reason, cause)

    def _read_logs(
        self,
        name: _Name,
        trial: _Trial,
        attempt: int | None,
        rank: int | None,
        image: str | None,
        user: int | None,
        *,
        all_attempts: bool = False,
        follow: bool = False,
    ) -> Generator[str]:
        return read_logs(
            self._caller,
            read_trial(trial, self.experiment(name)),
            attempt=read_optional_count(attempt, "attempt", least=1),
            all_attempts=all_attempts,
            rank=read_optional_count(rank, "rank"),
            follow=follow,
            image=image,
            user=read_optional_count(user, "user"),
        )

    def _read_searches(
        self, first: Any, others: Iterable[_Name]
    ) -> list[tuple[Experiment, list[Trial]]]:
        if not (names := [*(first if is_several(first) else [first]), *others]):
            raise SweepletError("the list of Experiments is empty. Name at least one")
        unique = dict.fromkeys(self.experiment(name).metadata.name for name in names)
        return [read_results(self._caller, name) for name in unique]

    @contextmanager
    def _read_from(self, archive: _Path | None) -> Iterator[Caller]:
        """Yield a caller that has this client's cluster, but reads the archive if one is given."""
        if archive is None:
            yield self._caller
        else:
            with _Program(self._caller.cluster, read_path(archive, "archive")) as caller:
                yield caller


class _Program(Caller):
    """A Python program, which hears only the warnings."""

    is_program = True

    def warn(self, line: str) -> None:
        _warn(line)


def _warn(line: str) -> None:
    """Issue a warning that points at the line of the program, however deep it arises."""
    ours, frame, level = (
        (f"{Path(__file__).parent}{os.sep}", contextlib.__file__),
        sys._getframe(),
        1,
    )
    while frame.f_back and frame.f_code.co_filename.startswith(ours):
        frame, level = frame.f_back, level + 1
    warnings.warn(one_line(line, 2000), stacklevel=level)


@contextmanager
def _warn_if_none_match() -> Iterator[None]:
    """A program may ask about a kind of failure just in case, so finding none is no error."""
    try:
        yield
    except NoSuchFailure as error:
        _warn(str(error))


def _read_sent(code: _Path | None, requirements: _Path | None) -> dict[str, str | None]:
    given = {"code": code, "requirements": requirements}
    return {name: read_optional_path(path, name) for name, path in given.items()}


def _locate(path: Any, what: str) -> str:
    return str(expand_home(read_path(path, what)))
