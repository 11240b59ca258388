"""Predicts how trials would end, from the curves of all of them, for a scheduler to choose by."""

from collections.abc import Sequence

import numpy as np

from sweeplet.search.samplers.gp.acquisition import log_expected_improvement
from sweeplet.search.samplers.gp.cube import Cube
from sweeplet.search.samplers.gp.process import Process
from sweeplet.search.samplers.gp.targets import select_rows, warp
from sweeplet.search.samplers.gp.training_data import MAX_RUNG_RESULTS, Forecast, Result
from sweeplet.search.space import Space
from sweeplet.search.values import Point

# Only a promotion can show that a slow starter ends well, so doubt counts for more than elsewhere.
_DOUBT = 2.5


def forecast(space: Space, results: Sequence[Result], points: Sequence[Point]) -> list[Forecast]:
    """Return a forecast for each point, which must include those of the results.

    The results have one objective and no constraints.
    """
    cube, losses = Cube(space), np.array([(*result.losses, np.inf)[0] for result in results])
    finite, levels = np.isfinite(losses), np.array([result.level for result in results])
    top, targets = levels[finite].max(initial=0), warp(np.where(finite, losses, np.inf))
    levels = np.minimum(levels, top)
    kept = select_rows(np.lexsort((targets, -levels)), MAX_RUNG_RESULTS)
    at_top = np.column_stack([cube.encode(points), np.full(len(points), top)])
    places = {id(point): place for place, point in enumerate(points)}
    owners = np.array([places[id(result.point)] for result in results])
    rows = np.column_stack([at_top[owners[kept], :-1], levels[kept]])
    process = Process(rows, targets[kept], np.append(cube.is_choice, False))
    means, deviations = process.condition(rows[:0])(at_top)
    best = means[owners[levels == top]].min()
    promises = log_expected_improvement(means, _DOUBT * deviations, best)
    return list(map(Forecast, means.tolist(), promises.tolist()))
