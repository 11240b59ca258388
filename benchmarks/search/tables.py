"""Runs as Markdown tables, and the targets that they are held to."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import mean, variance

from benchmarks.search.methods import EARLIER, METHODS, Run

TARGETS = (
    # The method, its peer, the budget, the family, and the highest ratio of their mean regrets.
    ("GP", "TPE", 30, None, 0.6),
    ("GP", "TPE", 100, None, 0.6),
    ("GP", "Optuna-GP", 30, None, 1.0),
    ("GP", "Optuna-GP", 100, None, 1.0),
    ("GP", "HEBO", 30, None, 1.0),
    ("GP", "SMAC", 30, None, 1.0),
    ("ASHA+GP", "ASHA+TPE", 12, None, 0.7),
    ("ASHA+GP", "ASHA+TPE", 30, None, 0.7),
)
FAMILY_CEILING = 1.1


@dataclass(frozen=True)
class Verdict:
    row: str
    met: bool
    """False too if it was not measured."""


def tabulate_regrets(runs: Sequence[Run], *, scheduled: bool) -> Iterator[str]:
    runs = [run for run in runs if METHODS[run.method].scheduled == scheduled]
    families = sorted({run.family for run in runs})
    yield from _heading("Search", "Budget", "Runs", "Regret", *families, "CPU ms a trial")
    for budget in sorted({run.budget for run in runs}):
        for name in METHODS:
            if own := _select(runs, name, budget):
                cells = [_summarize(_select(own, name, budget, f)) for f in (None, *families)]
                cpu = 1000 * mean(run.cpu_per_trial for run in own)
                yield _row(name, budget, len(own), *cells, f"{cpu:.0f}")


def tabulate_savings(runs: Sequence[Run]) -> Iterator[str]:
    """How soon a search with earlier results is as good as one without them is at its end."""
    yield from _heading(
        "Search", "Runs", "Regret at 30 alone", f"With {EARLIER} earlier results", "Trials to match"
    )
    for name in (name for name, method in METHODS.items() if method.warm):
        if pairs := _pair(runs, name, name.removesuffix("-warm"), 30):
            warm, cold = zip(*pairs, strict=True)
            goal = mean(run.regret for run in cold)
            curve = map(mean, zip(*(run.regrets for run in warm), strict=True))
            needed = next((n for n, regret in enumerate(curve, 1) if regret <= goal), "over 30")
            yield _row(name, len(pairs), _summarize(cold), _summarize(warm), needed)


def judge(runs: Sequence[Run], families: Sequence[str]) -> Iterator[Verdict]:
    by_family = [("GP", "TPE", n, f, FAMILY_CEILING) for n in (30, 100) for f in families]
    for name, peer, budget, family, ceiling in (*TARGETS, *by_family):
        what = (f"{name} over {peer}", budget, family or "all")
        pairs = _pair(runs, name, peer, budget, family)
        if not pairs:
            yield Verdict(_row(*what, 0, "", ceiling, "NOT MEASURED"), met=False)
            continue
        ours, theirs = (mean(run.regret for run in side) for side in zip(*pairs, strict=True))
        met, shown = ours <= ceiling * theirs, "the peer has no regret"
        if theirs > 0:
            # The delta method, on runs that are paired by task and seed.
            ratio = ours / theirs
            error = _error([(a.task, (a.regret - ratio * b.regret) / theirs) for a, b in pairs])
            shown = f"{ratio:.2f} ± {error:.2f}"
        yield Verdict(_row(*what, len(pairs), shown, ceiling, "yes" if met else "MISSED"), met)


def tabulate_verdicts(verdicts: Sequence[Verdict]) -> Iterator[str]:
    yield from _heading("Mean regret of", "Budget", "Tasks", "Runs", "Ratio", "At most", "Met")
    yield from (verdict.row for verdict in verdicts)


def _select(runs: Sequence[Run], name: str, budget: int, family: str | None = None) -> list[Run]:
    return [
        r for r in runs if (r.method, r.budget) == (name, budget) and family in (None, r.family)
    ]


def _pair(
    runs: Sequence[Run], name: str, peer: str, budget: int, family: str | None = None
) -> list[tuple[Run, Run]]:
    theirs = {(run.task, run.seed): run for run in _select(runs, peer, budget)}
    ours = _select(runs, name, budget, family)
    return [(run, theirs[run.task, run.seed]) for run in ours if (run.task, run.seed) in theirs]


def _summarize(runs: Sequence[Run]) -> str:
    if not runs:
        return ""
    return f"{mean(r.regret for r in runs):.3f} ± {_error([(r.task, r.regret) for r in runs]):.3f}"


def _error(values: Sequence[tuple[str, float]]) -> float:
    """The standard error of the mean over seeds, for these tasks. NaN if a task has one seed."""
    by_task = defaultdict(list)
    for task, value in values:
        by_task[task].append(value)
    spread = sum(len(own) * variance(own) if own[1:] else math.nan for own in by_task.values())
    return math.sqrt(spread) / len(values)


def _heading(*titles: str) -> Iterator[str]:
    yield _row(*titles)
    yield "|---" * len(titles) + "|"


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"
