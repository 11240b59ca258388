"""The operator's process: the watches run throughout, and a controller while it leads."""

import asyncio
import contextlib
import itertools
import logging
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import kopf
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from sweeplet.api.experiment import ExperimentPhase
from sweeplet.api.trial import Phase
from sweeplet.controller.cache import watches
from sweeplet.controller.controller import Controller
from sweeplet.controller.leader_election import LeaderElection
from sweeplet.controller.telemetry import metrics
from sweeplet.controller.telemetry.experiment_metrics import ExperimentMetrics
from sweeplet.kube.api import EXPERIMENT, TRIAL, Api, ApiError, NotFound
from sweeplet.kube.client import connect
from sweeplet.kube.credentials import Credentials

logger = logging.getLogger(__name__)


class CannotStart(Exception):
    pass


@dataclass(frozen=True, kw_only=True)
class Options:
    credentials: Credentials
    namespaces: tuple[str, ...]
    """With none, it serves all."""
    lease_namespace: str | None
    lease_name: str
    identity: str
    port: int | None
    image: str | None = None


async def run(options: Options) -> None:
    """Run the operator until SIGTERM or SIGINT."""
    # NumPy, which samplers import later, would start a thread for each of the node's cores. On
    # small matrices and a busy node, those make it ten times slower.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    async with (
        connect(options.credentials, lists_from_cache=True) as client,
        connect(options.credentials) as lease_client,  # It never waits for a connection.
    ):
        api = metrics.MeteredApi(client)
        await _check_installation(api, options.namespaces)
        lease = LeaderElection(
            metrics.MeteredApi(lease_client),
            namespace=options.lease_namespace or client.namespace,
            name=options.lease_name,
            identity=options.identity,
            now=_now,
        )
        controller = Controller(api, now=_now, namespaces=options.namespaces, image=options.image)
        process = _Operator(controller, lease)
        registry = watches.build_registry(options.credentials, controller.on_event)
        kopf.on.startup(registry=registry)(process.start)
        kopf.on.cleanup(registry=registry)(process.stop)
        async with _serve_http(process, options.port):
            logger.info("Sweeplet %s has started", metadata.version("sweeplet"))
            while not await _watch(registry, options.namespaces):
                await process.stop()
                await asyncio.sleep(2)


async def _watch(registry: kopf.OperatorRegistry, namespaces: tuple[str, ...]) -> bool:
    """Run the watches, and return whether a signal stopped them, rather than an error."""
    try:
        await kopf.operator(
            registry=registry,
            settings=watches.settings(),
            standalone=True,
            clusterwide=not namespaces,
            namespaces=namespaces,
        )
    except Exception as error:
        logger.warning("The watches failed, and start again: %s", error)
        return False
    return True


class _Operator:
    def __init__(self, controller: Controller, lease: LeaderElection) -> None:
        self._controller, self._lease = controller, lease
        self._election: asyncio.Task[Any] | None = None
        self._is_leading = False

    async def start(self, **_: Any) -> None:
        campaign = self._lease.lead(self._lead, forget=self._controller.forget)
        self._election = asyncio.create_task(campaign, name="campaign")

    async def stop(self, **_: Any) -> None:
        if campaign := self._election:
            self._election = None
            campaign.cancel()
            await asyncio.wait([campaign])

    async def liveness(self, _: web.Request) -> web.Response:
        """Fail only for what a restart would cure. In an outage it would just lose the cache."""
        return _answer_probe(self._find_hang())

    async def health(self, _: web.Request) -> web.Response:
        error = self._find_hang() or self._lease.find_health_error()
        if self._is_leading:
            error = error or self._controller.find_health_error()
        return _answer_probe(error)

    async def metrics(self, _: web.Request) -> web.Response:
        experiments = self._controller.experiments() if self._is_leading else []
        statuses = [each.status for each in experiments]
        metrics.LEADER.set(self._is_leading)
        metrics.QUEUE_DEPTH.set(self._controller.queue_depth() if self._is_leading else 0)
        for phase in ExperimentPhase:
            metrics.EXPERIMENTS.labels(phase).set(sum(s.phase is phase for s in statuses))
        for name in Phase:
            metrics.TRIALS.labels(name).set(sum(getattr(s.trials, name.lower()) for s in statuses))
        body = generate_latest() + generate_latest(ExperimentMetrics(experiments))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    def _find_hang(self) -> str | None:
        if self._election and self._election.done():
            return f"the controller has stopped: {self._election!r}"
        return self._controller.find_hang() if self._is_leading else None

    async def _lead(self) -> None:
        self._is_leading = True
        try:
            await self._controller.run()
        finally:
            self._is_leading = False


def _answer_probe(error: str | None) -> web.Response:
    if error:
        logger.error("Unhealthy: %s", error)
    return web.Response(status=500 if error else 200, text=f"{error or 'ok'}\n")


async def _check_installation(api: Api, namespaces: tuple[str, ...]) -> None:
    for kind, namespace in itertools.product((EXPERIMENT, TRIAL), namespaces or [None]):
        try:
            # One page, unfiltered: to fill a filtered one, the API server reads every object.
            await anext(api.list(kind, namespace))
        except NotFound:
            raise CannotStart(
                f"the cluster does not know {kind.plural}.sweeplet.dev. "
                "Install the chart, or run: kubectl apply -f crds/"
            ) from None
        except ApiError as error:
            raise CannotStart(f"cannot list {kind.plural}: {error}") from None


@contextlib.asynccontextmanager
async def _serve_http(process: _Operator, port: int | None) -> AsyncIterator[None]:
    application = web.Application()
    application.router.add_get("/healthz", process.health)
    application.router.add_get("/livez", process.liveness)
    application.router.add_get("/metrics", process.metrics)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    try:
        if port is not None:
            try:
                await web.TCPSite(runner, port=port).start()
            except OSError as error:
                raise CannotStart(f"cannot serve on port {port}: {error.strerror}") from None
        yield
    finally:
        await runner.cleanup()


def _now() -> datetime:
    return datetime.now(UTC)
