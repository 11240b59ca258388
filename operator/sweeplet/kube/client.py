"""The real API server, through `kubernetes.aio`.

It uses the client's transport and none of its typed calls: those refuse valid bodies, cost twenty
times as much, and fail on a log with one invalid byte.
"""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any
from urllib.request import getproxies

import aiohttp
from kubernetes.aio.client import ApiClient

from sweeplet.api.model import Json
from sweeplet.kube.api import (
    POD,
    TRIAL,
    ApiError,
    CommandFailed,
    Conflict,
    Expired,
    Forbidden,
    Invalid,
    Kind,
    NotFound,
    NotServed,
    Page,
    Unauthorized,
    Unreachable,
)
from sweeplet.kube.credentials import Credentials

_CALL_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5)
_STREAM_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=5)
_ERRORS = {
    400: Invalid,
    401: Unauthorized,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    410: Expired,
    413: Invalid,
    422: Invalid,
}
_CHUNK = 32 * 1024
_WATCH_SECONDS = 300
_TOO_MANY_TO_SCAN = 1000
_STDOUT, _STDERR, _STATUS = b"\x01", b"\x02", b"\x03"
_STDIN, _CLOSE = b"\x00", b"\xff"


@asynccontextmanager
async def connect(
    credentials: Credentials, *, lists_from_cache: bool = False
) -> AsyncIterator["KubeClient"]:
    """Open a client for the cluster that the credentials name.

    With `lists_from_cache`, a filtered list of Trials takes one more call, and is quick where there
    are many.
    """
    login = await credentials.load()
    # Each followed log holds a connection, and must never leave the other calls without one.
    login.configuration.connection_pool_maxsize = 0
    login.configuration.client_session_kwargs = {
        "read_bufsize": 2 * _CHUNK,
        # With it, aiohttp goes to a thread twice in each call, to look for a proxy and a netrc.
        "trust_env": bool(getproxies().keys() & {"http", "https"}),
    }
    async with ApiClient(login.configuration) as transport:
        transport.user_agent = "sweeplet"
        yield KubeClient(
            transport, credentials, namespace=login.namespace, lists_from_cache=lists_from_cache
        )


