"""A folder of TensorBoard's event files as `metrics.file`: which scalars a metric's name means."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from sweeplet.protocol.event_file import CutShort, Damaged, read_events
from sweeplet.protocol.metric_history import Point
from sweeplet.protocol.metric_labels import COUNTER, may_count_batches
from sweeplet.protocol.metric_rows import Unreadable
from sweeplet.protocol.metric_summary import (
    Summary,
    Wanted,
    describe_problem,
    summarize_series,
)

_MOST_VALUES = 500_000
_MOST_TAGS, _LONGEST_SHOWN = 2_000, 100
_HPARAMS = "_hparams_/experiment"


class _Scalar(NamedTuple):
    step: int
    value: float
    is_new: bool
    row: int
    """It is shared by what was logged together, at one step."""


@dataclass
class _Series:
    """One tag's scalars in one file."""

    folder: Path
    tag: str
    opened: float
    ended: float = 0.0
    scalars: list[_Scalar] = field(default_factory=list)

    @property
    def is_new(self) -> bool:
        return self.scalars[-1].is_new


def is_event_file(path: Path) -> bool:
    is_named = "tfevents" in path.name and not path.name.endswith(".profile-empty")
    return is_named and os.path.isfile(path)  # noqa: PTH113  Unlike Path's, it never raises.


def holds_events(path: Path) -> bool:
    return os.path.isdir(path) or is_event_file(path)  # noqa: PTH112


def list_event_files(path: Path) -> list[Path]:
    tree = os.walk(path) if holds_events(path) else ()
    below = (Path(top, name) for top, _, names in tree for name in names)
    return sorted(filter(is_event_file, [path, *below]))


def summarize_events(
    wanted: Wanted, granted: int | None, old: Mapping[Path, int], foreign: Mapping[Path, int]
) -> tuple[Summary, bool]:
    """Return the summary, and whether all of its values are from earlier attempts.

    `old` has the bytes of each file that were there before this attempt, and `foreign` those of
    them that are not this trial's history either.
    """
    try:
        if not (paths := list_event_files(Path(wanted["path"]).absolute())):
            fix = "Name a file, or the folder of TensorBoard's logs"
            raise Unreadable("is a folder with no event files", fix)
        reader = _Reader(wanted, granted)
        if not (own := [path for path in paths if path.stat().st_size > foreign.get(path, -1)]):
            raise Unreadable("is from before this attempt", "Write it in every attempt")
        for path in own:
            reader.read(path, old.get(path, 0), foreign.get(path, 0))
        return reader.summarize()
    except OSError as error:
        problem = Unreadable(f"cannot be read: {error.strerror}", "Let the command's user read it")
        return describe_problem(wanted, problem), False
    except Unreadable as error:
        return describe_problem(wanted, error), False


