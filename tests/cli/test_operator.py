"""What the operator checks before it starts, against a server on loopback."""

import pytest

from tests.cli.process import MAIN, python
from tests.client.server import Refusal


def start(server):
    """Its port is taken, so it ends as soon as its checks have passed."""
    done = python(
        MAIN, "operator", "--watch-namespace=ml", f"--port={server.server_port}", timeout=60
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    return done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "words"), [(404, "Install the chart"), (403, "cannot list trials")]
)
def test_a_bad_installation_gets_one_line(server, status, words):
    def refuse_trials(method, plural, query):
        if plural == "trials":
            raise Refusal(status, "no")

    server.before = refuse_trials
    assert words in start(server)


@pytest.mark.slow
def test_the_check_costs_the_same_however_many_trials_there_are(server):
    """To fill a filtered page, the API server reads every object."""

    def two_pages(method, plural, name, query, body):
        token = "" if "continue" in query else "more"
        return {"metadata": {"resourceVersion": "1", "continue": token}, "items": []}

    server.serve = two_pages
    assert "cannot serve on port" in start(server)
    first_page = {"namespace": "ml", "limit": "500"}
    assert [query for _, _, query, _ in server.calls] == [first_page] * 2