class KubeClient:
    def __init__(
        self,
        transport: Any,
        credentials: Credentials,
        *,
        namespace: str,
        lists_from_cache: bool = False,
    ) -> None:
        self._lists_from_cache = lists_from_cache
        self.namespace = namespace
        self._transport = transport
        self._credentials = credentials

    async def get(self, kind: Kind, namespace: str, name: str) -> Json:
        return await self._call("GET", _path(kind, namespace, name))

    async def list(
        self, kind: Kind, namespace: str | None, *, labels: str = "", fields: str = ""
    ) -> AsyncIterator[Page]:
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": "500"}
        path, page = _path(kind, namespace), None
        if self._lists_from_cache and kind == TRIAL and fields:
            page = await self._list_from_cache(path, query)
        while True:
            page = page or await self._call("GET", path, query)
            yield Page(page["items"] or [], page["metadata"]["resourceVersion"])
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"], page = token, None

    async def _list_from_cache(self, path: str, query: Json) -> Json | None:
        """Get the first page of a filtered list from the API server's cache, if that is quicker.

        With an older etcd, the server fills a filtered page by decoding the whole collection. Its
        cache is as good once it has reached the present version, which may take it a second.
        """
        present = (await self._call("GET", path, {"limit": "1"}))["metadata"]
        if present.get("remainingItemCount", 0) < _TOO_MANY_TO_SCAN:
            return None
        version = {
            "resourceVersion": present["resourceVersion"],
            "resourceVersionMatch": "NotOlderThan",
        }
        try:
            return await self._call("GET", path, query | version)
        except ApiError:  # The cache has not caught up. Any other cause fails the plain list too.
            return None

    async def create(self, kind: Kind, body: Json, *, dry_run: bool = False) -> Json:
        query = {"fieldValidation": "Strict", "dryRun": "All" if dry_run else ""}
        return await self._call("POST", _path(kind, body["metadata"]["namespace"]), query, body)

    async def replace(self, kind: Kind, body: Json, *, status: bool = False) -> Json:
        path = _path(kind, body["metadata"]["namespace"], body["metadata"]["name"])
        return await self._call("PUT", f"{path}/status" if status else path, body=body)

    async def patch(self, kind: Kind, body: Json, *, strict: bool = False) -> Json:
        path = _path(kind, body["metadata"]["namespace"], body["metadata"]["name"])
        return await self._call("PATCH", path, {"fieldValidation": strict and "Strict"}, body)

    async def delete(
        self, kind: Kind, namespace: str, name: str, *, uid: str, version: str | None = None
    ) -> None:
        preconditions = {"uid": uid} | ({"resourceVersion": version} if version else {})
        options = {"propagationPolicy": "Background", "preconditions": preconditions}
        await self._call("DELETE", _path(kind, namespace, name), body=options)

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
        query = {
            "container": container,
            "timestamps": "true" if timestamps else "",
            "sinceTime": since or "",
            "tailLines": str(last_lines or ""),
            "follow": "true" if follow else "",
        }
        path = f"{_path(POD, namespace, pod)}/log"
        with _as_api_errors():
            async with await self._open("GET", path, query, None, _STREAM_TIMEOUT) as response:
                yield b""
                async for chunk in response.content.iter_chunked(_CHUNK):
                    yield chunk

    async def watch(
        self, kind: Kind, namespace: str, *, fields: str, since: str
    ) -> AsyncGenerator[tuple[str, Json]]:
        """Yield each event's type and object, bookmarks included, for a few minutes."""
        query = {
            "watch": "true",
            "fieldSelector": fields,
            "resourceVersion": since,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(_WATCH_SECONDS),
        }
        limits = aiohttp.ClientTimeout(total=_WATCH_SECONDS + 30, sock_connect=5)
        rest = b""
        with _as_api_errors():
            async with await self._open(
                "GET", _path(kind, namespace), query, None, limits
            ) as reply:
                async for chunk in reply.content.iter_any():
                    *lines, rest = (rest + chunk).split(b"\n")
                    for event in map(json.loads, lines):
                        if event["type"] == "ERROR":
                            raise Expired(event["object"].get("message", ""))
                        yield event["type"], event["object"]

    async def execute(
        self,
        namespace: str,
        pod: str,
        container: str,
        command: Sequence[str],
        *,
        stdin: AsyncIterator[bytes] | None = None,
    ) -> AsyncGenerator[bytes]:
        """Run a command in a container, and yield its output.

        Another call must come first, because that opens the connection pool.
        """
        query = [("container", container), ("stdout", "true"), ("stderr", "true")]
        query += [("stdin", "true")] if stdin else []
        _, url, headers, _, _ = await self._transport.param_serialize(
            "GET",
            f"{_path(POD, namespace, pod)}/exec",
            query_params=query + [("command", word) for word in command],
            auth_settings=["BearerToken"],
        )
        rest, stderr = self._transport.rest_client, b""
        status = {"message": "the connection to the pod was cut"}
        with _as_api_errors(), _as_exec_errors():
            async with (
                rest.pool_manager.ws_connect(
                    url,
                    headers=headers,
                    # Only version 5 can close the input.
                    protocols=["v5.channel.k8s.io" if stdin else "v4.channel.k8s.io"],
                    heartbeat=60,
                    proxy=rest.proxy,
                    server_hostname=self._transport.configuration.tls_server_name,
                ) as socket,
                _feeding(socket, stdin),
            ):
                async for message in socket:
                    frame = message.data if message.type is aiohttp.WSMsgType.BINARY else b""
                    if frame.startswith(_STDOUT):
                        yield frame[1:]
                    elif frame.startswith(_STDERR):
                        stderr = (stderr + frame[1:])[:_CHUNK]
                    elif frame.startswith(_STATUS) and frame[1:]:
                        status = json.loads(frame[1:])
        if status.get("status") != "Success":
            first = stderr.decode(errors="replace").partition("\n")[0]
            raise CommandFailed(first or status.get("message", ""))

    async def _call(
        self, method: str, path: str, query: Json | None = None, body: Json | None = None
    ) -> Json:
        with _as_api_errors():
            async with await self._open(method, path, query or {}, body, _CALL_TIMEOUT) as response:
                result: Json = json.loads(await response.read())
                return result

    async def _open(
        self, method: str, path: str, query: Json, body: Json | None, limits: aiohttp.ClientTimeout
    ) -> aiohttp.ClientResponse:
        """Send a request. It is repeated only after 429 or 401, when nothing was done."""
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        for tries_left in reversed(range(4)):
            _, url, headers, _, _ = await self._transport.param_serialize(
                method,
                path,
                query_params=[(key, value) for key, value in query.items() if value],
                header_params={"Content-Type": content_type},
                auth_settings=["BearerToken"],
            )
            reply = await self._transport.call_api(method, url, headers, body, None, limits)
            response: aiohttp.ClientResponse = reply.response
            if response.ok:
                return response
            error = await _read_error(response)
            if response.status == 429 and tries_left:
                await asyncio.sleep(_retry_after(response))
            elif response.status == 401 and tries_left > 2:
                self._transport.configuration = (await self._credentials.load()).configuration
            else:
                break
        raise error


