"""Makes sure that the ConfigMaps and the Service that an Experiment's Jobs need exist."""

import asyncio
import contextlib
import math
from collections.abc import Hashable

from sweeplet.api.model import Json
from sweeplet.api.names import EXPERIMENT_LABEL, service_name
from sweeplet.api.ownership import owner_uid
from sweeplet.controller.telemetry import log_config
from sweeplet.kube.api import CONFIG_MAP, SERVICE, Api, ApiError, Forbidden, Invalid, Kind, NotFound

# They are not watched, so this is how long a deleted ConfigMap may go unnoticed.
_TRUSTED_SECONDS = 60


class Prerequisites:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._lock = asyncio.Lock()
        self._trusted_until: dict[Hashable, float] = {}

    async def ensure_config_map(self, manifest: Json, *, required: bool = True) -> None:
        key = owner_uid(manifest), manifest["metadata"]["name"]
        async with self._lock:
            if self._is_trusted(key):
                return
            try:
                await self._create_or_adopt(CONFIG_MAP, manifest)
            except ApiError as error:
                if required:
                    raise
                _log(CONFIG_MAP, manifest, "NotStored", str(error))
                if not isinstance(error, Forbidden | Invalid):
                    return  # Unlike a quota, it may have passed by the next Job.
            self._trust(key)

    async def require_code(self, namespace: str, name: str) -> None:
        """Raise ApiError if the ConfigMap with the shipped code is missing.

        The pod would fail to start, and nothing would run it again once the code was back.
        """
        async with self._lock:
            if self._is_trusted((namespace, name)):
                return
            try:
                await self._api.get(CONFIG_MAP, namespace, name)
            except NotFound:
                raise ApiError(
                    f"its code is missing, since there is no ConfigMap {name}. "
                    "Send it again with sweeplet run --code DIR, or remove spec.code"
                ) from None
            self._trust((namespace, name))

    async def ensure_service(self, manifest: Json) -> None:
        """Create the Service if it is missing. This is never cached, as pods fail without it."""
        async with self._lock:
            await self._create_or_adopt(SERVICE, manifest)

    async def adopt_all(self, namespace: str, owner: Json) -> None:
        """Adopt restored ConfigMaps and the Service, so that they go with the Experiment."""
        labels, service = f"{EXPERIMENT_LABEL}={owner['name']}", service_name(owner["name"])
        for kind in (CONFIG_MAP, SERVICE):
            async for page in self._api.list(kind, namespace, labels=labels):
                for body in page.items:
                    found = body["metadata"]
                    is_ours = found["name"] == service if kind is SERVICE else body.get("immutable")
                    if is_ours and not found.get("ownerReferences"):
                        await self._adopt(kind, body, {"ownerReferences": [owner]})

    def _is_trusted(self, key: Hashable) -> bool:
        return asyncio.get_running_loop().time() < self._trusted_until.get(key, -math.inf)

    def _trust(self, key: Hashable) -> None:
        self._trusted_until[key] = asyncio.get_running_loop().time() + _TRUSTED_SECONDS

    async def _create_or_adopt(self, kind: Kind, manifest: Json) -> None:
        metadata, found = manifest["metadata"], None
        with contextlib.suppress(NotFound):
            found = await self._api.get(kind, metadata["namespace"], metadata["name"])
        if found is None:
            await self._api.create(kind, manifest)
            _log(kind, manifest, "Created")
        elif (
            owner_uid(found) not in (None, owner_uid(manifest))
            or "deletionTimestamp" in found["metadata"]
            or not _has_content(found, manifest)
        ):
            raise ApiError(
                f"another {kind.name} holds the name {metadata['name']}. "
                "Delete it, or give the Experiment another name"
            )
        elif owner_uid(found) is None:
            await self._adopt(kind, found, metadata)

    async def _adopt(self, kind: Kind, body: Json, metadata: Json) -> None:
        same = {key: body["metadata"][key] for key in ("name", "namespace", "resourceVersion")}
        await self._api.patch(kind, {"metadata": metadata | same})
        _log(kind, body, "Adopted")


def _has_content(found: Json, manifest: Json) -> bool:
    """Whether the object holds what the manifest says, apart from defaults added to its spec."""
    has_spec = manifest.get("spec", {}).items() <= found.get("spec", {}).items()
    return has_spec and found.get("data") == manifest.get("data")


def _log(kind: Kind, manifest: Json, *decision: str) -> None:
    metadata = manifest["metadata"]
    log_config.log_decision(kind.name, metadata["namespace"], metadata["name"], *decision)
