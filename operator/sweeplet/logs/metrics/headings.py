"""What earlier lines say about a report: a heading such as `Validation` or `Fold 2`, or an epoch.

These are only noted on the report. Whether a heading counts is for `SourceHistory` to say.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from sweeplet.logs.metrics.counters import CounterReader
from sweeplet.logs.metrics.reports import MetricQuery, Report, Source
from sweeplet.protocol.metric_labels import FOLDS, HELPER, SPLITS, UNLABELLED, names_its_split

EPOCH = "epoch"
# `seed=1` is a setting. The leading newline lets a search skip from line to line.
_HEADING = re.compile(
    rf"""(?ix) \n [^\w\n]{{0,200}}+
    (?: (?:{SPLITS}) (?:\ (?:set|results?|metrics))?
      | (?P<word> {"|".join(FOLDS)} ) (?:(?<=fold)\ ?[:=_])? [\ \#]{{0,4}}
        (?P<number> \d{{1,20}} ) (?:(?:\ ?/\ ?|\ of\ )\d{{1,20}})?
    ) [^\w\n]{{0,200}}+ (?=\n)""".encode()
)
_EPOCHS_TRIED = 4
_EPOCH_NUMBER = re.compile(rb"epoch\D{0,20}\d+")

Reports = Iterable[tuple[int, Report]]


def find_headings(block: bytes) -> Iterator[tuple[int, re.Match[bytes]]]:
    """Find each heading, with the index of its line."""
    text, index, start = b"\n" + block, 0, 0
    for match in _HEADING.finditer(text):
        index, start = index + text.count(b"\n", start, match.start()), match.start()
        yield index, match


class Headings:
    """Labels reports with the headings above them.

    A split lasts until the next heading. A fold labels one report, as a summary may follow.
    """

    def __init__(self, query: MetricQuery) -> None:
        self._step_name = (query.step_name or "").lower()
        self._of_any_split = {name for name in query.metrics if not names_its_split(name)}
        self._split = self._fold = ""
        self._last_fold: dict[tuple[str, ...], str] = {}
        """The fold in which each metric, and each metric of a split, was last reported."""

    def label(self, block: bytes, reports: Reports) -> Iterator[tuple[int, Report]]:
        ahead = deque(find_headings(block))
        for index, report in reports:
            while ahead and ahead[0][0] < index:
                self._take(ahead.popleft()[1])
            if self._split or self._fold:
                sources = {name: self._add_to(name, each) for name, each in report.sources.items()}
                report = report._replace(sources=sources)
            yield index, report
        for _, heading in ahead:
            self._take(heading)

    def _take(self, heading: re.Match[bytes]) -> None:
        if not heading["word"]:
            self._split = heading.lastgroup or ""
        elif (word := heading["word"].decode().lower()) != self._step_name:
            self._fold = f"{word} {int(heading['number'])}"

    def _add_to(self, name: str, source: Source) -> Source:
        split, fold, _ = source
        heading = self._split if split == UNLABELLED and name in self._of_any_split else ""
        if self._fold and split != HELPER:
            # A split that no earlier fold had, such as a final test, is not part of this one.
            last, kind = self._last_fold, (name, heading or split)
            if self._fold != last.get((name,)) or self._fold != last.get(kind, self._fold):
                fold = fold or self._fold
            last[name,] = last[kind] = self._fold
        return Source(split, fold, heading)


def _list_last_epochs(lines: list[bytes]) -> list[bytes]:
    """Return the last few lines that may name an epoch, the latest first."""
    return [*islice(filter(_EPOCH_NUMBER.search, reversed(lines)), _EPOCHS_TRIED)]


class EpochWatch:
    """Notes where the epoch goes back, for a search that counts reports and so reads no step."""

    def __init__(self, metric: str) -> None:
        self._metric, self._epochs = metric, CounterReader(EPOCH)
        self._reported, self._last_words = 0, b""
        self._unread: list[bytes] = []
        """The last lines with an epoch since the last report, so that chunking changes nothing."""

    def mark(self, block: bytes, reports: Reports) -> Iterator[tuple[int, Report]]:
        lowered, start = block.lower(), 0
        lines = lowered.split(b"\n") if EPOCH.encode() in lowered else []
        for index, report in reports:
            if self._metric in report.values and not report.from_helper:
                self._read_last(self._unread + lines[start : index + 1])
                self._unread = []
                start, epoch = index + 1, self._epochs.current or 0
                if epoch < self._reported:
                    report = report._replace(epochs_before_restart=self._reported)
                self._reported = epoch
            yield index, report
        self._unread = _list_last_epochs(self._unread + lines[start:])[::-1]

    def _read_last(self, lines: list[bytes]) -> None:
        for line in _list_last_epochs(lines):
            if (words := _EPOCH_NUMBER.search(line)) and (
                words[0] == self._last_words
                or self._epochs.read(line.decode(errors="replace"), beside_report=True)
            ):
                self._last_words = words[0]
                return
