"""MLflow: an experiment of the same name, a parent run for the search, and a run for each trial.

A run is tagged with its trial when it is created, and with the version that it holds only when it
is whole. So an export can be interrupted anywhere, and repeated.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from sweeplet.api.experiment import Experiment, ExperimentPhase
from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.identity import find_identity
from sweeplet.api.trial import Phase
from sweeplet.formatting import as_text
from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.errors import SweepletError
from sweeplet.operations.export.runs import (
    Change,
    ListTrials,
    Run,
    Tally,
    build_runs,
    find_creation_time,
)

_SEARCH, _NAME, _VERSION = "sweeplet.search", "sweeplet.name", "sweeplet.version"
_PASSING_TAGS = {
    f"sweeplet.{note}" for note in ("reason", "message", "withdrawn", "best", "bestValue")
}
_PARENT = "mlflow.parentRunId"
_MAX_KEY, _MAX_TEXT = 240, 5000
_STATUSES = {
    Phase.PENDING: "SCHEDULED",
    Phase.SUCCEEDED: "FINISHED",
    Phase.PRUNED: "KILLED",
    Phase.CANCELLED: "KILLED",
    Phase.FAILED: "FAILED",
}
_ENDS = {ExperimentPhase.SUCCEEDED: Phase.SUCCEEDED, ExperimentPhase.FAILED: Phase.FAILED}
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


def export(
    experiment: Experiment,
    list_trials: ListTrials,
    place: str | None,
    progress: Progress,
    name: str | None = None,
) -> Tally:
    with _set_defaults(MLFLOW_DISABLE_TELEMETRY="true"):
        import mlflow

    uri = place or mlflow.get_tracking_uri()
    tally = Tally(_CREDENTIALS.sub("", uri))
    # MLflow's own defaults try a dead server for minutes.
    with _explain_errors(tally.place), _limit_requests(retries=0, seconds=5):
        client = mlflow.MlflowClient(uri)
        experiment_id = _open_experiment(client, name or experiment.metadata.name)
    trials = list_trials()
    with _explain_errors(tally.place), _limit_requests(retries=2, seconds=60):
        runs = _Runs(client, experiment_id, find_identity(experiment).folder)
        parent, _ = runs.sync(_describe_search(experiment), {})
        for run in build_runs(experiment, trials, progress):
            _, change = runs.sync(run, {_PARENT: parent})
            tally.trials[change] += 1
    return tally


class _Runs:
    """The MLflow runs of one search."""

    def __init__(self, client: Any, experiment_id: str, search: str) -> None:
        self._client, self._experiment_id, self._search = client, experiment_id, search
        self._stored: dict[str, Any] = {}
        query, token = f"tags.`{_SEARCH}` = '{search}'", None
        found = []
        while True:
            found += (page := client.search_runs([experiment_id], query, page_token=token))
            if not (token := page.token):
                break
        # Two exports at once may each have added a run. Every later one keeps the same of those.
        for run in sorted(found, key=lambda run: str(run.info.run_id)):
            if self._stored.setdefault(run.data.tags.get(_NAME), run) is not run:
                client.delete_run(run.info.run_id)

    def sync(self, run: Run, tags: Mapping[str, str]) -> tuple[str, Change]:
        """Returns the run's ID."""
        from mlflow.entities import Metric, Param, RunTag

        client, stored = self._client, self._stored.get(run.name)
        version = fingerprint(run.version, dict(tags))
        if stored and stored.data.tags.get(_VERSION) == version:
            return stored.info.run_id, "unchanged"
        params = {_make_key(k): as_text(v)[:_MAX_TEXT] for k, v in run.parameters.items()}
        series = {_make_key(name): dict(points) for name, points in run.series.items()}
        notes = {f"sweeplet.{k}": v[:_MAX_TEXT] for k, v in run.notes.items()}
        run_id, held = self._open_run(run, params, series)
        at = _to_milliseconds(run.started)
        client.log_batch(
            run_id,
            [
                Metric(key, value, at, step)
                for key, points in series.items()
                for step, value in points.items()
                if (key, step) not in held
            ],
            [Param(*each) for each in params.items()],
            [
                RunTag(*each)
                for each in {**tags, **notes, "sweeplet.phase": run.phase.value}.items()
            ],
            synchronous=True,
        )
        for key in stored.data.tags if stored and stored.info.run_id == run_id else ():
            if key in _PASSING_TAGS and key not in notes:
                client.delete_tag(run_id, key)
        status = _STATUSES.get(run.phase, "RUNNING")
        if run.ended and status != "RUNNING":
            client.set_terminated(run_id, status, _to_milliseconds(run.ended))
        else:
            client.update_run(run_id, status)
        client.set_tag(run_id, _VERSION, version, synchronous=True)
        return run_id, "updated" if stored else "added"

    def _open_run(
        self, run: Run, params: Mapping[str, str], series: Mapping[str, Mapping[int, float]]
    ) -> tuple[str, set[tuple[str, int]]]:
        """Find or create the run, and return its ID and the points that it holds.

        MLflow can take back no value, so a run that a retry has made untrue is replaced.
        """
        client = self._client
        if stored := self._stored.get(run.name):
            run_id = stored.info.run_id
            held = [
                m for key in stored.data.metrics for m in client.get_metric_history(run_id, key)
            ]
            if stored.data.params.items() <= params.items() and all(
                _agrees(series.get(each.key, {}), each.step, each.value) for each in held
            ):
                return run_id, {(each.key, each.step) for each in held}
            client.delete_run(run_id)
        tags = {_SEARCH: self._search, _NAME: run.name}
        created = client.create_run(
            self._experiment_id, _to_milliseconds(run.started), tags, run.name
        )
        return created.info.run_id, set()


