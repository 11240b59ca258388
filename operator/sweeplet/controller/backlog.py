"""The Experiments that an operator finds when it starts, and the order in which it gets to them.

What a user has just asked for never waits here. Unfinished Experiments go next, and finished ones
last, only a few at a time, so that no queue builds up in front of a new search.
"""

import asyncio
import contextlib
import logging
from collections.abc import Callable

from sweeplet.api.names import REQUEST_ANNOTATIONS
from sweeplet.controller.cache.shared_lists import Key, SharedLists
from sweeplet.controller.cache.store import Body
from sweeplet.controller.cache.sync import CacheSync
from sweeplet.controller.reconcile.reconciler import Reconciler
from sweeplet.kube.api import EXPERIMENT, ApiError, Kind

logger = logging.getLogger(__name__)

_AT_ONCE = 4
_TURN_SECONDS = 5
"""After this long a first pass goes on beside the next, so that a slow one holds up no others."""


class Backlog:
    def __init__(self) -> None:
        self._unfinished: dict[Key, None] = {}
        self._finished: dict[Key, None] = {}
        self._unlisted: dict[Key, CacheSync] = {}

    def __contains__(self, key: Key) -> bool:
        return key in self._unfinished or key in self._finished

    def add(self, key: Key, experiment: Body, sync: CacheSync) -> None:
        (self._finished if _is_finished(experiment) else self._unfinished)[key] = None
        self._unlisted[key] = sync

    def remove(self, key: Key) -> None:
        for each in (self._unfinished, self._finished, self._unlisted):
            each.pop(key, None)

    async def work_off(self, lists: SharedLists, start: Callable[[Key], Reconciler]) -> None:
        """Start every Experiment's loop. If this is cancelled, the next call goes on from there."""
        async with asyncio.TaskGroup() as tasks:
            if len(self._unlisted) > _AT_ONCE:
                # Their trials may be running, so these do not wait for all the others' Trials.
                tasks.create_task(self._start_in_turn(start, self._unfinished))
                await self._fill(lists)
            for _ in range(_AT_ONCE):
                tasks.create_task(self._start_in_turn(start, self._unfinished, self._finished))

    async def _fill(self, lists: SharedLists) -> None:
        try:
            await lists.fill(self._unlisted)
        except Exception as error:  # One object that cannot be read must not stop all the others.
            defect = None if isinstance(error, ApiError) else error
            logger.warning("Cannot list for all Experiments at once: %s", error, exc_info=defect)
        self._unlisted.clear()

    async def _start_in_turn(
        self, start: Callable[[Key], Reconciler], *queues: dict[Key, None]
    ) -> None:
        while key := next((key for queue in queues for key in queue), None):
            self.remove(key)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_TURN_SECONDS):
                    await start(key).has_passed.wait()


def is_urgent(kind: Kind, body: Body) -> bool:
    """Whether the object holds something that a user has asked for and the operator not seen."""
    metadata = body["metadata"]
    if kind == EXPERIMENT:
        return bool(body.get("status", {}).get("observedGeneration") != metadata["generation"])
    return any(name in metadata.get("annotations", ()) for name in REQUEST_ANNOTATIONS)


def _is_finished(experiment: Body) -> bool:
    conditions = experiment.get("status", {}).get("conditions", ())
    return any(
        (each.get("type"), each.get("status")) == ("Finished", "True") for each in conditions
    )
