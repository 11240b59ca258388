"""Fits a model to the results, and ranks new points by their promise.

Points are judged at the highest fidelity that any trial has reached. Lower ones count as far as
the fitted length scale of fidelity says that they agree with it.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr

from sweeplet.search.samplers.gp.acquisition import log_expected_improvement, maximise
from sweeplet.search.samplers.gp.cube import Array, Cube
from sweeplet.search.samplers.gp.process import Process
from sweeplet.search.samplers.gp.targets import combine_violations, scalarise, warp
from sweeplet.search.samplers.gp.training_data import Result
from sweeplet.search.samplers.untried import UntriedPoints
from sweeplet.search.space import Space
from sweeplet.search.values import Point

# The cost of a proposal grows with the results, and with the values that they hold between them.
_MAX_RESULTS = 256
_MAX_VALUES = 8000
_MAX_RUNNING = 64
_STARTS = 8
# The priors fade as results come, and count in full at this many (πBO; Hvarfner et al., 2022).
_PRIOR_RESULTS = 10


class Proposer:
    """Ranks new points. A failed or diverged trial has the worst loss, and is infeasible."""

    def __init__(self, space: Space, results: Sequence[Result]) -> None:
        self._cube, self._results = Cube(space), results
        self._limit = min(_MAX_RESULTS, _MAX_VALUES // len(space.dimensions))
        losses = _tabulate([result.losses for result in results])
        finite = np.isfinite(losses).all(axis=1)
        losses[~finite] = np.inf
        self._losses = np.column_stack([warp(column) for column in losses.T])
        violations = _tabulate([result.violations for result in results])
        self._violations = combine_violations(violations) if violations.size else None
        levels = np.array([result.level for result in results])
        self._top = levels[finite].max(initial=0)
        self._levels = np.minimum(levels, self._top)

    def rank_points(self, running: Sequence[Point], *, seed: int) -> Iterator[Point]:
        """Yield new points, the most promising first. Each call draws new objective weights."""
        rng, cube = np.random.default_rng(seed), self._cube
        if (objectives := self._losses.shape[1]) == 1:
            loss, violation = self._single_fit
        else:
            weights = rng.dirichlet(np.ones(objectives))
            loss, violation = self._fit(scalarise(self._losses, weights))
        # A trial that stopped at a low rung counts as pending. The doubt about how it would end
        # is no reason to try its neighbour, which would stop there too.
        stopped = loss.rows[loss.rows[:, -1] < self._top, :-1][: self._limit // 2]
        unfinished = np.vstack([stopped, cube.encode(running[-_MAX_RUNNING:])])
        pending = self._at_top(np.unique(unfinished, axis=0))
        tried = np.unique(np.vstack([loss.rows, pending])[:, :-1], axis=0)
        predict_loss = loss.condition(pending)
        predict_violation = violation.condition(pending) if violation else None
        means = predict_loss(self._at_top(tried))[0]
        excess = np.zeros_like(means)
        if predict_violation:
            excess = predict_violation(self._at_top(tried))[0].clip(min=0)
        order = np.lexsort((means, excess))

        def score(candidates: Array) -> Array:
            rows = self._at_top(candidates)
            logs = _PRIOR_RESULTS / len(self._results) * cube.compute_log_prior(candidates)
            # Until a point is feasible, finding one is all that counts.
            if not excess[order[0]]:
                logs += log_expected_improvement(*predict_loss(rows), means[order[0]])
            if predict_violation:
                mean, deviation = predict_violation(rows)
                logs += log_ndtr(-mean / deviation)
            return logs

        starts, allowed = tried[order[:_STARTS]], UntriedPoints(cube.space, history=())
        found = maximise(
            score,
            cube,
            starts=starts,
            tried=tried,
            allows=lambda row: cube.decode(row) in allowed,
            rng=rng,
        )
        return map(cube.decode, found)

    @cached_property
    def _single_fit(self) -> tuple[Process, Process | None]:
        return self._fit(self._losses[:, 0])

    def _fit(self, losses: Array) -> tuple[Process, Process | None]:
        """Return a process for the loss, and one for the violation if there are constraints."""
        kept, violations = self._select(losses), self._violations
        points = self._cube.encode([self._results[index].point for index in kept])
        rows = np.column_stack([points, self._levels[kept]])
        is_choice = np.append(self._cube.is_choice, False)
        return (
            Process(rows, losses[kept], is_choice),
            None if violations is None else Process(rows, violations[kept], is_choice),
        )

    def _select(self, losses: Array) -> list[int]:
        """Choose the results to fit, taking in turn the best, the latest, and an even sample."""
        indexes = np.arange(len(losses))
        excess = 0 * losses if self._violations is None else self._violations.clip(min=0)
        best = np.lexsort((losses, excess, -self._levels))
        spread = np.argsort(indexes * (5**0.5 - 1) / 2 % 1)
        turns = np.column_stack([best, indexes[::-1], spread])[: self._limit]
        return list(dict.fromkeys(turns.ravel().tolist()))[: self._limit]

    def _at_top(self, points: Array) -> Array:
        return np.column_stack([points, np.full(len(points), self._top)])


def _tabulate(rows: Sequence[tuple[float, ...]]) -> Array:
    """Return the rows as an array, with infinity for those that are missing."""
    missing = (np.inf,) * max(map(len, rows))
    return np.array([row if len(row) == len(missing) else missing for row in rows], dtype=float)
