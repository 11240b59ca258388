"""One list of each kind on behalf of many Experiments.

The API server goes through every Trial in a namespace to list those of one Experiment. A list for
each Experiment would therefore cost their number times the number of all Trials.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence

from sweeplet.api.names import EXPERIMENT_LABEL
from sweeplet.controller.cache.store import Body
from sweeplet.controller.cache.sync import CacheSync
from sweeplet.kube.api import EXPERIMENT, JOB, POD, TRIAL, Api, Kind

Key = tuple[str, str]
"""An Experiment's namespace and name."""


class SharedLists:
    def __init__(self, api: Api, namespaces: Sequence[str], *, on_page: Callable[[], None]) -> None:
        self._api, self._namespaces, self._on_page = api, namespaces, on_page

    async def read(self, kind: Kind) -> AsyncIterator[tuple[Key, Body]]:
        """Every object of this kind that belongs to an Experiment."""
        for namespace in self._namespaces or (None,):
            async for _, bodies in self._read_pages(kind, namespace):
                for body in bodies:
                    yield experiment_of(kind, body), body

    async def fill(self, syncs: Mapping[Key, CacheSync]) -> None:
        """Fill these empty caches. One that leaves the mapping meanwhile lists for itself."""
        for namespace in self._namespaces or (None,):
            await self._fill_namespace(syncs, namespace)

    async def _fill_namespace(self, syncs: Mapping[Key, CacheSync], namespace: str | None) -> None:
        # The Experiments come first, so that every Trial that they have numbered is in the list.
        numbered: dict[Key, int] = {}
        async for _, bodies in self._read_pages(EXPERIMENT, namespace):
            for body in bodies:
                if sync := syncs.get(key := experiment_of(EXPERIMENT, body)):
                    sync.update_experiment(body)
                    numbered[key] = sync.last_trial_number
        for kind in (TRIAL, JOB, POD):
            listed, version = defaultdict[Key, set[str]](set), 0
            async for page_version, bodies in self._read_pages(kind, namespace):
                version = page_version
                for body in bodies:
                    if sync := syncs.get(key := experiment_of(kind, body)):
                        listed[key].add(body["metadata"]["uid"])
                        sync.update(kind, body)
            for key in numbered.keys() & syncs.keys():
                syncs[key].cache.table(kind).end_list(listed[key], version)
                if kind == TRIAL:
                    syncs[key].count_deleted_trials(numbered[key])
        for key in numbered.keys() & syncs.keys():
            syncs[key].mark_synced()

    async def _read_pages(
        self, kind: Kind, namespace: str | None
    ) -> AsyncIterator[tuple[int, list[Body]]]:
        """Yield the list's version with a few objects at a time, so that other tasks can run."""
        labels = EXPERIMENT_LABEL if kind in (JOB, POD) else ""
        async for page in self._api.list(kind, namespace, labels=labels):
            self._on_page()
            for start in range(0, len(page.items) or 1, 50):
                yield int(page.resource_version), list(page.items[start : start + 50])
                await asyncio.sleep(0)


def experiment_of(kind: Kind, body: Body) -> Key:
    metadata = body["metadata"]
    if kind == EXPERIMENT:
        return metadata["namespace"], metadata["name"]
    if kind == TRIAL:
        return metadata["namespace"], body["spec"]["experiment"]
    return metadata["namespace"], metadata.get("labels", {}).get(EXPERIMENT_LABEL, "")
