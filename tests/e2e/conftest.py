"""Fixtures for the tests that run on the local cluster, with the chart installed."""

import os
import re
import secrets
from collections.abc import Generator, Iterator

import pytest

from tests.e2e.kubectl import OPERATOR_PODS, Cluster, CommandError, Kubectl, open_namespace
from tests.e2e.runner import RunnerKubectl


@pytest.fixture(scope="session", autouse=True)
def _installed() -> None:
    """Fail, never skip: a green run must mean that these tests ran."""
    try:
        Kubectl("sweeplet").get("deployment", "sweeplet")
    except CommandError as error:
        problem = error.stderr.strip()
    else:
        return
    pytest.fail(
        f"These tests need the local cluster, with the chart: run `make install`.\n{problem}",
        pytrace=False,
    )


@pytest.fixture
def kubectl(request: pytest.FixtureRequest) -> Iterator[Kubectl]:
    """kubectl in a namespace of this test's own. With `runner`, Experiments keep their logs."""
    name = re.sub(r"[^a-z0-9]+", "-", request.node.name.lower())[:40].strip("-")
    way = getattr(request, "param", os.environ.get("SWEEPLET_TEST_WAY", "plain"))
    kubectl = {"plain": Kubectl, "runner": RunnerKubectl}[way](f"{name}-{secrets.token_hex(3)}")
    with open_namespace(kubectl):
        yield kubectl


@pytest.fixture
def cluster(kubectl: Kubectl) -> Iterator[Cluster]:
    """Faults. It asks for `kubectl` so that they are undone before the namespace is deleted."""
    cluster = Cluster()
    yield cluster
    cluster.restore()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if "cluster" in getattr(item, "fixturenames", ()):
            item.add_marker("disruptive")
    # A long test that starts last would keep the other workers waiting.
    items.sort(key=lambda item: item.get_closest_marker("starts_first") is None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Show the cluster as it was when the test failed, before any fixture tidies up."""
    report = yield
    kubectl = getattr(item, "funcargs", {}).get("kubectl")
    if report.failed and report.when == "call" and kubectl:
        operator = Kubectl("sweeplet")
        report.sections += [
            ("pods", _look(kubectl, "get", "pods", "--output=wide")),
            ("trials", _look(kubectl, "get", "swtrial", "--output=wide")),
            ("experiments", _look(kubectl, "get", "swexp", "--output=yaml")),
            ("events", _look(kubectl, "events")),
            ("operator log", _look(operator, "logs", OPERATOR_PODS, "--tail=60")),
        ]
    return report


def _look(kubectl: Kubectl, *args: str) -> str:
    try:
        return kubectl.run(*args, "--request-timeout=5s")
    except CommandError as error:
        return error.stderr
