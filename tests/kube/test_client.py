"""The client against a server on loopback that misbehaves as API servers do."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from sweeplet.kube.api import JOB, TRIAL, ApiError, Forbidden, NotServed, Unreachable
from sweeplet.kube.client import connect
from sweeplet.kube.credentials import Credentials, NoCredentials


def write_kubeconfig(path, server, token):
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u", "namespace": "ml"}}],
        "clusters": [{"name": "c", "cluster": {"server": str(server.make_url("")).rstrip("/")}}],
        "users": [{"name": "u", "user": {"token": token}}],
    }
    path.write_text(json.dumps(config))


@pytest.fixture
def serving(tmp_path):
    @asynccontextmanager
    async def serving(handler, **options):
        application = web.Application()
        application.router.add_route("*", "/{path:.*}", handler)
        async with TestServer(application) as server:
            write_kubeconfig(tmp_path / "config", server, "first")
            async with connect(Credentials(kubeconfig=str(tmp_path / "config")), **options) as api:
                yield api, server

    return serving


def test_a_throttled_call_is_made_again(serving):
    statuses = [429, 429, 200]

    async def handler(request):
        return web.json_response({"a": 1}, status=statuses.pop(0), headers={"Retry-After": "0"})

    async def scenario():
        async with serving(handler) as (api, _):
            return await api.get(JOB, api.namespace, "j")

    assert asyncio.run(scenario()) == {"a": 1}


def test_a_rotated_token_is_picked_up(serving, tmp_path):
    async def handler(request):
        current = request.headers["Authorization"] == "Bearer second"
        return web.json_response({"message": "hello"}, status=200 if current else 401)

    async def scenario():
        async with serving(handler) as (api, server):
            write_kubeconfig(tmp_path / "config", server, "second")
            return await api.get(JOB, "ml", "j")

    assert asyncio.run(scenario()) == {"message": "hello"}


@pytest.mark.parametrize(
    ("status", "body", "error", "message"),
    [
        (403, '{"message": "exceeded quota"}', Forbidden, "exceeded quota"),
        (500, '{"message": "etcd timed out"}', ApiError, "etcd timed out"),
        (404, "404 page not found", NotServed, "page not found"),
        (502, "<html>Bad gateway", ApiError, "502 <html>Bad gateway"),
        (200, '{"cut off', Unreachable, "no answer"),
    ],
)
def test_a_write_that_may_have_happened_is_not_repeated(serving, status, body, error, message):
    requests = []

    async def handler(request):
        requests.append(request.path)
        return web.Response(status=status, text=body)

    async def scenario():
        async with serving(handler) as (api, _):
            await api.create(JOB, {"metadata": {"namespace": "ml"}})

    with pytest.raises(error, match=message):
        asyncio.run(scenario())
    assert requests == ["/apis/batch/v1/namespaces/ml/jobs"]


def test_a_list_goes_through_every_page(serving):
    async def handler(request):
        page = int(request.query.get("continue", 0))
        metadata = {"resourceVersion": "7", "continue": str(page + 1) if page < 2 else ""}
        return web.json_response({"metadata": metadata, "items": [page]})

    async def scenario():
        async with serving(handler) as (api, _):
            return [page.items async for page in api.list(JOB, "ml")]

    assert asyncio.run(scenario()) == [[0], [1], [2]]


@pytest.mark.parametrize(
    ("trials", "cache_status", "source"),
    [(50_000, 200, "cache"), (50_000, 504, "etcd"), (100, 200, "etcd")],
    ids=["many", "cache behind", "few"],
)
def test_among_many_trials_a_filtered_list_comes_from_a_current_cache(
    serving, trials, cache_status, source
):
    async def handler(request):
        query, metadata = request.query, {"resourceVersion": "7"}
        if "fieldSelector" not in query:
            metadata["remainingItemCount"] = trials
            return web.json_response({"metadata": metadata, "items": ["another's"]})
        version = query.get("resourceVersion"), query.get("resourceVersionMatch")
        if "continue" in query:
            assert version == (None, None)
            return web.json_response({"metadata": metadata, "items": ["rest"]})
        item, status = {
            (None, None): ("etcd", 200),
            ("7", "NotOlderThan"): ("cache", cache_status),
        }[version]
        page = {"metadata": metadata | {"continue": "more"}, "items": [item]}
        return web.json_response(page, status=status)

    async def scenario():
        async with serving(handler, lists_from_cache=True) as (api, _):
            return [page.items async for page in api.list(TRIAL, "ml", fields="spec.experiment=a")]

    assert asyncio.run(scenario()) == [[source], ["rest"]]


def test_followed_logs_never_starve_other_calls(serving):
    async def handler(request):
        if not request.path.endswith("/log"):
            return web.json_response({})
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"\xff")
        await asyncio.Event().wait()

    async def scenario():
        async with serving(handler) as (api, _), asyncio.timeout(30):
            logs = [api.log("ml", "p", "c", since=None, follow=True) for _ in range(120)]
            assert {await anext(log) + await anext(log) for log in logs} == {b"\xff"}
            assert await api.get(JOB, "ml", "j") == {}
            for log in logs:
                await log.aclose()

    asyncio.run(scenario())


@pytest.mark.parametrize("text", [None, "", "not: [yaml", "contexts: []"])
def test_a_useless_kubeconfig_is_named(tmp_path, text):
    if text is not None:
        (tmp_path / "config").write_text(text)
    with pytest.raises(NoCredentials, match=r"cannot use the kubeconfig .*/config .*--kubeconfig"):
        asyncio.run(Credentials(kubeconfig=str(tmp_path / "config")).load())
