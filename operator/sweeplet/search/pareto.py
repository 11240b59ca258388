"""The trials that no other beats on every objective."""

import math
from bisect import bisect_right
from collections.abc import Sequence

from sweeplet.search.history import Losses, Observation, TrialState, sum_violations

# Thinning weighs this many candidates for each place, so that its cost has a bound.
_CANDIDATES = 8


def pareto_front(history: Sequence[Observation], *, limit: int | None = None) -> list[int]:
    """Return the numbers of the feasible front, by rising first loss. Of equals, the earliest.

    Beyond `limit`, it keeps the best on each objective, and then those that lie furthest apart.
    """
    numbers: dict[Losses, int] = {}
    done = TrialState.DONE
    for trial in history:
        if trial.violations and sum_violations(trial.violations):
            continue
        if trial.state is done and trial.losses and all(map(math.isfinite, trial.losses)):
            numbers.setdefault(trial.losses, trial.number)
    front = _undominated(sorted(numbers))
    if limit is not None and len(front) > limit:
        front = _thin(front, limit)
    return [numbers[losses] for losses in front]


def _undominated(rows: Sequence[Losses]) -> list[Losses]:
    """Return the front of distinct, sorted rows. Only an earlier row can dominate a later one."""
    if not rows or len(rows[0]) == 1:
        return list(rows[:1])
    return _by_staircase(rows) if len(rows[0]) <= 3 else _by_bitsets(rows)


def _by_staircase(rows: Sequence[Losses]) -> list[Losses]:
    """Find the front of two or three objectives in one sweep.

    It keeps the front of the last two losses so far, in which one rises as the other falls.
    """
    front: list[Losses] = []
    rising: list[float] = []
    falling: list[float] = []
    for row in rows:
        x, y = row[-2:]
        start = end = bisect_right(rising, x)
        if start and falling[start - 1] <= y:
            continue
        while end < len(rising) and falling[end] >= y:
            end += 1
        rising[start:end], falling[start:end] = [x], [y]
        front.append(row)
    return front


def _by_bitsets(rows: Sequence[Losses], block: int = 4096) -> list[Losses]:
    """Find the front of many objectives, comparing each row with a block of others as bits."""
    alive = list(range(len(rows)))
    columns = list(zip(*rows, strict=True))[1:]
    orders = [sorted(alive, key=column.__getitem__) for column in columns]
    front: list[Losses] = []
    while alive:
        bits = {row: 1 << place for place, row in enumerate(alive[:block])}
        rivals = dict.fromkeys(alive, -1)
        rivals.update((row, bit - 1) for row, bit in bits.items())
        for order in orders:
            no_worse = 0
            for row in order:
                if row in rivals:
                    rivals[row] &= no_worse
                    if row in bits:
                        no_worse |= bits[row]
        front += [rows[row] for row in bits if not rivals[row]]
        alive = [row for row in alive[block:] if not rivals[row]]
    return front


def _thin(front: Sequence[Losses], limit: int) -> list[Losses]:
    """Keep `limit` rows: the best on each objective, and then the furthest from those kept."""
    columns = list(zip(*front, strict=True))
    extremes = [column.index(min(column)) for column in columns]
    # Halved, because the width of a range can overflow where its ends do not.
    widths = [max(column) / 2 - min(column) / 2 or 1.0 for column in columns]
    stride = max(1, len(front) // (_CANDIDATES * limit or 1))
    places = {
        index: [loss / 2 / width for loss, width in zip(front[index], widths, strict=True)]
        for index in [*extremes, *range(0, len(front), stride)]
    }
    gaps = dict.fromkeys(places, math.inf)
    kept: list[int] = []
    while len(kept) < limit:
        index = next((i for i in extremes if i in gaps), None)
        kept.append(max(gaps, key=gaps.__getitem__) if index is None else index)
        del gaps[kept[-1]]
        gaps = {i: min(gap, math.dist(places[i], places[kept[-1]])) for i, gap in gaps.items()}
    return [front[index] for index in sorted(kept)]
