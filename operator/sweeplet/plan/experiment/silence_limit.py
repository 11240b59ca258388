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


class Run(NamedTuple):
    """What one attempt has shown. Times are in seconds."""

    longest_silence: float
    duration: float = 0
    """How long it ran, or for the trial that is judged, how long until it fell silent."""
    fidelity: int = 1
    is_complete: bool = False
    has_pace: bool = False
    """It has reported, or has printed for so long that it is past its start."""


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
        """Return the seconds of silence after which a trial is warned of.

        The fewer peers have ended, the less is known of how much slower a point can be.
        """
        floor, stretch = _BEFORE_ANY_END if own.has_pace or self.has_pace else _BEFORE_ANY_PACE, 1.0
        if self.complete:
            further = own.fidelity / max(each.fidelity for each in self.complete)
            longer = own.duration / max(1, *(each.duration for each in self.complete))
            # Only a peer that has trained as far shows what a script does at its end.
            floor = SHORTEST_LIMIT if further <= 1 else _BEFORE_ANY_END
            stretch = max(1, further, longer)
        usual = max(own.longest_silence, stretch * self.longest_silence)
        return max(floor, usual * (3 + 12 / (1 + len(self.complete))))