class _Reader:
    def __init__(self, wanted: Wanted, granted: int | None) -> None:
        self._wanted, self._granted = wanted, granted
        self._step_name = (wanted["step"] or "").lower()
        self._series: list[_Series] = []
        self._tags: dict[tuple[Path, str], None] = {}
        self._counters: dict[int, float] = {}
        """For each row that has one, the scalar that `fidelity.name` names."""
        self._placeholders: set[int] = set()
        """The rows of Lightning's `log_hyperparams`, which gives metrics a first value like -1."""
        self._row = self._values = 0

    def read(self, path: Path, old_bytes: int, foreign_bytes: int) -> None:
        series: dict[str, _Series] = {}
        try:
            self._read(path, old_bytes, foreign_bytes, series)
        except Damaged as error:
            # An attempt that was killed leaves half a record, and another rank may be writing one.
            is_cut = isinstance(error, CutShort)
            if path.stat().st_size != old_bytes and (series or not is_cut):
                what = "half a record at the end of" if is_cut else "a damaged record in"
                fix = "Close the writer before the command ends, and give each process its own"
                raise Unreadable(f"has {what} {path.name}", fix) from None
        self._series += series.values()

    def _read(self, path: Path, old: int, foreign: int, series: dict[str, _Series]) -> None:
        folder, opened, step = path.parent, None, None
        ignored: set[bytes] = set()
        in_row: set[str] = set()
        with path.open("rb") as file:
            for event in read_events(file, ignored):
                if opened is None:  # TensorFlow rounds this time down to a second.
                    opened = event.time + event.time.is_integer()
                if _HPARAMS in event.values and step == 0:
                    self._placeholders.add(self._row)
                if event.step != step or _HPARAMS in event.values or in_row & event.values.keys():
                    self._row, step, in_row = self._row + 1, event.step, set()
                for tag, value in event.values.items():
                    if value is None or event.end <= foreign:
                        continue
                    opened = min(opened, event.time)
                    is_counter = self._note(folder, tag, value)
                    if tag not in series and self._is_wanted(folder, tag):
                        series[tag] = _Series(folder, tag, opened)
                    if tag in series:
                        in_row.add(tag)
                        series[tag].scalars.append(_Scalar(step, value, event.end > old, self._row))
                        series[tag].ended = event.time
                        self._values += 1
                    elif not is_counter and len(ignored) < _MOST_TAGS:
                        ignored.add(tag.encode())

    def _note(self, folder: Path, tag: str, value: float) -> bool:
        """Take note of any scalar, and return whether it is the fidelity's counter."""
        if max(self._values, len(self._counters)) > _MOST_VALUES:
            raise Unreadable(f"has more than {_MOST_VALUES:,} values", "Log less often")
        if len(self._tags) < _MOST_TAGS:
            self._tags[folder, tag] = None
        # Not in any section, as in a table: `Loss/epoch` is a usual tag for a loss.
        if is_counter := tag.lower() in (self._step_name, f"train/{self._step_name}"):
            self._counters[self._row] = value
        return is_counter

    def _is_wanted(self, folder: Path, tag: str) -> bool:
        return any(_is_named(name, folder, tag) for name in self._wanted["metrics"])

    def summarize(self) -> tuple[Summary, bool]:
        metrics = self._wanted["metrics"]
        found = {name: scalars for name in metrics if (scalars := self._join(name))}
        new = {name: scalars for name, scalars in found.items() if scalars[-1].is_new}
        series = {name: self._place(scalars) for name, scalars in (new or found).items()}
        names = list(_name_tags(self._tags).values())
        missing = next((name for name in metrics if name not in found), "")
        names = list(dict.fromkeys([*get_close_matches(missing, names, 6, 0.4), *names]))
        return summarize_series(series, self._wanted, names, found), not new

    def _join(self, name: str) -> list[_Scalar]:
        """Return a metric's scalars in the order of writing, unless it is unclear whose they are.

        Lightning and Hugging Face make a new folder for each attempt. So other folders count as
        history, if they were written one after another.
        """
        every = [each for each in self._series if _is_named(name, each.folder, each.tag)]
        real = [
            replace(each, scalars=scalars)
            for each in every
            if (scalars := [one for one in each.scalars if one.row not in self._placeholders])
        ]
        every = real or every
        every.sort(key=lambda each: (each.is_new, each.opened))
        scalars = list(every[0].scalars) if every else []
        for last, each in zip(every, every[1:]):
            at_once = each.opened < last.ended and each.is_new == last.is_new
            if each.tag != last.tag or (each.folder != last.folder and (at_once or last.is_new)):
                keys = [(one.folder, one.tag) for one in every]
                names = _name_tags([*self._tags, *keys])
                choices = ", ".join(sorted({names[key] for key in keys})[:8])
                raise Unreadable(f"has {name} in several folders: {choices}", "Use one of these")
            if at_once and last.is_new:
                fix = "Write it from one rank only, to a folder of the trial's own"
                raise Unreadable(f"has {name} from several writers at once", fix)
            if last.is_new and each.scalars[0].step <= last.scalars[0].step < last.scalars[-1].step:
                fix = "Give each fold or run a folder, and log their mean under another tag"
                raise Unreadable(f"has {name} from several runs, one after another", fix)
            scalars += each.scalars
        return scalars

    def _place(self, scalars: list[_Scalar]) -> list[Point]:
        """Return them at their steps, in the fidelity's unit.

        An event's own step has no name. It is 0 if the script gave none, and often counts batches.
        """
        name, granted, highest = self._step_name, self._granted or 0, max(s.step for s in scalars)
        may_be_epochs = COUNTER.fullmatch(name) and highest <= granted
        fits = not name or may_count_batches(name) or may_be_epochs
        has_steps = fits and (highest > 0 or len(scalars) == granted == 1)
        has_counter = any(each.row in self._counters for each in scalars)
        points, step = [], None
        for each in scalars:
            if has_counter or has_steps:
                step = self._counters.get(each.row, step) if has_counter else each.step
            points.append(Point(each.row, step, each.value, is_old=not each.is_new))
        return points


def _is_named(name: str, folder: Path, tag: str) -> bool:
    """Whether the name is the tag, alone or after the last parts of its folder's path."""
    return len(name) >= len(tag) and f"{folder}/{tag}".endswith(f"/{name}")


def _name_tags(tags: Iterable[tuple[Path, str]]) -> dict[tuple[Path, str], str]:
    """Return for each tag in a folder the shortest name that means no other."""
    choices = {
        (folder, tag): list(accumulate(folder.parts[:0:-1], lambda a, b: f"{b}/{a}", initial=tag))
        for folder, tag in tags
    }
    uses = Counter(name for names in choices.values() for name in names)
    return {
        key: next((name for name in names if uses[name] == 1), names[-1])[-_LONGEST_SHOWN:]
        for key, names in choices.items()
    }