def _agrees(points: Mapping[int, float], step: int, value: float) -> bool:
    """Tell whether a stored point fits the curve. One that it lacks may have been thinned out."""
    return step <= max(points, default=-1) and points.get(step, value) == value


def _open_experiment(client: Any, name: str) -> str:
    if (found := client.get_experiment_by_name(name)) is None:
        return str(client.create_experiment(name))
    if found.lifecycle_stage != "active":
        raise SweepletError(
            f"MLflow's experiment {name} is deleted. "
            f"Run: mlflow experiments restore --experiment-id {found.experiment_id}"
        )
    return str(found.experiment_id)


def _describe_search(experiment: Experiment) -> Run:
    """The best result changes, and only a tag can."""
    best = experiment.status.best
    return Run(
        name=experiment.metadata.name,
        phase=_ENDS.get(experiment.status.phase, Phase.RUNNING),
        started=find_creation_time(experiment),
        ended=None,
        parameters={},
        series={},
        notes={"best": best.trial, "bestValue": str(best.value)} if best else {},
    )


def _make_key(name: str) -> str:
    """Return a name that MLflow accepts. An altered one gets a hash, so that no two collide."""
    if re.fullmatch(r"\w[\w.\- ]*(/\w[\w.\- ]*)*", name) and len(name) <= _MAX_KEY:
        return name
    return re.sub(r"\W", "_", name)[:_MAX_KEY] + f"-{fingerprint(name)[:4]}"


def _to_milliseconds(time: datetime) -> int:
    return int(time.timestamp() * 1000)


@contextmanager
def _explain_errors(place: str) -> Iterator[None]:
    try:
        yield
    except SweepletError:
        raise
    except ImportError as error:  # mlflow-skinny lacks what a database needs.
        raise SweepletError(
            f"cannot export to MLflow at {place}: {error}. Run pip install mlflow, "
            "or name a server with -o or MLFLOW_TRACKING_URI"
        ) from None
    except Exception as error:  # Each of MLflow's stores raises its own library's errors.
        is_network = isinstance(error.__context__, OSError) and place.startswith("http")
        why = "it does not answer" if is_network else _CREDENTIALS.sub("", str(error))[:600]
        raise SweepletError(
            f"cannot export to MLflow at {place}: {why.strip().rstrip('.')}. "
            "Export again when that is fixed, or name another with -o or MLFLOW_TRACKING_URI"
        ) from None


@contextmanager
def _limit_requests(*, retries: int, seconds: int) -> Iterator[None]:
    with _set_defaults(
        MLFLOW_HTTP_REQUEST_MAX_RETRIES=str(retries),
        MLFLOW_HTTP_REQUEST_TIMEOUT=str(seconds),
        MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true",
    ):
        yield


@contextmanager
def _set_defaults(**variables: str) -> Iterator[None]:
    """MLflow takes these only from the environment. The user's own values stand."""
    added = {name: value for name, value in variables.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
