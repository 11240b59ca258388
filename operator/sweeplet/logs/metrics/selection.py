"""Which mentions of a name are its reports, and what to tell the user where that is unclear."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from sweeplet.logs.json_lines import JsonObject
from sweeplet.logs.metrics import advice
from sweeplet.logs.metrics.name_value import DATE, Doubt, Mention, NameValueParser
from sweeplet.logs.metrics.reports import MetricQuery, Report, Source
from sweeplet.logs.metrics.sources import find_label, get_split
from sweeplet.logs.patterns import compile_pattern
from sweeplet.protocol.metric_labels import (
    FOLDS,
    HELPER,
    RANKS,
    UNLABELLED,
    names_its_split,
)
from sweeplet.protocol.metric_records import parse_number

_COUNTER = re.compile(r"(?i)(?:(?:epoch|step|iter(?:ation)?|round)\W{0,2}\d+(?:/\d+)?)")
_LIKE_A_NUMBER = re.compile(rf"\W{{0,3}}(?!{DATE})\d")

Span = tuple[int, int]


@dataclass
class Reading:
    """What one piece of text says."""

    values: dict[str, float] = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)
    spans: dict[str, Span] | None = field(default_factory=dict)
    """Where the values are. None if other digits or earlier lines could change what is read."""
    fold_span: Span | None = None


class ValueSelector:
    """Reads running text. What it could not read collects until `take_doubts`."""

    def __init__(self, query: MetricQuery) -> None:
        self._unreadable: dict[str, str] = {}
        self._doubted: dict[str, Source] = {}
        self._query = query
        self._plain = [name for name in query.metrics if name not in query.only_by_pattern]
        self._pairs = NameValueParser(self._plain)
        self._patterns = [(n, p) for n, regex in query.patterns if (p := compile_pattern(regex))]
        self._of_any_split = {name for name in query.metrics if not names_its_split(name)}
        # Where folds are the steps, each is a report like any other.
        folds = "|".join(word for word in FOLDS if word != (query.step_name or "").lower())
        self._fold = re.compile(
            rf"""(?i)(?<![\w/.-])({folds})["' _=:#\[]{{0,6}}(\d{{1,20}})(?!\w|\.\d)"""
        )
        self._has_pattern = {name for name, _ in self._patterns}
        # Where the name also stands alone, or has a pattern, `acc (cats)` is another metric.
        self._remarks = dict.fromkeys(self._has_pattern, "")
        self._last_setting: dict[str, tuple[int, str]] = {}

    def read(self, text: str, line_number: int) -> Reading:
        reading = Reading()
        for name, mentions in self._pairs.read(text):
            if mentions[1:] or mentions[0].remark or isinstance(mentions[0].value, Doubt):
                reading.spans = None
            mentions = [each for each in mentions if self._is_meant(name, each, line_number)]
            if not mentions:
                continue
            mention = next((m for m in mentions if not isinstance(m.value, Doubt)), mentions[0])
            # In `loss=1 | other: loss=2` there is no telling which one is meant.
            values = {repr(m.value) for m in mentions if not isinstance(m.value, Doubt)}
            if len(values) > 1 or self._has_rival(name, mention):
                mention = max(mentions, key=lambda m: RANKS[get_split(find_label(text, m.start))])
                mention = mention._replace(value=Doubt.SEVERAL_VALUES)
            label = find_label(text, mention.start)
            source = self._find_source(name, get_split(label), text, reading)
            if isinstance(mention.value, Doubt):
                is_apart = label and label.start() < mention.start and RANKS[source.split]
                word = label[0] if label and is_apart else ""
                self._doubt(name, advice.explain_doubt(name, text, mention, label=word), source)
                continue
            self._accept(reading, name, mention.value, source)
            if reading.spans is not None:
                reading.spans[name] = mention.span
        self.capture(text, reading)
        return reading

    def read_record(
        self, record: JsonObject, fields: Mapping[str, float], text: str, split: str, into: Reading
    ) -> None:
        """Add the wanted fields of the JSON object in `text`."""
        labels = "".join([f" {k} {v:.0f}" for k, v in fields.items() if k.lower() in FOLDS])
        for name in self._query.metrics if split == HELPER else self._plain:
            if name in fields:
                self._remarks[name] = ""
                self._accept(into, name, fields[name], self._find_source(name, split, labels, into))
                # The helper's last report is in the termination message, which has the last word.
                if split == HELPER and name not in self._query.take_best & self._of_any_split:
                    del into.sources[name]
        self.capture(text, into)
        for name in (name for name in self._plain if name not in into.values):
            # Its value is like `"1.5ms"`, or was cut short.
            value, at = record.get(name), text.find(f'"{name}":')
            is_near = isinstance(value, str) and _LIKE_A_NUMBER.match(value)
            if (is_near and parse_number(str(value)) is None) or (not record and at >= 0):
                why = advice.explain_doubt(name, text, Mention(at, Doubt.NOT_A_NUMBER))
                self._doubt(name, why, self._find_source(name, split, labels, into))

    def read_row(self, numbers: Mapping[str, float], split: str, labels: str) -> Reading:
        reading = Reading(spans=None)
        for name in (name for name in self._plain if name in numbers):
            self._remarks[name] = ""
            source = self._find_source(name, split, labels, reading)
            self._accept(reading, name, numbers[name], source)
        return reading

    def capture(self, text: str, into: Reading) -> None:
        """Add what the user's patterns find, which overrides any other reading."""
        for name, pattern in self._patterns:
            # `(\S+)` takes the punctuation after a number along with it.
            captured = (pattern.capture(text) or "").rstrip(",;.")
            if (value := parse_number(captured)) is not None:
                self._accept(into, name, value, None)
            elif name not in into.values and _LIKE_A_NUMBER.match(captured):
                self._doubt(name, advice.explain_capture(name, text, captured), None)

    def take_doubts(self) -> Report | None:
        if not self._unreadable:
            return None
        report = Report(unreadable=self._unreadable, sources=self._doubted)
        self._unreadable, self._doubted = {}, {}
        return report

    def _accept(self, into: Reading, name: str, value: float, source: Source | None) -> None:
        into.values[name] = value
        for earlier in (into.sources, self._unreadable, self._doubted):
            earlier.pop(name, None)
        if source:
            into.sources[name] = source

    def _doubt(self, name: str, why: str, source: Source | None) -> None:
        self._unreadable[name] = why
        self._doubted.pop(name, None)
        if source:
            self._doubted[name] = source

    def _find_source(self, name: str, split: str, text: str, reading: Reading) -> Source:
        fold = ""
        if text and split != HELPER and (found := list(self._fold.finditer(text))):
            reading.fold_span = found[0].start(), found[-1].end()
            fold = " ".join(f"{each[1].lower()} {int(each[2])}" for each in found[:3])
        return Source(split if name in self._of_any_split else UNLABELLED, fold)

    def _is_meant(self, name: str, mention: Mention, line_number: int) -> bool:
        remark = mention.remark
        if mention.value is Doubt.MEAN:
            return name not in self._has_pattern and remark not in self._query.metrics
        if remark.startswith("@"):
            # A list of one metric at several settings begins with its headline figure.
            last_line, headline = self._last_setting.get(name, (0, remark))
            headline = headline if line_number - last_line <= 1 else remark
            self._last_setting[name] = line_number, headline
            if remark != headline:
                return False
        elif not remark and not isinstance(mention.value, Doubt):
            self._remarks[name] = ""
        return not remark or self._remarks.get(name) != "" or bool(_COUNTER.fullmatch(remark))

    def _has_rival(self, name: str, mention: Mention) -> bool:
        """Whether the name has had another remark, as with `acc (cats)` and `acc (dogs)`."""
        if not mention.remark or mention.value is Doubt.MEAN or _COUNTER.fullmatch(mention.remark):
            return False
        if self._remarks.setdefault(name, mention.remark) != mention.remark:
            self._remarks[name] = "()"  # No remark equals this, so the doubt lasts.
            return True
        return False
