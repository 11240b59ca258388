"""How long a trial may print nothing before that looks like a hang.

The measure is an attempt's longest silence. Its start and its end count, so that one number covers
a slow epoch, a final evaluation, and a script that prints only when it is done.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from sweeplet.api.outcomes import Outcome
from sweeplet.plan.observed.snapshot import Snapshot

SHORTEST_LIMIT = 5 * 60
_BEFORE_ANY_END = 30 * 60
_BEFORE_ANY_PACE = 6 * 3600
RESULTS_COMPARED = 50
_TIMES_ITS_OWN = 10
_FOR_FIRST_STEPS = 3


class Run(NamedTuple):
    """What one attempt has shown. Times are in seconds."""

    longest_silence: float
    duration: float = 0
    """How long it ran, or for the trial that is judged, how long until it fell silent."""
    fidelity: int = 1
    is_complete: bool = False
    has_pace: bool = False
    """It has reported, or has printed for so long that it is past its start."""
    is_steady: bool = False
    """It has done so often enough to be judged by its own pace, and not by the slowest peer's."""


@dataclass(frozen=True)
class Peers:
    """The attempts that a silent trial is compared with."""

    runs: Sequence[Run]

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        """Take the live trials, the latest results, and the best, which has trained furthest."""
        index, best = snapshot.index, snapshot.index.best_result
        numbers = {each.number for each in index.results_by_end[-RESULTS_COMPARED:]}
        numbers.update(snapshot.live, [best.number] if best else [])
        trials = map(snapshot.trial, numbers.difference(snapshot.unreadable))
        return cls(
            [
                Run(
                    each.longest_silence,
                    ((each.finished_at or snapshot.now) - each.started_at).total_seconds(),
                    each.fidelity or 1,
                    is_complete=each.outcome == Outcome.COMPLETED,
                    has_pace=each.reported_at is not None,
                )
                for trial in trials
                for each in trial.status.attempts
                if each.started_at and each.longest_silence is not None
                if each.outcome in (None, Outcome.COMPLETED, Outcome.STOPPED)
            ]
        )

    @cached_property
    def longest_silence(self) -> float:
        return max((each.longest_silence for each in self.runs), default=0)

    @cached_property
    def complete(self) -> Sequence[Run]:
        return [each for each in self.runs if each.is_complete]

    @cached_property
    def has_pace(self) -> bool:
        return any(each.has_pace for each in self.runs)

    def find_limit(self, own: Run) -> float:
        """Return the seconds of silence after which a trial is warned of."""
        expected = self._expect_silence(own)
        if not self.complete:
            floor = _BEFORE_ANY_END if own.has_pace or self.has_pace else _BEFORE_ANY_PACE
        else:
            # Only a peer that has trained as far shows what a script does at its end.
            floor = SHORTEST_LIMIT if own.fidelity <= self._slowest.fidelity else _BEFORE_ANY_END
        # The fewer peers have ended, the less is known of how much slower a point can be.
        factor = 3 + 12 / (1 + len(self.complete))
        return max(floor, _TIMES_ITS_OWN * own.longest_silence, factor * expected)

    def _expect_silence(self, own: Run) -> float:
        """Return the longest silence that the peers suggest for this trial."""
        if not self.complete:
            return self.longest_silence
        slowest = _scale(self._slowest, own)
        if own.is_steady:
            return min(slowest, _scale(self.usual, own))
        # Where peers print on the way, its first steps may be those of the slowest point yet.
        prints_on_the_way = self.usual.longest_silence < self.usual.duration / 2
        return slowest * (_FOR_FIRST_STEPS if prints_on_the_way else 1)

    @cached_property
    def _slowest(self) -> Run:
        duration = max(each.duration for each in self.complete)
        return Run(self.longest_silence, duration, max(each.fidelity for each in self.complete))

    @cached_property
    def usual(self) -> Run:
        """The upper quartile of the complete attempts that have trained furthest."""
        furthest = sorted(each for each in self.complete if each.fidelity == self._slowest.fidelity)
        return furthest[3 * len(furthest) // 4]


def _scale(peer: Run, own: Run) -> float:
    """Return a peer's silence, scaled up for a trial that runs for longer or trains further."""
    printing = max(1, peer.duration - peer.longest_silence, peer.duration / 10)
    longer, further = (own.duration - own.longest_silence) / printing, own.fidelity / peer.fidelity
    return peer.longest_silence * max(1, longer, further)
