"""The public client."""

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

from sweeplet.api.experiment import Experiment
from sweeplet.api.names import STOP_ANNOTATION
from sweeplet.api.trial import Answer, Trial
from sweeplet.client import parameter_retry, requests, results, waiting
from sweeplet.client.archive.reader import Archive
from sweeplet.client.code import Bundle, apply_with_code, pack, replace_code
from sweeplet.client.code.retry import request_retries
from sweeplet.client.errors import SweepletError
from sweeplet.client.log_choice import TrialLogs
from sweeplet.client.lookup import (
    find_experiment,
    find_trial,
    list_all_trials,
    list_trials,
    select_trials,
)
from sweeplet.client.session import Session

if TYPE_CHECKING:
    import optuna
    import pandas


class Client:
    """The Experiments of one namespace. It finds the cluster as kubectl does."""

    def __init__(
        self,
        kubeconfig: str | os.PathLike[str] | None = None,
        context: str | None = None,
        namespace: str | None = None,
    ) -> None:
        path = os.fspath(kubeconfig) if kubeconfig else None
        self._source: Session | Archive = Session(path, context, namespace)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A client that reads what `sweeplet export` wrote, with no cluster."""
        client = cls.__new__(cls)
        client._source = Archive(path)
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

    def experiment(self, name: str | None = None) -> Experiment:
        """The Experiment as it is now. With no name, the newest."""
        return find_experiment(self._source, name)

    def trials(self, name: str | None = None) -> list[Trial]:
        """All of an Experiment's Trials, by number, and then its imported results."""
        return list_all_trials(self._source, self.experiment(name))

    def apply(
        self,
        experiment: Experiment | Mapping[str, Any],
        *,
        code: str | os.PathLike[str] | None = None,
    ) -> Experiment:
        """Create the Experiment or update it, as `kubectl apply` does. Sends the folder `code`."""
        manifest = experiment.to_json() if isinstance(experiment, Experiment) else experiment
        return apply_with_code(self._session, manifest, _pack(code))[0]

    def wait(self, name: str | None = None, *, timeout: float | None = None) -> Experiment:
        """Return the Experiment once it has Succeeded, or raise `ExperimentFailed`."""
        return waiting.wait(self._session, self.experiment(name), timeout=timeout)

    def retry(
        self,
        name: str,
        trials: Iterable[int] | None = None,
        *,
        reason: str | None = None,
        cause: str | None = None,
        overrides: Mapping[str, str | int | float] | None = None,
        parameters: Mapping[str, Any] | None = None,
        code: str | os.PathLike[str] | None = None,
    ) -> dict[int, Answer]:
        """Run these trials again, or all the failed ones. Returns the operator's answers.

        `overrides` has the keys of the retry annotation. With `parameters`, new trials that have
        those values take the originals' place. `code` is a folder that replaces the Experiment's.
        """
        session, experiment = self._session, self.experiment(name)
        text = requests.build_retry_annotation(overrides or {}, with_parameters=bool(parameters))
        chosen = select_trials(session, experiment, trials, reason=reason, cause=cause)
        if chosen and (bundle := _pack(code)):
            experiment = replace_code(session, experiment, bundle)
        if parameters:
            parameter_retry.enqueue(session, experiment, chosen, parameters)
            return requests.send_requests(
                session, parameter_retry.select_failed(chosen), STOP_ANNOTATION, "true"
            )
        return request_retries(session, experiment, chosen, text)

    def stop(self, name: str, trials: Iterable[int]) -> dict[int, Answer]:
        """Cancel these trials, or dismiss them if they have failed."""
        chosen = select_trials(self._session, self.experiment(name), trials)
        return requests.send_requests(self._session, chosen, STOP_ANNOTATION, "true")

    def logs(
        self, name: str, trial: int, *, attempt: int | None = None, rank: int | None = None
    ) -> str:
        """What `sweeplet logs` prints. If that may not be the whole log, there is a warning."""
        found = find_trial(self._source, str(trial), name)
        with TrialLogs(self._source, found, note=warnings.warn, rank=rank) as reader:
            blocks = reader.read(*reader.choose_attempt(attempt, wait=False), follow=False)
            return "".join(f"{block}\n" for block in blocks)

    def dataframe(self, name: str | None = None) -> "pandas.DataFrame":
        """One row for each trial, indexed by its number. Imported results come last, with 0."""
        experiment = self.experiment(name)
        return results.build_dataframe(experiment, list_all_trials(self._source, experiment))

    def study(self, name: str | None = None) -> "optuna.Study":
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
    bundle = None if folder is None else pack(folder)
    if bundle and (left_out := bundle.secrets + bundle.outside_links):
        names = ", ".join(map(repr, left_out))
        warnings.warn(f"not sent, as secrets or links that leave the folder: {names}", stacklevel=3)
    return bundle
