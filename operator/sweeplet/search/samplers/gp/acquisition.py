"""How promising a point is, and the search for the most promising."""

from collections.abc import Callable
from itertools import islice

import numpy as np
from scipy.special import erfcx, ndtr

from sweeplet.search.samplers.gp.cube import Array, Cube

_CANDIDATES = 128
_PARENTS = 6
_RADII = (0.3, 0.3, 0.15, 0.08, 0.03)
_MAX_CHECKS = 64


def log_expected_improvement(mean: Array, deviation: Array, best: float) -> Array:
    """Return log EI, which still ranks points where EI underflows (Ament et al., 2023)."""
    z = np.maximum((best - mean) / deviation, -1e6)
    below, above = np.minimum(z, 0), np.maximum(z, 0)
    log_density = -(z**2) / 2 - np.log(2 * np.pi) / 2
    tail = log_density + np.log1p(below * np.sqrt(np.pi / 2) * erfcx(-below / np.sqrt(2)))
    body = np.log(above * ndtr(above) + np.exp(-(above**2) / 2) / np.sqrt(2 * np.pi))
    logs: Array = np.where(z < 0, tail, body) + np.log(deviation)
    return logs


def maximise(
    score: Callable[[Array], Array],
    cube: Cube,
    *,
    starts: Array,
    tried: Array,
    allows: Callable[[Array], bool],
    rng: np.random.Generator,
) -> Array:
    """Return new rows, the best first, from a local search in ever smaller steps.

    Unlike a gradient method, it needs no relaxation of Choices, whole numbers or conditions.
    """
    seen = {row.tobytes() for row in tried}
    rows, scores = tried[:0], np.empty(0)
    drawn = cube.snap(rng.random((_CANDIDATES, tried.shape[1])))
    parents = starts
    for radius in _RADII:
        moved = cube.move(parents[np.arange(_CANDIDATES) % len(parents)], radius, rng)
        fresh = {key: row for row in [*drawn, *moved] if (key := row.tobytes()) not in seen}
        if fresh:
            seen.update(fresh)
            new = np.array(list(fresh.values()))
            rows, scores = np.vstack([rows, new]), np.append(scores, score(new))
            order = np.argsort(-scores, kind="stable")
            # Forbidden points are never tried, and so would go on looking promising.
            allowed = (index for index in order[:_MAX_CHECKS] if allows(rows[index]))
            best = list(islice(allowed, _PARENTS))
            checked = _MAX_CHECKS if len(best) < _PARENTS else order.tolist().index(best[-1]) + 1
            parents = np.vstack([rows[best], starts])[:_PARENTS]
            order = np.array([*best, *order[checked:]], dtype=int)
            rows, scores = rows[order], scores[order]
        drawn = drawn[:0]
    return rows
