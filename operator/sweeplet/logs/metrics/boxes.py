"""A box of names and values in sections, which is one report, with its step in any row.

| rollout/           |      |
|    ep_rew_mean     | 20.5 |
| time/              |      |
|    total_timesteps | 1000 |
"""

import re
from collections.abc import Collection

from sweeplet.logs.metrics import advice
from sweeplet.logs.metrics.counters import CounterReader
from sweeplet.logs.metrics.reports import Report, ReportKind
from sweeplet.logs.metrics.selection import Reading, ValueSelector
from sweeplet.protocol.metric_records import parse_number

SECTION_MARK = b"/  "

_SECTION = re.compile(r"[|│] (\S{1,64}/)  +[|│] +[|│] *")
_ROW = re.compile(r"[|│]( +)([^|│]{1,200})[|│]([^|│]{1,200})[|│] *")
_MAX_NAMES = 1000


class BoxParser:
    def __init__(
        self, metrics: Collection[str], selector: ValueSelector, steps: CounterReader
    ) -> None:
        self.is_open = False
        self._metrics, self._selector, self._steps = metrics, selector, steps
        self._section = ""
        self._rows: dict[str, dict[str, float]] = {}
        """For each short or full name, the rows that it can mean, by their full names."""
        self._captured = Reading()

    def read(self, line: str) -> Report | None:
        """Return the report that this line gives. If the box is then open, the line was in it."""
        if section := _SECTION.fullmatch(line):
            self.is_open, self._section = True, section[1]
            return None
        if not self.is_open:
            return None
        row = _ROW.fullmatch(line)
        if not row or len(self._rows) > _MAX_NAMES:
            return self._close()
        self._selector.capture(line, self._captured)
        if (value := parse_number(row[3])) is None:
            return None
        name = row[2].strip()
        names = name, self._section + name if len(row[1]) > 1 else name
        for each in names:
            self._rows.setdefault(each, {})[names[1]] = value
        # A box that is never closed must not leave an older value as the last.
        return Report({n: value for n in names if n in self._metrics}, kind=ReportKind.PARTIAL)

    def _close(self) -> Report:
        rows, captured = self._rows, self._captured.values
        self.is_open, self._rows, self._captured = False, {}, Reading()
        fields = {name: v for name, each in rows.items() if len(each) == 1 for v in each.values()}
        self._steps.read_fields(fields, beside_report=True)
        values = {name: fields[name] for name in self._metrics if name in fields} | captured
        unreadable = {
            name: advice.explain_sections(name, list(rows[name]))
            for name in self._metrics
            if name in rows and name not in values
        }
        return Report(values, self._steps.current, unreadable=unreadable)