def _path(kind: Kind, namespace: str | None, name: str | None = None) -> str:
    root = "apis" if "/" in kind.api_version else "api"
    scope = f"namespaces/{namespace}" if namespace else None
    return "/" + "/".join(filter(None, [root, kind.api_version, scope, kind.plural, name]))


def _retry_after(response: aiohttp.ClientResponse) -> int:
    seconds = response.headers.get("Retry-After", "")
    return min(int(seconds), 10) if seconds.isdecimal() else 1


async def _read_error(response: aiohttp.ClientResponse) -> ApiError:
    text = (await response.read()).decode(errors="replace")
    try:
        status = json.loads(text)
        message = status["message"]
    except (ValueError, TypeError, KeyError):
        status, message = {}, f"{response.status} {text.strip()[:200]}"
    # An API server names the object that it lacks, but not a kind that it has never heard of.
    if response.status == 404 and not (status.get("details") or {}).get("name"):
        return NotServed(message)
    return _ERRORS.get(response.status, ApiError)(message)


@contextmanager
def _as_api_errors() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, OSError, json.JSONDecodeError) as error:
        raise Unreachable(f"no answer from the API server: {str(error) or 'timed out'}") from None


@contextmanager
def _as_exec_errors() -> Iterator[None]:
    try:
        yield
    except aiohttp.WSServerHandshakeError as error:
        if error.status == 403:
            raise Forbidden(
                "you may not exec in pods. Ask for get and create on pods/exec"
            ) from None
        raise ApiError(f"the API server answered an exec with status {error.status}") from None


@asynccontextmanager
async def _feeding(
    socket: aiohttp.ClientWebSocketResponse, stdin: AsyncIterator[bytes] | None
) -> AsyncIterator[None]:
    """Send a command's input while its output is read. If the input fails, so does the block."""

    async def feed(chunks: AsyncIterator[bytes]) -> None:
        with suppress(ConnectionError):  # The command has ended, and its status says why.
            try:
                async for chunk in chunks:
                    await socket.send_bytes(_STDIN + chunk)
            finally:
                await socket.send_bytes(_CLOSE + _STDIN)

    task = asyncio.create_task(feed(stdin)) if stdin else None
    try:
        yield
    finally:
        if task and not task.cancel():
            task.result()
