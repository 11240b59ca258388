"""A folder as the place where searches run: its `Api`, and an operator whenever one is needed."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from sweeplet.local.api import LocalApi
from sweeplet.local.container import find_code_folder
from sweeplet.local.folder import Folder
from sweeplet.local.store import Store, name_search

if TYPE_CHECKING:
    from sweeplet.local.local_operator import LocalOperator

_HANDOVER_SECONDS = 3
"""How long to try for the lock after a write, in case its holder was about to leave."""
_LOCK_POLL_SECONDS = 0.1
_CLOSING_SECONDS = 2


class Site:
    """Its methods belong on the event loop that it was opened on, unless they say otherwise."""

    def __init__(self, folder: Folder, store: Store, *, is_program: bool) -> None:
        self.folder, self._store = folder, store
        self.api = LocalApi(
            folder,
            store,
            on_write=lambda body: self._serve(name_search(body)),
            find_fault=lambda: self._fault,
        )
        self._is_program = self._runs_trials = is_program
        self._inherited = os.environ if is_program else dict(os.environ)
        if not is_program:  # Beside busy trials, NumPy's threads would slow the sampler tenfold.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        self._wanted: set[str] = set()
        self._followed: list[str] = []
        self._try_until, self._is_closed = 0.0, False
        self._operator: LocalOperator | None = None
        self._task: asyncio.Task[None] | None = None
        self._fault: str | None = None

    @property
    def is_operating(self) -> bool:
        """Whether this process holds the lock. Any thread may ask."""
        return self._operator is not None

    def find_rival(self) -> str | None:
        """Return the id of another process that runs trials here. Any thread may ask."""
        return None if self.is_operating else self.folder.find_lock_holder()

    async def follow(self, name: str) -> None:
        """Run the search's trials in this process whenever no other does, until `unfollow`."""
        self._runs_trials = True
        self._followed.append(name)
        self._serve(name)

    async def find_code_folder(self, name: str) -> Path | None:
        return find_code_folder(self.folder, self._store, name)

    async def unfollow(self, name: str) -> None:
        self._followed.remove(name)

    async def settle(self) -> None:
        """Wait until this process has nothing left to run."""
        if self._task and self._operator:
            await asyncio.shield(self._task)

    async def stop(self) -> None:
        """Stop the trials that this process runs, within their grace period."""
        self._is_closed = True
        if self._operator:
            self._operator.drain()
        if self._task:
            await asyncio.shield(self._task)

    def _inherit(self) -> dict[str, str]:
        """Return this process's variables, as trials get them.

        A command's trials find `python` as its shell would, and a notebook's find its kernel's.
        """
        paths = [self._inherited.get("PATH", os.defpath), str(Path(sys.executable).parent)]
        kept = {k: v for k, v in self._inherited.items() if not k.startswith("SWEEPLET_")}
        return kept | {"PATH": os.pathsep.join(reversed(paths) if self._is_program else paths)}

    def _serve(self, name: str) -> None:
        if self._operator:
            self._operator.serve({name}, runs_trials=self._runs_trials)
        self._wanted.add(name)
        self._try_until = time.monotonic() + _HANDOVER_SECONDS
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._operate(), name="operate")

    async def _operate(self) -> None:
        try:
            while not self._is_closed and (
                self._followed or (self._wanted and time.monotonic() < self._try_until)
            ):
                if lock := self.folder.lock():
                    await self._work(lock)
                else:
                    await asyncio.sleep(_LOCK_POLL_SECONDS)
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            self._fault = f"cannot run trials in {self.folder.project}: {error}"
        finally:
            self._wanted, self._operator = set(), None

    async def _work(self, lock: IO[str]) -> None:
        with lock:
            # Commands that only read never import the controller.
            from sweeplet.local.local_operator import LocalOperator

            self._operator = operator = LocalOperator(self.folder, self._store, self._inherit)
            operator.serve(self._wanted | set(self._followed), runs_trials=self._runs_trials)
            await operator.run(must_stay=lambda: bool(self._followed))
        # Whoever has written since then saw the lock taken, and counts on this process.
        changes, _ = self._store.list_changes(operator.version)
        self._wanted, self._operator = {name_search(each.body) for each in changes}, None
        self._try_until = time.monotonic() + _HANDOVER_SECONDS


@asynccontextmanager
async def open_site(project: Path, *, is_program: bool) -> AsyncIterator[Site]:
    """Open a folder. A command runs trials only in `follow`, and a program after any write."""
    folder = Folder(project)
    with closing(Store(folder)) as store:
        site = Site(folder, store, is_program=is_program)
        try:
            yield site
        finally:
            for _ in ("politely", "by force"):
                with suppress(TimeoutError):
                    await asyncio.wait_for(site.stop(), _CLOSING_SECONDS)
