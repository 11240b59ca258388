"""`kube.api.Api` on the embedded store."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable

from sweeplet.api.model import Json
from sweeplet.api.names import LOCAL_NAMESPACE
from sweeplet.kube.api import EVENT, EXPERIMENT, POD, Invalid, Kind, Page
from sweeplet.kube.merge_patch import merge
from sweeplet.local.admission import admit_experiment
from sweeplet.local.folder import Folder
from sweeplet.local.pod_log import read_log
from sweeplet.local.store import Store, has_ended

_WATCH_POLL_SECONDS = 0.25


class LocalApi:
    """The objects of one folder. It has one namespace, and keeps no Events."""

    namespace = LOCAL_NAMESPACE

    def __init__(
        self,
        folder: Folder,
        store: Store,
        *,
        on_write: Callable[[Json], None] = lambda _: None,
        find_fault: Callable[[], str | None] = lambda: None,
    ) -> None:
        self._folder, self._store = folder, store
        self._on_write, self._find_fault = on_write, find_fault

    async def get(self, kind: Kind, namespace: str, name: str) -> Json:
        if fault := self._find_fault():
            raise Invalid(fault)
        return self._store.get(kind, name)

    async def list(
        self, kind: Kind, namespace: str | None, *, labels: str = "", fields: str = ""
    ) -> AsyncIterator[Page]:
        version = self._store.read_version()
        yield Page(self._store.find(kind, labels=labels, fields=fields), str(version))

    async def create(self, kind: Kind, body: Json, *, dry_run: bool = False) -> Json:
        body = _as_stored(body)
        if kind == EXPERIMENT:
            body = admit_experiment(body, None)
        if dry_run or kind == EVENT:
            return body
        return self._tell(self._store.create(kind, body))

    async def replace(self, kind: Kind, body: Json, *, status: bool = False) -> Json:
        part = {key: _as_stored(body[key]) for key in ["status" if status else "spec"]}
        return self._tell(self._store.update(kind, body["metadata"], lambda old: old | part))

    async def patch(self, kind: Kind, body: Json, *, strict: bool = False) -> Json:
        def change(old: Json) -> Json:
            new: Json = merge(old, _as_stored(body))
            is_edit = kind == EXPERIMENT and new.get("spec") != old["spec"]
            return admit_experiment(new, old) if is_edit else new

        return self._tell(self._store.update(kind, body["metadata"], change))

    async def delete(
        self, kind: Kind, namespace: str, name: str, *, uid: str, version: str | None = None
    ) -> None:
        self._store.delete(kind, {"name": name, "uid": uid, "resourceVersion": version})

    async def log(
        self,
        namespace: str,
        pod: str,
        container: str,
        *,
        since: str | None,
        follow: bool,
        last_lines: int | None = None,
        timestamps: bool = True,
    ) -> AsyncGenerator[bytes]:
        def may_grow() -> bool:
            return follow and not has_ended(self._store.get(POD, pod)) and self._is_operated()

        self._store.get(POD, pod)
        yield b""
        path = self._folder.locate_log(pod)
        async for chunk in read_log(path, since, last_lines, may_grow, timestamps=timestamps):
            yield chunk

    async def watch(
        self, kind: Kind, namespace: str, *, fields: str, since: str
    ) -> AsyncGenerator[tuple[str, Json]]:
        """Yield each change to an object of the kind. `fields` only saves work, so it is unused."""
        version = int(since)
        while True:
            changes, version = self._store.list_changes(version)
            for each in (each for each in changes if each.kind == kind):
                yield "DELETED" if each.deleted else "MODIFIED", each.body
            await asyncio.sleep(_WATCH_POLL_SECONDS)

    def _is_operated(self) -> bool:
        return self._folder.find_lock_holder() is not None

    def _tell(self, body: Json) -> Json:
        self._on_write(body)
        return body


def _as_stored(body: Json) -> Json:
    """Return a copy in which 1.0 is 1, as in a cluster, so that hashes are the same in both."""

    def read_number(text: str) -> float:
        value = float(text)
        return int(value) if value.is_integer() and abs(value) < 2**53 else value

    copy: Json = json.loads(json.dumps(body, allow_nan=False), parse_float=read_number)
    return copy
