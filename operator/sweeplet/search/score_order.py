"""The one order of scores, for samplers and schedulers.

Feasible scores come first, and the others by how far they miss. Then one objective ranks by its
loss, and several as in NSGA-II: front by front, and the least crowded of a front first.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from sweeplet.search.history import Losses, Score, sortable_loss, sum_violations

SortKey: TypeAlias = tuple[float, float]

# Sorting into fronts takes quadratic time, so it compares only this many scores at once.
GROUP_SIZE = 512


def compute_sort_keys(scores: Sequence[Score]) -> list[SortKey]:
    """Return a sort key for each score, which is lower for the better one.

    With several objectives a key holds a score's quantile in its group, so keys from different
    groups, or from different calls, can be compared.
    """
    if not scores or len(scores[0].losses) == 1:
        return [(sum_violations(score.violations), score.losses[0]) for score in scores]
    return [
        key
        for start in range(0, len(scores), GROUP_SIZE)
        for key in _rank_group(scores[start : start + GROUP_SIZE])
    ]


def _rank_group(scores: Sequence[Score]) -> list[SortKey]:
    misses = [
        sum_violations(violations) if all(map(math.isfinite, losses)) else math.inf
        for losses, violations in scores
    ]
    rows = [tuple(map(sortable_loss, score.losses)) for score in scores]
    quantiles: dict[int, float] = {}
    for feasible in (True, False):
        members = [index for index, miss in enumerate(misses) if (not miss) == feasible]
        fronts = _sort_into_fronts({rows[index] for index in members})
        ordered = (row for front in fronts for row in _sort_by_crowding(front))
        places = {row: place for place, row in enumerate(ordered)}
        quantiles |= {index: (places[rows[index]] + 0.5) / len(places) for index in members}
    return [(miss, quantiles[index]) for index, miss in enumerate(misses)]


def _sort_into_fronts(distinct: set[Losses]) -> list[list[Losses]]:
    """Sort rows into fronts. Each joins the first front in which no row dominates it."""
    rows = sorted(distinct)
    fronts: list[list[Losses]] = []
    masks: list[int] = []
    for index, dominators in enumerate(_find_dominators(rows)):
        depth = _find_depth(masks, dominators)
        if depth == len(fronts):
            fronts.append([])
            masks.append(0)
        fronts[depth].append(rows[index])
        masks[depth] |= 1 << index
    return fronts


def _find_depth(masks: Sequence[int], dominators: int) -> int:
    return bisect_left(masks, True, key=lambda mask: not mask & dominators)


def _find_dominators(rows: Sequence[Losses]) -> list[int]:
    """Return, for each of these distinct and sorted rows, a bitmask of those that dominate it."""
    dominators = [-1] * len(rows)
    for _, order in _sort_columns(rows):
        no_worse = 0
        for index in order:
            dominators[index] &= no_worse
            no_worse |= 1 << index
    return dominators


def _sort_by_crowding(front: Sequence[Losses]) -> list[Losses]:
    if len(front) < 3:
        return list(front)
    room = [0.0] * len(front)
    for column, order in _sort_columns(front):
        # Halved, because the width of a range can overflow where its ends do not.
        values = [column[index] / 2 for index in order]
        if 0 < (width := values[-1] - values[0]) < math.inf:
            room[order[0]] = room[order[-1]] = math.inf
            for index, below, above in zip(order[1:], values, values[2:], strict=False):
                room[index] += (above - below) / width
    return [front[index] for index in sorted(range(len(front)), key=lambda index: -room[index])]


def _sort_columns(rows: Sequence[Losses]) -> Iterator[tuple[Losses, list[int]]]:
    """Yield each objective's losses, with the indexes that sort them. Ties keep their order."""
    for column in zip(*rows, strict=True):
        yield column, sorted(range(len(rows)), key=column.__getitem__)
