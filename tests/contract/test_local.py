import asyncio
import time

import pytest

from sweeplet.kube.api import POD
from sweeplet.kube.merge_patch import merge
from sweeplet.local.site import open_site
from sweeplet.local.store import Store
from tests.contract.suite import EverywhereContract, call


class Site:
    namespace = "ml"

    def __init__(self, runner, local):
        self._run, self._api, self._store = runner.run, local.api, Store(local.folder)
        self._states, self._version = [], 0

    @property
    def pod_states(self):
        changes, self._version = self._store.list_changes(self._version)
        self._states += [each.body for each in changes if each.kind == POD]
        return self._states

    def call(self, *args, **options):
        return self._run(call(self._api, *args, **options))

    def until(self, predicate):
        deadline = time.monotonic() + 60
        while not (value := predicate()):
            assert time.monotonic() < deadline, "it never happened"
            self._run(asyncio.sleep(0.005))
        return value

    def evict(self, pod):
        condition = {"type": "DisruptionTarget", "status": "True", "reason": "Eviction"}
        change = {"status": {"conditions": [condition]}}
        self._store.update(POD, {"name": pod}, lambda old: merge(old, change))
        self._store.delete(POD, {"name": pod})


@pytest.fixture
def site(tmp_path):
    with asyncio.Runner() as runner:
        opened = open_site(tmp_path, is_program=True)
        yield Site(runner, runner.run(opened.__aenter__()))
        runner.run(opened.__aexit__(None, None, None))


@pytest.mark.slow
class TestLocal(EverywhereContract):
    pass
