"""Progress bars. One pass of a bar is one report, however often it is drawn.

Lightning adds a twist: its bar shows the last epoch's `val_loss` all through the next, even at
100%, and is drawn again once validation has run. So a value that a pass inherited is not reported
until it changes, or until the finished bar is drawn on a later line.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from sweeplet.logs.metrics.reports import Report, ReportKind, Source
from sweeplet.protocol.metric_labels import RANKS

_TQDM = re.compile(
    r"(?<![\w.])(?P<done>\d{1,15}(?:\.\d{1,3})?)(?P<unit>[a-zA-Z]{0,12})(?:/(?P<total>[\w.?]{1,16}))?"
    r" \[\d+:\d\d(?:[^\[\]]|\[[^\[\]]{0,64}\]){0,2000}+\]"
)
_KERAS = re.compile(r" *(\d+)/(\d+|Unknown) (?:━|\[[=>.]+\]|(?<=n ))( - ETA)?")
_MEASURES = re.compile(r"\d{1,3}%.*|\|.*|-?\d{0,20}\.\d+(?:e[-+]?\d+)?")
_SCALES = {"k": 1e3, "M": 1e6, "G": 1e9}


@dataclass(frozen=True, kw_only=True)
class BarDrawing:
    """One drawing of a bar."""

    text: str
    label: str
    done: float
    is_finished: bool


def split_drawing(text: str) -> tuple[BarDrawing | None, str]:
    """The bar that the text begins with, if any, and whatever was printed right after it."""
    if keras := _KERAS.match(text):
        if keras[1] == keras[2] and not keras[3]:
            return None, text  # Keras ends the line here, so this is an ordinary report.
        return BarDrawing(text=text, label="", done=0, is_finished=False), ""
    match = _TQDM.search(text) if " [" in text else None
    if not match or not (match["total"] or match["unit"]):
        return None, text
    frame = BarDrawing(
        text=text[: match.end()],
        label=_MEASURES.sub("", text[: min(match.start(), 200)]).strip(),
        done=float(match["done"]) * _SCALES.get(match["unit"][:1], 1),
        is_finished=match["total"] in (None, match["done"] + match["unit"]),
    )
    return frame, text[match.end() :]


class ProgressBar:
    """The pass of the last bar that showed a wanted metric."""

    def __init__(self, counted_metric: str | None) -> None:
        self._counted_metric = counted_metric
        self._frame: BarDrawing | None = None
        self._values: Mapping[str, float] = {}
        self._sources: Mapping[str, Source] = {}
        self._step: int | None = None
        self._inherited: set[str] = set()
        self._has_news = self._was_counted = self._was_left_finished = False
        self._is_restated = False

    @property
    def may_be_restated(self) -> bool:
        """Whether the next line with the metric that counts steps would belong to this pass."""
        return self._counted_metric in self._values and not self._is_restated

    def draw(self, frame: BarDrawing, shown: Report) -> Iterator[Report]:
        last, values, step = self._frame, shown.values, shown.step
        is_same_bar = last is not None and frame.label == last.label
        if not values and not is_same_bar:
            return
        has_moved_on = step is not None and self._step is not None and step > self._step
        if last and has_moved_on and frame.done >= last.done:
            # One bar runs over all the steps, so its last drawing of a step is that step's report.
            self._frame = replace(last, is_finished=True)
        if last is None or not is_same_bar or has_moved_on or frame.done < last.done:
            yield from self.flush()
            self._inherited = set(values) if frame.done == 0 else set()
            self._was_counted = self._was_left_finished = self._is_restated = False
        self._inherited = {
            name
            for name in self._inherited
            if not self._was_left_finished and values.get(name) == self._values.get(name)
        }
        self._frame, self._values, self._step, self._has_news = frame, values, step, True
        self._sources = shown.sources

    def restate(self, report: Report) -> Report:
        """Make a line that sums up this pass count as one step with it, whichever ends first."""
        name = self._counted_metric or ""
        if not (self.may_be_restated and name in report.values and report.kind is ReportKind.NEW):
            return report
        own, other = (
            RANKS[s[name].split] if name in s else 0 for s in (self._sources, report.sources)
        )
        was_counted, self._is_restated = self._was_counted, True
        if own != other:
            return report
        self._was_counted = True
        return report._replace(kind=ReportKind.AMENDMENT) if was_counted else report

    def flush(self) -> Iterator[Report]:
        """Report what the bar shows now, unless that has been done."""
        if not self._has_news or self._frame is None:
            return
        self._has_news = False
        values = {name: v for name, v in self._values.items() if name not in self._inherited}
        kind = ReportKind.PARTIAL
        if self._frame.is_finished:
            kind = ReportKind.AMENDMENT if self._was_counted else ReportKind.NEW
            self._was_counted |= self._counted_metric in values
            self._was_left_finished = True
        if values:
            yield Report(values=values, step=self._step, kind=kind, sources=self._sources)
