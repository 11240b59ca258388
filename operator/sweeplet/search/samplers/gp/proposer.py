"""Fits a model to the results, and ranks new points by their promise.

Points are judged at the highest fidelity that any trial has reached. Lower ones count as far as
they lie close to it.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, ndtr

from sweeplet.search.samplers.gp.acquisition import log_expected_improvement, maximise
from sweeplet.search.samplers.gp.cube import Array, Cube
from sweeplet.search.samplers.gp.process import Process
from sweeplet.search.samplers.gp.targets import (
    combine_violations,
    rank,
    scalarise,
    select_rows,
    warp,
)
from sweeplet.search.samplers.gp.training_data import MAX_RUNG_RESULTS, Result
from sweeplet.search.samplers.untried import UntriedPoints
from sweeplet.search.space import Space
from sweeplet.search.values import Point

# The cost of a proposal grows with the results, and with the values that they hold between them.
_MAX_RESULTS = 256
_MAX_VALUES = 8000
_MAX_RUNNING = 64
_STARTS = 8
# The priors fade as results come, and count in full at this many (πBO; Hvarfner et al., 2022).
_PRIOR_RESULTS = 20
# They fade further once results so contrary to them would be less likely than this by chance.
_SIGNIFICANCE = 0.2
# A kernel that was fitted to the results is surer of itself than they warrant.
_DOUBT = 2
# A near-copy lies within this share of each range from a tried point. It is worth a trial only if
# it is expected to gain this share of the targets' deviation.
_NEAR = 0.01
# After so many results with no new best, this share of the trials vary one parameter of the best.
_STALL = 12
_VARIED = 1 / 3


class Proposer:
    """Ranks new points. A failed or diverged trial has the worst loss, and is infeasible."""

    def __init__(self, space: Space, results: Sequence[Result]) -> None:
        self._cube, self._results = Cube(space), results
        losses = _tabulate([result.losses for result in results])
        finite = np.isfinite(losses).all(axis=1)
        losses[~finite] = np.inf
        self._losses = np.column_stack([warp(column) for column in losses.T])
        violations = _tabulate([result.violations for result in results])
        self._violations = combine_violations(violations) if violations.size else None
        levels = np.array([result.level for result in results])
        self._top = levels[finite].max(initial=0)
        self._levels = np.minimum(levels, self._top)
        most = MAX_RUNG_RESULTS if np.ptp(self._levels) else _MAX_RESULTS
        self._limit = min(most, _MAX_VALUES // len(space.dimensions))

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
        unfinished = np.vstack([self._stopped, cube.encode(running[-_MAX_RUNNING:])])
        pending = self._at_top(np.unique(unfinished, axis=0))
        tried = np.unique(np.vstack([loss.rows, pending])[:, :-1], axis=0)
        predict_loss = loss.condition(pending)
        predict_violation = violation.condition(pending) if violation else None
        means = predict_loss(self._at_top(tried))[0]
        excess = np.zeros_like(means)
        if predict_violation:
            excess = predict_violation(self._at_top(tried))[0].clip(min=0)
        order = np.lexsort((means, excess))
        best, trust = means[order[0]], self._weigh_prior(loss)

        def improve(rows: Array) -> Array:
            mean, deviation = predict_loss(rows)
            return log_expected_improvement(mean, _DOUBT * deviation, best)

        def explore(rows: Array) -> Array:
            return np.log(predict_loss(rows)[1])

        def score(gain: Callable[[Array], Array], candidates: Array) -> Array:
            rows, logs = self._at_top(candidates), trust * cube.compute_log_prior(candidates)
            # Until a point is feasible, finding one is all that counts.
            if not excess[order[0]]:
                logs += gain(rows)
            if predict_violation:
                mean, deviation = predict_violation(rows)
                logs += log_ndtr(-mean / deviation)
            return logs

        def is_near_copy(rows: Array) -> bool:
            return len(rows) > 0 and bool(np.abs(tried - rows[0]).max(axis=1).min() < _NEAR)

        allowed = UntriedPoints(cube.space, history=())

        def allows(row: Array) -> bool:
            return not cube.space.where or cube.decode(row) in allowed

        starts = tried[order[:_STARTS]]
        search = partial(maximise, cube=cube, starts=starts, tried=tried, allows=allows, rng=rng)
        found = search(partial(score, improve))
        # The model has nothing more to find here, so it looks where it knows least.
        if is_near_copy(found) and improve(self._at_top(found[:1])) < np.log(_NEAR * loss.scale):
            unknown = search(partial(score, explore))
            found = found if is_near_copy(unknown) else np.vstack([unknown, found])
        # A value that did badly in other company may do well in the best point. The model would
        # never try it there, so these trials go by what it does not know, and not by its mean.
        if objectives == 1 and self._has_stalled and rng.random() < _VARIED:
            varied = cube.vary(loss.rows[0, :-1], rng)
            varied = varied[np.argsort(-score(explore, varied), kind="stable")]
            new = (row for row in varied if not is_near_copy(row[None]) and allows(row))
            found = np.vstack([*islice(new, _STARTS), found])
        return map(cube.decode, found)

    @cached_property
    def _has_stalled(self) -> bool:
        best = self._order(self._losses[:, 0])[0]
        return bool((self._levels[best + 1 :] == self._top).sum() >= _STALL)

    @cached_property
    def _stopped(self) -> Array:
        """The latest points that have no result at the highest level."""
        reached = {id(r.point) for r in self._results if r.level >= self._top}
        points = {id(r.point): r.point for r in self._results if id(r.point) not in reached}
        return self._cube.encode(list(points.values())[-self._limit :])

    @cached_property
    def _single_fit(self) -> tuple[Process, Process | None]:
        return self._fit(self._losses[:, 0])

    def _fit(self, losses: Array) -> tuple[Process, Process | None]:
        """Return a process for the loss, and one for the violation if there are constraints."""
        violations, kept = self._violations, select_rows(self._order(losses), self._limit)
        points = self._cube.encode([self._results[index].point for index in kept])
        rows = np.column_stack([points, self._levels[kept]])
        is_choice = np.append(self._cube.is_choice, False)
        return (
            Process(rows, losses[kept], is_choice),
            None if violations is None else Process(rows, violations[kept], is_choice),
        )

    def _order(self, losses: Array) -> NDArray[np.intp]:
        """Return the indexes of the results, the best first. It is a process's first row."""
        excess = 0 * losses if self._violations is None else self._violations.clip(min=0)
        return np.lexsort((losses, excess, -self._levels))

    def _weigh_prior(self, loss: Process) -> float:
        """Return the priors' exponent, which drops if results are worse where they are higher."""
        logs = self._cube.compute_log_prior(loss.rows[:, :-1])
        # Every trial has a result at the lowest level, so those are the fairest sample.
        fair = loss.rows[:, -1] == loss.rows[:, -1].min()
        logs, targets = logs[fair], loss.targets[fair]
        doubt = 0.0
        if np.ptp(logs) and np.ptp(targets):
            # By ranks, since one result far from the priors would decide a test of the values.
            doubt = np.corrcoef(rank(logs), rank(targets))[0, 1] * np.sqrt(len(logs) - 1)
        return float(min(1, ndtr(-doubt) / _SIGNIFICANCE) * _PRIOR_RESULTS / len(self._results))

    def _at_top(self, points: Array) -> Array:
        return np.column_stack([points, np.full(len(points), self._top)])


def _tabulate(rows: Sequence[tuple[float, ...]]) -> Array:
    """Return the rows as an array, with infinity for those that are missing."""
    missing = (np.inf,) * max(map(len, rows))
    return np.array([row if len(row) == len(missing) else missing for row in rows], dtype=float)
