"""Asynchronous successive halving: a trial goes on as soon as it is among the best of its rung.

A rung never sends on more than one in eta of its results. The paper has no such cap, and so spends
much of a small budget on trials that were only the best of the first few.
"""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import islice, pairwise

from sweeplet.search.history import CurvePoint, Observation
from sweeplet.search.schedulers.pausing import Ladder, PausingScheduler, RungDecisions
from sweeplet.search.schedulers.rung_standings import Standings


class ASHA(PausingScheduler):
    """ASHA. It prunes nothing, since enough worse results would promote any paused trial."""

    def thin_curve(self, curve: Iterable[CurvePoint]) -> tuple[CurvePoint, ...]:
        """Keep two points on the way to each rung, evenly spaced in the logarithm of the step."""
        points = tuple(curve)
        steps = [step for step, _ in points]
        marks = (round(r / self.eta ** (thirds / 3)) for r in self.rungs for thirds in (2, 1))
        ends = dict.fromkeys(bisect_right(steps, mark) for mark in marks)
        return tuple(points[end - 1] for end in ends if 0 < end < len(points))

    def first_fidelity(self, number: int) -> int:
        return self.rungs[0]

    def _decide(self, ladder: Ladder, *, slots: int, more_trials: bool) -> RungDecisions:
        promotions: list[tuple[int, int]] = []
        running = ladder.running
        for index, (standings, above) in enumerate(pairwise(ladder.standings)):
            rung = standings.rung
            # A deleted trial counts at the first rung.
            size = len(standings) if index else ladder.last_number - ladder.withdrawn
            places = (size - sum(rung not in trial.rungs for trial in running)) // self.eta
            if (free := places - len(above)) > 0:
                due = self._choose(ladder, standings, count=min(free, slots), places=places)
                promotions[:0] = [(trial.number, index) for trial in due]
            running = self._granted_beyond(running, rung)
        return RungDecisions(promotions=promotions, to_prune=set())

    def _choose(
        self, ladder: Ladder, standings: Standings, *, count: int, places: int
    ) -> list[Observation]:
        """Return at most `count` paused trials to promote from a rung that has so many places."""
        return standings.among_best(islice(standings.paused(), count), places)
