"""The operator's own Prometheus metrics. Every label here has a fixed set of values."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, contextmanager

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from sweeplet.api.model import Json
from sweeplet.kube.api import POD, Api, ApiError, Kind, Page

disable_created_metrics()  # type: ignore[no-untyped-call]

LEADER = Gauge("sweeplet_leader", "1 if this replica holds the Lease")
EXPERIMENTS = Gauge("sweeplet_experiments", "Experiments, by phase", ["phase"])
TRIALS = Gauge("sweeplet_trials", "Trials, by phase", ["phase"])
QUEUE_DEPTH = Gauge("sweeplet_queue_depth", "Experiments with a pass that is due or under way")
ATTEMPTS = Counter("sweeplet_attempts", "Attempts that have ended, by outcome", ["outcome"])
RECONCILE_SECONDS = Histogram("sweeplet_reconcile_seconds", "The time that one pass takes")
_CALLS = Counter("sweeplet_api_calls", "Calls to the API server, watches aside", ["verb", "kind"])
_ERRORS = Counter("sweeplet_api_errors", "Calls that failed", ["verb", "kind", "error"])


class MeteredApi:
    """An `Api` that counts its calls."""

    def __init__(self, api: Api) -> None:
        self._api = api

    async def get(self, kind: Kind, namespace: str, name: str) -> Json:
        with _count_call("get", kind):
            return await self._api.get(kind, namespace, name)

    async def list(
        self, kind: Kind, namespace: str | None, *, labels: str = "", fields: str = ""
    ) -> AsyncIterator[Page]:
        with _count_call("list", kind):
            async for page in self._api.list(kind, namespace, labels=labels, fields=fields):
                yield page

    async def create(self, kind: Kind, body: Json, *, dry_run: bool = False) -> Json:
        with _count_call("check" if dry_run else "create", kind):
            return await self._api.create(kind, body, dry_run=dry_run)

    async def replace(self, kind: Kind, body: Json, *, status: bool = False) -> Json:
        with _count_call("update", kind):
            return await self._api.replace(kind, body, status=status)

    async def patch(self, kind: Kind, body: Json) -> Json:
        with _count_call("patch", kind):
            return await self._api.patch(kind, body)

    async def delete(self, kind: Kind, namespace: str, name: str, *, uid: str) -> None:
        with _count_call("delete", kind):
            await self._api.delete(kind, namespace, name, uid=uid)

    async def log(
        self,
        namespace: str,
        pod: str,
        container: str,
        *,
        since: str | None,
        follow: bool,
        last_lines: int | None = None,
    ) -> AsyncGenerator[bytes]:
        stream = self._api.log(
            namespace, pod, container, since=since, follow=follow, last_lines=last_lines
        )
        with _count_call("log", POD):
            async with aclosing(stream):
                async for chunk in stream:
                    yield chunk


@contextmanager
def _count_call(verb: str, kind: Kind) -> Iterator[None]:
    _CALLS.labels(verb, kind.name).inc()
    try:
        yield
    except ApiError as error:
        _ERRORS.labels(verb, kind.name, type(error).__name__).inc()
        raise
