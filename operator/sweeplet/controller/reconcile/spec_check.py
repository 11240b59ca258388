"""What is wrong with a spec: by the operator's own checks, and then by a dry run of a Job."""

import asyncio
import math

from sweeplet.api.experiment import Enqueued, Experiment
from sweeplet.kube.api import JOB, Api, ApiError, Invalid
from sweeplet.workload.validation import build_sample_jobs, find_spec_error

_ASK_AGAIN_SECONDS = 15


class SpecCheck:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._version: tuple[str, int | None] | None = None
        self._enqueued: Enqueued | None = None
        self._error: str | None = None
        self._ask_at = math.inf

    async def find_error(self, experiment: Experiment) -> str | None:
        """Return what is wrong with the spec. A refused dry run is repeated until it passes."""
        version = experiment.metadata.uid, experiment.metadata.generation
        # An entry of `search.enqueue` that lies outside the space is no error once it has run.
        enqueued, self._enqueued = self._enqueued, experiment.status.enqueued
        if version != self._version or (self._error and enqueued != self._enqueued):
            self._error, self._version = find_spec_error(experiment), version
            self._ask_at = math.inf if self._error else 0
        if (now := asyncio.get_running_loop().time()) >= self._ask_at:
            try:
                for job in build_sample_jobs(experiment):
                    await self._api.create(JOB, job, dry_run=True)
            except ApiError as error:
                # A quota, a policy or an outage says nothing of the template. Trials will name it.
                if isinstance(error, Invalid) and error.fault:
                    self._error = error.fault
                self._ask_at = now + _ASK_AGAIN_SECONDS
            else:
                self._error, self._ask_at = None, math.inf
        return self._error
