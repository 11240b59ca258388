"""kopf, set up to do one thing: deliver watch events.

Only `on.event` handlers are used, since the other kinds write annotations and finalizers, and a
stopped operator must never block a delete.
"""

import asyncio
import itertools
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

import kopf

from sweeplet.api.names import EXPERIMENT_LABEL
from sweeplet.controller.cache.store import Body
from sweeplet.kube.api import EXPERIMENT, JOB, POD, TRIAL, Kind
from sweeplet.kube.credentials import Credentials


class Listener(Protocol):
    def __call__(self, kind: Kind, body: Body, *, deleted: bool) -> None: ...


class _NoDiffBase(kopf.DiffBaseStorage):
    """Stops kopf from copying every object to find changes that no handler asks about."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def build_registry(credentials: Credentials, listener: Listener) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()
    kopf.on.login(registry=registry)(_login(credentials))
    for kind in (EXPERIMENT, TRIAL, JOB, POD):
        watch = kopf.on.event(kind.api_version, kind.plural, id=kind.plural, registry=registry)
        watch(_handler(kind, listener))
    return registry


def settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True  # Spares the right to list CRDs and namespaces.
    settings.persistence.diffbase_storage = _NoDiffBase()
    settings.persistence.progress_storage = kopf.MultiProgressStorage([])
    settings.queueing.idle_timeout = 0.1
    settings.watching.chunk_size = 500
    settings.watching.server_timeout = 600
    settings.watching.connect_timeout = 5
    settings.watching.reconnect_backoff = 0.5
    settings.networking.error_backoffs = itertools.repeat(2)
    for kind in (JOB, POD):
        settings.watching.label_selectors[kind.api_version, kind.plural] = EXPERIMENT_LABEL
    return settings


def _handler(kind: Kind, listener: Listener) -> Callable[..., Any]:
    async def on_event(*, event: Any, **_: Any) -> None:
        listener(kind, event["object"], deleted=event["type"] == "DELETED")

    return on_event


def _login(credentials: Credentials) -> Callable[..., Any]:
    logins = itertools.count()

    async def login(**_: Any) -> kopf.ConnectionInfo:
        if next(logins):
            await asyncio.sleep(1)  # A server that refuses every token must not be hammered.
        found = (await credentials.load()).configuration
        header = await found.get_api_key_with_prefix("BearerToken") or ""
        scheme, _space, token = header.rpartition(" ")
        return kopf.ConnectionInfo(
            server=found.host,
            ca_path=found.ssl_ca_cert,
            insecure=not found.verify_ssl,
            scheme=scheme or None,
            token=token or None,
            certificate_path=found.cert_file,
            private_key_path=found.key_file,
            proxy_url=found.proxy,
            # kopf exits if a new login equals the one that was refused. An expiry sets it apart.
            expiration=datetime.now(UTC) + timedelta(minutes=30),
        )

    return login
