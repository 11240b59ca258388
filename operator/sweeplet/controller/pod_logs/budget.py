"""The processor time that all logs together may take.

Logs are parsed in one thread, a slice at a time, so no text can hold up the event loop, and with it
the Lease and the probes. Experiments take turns, and so do the trials within each.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_SHARE_OF_A_CORE = 0.5
_BURST_SECONDS = 4.0


class LogBudget:
    """The thread that parses logs, and the time that it may take. The whole process has one."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="logs")
        self._turn = asyncio.Lock()
        self._paid_until = 0.0

    async def spend(self, work: Callable[[], None]) -> None:
        loop = asyncio.get_running_loop()
        async with self._turn:
            if (debt := self._paid_until - loop.time()) > 0:
                await asyncio.sleep(debt)
            since = max(self._paid_until, loop.time() - _BURST_SECONDS)
            seconds = await loop.run_in_executor(self._thread, _measure, work)
            self._paid_until = since + seconds / _SHARE_OF_A_CORE


class LogShare:
    """One Experiment's place in the queue, however many trials it runs. Locks serve in order."""

    def __init__(self, budget: LogBudget) -> None:
        self._budget = budget
        self._turn = asyncio.Lock()

    async def spend(self, work: Callable[[], None]) -> None:
        async with self._turn:
            await self._budget.spend(work)


def _measure(work: Callable[[], None]) -> float:
    began = time.thread_time()
    work()
    return time.thread_time() - began
