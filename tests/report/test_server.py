"""The live page's server."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from sweeplet.report import Feed
from tests.report import cases
from tests.report.live import Deleted, Source, serving

REFUSED = 403, "Open the whole address that sweeplet report printed.\n"


def get(server, path, *, root=None, **headers):
    path = (urlsplit(server.url).path.rstrip("/") if root is None else root) + path
    with closing(HTTPConnection(*server.server_address)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_it_listens_on_loopback_and_answers_only_to_loopback_names():
    with serving(Source(cases.empty())) as server:
        assert server.socket.getsockname()[0] == "127.0.0.1"
        assert get(server, "/")[0] == get(server, "/state", Host="localhost:9000")[0] == 200
        assert get(server, "/other")[0] == 404
        for host in ("example.com", "localhost.example.com", "127.0.0.1.example.com:80", ""):
            for path in ("/", "/state"):
                assert get(server, path, Host=host) == REFUSED


def test_it_shows_nothing_without_the_token_of_its_own_address():
    with serving(Source(cases.empty())) as server, serving(Source(cases.empty())) as other:
        for root in ("", urlsplit(other.url).path.rstrip("/")):
            for path in ("/", "/state", "/other"):
                assert get(server, path, root=root) == REFUSED


def test_a_view_is_sent_only_if_it_has_changed():
    source = Source(cases.empty())
    with serving(source) as server:
        path = f"/state?have={server.feed.state['version']}"
        assert json.loads(get(server, path)[1])["view"] is None
        source.case = cases.all_failed()
        assert (
            json.loads(get(server, path)[1])["view"]["reports"][0]["summary"]["phase"] == "Failed"
        )


def test_an_outage_keeps_the_last_view_and_passes():
    source = Source(cases.empty())
    with serving(source) as server:
        before = json.loads(get(server, "/state")[1])
        source.error = ConnectionError("no route\nto the cluster")
        assert json.loads(get(server, "/state")[1]) == before | {
            "problem": "no route to the cluster"
        }
        source.error = None
        assert "problem" not in json.loads(get(server, "/state")[1])


def test_many_readers_share_a_reading_and_a_slow_one_is_repeated_less_often():
    source, now = Source(cases.empty()), 0

    def slowly():
        nonlocal now
        now += 10
        return source()

    feed = Feed(slowly, clock=lambda: now)
    for wait, readings in [(0, 1), (2, 2), (29, 2), (1, 3)]:
        now += wait
        feed.refresh()
        assert source.readings == readings


def test_a_first_reading_that_fails_is_the_callers_error():
    source = Source(cases.empty())
    source.error = LookupError("no such Experiment")
    with pytest.raises(LookupError):
        Feed(source)


def test_trials_that_go_before_their_experiment_stay_on_the_page():
    case = cases.all_failed()
    source, now = Source(case), 0
    feed = Feed(source, missing=(Deleted,), clock=lambda: now)

    def show(kept, wait):
        nonlocal now
        source.case, now = case._replace(trials=case.trials[:kept]), now + wait
        feed.refresh()
        (report,) = feed.state["view"]["reports"]
        return len(report["table"]["rows"]), report["summary"]["notice"]

    assert show(3, 2) == (4, "The page still shows these deleted trials: 4.")
    assert show(3, 60) == (3, "")  # Only that one was meant.
    assert [show(kept, wait)[0] for kept, wait in [(2, 2), (1, 60), (0, 2), (0, 600)]] == [3] * 4
    source.error = Deleted()
    count, notice = show(0, 2)
    assert (count, notice.startswith("exp was deleted")) == (3, True)
