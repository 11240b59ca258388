"""ASHA for the GP sampler: a rung sends on the trials that the model expects most of at the end.

Raw losses at an early rung favour fast starters, and would stop the very trials that the model
proposes for their final loss. As many go on as under plain ASHA, so a search costs the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice

from sweeplet.search.history import Observation, TrialState
from sweeplet.search.samplers.gp.training_data import Forecast, collect_results, is_enough
from sweeplet.search.schedulers.asha import ASHA
from sweeplet.search.schedulers.pausing import Ladder, has_result
from sweeplet.search.schedulers.rung_standings import Standings, is_paused_at
from sweeplet.search.space import Space

# A decision is made on the event loop, so the model sees only the latest and best of each rung.
_LATEST = 128
_BEST = 8


@dataclass
class _Cache:
    key: Sequence[object] = ()
    forecasts: Sequence[Forecast | None] = ()


@dataclass(frozen=True, kw_only=True)
class GuidedASHA(ASHA):
    """Raw losses still decide for old trials, and with constraints or several objectives."""

    space: Space

    def _choose(
        self, ladder: Ladder, standings: Standings, *, count: int, places: int
    ) -> list[Observation]:
        rung, forecasts = standings.rung, self._forecast(ladder)
        judged = [t for t, _ in sorted(forecasts, key=lambda pair: -pair[1].promise)]
        chosen = [trial for trial in judged if is_paused_at(trial, rung) and has_result(trial)]
        return chosen[:count] + super()._choose(
            ladder, standings, count=max(0, count - len(chosen)), places=places
        )

    def _list_finalists(self, ladder: Ladder) -> list[tuple[int, int]]:
        ranked = sorted(self._forecast(ladder), key=lambda pair: pair[1].loss)
        waiting = ((t.number, self._granted(t)) for t, _ in ranked if has_result(t))
        return [(number, rung) for number, rung in waiting if rung in self.rungs[:-1]]

    def _forecast(self, ladder: Ladder) -> list[tuple[Observation, Forecast]]:
        """Return the trials that the model can judge, each with its forecast."""
        trials = _select_trials(ladder)
        if any(trial.scores for trial in trials):
            return []
        curves = [self._read_curve(trial) for trial in trials]
        # Whether a trial waits or runs changes no result, so a batch equals its single calls.
        key = [curves, [(t.point, t.state is TrialState.FAILED) for t in trials]]
        if key != self._cache.key:
            whole = [replace(t, rungs=curve) for t, curve in zip(trials, curves, strict=True)]
            self._cache.key, self._cache.forecasts = key, self._fit(whole)
        pairs = zip(trials, self._cache.forecasts, strict=True)
        return [(trial, forecast) for trial, forecast in pairs if forecast]

    def _read_curve(self, trial: Observation) -> dict[int, float]:
        """Return the trial's losses by step, at the rungs that it reached and on the way there."""
        reached = {rung: loss for rung, loss in trial.rungs.items() if rung in self.rungs}
        last = max(reached, default=0)
        return {step: loss for step, loss in trial.curve if 0 < step < last} | reached

    def _fit(self, trials: Sequence[Observation]) -> list[Forecast | None]:
        points = [self.space.place(trial.point) for trial in trials]
        placed = [replace(t, point=p) for t, p in zip(trials, points, strict=True) if p]
        steps = {step for trial in placed for step in trial.rungs}
        results = collect_results(placed, sorted({*steps, *self.rungs}))
        if not is_enough(results):
            return [None] * len(trials)

        # NumPy and SciPy are slow to import, which only a search that uses them should pay.
        from sweeplet.search.samplers.gp.forecast import forecast

        found = iter(forecast(self.space, results, [trial.point for trial in placed]))
        return [next(found) if point else None for point in points]

    @cached_property
    def _cache(self) -> _Cache:
        return _Cache()


def _select_trials(ladder: Ladder) -> list[Observation]:
    """Return the latest and the best trials with a result at each rung, in number order."""
    selected: dict[int, Observation] = {}
    for index, standings in enumerate(ladder.standings):
        rung, failed = standings.rung, TrialState.FAILED
        ended = (t for t in standings.latest() if rung in t.rungs or t.state is failed)
        latest = islice(ended, max(_BEST, _LATEST >> index))
        selected |= {t.number: t for t in chain(latest, islice(standings.ranked(), _BEST))}
    return [selected[number] for number in sorted(selected)]
