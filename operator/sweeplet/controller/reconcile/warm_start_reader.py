"""Reading the results of the Experiment that `search.warmStart` names next."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

from pydantic import ValidationError

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.ownership import owner_uid
from sweeplet.api.restore import is_restoring
from sweeplet.api.skew import read_leniently
from sweeplet.api.trial import Trial
from sweeplet.controller.cache.unreadable import Unreadable, read_experiment
from sweeplet.kube.api import EXPERIMENT, TRIAL, Api, ApiError, NotFound
from sweeplet.plan.experiment.warm_start import READ_AGAIN_AFTER, list_unread_sources
from sweeplet.results.earlier_results import LeftOut, ReadTrial, Row, list_rows, read_trial


class WarmStartReader:
    """Reads a source once, and keeps its rows for the several passes that the import takes."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._last: tuple[tuple[str, str], datetime, Sequence[Row] | str] | None = None

    async def read(self, experiment: Experiment, now: datetime) -> Sequence[Row] | str:
        """Return the next source's results, or why they cannot be read."""
        if not (unread := list_unread_sources(experiment)):
            self._last = None
            return ()
        key = experiment.metadata.uid, unread[0]
        if self._last and self._last[0] == key:
            _, read_at, rows = self._last
            if not isinstance(rows, str) or now < read_at + READ_AGAIN_AFTER:
                return rows
        try:
            rows = await self._fetch(experiment, unread[0])
        except NotFound:
            rows = f"this namespace has no Experiment {unread[0]}"
        except ApiError as error:
            rows = f"cannot read {unread[0]}: {error}"
        self._last = key, now, rows
        return rows

    async def _fetch(self, experiment: Experiment, name: str) -> Sequence[Row] | str:
        namespace = experiment.metadata.namespace
        if name == experiment.metadata.name:
            return f"{name} is this Experiment itself"
        source = read_experiment(await self._api.get(EXPERIMENT, namespace, name))
        if isinstance(source, Unreadable):
            return f"this operator cannot read {name}"
        if is_restoring(source):
            return f"{name} is still being restored"
        rows: list[tuple[int, ReadTrial]] = []
        async for page in self._api.list(TRIAL, namespace, fields=f"spec.experiment={name}"):
            for body in page.items:
                if owner_uid(body) == source.metadata.uid:
                    rows.append((body["spec"]["number"], _read_row(body, source)))
                    await asyncio.sleep(0)  # There may be thousands, and others must not wait.
        return list_rows([row for _, row in sorted(rows, key=lambda each: each[0])])


def _read_row(body: Json, source: Experiment) -> ReadTrial:
    try:
        return read_trial(read_leniently(Trial, body), source.spec)
    except ValidationError:
        return LeftOut(body["metadata"]["name"], "this operator cannot read it"), None
