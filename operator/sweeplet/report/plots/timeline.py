"""Attempts by node, with a line from each disruption to the attempt that recovered from it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from sweeplet.api.attempt import Attempt
from sweeplet.api.model import Json
from sweeplet.api.outcomes import DISRUPTIONS, Outcome
from sweeplet.api.trial import MAX_ATTEMPTS_KEPT, Phase, Trial
from sweeplet.formatting import format_elapsed, format_ranges
from sweeplet.report.plots import figure, marks
from sweeplet.report.results import Results

MAX_TRIALS = 300

_MAX_NODE_LABELS = 30
_THICK = {"mode": "lines+markers", "line": {"width": 9}, "marker": {"size": 9}}
_COLOURS = {
    "Completed": figure.RESULT,
    "Pruned": figure.PRUNED,
    "Running": figure.RUNNING,
    "Waiting or stopped": figure.MUTED,
    "Preempted or lost": figure.DISRUPTED,
    "Failed": figure.FAILED,
}
NO_NODE = "(no node)"


@dataclass(kw_only=True)
class _Bar:
    trial: int
    attempt: Attempt
    kind: str
    node: str
    ranks: list[int]
    start: datetime
    end: datetime
    row: float = 0


def plot_timeline(results: Results, now: datetime) -> Iterator[Json]:
    trials = [trial for trial in results.trials if _list_drawn(trial)]
    if not trials:
        return
    shown = _thin(trials)
    every = [
        _Bar(
            trial=trial.spec.number,
            attempt=attempt,
            kind=_kind(trial, attempt, ranks),
            node=node,
            ranks=ranks,
            start=(start := attempt.started_at or attempt.opened_at),
            end=max(start, attempt.finished_at or (start if attempt.outcome else now)),
        )
        for trial in trials
        for attempt in _list_drawn(trial)
        for node, ranks in group_ranks(attempt).items()
    ]
    numbers = {trial.spec.number for trial in shown}
    bars = [bar for bar in every if bar.trial in numbers]
    nodes = _place(bars, [bar for bar in every if bar.trial not in numbers])
    rows = max(last for _, last in nodes.values()) + 1
    kinds = {kind: [bar for bar in bars if bar.kind == kind] for kind in _COLOURS}
    on_record = {(t.spec.number, a.number) for t in shown for a in t.status.attempts}
    leaders = [b for b in bars if b.ranks[0] == 0 and b.attempt.outcome != Outcome.REQUEUED]
    recoveries = [
        (lost, then)
        for lost, then in pairwise(leaders)
        if lost.attempt.outcome in DISRUPTIONS
        and lost.trial == then.trial
        and (lost.trial, lost.attempt.number + 1) in on_record
    ]
    labelled = figure.sample_evenly(list(nodes.items()), _MAX_NODE_LABELS)
    forgotten = any(t.status.counters.attempts > len(t.status.attempts) for t in shown)
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below", "opacity": 0.09}
    band |= {"fillcolor": figure.MUTED, "line": {"width": 0}}
    yield figure.build_panel(
        "timeline",
        "Attempts by node",
        [
            "Each bar is an attempt of the trial with that number.",
            "An attempt of several pods has a bar on each of its nodes."
            if any(bar.attempt.ranks for bar in bars)
            else "",
            "An arrow leads from each disruption to its recovery." if recoveries else "",
            f"A trial keeps only {MAX_ATTEMPTS_KEPT} of its attempts." if forgotten else "",
            figure.describe_thinning(
                len(shown), len(trials), "trials", "an even sample, disrupted ones first"
            ),
        ],
        data=[
            *(_trace(kind, some) for kind, some in kinds.items() if some),
            *([_arrows(recoveries)] if recoveries else []),
        ],
        layout={
            "height": min(640, round(110 + 26 * rows)),
            "barmode": "overlay",
            "uniformtext": {"mode": "hide", "minsize": 9},
            "xaxis": figure.time_axis(),
            "yaxis": {
                "tickvals": [(first + last) / 2 for _, (first, last) in labelled],
                "ticktext": figure.escape_labels([node for node, _ in labelled], 20),
                "range": [rows - 0.3, -0.7],
                "showgrid": False,
                "fixedrange": True,
            },
            "shapes": [
                band | {"y0": first - 0.6, "y1": last + 0.6} for _, (first, last) in labelled
            ],
        },
        size="full",
        marks=marks.build_marks(map(_mark, every), _THICK, MAX_TRIALS, _COLOURS),
    )


def _mark(bar: _Bar) -> marks.Mark:
    times = [figure.format_time(bar.start), figure.format_time(bar.end)]
    return marks.Mark(bar.trial, bar.kind, times, [bar.row, bar.row])


def _list_drawn(trial: Trial) -> list[Attempt]:
    """Return the attempts to draw. A requeued one counts only if some of its pods held a node."""
    return [
        attempt
        for attempt in trial.status.attempts
        if attempt.outcome != Outcome.REQUEUED or any(rank.node for rank in attempt.ranks or ())
    ]


def _thin(trials: Sequence[Trial]) -> list[Trial]:
    width = max(len(group_ranks(attempt)) for t in trials for attempt in t.status.attempts)
    most = max(MAX_TRIALS // width, 3)
    disrupted = [trial for trial in trials if trial.status.counters.disruptions]
    others = [trial for trial in trials if not trial.status.counters.disruptions]
    chosen = figure.sample_evenly(disrupted, most - min(len(others), most // 3))
    return chosen + figure.sample_evenly(others, most - len(chosen))


def _place(bars: Sequence[_Bar], left_out: Sequence[_Bar]) -> dict[str, tuple[float, float]]:
    """Give each bar a row where it overlaps no other, and return each node's first and last row.

    The bars in `left_out` appear only in a search, in rows that their node already has.
    """
    by_node: dict[str, list[_Bar]] = {bar.node: [] for bar in (*bars, *left_out)}
    for bar in sorted(bars, key=lambda each: each.start):
        by_node[bar.node].append(bar)
    spans: dict[str, tuple[float, float]] = {}
    first = 0.0
    for node in sorted(by_node, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), name)):
        ends: dict[int, datetime] = {}
        for bar in by_node[node]:
            lane = next((lane for lane, end in ends.items() if end < bar.start), len(ends))
            ends[lane], bar.row = bar.end, first + lane
        spans[node] = first, first + max(len(ends) - 1, 0)
        first = spans[node][1] + 1.5
    for bar in left_out:
        first, last = spans[bar.node]
        bar.row = first + bar.trial % (last - first + 1)
    return spans


def _kind(trial: Trial, attempt: Attempt, ranks: Sequence[int]) -> str:
    if trial.status.phase is Phase.PRUNED and attempt.outcome in (
        Outcome.COMPLETED,
        Outcome.STOPPED,
    ):
        return "Pruned"
    if attempt.outcome is None and attempt.started_at:
        return "Running"
    if attempt.outcome in (None, Outcome.STOPPED, Outcome.REQUEUED, Outcome.UNPROVEN):
        return "Waiting or stopped"
    if attempt.outcome in DISRUPTIONS:
        return "Preempted or lost"
    if attempt.outcome == Outcome.COMPLETED:
        return "Completed"
    return "Failed" if attempt.rank in (None, *ranks) else "Waiting or stopped"


def _trace(kind: str, bars: Sequence[_Bar]) -> Json:
    return {
        "type": "bar",
        "orientation": "h",
        "name": kind,
        "uid": kind.replace(" ", ""),
        "base": [figure.format_time(bar.start) for bar in bars],
        # Kubernetes counts whole seconds, and a crash within one must still be seen.
        "x": [max(500, round((bar.end - bar.start).total_seconds() * 1000)) for bar in bars],
        "y": [bar.row for bar in bars],
        "width": 0.78,
        "text": [str(bar.trial) for bar in bars],
        "textposition": "inside",
        "insidetextanchor": "middle",
        "textangle": 0,
        "textfont": {"color": "#fff", "size": 10, "weight": 600},
        "customdata": [bar.trial for bar in bars],
        "hovertext": list(map(_tooltip, bars)),
        "hoverinfo": "text",
        "marker": {
            "color": _COLOURS[kind],
            "cornerradius": 3,
            "line": {"color": _COLOURS[kind], "width": 1},
        },
    }


def _tooltip(bar: _Bar) -> str:
    attempt, took = bar.attempt, format_elapsed(bar.end - bar.start)
    state = attempt.outcome or ("Running" if attempt.started_at else "Waiting")
    where = f"{bar.node}: {name_ranks(bar.ranks)}" if attempt.ranks else attempt.node
    lines = [f"{state}, {took}", where, attempt.message]
    heading = f"<b>Trial {bar.trial}, attempt {attempt.number}</b> ({attempt.trigger})"
    return "<br>".join([heading, *(figure.escape_label(line, 80) for line in lines if line)])


def _arrows(recoveries: Sequence[tuple[_Bar, _Bar]]) -> Json:
    xs = [
        (figure.format_time(lost.end), figure.format_time(then.start), None)
        for lost, then in recoveries
    ]
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": "Recovery",
        "uid": "recovery",
        "x": [x for three in xs for x in three],
        "y": [y for lost, then in recoveries for y in (lost.row, then.row, None)],
        "line": {"color": figure.DISRUPTED, "width": 1.8 if len(recoveries) < 30 else 0.6},
        "marker": {
            "symbol": "arrow",
            "angleref": "previous",
            "size": [0, 11 if len(recoveries) < 30 else 5, 0] * len(recoveries),
            "opacity": 1,
            "line": {"width": 0},
        },
        "hoverinfo": "skip",
    }


def group_ranks(attempt: Attempt) -> dict[str, list[int]]:
    """Return the ranks on each node, starting with rank 0's node."""
    ranks: dict[str, list[int]] = {}
    for rank, node in enumerate([each.node for each in attempt.ranks or ()] or [attempt.node]):
        ranks.setdefault(node or NO_NODE, []).append(rank)
    return ranks


def name_ranks(ranks: list[int]) -> str:
    return f"{'ranks' if ranks[1:] else 'rank'} {format_ranges(ranks)}"
