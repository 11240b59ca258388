"""Whether the order of trials at the first rung foretells their order at the next.

Only promoted trials have both results. They were all among the best, so they agree less than all
trials would, and a lack of significant agreement proves nothing. The test therefore asks the
opposite: whether the agreement is significantly below what a useful rung would still show.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from sweeplet.search.history import Observation, sortable_loss

_USEFUL_TAU = 0.3
"""Kendall's tau among the best third, if the two rungs' losses have a correlation of 0.7."""
_STANDARD_ERRORS = 2.6
"""One-sided 0.5%, which leaves room for looking again after each result."""
_FEWEST, _MOST, _SCANNED = 10, 80, 1000


@dataclass(frozen=True, kw_only=True)
class RungAgreement:
    trials: int
    tau: float
    """From -1, the reverse order, to 1, the same. Pairs that tie at the later rung are left out."""
    error: float

    @property
    def seems_useless(self) -> bool:
        return self.tau < _USEFUL_TAU - self.error

    @property
    def is_useless(self) -> bool:
        return self.tau < _USEFUL_TAU - _STANDARD_ERRORS * self.error


def measure_agreement(
    history: Sequence[Observation], first: int, later: int
) -> RungAgreement | None:
    """Return Kendall's tau between two rungs, or None while too few trials have both results.

    The earliest trials are used. Once a sampler has converged, its trials differ only by noise.
    """
    both = (t.rungs for t in history[:_SCANNED] if first in t.rungs and later in t.rungs)
    losses = [(sortable_loss(rungs[first]), sortable_loss(rungs[later])) for rungs in both][:_MOST]
    ordered = combinations(sorted(losses, key=lambda pair: pair[1]), 2)
    signs = [(a < b) - (a > b) for (a, better), (b, worse) in ordered if better < worse]
    # So many trials would give as many pairs if there were no ties.
    n = (1 + math.sqrt(1 + 8 * len(signs))) / 2
    if n < _FEWEST:
        return None
    error = math.sqrt(2 * (2 * n + 5) / (9 * n * (n - 1)))
    return RungAgreement(trials=len(losses), tau=sum(signs) / len(signs), error=error)
