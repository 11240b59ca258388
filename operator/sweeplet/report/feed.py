"""The page's state, read from its Experiments again whenever a live page asks."""

import hashlib
import threading
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from sweeplet.api.model import Json
from sweeplet.formatting import format_ranges
from sweeplet.report.origin import Origin
from sweeplet.report.page import render_page, to_json
from sweeplet.report.view import Reading, build_page_view
from sweeplet.terminal_text import one_line

_MIN_REST_SECONDS = 1.5
_SETTLING_SECONDS = 30
"""How long deleted Trials stay on the page, in case their Experiment is being deleted too."""


class _Followed:
    """The Experiment of one name, as it was last seen."""

    def __init__(self, fetch: Callable[[], Reading]) -> None:
        self._fetch = fetch
        self.reading = fetch()
        self.notice, self.is_deleted = "", False
        self._vanished: set[int] = set()
        """The trials that are still shown, though the cluster no longer has them."""
        self._settled_at = 0.0

    def refresh(self, now: datetime, clock: float, missing: tuple[type[Exception], ...]) -> None:
        before, noticed = self.reading[0].metadata, f"noticed at {now:%H:%M:%S} UTC"
        try:
            reading = self._fetch()
        except missing:
            reading = None
        if reading is None or reading[0].metadata.deletion_timestamp:
            if not self.is_deleted:
                self.notice = f"{before.name} was deleted ({noticed}). This is how it last stood."
            self.is_deleted = True
            return
        if reading[0].metadata.uid != before.uid:
            self.notice = (
                f"{before.name} was replaced by a new Experiment of that name ({noticed}). "
                "This is the new one."
            )
            self._vanished = set()
        else:
            if self.is_deleted or self._vanished:
                self.notice = ""
            reading = self._keep_vanished(reading, clock)
        self.reading, self.is_deleted = reading, False

    def _keep_vanished(self, reading: Reading, clock: float) -> Reading:
        """Keep showing Trials that have just gone, since a deleted namespace loses them first."""
        experiment, trials = reading
        present = {trial.spec.number for trial in trials}
        gone = {t.spec.number: t for t in self.reading[1] if t.spec.number not in present}
        if gone.keys() - self._vanished:
            self._settled_at = clock + _SETTLING_SECONDS
        self._vanished = set() if trials and clock >= self._settled_at else set(gone)
        if not self._vanished:
            return reading
        self.notice = f"The page still shows these deleted trials: {format_ranges(gone)}."
        counts = experiment.status.trials
        counts = counts.but(deleted=max(0, counts.deleted - len(gone)))
        return experiment.but(status=experiment.status.but(trials=counts)), [
            *trials,
            *gone.values(),
        ]


class Feed:
    """The latest state of a page, from one fetch for each Experiment.

    An error in the first fetch is raised, and a later one is shown on the page. A fetch that raises
    one of `missing` says that its Experiment was deleted.
    """

    def __init__(
        self,
        *fetches: Callable[[], Reading],
        chosen: Sequence[str] = (),
        missing: tuple[type[Exception], ...] = (),
        cluster_flags: str = "",
        archive: str | None = None,
        clock: Callable[[], float] = time.monotonic,
        now: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._chosen, self._missing, self._origin = chosen, missing, Origin(cluster_flags, archive)
        self._clock, self._now = clock, now
        self._reading = threading.Lock()
        self._followed = list(map(_Followed, fetches))
        self.state: Json = self._build_state()
        self._due = clock() + _MIN_REST_SECONDS

    def render(self) -> str:
        """Return the state as a page that works offline."""
        return render_page(self.state, live=False)

    def refresh(self) -> None:
        with self._reading:
            if (began := self._clock()) < self._due:
                return
            try:
                for each in self._followed:
                    each.refresh(self._now(), began, self._missing)
                self.state = self._build_state()
            except Exception as error:  # Whatever it is, the last view is still worth showing.
                problem = one_line(str(error) or type(error).__name__, 300)
                self.state = self.state | {"problem": problem}
            # A large experiment is slow to list: leave the API server alone for most of the time.
            ended = self._clock()
            self._due = ended + max(_MIN_REST_SECONDS, min(60, 3 * (ended - began)))

    def _build_state(self) -> Json:
        now, readings = self._now(), [each.reading for each in self._followed]
        view = build_page_view(readings, self._chosen, now, self._origin)
        for place, each in enumerate(self._followed):
            # The clocks of a deleted Experiment stand still.
            report = (self.state["view"] if each.is_deleted else view)["reports"][place]
            changes = {"notice": each.notice} | ({"phase": "Deleted"} if each.is_deleted else {})
            view["reports"][place] = report | {"summary": report["summary"] | changes}
        version = hashlib.sha256(to_json(view).encode()).hexdigest()[:16]
        return {"asOf": now.isoformat(), "version": version, "view": view}
