"""Whether the controller gets its work done, for the probes."""

import asyncio
from collections.abc import Mapping

from sweeplet.controller.cache.shared_lists import Key
from sweeplet.controller.reconcile.reconciler import Reconciler
from sweeplet.kube.api import ApiError, Kind

_STUCK_SECONDS = 600
_WATCH_STALL_SECONDS = 180
_NO_PROGRESS_SECONDS = 120


class Health:
    def __init__(self) -> None:
        self._event_expected_since: dict[Kind, float] = {}
        self._progressed_at = 0.0
        self._discovery_failure: tuple[float, str] | None = None

    def expect_event(self, kind: Kind) -> None:
        self._event_expected_since.setdefault(kind, _clock())

    def note_event(self, kind: Kind) -> None:
        self._event_expected_since.pop(kind, None)

    def note_progress(self) -> None:
        self._progressed_at = _clock()

    def note_discovery(self, error: ApiError | None) -> None:
        since = self._discovery_failure[0] if self._discovery_failure else _clock()
        self._discovery_failure = (since, str(error)) if error else None

    def reset(self) -> None:
        """Forget what went wrong before the Lease was lost, as in an outage that is now over."""
        self._event_expected_since.clear()
        self._discovery_failure = None

    def find_hang(self, reconcilers: Mapping[Key, Reconciler]) -> str | None:
        """Find a watch or a pass that has stopped without failing."""
        now = _clock()
        for kind, since in self._event_expected_since.items():
            if now - since > _WATCH_STALL_SECONDS:
                return f"the watch on {kind.plural} has missed a change for {now - since:.0f} s"
        for (namespace, name), reconciler in reconcilers.items():
            if reconciler.busy_since is not None and now - reconciler.busy_since > _STUCK_SECONDS:
                return f"the pass for Experiment {namespace}/{name} is stuck"
        return None

    def find_stall(self, reconcilers: Mapping[Key, Reconciler]) -> str | None:
        """Find work that has waited while nothing else succeeded.

        One Experiment that fails while others go on is no stall. Its own status tells of it.
        """
        now = _clock()
        if (failure := self._discovery_failure) and now - failure[0] > _NO_PROGRESS_SECONDS:
            return f"cannot list Experiments: {failure[1]}"
        for (namespace, name), reconciler in reconcilers.items():
            if reconciler.has_work_since is not None:
                seconds = now - max(reconciler.has_work_since, self._progressed_at)
                if seconds > _NO_PROGRESS_SECONDS:
                    return (
                        f"no progress for {seconds:.0f} s, though Experiment {namespace}/{name} "
                        "has work to do. The operator's log says what fails"
                    )
        return None


def _clock() -> float:
    return asyncio.get_running_loop().time()
