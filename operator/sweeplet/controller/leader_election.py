"""Leader election with a Lease.

It spares work and keeps parallelism exact. Safety does not rest on it: a Lease cannot fence, so
every write that matters has a precondition of its own.
"""

import asyncio
import contextlib
import logging
import math
from collections import deque
from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import Any, NoReturn

from sweeplet.api.model import Json
from sweeplet.kube.api import LEASE, Api, ApiError, Conflict, NotFound

logger = logging.getLogger(__name__)

_DURATION = 15
_GIVE_UP_AFTER = 12
_RENEW_EVERY = 3
_POLL_EVERY = 1
_CALL_TIMEOUT = 4
_TOO_MANY_LOSSES, _LOSSES_COUNT_FOR = 3, 300
_STEADY_AFTER = 60


class LeaderElection:
    def __init__(
        self, api: Api, *, namespace: str, name: str, identity: str, now: Callable[[], datetime]
    ) -> None:
        self._api, self._now = api, now
        self._namespace, self._name, self._identity = namespace, name, identity
        self._seen: Json | None = None
        self._seen_at = -math.inf
        self._last_error = ""
        self._has_changed_hands = False
        self._lost_at = deque[float](maxlen=_TOO_MANY_LOSSES)

    async def lead(
        self,
        work: Callable[[], Coroutine[Any, Any, None]],
        *,
        forget: Callable[[], None] = lambda: None,
    ) -> NoReturn:
        """Run `work` whenever the Lease is held, until cancelled.

        Call `forget` between two runs if another operator may have led. Otherwise the work keeps
        what it has read, so that even a start that outlasts several Leases comes to an end.
        """
        try:
            while True:
                held_since = _clock()
                is_held = await self._acquire_or_renew()
                if self._has_changed_hands:
                    self._has_changed_hands = False
                    forget()
                if is_held:
                    logger.info("Leading, as %s", self._identity)
                    async with asyncio.TaskGroup() as tasks:
                        working = tasks.create_task(work())
                        await self._keep_renewing(held_since)
                        working.cancel()
                    logger.warning("Lost the Lease; standing by")
                    self._lost_at.append(_clock())
                await asyncio.sleep(_POLL_EVERY)
        finally:
            await self._release()

    def find_health_error(self) -> str | None:
        """Say so if no operator is known to lead, or if this one keeps losing the Lease."""
        now = _clock()
        if self._last_error and now - self._seen_at > 2 * _DURATION:
            return f"cannot claim Lease {self._namespace}/{self._name}: {self._last_error}"
        ages = [now - lost for lost in self._lost_at if now - lost < _LOSSES_COUNT_FOR]
        if len(ages) >= _TOO_MANY_LOSSES and min(ages) < _STEADY_AFTER:
            return f"lost the Lease {_TOO_MANY_LOSSES} times in {_LOSSES_COUNT_FOR // 60} minutes"
        return None

    async def _keep_renewing(self, renewed_at: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(renewed_at + _GIVE_UP_AFTER) as deadline:
                wait = _RENEW_EVERY
                while self._holder() == self._identity:
                    await asyncio.sleep(wait)
                    asked_at, wait = _clock(), _POLL_EVERY
                    if await self._acquire_or_renew():
                        deadline.reschedule(asked_at + _GIVE_UP_AFTER)
                        wait = _RENEW_EVERY

    async def _acquire_or_renew(self) -> bool:
        """Take or renew the Lease, if it is ours, free or expired."""
        try:
            async with asyncio.timeout(_CALL_TIMEOUT):
                try:
                    self._observe(await self._api.get(LEASE, self._namespace, self._name))
                except NotFound:
                    self._has_changed_hands = True
                    self._observe(
                        await self._api.create(LEASE, self._build_lease(self._identity, {}))
                    )
                    return True
                # Expiry is timed from when we saw it change, since clocks differ between nodes.
                if (
                    self._holder() not in ("", self._identity)
                    and _clock() < self._seen_at + _DURATION
                ):
                    return False
                self._observe(
                    await self._api.replace(
                        LEASE, self._build_lease(self._identity, self._seen or {})
                    )
                )
        except Conflict:
            return False
        except (ApiError, TimeoutError) as error:
            if (complaint := str(error) or "timed out") != self._last_error:
                logger.warning(
                    "Cannot claim Lease %s/%s: %s", self._namespace, self._name, complaint
                )
            self._last_error = complaint
            return False
        self._last_error = ""
        return True

    async def _release(self) -> None:
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_CALL_TIMEOUT):
                self._observe(await self._api.get(LEASE, self._namespace, self._name))
                if self._seen and self._holder() == self._identity:
                    await self._api.replace(LEASE, self._build_lease("", self._seen))

    def _observe(self, lease: Json) -> None:
        if self._seen is None or lease.get("spec") != self._seen.get("spec"):
            self._seen_at = _clock()
        self._seen = lease
        self._has_changed_hands |= self._holder() != self._identity

    def _holder(self) -> str:
        return str((self._seen or {}).get("spec", {}).get("holderIdentity") or "")

    def _build_lease(self, holder: str, lease: Json) -> Json:
        return {
            "apiVersion": LEASE.api_version,
            "kind": LEASE.name,
            "metadata": lease.get("metadata", {"namespace": self._namespace, "name": self._name}),
            "spec": {
                "holderIdentity": holder,
                "leaseDurationSeconds": _DURATION,
                "renewTime": f"{self._now():%FT%T.%fZ}",
            },
        }


def _clock() -> float:
    return asyncio.get_running_loop().time()
