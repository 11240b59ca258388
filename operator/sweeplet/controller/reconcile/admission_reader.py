"""Reading why Kueue has not admitted a Job. It says so only in the Job's Workload."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from sweeplet.api.model import Json
from sweeplet.kube.api import EVENT, Api, ApiError, Kind, NotFound
from sweeplet.workload.observed.events import find_warning
from sweeplet.workload.observed.job import Job

WORKLOADS = tuple(Kind(f"kueue.x-k8s.io/{each}", "Workload") for each in ("v1beta2", "v1beta1"))
_JOB_LABEL = "kueue.x-k8s.io/job-uid"
_FIRST_AFTER, _LONGEST_PAUSE = timedelta(seconds=5), timedelta(minutes=10)
_READS_AT_ONCE, _WINDOW = 20, timedelta(seconds=10)


class AdmissionReader:
    """Reads a few Workloads at a time, and old ones less often, since a thousand may wait."""

    def __init__(self, api: Api, namespace: str) -> None:
        self._api, self._namespace = api, namespace
        self._known: dict[str, tuple[datetime, str]] = {}
        """By a Job's UID, when to read again, and the reason that was found."""
        self._reads: list[datetime] = []

    async def explain(self, job: Job, now: datetime) -> Job:
        """Return the Job with `not_admitted` filled in, if it waits in a queue."""
        if not (job.suspended and job.queue):
            self._known.pop(job.uid, None)
            return job
        due, why = self._known.get(job.uid, (job.created_at + _FIRST_AFTER, ""))
        self._reads = [at for at in self._reads if now - at < _WINDOW]
        if now >= due and len(self._reads) < _READS_AT_ONCE:
            try:
                why = await self._read(job)
            except ApiError as error:
                why = f"cannot read its Workload: {error}"
                self._reads = [now] * _READS_AT_ONCE  # Timeouts must not add up in a pass.
            self._known[job.uid] = now + min(now - job.created_at, _LONGEST_PAUSE), why
            self._reads.append(now)
        return replace(job, not_admitted=why)

    def keep_only(self, jobs: set[str]) -> None:
        self._known = {uid: entry for uid, entry in self._known.items() if uid in jobs}

    async def _read(self, job: Job) -> str:
        for kind in WORKLOADS:
            with suppress(NotFound):  # This release of Kueue serves the other version.
                if workloads := await self._list(kind, labels=f"{_JOB_LABEL}={job.uid}"):
                    return _explain_workload(workloads[0])
                break
        warning = find_warning(await self._list(EVENT, fields=f"involvedObject.uid={job.uid}"))
        return str(warning or "")

    async def _list(self, kind: Kind, *, labels: str = "", fields: str = "") -> list[Json]:
        pages = self._api.list(kind, self._namespace, labels=labels, fields=fields)
        return [item async for page in pages for item in page.items]


def _explain_workload(workload: Json) -> str:
    """Say what a Workload waits for: first quota, and then its admission checks."""
    status = workload.get("status") or {}
    conditions = {(c["type"], c["status"]): c for c in status.get("conditions") or ()}
    # One that is evicted keeps its quota until its pods have gone.
    if found := conditions.get(("QuotaReserved", "False")) or conditions.get(("Evicted", "True")):
        return str(found.get("message", ""))
    return "; ".join(
        f"admission check {check['name']} is {check['state']}"
        + (f": {check['message']}" if check.get("message") else "")
        for check in status.get("admissionChecks") or ()
        if check["state"] != "Ready"
    )
